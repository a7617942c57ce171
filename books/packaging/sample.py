"""Chooses the passage that is a book's retail sample."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

from books.manuscripts.prose.headings import parse_heading_number
from books.manuscripts.titles import match_key
from books.planning.segments import ChapterOutline
from models.text.cleaning import ends_with_stop
from models.text.script import Diagnostics
from store.jobs.books import SampleStart
from store.jobs.submissions import NewSegment
from store.stages.assembly import Part

MIN_SECONDS, MAX_SECONDS = 60, 300
# A chapter's length is only an estimate when it is chosen.
ENOUGH_SECONDS = 1.25 * MIN_SECONDS
# The sample gives up this much to end with a paragraph, and not just with a sentence.
PARAGRAPH_SECONDS = 45
OPENING_SEGMENTS = 40

_NOT_BODY = re.compile(
    r"(preface|foreword|introduction|dedication|epigraph|acknowledge?ments|afterword|appendix"
    r"|glossary|about_the|also_by|praise_for|(author|translator|editor|publisher)_s|a_note|notes?"
    r"|(opening|closing)_credits|préface|avant_propos|vorwort|nachwort|prefacio|prefazione)(_|$)"
)


def choose_start(
    outlines: Sequence[ChapterOutline],
    segments: Iterable[NewSegment],
    book_title: str | None,
    diagnostics: Diagnostics,
) -> SampleStart:
    """Choose the first chapter of the body that is long enough, or else the longest."""
    every = dict(enumerate(outlines))
    numbered = {n: each for n, each in every.items() if _is_numbered(each.title)}
    body = {n: each for n, each in every.items() if not _NOT_BODY.match(match_key(each.title))}
    # Whatever comes before the first heading has the book's title, or none.
    headed = {n: each for n, each in body.items() if each.title not in ("", book_title)}
    choices = numbered or headed or body or every
    chapter = next(
        (n for n, each in choices.items() if each.estimated_seconds >= ENOUGH_SECONDS),
        max(choices, key=lambda n: choices[n].estimated_seconds),
    )
    if choices[chapter].estimated_seconds < MIN_SECONDS:
        diagnostics.warn(
            "The sample may be under the minute that some shops ask for, since it is taken from "
            "one chapter and none is that long."
        )
    own = ((place, new) for place, new in enumerate(segments) if new["chapter"] == chapter)
    opening = list(islice(own, OPENING_SEGMENTS))
    # A dedication or an epigraph may stand before the first chapter's heading.
    title = f"{match_key(choices[chapter].title)}_"
    headings = (place for place, new in opening if title.startswith(f"{match_key(new['source'])}_"))
    return SampleStart(chapter=chapter, segment=next(headings, opening[0][0]))


def excerpt(parts: Iterable[Part], max_seconds: float) -> list[Part]:
    """Return as many of the parts as fit in the time and end with a sentence."""
    kept: list[Part] = []
    seconds, sentence_ends, paragraph_ends = 0.0, [], []
    for part in parts:
        # In dialogue, a sentence may go on after its question mark.
        if kept and ends_with_stop(kept[-1].source) and not part.source.lstrip()[:1].islower():
            sentence_ends.append(len(kept))
            if part.row != kept[-1].row and seconds > max_seconds - PARAGRAPH_SECONDS:
                paragraph_ends.append(len(kept))
        seconds += part.take.seconds if part.take else 0
        if kept and seconds > max_seconds:
            return kept[: (paragraph_ends or sentence_ends or [len(kept)])[-1]]
        seconds += part.pause_after_ms / 1000
        kept.append(part)
    return kept


def _is_numbered(title: str) -> bool:
    numbering = parse_heading_number(title)
    return numbering is not None and (numbering.is_chapter or not numbering.word)
