"""Reads EPUB 2 and 3: the order from the spine, and the chapters from the contents."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from itertools import accumulate

from books.manuscripts.archives import Archive
from books.manuscripts.book import Book
from books.manuscripts.formats.epub_files import Target
from books.manuscripts.formats.epub_package import Package, TocEntry
from books.manuscripts.markup.pages import add_page
from books.manuscripts.prose.blocks import Blocks, ChapterStarts, SectionKind
from books.manuscripts.prose.chapter_starts import find_chapter_starts
from books.manuscripts.prose.chapters import MAX_OPENING_WORDS, build_script, leave_out_boilerplate
from books.manuscripts.prose.front_matter import (
    MAX_IMPRINT_WORDS,
    SECTIONS_BY_TITLE,
    leave_out_section,
)
from books.manuscripts.prose.headings import parse_heading_number
from books.manuscripts.titles import match_key
from models.text.script import Diagnostics, Script

WHOLE_BOOK_SHARE = 0.8

BlockIndexes = dict[Target, int]


def read_epub(
    archive: Archive, keep: Collection[str], book: Book, diagnostics: Diagnostics
) -> Script:
    package = Package(archive, diagnostics)
    package.read_details(book)
    contents = package.contents()
    imprints = package.guide("copyright-page", "colophon", "imprint")
    targets = [*(entry.target for entry in _flatten(contents)), *imprints]
    with closing(Blocks(keep)) as blocks:
        places = _read_pages(package, targets, blocks, diagnostics)
        listed = leave_out_boilerplate(blocks, book)
        named = [(e.target, SECTIONS_BY_TITLE.get(match_key(e.title))) for e in _flatten(contents)]
        _leave_out_named(blocks, [*named, *((each, "imprint") for each in imprints)], places)
        starts = _ChapterFinder(blocks, places, diagnostics).starts(contents)
        if len(starts) < 2:
            # Converters leave contents that say only `Start`.
            found = find_chapter_starts(blocks, listed) or (
                {} if starts else _by_page(blocks, places)
            )
            starts = found or starts
        yield from build_script(blocks, starts, book, diagnostics)


def _flatten(entries: Iterable[TocEntry]) -> Iterator[TocEntry]:
    for entry in entries:
        yield entry
        yield from _flatten(entry.children)


def _read_pages(
    package: Package, targets: list[Target], blocks: Blocks, diagnostics: Diagnostics
) -> BlockIndexes:
    anchors = defaultdict(set)
    for target in targets:
        anchors[target.page].add(target.anchor)
    places: BlockIndexes = {}
    for name, is_linear in package.spine().items():
        places[Target(name, "")] = len(blocks)
        page = package.page(name)
        kind: SectionKind | None = None if is_linear else "auxiliary"
        found = add_page(page, blocks, diagnostics, anchors[name] - {""}, kind)
        places |= {Target(name, anchor): index for anchor, index in found.items()}
    return places


def _leave_out_named(
    blocks: Blocks, named: Iterable[tuple[Target, SectionKind | None]], places: BlockIndexes
) -> None:
    edges = sorted({*places.values(), len(blocks)})
    kinds = {places[target]: kind for target, kind in named if kind and target in places}
    for start, kind in kinds.items():
        stop = edges[min(bisect_right(edges, start), len(edges) - 1)]
        if blocks.words(start, stop) <= MAX_IMPRINT_WORDS:
            leave_out_section(blocks, start, stop, kind)


def _by_page(blocks: Blocks, places: BlockIndexes) -> ChapterStarts:
    firsts = {index for target, index in places.items() if not target.anchor}
    return {i: blocks[i].text if blocks[i].level else "" for i in firsts if i < len(blocks)}


class _ChapterFinder:
    """Tells the entries that are chapters from those that are parts, or sections of chapters."""

    def __init__(self, blocks: Blocks, places: BlockIndexes, diagnostics: Diagnostics) -> None:
        self._blocks = blocks
        self._places = places
        self._diagnostics = diagnostics
        self._words_before = [0, *accumulate(0 if b.left_out else b.words for b in blocks)]
        self._is_heading = [bool(block.level) for block in blocks]
        self._page_starts = {index for target, index in places.items() if not target.anchor}

    def starts(self, contents: list[TocEntry]) -> ChapterStarts:
        starts: ChapterStarts = {}
        for entry in self._chapters(contents, len(self._blocks)):
            index = self._places.get(entry.target)
            if index is None:
                index = self._places.get(Target(entry.target.page, ""))
                index = None if index in starts else index
                outcome = "no chapter starts there" if index is None else "its page's top is used"
                self._diagnostics.warn(
                    f"The contents lead nowhere for {entry.title[:80]!r}, so {outcome}."
                )
            if index is not None and index < len(self._blocks):
                starts[self._with_heading(index, starts)] = entry.title
        return starts

    def _with_heading(self, index: int, starts: ChapterStarts) -> int:
        """Move a start up to its heading, since some contents point just below it."""
        while index not in self._page_starts and index - 1 not in starts:
            if self._is_heading[index] or not self._is_heading[index - 1]:
                break
            index -= 1
        return index

    def _chapters(self, entries: list[TocEntry], end: int) -> Iterator[TocEntry]:
        stops = [*(self._places.get(entry.target, end) for entry in entries[1:]), end]
        for entry, stop in zip(entries, stops, strict=False):
            yield entry
            if entry.children and self._holds_chapters(entry, stop):
                yield from self._chapters(entry.children, stop)

    def _holds_chapters(self, entry: TocEntry, stop: int) -> bool:
        numbering = parse_heading_number(entry.title)
        inner = [parse_heading_number(child.title) for child in entry.children]
        if entry.target not in self._places or any(each and each.is_chapter for each in inner):
            return True
        if numbering and (numbering.is_part or numbering.is_chapter):
            return numbering.is_part
        start = self._places[entry.target]
        first = self._places.get(entry.children[0].target, start)
        before = self._words_before
        is_whole_book = (
            not numbering and before[stop] - before[start] > WHOLE_BOOK_SHARE * before[-1]
        )
        has_own_text = before[first] - before[start] > MAX_OPENING_WORDS
        has_pages = all(child.target.page != entry.target.page for child in entry.children[1:])
        has_pages = has_pages and entry.children[-1].target.page != entry.target.page
        return is_whole_book or (has_pages and not has_own_text)
