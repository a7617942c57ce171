"""Separates a PDF page's text from its page number, running heads and footnotes."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise, takewhile
from typing import Any

from books.manuscripts.prose.blocks import LARGER, OmissionKind
from books.manuscripts.prose.headings import parse_heading_number
from books.manuscripts.titles import ends_sentence
from models.text.english.dictionary import is_word

EDGE_LINES = 3  # Only so many lines at the top and at the bottom of a page can be furniture.
MIN_SHARE_REPEATED = 0.6

_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬆ": "st"})
_PAGE_NUMBER = re.compile(
    r"\W{0,3}(?:(?i:page|p\.) )?(\d{1,4}|[ivxlc]{1,7})(?: ?(?:of|/) ?\d+)?\W{0,3}"
)
_NOTE_START = re.compile(r"\d{1,3}|[*†‡§]+")


@dataclass(frozen=True)
class PrintedLine:
    """Holds a line of a page. Lengths are in points, and `baseline` counts up from the bottom."""

    runs: tuple[tuple[str, bool], ...]  # Each is some text, and whether it is raised.
    left: float
    right: float
    baseline: float
    points: float
    is_bold: bool
    is_turned: bool  # It runs across or along the page's other text, as a watermark does.
    has_tabbed_number: bool  # It ends with a number that is set apart, as in a list of contents.

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.runs)

    @property
    def width(self) -> float:
        return self.right - self.left


Page = list[PrintedLine]


def read_page(records: list[dict[str, Any]]) -> Page:
    """Make lines of the extractor's pieces, which may be a drop capital or a raised number."""
    angles: Counter[int] = Counter()
    for record in records:
        angles[record["degrees"]] += len(record["text"])
    usual = max(angles, key=angles.__getitem__, default=0)
    page: Page = []
    for record in records:
        edges = [0, *(edge for span in record["raised"] for edge in span), None]
        texts = (record["text"][a:b] for a, b in pairwise(edges))
        runs = tuple((_readable(text), at % 2 == 1) for at, text in enumerate(texts))
        sizes = (record[name] for name in ("left", "right", "baseline", "points"))
        left, right, baseline, points = (each if math.isfinite(each) else 0.0 for each in sizes)
        flags = record["is_bold"], record["degrees"] != usual, record["has_tabbed_number"]
        line = PrintedLine(runs, left, right, baseline, points, *flags)
        if page and (joined := _joined(page[-1], line)):
            page[-1] = joined
        else:
            page.append(line)
    return page


def _readable(text: str) -> str:
    """Spell out ligatures, and pair up the halves of characters that PDFium gives as UTF-16."""
    return text.translate(_LIGATURES).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _joined(first: PrintedLine, second: PrintedLine) -> PrintedLine | None:
    size, rise = max(first.points, second.points), second.baseline - first.baseline
    if first.is_turned or second.is_turned or len(first.runs) > 100:
        return None
    if abs(rise) < 1 and second.left > first.right + size and second.text.isdecimal():
        runs = *first.runs, (f" {second.text}", False)
        return replace(first, runs=runs, right=second.right, has_tabbed_number=True)
    if not -size < second.left - first.right < 1.5 * size:
        return None
    letter = first.text.lstrip("“‘\"'")
    if len(letter) == 1 and first.points > 1.5 * second.points and -1 < rise < size:
        is_own_word = letter in "AIO" and not is_word(letter + second.text.split()[0].strip(",."))
        runs = (first.text + " " * is_own_word, False), *second.runs
        return replace(second, runs=runs, left=first.left)
    if abs(rise) > 0.6 * size:
        return None
    if rise > size / 5 and second.points < first.points:
        return replace(first, runs=(*first.runs, (second.text, True)), right=second.right)
    gap = " " * (second.left - first.right > size / 8 and second.text[:1] not in ".,;:!?”’)")
    longer = max(first, second, key=lambda line: line.width)
    runs = *first.runs, (gap, False), *second.runs
    return replace(longer, runs=runs, left=first.left, right=second.right)


