"""Parses and writes XML with its prefixes as they were typed, so that a page keeps its form."""

import posixpath
import re
from html.entities import html5
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, TreeBuilder, tostring
from xml.parsers import expat

from configs.limits import MAX_DEPTH

XHTML, XHTML_TYPE = "http://www.w3.org/1999/xhtml", "application/xhtml+xml"

_PROLOG = re.compile(r"<\?xml\s[^<>]*>|<!DOCTYPE[^>\[]*(?:\[[^\]]*\]\s*)?>", re.IGNORECASE)
_ENTITY = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)([A-Za-z][A-Za-z0-9]{0,31};)")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class UnusablePagesError(Exception):
    """The message says why an EPUB's own pages cannot be kept."""


def parse_xml(text: str, name: str) -> Element:
    """Parse it without its document type, so that no entity is defined but HTML's."""
    text = _ENTITY.sub(_as_references, _PROLOG.sub("", text))
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data

    def refuse(*_details: object) -> None:
        raise UnusablePagesError(f"{name} has a document type that cannot be read")

    parser.StartDoctypeDeclHandler = refuse
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise UnusablePagesError(f"{name} is not well-formed XML ({error})") from error
    root = builder.close()
    level = [root]
    for _ in range(MAX_DEPTH):
        level = [child for element in level for child in element]
    if level:
        raise UnusablePagesError(f"{name} nests tags too deeply, past {MAX_DEPTH}")
    if prefix := root.tag.rpartition(":")[0]:
        root.set("xmlns", root.get(f"xmlns:{prefix}", ""))
        for element in root.iter():
            element.tag = element.tag.removeprefix(f"{prefix}:")
    return root


def as_bytes(root: Element) -> bytes:
    doctype = "<!DOCTYPE html>\n" * (root.tag == "html")
    text = f'<?xml version="1.0" encoding="UTF-8"?>\n{doctype}{tostring(root, "unicode")}\n'
    return _NOT_XML.sub("\ufffd", text).encode()


def add(parent: Element, tag: str, text: str | None = None, **attributes: str) -> Element:
    """Append an element. In an attribute's name, an underscore stands for a hyphen."""
    element = SubElement(parent, tag, {k.replace("_", "-"): v for k, v in attributes.items()})
    element.text = text
    return element


def new_page(title: str, language: str) -> tuple[Element, Element]:
    """Return an empty page and its body."""
    page = Element("html", {"xmlns": XHTML, "xml:lang": language, "lang": language})
    page.set("xmlns:epub", "http://www.idpf.org/2007/ops")
    add(add(page, "head"), "title", title)
    return page, add(page, "body")


def link(source: str, target: str, anchor: str = "") -> str:
    """Return the URL by which one file of the archive names another."""
    path = posixpath.relpath(f"/{target}", posixpath.dirname(f"/{source}"))
    return quote(path, safe="/@!$&'()*+,;=") + (f"#{quote(anchor, safe=':')}" if anchor else "")


def local_name(element: Element) -> str:
    return element.tag.rpartition(":")[2]


def _as_references(entity: re.Match[str]) -> str:
    return "".join(f"&#{ord(each)};" for each in html5.get(entity[1], "")) or entity[0]
