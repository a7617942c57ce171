"""Groups a PDF's lines into paragraphs by their gaps, indents, lengths and fonts."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from statistics import median, mode

from books.manuscripts.formats.pdf_furniture import Furniture, Page, PrintedLine
from books.manuscripts.formats.word_processor import Font, ParagraphBuilder
from books.manuscripts.prose.blocks import LARGER, Block, OmissionKind
from books.manuscripts.prose.headings import join_heading_lines
from books.manuscripts.spool import Spool
from books.manuscripts.titles import ends_sentence

SAMPLE_PAGES = 200
MAX_HEADING_LINES = 5
MAX_VOCABULARY = 200_000

_WORD = re.compile(r"[^\W\d_]{1,40}(?:-[^\W\d_]{1,40})?")
_BROKEN_WORD = re.compile(r"([^\W\d_]+)[-\u00ad\u2010]$")
_CONTENTS_ENTRY = re.compile(r"(?:[.·…] ?){4}\s*(?:\d{1,4}|[ivxlc]{1,7})$")
_BULLET = re.compile("[•▪●◦■\uf0a7\uf0b7]")


class PageLayout:
    def __init__(self, pages: Spool[Page]) -> None:
        self._pages = pages
        step = len(pages) // SAMPLE_PAGES | 1  # An odd step meets both left and right pages.
        sample = {index: pages[index][:200] for index in range(0, len(pages), step)}
        sizes: Counter[float] = Counter()
        for line in (line for page in sample.values() for line in page):
            sizes[line.points] += len(line.text)
        self._points = max(sizes, key=sizes.__getitem__, default=0) or 1
        body = {i: [x for x in page if x.points == self._points] for i, page in sample.items()}
        lines = [line for page in body.values() for line in page]
        self._width = _near_maximum(line.width for line in lines)
        self.characters_in_line = round(_near_maximum(len(line.text) for line in lines))
        self._margins = [
            mode([round(x.left) for i in body if i % 2 == side for x in body[i]] or [0])
            for side in (0, 1)
        ]
        indents = [
            round(above.left - below.left)
            for page in body.values()
            for first, above, below in zip(page, page[1:], page[2:], strict=False)
            if ends_sentence(first.text) and self._runs_on(above)
        ]
        # This is the indent of a paragraph's first line, or 0 if few have one.
        first_lines = [indent for indent in indents if indent > 0]
        self._indent = mode(first_lines) if 4 * len(first_lines) > len(indents) else 0
        self._bottom = min((line.baseline for line in lines), default=0)
        gaps = [
            gap
            for page in body.values()
            for above, below in pairwise(page)
            if self._runs_on(above) and (gap := above.baseline - below.baseline) > 0
        ]
        self._spacing = median(gaps) / self._points if gaps else 1.2
        self._vocabulary = _vocabulary(pages)

    def lines(self) -> Iterator[Block]:
        """Yield the lines to be spoken, with a blank one after each paragraph."""
        pitch = self._spacing * self._points
        furniture = Furniture(self._pages, self._points, self._width, pitch)
        paragraph: list[PrintedLine] = []
        opening = Block("")
        omissions: list[tuple[OmissionKind, str]] = []
        notes: list[str] = []
        for number, page in enumerate(self._pages):
            body, page_omissions, page_notes = furniture.split(page)
            for at, line in enumerate(body):
                above = paragraph[-1] if paragraph else None
                gap = above.baseline - line.baseline if above and at else None
                is_new_page = not at and (not above or above.baseline > self._bottom + 6 * pitch)
                if above is None or self._is_break(above, line, gap, number, is_new_page):
                    yield from self._paragraph(paragraph, replace(opening, omissions=(*omissions,)))
                    yield from (Block(note, left_out="notes") for note in notes)
                    paragraph, omissions, notes = [], [], []
                    opening = Block(
                        "",
                        stands_apart=is_new_page or (gap or 0) > 2.6 * pitch,
                        place=(number, line.baseline),
                    )
                paragraph.append(line)
            omissions += page_omissions
            notes += ["\n".join(line.text for line in page_notes)] if page_notes else []
        yield from self._paragraph(paragraph, replace(opening, omissions=(*omissions,)))
        yield from (Block(note, left_out="notes") for note in notes)

    def _is_break(
        self, above: PrintedLine, line: PrintedLine, gap: float | None, page: int, is_new_page: bool
    ) -> bool:
        """Tell whether the line begins a paragraph. `gap` is None at the top of a page."""
        size = max(above.points, line.points, 1)
        lines_apart = gap / (self._spacing * size) if gap and gap > 0 else None
        if above.has_tabbed_number or _CONTENTS_ENTRY.search(above.text[-40:]):
            return True
        is_finished = ends_sentence(_unmarked(above))
        if line.text[:1].islower() and not is_finished:
            return (lines_apart or 0) > 1.6 and not self._runs_on(above)
        is_resized = size > LARGER * min(above.points, line.points)
        if is_resized or (lines_apart or 0) > 1.15 or _BULLET.match(line.text):
            return True
        if size > LARGER * self._points:
            return lines_apart is None  # A heading's lines may have any length.
        if self._runs_on(above):
            return False
        margin = self._margins[page % 2]
        is_indented = line.left > (above.left if lines_apart else margin) + size / 2
        has_usual_indent = self._indent > 0 and abs(line.left - margin - self._indent) < 2
        if is_indented or has_usual_indent or line.is_bold != above.is_bold or is_new_page:
            return True
        # A line that had room for the next word is the last of its paragraph.
        next_word = line.width * len(line.text.partition(" ")[0]) / max(1, len(line.text))
        fill = (above.right - self._left_edge(above) + next_word) / self._width
        if is_finished:
            return fill < 0.87 or (lines_apart is None and line.width < self._width / 2)
        return fill < 0.6 and not above.text.endswith("-")

    def _left_edge(self, line: PrintedLine) -> float:
        """Return the margin if the line is only indented from it, and else its own start."""
        indents = (line.left - margin for margin in self._margins)
        return line.left - min((each for each in indents if -1 < each < self._width / 4), default=0)

    def _runs_on(self, line: PrintedLine) -> bool:
        return line.width > 0.8 * self._width and not ends_sentence(_unmarked(line))

    def _paragraph(self, lines: list[PrintedLine], opening: Block) -> Iterator[Block]:
        builder = ParagraphBuilder()
        for line in lines:
            for text, is_raised in line.runs:
                builder.add(text, Font(line.points, line.is_bold, is_raised))
            builder.add("\n", Font())
        page = opening.place[0] if opening.place else 0
        is_centred = bool(lines) and all(self._is_centred(line, page) for line in lines[-2:])
        built = builder.block(is_centred=is_centred)
        block = replace(opening, look=built.look, omissions=built.omissions + opening.omissions)
        texts = self._closing_hyphens(built.text.split("\n"))
        if lines and _CONTENTS_ENTRY.search(built.text[-40:]):
            block = replace(block, left_out="contents")
        elif lines and lines[0].points > LARGER * self._points and len(lines) <= MAX_HEADING_LINES:
            texts = [join_heading_lines(texts)]
        for text in texts:
            yield replace(block, text=text)
            block = replace(block, omissions=(), stands_apart=False)
        yield Block("")

    def _is_centred(self, line: PrintedLine, page: int) -> bool:
        indent = line.left - self._margins[page % 2]
        return (
            indent > 3.5 * self._points
            and abs(2 * indent + line.width - self._width) < 4 * self._points
        )

    def _closing_hyphens(self, texts: list[str]) -> list[str]:
        """Finish each broken word on its own line, spelled as the book spells it elsewhere."""
        for at in range(len(texts) - 1):
            above, (word, _, rest) = texts[at], texts[at + 1].partition(" ")
            start, end = _BROKEN_WORD.search(above[-40:]), re.match(r"[^\W\d_]+", word)
            if start and end and f"{start[1]}-{end[0]}".lower() in self._vocabulary:
                texts[at : at + 2] = above + word, rest
            elif start and end and f"{start[1]}{end[0]}".lower() in self._vocabulary:
                texts[at : at + 2] = above[:-1] + word, rest
            elif re.search(r"\S[—–]$", above[-2:]):
                texts[at : at + 2] = above + word, rest
        return [text for text in texts if text.strip()] or [""]


def _unmarked(line: PrintedLine) -> str:
    return "".join(text for text, is_raised in line.runs if not is_raised).rstrip()


def _near_maximum(values: Iterable[float]) -> float:
    ordered = sorted(values) or [1]
    return max(ordered[len(ordered) * 9 // 10], 1)


def _vocabulary(pages: Iterable[Page]) -> set[str]:
    words: set[str] = set()
    for page in pages:
        if len(words) < MAX_VOCABULARY:
            words.update(_WORD.findall("\n".join(line.text for line in page).lower()))
    return words
