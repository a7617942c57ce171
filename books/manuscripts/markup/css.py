"""Marks the elements that a page's style sheets hide.

Selectors are followed if they have only tags, classes, ids and attributes, with spaces or `>`
between. Any other rule is passed over, so that its text is spoken.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element

import tinycss2

from books.budget import Budget
from configs.limits import MAX_STYLE_COMPARISONS

MAX_NESTING = 8

_HIDING = {
    "display": ("none",),
    "visibility": ("hidden", "collapse"),
    "speak": ("none", "never"),
}
_MAY_MATTER = re.compile(rf"{'|'.join(_HIDING)}|@import", re.IGNORECASE)
_OUR_MEDIA = re.compile(r"(only )?(all|screen|speech|aural)|not (print|amzn-\w+)|")
_SIMPLE = re.compile(
    r"""([.#]?)([\w-]+)|\*|\[ ?([\w|:\\-]+) ?(?:([~^$*]?=) ?("[^"]*"|[\w-]+) ?)?\]"""
)
_STEP = re.compile(rf"( ?> ?| |^)((?:{_SIMPLE.pattern})++)")
_OPERATORS: dict[str, Callable[[str, str], bool]] = {
    "": lambda _value, _wanted: True,
    "=": str.__eq__,
    "~=": lambda value, wanted: wanted in value.split(),
    "^=": str.startswith,
    "$=": str.endswith,
    "*=": str.__contains__,
}

_Test = tuple[str, str, str]  # An attribute, or "" for the tag; an operator; and a value.
_Declarations = dict[str, tuple[bool, bool]]  # By property: is it important, and does it hide.


@dataclass(frozen=True)
class _Rule:
    steps: list[tuple[bool, list[_Test]]]  # Each is a child of the step before, or a descendant.
    specificity: tuple[int, int, int]
    position: int
    declarations: _Declarations


class Sheet:
    def __init__(self, css: str) -> None:
        self.imports: list[str] = []
        self.hides = False
        self.rules: defaultdict[_Test | None, list[_Rule]] = defaultdict(list)  # By a last test.
        self._count = 0
        if _MAY_MATTER.search(css):
            self._add(tinycss2.parse_stylesheet(_safe(css), skip_comments=True), MAX_NESTING)

    def _add(self, nodes: Iterable[Any], nesting_left: int) -> None:
        for node in nodes:
            if node.type == "qualified-rule" and (declared := _declarations(node.content)):
                for steps in filter(None, map(_steps, _text(node.prelude).split(","))):
                    self._add_rule(steps, declared)
            elif node.type != "at-rule":
                continue
            elif node.lower_at_keyword == "import":
                link = re.fullmatch(r'(?:url\()?"?([^"()]+)"?\)? ?([\w ,]*)', _text(node.prelude))
                self.imports += [link[1]] if link and is_our_medium(link[2]) else []
            elif node.lower_at_keyword == "media" and node.content and nesting_left:
                inner = node.content if is_our_medium(_text(node.prelude)) else []
                self._add(tinycss2.parse_rule_list(inner), nesting_left - 1)

    def _add_rule(self, steps: list[tuple[bool, list[_Test]]], declared: _Declarations) -> None:
        names = [name for _, tests in steps for name, _, _ in tests]
        ids, tags = names.count("id"), names.count("")
        keys = (test for test in reversed(steps[-1][1]) if test[:2] in _INDEXED)
        self._count += 1
        self.hides |= any(hides for _, hides in declared.values())
        rule = _Rule(steps, (ids, len(names) - ids - tags, tags), self._count, declared)
        self.rules[next(keys, None)].append(rule)


_INDEXED = (("", "="), ("id", "="), ("class", "~="))


def is_our_medium(media: str) -> bool:
    return any(_OUR_MEDIA.fullmatch(each.strip().lower()) for each in media.split(","))


class Styling:
    """For all the pages of one book."""

    def __init__(self) -> None:
        self._comparisons = Budget(
            MAX_STYLE_COMPARISONS,
            "The style sheets need more than {:,} comparisons",
            "Take out the rules that the book does not use.",
        )

    def mark_hidden(self, page: Element, sheets: Sequence[Sheet], name: str) -> None:
        def visit(path: list[Element]) -> None:
            # A page that hides all of itself waits for a script to show it.
            if path[-1].tag not in ("html", "body") and self._is_hidden(path, sheets, name):
                path[-1].set("hidden", "")
                return
            for child in path[-1]:
                visit([*path, child])

        if any(sheet.hides for sheet in sheets) or any(e.get("style") for e in page.iter()):
            for top in page:
                visit([top])

    def _is_hidden(self, path: list[Element], sheets: Sequence[Sheet], name: str) -> bool:
        element = path[-1]
        keys = [None, ("", "=", element.tag), ("id", "=", element.get("id", ""))]
        keys += [("class", "~=", each) for each in element.get("class", "").split()]
        self._comparisons.spend(len(keys) * len(sheets) / 4, name)
        ranked: list[tuple[tuple[int, ...], _Declarations]] = []
        for order, sheet in enumerate(sheets):
            for rule in (rule for key in keys for rule in sheet.rules.get(key, ())):
                if self._matches(rule, path, name):
                    ranked.append(((0, *rule.specificity, order, rule.position), rule.declarations))
        if _MAY_MATTER.search(style := element.get("style", "")[:1000]):
            self._comparisons.spend(len(style), name)
            ranked.append(((1,), _declarations(_safe(style))))
        return bool(ranked) and any(_wins_hidden(ranked, each) for each in _HIDING)

    def _matches(self, rule: _Rule, path: list[Element], name: str) -> bool:
        places: Sequence[int] = [len(path) - 1]
        for is_child, tests in reversed(rule.steps):
            self._comparisons.spend(len(places) * max(1, len(tests)), name)
            found = [at for at in places if at >= 0 and all(_passes(path[at], t) for t in tests)]
            if not found:
                return False
            places = [at - 1 for at in found] if is_child else range(max(found))
        return True


def _wins_hidden(ranked: list[tuple[tuple[int, ...], _Declarations]], name: str) -> bool:
    claims = [(each[name][0], rank, each[name][1]) for rank, each in ranked if name in each]
    return bool(claims) and max(claims)[2]


def _passes(element: Element, test: _Test) -> bool:
    name, operator, wanted = test
    value = element.get(name) if name else element.tag
    return value is not None and _OPERATORS[operator](value, wanted)


def _declarations(content: Any) -> _Declarations:
    return {
        each.lower_name: (each.important, _text(each.value).lower() in _HIDING[each.lower_name])
        for each in tinycss2.parse_blocks_contents(content, skip_comments=True)
        if each.type == "declaration" and each.lower_name in _HIDING
    }


def _steps(selector: str) -> list[tuple[bool, list[_Test]]] | None:
    selector, steps, at = selector.strip(), [], 0
    while at < len(selector):
        if (step := _STEP.match(selector, at)) is None:
            return None
        steps.append((">" in step[1], list(_tests(step[2]))))
        at = step.end()
    return steps


def _tests(compound: str) -> Iterator[_Test]:
    for sign, word, attribute, operator, value in _SIMPLE.findall(compound):
        if attribute:
            yield re.sub(r"\||\\:", ":", attribute).lower(), operator, value.strip('"')
        elif word:
            yield {".": ("class", "~=", word), "#": ("id", "=", word)}.get(
                sign, ("", "=", word.lower())
            )


def _safe(css: str) -> str:
    """The library makes an `int` of each number, which Python refuses to do for a long one."""
    return re.sub(r"\d{100,}", "0", css)


def _text(tokens: Iterable[Any]) -> str:
    try:
        return " ".join(tinycss2.serialize(tokens).split())
    except (RecursionError, TypeError):  # Deep brackets, or a fault that it cannot write.
        return "?"
