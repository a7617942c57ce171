"""Finds the speech in paragraphs, by their quotation marks and dialogue dashes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from books.speakers.schema import Quote
from books.speakers.speech.embedded_tags import DASHED_LANGUAGES, SENTENCE_END, Range, without_tags
from books.speakers.speech.marks import Convention, Pair, find_marks, pair_marks, read_convention
from books.speakers.speech.markup import VisibleText
from books.speakers.speech.verbs import reporting_verb
from models.text.cleaning import has_words
from models.text.languages import family

# How far a speech may run through paragraphs that do not repeat its opening mark.
MAX_UNMARKED_PARAGRAPHS = 12
# Within a sentence of narration, fewer words than this are a name, a title or a borrowed phrase.
MIN_EMBEDDED_WORDS = 5
MIN_INDIRECT_WORDS = 8  # The same, for words that start in lower case.

_CONTEXT_CHARACTERS = 60
_OPENING_DASH = re.compile(r"[\s_*«]*+(?:[—―–]|--?)\s*+(?=[^\s\d—―–-])")
_SENTENCE_PUNCTUATION = re.compile(r"[.!?…]")
_WORD = re.compile(r"[^\W_]+(?:['’-][^\W_]+)*")
_WRAPPING = " \t\n\u00a0\u202f_*\"'“”„‘’‚«»‹›"


def find_speech(paragraphs: Sequence[str], language: str) -> list[list[Quote]]:
    """Return each paragraph's speech, in order. Whatever lies between is narration.

    Give it a whole book or chapter, since it learns from all of the text which marks it uses.
    Each quote has words, and so does each stretch of narration beside one.
    """
    visible = [VisibleText(paragraph) for paragraph in paragraphs]
    found = _find_in_plain_text([each.text for each in visible], family(language))
    return [
        [Quote(each.to_source(q.start), each.to_source(q.end), q.continues) for q in quotes]
        for each, quotes in zip(visible, found, strict=True)
    ]


def _find_in_plain_text(texts: Sequence[str], language: str) -> Iterator[list[Quote]]:
    convention = read_convention(texts, language)
    pairs = [pair_marks(text, find_marks(text, convention), convention) for text in texts]
    dashed = _dashed_paragraphs(texts, pairs, language)
    continuing = _join_paragraphs(texts, pairs, dashed)
    for index, text in enumerate(texts):
        if index in dashed:
            ranges = _dashed_speech(text, pairs[index], convention)
        else:
            ranges = _quoted_speech(text, pairs[index], convention, index in continuing)
        quotes = _absorb_punctuation(text, ranges)
        if quotes and index in continuing:
            quotes[0] = replace(quotes[0], continues=True)
        yield quotes


def _dashed_paragraphs(
    texts: Sequence[str], pairs: Sequence[list[Pair]], language: str
) -> set[int]:
    """Return the paragraphs that a dialogue dash opens, which lists and epigraphs resemble."""
    dashed = {
        index
        for index, text in enumerate(texts)
        if (dash := _OPENING_DASH.match(text))
        and (
            _SENTENCE_PUNCTUATION.search(text)
            or (text.rstrip()[-1] in ",:;—»" and text[dash.end()].isupper())
        )
    }
    quoted = sum(bool(own) and index not in dashed for index, own in enumerate(pairs))
    is_usual = language in ("fr", *DASHED_LANGUAGES)
    return dashed if is_usual or len(dashed) > quoted else set()


def _join_paragraphs(texts: Sequence[str], pairs: list[list[Pair]], dashed: set[int]) -> set[int]:
    """Return the paragraphs that go on with a speech, and complete the pairs that span them."""
    continuing: set[int] = set()
    for index, own in enumerate(pairs[:-1]):
        following = pairs[index + 1]
        if index + 1 in dashed:
            continue
        reopens = bool(following) and following[0].is_opened
        reopens = reopens and not has_words(texts[index + 1][: following[0].start])
        # Spanish and French go on with a closing guillemet, whatever opened the speech.
        resumes = texts[index + 1].lstrip().startswith("»") and "«" not in texts[index + 1][-3:]
        if resumes and (index in dashed or index in continuing):
            continuing.add(index + 1)
        if not own or own[-1].is_closed or index in dashed:
            continue
        if reopens:
            continuing.add(index + 1)
            continue
        for last in range(index + 1, min(index + MAX_UNMARKED_PARAGRAPHS + 1, len(texts))):
            if last in dashed or pairs[last]:
                first = None if last in dashed else pairs[last][0]
                if first and not first.is_opened and first.family == own[-1].family:
                    for between in range(index + 1, last):
                        pairs[between] = [Pair(0, len(texts[between]), first.family)]
                    pairs[last][0] = replace(first, is_opened=True)
                    continuing.update(range(index + 1, last + 1))
                break
    return continuing


def _dashed_speech(text: str, pairs: Sequence[Pair], convention: Convention) -> list[Range]:
    """A French dialogue may end with the guillemet that closes the whole exchange."""
    language = convention.language
    closing = next((p for p in pairs if not p.is_opened and p.family == "guillemet"), None)
    end = closing.end if closing else len(text)
    later = [pair for pair in pairs if pair.start >= end]
    speech = without_tags(text, 0, end, language, is_dashed=True)
    return speech + _quoted_speech(text, later, convention, continues=False)


def _quoted_speech(
    text: str, pairs: Sequence[Pair], convention: Convention, continues: bool
) -> list[Range]:
    language = convention.language
    ranges: list[Range] = []
    for pair in pairs:
        if not pair.is_opened:
            pair = replace(pair, start=_lost_opening(text, pair, language))
        previous = ranges[-1] if ranges else None
        if not (continues and pair is pairs[0]) and not _is_speech(text, pair, previous, language):
            continue
        has_lost_closing = not pair.is_closed and pair.end < len(text)
        if has_lost_closing or language in ("fr", *DASHED_LANGUAGES):
            ranges += without_tags(text, pair.start, pair.end, language, is_dashed=False)
        else:
            ranges.append((pair.start, pair.end))
    return ranges


def _lost_opening(text: str, pair: Pair, language: str) -> int:
    """Return where a speech without an opening mark starts: after the tag, if one comes first."""
    tag = _leading_tag(language).match(text, pair.start, pair.end)
    return tag.end() if tag else pair.start


def _is_speech(text: str, pair: Pair, previous: Range | None, language: str) -> bool:
    """Tell speech from scare quotes, titles and names, by how it sits in its sentence."""
    quoted = text[pair.start : pair.end].strip(_WRAPPING)
    before = text[max(0, pair.start - _CONTEXT_CHARACTERS) : pair.start].rstrip(_WRAPPING)
    after = text[pair.end : pair.end + _CONTEXT_CHARACTERS].lstrip(_WRAPPING)
    words = _WORD.findall(quoted)
    if not words:
        return False
    has_capital = not words[0][0].islower()
    has_punctuation = not quoted[-1].isalnum()
    is_title = all(word[0].isupper() or len(word) < 4 for word in words) and words[-1].istitle()
    is_long = len(words) >= MIN_EMBEDDED_WORDS and not is_title
    has_tag = bool(_trailing_tag(language).match(after))
    if not pair.is_opened:
        return has_punctuation or has_tag
    if not before[-1:].isalnum() and before[-1:] not in (",", "("):
        runs_into_sentence = after[:1].islower() and not has_tag
        return has_punctuation or not runs_into_sentence or (len(words) > 2 and not is_title)
    # The rest of a sentence that the narrator interrupted.
    if previous and before[-1] == ",":
        return True
    tag = (
        text[previous[1] : min(pair.start, previous[1] + _CONTEXT_CHARACTERS)] if previous else None
    )
    if tag and has_punctuation and len(tag) < _CONTEXT_CHARACTERS and not SENTENCE_END.search(tag):
        return True
    if (has_tag and has_punctuation) or _introduction(language).search(before):
        return has_capital or has_punctuation or is_long
    if has_capital:
        is_utterance = has_punctuation and (before[-1] == "," or not is_title)
        return quoted[-1] in "!?" or is_utterance or is_long
    return has_punctuation and len(words) >= MIN_INDIRECT_WORDS


@cache
def _trailing_tag(language: str) -> re.Pattern[str]:
    return re.compile(rf"[,\s]*+(?:[\w.]++ ){{0,2}}{reporting_verb(language)}")


@cache
def _introduction(language: str) -> re.Pattern[str]:
    """Match narration that ends by announcing speech. What is "called" something is a name."""
    verb = reporting_verb(language)
    return re.compile(rf"\b(?!call)(?:{verb}|saying|adding|crying)(?: \w+ly| to \w+)?,?$")


@cache
def _leading_tag(language: str) -> re.Pattern[str]:
    return re.compile(
        rf"[\s,]*+(?:[\w.]++ ){{0,3}}{reporting_verb(language)}[^,.:]{{0,60}}[,.:]\s+"
    )


def _absorb_punctuation(text: str, ranges: Sequence[Range]) -> list[Quote]:
    """Give the quotes any spaces and punctuation that would otherwise be read on their own."""
    quotes: list[Quote] = []
    for start, end in ranges:
        if not has_words(text[start:end]):
            continue
        gap = quotes[-1].end if quotes else 0
        if has_words(text[gap:start]):
            quotes.append(Quote(start, end))
        elif quotes:
            quotes[-1:] = [Quote(quotes[-1].start, start), Quote(start, end)]
        else:
            quotes.append(Quote(0, end))
    if quotes and not has_words(text[quotes[-1].end :]):
        quotes[-1] = Quote(quotes[-1].start, len(text))
    return quotes
