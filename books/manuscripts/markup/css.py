"""Marks the elements that a page's style sheets hide.

A rule is skipped, and its text is spoken, if its selector has a pseudo-class or looks at siblings.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import Element

import tinycss2
from cssselect2 import ElementWrapper, Matcher, SelectorError, compile_selector_list

from books.budget import Budget
from books.manuscripts.archives import Archive
from configs.limits import MAX_STYLE_BYTES, MAX_STYLE_COMPARISONS, MB
from models.text.script import Diagnostics

MAX_NESTING = 8
MAX_SHEETS_OF_PAGE = 20

_HIDING = {"display": ("none",), "visibility": ("hidden", "collapse"), "speak": ("none", "never")}
_MAY_MATTER = re.compile(rf"{'|'.join(_HIDING)}|@import", re.IGNORECASE)
_OUR_MEDIA = re.compile(r"(only )?(all|screen|speech|aural)|not (print|amzn-\w+)|")
_SUPPORTED_SELECTOR = re.compile(r"(?:[^:+~\[]|\[[^\]]{1,100}\]){1,200}")

_Declarations = dict[str, tuple[bool, bool]]  # Each property may be important, and may hide.


class Styles:
    """Applies the style sheets of one book, within limits on their size and cost."""

    def __init__(
        self,
        diagnostics: Diagnostics,
        archive: Archive | None = None,
        resolve: Callable[[str, str], str | None] = lambda _link, _base: None,
    ) -> None:
        self._diagnostics = diagnostics
        self._archive, self._resolve = archive, resolve
        self._sheets: dict[str, _Sheet] = {}  # The key is a file's name, or an inline sheet's CSS.
        self._bytes_left = MAX_STYLE_BYTES
        self._comparisons = Budget(
            MAX_STYLE_COMPARISONS,
            "The style sheets need more than {:,} comparisons",
            "Take out the rules that the book does not use.",
        )

    def mark_hidden(self, page: Element, name: str) -> None:
        def visit(element: Element, parent: _Node | None) -> None:
            node = _Node(element, parent, lambda amount: self._comparisons.spend(amount, name))
            # A page that hides all of itself waits for a script to show it.
            if element.tag not in ("document", "html", "body") and _is_hidden(node, sheets):
                element.set("hidden", "")
                return
            for child in element:
                visit(child, node)

        sheets = list(self._sheets_of(page, name))
        if any(sheet.hides for sheet in sheets) or any(e.get("style") for e in page.iter()):
            visit(page, None)

    def _sheets_of(self, page: Element, name: str) -> Iterator["_Sheet"]:
        seen = {name}
        for element in page.iter():
            if element.tag not in ("link", "style") or not _is_our_medium(element.get("media", "")):
                continue
            if element.tag == "style":
                if (css := element.text or "") not in self._sheets and self._fits(len(css)):
                    self._sheets[css] = _Sheet(css)
                yield from self._with_imports(css, name, seen)
            elif element.get("rel", "").lower().split() == ["stylesheet"]:
                yield from self._linked(element.get("href", ""), name, seen)

    def _linked(self, link: str, base: str, seen: set[str]) -> Iterator["_Sheet"]:
        name = self._resolve(link, base) if len(seen) <= MAX_SHEETS_OF_PAGE else None
        if self._archive and name and name not in seen:
            seen.add(name)
            if name not in self._sheets and self._fits(self._archive.size(name)):
                css = self._archive.read(name, MAX_STYLE_BYTES).decode("utf-8-sig", "replace")
                self._sheets[name] = _Sheet(css)
            yield from self._with_imports(name, name, seen)

    def _with_imports(self, key: str, base: str, seen: set[str]) -> Iterator["_Sheet"]:
        if sheet := self._sheets.get(key):
            for link in sheet.imports[:MAX_SHEETS_OF_PAGE]:
                yield from self._linked(link, base, seen)
            yield sheet

    def _fits(self, size: int) -> bool:
        if size > self._bytes_left:
            self._diagnostics.warn(
                f"The style sheets are over {MAX_STYLE_BYTES // MB} MB, so some are not read, and "
                "text that they hide is spoken."
            )
            return False
        self._bytes_left -= size
        return True


class _Node(ElementWrapper):  # type: ignore[misc]
    """Charges for each walk up the tree, since cssselect2's backtracking can take for ever."""

    def __init__(self, element: Element, parent: Any, spend: Callable[[float], None]) -> None:
        super().__init__(element, parent, index=0, previous=None, in_html_document=True)
        self.spend = spend

    @property
    def ancestors(self) -> Any:
        self.spend(len(ancestors := super().ancestors))
        return ancestors


