"""Reads text as the kind that SSML's `say-as` names."""

import re

from models.text.english.dates import MONTHS, say_date
from models.text.english.keypad import key_name
from models.text.english.number_words import DECIMAL, WHOLE, digits, ordinal, quantity, year
from models.text.roman import value_of


def say_as(kind: str, order: str, text: str, language: str) -> str | None:
    """Return the reading, or None if the text is not of that kind."""
    if kind in ("characters", "digits"):
        return _spelt(text)
    if kind == "telephone":
        groups = re.findall(r"[^\W_]+|[#*]", text)
        spoken = (key_name(each, language) if each in "#*" else _spelt(each) for each in groups)
        return "plus " * text.startswith("+") + ", ".join(spoken)
    if kind == "date":
        return _date(text, order.lower())
    number = str(value_of(text) or text)
    if kind == "ordinal":
        whole = re.fullmatch(rf"({WHOLE})(?:st|nd|rd|th|\.)?", number)
        return ordinal(whole[1]) if whole else None
    signed = re.fullmatch(rf"([-−]?)({DECIMAL})", number)
    return "minus " * bool(signed[1]) + quantity(signed[2]) if signed else None


def _spelt(text: str) -> str:
    """Spell the text out, with full stops that keep `A` from being read as the article."""
    return " ".join(
        digits(run) if run.isdecimal() else ".".join(run.upper()) + "." * (len(run) > 1)
        for run in re.findall(r"\d+|[^\W\d_]+|[^\s\w-]", text)
    )


def _date(text: str, order: str) -> str | None:
    if not re.fullmatch("[0-9]{1,4}(?:[-/. ][0-9]{1,4}){0,2}", text):
        return text  # It has the month's name, which the usual rules read.
    numbers, order = re.findall("[0-9]+", text), "".join(dict.fromkeys(re.findall("[dmy]", order)))
    if not order:
        return year(text) if len(numbers) == 1 else text
    if len(order) != len(numbers):
        return None
    parts = dict(zip(order, numbers, strict=True))
    if "d" in parts and "m" in parts:
        day_first = order.index("d") < order.index("m")
        return say_date(int(parts["d"]), int(parts["m"]), parts.get("y", ""), day_first=day_first)
    if not 1 <= int(parts.get("m", 1)) <= len(MONTHS):
        return None
    readings = {"d": ordinal, "m": lambda month: MONTHS[int(month) - 1], "y": year}
    return " ".join(readings[part](parts[part]) for part in sorted(parts))
