"""Recognises headings by their wording, in many languages."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from books.manuscripts.titles import fold_case, match_key
from models.text.roman import value_of

MAX_HEADING_CHARACTERS = 400
MAX_TITLE_CHARACTERS = 250

LEADING_NUMERAL = re.compile(r"(?:\d{1,3}|[IVXLC]{1,8})[.:)]? ")

_CHAPTER_WORDS = (
    "chapter chap ch chapitre kapitel capítulo capitulo capitolo hoofdstuk rozdział kapitola "
    "глава luku bölüm 章 回"
)
_PART_WORDS = (
    "part book volume vol act partie livre tome teil buch parte libro deel часть книга 部 巻 卷"
)
_UNNUMBERED = re.compile(
    r"(prologue|epilogue|preface|foreword|introduction|afterword|conclusion|postscript|interlude"
    r"|appendix( \w)?|acknowledge?ments|author[’']s note|prolog|epilog|vorwort|prólogo|epílogo"
    r"|préface|épilogue|пролог|эпилог|chapter the last|\w+tes kapitel)"
    r"(\.?$| ?[:—–] ?\w|\. \w[^.]*\.?$| - \w)"
)
_CONTENTS = re.compile(
    "(table_of_)?contents|toc|table_des_matières|sommaire|inhalt(sverzeichnis)?|índice|indice"
    "|inhoud|содержание|оглавление|目次|目录|目錄"
)

_UNITS = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = (
    {word: n for words in (_UNITS, _ORDINALS) for n, word in enumerate(words.split(), start=1)}
    | {word: 10 * n for n, word in enumerate(_TENS.split(), start=2)}
    | {"premier": 1, "primero": 1, "primo": 1}
)
_SPELLED = "|".join(sorted(_VALUES, key=len, reverse=True))
_NUMBER = (
    rf"\d{{1,4}}|(?=[clxvi])c{{0,3}}(?:xc|xl|l?x{{0,3}})(?:ix|iv|v?i{{0,3}})(?<=\w)"
    rf"|(?:the )?(?:(?:{_TENS.replace(' ', '|')})[- ])?(?:{_SPELLED})"
)
_NUMBERED = [
    re.compile(
        rf"{word}(?P<number>{_NUMBER})(?P<gap>$|[.:)]$|[.:)] | ?(?:[—–]|--) ?| - |,? )", re.I
    )
    for word in (r"(?P<word>[^\W\d]{2,12})(?:\. ?| )", "(?P<word>)")
]
_HAN_DIGITS = "〇一二三四五六七八九"
_HAN_NUMBERED = re.compile(
    rf"第 ?([\d{_HAN_DIGITS}零十百千]{{1,8}}) ?([章回部巻卷])(?:$|[ :：]|(?<=章)(?=\w{{1,20}}$))"
)
_TIGHT_TITLE = re.compile(r"^((?i:chapter) (?:\d{1,4}|[CLXVI]{1,8}))[.:-](?=[A-Z])")


@dataclass(frozen=True)
class HeadingNumber:
    """Holds the parts of a heading such as `Chapter IV. The Storm`."""

    word: str  # It is empty for a bare number.
    number: int
    title: str

    @property
    def is_chapter(self) -> bool:
        return self.word in _CHAPTER_WORDS.split()

    @property
    def is_part(self) -> bool:
        return self.word in _PART_WORDS.split()


def parse_heading_number(text: str) -> HeadingNumber | None:
    if len(text) > MAX_HEADING_CHARACTERS:
        return None
    text = re.sub(r"^[\s_*=#~\[-]+|(?<![\s_*=#~\]-])[\s_*=#~\]-]++$", "", text)
    text = re.sub("[\u2160-\u217f]", lambda numeral: fold_case(numeral[0]).upper(), text)
    text = _TIGHT_TITLE.sub(r"\1. ", text)
    if han := _HAN_NUMBERED.match(text):
        return HeadingNumber(han[2], _han_value(han[1]), text[han.end() :].strip())
    for pattern in _NUMBERED:
        match = pattern.match(text)
        if match is None or match_key(match["word"]) in _VALUES:
            continue
        numbering = HeadingNumber(
            match["word"].lower(), _value(match["number"]), text[match.end() :].strip()
        )
        # With only a space after its number, it is more often how a sentence begins.
        is_sure = numbering.is_chapter or numbering.is_part
        runs_on = match["gap"] in (" ", ", ") and (
            numbering.title[:1].islower()
            or (numbering.title.endswith(".") and not numbering.title.isupper())
            or not (is_sure or match["number"].isdecimal())
        )
        if not runs_on and (is_sure or not text[0].islower()):
            return numbering
    return None


def is_unnumbered_chapter(text: str) -> bool:
    return len(text) < 100 and not text[0].islower() and bool(_UNNUMBERED.match(fold_case(text)))


def is_contents_heading(text: str) -> bool:
    return len(text) < 40 and _CONTENTS.fullmatch(match_key(text)) is not None


def join_heading_lines(lines: Sequence[str]) -> str:
    """Join the lines, with a full stop after a number so that it does not run into the title."""
    first, *rest = [line.strip() for line in lines if line.strip()] or [""]
    numbering = parse_heading_number(first)
    stop = "." if rest and numbering and not numbering.title and first[-1].isalnum() else ""
    return " ".join([first + stop, *rest])


def _value(number: str) -> int:
    if number.isdecimal():
        return int(number)
    words = re.split("[- ]", number.lower().removeprefix("the "))
    if words[0] in _VALUES:
        return sum(_VALUES.get(word, 0) for word in words)
    return value_of(words[0]) or 0


def _han_value(number: str) -> int:
    total = digits = 0
    for character in number.replace("零", "〇"):
        if character in "十百千":
            total, digits = total + (digits or 1) * 10 ** ("十百千".index(character) + 1), 0
        else:
            digit = int(character) if character.isdecimal() else _HAN_DIGITS.index(character)
            digits = 10 * digits + digit
    return total + digits
