"""A project's lines as a manuscript. A line is decoded only if someone reads that far."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice

from books.manuscripts.book import Book
from books.manuscripts.manuscript import Manuscript
from books.manuscripts.spool import Spool
from books.projects.conversion import to_chapter, to_line
from models.text.script import Chapter, Line
from store.jobs.books import LeftOut
from store.projects.lines import PackedLine, unpack_line
from store.projects.records import StoredChapter, StoredLine

LINES_PER_PAGE = 200


class StoredManuscript(Manuscript):
    """It has the lines that are to be rendered, and lists the skipped ones as left out."""

    def __init__(
        self,
        book: Book,
        edition_id: str,
        chapters: Sequence[StoredChapter],
        lines: Iterable[StoredLine | PackedLine],
    ) -> None:
        super().__init__(replace(book, left_out=list(book.left_out)))
        self._edition_id, self._stored_chapters = edition_id, chapters
        self._pages = Spool[list[StoredLine | PackedLine]]()
        self._pages_of: defaultdict[int, list[int]] = defaultdict(list)
        for position, own in groupby(filter(self._keep, lines), lambda line: line.chapter):
            while page := list(islice(own, LINES_PER_PAGE)):
                self._pages_of[position].append(len(self._pages))
                self._pages.append(page)

    def __exit__(self, *exception: object) -> None:
        self._pages.close()
        super().__exit__(*exception)

    def __iter__(self) -> Iterator[Chapter]:
        for position, pages in self._pages_of.items():
            stored = self._stored_chapters[position]
            key = f"{self._edition_id} {stored.id} {stored.version}"
            yield replace(to_chapter(stored), lines=self._lines(pages), key=key)

    def _keep(self, line: StoredLine | PackedLine) -> bool:
        if line.is_skipped and not line.is_removed:
            omission = LeftOut(kind="skipped", text=_unpacked(line).text, row=line.row)
            self.book.left_out.append(omission)
        return not (line.is_skipped or line.is_removed)

    def _lines(self, pages: Sequence[int]) -> Iterator[Line]:
        for page in pages:
            yield from map(to_line, map(_unpacked, self._pages[page]))


def _unpacked(line: StoredLine | PackedLine) -> StoredLine:
    return line if isinstance(line, StoredLine) else unpack_line(line)
