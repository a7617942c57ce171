"""Upgrades an EPUB 2 to EPUB 3, which Media Overlays need, so that it looks as it did."""

from xml.etree.ElementTree import Element

from books.read_along.documents import local_name
from books.read_along.package_document import ISO_DATE, PackageDocument

_NEW_TAGS = {
    "acronym": ("abbr", ""),
    "big": ("span", "font-size: larger"),
    "center": ("div", "text-align: center"),
    "font": ("span", ""),
    "strike": ("s", ""),
    "tt": ("span", "font-family: monospace"),
}
_AS_STYLE = {
    "align": "text-align",
    "bgcolor": "background-color",
    "cellspacing": "border-spacing",
    "clear": "clear",
    "color": "color",
    "face": "font-family",
    "height": "height",
    "valign": "vertical-align",
    "width": "width",
}
_DROPPED = frozenset((
    "abbr", "alink", "axis", "border", "cellpadding", "char", "charoff", "charset", "compact",
    "frame", "hspace", "language", "link", "longdesc", "noshade", "nowrap", "profile", "rev",
    "rules", "scheme", "size", "summary", "text", "version", "vlink", "vspace", "xml:space",
))  # fmt: skip
_SIZED_BY_ATTRIBUTES = ("img", "object", "iframe", "embed", "video", "canvas")


def upgrade_package(package: PackageDocument) -> None:
    package.root.set("version", "3.0")
    package.spine.attrib.pop("page-map", None)
    pages = package.reading_order()
    for guide in package.root.findall("guide"):
        guide[:] = [each for each in guide if package.path_of(each.get("href", "")) in pages]
    for tag in ("tours", "guide"):
        for part in package.root.findall(tag):
            if tag == "tours" or not len(part):
                package.root.remove(part)
    metadata = package.metadata
    metadata[:] = [each for each in metadata.iter() if _is_kept(each)]
    dates = [each for each in metadata.findall("dc:date") if ISO_DATE.match(each.text or "")]
    first = min(dates, key=lambda each: each.get("opf:event") != "publication", default=None)
    package.remove_metadata(lambda each: each.tag == "dc:date" and each is not first)
    for element in list(metadata):
        refinements = {name: element.get(f"opf:{name}") for name in ("role", "file-as")}
        kept = ("id", "name", "content") if element.tag == "meta" else ("id",)
        element.attrib = {name: value for name, value in element.items() if name in kept}
        for name, value in refinements.items():
            if value and element.tag in ("dc:creator", "dc:contributor"):
                package.add_meta(name, value, element)
    covers = {meta.get("content") for meta in metadata.findall("meta[@name='cover']")}
    pictures = (e for e in package.manifest if e.get("media-type", "").startswith("image/"))
    if (cover := next((e for e in pictures if e.get("id") in covers - {None}), None)) is not None:
        package.set_cover(cover)


def upgrade_page(page: Element, title: str) -> None:
    """Turn what HTML5 dropped into styles."""
    if (head := page.find("head")) is not None:
        head[:] = [each for each in head if each.tag != "meta" or _is_named_meta(each)]
        for element in head.findall("title"):
            element.text = (element.text or "").strip() or title
    _upgrade_element(page)


def _is_kept(element: Element) -> bool:
    is_stated = element.tag.startswith("dc:") and bool((element.text or "").strip())
    return is_stated or (element.tag == "meta" and _is_named_meta(element))


def _is_named_meta(element: Element) -> bool:
    return {"name", "content"} <= element.attrib.keys()


def _upgrade_element(element: Element) -> None:
    if local_name(element) in ("svg", "math"):
        return
    element.tag, own_style = _NEW_TAGS.get(element.tag, (element.tag, ""))
    styles = [own_style]
    for name, value in element.items():
        is_pixels = name in ("width", "height") and value.isdecimal()
        if name in _AS_STYLE and not (is_pixels and element.tag in _SIZED_BY_ATTRIBUTES):
            styles.append(_as_style(element.tag, name, element.attrib.pop(name)))
        elif name in _DROPPED or (element.tag, name) in (("a", "shape"), ("td", "scope")):
            del element.attrib[name]
    if element.tag == "a" and "name" in element.attrib:
        element.attrib.setdefault("id", element.attrib.pop("name"))
    if any(styles):
        element.set("style", "; ".join(filter(None, [*styles, element.get("style")])))
    if columns := element.findall("col") if element.tag == "table" else []:
        group, first = Element("colgroup"), list(element).index(columns[0])
        group[:], element[first : first + len(columns)] = columns, [group]
    for child in element:
        _upgrade_element(child)


def _as_style(tag: str, name: str, value: str) -> str:
    if name == "align" and tag in ("img", "table", "hr"):
        if value in ("left", "right") and tag != "hr":
            return f"float: {value}"
        return "margin-left: auto; margin-right: auto" if value == "center" else ""
    return f"{_AS_STYLE[name]}: {'both' if value == 'all' else value}{'px' * value.isdecimal()}"
