"""Applies the pronunciations that came with a book, wherever the user's lexicon is silent."""

from collections.abc import Iterator, Sequence

from models.text.emphasis import SEARCHED_CHARACTERS, locate_stressed
from models.text.inline_ipa import EMPHASIS
from models.text.lexicon import Lexicon
from models.text.script import MarkedWord
from models.text.ssml import Emphasised, Hint


def with_books_lexicon(users: Lexicon, books: Lexicon) -> Lexicon:
    """Add those of the book's entries in which the user's lexicon finds no word."""
    return Lexicon([*users, *(each for each in books if not users.find(each.word, each.language))])


def with_marked_words(
    parts: Sequence[str | Hint], words: Sequence[MarkedWord], users: Lexicon, language: str | None
) -> Iterator[str | Hint]:
    """Turn each marked word into a hint, unless the user's lexicon has an entry that touches it."""
    for part in parts:
        if not words or isinstance(part, Hint | Emphasised):
            yield part
            continue
        taken = {at for start, end, _ in users.find(part, language) for at in range(start, end)}
        done = searched = 0
        for word in words:
            is_stressed = word.ipa == EMPHASIS
            if (start := locate_marked_word(word, part, searched)) is None:
                continue
            searched = start + len(word.written)
            if taken.isdisjoint(range(start, searched)):
                yield part[done:start]
                yield Emphasised(word.written) if is_stressed else Hint(word.written, ipa=word.ipa)
                done = searched
        yield part[done:]


def locate_marked_word(word: MarkedWord, text: str, start: int) -> int | None:
    return (locate_stressed if word.ipa == EMPHASIS else _locate)(word, text, start)


def _locate(word: MarkedWord, text: str, start: int) -> int | None:
    """Find the word by as much of its context as is left, since a line may be split or edited."""
    for length in (len(word.before), 10, 3, 0):
        before = word.before[max(0, len(word.before) - length) :]
        window = max(0, start - len(before)), start + SEARCHED_CHARACTERS
        if (at := text.find(before + word.written, *window)) >= 0:
            return at + len(before)
    return None
