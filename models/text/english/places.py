"""Reads street addresses."""

import re

from models.text.english.grammar import is_name, stop
from models.text.english.number_words import START, digits, year
from models.text.rules import NAME, Match, Rules, after, any_of, before, table, word_after, word_set

NUMBERED = Rules("[0-9]")
RULES = Rules(r"\b(?:S[tT]|D[rR]|Ave?|Rd|Blvd|Ln|Ct|Pl|Sq|Hwy|Pkwy|Ter)\b|, [A-Z]{2}\b")

_STREETS = table(
    "St Street, Ave Avenue, Av Avenue, Rd Road, Blvd Boulevard, Ln Lane, Dr Drive, Ct Court, "
    "Pl Place, Sq Square, Hwy Highway, Pkwy Parkway, Ter Terrace"
)
_SIDES = table(
    "N North, S South, E East, W West, NE Northeast, NW Northwest, SE Southeast, SW Southwest"
)
_TITLES = word_set("Mister Missus Miss Lord Lady Sir Doctor Captain Madame")
_STATES = table(
    "AL Alabama, AK Alaska, AZ Arizona, AR Arkansas, CA California, CO Colorado, CT Connecticut, "
    "DE Delaware, FL Florida, GA Georgia, HI Hawaii, ID Idaho, IL Illinois, IN Indiana, IA Iowa, "
    "KS Kansas, KY Kentucky, LA Louisiana, ME Maine, MD Maryland, MA Massachusetts, MI Michigan, "
    "MN Minnesota, MS Mississippi, MO Missouri, MT Montana, NE Nebraska, NV Nevada, "
    "NH New Hampshire, NJ New Jersey, NM New Mexico, NY New York, NC North Carolina, "
    "ND North Dakota, OH Ohio, OK Oklahoma, OR Oregon, PA Pennsylvania, RI Rhode Island, "
    "SC South Carolina, SD South Dakota, TN Tennessee, TX Texas, UT Utah, VT Vermont, VA Virginia, "
    "WA Washington, WV West Virginia, WI Wisconsin, WY Wyoming, DC DC"
)
_STATES_ONLY_WITH_ZIP = word_set("AL AR CO CT DE HI ID IN LA ME MD MA MI MS OH OK OR PA SC SD VA")
_SHORT = rf"(?P<kind>(?ai:{any_of(_STREETS)}))\b\.?"
_STREET_NAME = rf"(?:{NAME}|[0-9]{{1,3}}(?:st|nd|rd|th))"


@NUMBERED.add(
    rf"{START}(?P<house>[1-9][0-9]{{0,3}})(?P<flat>[A-Za-z]?),? "
    rf"(?:(?P<side>{any_of(_SIDES)})\.? )?(?P<name>(?:{_STREET_NAME} ){{1,3}}?)"
    rf"(?:{_SHORT}|(?P<whole>{any_of(list(_STREETS.values()))})\b)"
)
def _address(match: Match) -> str | None:
    if not all(is_name(word) or word[0].isdecimal() for word in match["name"].split()):
        return None
    kind = match["whole"] or _STREETS[match["kind"].title()]
    if kind == "Drive" and match["kind"] and is_name(word_after(match)):
        return None  # As in "In 1990 Young Dr. Hale".
    parts = year(match["house"]), match["flat"].upper(), _SIDES.get(match["side"]), match["name"]
    return " ".join(filter(None, parts)) + kind + stop(match)


@RULES.add(rf"(?<=[a-z]), ({any_of(_STATES)})\b(?: ([0-9]{{5}}(?:-[0-9]{{4}})?)\b)?")
def _state(match: Match) -> str | None:
    if match[2]:
        return f", {_STATES[match[1]]} {', '.join(map(digits, match[2].split('-')))}"
    is_after_town = re.search(r"\b[A-Z][a-z]+$", before(match))
    return (
        f", {_STATES[match[1]]}"
        if is_after_town and match[1] not in _STATES_ONLY_WITH_ZIP
        else None
    )


@RULES.add(rf"\b(?=[A-Z]){_SHORT}")
def _street_or_title(match: Match) -> str | None:
    short = match["kind"].title()
    named = re.search(rf"(?:(\w+) )?({_STREET_NAME}|\w+(?:st|nd|rd|th)) $", before(match))
    is_after_name = named and (is_name(named[2]) or re.search("[0-9]|first|[^i]th$", named[2]))
    is_before_name = is_name(word_after(match))
    if short in ("St", "Dr"):
        is_on_it = named and short == "St" and named[1] in ("on", "down", "along", "up", "onto")
        is_broken_off = short == "St" and named and named[1] in _TITLES and after(match, 1) == "—"
        if is_broken_off or (is_before_name and not (is_after_name and is_on_it)):
            return "Saint" if short == "St" else "Doctor"
        if not is_after_name and short == "Dr" and match["kind"] != "DR":
            return "Doctor" + stop(match)
    if not is_after_name or (match["kind"].isupper() and not match[0].endswith(".")):
        return None
    if short in ("Ave", "Ter") and is_before_name and not match[0].endswith("."):
        return None
    return _STREETS[short] + stop(match)
