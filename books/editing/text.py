"""Finds sentences and words in a line's text, which may hold SSML and inline IPA."""

import re
from collections.abc import Sequence

from models.text.inline_ipa import INLINE_IPA, strip_ipa

# Markup between two letters of a sentence is seldom longer than this.
LONGEST_GAP = 400

_TAG = re.compile(r"</?[a-z][^<>]*>")
_TAG_OR_ENTITY = re.compile(rf"{_TAG.pattern}|&#?\w+;")
_FIXED_WORD = re.compile(rf"{INLINE_IPA.pattern}|<(?:sub|phoneme)\s[^<>]*>[^<>]*<")
_ITALICS_MARK = re.compile(r"(?<!\w)[_*]+(?=\w)|(?<=[^\s_*])[_*]+(?![^\W_])")
_CLOSING_MARKS = re.compile(r"[^\w\s]*")
_SPACES = re.compile(r"\s*")


def plain_text(text: str) -> str:
    """Return the words as a reader sees them."""
    if any(mark in text for mark in "<[_*"):
        return _ITALICS_MARK.sub("", _TAG.sub("", strip_ipa(text)))
    return text


def without_fixed_words(text: str) -> str:
    """Leave out the words whose own mark wins over any lexicon."""
    return _TAG.sub("", _FIXED_WORD.sub(" ", text))


def cut_into_sentences(text: str, sources: Sequence[str]) -> list[str]:
    """Cut the text into one part for each source, which is that part without its markup."""
    masked, cuts = _masked(text), [0]
    for source in map(_masked, sources[:-1]):
        cuts.append(_past(_SPACES, text, _end_of(source, masked, cuts[-1])))
    return [text[start:end] for start, end in zip(cuts, [*cuts[1:], None], strict=True)]


def _masked(text: str) -> str:
    return _TAG_OR_ENTITY.sub(lambda match: "\0" * len(match[0]), text)


def _end_of(source: str, masked: str, start: int) -> int:
    if masked.startswith(source, start):
        return start + len(source)
    end = start
    for letter in filter(str.isalnum, source):
        end = masked.find(letter, end, end + LONGEST_GAP) + 1 or end
    return _past(_CLOSING_MARKS, masked, end)


def _past(pattern: re.Pattern[str], text: str, start: int) -> int:
    match = pattern.match(text, start)
    return match.end() if match else start
