"""Reads SRT and WebVTT subtitles as one chapter, with a line for each cue. Times are not kept."""

import html
import re
from collections.abc import Iterator
from contextlib import closing
from typing import IO

from books.budget import SPLIT, Budget, check_length
from books.errors import invalid_manuscript
from books.manuscripts.book import Book
from books.manuscripts.prose.blocks import unwrap
from books.manuscripts.prose.chapters import FIRST_ROW
from books.manuscripts.spool import Spool
from configs.limits import MAX_ROWS
from models.text.cleaning import ends_with_stop, has_words
from models.text.script import Chapter, Diagnostics, Line, Script
from rhapsode_schema.text import clean
from store.jobs.books import LeftOut

_GAP, _TIME = r"[^\S\n]*+", r"\d++[:.]\d[\d:.,]*+"
# Without an arrow, only times with milliseconds tell it from a cue's text, such as "9:00 - 5:00".
_DASH = rf"(?<=[.,]\d{{3}}){_GAP}[-–—]{{1,3}}(?={_GAP}\d++:)"
_TIMING = rf"{_GAP}{_TIME}(?:{_GAP}(?:[-–—]{{1,3}} ?>|→)|{_DASH})"
_SETTING = r"(?:[XY][12]|[ADLST]|align|line|position|region|size|vertical):\S*+"
_OPENING = re.compile(rf"\s*+(?:WEBVTT\b|(?:\d++\s++)?{_TIMING})")
_TIMING_LINE = re.compile(rf"^{_TIMING}{_GAP}[\d:.,]*+(?:{_GAP}{_SETTING})*+", re.MULTILINE)
_NOT_A_CUE = re.compile(r"(NOTE|STYLE|REGION)(?:\s|$)")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*+)?\s([^<>]{1,200})>")
_FORMATTING = re.compile(
    r"</?(?:[ibusc](?:\.[^<>]{0,200})? ?|(?:v|font|lang|ruby|span)(?:[.\s][^<>]{0,200})?)>"
    r"|<[\d:.]{5,14}>|<rt>[^<]*+</rt>"
    r"|\{\\[^{}]{0,200}\}|\{/?[ibu]\}|^ ?[-–] ?(?=[^\d\s])",
    re.IGNORECASE | re.MULTILINE,
)


def looks_like_subtitles(head: str) -> bool:
    return _OPENING.match(head.lstrip("\ufeff").replace("\r", "\n")) is not None


def read_subtitles(text: IO[str], book: Book, diagnostics: Diagnostics) -> Script:
    text.seek(0)
    source = text.read().lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    cues = Budget(MAX_ROWS, "The file has more than {:,} cues", SPLIT)
    for _ in _TIMING_LINE.finditer(source):
        cues.spend(1)
    header, *bodies = _TIMING_LINE.split(source)
    if not bodies:
        raise invalid_manuscript(
            "The file has no cues. Each needs a line of times, such as "
            "00:00:01,000 --> 00:00:03,500. If it is prose, end its name with .txt."
        )
    is_vtt = header.lstrip().startswith("WEBVTT")
    book.add_details(re.findall(r"(?m)^(\w+): (.+)", header[:2000]) if is_vtt else ())
    with closing(Spool[Line]()) as lines:
        for line in _lines(header, bodies, is_vtt, book):
            lines.append(line)
        if len(lines):
            yield Chapter("", lines)
        if book.left_out:
            diagnostics.warn(book.summary(sum(len(line.text.split()) for line in lines)))


def _lines(header: str, bodies: list[str], is_vtt: bool, book: Book) -> Iterator[Line]:
    """Yield each cue. A body is all that lies between its times and those of the next cue."""
    is_numbered, row = _without_number(header) != header, FIRST_ROW
    for number, body in enumerate([header, *bodies]):
        check_length(len(body), f"Cue {number:,}")
        has_next = number < len(bodies)
        if is_vtt:
            cue, comments = _split_vtt_body(body, has_next=has_next)
        else:
            cue, comments = _without_number(body) if is_numbered and has_next else body, []
        if number == 0 and not is_vtt:
            comments.append(cue)
        listed = filter(has_words, map(clean, comments))
        book.left_out += [LeftOut(kind="comments", text=text, row=row) for text in listed]
        voices = {clean(html.unescape(name)) for name in _VOICE.findall(cue)}
        said = unwrap(html.unescape(_FORMATTING.sub("", re.sub(r"<br ?/?>|\\N", "\n", cue))))
        if number and said:
            yield Line(said, row, speaker=voices.pop() if len(voices) == 1 else None)
            row += 1


def _without_number(body: str) -> str:
    rest, _, last = body.rstrip().rpartition("\n")
    return rest if last.strip().isdecimal() else body


def _split_vtt_body(body: str, *, has_next: bool) -> tuple[str, list[str]]:
    """Return a cue's text and the comments after it, without styles or the next cue's name."""
    first, *rest = re.split(r"\n[^\S\n]*+\n", body)
    is_named = has_next and rest and "\n" not in rest[-1].strip()
    name = rest.pop().strip() if is_named else ""
    texts = [part for part in rest if not _NOT_A_CUE.match(part.strip())]
    comments = [part.strip()[4:] for part in rest if part.strip().startswith("NOTE")]
    if " " in name or ends_with_stop(name):  # It may be text after a stray blank line.
        comments.append(name)
    return "\n".join([first, *texts]), comments
