"""Rejoins words that were hyphenated at the end of a line."""

import re

from models.text.english.dictionary import is_word

_AT_LINE_END = re.compile(r"\b([^\W\d_]{1,40})[-\u2010][ \t]*(?:\r\n?|\n)[ \t]*(?=([^\W\d_]+))")
_CONJUNCTIONS = ("and", "or", "und", "oder", "en", "och", "og")


def dehyphenate(text: str, *, may_be_english: bool = True) -> str:
    """Close up each hyphenated line break, and keep the hyphen of a compound."""

    def rejoin(match: re.Match[str]) -> str:
        start, end = match.groups()
        if may_be_english and is_word(start + end):
            return start
        if end in _CONJUNCTIONS:  # As in "pre- and post-war".
            return match[0]
        is_one_word = may_be_english and end[0].islower() and not (is_word(start) and is_word(end))
        return start if is_one_word else f"{start}-"

    return _AT_LINE_END.sub(rejoin, text)
