"""Rewrites English numbers, abbreviations and symbols as a narrator says them."""

import re

from models.text.english import (
    abbreviations,
    capitals,
    codes,
    dates,
    dialect,
    keypad,
    measures,
    money,
    numbers,
    old_print,
    places,
    roman,
    times,
)
from models.text.tracked_text import TrackedText


def read_before_typography(tracked: TrackedText, language: str) -> None:
    """Read web addresses and keys, whose `_` and `*` would next be taken for emphasis."""
    codes.WEB.apply(tracked)
    keypad.read_keys(tracked, language)


def normalise(tracked: TrackedText, language: str) -> None:
    """Apply the rules from the most specific to the most general: a date before its numbers."""
    for rules in (
        numbers.TYPOGRAPHY,
        old_print.RULES,
        dialect.RULES,
        abbreviations.RULES,
        dates.IN_FIGURES["day" if _puts_day_first(language) else "month"],
        places.NUMBERED,
        places.RULES,
        codes.NUMBERS,
        times.RULES,
        dates.RULES,
        numbers.PREFIXES,
        money.RULES,
        numbers.SIGNS,
        measures.RULES,
        roman.RULES,
        dates.YEARS,
        numbers.RULES,
        capitals.RULES,
        abbreviations.SYMBOLS,
    ):
        rules.apply(tracked)


def _puts_day_first(language: str) -> bool:
    return not re.fullmatch("en(?:[-_](?:us|ca|ph))?", language.lower())