class Furniture:
    """Finds the heights at which most pages' lines are page numbers or come again and again."""

    def __init__(self, pages: Iterable[Page], points: float, width: float, pitch: float) -> None:
        """The measures are the body text's: its size, and its lines' width and spacing."""
        self._points, self._width, self._pitch = points, width, pitch
        self._note_runs_on = False
        lines: Counter[int] = Counter()
        keys: Counter[tuple[int, str]] = Counter()
        for page in pages:
            edges = self._candidates(page)
            if len(edges) == len(page):
                # A picture book has a line or two on a page, and may repeat them as a refrain.
                page = edges = [line for line in edges if self._key(line) == "#"]
            lines.update({_height(line) for line in page})
            keys.update({(_height(line), self._key(line)) for line in edges})
        repeated: Counter[int] = Counter()
        for (height, _), count in keys.items():
            repeated[height] += count * (count > 1)
        self._heights = {h for h, n in repeated.items() if n >= MIN_SHARE_REPEATED * lines[h]}
        self._keys = keys

    def split(self, page: Page) -> tuple[Page, list[tuple[OmissionKind, str]], Page]:
        """Return the body, the furniture and the footnotes. Call it with each page in order."""
        furniture = [line for line in self._candidates(page) if self._is_furniture(line, page)]
        taken = {*furniture}
        furniture += [line for line in page if line.is_turned]
        body = [line for line in page if line not in taken and not line.is_turned]
        notes = self._footnotes(body)
        omissions: list[tuple[OmissionKind, str]] = [
            ("page-numbers" if _PAGE_NUMBER.fullmatch(line.text) else "running-heads", line.text)
            for line in furniture
        ]
        taken = {*notes}
        markers = {start[0] for line in notes if (start := _NOTE_START.match(line.text))}
        omissions += [("note-markers", marker) for marker in sorted(markers & _raised(body))]
        return [_without(markers, x) for x in body if x not in taken], omissions, notes

    def _candidates(self, page: Page) -> Page:
        """Return the lines at the page's edges that a gap or their shape sets off from the body."""
        ordered = sorted((line for line in page if not line.is_turned), key=lambda x: -x.baseline)
        found: Page = []
        for side in (ordered, ordered[::-1]):
            edge = side[:EDGE_LINES]
            gaps = (abs(a.baseline - b.baseline) for a, b in pairwise(side[: EDGE_LINES + 1]))
            count = next((n for n, gap in enumerate(gaps, 1) if gap > 1.3 * self._pitch), 0)
            count = count or (len(side) <= EDGE_LINES or self._is_set_off(edge[0])) * 1
            found += [line for line in edge[:count] if line not in found]
        return found

    def _is_set_off(self, line: PrintedLine) -> bool:
        is_short = line.width < 0.8 * self._width and not ends_sentence(line.text)
        return is_short or line.points * LARGER < self._points

    def _key(self, line: PrintedLine) -> str:
        """Return what a repeat would share: the text without numbers, unless it is a heading."""
        numbering = parse_heading_number(line.text)
        is_heading = numbering and (numbering.is_chapter or numbering.is_part)
        has_page_number = numbering and numbering.title[-1:].isdecimal()
        if line.points > LARGER * self._points or (is_heading and not has_page_number):
            return line.text
        return "#" if _PAGE_NUMBER.fullmatch(line.text) else re.sub(r"\d+", "#", line.text)

    def _is_furniture(self, line: PrintedLine, page: Page) -> bool:
        key, height = self._key(line), _height(line)
        if height in self._heights:
            return self._keys[height, key] > 1 or line.points <= LARGER * self._points
        return key == "#" and len(page) > 1 and line.baseline == min(x.baseline for x in page)

    def _footnotes(self, body: Page) -> Page:
        """Return the small print at the page's foot, from the first note that has a marker."""
        upwards = sorted(body, key=lambda line: line.baseline)
        small = list(takewhile(lambda line: line.points * LARGER < self._points, upwards))[::-1]
        above = upwards[len(small) :]
        markers = _raised(above)
        starts = (_NOTE_START.match(line.text) for line in small)
        first = next((at for at, start in enumerate(starts) if start and start[0] in markers), None)
        notes = small if self._note_runs_on else [] if first is None else small[first:]
        self._note_runs_on = bool(notes) and not ends_sentence(notes[-1].text)
        return notes


def _raised(lines: Page) -> set[str]:
    return {text for line in lines for text, is_raised in line.runs if is_raised}


def _without(markers: set[str], line: PrintedLine) -> PrintedLine:
    runs = tuple(run for run in line.runs if not (run[1] and run[0] in markers))
    return replace(line, runs=runs) if len(runs) < len(line.runs) else line


def _height(line: PrintedLine) -> int:
    return round(line.baseline / 2)