class _Sheet(Matcher):  # type: ignore[misc]
    def __init__(self, css: str) -> None:
        super().__init__()
        self.imports: list[str] = []
        self.hides = False
        if _MAY_MATTER.search(css):
            self._add(tinycss2.parse_stylesheet(_safe(css), skip_comments=True), MAX_NESTING)

    def add_relevant_selectors(self, node: _Node, selectors: list[Any], found: list[Any]) -> None:
        node.spend(len(selectors))
        super().add_relevant_selectors(node, selectors, found)

    def _add(self, rules: Iterable[Any], nesting_left: int) -> None:
        for rule in rules:
            if rule.type == "qualified-rule" and (declared := _declarations(rule.content)):
                self.hides |= any(hides for _, hides in declared.values())
                for selector in _selectors(_text(rule.prelude)):
                    self.add_selector(selector, declared)
            elif rule.type != "at-rule":
                continue
            elif rule.lower_at_keyword == "import":
                link = re.fullmatch(r'(?:url\()?"?([^"()]+)"?\)? ?([\w ,]*)', _text(rule.prelude))
                self.imports += [link[1]] if link and _is_our_medium(link[2]) else []
            elif rule.lower_at_keyword == "media" and rule.content and nesting_left:
                inner = rule.content if _is_our_medium(_text(rule.prelude)) else []
                self._add(tinycss2.parse_rule_list(inner), nesting_left - 1)


def _selectors(prelude: str) -> Iterator[Any]:
    for selector in filter(_SUPPORTED_SELECTOR.fullmatch, prelude.split(",")):
        with suppress(SelectorError, NotImplementedError, SyntaxError):
            # In our trees, an attribute keeps its prefix as a part of its name.
            yield from compile_selector_list(re.sub(r"(?<=\w)\|(?!=)", r"\\:", selector))


def _is_hidden(node: _Node, sheets: list[_Sheet]) -> bool:
    node.spend((3 + len(node.classes)) * len(sheets) / 4)
    matches = [match for sheet in sheets for match in sheet.match(node)]
    cascade: list[_Declarations] = [match[-1] for match in sorted(matches, key=lambda m: m[0])]
    if _MAY_MATTER.search(style := node.etree_element.get("style", "")[:1000]):
        node.spend(len(style))
        cascade.append(_declarations(_safe(style)))
    winners: _Declarations = {}
    for declared in cascade:
        winners |= {k: v for k, v in declared.items() if v[0] >= winners.get(k, v)[0]}
    return any(hides for _, hides in winners.values())


def _is_our_medium(media: str) -> bool:
    return any(_OUR_MEDIA.fullmatch(each.strip().lower()) for each in media.split(","))


def _declarations(content: Any) -> _Declarations:
    return {
        each.lower_name: (each.important, _text(each.value).lower() in _HIDING[each.lower_name])
        for each in tinycss2.parse_blocks_contents(content, skip_comments=True)
        if each.type == "declaration" and each.lower_name in _HIDING
    }


def _safe(css: str) -> str:
    """Shorten huge numbers, which tinycss2 would fail to turn into an `int`."""
    return re.sub(r"\d{100,}", "0", css)


def _text(tokens: Iterable[Any]) -> str:
    try:
        return " ".join(tinycss2.serialize(tokens).split())
    except (RecursionError, TypeError):  # The brackets are too deep, or a token is invalid.
        return "?"
