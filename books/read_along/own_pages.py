"""Carries a manuscript that is an EPUB over into the draft, with its sentences marked."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from xml.etree.ElementTree import Element

from books.manuscripts.archives import ARCHIVE_ERRORS, Archive
from books.manuscripts.book import Book
from books.manuscripts.formats.epub_files import EpubFiles
from books.manuscripts.formats.epub_package import Package, TocEntry
from books.manuscripts.markup.parser import check_elements, count_elements
from books.read_along import epub2
from books.read_along.alignment import locate
from books.read_along.documents import XHTML, XHTML_TYPE, UnusablePagesError, as_bytes, parse_xml
from books.read_along.draft import OVERLAY_TYPE, Draft
from books.read_along.marking import PageText
from books.read_along.package_document import PackageDocument, declare_content, has_property
from books.read_along.sentences import Fragment, Sentence, letters_of
from configs.limits import MAX_METADATA_ELEMENTS
from models.text.script import Diagnostics

_PAGE_TYPES = (XHTML_TYPE, "image/svg+xml")
_NCX_TYPE = "application/x-dtbncx+xml"
_KEPT_SETTINGS = ("META-INF/encryption.xml", "META-INF/com.apple.ibooks.display-options.xml")
_AUDIO_SOURCE = re.compile(r"""audio\s[^<>]*?\bsrc=["']([^"']+)""")


class OwnPages:
    """It raises `UnusablePagesError` for a book that could be read but cannot be marked."""

    def __init__(self, archive: Archive, on_progress: Callable[[], None]) -> None:
        self._archive, self._on_progress = archive, on_progress
        self._paths: dict[str, str] = {}  # It maps each name in the archive to the path for it.
        # The warnings were given when the book was read.
        self._files = EpubFiles(archive, Diagnostics())
        self._source = Package(archive, Diagnostics())
        path = self._files.find_package().removeprefix(self._files.root)
        self.package = PackageDocument(self._parse(path), path)
        if sum(1 for _ in self.package.metadata.iter()) > MAX_METADATA_ELEMENTS:
            raise UnusablePagesError(f"it has over {MAX_METADATA_ELEMENTS:,} entries of metadata")
        self.details = Book()
        self._source.read_details(self.details)
        self._is_old = not self.package.root.get("version", "3").startswith("3")
        if self._is_old:
            epub2.upgrade_package(self.package)
        self._remove_overlays_and_missing_files()
        self.draft = Draft(self.package)
        items = self.package.items()
        self.navigation = next((p for p in items if has_property(items[p], "nav")), None)
        self.navigation_page: Element | None = None  # It is left for the caller to write.

    def contents(self) -> list[TocEntry]:
        return list(self._listed(self._source.contents(), self.package.reading_order()))

    def mark(self, sentences: Sequence[Sentence], title: str) -> list[list[Fragment]]:
        """Write the book's files to the draft, and return each sentence's fragments.

        A sentence that is not on the pages gets an empty element beside its neighbour.
        """
        items = self.package.items()
        order = self.package.reading_order()
        pages = [path for path in order if items[path].get("media-type") in _PAGE_TYPES]
        by_page = self._share_out(sentences, pages)
        fragments: list[list[Fragment]] = [[] for _ in sentences]
        for path, item in items.items():
            self._on_progress()
            # EPUB 3 forbids the document types that the older files have.
            is_upgraded = self._is_old and item.get("media-type") in (*_PAGE_TYPES, _NCX_TYPE)
            if not (is_upgraded or path in by_page or path == self.navigation):
                self._copy(path)
                continue
            page = self._parse(path)
            if page.tag == "html":
                page.attrib.setdefault("xmlns", XHTML)
                declare_content(item, page)
            if is_upgraded and page.tag == "html":
                epub2.upgrade_page(page, title)
            if path in by_page:
                self._mark_page(path, page, by_page[path], sentences, fragments)
            if path == self.navigation:
                self.navigation_page = page
            else:
                self.draft.write(path, as_bytes(page))
        links = (each.get("href", "") for each in self.package.metadata.findall("link"))
        for path in sorted(
            {*_KEPT_SETTINGS, *map(self.package.path_of, links)} - {*items, self.package.path}
        ):
            self._copy(path)
        return fragments

    def _share_out(
        self, sentences: Sequence[Sentence], pages: Sequence[str]
    ) -> dict[str, dict[int, range | None]]:
        """Return the sentences of each page, with their places among that page's letters."""
        letters, word_starts = [], bytearray()
        for path in pages:
            self._on_progress()
            text = PageText(self._parse(path))
            letters.append(text.letters)
            word_starts += text.word_starts()
        wanted = [letters_of(sentence.text) for sentence in sentences]
        places = locate(wanted, "".join(letters), bytes(word_starts), self._on_progress)
        if 2 * sum(map(bool, places)) < len(places):
            raise UnusablePagesError("most of its sentences are no longer as they are on them")
        edges = [0, *accumulate(map(len, letters))]
        by_page: dict[str, dict[int, range | None]] = defaultdict(dict)
        waiting: list[int] = []
        for index, place in enumerate(places):
            if not place:
                waiting.append(index)
                continue
            number = bisect_right(edges, place[len(place) // 2]) - 1
            first, stop = edges[number], edges[number + 1]
            own = by_page[pages[number]]
            own |= dict.fromkeys(waiting)
            own[index] = range(max(place.start, first) - first, min(place.stop, stop) - first)
            waiting = []
        own |= dict.fromkeys(waiting)
        return by_page

    def _mark_page(
        self,
        path: str,
        page: Element,
        places: dict[int, range | None],
        sentences: Sequence[Sentence],
        fragments: list[list[Fragment]],
    ) -> None:
        text, edges = PageText(page), {}
        for index, place in places.items():
            if place:
                self._on_progress()
                marked = list(text.mark(place, sentences[index].text))
                fragments[index] = [Fragment(path, self.draft.id_of(e), n) for e, n in marked]
                edges[index] = marked[0][0], marked[-1][0]
        found = list(edges)
        missing = [index for index in places if index not in edges]
        # Each anchor goes in front of those that are there, unless it ends the page.
        for index in sorted(missing, key=lambda index: index if index > found[-1] else -index):
            is_before = index < found[-1]
            beside = (
                edges[found[bisect_right(found, index)]][0] if is_before else edges[found[-1]][1]
            )
            anchor = text.new_anchor(beside, is_before=is_before)
            fragments[index] = [Fragment(path, self.draft.id_of(anchor), is_found=False)]
        self.draft.link_highlight(page, path)

    def _remove_overlays_and_missing_files(self) -> None:
        package, items = self.package, self.package.items()
        overlays = [path for path, item in items.items() if item.get("media-type") == OVERLAY_TYPE]
        unwanted = set(overlays)
        for path in filter(self._find, overlays):
            sources = _AUDIO_SOURCE.findall(self._files.text(str(self._find(path))))
            unwanted |= {package.path_of(source, path) for source in sources}
        for path, item in items.items():
            item.attrib.pop("media-overlay", None)
            is_missing = ":" not in item.get("href", "") and not self._find(path)
            if is_missing or path == package.path:
                unwanted.add(path)
        gone = {items[path] for path in unwanted if path in items}
        package.manifest[:] = [item for item in package.manifest if item not in gone]
        ids = {f"#{item.get('id')}" for item in gone}
        package.remove_metadata(
            lambda each: each.get("property", "").startswith("media:") or each.get("refines") in ids
        )

    def _listed(self, entries: Iterable[TocEntry], pages: Iterable[str]) -> Iterator[TocEntry]:
        for entry in entries:
            page = (entry.target.page or "").removeprefix(self._files.root)
            children = list(self._listed(entry.children, pages))
            if page in pages:
                yield TocEntry(entry.title, replace(entry.target, page=page), children)
            else:
                yield from children

    def _find(self, path: str) -> str | None:
        is_outside = path.startswith(("../", "/")) or path in ("mimetype", "META-INF/container.xml")
        name = None if is_outside else self._archive.find(self._files.root + path)
        if name and self._paths.setdefault(name, path) != path:
            raise UnusablePagesError(f"it lists one file as {self._paths[name]} and as {path}")
        return name

    def _parse(self, path: str) -> Element:
        if (name := self._find(path)) is None:
            raise UnusablePagesError(f"{path} is outside the book")
        text = self._files.text(name)
        check_elements(count_elements(text), name)
        return parse_xml(text, path)

    def _copy(self, path: str) -> None:
        if name := self._find(path):
            try:
                with self._archive.open(name) as member:
                    self.draft.copy(path, member)
            except ARCHIVE_ERRORS as error:
                raise UnusablePagesError(f"{path} is damaged ({error})") from error
