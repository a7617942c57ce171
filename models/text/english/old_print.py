"""Reads the dashes with which older books hide a name, a year or an oath."""

import re

from models.text.english.dates import MONTHS
from models.text.english.number_words import cardinal
from models.text.rules import Match, Rules, any_of, before, starts_sentence, table

RULES = Rules("—")

_OATHS = table(
    "d—n damn, d—m damn, d—d damned, d—ned damned, d—nation damnation, d—l devil, g—d god, "
    "h—l hell, h—ll hell, b—y bloody"
)
_AFTER_TITLE = re.compile(r"\b(?:Mrs?|Ms|Dr|St|Capt|Col)\. $")
_BEFORE_YEAR = re.compile(
    r"(?i)\b(?:in|year|since|(?:spring|summer|autumn|fall|winter|year|beginning|close|end) of"
    rf"|{any_of(MONTHS)}(?: of|,)?) $"
)


@RULES.add(r"(?<![\w.,!?])—(?=shire\b)")
def _county(match: Match) -> str:
    return "Blank"


@RULES.add(rf"(?<![\w—-])(?ai:{any_of(_OATHS)})\b")
def _oath(match: Match) -> str | None:
    """With a capital it may be a hidden name, as in "Mr. B—y"."""
    oath = _OATHS[match[0].lower()]
    if not match[0][0].isupper():
        return oath
    has_own_capital = oath in ("god", "devil") or match[0].isupper() or starts_sentence(match)
    is_oath = has_own_capital and not _AFTER_TITLE.search(before(match))
    return oath.capitalize() if is_oath else None


@RULES.add(r"(?<![\w.,])([0-9]{1,4})—([0-9]{1,4})(?![\w]|[.,][0-9])")
def _range(match: Match) -> str | None:
    """Typewriters had no en dash."""
    last = match[1][: max(0, len(match[1]) - len(match[2]))] + match[2]
    return f"{match[1]}–{match[2]}" if int(match[1]) < int(last) else None


@RULES.add(r"(?<![\w.,])(1[5-9])([1-9]?)—(?![\w—])")
def _year(match: Match) -> str | None:
    is_dateline = match[2] and before(match).endswith(", ")
    if not (is_dateline or _BEFORE_YEAR.search(before(match))):
        return None
    decade = f" {cardinal(match[2] + '0')}" if match[2] else ""
    return f"{cardinal(match[1])}{decade} something"
