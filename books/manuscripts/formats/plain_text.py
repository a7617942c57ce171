"""Reads plain text, however its lines are wrapped and its paragraphs parted."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import IO

from books.manuscripts.book import Book
from books.manuscripts.prose.blocks import Block, Blocks, OmissionKind, unwrap, verse_lines
from books.manuscripts.prose.boilerplate import GUTENBERG_END, GUTENBERG_START
from books.manuscripts.prose.chapter_starts import find_chapter_starts
from books.manuscripts.prose.chapters import build_script, leave_out_boilerplate
from books.manuscripts.prose.front_matter import BYLINE
from books.manuscripts.prose.headings import (
    LEADING_NUMERAL,
    is_contents_heading,
    is_unnumbered_chapter,
    join_heading_lines,
    parse_heading_number,
)
from books.manuscripts.titles import ends_sentence
from models.text.layout import is_verse
from models.text.script import Diagnostics, Script

SAMPLE_LINES = 4000
MIN_MEASURED_LINES = 10
MIN_WRAP_WIDTH, MAX_WRAP_WIDTH = 40, 135
MAX_JOINED_CHARACTERS = 5000  # A longer paragraph is not joined across pages.
MAX_PARAGRAPH_LINES = 25  # Paragraphs between blank lines average fewer lines.

_PAGE_NUMBER = re.compile(r"(?:[-–—] ?\d{1,4} ?[-–—]|Page \d{1,4}(?: of \d{1,4})?|\d{1,4})")
_UNDERLINE = re.compile(r"\s*(={3,}|-{3,})")


@dataclass(frozen=True)
class Layout:
    width: int | None  # It is None if lines are not wrapped.
    is_double_spaced: bool = False
    has_blank_lines: bool = True  # Blank lines separate its paragraphs.
    share_running_on: float = 0  # This share of its lines stop in the middle of a sentence.


def read_plain_text(
    text: IO[str], keep: Collection[str], book: Book, diagnostics: Diagnostics
) -> Script:
    layout = measure_layout(list(islice(_lines(text), SAMPLE_LINES)))
    with closing(Blocks(keep)) as blocks:
        add_lines(blocks, map(Block, _lines(text)), layout)
        _leave_out_page_numbers(blocks)
        listed = leave_out_boilerplate(blocks, book)
        yield from build_script(blocks, find_chapter_starts(blocks, listed), book, diagnostics)


def add_lines(blocks: Blocks, lines: Iterable[Block], layout: Layout) -> None:
    """Join lines into paragraphs, each of which is otherwise like the first of its group."""
    previous = ""
    for first, texts in _groups(lines, layout):
        paragraphs: Iterable[str] = texts
        if first.level:
            paragraphs = [join_heading_lines(texts)]
        elif first.left_out or not texts:
            paragraphs = ["\n".join(texts)]
        elif previous or not _is_title_page(texts):
            paragraphs = _paragraphs(texts, layout, is_contents_heading(previous))
        for paragraph in paragraphs:
            blocks.check_limits(paragraph)
            previous = unwrap(paragraph)
            blocks.append(replace(first, text=previous, verse=_verse(paragraph, layout)))
            first = replace(first, stands_apart=False, omissions=(), marked_words=())


def _verse(paragraph: str, layout: Layout) -> tuple[str, ...]:
    """Return a paragraph's lines, unless they look wrapped at the margin."""
    lines = paragraph.split("\n")
    if len(lines) < 2:
        return ()
    is_ended = is_verse(lines, layout.width or MAX_WRAP_WIDTH) and (layout.width or is_verse(lines))
    have_capitals = len(lines) > 3 and all(line.lstrip()[:1].isupper() for line in lines)
    return verse_lines(paragraph) if is_ended or (have_capitals and not paragraph.isupper()) else ()


def _lines(text: IO[str]) -> Iterator[str]:
    text.seek(0)
    for line in text:
        for part in line.replace("\ufeff", "").replace("\u2029", "\n\n").splitlines():
            yield part.rstrip()


