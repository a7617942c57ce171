"""Finds the unmarked parts of a book that nobody reads aloud, such as its contents list."""

import re
from dataclasses import replace
from itertools import islice

from books.manuscripts.book import Book
from books.manuscripts.prose.blocks import (
    OPENING_QUOTES,
    Block,
    Blocks,
    OmissionKind,
    unwrap,
)
from books.manuscripts.prose.headings import (
    LEADING_NUMERAL,
    MAX_TITLE_CHARACTERS,
    is_contents_heading,
    parse_heading_number,
)
from books.manuscripts.titles import ends_sentence, match_key

MIN_ENTRIES = 3  # A contents list with no heading has at least this many.
FRONT_WORDS = 3000

GUTENBERG_START = re.compile(
    r"\*{3} ?START OF (THE|THIS) (COPYRIGHTED )?PROJECT GUTENBERG|\*END\* ?THE SMALL PRINT", re.I
)
GUTENBERG_END = re.compile(
    r"\*{3} ?END OF (THE|THIS) (COPYRIGHTED )?PROJECT GUTENBERG"
    r"|End of (the |this )?Project Gutenberg(['’]s| E-?(book|text))",
    re.I,
)
_CREDIT = re.compile(
    r"(this )?(e-?(text|book) (was )?)?(produced|prepared|transcribed) (by|from) ", re.I
)
_HEADER_FIELD = re.compile(
    r"\b(Title|Author|Language): (.{1,300}?)(?= [A-Z][a-z]+(?: [a-z]+| Date){0,2}: |$)"
)

_PAGE_REFERENCE = re.compile(r"[\s.…·]\d{1,4}$")

MAX_BRACKETED_PARAGRAPHS = 12

_BRACKETED: dict[OmissionKind, re.Pattern[str]] = {
    "page-numbers": re.compile(r"\[(?:Pg|Page)\.? ?[\divxlc]{1,6}\]", re.I),
    "pictures": re.compile(r"\[Illustration\b(?:[^\[\]]++|\[[^\[\]]*+\])*+\]"),
}
_OPENING = re.compile(r"\[(Illustration|Footnote)\b")
_NOTE = re.compile(r"\[Footnote ?(\w{0,3}):.*\]$|\[(\d{1,3}|[A-Z])\] ")
_NOTE_MARKER = re.compile(r"(?<=\S)\[(\d{1,3}|[A-Z])\]")


def leave_out_gutenberg(blocks: Blocks, book: Book) -> None:
    """Leave out each Gutenberg header and licence, and read the details there."""
    outside: int | None = 0
    has_ended = False
    for index, block in enumerate(blocks):
        if outside is not None and GUTENBERG_START.search(block.text):
            for header in (blocks[i].text for i in range(outside, index + 1)):
                book.add_details(_HEADER_FIELD.findall(header[:5000]))
            after, first = next(blocks.kept(index + 1), (index, block))
            has_credit = _CREDIT.match(first.text) and first.words < 80
            blocks.leave_out(outside, (after if has_credit else index) + 1, "gutenberg")
            outside, has_ended = None, False
        elif not has_ended and GUTENBERG_END.match(block.text):
            outside, has_ended = index, True
    if has_ended and outside is not None:
        blocks.leave_out(outside, len(blocks), "gutenberg")


def leave_out_contents(blocks: Blocks) -> set[str]:
    """Leave out lists of links or of later headings, and return their titles' match keys."""
    last_uses = {
        name: index
        for index, block in blocks.kept()
        if _is_entry(block)
        for name in _entry_keys(block)
    }
    titles: set[str] = set()
    scanned = words = 0
    for index, block in blocks.kept():
        words += block.words
        is_headed = is_contents_heading(block.text)
        # Further in, numbered lines that come again are a refrain or a recipe.
        is_numbered = words < FRONT_WORDS and parse_heading_number(block.text)
        if index < scanned or not (is_headed or is_numbered or block.role == "link"):
            continue
        if is_headed and index + 1 < len(blocks) and blocks[index + 1].left_out == "contents":
            blocks.leave_out(index, index + 1, "contents")
            continue
        entries, scanned = _read_entries(blocks, index + is_headed, is_headed, last_uses)
        # `Part I`, `Chapter I` and `I` in a row are headings.
        numbers = {
            numbering.number if (numbering := parse_heading_number(blocks[i].text)) else -i
            for i in entries
        }
        if len(numbers) >= (1 if is_headed else MIN_ENTRIES):
            titles.update(name for each in entries for name in _entry_keys(blocks[each]))
            blocks.leave_out(index, entries[-1] + 1, "contents")
    return titles


