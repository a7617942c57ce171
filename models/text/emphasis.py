"""Records the words that a manuscript has in italics, and finds them again in a line's text."""

import re
from collections.abc import Iterator, Sequence

from models.text.inline_ipa import EMPHASIS
from models.text.script import MarkedWord
from rhapsode_schema.text import clean

# More words in italics are a title, a letter or a thought, and none of them is stressed.
MOST_STRESSED_WORDS = 3
MOST_STRESSED_CHARACTERS = 60
SEARCHED_CHARACTERS = 20_000
CONTEXT_CHARACTERS = 12  # Spaces are not counted, since joining lines changes them.

_WORDS = re.compile(r"[^\W_](?:[^*_]*[^\W_])?")


def stressed_words(before: str, italics: str) -> MarkedWord | None:
    """Return the record of a run of italics after some text, unless it is too long to stress."""
    if len(italics) > MOST_STRESSED_CHARACTERS or len(italics.split()) > MOST_STRESSED_WORDS:
        return None
    words = _WORDS.search(italics)
    return words and MarkedWord(
        _context(before + italics[: words.start()]), clean(words[0]), EMPHASIS
    )


def locate_stressed(word: MarkedWord, text: str, start: int) -> int | None:
    """Find the whole words after their own context, of which a split line may have only the end."""
    at, in_part = start - 1, None
    while (at := text.find(word.written, at + 1, start + SEARCHED_CHARACTERS)) >= 0:
        end = at + len(word.written)
        if text[at - 1 : at].isalnum() or text[end : end + 1].isalnum():
            continue
        context = _context(text[max(0, at - 100) : at])
        if context == word.before:
            return at
        in_part = at if word.before.endswith(context) else in_part
    return in_part


def with_asterisks(text: str, words: Sequence[MarkedWord]) -> str:
    """Write a line's emphasis as `*this*`, the way that a person would type it in a cell."""
    return "*".join(_split_at_emphasis(text, words))


def _split_at_emphasis(text: str, words: Sequence[MarkedWord]) -> Iterator[str]:
    done = 0
    for word in words:
        if word.ipa == EMPHASIS and (start := locate_stressed(word, text, done)) is not None:
            yield from (text[done:start], word.written)
            done = start + len(word.written)
    yield text[done:]


def _context(before: str) -> str:
    return clean(before).replace(" ", "")[-CONTEXT_CHARACTERS:]
