"""Carries a project's ids and edits over to a new version of its manuscript.

It is a three-way merge of each field. An edit stays if the manuscript left that field alone. If
both changed it, the manuscript wins, and the edit is kept in a conflict.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, groupby, pairwise

from books.manuscripts.book import Book
from books.manuscripts.spool import Spool
from books.projects.conflicts import overruled
from books.projects.conversion import to_line
from books.projects.drafts import Draft
from books.projects.identities import identities_of
from books.projects.marks import edited_marks
from books.projects.matching import UNPAIRED, pair_lines
from books.speakers.schema import is_doubtful
from models.text.emphasis import with_asterisks
from models.text.inline_ipa import EMPHASIS
from store.projects.records import Fields, StoredChapter, StoredLine

# Splitting and merging set these, so they go when the split or the merge is undone.
STRUCTURE = ("text", "marked_words", "pause_seconds", "boundary")


@dataclass(frozen=True)
class OldEdition:
    chapters: Sequence[StoredChapter]
    lines: Spool[StoredLine]


def merge_editions(old: OldEdition, new: Draft, merged: Draft, is_table: bool) -> None:
    """Fill `merged` with the new manuscript's lines, as the old edition's edits change them.

    A table, such as an export, cannot mark words or headings, so it leaves the old marks in place.
    """
    _Merge(old, new, merged, is_table).run()


def with_details_of(old: Book, table: Book) -> Book:
    """Give a table the details, cover and pronunciations that it has no place for."""
    own: Fields = {name: value for name, value in vars(table).items() if value}
    return replace(replace(old, left_out=[], cast=None), **own)


class _Merge:
    def __init__(self, old: OldEdition, new: Draft, merged: Draft, is_table: bool) -> None:
        self._old, self._new, self._merged, self._is_table = old, new, merged, is_table
        self._pairs = pair_lines(old.lines, new.lines)
        self._new_index = {old: new for new, old in enumerate(self._pairs) if old != UNPAIRED}
        for old_index, index in self._new_index.items():
            line, stored = new.lines[index], old.lines[old_index]
            values = _as_stored(stored, line.values, is_table=is_table)
            if values != line.original:
                new.lines[index] = replace(line, original=values)
        self._spare_rows = count(new.last_row + 1)
        self._broken_groups = self._find_broken_groups()
        # The lines that people added are keyed by the old line that they stand next to.
        self._before: defaultdict[int, list[int]] = defaultdict(list)
        self._after: defaultdict[int, list[int]] = defaultdict(list)
        self._old_orders: list[int] = []  # Each is a hash of a chapter's lines and their versions.

    def run(self) -> None:
        for _, lines in groupby(enumerate(self._old.lines), lambda pair: pair[1].chapter):
            self._place_unpaired(lines)
        unused = dict(enumerate(self._old.chapters))
        for position, lines in groupby(enumerate(self._new.lines), lambda pair: pair[1].chapter):
            self._add_chapter(self._new.chapters[position], lines, unused)

    def _find_broken_groups(self) -> set[str]:
        """A split or a merge stays only if the manuscript has its lines as they were."""
        places: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
        broken = set()
        for index, line in enumerate(self._old.lines):
            if line.group_id is None:
                continue
            new = self._new.lines[self._new_index[index]] if index in self._new_index else None
            if (new and new.text) != (line.original and line.original["text"]):
                broken.add(line.group_id)
            elif new is not None:
                places[line.group_id].append((new.chapter, self._new_index[index]))
        for group_id, members in places.items():
            if any(second != (first[0], first[1] + 1) for first, second in pairwise(members)):
                broken.add(group_id)
        return broken

    def _place_unpaired(self, lines: Iterator[tuple[int, StoredLine]]) -> None:
        """Find a neighbour for each added line of an old chapter, and list the edits that go."""
        previous, order = None, 0
        opening: list[int] = []
        for index, line in lines:
            order = _extend_order(order, line)
            if index in self._new_index:
                if previous is None and opening:
                    self._before[index], opening = opening, []
                previous = index
            elif line.original is not None or line.group_id in self._broken_groups:
                self._drop(line)
            elif not line.is_removed:
                (opening if previous is None else self._after[previous]).append(index)
        for index in opening:
            self._drop(self._old.lines[index])
        self._old_orders.append(order)

    def _drop(self, line: StoredLine) -> None:
        if line.edits and line.is_rendered:
            title = self._old.chapters[line.chapter].title
            self._merged.conflicts.append(overruled("removed", line, title, line.edits, None))

    def _add_chapter(
        self,
        chapter: StoredChapter,
        lines: Iterator[tuple[int, StoredLine]],
        unused: dict[int, StoredChapter],
    ) -> None:
        """The chapter takes the id of the old one that most of its lines come from."""
        sources: Counter[int] = Counter()
        order = 0

        def merged_lines() -> Iterator[StoredLine]:
            nonlocal order
            for index, new in lines:
                for line in self._lines_for(index, new, chapter.title, sources):
                    order = _extend_order(order, line)
                    yield line

        self._merged.add_chapter(chapter.fields, merged_lines())
        if source := next(
            (unused.pop(at) for at, _ in sources.most_common() if at in unused), None
        ):
            fields = source.fields | chapter.fields if self._is_table else chapter.fields
            is_same = source.fields == fields and order == self._old_orders[source.position]
            self._merged.chapters[-1] = replace(
                self._merged.chapters[-1],
                id=source.id,
                fields=fields,
                version=source.version if is_same else self._merged.revision,
                rendered_revision=source.rendered_revision,
                job_id=source.job_id,
            )

    def _lines_for(
        self, index: int, new: StoredLine, title: str, sources: Counter[int]
    ) -> Iterator[StoredLine]:
        if (old_index := self._pairs[index]) == UNPAIRED:
            yield new
            return
        old = self._old.lines[old_index]
        sources[old.chapter] += 1
        yield from map(self._added_line, self._before.get(old_index, ()))
        yield self._merge_line(old, new, title)
        yield from map(self._added_line, self._after.get(old_index, ()))

    def _added_line(self, index: int) -> StoredLine:
        return replace(self._old.lines[index], row=next(self._spare_rows))

    def _merge_line(self, old: StoredLine, new: StoredLine, title: str) -> StoredLine:
        theirs, is_broken = new.values, old.group_id in self._broken_groups
        kept, lost = _merge_fields(old, theirs, is_broken=is_broken)
        is_skipped = old.is_skipped and new.text in (old.text, (old.original or {}).get("text"))
        if is_skipped != old.is_skipped:
            lost["skipped"] = True
        line = replace(old, row=new.row, original=theirs, edits=kept, is_skipped=is_skipped)
        if is_broken or old.original is None:
            line = replace(line, group_id=None, is_removed=False)
        if lost and not old.is_removed:
            self._merged.conflicts.append(overruled("changed", old, title, lost, line))
        if _as_heard(line) != _as_heard(old):
            line = replace(line, version=self._merged.revision)
        identities = identities_of(old, self._old.chapters[old.chapter].title)
        is_natural = identities == identities_of(replace(line, identities=None), title)
        return replace(line, identities=None if is_natural else identities)


def _merge_fields(old: StoredLine, theirs: Fields, *, is_broken: bool) -> tuple[Fields, Fields]:
    """Return the edits that stay, and those that the manuscript overrules."""
    base = old.original or {}
    kept: Fields = {}
    lost: Fields = {}
    for name, edit in old.edits.items():
        if name == "marked_words":
            continue  # They go with the text.
        if name == "speaker" and "confidence" in theirs:
            kept[name] = edit  # A person's choice of speaker outranks any guess.
        elif theirs.get(name) == edit:
            continue
        elif is_broken and name in STRUCTURE:
            lost |= {name: edit} if name == "text" else {}
        elif theirs.get(name) == base.get(name):
            kept[name] = edit
        else:
            lost[name] = edit
    if "text" in kept and "marked_words" in old.edits:
        kept["marked_words"] = old.edits["marked_words"]
    return kept, lost


def _as_stored(old: StoredLine, new: Fields, *, is_table: bool) -> Fields:
    """Undo what saving a line in another way does to it, so that it does not count as a change.

    A table shows italics as asterisks, and cannot show a marked pronunciation at all.
    """
    text = _plain(new["text"])
    for version in (old, replace(old, edits={})) if old.original and old.edits else (old,):
        marks = version.values.get("marked_words") if is_table else None
        shown = with_asterisks(version.text, to_line(version).marked_words) if marks else None
        if text == _plain(shown or version.text):
            return new | {"text": version.text} | ({"marked_words": marks} if marks else {})
    marks = edited_marks(old, new["text"]) if is_table else []
    said = [mark for mark in marks if mark["ipa"] != EMPHASIS]
    return new | {"marked_words": said} if said else new


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ").strip()


def _as_heard(line: StoredLine) -> object:
    """Any edit of a book moves its confidences a little, which changes no line."""
    return line.values | {"confidence": is_doubtful(to_line(line))}, line.is_rendered


def _extend_order(order: int, line: StoredLine) -> int:
    return order if line.is_removed else hash((order, line.id, line.version))
