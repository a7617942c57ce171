"""Reads a PDF that has a text layer. `pdf_extractor` gets its lines, which `pdf_layout` joins."""

import json
import math
import re
import shutil
import signal
import subprocess
import sys
from bisect import bisect_left
from collections.abc import Collection, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from books.budget import SPLIT, Budget
from books.errors import InvalidRequestError, invalid_manuscript, past_limit
from books.manuscripts.archives import damaged
from books.manuscripts.book import Book
from books.manuscripts.formats.pdf_furniture import Page, read_page
from books.manuscripts.formats.pdf_layout import PageLayout
from books.manuscripts.formats.plain_text import Layout, add_lines
from books.manuscripts.prose.blocks import Block, Blocks, Outline
from books.manuscripts.prose.chapters import script_from_blocks
from books.manuscripts.prose.headings import MAX_HEADING_CHARACTERS
from books.manuscripts.spool import Spool
from books.manuscripts.titles import match_key
from configs import limits
from configs.limits import MB
from models.text.script import Diagnostics, Script
from rhapsode_schema.text import clean

MAX_SHARE_OF_PICTURES = 0.8
MAX_SHARE_UNREADABLE = 0.1
LISTED_PAGES = 20
NEARBY_BLOCKS = 60  # A bookmark leads to one of the first so many on its page.

_EXTRACTOR = Path(__file__).with_name("pdf_extractor.py")
_UNREADABLE = re.compile("[\0-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_SOURCE = "or send the document that it was made from."

Bookmark = tuple[int, str, int, float | None]  # It is a level, a title, a page and a height.


def read_pdf(
    file: IO[bytes], keep: Collection[str], book: Book, diagnostics: Diagnostics
) -> Script:
    with closing(Spool[Page]()) as pages, closing(Blocks(keep)) as blocks:
        with closing(_extract(file)) as records:
            document = next(records)
            _read_pages(records, pages, diagnostics)
        layout = PageLayout(pages)
        add_lines(blocks, layout.lines(), Layout(layout.characters_in_line))
        outline = _locate_bookmarks(document["outline"], blocks)
        yield from script_from_blocks(blocks, book, diagnostics, document["details"], outline)


def _extract(file: IO[bytes]) -> Generator[dict[str, Any], None, None]:
    """Yield the extractor's records. A larger file may take more time, up to a limit."""
    megabytes = file.seek(0, 2) / MB
    seconds = min(limits.MAX_PDF_SECONDS_PER_MB * (1 + megabytes), limits.MAX_PDF_SECONDS)
    arguments = limits.MAX_PDF_PAGES, math.ceil(seconds), limits.MAX_PDF_MEMORY_BYTES
    command = [sys.executable, "-P", str(_EXTRACTOR), *map(str, arguments)]
    with TemporaryFile() as copy:
        file.seek(0)
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        process = subprocess.Popen(
            command, stdin=copy, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
    with process:
        assert process.stdout is not None
        try:
            for line in iter(partial(process.stdout.readline, limits.MAX_PAGE_BYTES), b""):
                record = json.loads(line) if line.endswith(b"\n") else {"error": "resources"}
                if "error" in record:
                    raise _refusal(record["error"], seconds)
                yield record
            if (status := process.wait()) != 0:
                is_killed = status < 0 and status != -signal.SIGSEGV
                raise _refusal("resources" if is_killed else "damaged", seconds)
        finally:
            process.kill()


def _refusal(cause: str, seconds: float) -> InvalidRequestError:
    return {
        "password": invalid_manuscript("The PDF is locked with a password. Save it without one."),
        "copying": invalid_manuscript(
            f"The PDF is protected: its owner forbids copying its text. Ask for a copy that "
            f"allows it, {_SOURCE}"
        ),
        "pages": past_limit(f"The PDF has more than {limits.MAX_PDF_PAGES:,} pages. {SPLIT}"),
        "resources": past_limit(
            f"The PDF needs more than {math.ceil(seconds)} seconds or "
            f"{limits.MAX_PDF_MEMORY_BYTES // MB} MB of memory to read. Split it, {_SOURCE}"
        ),
        "damaged": damaged("it cannot be opened as a PDF"),
    }[cause]


def _read_pages(
    records: Iterator[dict[str, Any]], pages: Spool[Page], diagnostics: Diagnostics
) -> None:
    """Keep the pages, unless they are past a limit or their text is missing or unreadable."""
    lines = Budget(limits.MAX_LINES, "The PDF has more than {:,} lines", SPLIT)
    characters = Budget(limits.MAX_CHARACTERS, "The PDF has more than {:,} characters", SPLIT)
    pictures, unreadable = [], 0
    for number, record in enumerate(records, start=1):
        text = "".join(line["text"] for line in record["lines"])
        lines.spend(len(record["lines"]), f"page {number:,}")
        characters.spend(len(text), f"page {number:,}")
        unreadable += len(_UNREADABLE.findall(text))
        pictures += [number] * record["is_picture"]
        pages.append(read_page(record["lines"]))
    total = limits.MAX_CHARACTERS - characters.left
    if not total or len(pictures) > MAX_SHARE_OF_PICTURES * len(pages):
        raise invalid_manuscript(
            "The PDF has no text layer: its pages are scans or pictures. Run it through an OCR "
            f"program, {_SOURCE}"
        )
    if unreadable > MAX_SHARE_UNREADABLE * total:
        raise invalid_manuscript(
            "The PDF's fonts do not say which letters they draw, so its text cannot be read. Run "
            f"it through an OCR program, {_SOURCE}"
        )
    if pictures:
        listed = ", ".join(map(str, pictures[:LISTED_PAGES])) + ", …" * (
            len(pictures) > LISTED_PAGES
        )
        diagnostics.warn(
            f"These pages of the PDF are pictures, so any words on them are not read: {listed}."
        )


def _locate_bookmarks(bookmarks: list[Bookmark], blocks: Blocks) -> Outline:
    """Find the block that each bookmark leads to, and make it a heading if it has that title."""
    places = [(b.place, i) for i, b in enumerate(blocks) if b.place and b.text] if bookmarks else []
    outline: Outline = {}
    for level, title, page, top in bookmarks:
        first = bisect_left(places, page, key=lambda each: each[0][0])
        near = places[first : first + NEARBY_BLOCKS]
        below = [i for (at, y), i in near if at > page or top is None or y <= top + 2]
        on_page = [i for (at, _), i in near if at == page and i not in outline]
        headings = [i for i in on_page if _has_title(blocks[i], title)]
        index = next(iter([i for i in headings if i in below] or headings or below), None)
        if index is None or re.fullmatch(r"(?i)(page|slide) ?\d+|", title := clean(title)):
            continue
        if headings:
            blocks[index] = replace(blocks[index], level=level)
        outline.setdefault(index, (level, title))
    return outline


def _has_title(block: Block, title: str) -> bool:
    """Allow either to have a number, or a second line, that the other lacks."""
    if len(block.text) > MAX_HEADING_CHARACTERS:
        return False
    printed, listed = f"_{match_key(block.text)}_", f"_{match_key(title)}_"
    has_number = printed.endswith(listed) and len(printed) < len(listed) + 20
    return has_number or listed.startswith(printed)
