"""Makes a script of a book's blocks, and lists what is not in it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, groupby, islice, pairwise

from books.errors import past_limit
from books.manuscripts.book import Book
from books.manuscripts.prose.blocks import Block, Blocks, ChapterStarts, Outline
from books.manuscripts.prose.boilerplate import (
    leave_out_contents,
    leave_out_gutenberg,
    leave_out_transcriber_notes,
)
from books.manuscripts.prose.chapter_starts import find_chapter_starts, starts_at_chapter_level
from books.manuscripts.prose.front_matter import (
    is_placeholder,
    leave_out_front_matter,
    read_title_lines,
)
from books.manuscripts.prose.headings import parse_heading_number
from books.manuscripts.titles import is_same_title, match_key
from configs.limits import MAX_LEFT_OUT
from models.text.cleaning import has_words
from models.text.inline_ipa import EMPHASIS
from models.text.script import Chapter, Diagnostics, Line, MarkedWord, Script
from store.jobs.books import LeftOut

HEADING_PAUSE_SECONDS = 1.2
MAX_OPENING_WORDS = 150  # Less than this before the first chapter is no chapter of its own.
LONG_CHAPTER_WORDS = 20_000
TITLE_CHARACTERS = 200
OPENING_BLOCKS = 10
FIRST_ROW = 2  # Lines are numbered as they would be in a CSV, below its header.


def script_from_blocks(
    blocks: Blocks,
    book: Book,
    diagnostics: Diagnostics,
    properties: Sequence[tuple[str, str | None]] = (),
    outline: Outline | None = None,
) -> Script:
    """Find a document's title and chapters. Its file's `properties` only fill in what it omits."""
    listed = leave_out_boilerplate(blocks, book)
    read_title_lines(blocks, book)
    properties = [(name, value) for name, value in properties if not is_placeholder(value or "")]
    opening = {match_key(block.text) for _, block in islice(blocks.kept(), OPENING_BLOCKS)}
    book.add_details(each for each in properties if match_key(each[1] or "") in opening)
    starts = starts_at_chapter_level(outline or {}) or find_chapter_starts(blocks, listed)
    index, first = next(blocks.kept(), (0, Block("")))
    if (
        first.level
        and not outline
        and sum(b.level <= first.level for _, b in blocks.kept() if b.level) == 1
    ):
        numbering = parse_heading_number(first.text)
        if not (numbering and numbering.is_chapter):
            book.add_details([("title", first.text[:TITLE_CHARACTERS])])
        starts.setdefault(index, first.text)
    yield from build_script(blocks, starts, book, diagnostics)
    book.add_details(properties)


def leave_out_boilerplate(blocks: Blocks, book: Book) -> set[str]:
    """Leave out what its wording gives away, and return the contents list's match keys."""
    leave_out_gutenberg(blocks, book)
    leave_out_transcriber_notes(blocks)
    return leave_out_contents(blocks)


def build_script(
    blocks: Blocks, starts: ChapterStarts, book: Book, diagnostics: Diagnostics
) -> Script:
    leave_out_front_matter(blocks, starts, book)
    chapters = _assign_chapters(blocks, starts, book)
    kept_words = sum(len(block.text.split()) for _, block in blocks.kept())
    if len(chapters) == 1 and kept_words > LONG_CHAPTER_WORDS:
        diagnostics.warn(
            "No chapter headings were found, so the book is one chapter. Put lines such as "
            "'Chapter 1' in it, or fill in the chapter column that `rhapsode script` writes."
        )
    _warn_of_gaps(chapters, diagnostics)
    stops = dict(pairwise([*chapters, len(blocks)]))
    lines = _lines(blocks, chapters, book)
    for start, pairs in groupby(lines, lambda pair: pair[0]):
        opening = (block for _, block in blocks.kept(start, stops[start]))
        has_heading = any(block.level for block, _ in zip(opening, range(10), strict=False))
        yield Chapter(chapters[start], (line for _, line in pairs), has_heading=has_heading)
    if book.left_out:
        diagnostics.warn(book.summary(kept_words))


def _warn_of_gaps(chapters: ChapterStarts, diagnostics: Diagnostics) -> None:
    numberings = (parse_heading_number(title) for title in chapters.values())
    numbers = [numbering.number for numbering in numberings if numbering and numbering.is_chapter]
    if gaps := [_between(a, b) for a, b in pairwise(numbers) if b > a + 1]:
        diagnostics.attend(
            "chapter_gap",
            f"No heading was found for chapter {', '.join(gaps[:20])}. "
            "If the book has it, it is read as part of the chapter before.",
        )


def _between(before: int, after: int) -> str:
    return str(before + 1) if after == before + 2 else f"{before + 1} to {after - 1}"


def _assign_chapters(blocks: Blocks, starts: ChapterStarts, book: Book) -> ChapterStarts:
    """Give every block a chapter. Headings alone, such as a part's title, open the next."""
    chapters: ChapterStarts = {}
    waiting: int | None = None
    previous = None
    for start, stop in pairwise([*sorted({0, *starts}), len(blocks)]):
        waiting = start if waiting is None else waiting
        has_body = any(has_words(b.text) and not b.level for _, b in blocks.kept(start, stop))
        is_opening = start not in starts and stop < len(blocks)
        if is_opening and blocks.words(start, stop) <= MAX_OPENING_WORDS:
            continue
        if has_body or (not chapters and stop == len(blocks)):
            title = starts.get(start, book.title or "")[:TITLE_CHARACTERS].strip()
            title = title or (f"Chapter {len(chapters) + 1}" if start in starts else "")
            # In a CSV, only a new title starts a chapter.
            if previous is not None and is_same_title(title, previous):
                title = f"{title} ({len(chapters) + 1})"
            chapters[waiting], previous, waiting = title, title, None
    return chapters or {0: ""}


def _lines(blocks: Blocks, chapters: ChapterStarts, book: Book) -> Iterator[tuple[int, Line]]:
    """Yield each line with its chapter's start. Scene breaks count only inside a chapter."""
    rows = count(FIRST_ROW)
    row, start, has_begun, scene_break = next(rows), 0, False, None
    for index, block in enumerate(blocks):
        if index in chapters:
            start, has_begun, scene_break = index, False, None
        is_spoken = block.left_out is None and has_words(block.text)
        if is_spoken and scene_break:
            yield start, Line(scene_break, row)
            row, scene_break = next(rows), None
        _list_omissions(block, row, book.left_out)
        if is_spoken:
            pause = HEADING_PAUSE_SECONDS if block.level else None
            line = Line(block.spoken_text, row, block.speaker, marked_words=_marked_words(block))
            yield start, replace(line, pause_seconds=pause)
            row, has_begun = next(rows), True
        elif block.left_out is None and has_begun:
            scene_break = scene_break or block.text


def _marked_words(block: Block) -> tuple[MarkedWord, ...]:
    """Drop the italics of a heading or of a whole paragraph, which set no word off."""
    return tuple(
        word
        for word in block.marked_words
        if word.ipa != EMPHASIS or not (block.level or block.words <= len(word.written.split()))
    )


def _list_omissions(block: Block, row: int, left_out: list[LeftOut]) -> None:
    if block.left_out and has_words(block.text):
        left_out.append(LeftOut(kind=block.left_out, text=block.text, row=row))
    left_out += [LeftOut(kind=kind, text=text, row=row) for kind, text in block.omissions]
    if len(left_out) > MAX_LEFT_OUT:
        raise past_limit(
            f"More than {MAX_LEFT_OUT:,} notes, page numbers and the like are left out by row "
            f"{row:,}. Split the book."
        )
