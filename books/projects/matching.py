"""Pairs the lines of a new manuscript with the stored lines that they came from.

Lines are paired by their ids, then by words that occur once in each version, wherever they have
moved. The lines between two pairs are then aligned by their words, and at last by likeness. Only
hashes are held in memory.
"""

import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from books.manuscripts.spool import Spool
from store.projects.records import StoredLine

UNPAIRED = -1
# Unrelated paragraphs of English score about 45.
MIN_LIKENESS = 60
COMPARED_CHARACTERS = 2000
# A changed line is looked for this many lines to each side of where it is expected.
SEARCHED_LINES = 5

_WORD = re.compile(r"\w+")
_NO_HASH = 0

_Gap = tuple[list[int], list[int]]  # It holds the indexes of old lines, and those of new lines.


def pair_lines(old: Spool[StoredLine], new: Spool[StoredLine]) -> Sequence[int]:
    """Return the index of each new line's old line, or `UNPAIRED`."""
    return _Pairing(old, new).run()


class _Hashes:
    def __init__(self, lines: Iterable[StoredLine]) -> None:
        self.ids, self.originals, self.edited = array("q"), array("q"), array("q")
        for line in lines:
            original = line.original or {}
            self.ids.append(hash(original["id"]) if "id" in original else _NO_HASH)
            self.originals.append(_hash_words(original["text"]) if original else _NO_HASH)
            is_edited = "text" in line.edits and not line.is_removed
            self.edited.append(_hash_words(line.text) if is_edited else _NO_HASH)


class _Pairing:
    def __init__(self, old: Spool[StoredLine], new: Spool[StoredLine]) -> None:
        self._old, self._new = old, new
        self._pairs = array("q", [UNPAIRED]) * len(new)
        self._is_taken = bytearray(len(old))
        self._old_texts = lru_cache(4 * SEARCHED_LINES)(self._read_old_texts)

    def run(self) -> Sequence[int]:
        old, new = _Hashes(self._old), _Hashes(self._new)
        self._pair_unique(old.ids, new.ids)
        # A manuscript may have taken up an edit, as an exported CSV has.
        for hashes in (old.originals, old.edited):
            self._pair_unique(hashes, new.originals)
        for hashes in (old.originals, old.edited):
            for gap in list(self._gaps()):
                self._align(*gap, hashes, new.originals)
        for gap in list(self._gaps()):
            self._pair_alike(*gap)
        return self._pairs

    def _pair(self, old_index: int, new_index: int) -> None:
        if not self._is_taken[old_index] and self._pairs[new_index] == UNPAIRED:
            self._pairs[new_index], self._is_taken[old_index] = old_index, True

    def _pair_unique(self, old: Sequence[int], new: Sequence[int]) -> None:
        old_counts, new_counts = Counter(old), Counter(new)
        places = {key: index for index, key in enumerate(old) if old_counts[key] == 1}
        for index, key in enumerate(new):
            if key != _NO_HASH and new_counts[key] == 1 and key in places:
                self._pair(places[key], index)

    def _gaps(self) -> Iterator[_Gap]:
        """Yield each run of unpaired new lines, with the unpaired old lines at its two ends."""
        pairs = self._pairs
        for is_unpaired, indexes in groupby(range(len(pairs)), lambda i: pairs[i] == UNPAIRED):
            if is_unpaired:
                run = list(indexes)
                before = pairs[run[0] - 1] if run[0] else -1
                after = pairs[run[-1] + 1] if run[-1] + 1 < len(pairs) else len(self._old)
                free = {*self._free_from(before, 1), *self._free_from(after, -1)}
                yield sorted(free), run

    def _free_from(self, index: int, step: int) -> Iterator[int]:
        while 0 <= (index := index + step) < len(self._old) and not self._is_taken[index]:
            yield index

    def _align(
        self, olds: list[int], news: list[int], old: Sequence[int], new: Sequence[int]
    ) -> None:
        olds = [index for index in olds if old[index] != _NO_HASH]
        edits = Levenshtein.editops([old[i] for i in olds], [new[i] for i in news])
        for block in edits.as_matching_blocks():
            for offset in range(block.size):
                self._pair(olds[block.a + offset], news[block.b + offset])

    def _pair_alike(self, olds: list[int], news: list[int]) -> None:
        """Pair the most alike first. The gap may have grown or shrunk at either end."""
        scored = []
        for place, new_index in enumerate(news if olds else ()):
            text = self._new[new_index].text[:COMPARED_CHARACTERS].casefold()
            near = {
                olds[at]
                for expected in (place, place + len(olds) - len(news))
                for at in range(expected - SEARCHED_LINES, expected + SEARCHED_LINES + 1)
                if 0 <= at < len(olds)
            }
            for old_index in near:
                texts = self._old_texts(old_index)
                if score := max(fuzz.ratio(text, t, score_cutoff=MIN_LIKENESS) for t in texts):
                    scored.append((-score, old_index, new_index))
        for _, old_index, new_index in sorted(scored):
            self._pair(old_index, new_index)

    def _read_old_texts(self, index: int) -> set[str]:
        line = self._old[index]
        texts = (line.text, (line.original or line.edits)["text"])
        return {text[:COMPARED_CHARACTERS].casefold() for text in texts}


def _hash_words(text: str) -> int:
    """Ignore case and punctuation, which another program may have changed all through a book."""
    return hash(" ".join(_WORD.findall(text.casefold())) or f" {text}")