def measure_layout(lines: list[str]) -> Layout:
    filled = [line for line in lines if line]
    lengths = sorted(map(len, filled)) or [0]
    width = lengths[len(lengths) * 95 // 100]
    broken = sum(len(line) > 0.6 * width and not ends_sentence(line) for line in filled)
    runs_on = sum(not ends_sentence(a) and b.lstrip()[0].islower() for a, b in pairwise(filled))
    is_like_a_page = width <= MAX_WRAP_WIDTH and (width >= MIN_WRAP_WIDTH or runs_on > 0)
    is_wrapped = is_like_a_page and broken > 0.25 * len(filled)
    groups = sum(bool(b) and not a for a, b in pairwise(["", *lines]))
    return Layout(
        width=width if is_wrapped else None,
        is_double_spaced=is_wrapped and groups == len(filled) and runs_on > 0.25 * len(filled),
        has_blank_lines=groups > 1 and len(filled) < MAX_PARAGRAPH_LINES * groups,
        share_running_on=runs_on / max(len(filled), MIN_MEASURED_LINES),
    )


def _groups(lines: Iterable[Block], layout: Layout) -> Iterator[tuple[Block, list[str]]]:
    """Yield each run of like lines between blank ones, as its first line and all their texts."""
    usual = 1 + layout.is_double_spaced
    first, group, omissions = Block(""), list[str](), list[tuple[OmissionKind, str]]()
    blanks = usual + 1
    for line in lines:
        if line.text and group and (blanks >= usual or _ends_group(first, group, line, layout)):
            yield replace(first, omissions=tuple(omissions)), group
            group, omissions = [], []
        omissions += line.omissions
        if not line.text:
            blanks += 1
            continue
        if not group:
            first = replace(line, stands_apart=line.stands_apart or blanks > usual)
        group.append(line.text)
        blanks = 0
    if group or omissions:
        yield replace(first, omissions=tuple(omissions)), group


def _ends_group(first: Block, group: list[str], line: Block, layout: Layout) -> bool:
    return bool(
        line.stands_apart
        or (line.level, line.left_out, line.look) != (first.level, first.left_out, first.look)
        or (group[-1].endswith("*") and GUTENBERG_START.search(group[0][:200]))
        or GUTENBERG_END.match(line.text)
        or _is_page_number(line.text, layout)
        or _is_page_number(group[0], layout)
    )


def _is_page_number(line: str, layout: Layout) -> bool:
    """Recognise a page number that is set off from the text, and so ends no sentence."""
    is_set_off = line[0].isspace() or layout.is_double_spaced
    return is_set_off and len(line) < 200 and _PAGE_NUMBER.fullmatch(line.strip()) is not None


def _paragraphs(lines: list[str], layout: Layout, is_contents: bool) -> Iterator[str]:
    if is_contents or is_contents_heading(lines[0]) or _is_list(lines):
        is_numbered = any(_starts_entry(line) for line in lines[:2])
        if is_numbered or not any(b.lstrip()[0].islower() for b in lines[1:3]):
            yield from _entries(lines, layout) if is_numbered else lines
            return
    elif _is_whole_heading(lines, layout):
        yield join_heading_lines([line for line in lines if not _UNDERLINE.fullmatch(line)])
        return
    start = 0
    for index in range(1, len(lines)):
        if _is_break(lines[index - 1], lines[index], index - 1 == start, layout):
            yield "\n".join(lines[start:index])
            start = index
    yield "\n".join(lines[start:])


def _entries(lines: list[str], layout: Layout) -> Iterator[str]:
    """Split a numbered list into its entries, each with the lines that it wraps onto."""
    start = 0
    for index, (above, below) in enumerate(pairwise(lines), start=1):
        is_full = len(above) + len(below.split()[0]) > 0.85 * (layout.width or MAX_WRAP_WIDTH)
        wraps = below.lstrip()[0].islower() or (is_full and not above[-1].isdecimal())
        if _starts_entry(below) or not wraps:
            yield "\n".join(lines[start:index])
            start = index
    yield "\n".join(lines[start:])


def _starts_entry(line: str) -> bool:
    return bool(LEADING_NUMERAL.match(line.lstrip()) or parse_heading_number(line))


def _is_title_page(lines: list[str]) -> bool:
    """Recognise short lines with a byline, which would otherwise pass for a wrapped sentence."""
    are_short = all(len(line.strip()) <= MIN_WRAP_WIDTH for line in lines)
    return are_short and any(BYLINE.fullmatch(line.strip()) for line in lines[1:4])


def _is_list(lines: list[str]) -> bool:
    return len(lines) > 1 and all(map(parse_heading_number, lines))


def _is_whole_heading(lines: list[str], layout: Layout) -> bool:
    """Recognise a number with its title on the next line, or a line that is underlined."""
    if len(lines) != 2 or len(lines[1]) > 80:
        return False
    numbering = parse_heading_number(lines[0])
    has_title = (
        numbering and not numbering.title and numbering.word and not lines[1].lstrip()[0].islower()
    )
    is_title = not ends_sentence(lines[1]) or lines[1].isupper() or lines[1].istitle()
    return bool(_UNDERLINE.fullmatch(lines[1]) or (has_title and is_title))


def _is_break(above: str, below: str, above_is_first: bool, layout: Layout) -> bool:
    if layout.width is not None and len(above) > 0.85 * layout.width and below[0] not in " \t":
        return ends_sentence(above) and _is_heading(below)
    if below.lstrip()[0].islower() or re.search(r"\w-$", above[-2:]):
        return False
    if (above_is_first and _is_heading(above)) or (ends_sentence(above) and _is_heading(below)):
        return True
    if layout.width is None:
        return not above.endswith(",")
    if layout.has_blank_lines:
        return False
    is_indented = _indent(below) > _indent(above)
    is_short = len(above) + len(below.split()[0]) < 0.85 * layout.width
    return (is_indented or is_short) and (ends_sentence(above) or above_is_first)


def _is_heading(line: str) -> bool:
    numbering = parse_heading_number(line)
    return bool(numbering and (numbering.is_chapter or numbering.is_part)) or is_unnumbered_chapter(
        line.strip()
    )


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _leave_out_page_numbers(blocks: Blocks) -> None:
    """Leave out bare numbers if enough of them fall inside sentences, as no chapter's does."""
    found = {i: m for i, block in blocks.kept() if (m := _PAGE_NUMBER.fullmatch(block.text))}
    inside = {
        index
        for index in found
        if 0 < index < len(blocks) - 1
        and index - 1 not in found
        and not ends_sentence(blocks[index - 1].text)
        and blocks[index + 1].text[:1].islower()
    }
    bare_are_pages = 3 * len(inside) >= len(found) > 1
    for index in reversed(found):
        if bare_are_pages or (found[index][0].startswith("Page") and len(found) > 1):
            blocks[index] = Block("", omissions=(("page-numbers", found[index][0]),))
            if index in inside and len(blocks[index + 1].text) < MAX_JOINED_CHARACTERS:
                before, after = blocks[index - 1], blocks[index + 1]
                blocks[index - 1] = replace(before, text=unwrap(f"{before.text}\n{after.text}"))
                blocks[index + 1] = replace(after, text="")
