"""Says a written number, alone or with its unit, in the words of a language."""

import re

from models.text.multilingual.language import Around, Gender, Language, Noun
from models.text.rules import CAPITAL, CLOSERS, OPENERS, Match, after, before

START = r"(?<![\w/])(?<![0-9][.,])"  # It is not within a word or another number.
_NOT_DIGITS = re.compile("[^0-9]")
_NEXT_SENTENCE = re.compile(rf"[{CLOSERS}»« ]*(?:$|(?<= )[{OPENERS}„«»¿¡—–-]* ?({CAPITAL}\w*))")


def around(match: Match) -> Around:
    return Around(before(match, 60), after(match))


def closing_stop(match: Match, language: Language) -> str:
    """Return the full stop of an abbreviation or an ordinal, if it also ends the sentence."""
    following = _NEXT_SENTENCE.match(after(match)) if match[0].endswith(".") else None
    if following is None:
        return ""
    # German nouns have a capital anywhere, so there only a small word shows a new sentence.
    is_noun = language.has_dotted_ordinals and following[1] and language.gender_of(following[1])
    return "" if is_noun else "."


class Quantities:
    def __init__(self, language: Language) -> None:
        self._language = language
        mark = re.escape(language.decimal_mark)
        other = "," if language.decimal_mark == "." else r"\."
        groups = (rf"(?:{each}[0-9]{{3}}){{1,7}}" for each in (other, " ", "['’]"))
        self.whole = rf"(?:[1-9][0-9]{{0,2}}(?:{'|'.join(groups)})(?![0-9])|[0-9]+)"
        self.decimal = rf"{self.whole}(?:(?:{mark}|{other}(?![0-9]{{3}}\b))[0-9]+)?"
        self.fraction = rf"(?:[0-9]{{1,4}} )?[0-9]{{1,4}}/{self.whole}(?![0-9]|/[0-9]|[.,][0-9])"
        self.any = rf"(?:{self.fraction}|{self.decimal})"
        self._parts = re.compile(rf"({self.whole})(?:([.,])([0-9]+))?")

    def split(self, number: str) -> tuple[str, str, str]:
        """Return the whole digits, the mark and the decimals of what `decimal` matches."""
        parts = self._parts.fullmatch(number)
        assert parts is not None
        return _NOT_DIGITS.sub("", parts[1]), parts[2] or "", parts[3] or ""

    def say(self, number: str, around: Around, gender: Gender | None = None) -> str:
        """Say what `any` matches. `gender` is that of a unit which is to follow."""
        language = self._language
        if "/" in number:
            return self._fraction(number, gender or language.gender_of(around.following))
        whole, mark, decimals = self.split(number)
        if not decimals:
            is_code = whole[0] == "0" or len(whole) > language.counted_digits
            return self.digits(whole, 2) if is_code else language.count(int(whole), around, gender)
        first = self.say(whole.lstrip("0") or "0", Around())
        rest = self.digits(decimals, language.whole_decimals)
        return f"{first} {language.comma if mark == ',' else language.point} {rest}"

    def with_unit(self, number: str, scale: str | None, unit: Noun, around: Around) -> str:
        """`scale` is a word such as "million" between the number and its unit."""
        language = self._language
        if scale:
            words = self.say(number, around, language.gender_of(scale))
            return f"{words} {scale} {language.with_of(unit.many)}"
        if number == "1/2":
            return f"{language.half(unit.gender)} {unit.one}"
        if "/" in number:
            name = unit.many if " " in number else language.with_of(unit.one)
            return f"{self._fraction(number, unit.gender)} {name}"
        whole, mark, decimals = self.split(number)
        number = (whole.lstrip("0") or "0") + mark + decimals
        is_noun = unit.one.split()[0] not in language.small_words  # "Por ciento" is none.
        words = self.say(number, Around(around.before), unit.gender if is_noun else None)
        if words.split()[-1].lower() in language.scales:
            return f"{words} {language.with_of(unit.many)}"
        is_plural = language.is_plural(float(f"{whole}.{decimals}"))
        return language.joined(words, unit.many if is_plural else unit.one)

    def _fraction(self, number: str, gender: Gender | None) -> str:
        language = self._language
        above, below = number.split("/")
        *whole, numerator = map(int, above.split())
        digits = _NOT_DIGITS.sub("", below)
        if len(digits) > 7 or (denominator := int(digits)) < 2:
            return " ".join(self.say(part, Around()) for part in (*above.split(), below))
        if whole:
            first = language.cardinal(whole[0], gender)
            return language.mixed(first, numerator, denominator, gender or "masculine")
        if gender and (numerator, denominator) == (1, 2):
            return language.half(gender)
        return language.fraction(numerator, denominator)

    def digits(self, digits: str, most_at_once: int) -> str:
        """Say the leading zeros, and then the rest as one number or, if it is long, one by one."""
        rest = digits.lstrip("0")
        parts = [
            *digits[: len(digits) - len(rest)],
            *([rest] if len(rest) <= most_at_once else rest),
        ]
        return " ".join(self._language.cardinal(int(part)) for part in parts if part)
