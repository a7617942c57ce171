"""Reshapes a script of any format: some of its chapters, spoken titles, a file for each row."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby

from books.errors import InvalidRequestError
from books.manuscripts.titles import match_key
from models.text.cleaning import has_words
from models.text.script import Chapter, Diagnostics, Line, Script
from rhapsode_schema.text import clean

STEM_BYTES = 120
TITLE_CHARACTERS = 80
NO_END = 10**9

_AUDIO_SUFFIX = re.compile(r"\.(wav|flac|mp3|ogg|opus|m4[ab]|aac)$", re.IGNORECASE)
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", re.IGNORECASE)


def parse_ranges(text: str) -> list[range]:
    ranges = []
    for part in text.split(","):
        match = re.fullmatch(r"([0-9]{1,6})(?:([-–])([0-9]{1,6})?)?", "".join(part.split()))
        first = int(match[1]) if match else 0
        last = int(match[3] or NO_END) if match and match[2] else first
        if not 1 <= first <= last:
            raise InvalidRequestError(
                f"{text!r} names no chapters. Write their numbers, as in 3-5 or 1,4,7-.",
                param="chapters",
            )
        ranges.append(range(first, last + 1))
    return ranges


def picked(script: Script, chapters: str | None) -> Script:
    return _in_ranges(script, parse_ranges(chapters)) if chapters else script


def is_picked(number: int, chapters: str | None) -> bool:
    return not chapters or any(number in each for each in parse_ranges(chapters))


def _in_ranges(script: Script, ranges: Sequence[range]) -> Script:
    """Chapters keep their numbers. One with no words has none, since it gets no file."""
    number = 0
    for chapter in script:
        lines = iter(chapter.lines)
        opening = _up_to_first_words(lines)
        if opening and has_words(opening[-1].text):
            number += 1
            if any(number in each for each in ranges):
                yield replace(chapter, lines=chain(opening, lines), number=number)
    highest = max(each[0] if each[-1] == NO_END else each[-1] for each in ranges)
    if 0 < number < highest:
        raise InvalidRequestError(
            f"There is no chapter {highest}: the last is {number}. A dry run lists them.",
            param="chapters",
        )


def with_titles(script: Script) -> Script:
    """A chapter that opens with its own heading does not say it twice."""
    for chapter in script:
        lines = iter(chapter.lines)
        first = next(lines)
        is_said = chapter.has_heading or match_key(first.text) == match_key(chapter.title)
        title = [] if is_said or not chapter.title else [Line(chapter.title, first.row)]
        yield replace(chapter, lines=chain(title, [first], lines))


def per_row(script: Script, diagnostics: Diagnostics) -> Script:
    taken: set[str] = set()
    for chapter in script:
        for paragraph in paragraphs_of(chapter.lines):
            line = paragraph[0]
            if line == Line("", line.row):
                continue  # The row only names a chapter.
            title = line.id or clean(line.text)[:TITLE_CHARACTERS]
            stem = _safe_stem(line.id or "") or f"{line.row:05}"
            if stem.casefold() in taken:
                diagnostics.warn("an id that is taken, so the row's number is added.", line.row)
            while stem.casefold() in taken:
                stem = f"{stem}-row-{line.row}"
            taken.add(stem.casefold())
            if line.id and line.text.strip() in ("#", "*"):  # It is a prompt, not a scene break.
                line = replace(line, text=f'<say-as interpret-as="telephone">{line.text}</say-as>')
            yield Chapter(title, [line, *paragraph[1:]], file_stem=stem)


def paragraphs_of(lines: Iterable[Line]) -> Iterator[list[Line]]:
    """Group the lines that were one before they were cut into speech and narration."""
    paragraph = []
    for line in lines:
        paragraph.append(line)
        if line.boundary is None:
            yield paragraph
            paragraph = []
    if paragraph:
        yield paragraph


def _up_to_first_words(lines: Iterator[Line]) -> list[Line]:
    opening = []
    for line in lines:
        opening.append(line)
        if has_words(line.text):
            break
    return opening


def _safe_stem(name: str) -> str:
    """Return a stem that every file system takes, and that no shell takes for an option."""
    if _AUDIO_SUFFIX.search(name):  # It is the path of a clip in a data set.
        name = _AUDIO_SUFFIX.sub("", re.split(r"[/\\]", name)[-1])
    runs: Iterable[tuple[bool, Iterator[str]]] = groupby(name, _is_safe)
    stem = "-".join("".join(run) for is_safe, run in runs if is_safe)
    stem = re.sub(r"\.{2,}", ".", stem).lstrip(".-")
    stem = stem.encode()[:STEM_BYTES].decode(errors="ignore").rstrip(".-")
    return f"_{stem}" if _WINDOWS_DEVICE.match(stem) else stem


def _is_safe(character: str) -> bool:
    return character in "-_." or unicodedata.category(character)[0] in "LMN"
