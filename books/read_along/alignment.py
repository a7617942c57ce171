"""Finds where each spoken sentence stands among the letters of a book's pages.

The pages also hold what was not spoken, such as notes, and a sentence may have been edited since
it was read. As in a patience diff, the sentences that occur exactly once are placed first. Each of
the others is then looked for only between its neighbours.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby, islice

from rapidfuzz.fuzz import partial_ratio_alignment

ANCHOR_LETTERS = 24
# These bound the time that a book which no longer matches its pages can take.
SEARCHED_LETTERS = 10_000
MAX_INEXACT_GAPS, MAX_INEXACT_PER_GAP = 2000, 20
INTERRUPTION_LETTERS = 400  # A note of this length may stand inside a sentence.
MIN_RUN_LETTERS = 4
MIN_SHARE_FOUND = 0.6
LETTERS_PER_STEP = 100_000


def locate(
    sentences: Sequence[str], letters: str, word_starts: bytes, on_progress: Callable[[], None]
) -> list[range | None]:
    """Return each sentence's place. `word_starts` marks the letters that begin a word."""
    places: list[range | None] = [None] * len(sentences)
    end = 0
    for index, start in _longest_in_order(_unique_matches(sentences, letters, on_progress)):
        if start >= end:
            end = start + len(sentences[index])
            places[index] = range(start, end)
    for indexes, low, high in _gaps(places, len(letters)):
        # The last ones go first, so that a heading is not taken for its entry in the contents.
        while indexes and letters.endswith(last := sentences[indexes[-1]], low, high):
            places[indexes.pop()] = range(high - len(last), high)
            high -= len(last)
        for index in indexes:
            on_progress()
            if place := _find_words(sentences[index], letters, word_starts, low, high):
                places[index], low = place, place.stop
    for indexes, low, high in islice(_gaps(places, len(letters)), MAX_INEXACT_GAPS):
        low = low or max(0, high - SEARCHED_LETTERS)
        for index in indexes[:MAX_INEXACT_PER_GAP]:
            on_progress()
            if place := _find_similar(sentences[index], letters, low, high):
                places[index], low = place, place.stop
    return places


def _unique_matches(
    sentences: Sequence[str], letters: str, on_progress: Callable[[], None]
) -> list[tuple[int, int]]:
    """Return the index and start of each long sentence that occurs once, in the pages' order."""
    counts = Counter(each[:ANCHOR_LETTERS] for each in sentences)
    by_opening = {
        each[:ANCHOR_LETTERS]: index
        for index, each in enumerate(sentences)
        if len(each) >= ANCHOR_LETTERS and counts[each[:ANCHOR_LETTERS]] == 1
    }
    starts: dict[int, int] = {}
    for start in range(len(letters)):
        if not start % LETTERS_PER_STEP:
            on_progress()
        index = by_opening.get(letters[start : start + ANCHOR_LETTERS])
        if index is None or not letters.startswith(sentences[index], start):
            continue
        if index in starts:
            del starts[index], by_opening[sentences[index][:ANCHOR_LETTERS]]
        else:
            starts[index] = start
    return list(starts.items())


def _longest_in_order(matches: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the longest run of matches whose sentences are in order."""
    tails: list[int] = []  # For each length, this is the match that best ends a run of it.
    previous: list[int | None] = []
    for number, (index, _) in enumerate(matches):
        length = bisect_left(tails, index, key=lambda tail: matches[tail][0])
        previous.append(tails[length - 1] if length else None)
        tails[length : length + 1] = [number]
    run, last = [], tails[-1] if tails else None
    while last is not None:
        run.append(matches[last])
        last = previous[last]
    return run[::-1]


def _gaps(places: list[range | None], length: int) -> Iterator[tuple[list[int], int, int]]:
    """Yield each run of sentences with no place, and the letters that its neighbours leave."""
    edges = [range(0), *places, range(length, length)]
    for is_missing, run in groupby(range(len(places)), lambda index: edges[index + 1] is None):
        if is_missing:
            indexes = list(run)
            before, after = edges[indexes[0]], edges[indexes[-1] + 2]
            assert before is not None
            assert after is not None
            yield indexes, before.stop, after.start


def _find_words(
    sentence: str, letters: str, word_starts: bytes, low: int, high: int
) -> range | None:
    while sentence and (start := letters.find(sentence, low, high)) >= 0:
        stop = start + len(sentence)
        if word_starts[start] and (stop == high or word_starts[stop]):
            return range(start, stop)
        low = start + 1
    return None


def _find_similar(sentence: str, letters: str, low: int, high: int) -> range | None:
    high = min(high, low + SEARCHED_LETTERS)
    if not (sentence and low < high):
        return None
    if near := partial_ratio_alignment(sentence, letters[low:high]):
        high = min(high, low + near.dest_end + INTERRUPTION_LETTERS)
        low = max(low, low + near.dest_start - INTERRUPTION_LETTERS)
    matcher = SequenceMatcher(None, sentence, letters[low:high], autojunk=False)
    runs = [run for run in matcher.get_matching_blocks() if run.size >= MIN_RUN_LETTERS]
    if sum(run.size for run in runs) < MIN_SHARE_FOUND * len(sentence):
        return None
    # The words that differ at either end are taken to be as long on the page as they were said.
    start, stop = runs[0].b - runs[0].a, runs[-1].b + len(sentence) - runs[-1].a
    return range(low + max(0, start), min(high, low + stop))
