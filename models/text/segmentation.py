"""Cuts text into pieces that an engine can take, at the most natural places."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

import sentencex

from models.text.language_detection import is_common_word
from models.text.languages import family

Boundary = Literal["clause", "line", "sentence", "paragraph"]

# The splitter takes quadratic time over quotes that never close, so it sees this much at once.
WINDOW_CHARACTERS = 4000
SYLLABLE_CHARACTERS = 3
MARKS_ON_A_LETTER = 30  # No script has more, so a longer run may be cut.

_SYLLABLE = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
# Where the library ends a sentence too soon: 「…。」と言った, and M. Roux.
_GOES_ON = re.compile(r"(?<=[」』])(?:と|って)|(?<=\bM\. )[A-ZÀ-Þ]")
# The library knows the initials of few languages besides English.
_WITH_UNKNOWN_INITIALS = ("fr", "de", "es", "it", "pt")
_INITIAL = re.compile(r"(?<![\w°])(?:[A-ZÀ-Þ]|[CPT]h|Chr)\. ?$")
_NEXT_WORD = re.compile(r" ?(?:[-,;]|(?P<word>[^\W\d]+)(?P<stop>\.)?)")

_QUOTES = "\"'‘’“”„«»‹›「」『』()[]"
_WITHOUT_QUOTES = str.maketrans(dict.fromkeys(_QUOTES, " "))
_CLOSERS = "[\"'’”»›」』)\\]]*"
_MORE_CLOSERS = re.compile("(?<! )(?:[\"'’”»›)\\]]+(?: |$)|[」』]+)")
_CLAUSE_ENDS = [
    re.compile(rf"[;:!?…]{_CLOSERS} |(?:—|--+|[；：]){_CLOSERS} ?| – "),
    re.compile(rf",{_CLOSERS} |[，、،]{_CLOSERS} ?"),
    re.compile(" "),
]


@dataclass(frozen=True)
class Piece:
    text: str
    ends: Boundary


def segment(paragraph: str, language: str, max_characters: int) -> Iterator[Piece]:
    """Cut into pieces that take no longer to say than `max_characters` of English."""
    language = family(language)
    for window in _fit(paragraph.strip(), language, WINDOW_CHARACTERS):
        for sentence in _sentences(window, language):
            limit = max_characters * len(sentence.text) // speaking_length(sentence.text)
            yield from _fit(sentence.text, language, max(1, limit), sentence.ends)


def in_parts(paragraph: str, language: str, max_characters: int) -> Iterator[Piece]:
    """Cut as few times as the limit allows, at the ends of sentences if there are any."""
    return _fit(paragraph, family(language), max_characters, "paragraph")


def speaking_length(text: str) -> int:
    """Return how many characters of English take as long to say as this text."""
    return len(text) + (SYLLABLE_CHARACTERS - 1) * len(_SYLLABLE.findall(text))


def _sentences(window: Piece, language: str) -> list[Piece]:
    ends = _sentence_ends(window.text, language)
    texts = [window.text[a:b].strip() for a, b in zip([0, *ends], [*ends, None], strict=True)]
    texts = [text for text in texts if text]
    return [Piece(t, "sentence" if n < len(texts) else window.ends) for n, t in enumerate(texts, 1)]


def _sentence_ends(text: str, language: str) -> list[int]:
    """Only the library's positions are used, so that it can never drop or change a word."""
    ends = list(accumulate(len(sentence) for sentence in sentencex.segment(language, text)))
    kept = (end for end in ends[:-1] if not _goes_on(text, end, language))
    return sorted({_after_closing_quotes(text, end) for end in kept})


def _goes_on(text: str, end: int, language: str) -> bool:
    """Tell an initial, as in "A. Camus", from a letter that ends a sentence: "le plan B. Il"."""
    if language not in _WITH_UNKNOWN_INITIALS:
        return _GOES_ON.match(text, end) is not None
    if (following := _NEXT_WORD.match(text, end)) is None:
        return False
    if following[0].endswith((",", ";")):
        return True
    word = following["word"] or ""
    opens_sentence = word.istitle() and is_common_word(word, language) and not following["stop"]
    return not opens_sentence and _INITIAL.search(text, max(0, end - 5), end) is not None


def _after_closing_quotes(text: str, end: int) -> int:
    """Move a sentence's end past all its closing quotes. The library takes only the first."""
    closers = _MORE_CLOSERS.match(text, end)
    return closers.end() if closers else end


def _fit(text: str, language: str, limit: int, ends: Boundary = "sentence") -> Iterator[Piece]:
    start = 0
    while (left := len(text) - start) > limit:
        # Aim at pieces of equal length: a stub at the end sounds clipped.
        target = left // -(-left // limit)
        cut, boundary = _best_cut(text[start : start + limit + 1], language, target)
        yield Piece(text[start : start + cut].strip(), boundary)
        start += cut
        start += text[start : start + 1] == " "
    if start < len(text):
        yield Piece(text[start:], ends)


def _best_cut(window: str, language: str, target: int) -> tuple[int, Boundary]:
    limit = len(window) - 1

    def nearest(cuts: list[int], shortest: int = limit // 4) -> int | None:
        allowed = [cut for cut in cuts if shortest < cut <= limit + (window[-1] == " ")]
        return min(allowed, key=lambda cut: abs(cut - target), default=None)

    # The library keeps a quotation whole. A long one has to be cut at its own sentences.
    inner = _sentence_ends(window.translate(_WITHOUT_QUOTES), language)
    if cut := nearest([_before_opening_quote(window, end) for end in inner]):
        return cut, "sentence"
    for pattern in _CLAUSE_ENDS:
        if cut := nearest([match.end() for match in pattern.finditer(window)]):
            return cut, "clause"
    if " " in window:
        return window.rindex(" "), "clause"
    cuts = range(target, max(0, target - MARKS_ON_A_LETTER), -1)
    before_letters = (cut for cut in cuts if unicodedata.category(window[cut])[0] != "M")
    return next(before_letters, target), "clause"


def _before_opening_quote(text: str, position: int) -> int:
    """Quotes were hidden as spaces, so a sentence may seem to end after the next one's opener."""
    start = len(text[:position].rstrip(_QUOTES))
    return start if text[start - 1 : start] == " " else position
