"""Reads `#` and `*` as the keys of a telephone, where the words around them say that they are."""

import re

from models.text.english.number_words import digits
from models.text.rules import Match, before
from models.text.tracked_text import TrackedText

_KEY = r"(?:[\"“‘'(]?[#*0-9]{1,20}[\"”’')]?)"
_KEYS = re.compile(
    rf"(?i)\b(?:(?:press|dial|enter|hit|push|tap|key in)\w{{0,4}}|followed by|ending with)"
    rf"(?: (?:the|either))? {_KEY}(?:(?:,? (?:or|and|then|and then)|,)? {_KEY}){{0,9}}(?![\w*])"
    rf"|(?<!\S){_KEY}(?: (?:or|and) {_KEY})?(?= (?:keys?|buttons?|signs?)\b)"
    rf"|\b(?:or|then) {_KEY}(?= (?:to|for) |[.,]|$)"
)
_CALLS_FOR_KEYS = re.compile(r"(?i)\b(?:press|dial|key in)\b")


def read_keys(tracked: TrackedText, language: str) -> None:
    if "#" in tracked.text or "*" in tracked.text:
        tracked.rewrite(_KEYS, lambda match: _with_names(match, language))


def key_name(key: str, language: str) -> str:
    is_american = re.fullmatch("en(?:[-_](?:us|ca))?", language.lower())
    return "star" if key == "*" else "pound" if is_american else "hash"


def _with_names(match: Match, language: str) -> str:
    def name(keys: Match) -> str:
        is_number = re.fullmatch("#[0-9]+", keys[0]) and not is_prompt  # As in "it hit #1".
        if keys[0].isdecimal() or is_number:
            return keys[0]
        names = (digits(key) if key.isdecimal() else key_name(key, language) for key in keys[0])
        return " ".join(names)

    is_prompt = _CALLS_FOR_KEYS.search(before(match, 100) + match[0])
    return re.sub("[#*0-9]+", name, match[0])
