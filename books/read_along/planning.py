"""Writes the draft of a read-along EPUB from a planned book."""

import re
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import IO
from xml.etree.ElementTree import Element

from books.manuscripts.archives import Archive
from books.manuscripts.book import Book
from books.manuscripts.formats.epub_files import Target, find_container
from books.manuscripts.formats.epub_package import TocEntry
from books.read_along.documents import XHTML_TYPE, UnusablePagesError, as_bytes, link
from books.read_along.draft import ACTIVE_CLASS, Draft
from books.read_along.navigation import add_entry, new_navigation
from books.read_along.own_pages import OwnPages
from books.read_along.package_document import PackageDocument
from books.read_along.plain_pages import plain_page
from books.read_along.sentences import Fragment, Sentence, sentences_of
from books.spec import BookSpec
from models.keys import digest
from models.text.script import Diagnostics
from store.jobs.submissions import NewChapter, NewSegment

_LANGUAGE_TAG = re.compile(r"[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*")
_ACCESSIBILITY = {
    "schema:accessMode": "auditory",
    "schema:accessibilityFeature": "synchronizedAudioText",
}


def plan_read_along(
    manuscript: IO[bytes],
    book: Book,
    spec: BookSpec,
    chapters: Sequence[NewChapter],
    segments: Iterable[NewSegment],
    diagnostics: Diagnostics,
    on_progress: Callable[[], None],
) -> bytes:
    """Return the draft. It has the manuscript's own pages if that is an EPUB, or plain ones."""
    spoken = next(iter(segments))["language"]
    tags = (each.replace("_", "-") for each in (spec.language, book.language, spoken) if each)
    language = next(filter(_LANGUAGE_TAG.fullmatch, tags), "und")
    book = replace(book, title=book.title or spec.name or "Book", language=language)
    by_chapter = groupby(sentences_of(segments), lambda sentence: sentence.chapter)
    titles = [chapter["title"] or str(book.title) for chapter in chapters]
    writer = _Writer(book, titles, [list(own) for _, own in by_chapter], on_progress)
    if manuscript.read(4) == b"PK\3\4" and find_container(archive := Archive(manuscript)):
        try:
            return writer.with_own_pages(archive, spec.has_credits, diagnostics)
        except UnusablePagesError as error:
            diagnostics.warn(f"The EPUB gets plain pages in place of its own, since {error}.")
    return writer.with_plain_pages()


@dataclass
class _Writer:
    book: Book
    titles: Sequence[str]
    chapters: Sequence[Sequence[Sentence]]
    on_progress: Callable[[], None]

    def with_plain_pages(self) -> bytes:
        draft = Draft(PackageDocument.empty("EPUB/package.opf"))
        pages = [self._add_plain_page(draft, n, n) for n in range(len(self.chapters))]
        fragments = [fragment for page in pages for fragment in page]
        path, navigation = self._new_navigation(draft, self._contents(fragments))
        draft.write(path, as_bytes(navigation))
        return self._finish(draft, Book(), fragments)

    def with_own_pages(
        self, archive: Archive, has_credits: bool, diagnostics: Diagnostics
    ) -> bytes:
        own = OwnPages(archive, self.on_progress)
        draft, package = own.draft, own.package
        chapters = self.chapters[1:-1] if has_credits else self.chapters
        body = [sentence for chapter in chapters for sentence in chapter]
        fragments = own.mark(body, str(self.book.title))
        for sentence, (first, *_) in zip(body, fragments, strict=True):
            if not first.is_found:
                diagnostics.warn(
                    "this text is not on the EPUB's own pages, so nothing is highlighted while it "
                    "is read.",
                    sentence.row,
                )
        if own.navigation and own.navigation_page is not None:
            path, navigation = own.navigation, own.navigation_page
        else:
            contents = own.contents() or self._contents(fragments, first_chapter=int(has_credits))
            path, navigation = self._new_navigation(draft, contents)
        if has_credits:
            order, last = package.reading_order(), len(self.chapters) - 1
            first_page, last_page = (order[fragments[end][0].page] for end in (0, -1))
            opening = self._add_plain_page(draft, 0, list(package.spine).index(first_page))
            closing = self._add_plain_page(draft, last, list(package.spine).index(last_page) + 1)
            fragments = [*opening, *fragments, *closing]
            for title, page in ((self.titles[0], opening), (self.titles[-1], closing)):
                _list_page(package, navigation, path, title, page[0][0].page)
        draft.write(path, as_bytes(navigation))
        return self._finish(draft, own.details, fragments)

    @cached_property
    def _scene_breaks(self) -> set[int | None]:
        return {each["row"] for each in self.book.left_out if each["kind"] == "symbols"}

    def _add_plain_page(self, draft: Draft, chapter: int, index: int) -> list[list[Fragment]]:
        self.on_progress()
        name, language = f"page-{chapter + 1:04}.xhtml", str(self.book.language)
        title, sentences = self.titles[chapter], self.chapters[chapter]
        page, elements = plain_page(title, sentences, self._scene_breaks, language)
        fragments = [[Fragment(draft.new_path(name), draft.id_of(each))] for each in elements]
        draft.add_page(name, page, index)
        return fragments

    def _contents(self, fragments: list[list[Fragment]], first_chapter: int = 0) -> list[TocEntry]:
        entries, index = [], 0
        for title, sentences in list(zip(self.titles, self.chapters, strict=True))[first_chapter:]:
            for first, *_ in fragments[index : index + 1]:
                entries.append(TocEntry(title, Target(first.page, first.id), []))
            index += len(sentences)
        return entries

    def _new_navigation(self, draft: Draft, contents: list[TocEntry]) -> tuple[str, Element]:
        path, order = draft.new_path("navigation.xhtml"), draft.package.reading_order()
        draft.package.add_item(path, XHTML_TYPE, properties="nav")
        asides = [page for page, reference in order.items() if reference.get("linear") == "no"]
        title, language = str(self.book.title), str(self.book.language)
        return path, new_navigation(path, title, language, contents, asides)

    def _finish(self, draft: Draft, own: Book, fragments: list[list[Fragment]]) -> bytes:
        book, package = self.book, draft.package
        name = digest([book.title, book.author, self.titles, self.chapters[0][0].text])
        package.set_details(book, own, uuid.uuid5(uuid.NAMESPACE_OID, name).urn)
        if book.cover and book.cover != own.cover:
            extension = re.split("[/+]", book.cover.media_type)[1].replace("jpeg", "jpg")
            cover = draft.add_file(f"cover.{extension}", book.cover.content, book.cover.media_type)
            package.set_cover(cover)
        package.add_meta("media:active-class", ACTIVE_CLASS)
        for name, value in _ACCESSIBILITY.items():
            if not package.metadata.findall(f"meta[@property='{name}'][.='{value}']"):
                package.add_meta(name, value)
        sentences = (sentence for chapter in self.chapters for sentence in chapter)
        return draft.finish(zip(sentences, fragments, strict=True))


def _list_page(
    package: PackageDocument, navigation: Element, path: str, title: str, page: str
) -> None:
    order = list(package.reading_order())
    later = set(order[order.index(page) + 1 :])
    add_entry(navigation, title, link(path, page), lambda to: package.path_of(to, path) in later)
