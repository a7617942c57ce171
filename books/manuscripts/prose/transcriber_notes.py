"""Finds what transcribers put in square brackets: page numbers, pictures and notes."""

import re
from dataclasses import replace
from itertools import islice

from books.manuscripts.prose.blocks import Blocks, OmissionKind, unwrap
from books.manuscripts.prose.headings import parse_heading_number

MAX_BRACKETED_PARAGRAPHS = 12

_BRACKETED: dict[OmissionKind, re.Pattern[str]] = {
    "page-numbers": re.compile(r"\[(?:Pg|Page)\.? ?[\divxlc]{1,6}\]", re.I),
    "pictures": re.compile(r"\[Illustration\b(?:[^\[\]]++|\[[^\[\]]*+\])*+\]"),
}
_OPENING = re.compile(r"\[(Illustration|Footnote)\b")
_NOTE = re.compile(r"\[Footnote ?(\w{0,3}):.*\]$|\[(\d{1,3}|[A-Z])\] ")
_NOTE_MARKER = re.compile(r"(?<=\S)\[(\d{1,3}|[A-Z])\]")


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
