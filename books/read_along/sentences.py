"""Groups a job's segments into the sentences that are highlighted, and reduces text to letters."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from books.editing.text import plain_text
from store.jobs.submissions import NewSegment

# A longer sentence is highlighted in parts, which a page has room for.
MAX_SENTENCE_CHARACTERS = 1000

WORD = re.compile(r"[^\W_]+")
_CLAUSE_ENDS = (*",;:—–，、；：", ",”", ',"', ",’", ",'")
_UNSPACED_END = re.compile(r"[\u3000-\u9fff\uff00-\uffef]$")


@dataclass(frozen=True)
class Sentence:
    chapter: int
    row: int | None
    text: str
    segments: int


@dataclass(frozen=True)
class Fragment:
    """Names the element that holds a sentence, or its part in one line of verse or one cell."""

    page: str
    id: str
    letters_before: int = 0  # This many of the sentence's letters are in earlier fragments.
    is_found: bool = True  # If not, the page lacks the sentence, and the element is empty.


def sentences_of(segments: Iterable[NewSegment]) -> Iterator[Sentence]:
    """Join the segments that an engine's limit, or a change of voice, cut from one sentence."""
    sentence = None
    for segment in segments:
        chapter, row = segment["chapter"], segment["row"]
        text = plain_text(segment["source"]).strip()
        if (
            sentence is not None
            and (sentence.chapter, sentence.row) == (chapter, row)
            and (text[:1].islower() or sentence.text.endswith(_CLAUSE_ENDS))
            and len(sentence.text) + len(text) < MAX_SENTENCE_CHARACTERS
        ):
            whole = sentence.text + space_after(sentence.text) + text
            sentence = replace(sentence, text=whole, segments=sentence.segments + 1)
            continue
        if sentence is not None:
            yield sentence
        sentence = Sentence(chapter, row, text, 1)
    if sentence is not None:
        yield sentence


def space_after(text: str) -> str:
    return "" if _UNSPACED_END.search(text[-1:]) else " "


def letters_of(text: str) -> str:
    """Return the letters and digits alone, in which a page and what was read from it agree."""
    plain = text.lower() if text.isascii() else unicodedata.normalize("NFKD", text).casefold()
    return "".join(WORD.findall(plain))