def _read_entries(
    blocks: Blocks, start: int, is_headed: bool, last_uses: dict[str, int]
) -> tuple[list[int], int]:
    """Return the entries that lead to a heading, and the index at which the list ends."""
    entries: list[int] = []
    seen: set[str] = set()
    run: list[tuple[int, set[str], bool]] = []
    for index, block in blocks.kept(start):
        names = _entry_keys(block) if _is_entry(block) else set()
        is_link = block.role == "link"
        recurs = any(last_uses.get(name, 0) > index for name in names)
        if not (is_link or (names and (is_headed or parse_heading_number(block.text)))):
            break
        is_heading = names & seen and (not recurs or block.look != blocks[run[-1][0]].look)
        if not is_link and (block.level or is_heading):
            break
        run.append((index, names, is_link))
        seen |= names
    end = run[-1][0] + 1 if run else start
    for index, names, is_link in run:
        if is_link or any(last_uses.get(name, 0) >= end for name in names):
            entries.append(index)
    return (entries if 2 * len(entries) >= len(run) else []), end


def _is_entry(block: Block) -> bool:
    if len(block.text) > MAX_TITLE_CHARACTERS or block.text[0] in OPENING_QUOTES:
        return False
    return (
        block.words < 10 or not ends_sentence(block.text) or bool(parse_heading_number(block.text))
    )


def _entry_keys(block: Block) -> set[str]:
    """Return the keys that an entry of the contents shares with its heading."""
    numbering = parse_heading_number(block.text)
    title = numbering.title if numbering else block.text
    names = {match_key(title), match_key(_PAGE_REFERENCE.sub("", title))}
    if numbering and (numbering.is_chapter or numbering.is_part or not numbering.title):
        names.add(f"{numbering.word} {numbering.number}")
    if not (numbering and (numbering.is_chapter or numbering.is_part)):
        # A page number may pass for a heading's, and a numeral may have no full stop.
        unpaged = _PAGE_REFERENCE.sub("", block.text)
        numeral = LEADING_NUMERAL.match(unpaged)
        names.add(match_key(unpaged[numeral.end() :] if numeral else unpaged))
    return names - {""}


def leave_out_transcriber_notes(blocks: Blocks) -> None:
    """Leave out `[Pg 7]`, `[Illustration]`, and each `[1]` together with its note."""
    for index, block in blocks.kept():
        if _OPENING.match(block.text):
            _join_bracketed_paragraphs(blocks, index)
    bracketed = [index for index, block in blocks.kept() if "[" in block.text]
    markers = {name for i in bracketed for name in _NOTE_MARKER.findall(blocks[i].text)}
    notes = set()
    for index in bracketed:
        note = _NOTE.match(blocks[index].text)
        if note and (note[2] is None or note[2] in markers):
            notes.add(note[1] or note[2])
            blocks.leave_out(index, index + 1, "notes")
    for index in bracketed:
        block = blocks[index]
        text, omissions = block.text, list(block.omissions)
        for kind, pattern in _BRACKETED.items():
            omissions += [(kind, found) for found in pattern.findall(text)]
            text = pattern.sub("", text)
        omissions += [("note-markers", m[0]) for m in _NOTE_MARKER.finditer(text) if m[1] in notes]
        text = _NOTE_MARKER.sub(lambda match: "" if match[1] in notes else match[0], text)
        blocks[index] = replace(block, text=unwrap(text), omissions=tuple(omissions))


def _join_bracketed_paragraphs(blocks: Blocks, start: int) -> None:
    depth, inside = 0, []
    for index, block in islice(blocks.kept(start), MAX_BRACKETED_PARAGRAPHS):
        inside.append((index, block))
        depth += block.text.count("[") - block.text.count("]")
        if depth <= 0:
            break
    if depth or len(inside) == 1 or not block.text.endswith("]"):
        return
    texts = [block.text for _, block in inside]
    for index, block in inside[1:]:
        blocks[index] = replace(block, text="")
    # A chapter's heading may be part of its picture.
    if (
        (numbering := parse_heading_number(texts[-1]))
        and numbering.is_chapter
        and "[Illustration" in texts[0]
    ):
        blocks[index], texts[-1] = replace(block, text=texts[-1][:-1]), "]"
    blocks[start] = replace(blocks[start], text=" ".join(texts))
