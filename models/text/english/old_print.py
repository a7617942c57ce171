"""Reads the dashes with which older books hide a name, a year or an oath."""

from models.text.english.number_words import cardinal
from models.text.rules import Match, Rules, any_of, table, word_before

RULES = Rules("—")

_OATHS = table(
    "d—n damn, d—m damn, d—d damned, d—ned damned, d—nation damnation, d—l devil, g—d god, "
    "h—l hell, h—ll hell, b—y bloody"
)


@RULES.add(r"(?<![\w.,!?])—(?=shire\b)")
def _county(match: Match) -> str:
    return "Blank"


@RULES.add(rf"(?<![\w—-])(?ai:{any_of(_OATHS)})\b")
def _oath(match: Match) -> str:
    oath = _OATHS[match[0].lower()]
    return oath.capitalize() if match[0][0].isupper() else oath


@RULES.add(r"(?<![\w.,])([0-9]{1,4})—([0-9]{1,4})(?![\w]|[.,][0-9])")
def _range(match: Match) -> str | None:
    """Typewriters had no en dash."""
    last = match[1][: max(0, len(match[1]) - len(match[2]))] + match[2]
    return f"{match[1]}–{match[2]}" if int(match[1]) < int(last) else None


@RULES.add(r"(?<![\w.,])(1[5-9])([1-9]?)—(?![\w—])")
def _year(match: Match) -> str | None:
    previous = word_before(match)
    if previous.lower() not in ("in", "year", "of") and not previous.istitle() and not match[2]:
        return None
    decade = f" {cardinal(match[2] + '0')}" if match[2] else ""
    return f"{cardinal(match[1])}{decade} something"
