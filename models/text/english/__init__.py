"""English as a narrator reads it."""

import re

from models.text.english import (
    abbreviations,
    capitals,
    codes,
    dates,
    measures,
    money,
    numbers,
    places,
    roman,
    times,
)
from models.text.tracked_text import Wording


def read_web_addresses(wording: Wording) -> None:
    """Before the clean-ups, which would take their underscores for emphasis."""
    codes.WEB.apply(wording)


def normalise(wording: Wording, language: str) -> None:
    """The more particular a rule, the sooner it runs: a date before its numbers."""
    for rules in (
        numbers.TYPOGRAPHY,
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
        rules.apply(wording)


def _puts_day_first(language: str) -> bool:
    return not re.fullmatch("en(?:[-_](?:us|ca|ph))?", language.lower())
