"""Tells what kind of English word stands beside a rule's match."""

import re

from models.text.rules import (
    CAPITAL,
    CLOSERS,
    NAME,
    Match,
    after,
    word_after,
    word_before,
    word_set,
)

DETERMINERS = word_set("a an the this that his her its their our my your each every")
SMALL_WORDS = DETERMINERS | word_set(
    "i he she it we they you there these those then but and or so yet if when while as at in on "
    "by for from to of with after before what who why how where which no not now all some many "
    "most one is was are were do did does has had have will would can could let please however "
    "nobody everyone nothing yes here later than per about over into since until though because"
)
_NEXT = re.compile(rf"[{CLOSERS}]*(?:$| [\"“‘0-9]| \(?(?P<word>{NAME}))")
_GOES_ON = re.compile(r"\w+day|[A-Z]{2,4}|Eastern|Central|Pacific")


def is_name(word: str) -> bool:
    return bool(re.match(CAPITAL, word)) and word.lower() not in SMALL_WORDS


def is_plural(word: str) -> bool:
    return word in ("men", "women", "people", "children", "feet", "sheep", "cattle", "yen") or (
        word.islower() and word not in SMALL_WORDS and bool(re.search(r"\w[^sui'’]s$", word))
    )


def is_adjective(match: Match) -> bool:
    """Tell whether the unit takes no plural, as in "a five dollar bill"."""
    following = word_after(match)
    return (
        word_before(match).lower() in ("a", "an")
        and following.islower()
        and following not in SMALL_WORDS
    )


def stop(match: Match, *, names_follow: bool = False) -> str:
    """Return an abbreviation's full stop if it also ends the sentence, or else nothing."""
    following = _NEXT.match(after(match)) if match[0].endswith(".") else None
    if following is None:
        return ""
    word = following["word"]
    if word and is_name(re.split("['’]", word)[0]) and (names_follow or _GOES_ON.fullmatch(word)):
        return ""
    return "."
