"""Reads plain text, however its lines are wrapped and its paragraphs parted."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import IO

from books.manuscripts.book import Book
from books.manuscripts.prose.blocks import Block, Blocks, unwrap
from books.manuscripts.prose.boilerplate import BYLINE, GUTENBERG_END, GUTENBERG_START
from books.manuscripts.prose.chapter_starts import find_chapter_starts
from books.manuscripts.prose.chapters import build_script, leave_out_boilerplate
from books.manuscripts.prose.headings import (
    is_contents_heading,
    is_unnumbered_chapter,
    join_heading_lines,
    parse_heading_number,
)
from books.manuscripts.titles import ends_sentence
from models.text.script import Diagnostics, Script

SAMPLE_LINES = 4000
MIN_WRAP_WIDTH, MAX_WRAP_WIDTH = 40, 135
MAX_JOINED_CHARACTERS = 5000  # A longer paragraph is not joined across pages.
MAX_PARAGRAPH_LINES = 25  # Paragraphs between blank lines average fewer lines.

_PAGE_NUMBER = re.compile(r"(?:[-–—] ?\d{1,4} ?[-–—]|Page \d{1,4}(?: of \d{1,4})?|\d{1,4})")
_UNDERLINE = re.compile(r"\s*(={3,}|-{3,})")


@dataclass(frozen=True)
class _Layout:
    width: int | None  # It is None if lines are not wrapped.
    is_double_spaced: bool
    has_blank_lines: bool  # Blank lines separate its paragraphs.


def read_plain_text(
    text: IO[str], keep: Collection[str], book: Book, diagnostics: Diagnostics
) -> Script:
    layout = _measure(list(islice(_lines(text), SAMPLE_LINES)))
    with closing(Blocks(keep)) as blocks:
        previous = ""
        for lines, stands_apart in _groups(_lines(text), layout):
            is_title_page = not previous and _is_title_page(lines)
            listed = is_contents_heading(previous)
            for paragraph in lines if is_title_page else _paragraphs(lines, layout, listed):
                blocks.check_limits(paragraph)
                previous = unwrap(paragraph)
                blocks.append(Block(previous, stands_apart=stands_apart))
                stands_apart = False
        _leave_out_page_numbers(blocks)
        yield from build_script(
            blocks,
            find_chapter_starts(blocks, leave_out_boilerplate(blocks, book)),
            book,
            diagnostics,
        )


def _lines(text: IO[str]) -> Iterator[str]:
    text.seek(0)
    for line in text:
        for part in line.replace("\ufeff", "").replace("\u2029", "\n\n").splitlines():
            yield part.rstrip()


def _measure(lines: list[str]) -> _Layout:
    filled = [line for line in lines if line]
    lengths = sorted(map(len, filled)) or [0]
    width = lengths[len(lengths) * 95 // 100]
    broken = sum(len(line) > 0.6 * width and not ends_sentence(line) for line in filled)
    runs_on = sum(not ends_sentence(a) and b.lstrip()[0].islower() for a, b in pairwise(filled))
    is_like_a_page = width <= MAX_WRAP_WIDTH and (width >= MIN_WRAP_WIDTH or runs_on > 0)
    is_wrapped = is_like_a_page and broken > 0.25 * len(filled)
    groups = sum(bool(b) and not a for a, b in pairwise(["", *lines]))
    return _Layout(
        width=width if is_wrapped else None,
        is_double_spaced=is_wrapped and groups == len(filled) and runs_on > 0.25 * len(filled),
        has_blank_lines=groups > 1 and len(filled) < MAX_PARAGRAPH_LINES * groups,
    )


def _groups(lines: Iterable[str], layout: _Layout) -> Iterator[tuple[list[str], bool]]:
    """Yield each run of lines between blank ones, and whether extra blank lines are above it."""
    usual = 1 + layout.is_double_spaced
    group: list[str] = []
    blanks, above = 0, usual + 1
    for line in lines:
        if not line:
            blanks += 1
            continue
        has_marker = group and group[-1].endswith("*") and GUTENBERG_START.search(group[0][:200])
        is_alone = _is_page_number(line, layout) or (group and _is_page_number(group[0], layout))
        if group and (blanks >= usual or has_marker or is_alone or GUTENBERG_END.match(line)):
            yield group, above > usual
            group, above = [], blanks
        group.append(line)
        blanks = 0
    if group:
        yield group, above > usual


def _is_page_number(line: str, layout: _Layout) -> bool:
    """Recognise a page number that is set off from the text, and so ends no sentence."""
    is_set_off = line[0].isspace() or layout.is_double_spaced
    return is_set_off and len(line) < 200 and _PAGE_NUMBER.fullmatch(line.strip()) is not None


def _paragraphs(lines: list[str], layout: _Layout, is_contents: bool) -> Iterator[str]:
    if is_contents or is_contents_heading(lines[0]) or _is_list(lines):
        if not any(b.lstrip()[0].islower() for b in lines[1:3]):
            yield from lines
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


def _is_title_page(lines: list[str]) -> bool:
    """Recognise short lines with a byline, which would otherwise pass for a wrapped sentence."""
    are_short = all(len(line.strip()) <= MIN_WRAP_WIDTH for line in lines)
    return are_short and any(BYLINE.fullmatch(line.strip()) for line in lines[1:4])


def _is_list(lines: list[str]) -> bool:
    return len(lines) > 1 and all(map(parse_heading_number, lines))


def _is_whole_heading(lines: list[str], layout: _Layout) -> bool:
    """Recognise a number with its title on the next line, or a line that is underlined."""
    if len(lines) != 2 or len(lines[1]) > 80:
        return False
    numbering = parse_heading_number(lines[0])
    has_title = (
        numbering and not numbering.title and numbering.word and not lines[1].lstrip()[0].islower()
    )
    is_title = not ends_sentence(lines[1]) or lines[1].isupper() or lines[1].istitle()
    return bool(_UNDERLINE.fullmatch(lines[1]) or (has_title and is_title))


def _is_break(above: str, below: str, above_is_first: bool, layout: _Layout) -> bool:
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
