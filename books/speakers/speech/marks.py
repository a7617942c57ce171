"""Pairs the outermost quotation marks of a paragraph, and tells them from apostrophes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

Family = Literal["double", "single", "guillemet", "single guillemet"]

_FAMILIES: dict[str, Family] = {
    **dict.fromkeys('"“”„‟', "double"),
    **dict.fromkeys("'‘’‚", "single"),
    **dict.fromkeys("«»", "guillemet"),
    **dict.fromkeys("‹›", "single guillemet"),
}
# An apostrophe between two letters is never a quotation mark.
_MARK = re.compile(r"""["“”„‟«»‹›‚]|(?<![^\W_])['‘’]|['‘’](?![^\W_])""")
_ELISION = re.compile(
    r"(?:[Tt](?:is|was|were|will|would|ain['’]t|wasn['’]t|isn['’]t)|em|im|er|e|ere|ad|ave|as|is|"
    r"cause|cos|bout|til|till|round|n|ne|nen|s|d|ll|m|re|ve|t|un|ud|\d0s|\d\d)\b"
)
_ENDS_IN_APOSTROPHE = re.compile(r"(?:s|in|\ban|\bo|\bwi|\bth|\bha|\bol|\bpo)$")
_SHORT_CHARACTERS = 40
_LEADING = " \t\n\u00a0\u202f_*([—–―-"


class Role(Enum):
    OPENS = auto()
    CLOSES = auto()
    EITHER = auto()
    MAY_CLOSE = auto()  # A single mark after a letter, which may be an apostrophe.


@dataclass(frozen=True)
class Mark:
    offset: int
    family: Family
    role: Role


@dataclass(frozen=True)
class Pair:
    """A stretch of quoted text, with its marks. One of them may be missing."""

    start: int
    end: int
    family: Family
    is_opened: bool = True
    is_closed: bool = True


@dataclass(frozen=True)
class Convention:
    """How one book uses its marks."""

    language: str
    has_inward_guillemets: bool  # »Like this«, as in Germany.
    has_single_quotes: bool  # Its speech is in single marks, as in Britain.


def read_convention(texts: Sequence[str], language: str) -> Convention:
    def count(pattern: str) -> int:
        return sum(bool(re.search(pattern, text)) for text in texts)

    inward = count(r"[.,!?…][«‹](?!\w)|\w«[,.]") - count(r"[.,!?…]\s?[»›](?!\w)|\w»[,.]")
    singles = count(r"^[\s_*]*+['‘‚]\w")
    return Convention(
        language,
        has_inward_guillemets=inward > 0 or (inward == 0 and language == "de"),
        has_single_quotes=singles > count(r'^[\s_*]*+["“„«»—]'),
    )


def find_marks(text: str, convention: Convention) -> list[Mark]:
    first = len(text) - len(text.lstrip(_LEADING))
    marks = []
    for match in _MARK.finditer(text):
        at, family = match.start(), _FAMILIES[match[0]]
        if family == "single":
            role = _single_role(text, at, is_first=at == first)
        elif at == first:
            role = Role.OPENS
        elif family == "double":
            role = _double_role(text, at, convention)
        else:
            opens = (match[0] in "»›") == convention.has_inward_guillemets
            role = Role.OPENS if opens else Role.CLOSES
        if role:
            marks.append(Mark(at, family, role))
    return marks


def _neighbours(text: str, at: int) -> tuple[str, str]:
    """Return the characters on each side, looking past the marks of emphasis."""
    before = text[max(0, at - 3) : at].rstrip("_*")[-1:]
    after = text[at + 1 : at + 4].lstrip("_*")[:1]
    return before or " ", after or " "


def _double_role(text: str, at: int, convention: Convention) -> Role:
    before, after = _neighbours(text, at)
    if text[at] in "„‟":
        return Role.OPENS
    if after.isalnum() or after in "¿¡":
        if before.isspace() or before in "([":
            return Role.OPENS
    elif not before.isspace() and (before.isalnum() or before in ".,;!?…"):
        return Role.CLOSES
    if text[at] == "”":
        return Role.CLOSES
    if text[at] == "“" and convention.language != "de":
        return Role.OPENS
    if not before.isspace() and after.isspace():
        return Role.CLOSES
    return Role.EITHER


