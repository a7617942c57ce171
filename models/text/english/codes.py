"""Spells out web addresses, telephone numbers and versions."""

import re

from models.text.english.number_words import cardinal, digits
from models.text.rules import Match, Rules, before, table

WEB = Rules(r"[@/]|\.[a-z]{2}")
NUMBERS = Rules("[0-9]")

_SIGNS = table(
    ". dot, / slash, : colon, - dash, _ underscore, @ at, ? question mark, = equals, & and, "
    "# hash, % percent, + plus, ~ tilde"
)
_SPELT = r"https?|ftp|www|html?|pdf|php|uk|us|fr|de|it|io|ai|eu|ca|au|nz|ru|cn|jp|tv|edu"
_DOMAINS = "com|org|net|edu|gov|info|io|ai|dev|app|uk|de|fr|eu|ca|au|nz|ru|cn|jp|tv|co"
_FILES = "pdf|txt|csv|html?|jpe?g|png|docx?|xlsx?|exe|zip|json|py"
_PATH = r"[\w/.:?=&#%+~@-]{0,500}[\w/]"
_HOST = r"(?:[A-Za-z0-9-]{1,63}\.){1,8}"


@WEB.add(
    rf"(?<![\w.&+@-])(?:(?:(?:https?|ftp|file)://|www\.){_PATH}"
    rf"|[A-Za-z0-9][\w.&+-]{{0,63}}@{_HOST}[A-Za-z]{{2,20}}\b(?:/{_PATH})?"
    rf"|{_HOST}(?:{_DOMAINS}|{_FILES})\b(?:/{_PATH})?"
    r"|@[A-Za-z]\w{1,30})"
)
def _address(match: Match) -> str:
    def say(part: str) -> str:
        if part.isdecimal():
            return digits(part)
        return part.upper() if re.fullmatch(_SPELT, part) else _SIGNS.get(part, part)

    return " ".join(map(say, re.findall(r"[^\W\d_]+|\d+|.", match[0])))


@NUMBERS.add(
    r"(?<![\w.,/-])(?:"
    r"(?:\+?[0-9]{1,3}[ .-]?)?\([0-9]{2,5}\) ?[0-9]{3,4}[ .-][0-9]{4}"
    r"|(?:\+?[0-9]{1,2}[.-])?[0-9]{3}([ .-])[0-9]{3}\1[0-9]{4}(?:-[0-9]{1,4})?"
    r"|\+[0-9]{1,3}(?:[ .-][0-9]{1,6}){2,5}"
    r"|(?<![0-9] )0[0-9]{2,4}(?: [0-9]{3,6}){1,2}"
    r"|[0-9]{3}-[0-9]{2}-[0-9]{4}"
    r"|[0-9]{3}-(?![0-9]{2}00)[0-9]{4}"
    r"|[0-9]{4}(?:[ -][0-9]{4}){3}(?<![ -](?:1[5-9]|20)[0-9]{2})"
    r"|97[89](?:-[0-9]{1,7}){4}"
    r"|1-8[0-9]{2}(?=-[A-Z])"
    r")(?![\w%]|[.,][0-9])"
)
def _telephone(match: Match) -> str:
    groups = re.findall("[0-9]+", match[0])
    said = ("eight hundred" if group == "800" else digits(group) for group in groups)
    return "plus " * match[0].startswith("+") + ", ".join(said)


@NUMBERS.add(r"(?<![\w.])(v?)([0-9]{1,4}(?:\.[0-9]{1,4}){2,7})(?![0-9])")
def _version(match: Match) -> str:
    parts = match[2].split(".")
    if len(parts) == 4 and not match[1]:
        return " dot ".join(map(digits, parts))
    return "version " * bool(match[1]) + " point ".join(map(cardinal, parts))


@NUMBERS.add(r"(?<![\w.,$£€])[0-9]{3,20}(?![\w]|[.,][0-9])")
def _code(match: Match) -> str | None:
    named = r"\b(?:code|pin|zip|extension|ext\.|isbn|(?:phone|account|serial) number)(?: is|:)? $"
    dialled = (
        match[0] in ("911", "999", "112") and r"\b(?:call|dial)(?:l?ed|l?ing|s)? (?:\w+ or )?$"
    )
    return digits(match[0]) if re.search(dialled or named, before(match).lower()) else None
