"""Writes numbers out in English words."""

import re
from functools import lru_cache

from num2words import num2words

MAX_COUNTED_DIGITS = 21

_LAKHS = "[0-9]{1,2}(?:,[0-9]{2}){1,4},[0-9]{3}(?![0-9])"
WHOLE = rf"(?:[0-9]{{1,3}}(?:,[0-9]{{3}}){{1,6}}(?![0-9])|{_LAKHS}|[0-9]+)"
DECIMAL = rf"(?:{WHOLE}(?:\.[0-9]+)?|(?<![\w.])\.[0-9]+)"
FRACTION = r"(?:[0-9]{1,4}[ -](?=[0-9]{1,3}/))?[0-9]{1,6}/[0-9]{1,6}(?![0-9]|/[0-9]|[.,][0-9])"
QUANTITY = rf"(?:{FRACTION}|{DECIMAL})"
START = r"(?<![\w/])(?<![0-9][.,])(?<!(?<![\w.])\.)"  # Not within a word or another number.

_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


@lru_cache(maxsize=4096)
def _words(number: int, kind: str) -> str:
    return str(num2words(number, to=kind)).replace(",", "").replace("oh-", "oh ")


def cardinal(number: int | str) -> str:
    text = str(number).replace(",", "")
    return digits(text) if len(text) > MAX_COUNTED_DIGITS else _words(int(text), "cardinal")


def ordinal(number: int | str) -> str:
    text = str(number).replace(",", "")
    return digits(text) if len(text) > MAX_COUNTED_DIGITS else _words(int(text), "ordinal")


def year(number: int | str) -> str:
    """Say the digits in pairs, as for years and for house and room numbers."""
    return _words(int(number), "year")


def pair(text: str) -> str:
    """Say two digits as minutes and short years are said."""
    return f"oh {digits(text[1]).replace('zero', 'oh')}" if text[0] == "0" else cardinal(text)


def digits(text: str) -> str:
    return " ".join(_DIGITS[int(digit)] for digit in text if digit.isdecimal())


def plural(words: str) -> str:
    return re.sub("y$", "ie", words) + ("es" if words.endswith("x") else "s")


def quantity(text: str) -> str:
    """Say anything that `QUANTITY` matches."""
    if "/" in text:
        *whole, numerator, denominator = re.split("[ /-]", text)
        part = fraction(int(numerator), int(denominator))
        if not whole:
            return part
        return f"{cardinal(whole[0])} and {re.sub('^one (?=half|third|quarter)', 'a ', part)}"
    units, point, decimals = text.partition(".")
    return f"{cardinal(units) if units else ''}{' point ' * bool(point)}{digits(decimals)}".strip()


def fraction(numerator: int, denominator: int) -> str:
    if denominator < 2:
        return f"{cardinal(numerator)} over {cardinal(denominator)}"
    if denominator == 2:
        return f"{cardinal(numerator)} {'half' if numerator == 1 else 'halves'}"
    part = "quarter" if denominator == 4 else ordinal(denominator)
    part = re.sub(r"^one (?=\w+th$)", "", part)
    return f"{cardinal(numerator)} {part}{'s' * (numerator != 1)}"