def _single_role(text: str, at: int, *, is_first: bool) -> Role | None:
    before, after = _neighbours(text, at)
    if text[at] == "‚":
        return Role.OPENS
    if after.isalnum():
        is_elision = text[at] == "’" or _ELISION.match(text, at + 1)
        if is_first and text[at] != "’" and (after.isupper() or not is_elision):
            return Role.OPENS
        return None if is_elision else Role.EITHER if before in "—–-" else Role.OPENS
    if before.isspace() or is_first:
        if after.isspace():
            return Role.MAY_CLOSE
        return Role.OPENS if text[at] != "’" else Role.CLOSES
    return Role.MAY_CLOSE if before.isalnum() else Role.CLOSES


def pair_marks(text: str, marks: Sequence[Mark], convention: Convention) -> list[Pair]:
    """Return the outermost pairs in order. Whatever is nested in one is a part of it."""
    by_family: dict[Family, list[Mark]] = {}
    for mark in marks:
        by_family.setdefault(mark.family, []).append(mark)
    pairs = [
        pair
        for family, own in by_family.items()
        for pair in (_pair_singles if family == "single" else _pair_others)(text, own)
        if family != "single" or _is_credible(text, pair, convention)
    ]
    outermost: list[Pair] = []
    for pair in sorted(pairs, key=lambda pair: (pair.start, not pair.is_opened)):
        if not outermost or pair.start >= outermost[-1].end:
            outermost.append(pair)
    return outermost


def _is_credible(text: str, pair: Pair, convention: Convention) -> bool:
    """Return whether single marks are really quotes. One alone is more often an apostrophe."""
    if pair.is_opened and pair.is_closed:
        return True
    starts_sentence = text[pair.start + 1 : pair.start + 2].isupper()
    return convention.has_single_quotes and (starts_sentence or not pair.is_opened)


def _pair_others(text: str, marks: Sequence[Mark]) -> list[Pair]:
    family = marks[0].family
    # How many closing marks are to come, less the opening ones.
    surplus = sum((mark.role is Role.CLOSES) - (mark.role is Role.OPENS) for mark in marks)
    pairs: list[Pair] = []
    start = depth = 0
    for mark in marks:
        surplus -= (mark.role is Role.CLOSES) - (mark.role is Role.OPENS)
        if not depth and mark.role is Role.CLOSES:
            # After a number it means inches or seconds.
            if not text[mark.offset - 1].isdigit():
                start = pairs[-1].end if pairs else 0
                pairs.append(Pair(start, mark.offset + 1, family, is_opened=False))
        elif not depth:
            start, depth = mark.offset, 1
        elif mark.role is not Role.OPENS:
            depth -= 1
            if not depth:
                pairs.append(Pair(start, mark.offset + 1, family))
        elif surplus > depth:
            depth += 1
        else:
            pairs.append(Pair(start, mark.offset, family, is_closed=False))
            start, depth = mark.offset, 1
    return pairs + [Pair(start, len(text), family, is_closed=False)] * bool(depth)


def _pair_singles(text: str, marks: Sequence[Mark]) -> list[Pair]:
    """A mark after a letter closes a quotation only if no better one follows."""
    pairs: list[Pair] = []
    start: int | None = None
    fallback: int | None = None
    for mark in marks:
        at = mark.offset
        if start is None:
            if mark.role in (Role.OPENS, Role.EITHER):
                start, fallback = at, None
            elif mark.role is Role.CLOSES and not pairs and text[at - 1] in ".,!?":
                pairs.append(Pair(0, at + 1, "single", is_opened=False))
        elif mark.role in (Role.CLOSES, Role.EITHER):
            pairs.append(Pair(start, at + 1, "single"))
            start = None
        elif mark.role is Role.MAY_CLOSE:
            may_be_apostrophe = _ENDS_IN_APOSTROPHE.search(text[max(0, at - 4) : at])
            if text[start + 1].islower() and not may_be_apostrophe:
                pairs.append(Pair(start, at + 1, "single"))
                start = None
            elif not may_be_apostrophe or (fallback is None and at - start < _SHORT_CHARACTERS):
                fallback = at
        elif fallback is not None and text[at + 1 : at + 2].isupper():
            pairs.append(Pair(start, fallback + 1, "single"))
            start, fallback = at, None
    if start is not None:
        end = len(text) if fallback is None else fallback + 1
        pairs.append(Pair(start, end, "single", is_closed=fallback is not None))
    return pairs
