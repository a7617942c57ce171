"""Edits an EPUB's package document: its metadata, its list of files and its reading order."""

import posixpath
import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import Self
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from books.manuscripts.book import Book
from books.read_along.documents import UnusablePagesError, add, link, local_name

DUBLIN_CORE = "http://purl.org/dc/elements/1.1/"
# A book's bytes must not depend on when it was made, so one with no date of its own gets this.
UNKNOWN_MODIFIED = "2000-01-01T00:00:00Z"

ISO_DATE = re.compile(r"[0-9]{4}(-[0-9]{2}){0,2}")
_DECLARED_TAGS = {"svg": "svg", "math": "mathml", "script": "scripted", "switch": "switch"}
_PLAIN_DETAILS = {
    "publisher": "dc:publisher",
    "date": "dc:date",
    "description": "dc:description",
    "copyright": "dc:rights",
}


class PackageDocument:
    def __init__(self, root: Element, path: str) -> None:
        self.root, self.path = root, path
        for element in root.iter():
            element.tag = element.tag.removeprefix("opf:")
        self.metadata, self.manifest, self.spine = map(
            self._part, ("metadata", "manifest", "spine")
        )
        root.set("xmlns", "http://www.idpf.org/2007/opf")
        self.metadata.set("xmlns:dc", DUBLIN_CORE)
        taken = {element.get("id") for element in root.iter()}
        self._new_ids = (name for n in count(1) if (name := f"rhapsode-{n}") not in taken)

    @classmethod
    def empty(cls, path: str) -> Self:
        root = Element("package", version="3.0")
        for tag in ("metadata", "manifest", "spine"):
            add(root, tag)
        return cls(root, path)

    def path_of(self, href: str, base: str | None = None) -> str:
        """Return the archive's name for a link in this document, or in the file `base`."""
        folder = posixpath.dirname(base or self.path)
        return posixpath.normpath(posixpath.join(folder, unquote(href.partition("#")[0])))

    def items(self) -> dict[str, Element]:
        return {self.path_of(item.get("href", "")): item for item in self.manifest.iter("item")}

    def reading_order(self) -> dict[str, Element]:
        paths = {item.get("id"): path for path, item in self.items().items()}
        return {paths[each.get("idref")]: each for each in self.spine if each.get("idref") in paths}

    def add_item(self, path: str, media_type: str, **attributes: str) -> Element:
        attributes |= {"href": link(self.path, path), "media_type": media_type}
        return add(self.manifest, "item", None, id=next(self._new_ids), **attributes)

    def add_page(self, item: Element, index: int) -> None:
        self.spine.insert(index, Element("itemref", idref=item.attrib["id"]))

    def add_meta(self, name: str, value: str, about: Element | None = None) -> Element:
        meta = add(self.metadata, "meta", value, property=name)
        if about is not None:
            meta.set("refines", "#" + about.attrib.setdefault("id", next(self._new_ids)))
        return meta

    def refinements(self, element: Element, name: str) -> Iterator[str]:
        for meta in self.metadata.findall("meta"):
            if (meta.get("refines"), meta.get("property")) == (f"#{element.get('id')}", name):
                yield (meta.text or "").strip()

    def remove_metadata(self, is_unwanted: Callable[[Element], bool]) -> None:
        """Remove the elements, and whatever refines them."""
        gone = set(filter(is_unwanted, self.metadata))
        while gone:
            self.metadata[:] = [each for each in self.metadata if each not in gone]
            ids = {f"#{each.get('id')}" for each in gone}
            gone = {each for each in self.metadata if each.get("refines") in ids}

    def set_details(self, book: Book, own: Book, identifier: str) -> None:
        """Replace the details in which `book` differs from the document's `own`."""
        changed = {name for name, value in vars(book).items() if value != getattr(own, name)}
        for name, tag in (_PLAIN_DETAILS | {"language": "dc:language"}).items():
            value = getattr(book, name)
            if name in changed and (name != "date" or ISO_DATE.fullmatch(value)):
                self._remove_tag(tag)
                add(self.metadata, tag, value)
        if changed & {"title", "subtitle"}:
            self._remove_tag("dc:title")
            for kind, title in (("main", book.title), ("subtitle", book.subtitle)):
                if title:
                    self.add_meta("title-type", kind, add(self.metadata, "dc:title", title))
        if "author" in changed:
            self.remove_metadata(self._is_author)
            self.add_person("dc:creator", book.author or "", "aut")
        if changed & {"series", "series_number"} and book.series:
            self._set_series(book.series, book.series_number)
        if "isbn" in changed:
            add(self.metadata, "dc:identifier", f"urn:isbn:{book.isbn}")
        self._add_required(identifier)

    def add_person(self, tag: str, name: str, role: str) -> None:
        self.add_meta("role", role, add(self.metadata, tag, name)).set("scheme", "marc:relators")

    def set_cover(self, item: Element) -> None:
        for other in self.manifest:
            set_property(other, "cover-image", is_set=other is item)
        self.remove_metadata(lambda each: each.get("name") == "cover")
        add(self.metadata, "meta", name="cover", content=item.attrib["id"])

    def _part(self, tag: str) -> Element:
        if (part := self.root.find(tag)) is None:
            raise UnusablePagesError(f"{self.path} has no {tag}")
        return part

    def _remove_tag(self, tag: str) -> None:
        self.remove_metadata(lambda each: each.tag == tag)

    def _is_author(self, element: Element) -> bool:
        return element.tag == "dc:creator" and "aut" in (
            [*self.refinements(element, "role")] or ["aut"]
        )

    def _set_series(self, series: str, number: str | None) -> None:
        self.remove_metadata(
            lambda each: (
                each.get("property") == "belongs-to-collection"
                or each.get("name", "").startswith("calibre:series")
            )
        )
        collection = self.add_meta("belongs-to-collection", series)
        self.add_meta("collection-type", "series", collection)
        if number:
            self.add_meta("group-position", number, collection)

    def _add_required(self, identifier: str) -> None:
        """A book keeps its own identifier, since its fonts may be obfuscated with it."""
        identifiers = self.metadata.findall("dc:identifier")
        if self.root.get("unique-identifier", "") not in [each.get("id") for each in identifiers]:
            own = identifiers[0] if identifiers else add(self.metadata, "dc:identifier", identifier)
            self.root.set("unique-identifier", own.attrib.setdefault("id", next(self._new_ids)))
        if self.metadata.find("meta[@property='dcterms:modified']") is None:
            self.add_meta("dcterms:modified", UNKNOWN_MODIFIED)


def declare_content(item: Element, page: Element) -> None:
    """Give a page's item the properties that EPUB 3 requires for what the page holds."""
    tags = {local_name(each) for each in page.iter() if "json" not in each.get("type", "")}
    for tag in sorted(tags & _DECLARED_TAGS.keys()):
        set_property(item, _DECLARED_TAGS[tag])


def has_property(item: Element, name: str) -> bool:
    return name in item.get("properties", "").split()


def set_property(item: Element, name: str, *, is_set: bool = True) -> None:
    others = [each for each in item.attrib.pop("properties", "").split() if each != name]
    if names := others + [name] * is_set:
        item.set("properties", " ".join(names))
