"""The values of SSML's attributes."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from configs.limits import MAX_NOTE_CHARACTERS, MAX_PAUSE_SECONDS
from models.text.cleaning import clean, has_words
from models.text.errors import MarkupError
from models.text.inline_ipa import read_ipa

_STRENGTHS = {"none": 0, "x-weak": 0.1, "weak": 0.2, "medium": 0.4, "strong": 0.7, "x-strong": 1.2}
_RATES = {"x-slow": 0.5, "slow": 0.75, "medium": 1, "default": 1, "fast": 1.25, "x-fast": 1.75}
_NUMBER = r"([0-9]{1,6}(?:[.,][0-9]{1,6})?|\.[0-9]{1,6})"
_KINDS = {
    name: kind
    for kind, names in {
        "characters": "characters spell-out verbatim letters",
        "digits": "digits number_digit",
        "cardinal": "cardinal number",
        "ordinal": "ordinal",
        "date": "date",
        "telephone": "telephone",
        "usual": "time fraction unit measure currency address name",
    }.items()
    for name in names.split()
}


@dataclass(frozen=True)
class Hint:
    """Words, with one of the ways to tell how they are said."""

    written: str
    alias: str | None = None
    ipa: str | None = None
    kind: str | None = None
    format: str = ""


def read_break(attributes: Mapping[str, str]) -> float:
    if unknown := attributes.keys() - {"time", "strength"}:
        raise MarkupError(f'<break> has no {min(unknown)[:20]!r}. Write <break time="500ms"/>.')
    if "time" not in attributes:
        strength = attributes.get("strength", "medium").strip().lower()
        if strength not in _STRENGTHS:
            raise MarkupError(
                f"A break has no strength {strength[:20]!r}. Use one of: {', '.join(_STRENGTHS)}."
            )
        return _STRENGTHS[strength]
    time = re.fullmatch(rf"{_NUMBER} ?(ms|s)|0", attributes["time"].strip().lower())
    seconds = time and float((time[1] or "0").replace(",", ".")) / (1000 if time[2] == "ms" else 1)
    if seconds is None or seconds > MAX_PAUSE_SECONDS:
        raise MarkupError(
            f"A break cannot last {attributes['time'][:20]!r}. "
            f"Write it as 500ms or 1.5s, up to {MAX_PAUSE_SECONDS}s."
        )
    return seconds


def read_rate(typed: str) -> float:
    if (name := typed.strip().lower()) in _RATES:
        return _RATES[name]
    rate = 0.0
    if match := re.fullmatch(rf"([+-]?){_NUMBER} ?(%?)", name):
        rate = float(match[1] + match[2].replace(",", ".")) / (100 if match[3] else 1)
        rate += bool(match[1])
    if rate <= 0:
        raise MarkupError(
            f"Prosody has no rate {typed[:20]!r}. Use 80%, +20%, or one of: {', '.join(_RATES)}."
        )
    return rate


def read_hint(
    name: str, attributes: Mapping[str, str], written: str, warn: Callable[[str], None]
) -> Hint | str:
    if max(len(written), len(attributes.get("alias", ""))) > MAX_NOTE_CHARACTERS:
        raise MarkupError(
            f"<{name}> holds more than {MAX_NOTE_CHARACTERS:,} characters. Put it around less."
        )
    if name == "sub":
        if not has_words(alias := clean(attributes.get("alias", ""))):
            raise MarkupError('<sub> needs words to say, as in <sub alias="Doctor">Dr</sub>.')
        return Hint(written, alias=alias)
    if name == "phoneme":
        if (alphabet := attributes.get("alphabet", "ipa").lower()) != "ipa":
            raise MarkupError(f'The alphabet {alphabet[:20]!r} is not read. Use alphabet="ipa".')
        return Hint(written, ipa=read_ipa(attributes.get("ph", "")))
    typed = attributes.get("interpret-as", "").strip().lower()
    if typed not in _KINDS:
        warn(f"SSML <say-as> does not know {typed[:20]!r}. Its text is read as usual.")
    kind = _KINDS.get(typed, "usual")
    return (
        written
        if kind == "usual"
        else Hint(written, kind=kind, format=attributes.get("format", ""))
    )
