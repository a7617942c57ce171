"""Chooses the passage that is a book's retail sample."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

from books.manuscripts.prose.headings import parse_heading_number
from books.manuscripts.titles import match_key
from books.planning.segments import ChapterOutline
from models.text.script import Diagnostics
from store.jobs.books import SampleStart
from store.jobs.submissions import NewSegment

MIN_SECONDS = 60
# A chapter's length is only an estimate when it is chosen.
ENOUGH_SECONDS = 1.25 * MIN_SECONDS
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


def _is_numbered(title: str) -> bool:
    numbering = parse_heading_number(title)
    return numbering is not None and (numbering.is_chapter or not numbering.word)
