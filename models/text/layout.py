"""Finds the paragraphs of a text, and within them lines of verse and Markdown's blocks."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from models.text.cleaning import CLOSERS, ends_with_stop, raw_paragraphs, unwrap
from models.text.segmentation import Boundary, Piece
from models.text.tracked_text import TrackedText

LINE_BREAK = "  \n"  # It is Markdown's, and ends a line of verse.
LONGEST_VERSE_LINE = 80

_HEADING = r"#{1,6} (?=\S)"
_ITEM = r"(?:[-*+•] |[0-9]{1,2}[.)] )(?=\S)"
_OPENS_BLOCK = re.compile(rf"\s*(?:(?P<heading>{_HEADING})|{_ITEM})")
_BLOCK_MARK = re.compile(
    rf"^(?:{_HEADING}|(?:> ?)+(?=[^\W\d]|[\"“‘])|(?:[*•]|\+(?! \d)) (?:\[[ x]\] )?(?=\w))"
)
_LINK = re.compile(
    r"!?\[([^\[\]]{0,300})\]\((?!/[^/()]*/\))"
    r"(?:[a-z]+:|[#/.]|[\w-]+[./])(?:[^\s()]|\([^\s()]{0,100}\)){0,2000}(?: \"[^\"]{0,200}\")?\)"
)
_FENCE = re.compile(r"```[a-z+]{1,20}(?= )")
_ENDS_CLAUSE = re.compile(rf"[,;，、；،][{CLOSERS}_* ]*$")
_BREAKS_OFF = re.compile(rf"(?:[:：—–]|--)[{CLOSERS}_* ]*$")
_ENDS_IN_FULL_STOP = re.compile(rf"[.。][{CLOSERS}_* ]*$")


def blocks(text: str) -> Iterator[Piece]:
    """Yield each paragraph, heading, list item or line of verse, on one line."""
    for paragraph in raw_paragraphs(text):
        if "\n" not in paragraph.strip() and "\u2028" not in paragraph:
            pieces = [Piece(paragraph, "paragraph")]
        else:
            pieces = _split(paragraph.strip().replace("\u2028", LINE_BREAK))
        yield from (Piece(line, piece.ends) for piece in pieces if (line := unwrap(piece.text)))


def is_verse(lines: Sequence[str], wrapped_at: int = 0) -> bool:
    """Tell lines that their author ended from lines that were wrapped at the margin.

    `wrapped_at` is the width of the text's prose, if that is known.
    """
    lines = [line.strip() for line in lines]
    width = max(wrapped_at, *map(len, lines))
    if len(lines) < 2 or max(map(len, lines)) > LONGEST_VERSE_LINE or not all(lines):
        return False
    # Wrapping would have put the next word on the same line, if there was room for it.
    early = sum(len(f"{line} {after.split()[0]}") <= width - 5 for line, after in pairwise(lines))
    capitals = sum(line.lstrip("\"'“‘(_")[:1].isupper() for line in lines)
    if wrapped_at:
        return 3 * early >= 2 * (len(lines) - 1) and (len(lines) > 2 or capitals == 2)
    return len(lines) > 2 and (capitals == len(lines) or 2 * early > len(lines) - 1)


def remove_markdown(tracked: TrackedText) -> None:
    """Keep a link's text, and drop its address and the marks that open a block."""
    if tracked.text[0] in "#>*+•":
        tracked.rewrite(_BLOCK_MARK, "")
    if "](" in tracked.text:
        # The ends are removed apart, so that the link's text keeps its place in the source.
        links = _LINK.finditer(tracked.text)
        tracked.replace(
            (*span, "")
            for link in links
            for span in ((link.start(), link.start(1)), (link.end(1), link.end()))
        )
    if "```" in tracked.text:
        tracked.rewrite(_FENCE, "")


def ending_before(text: str, following: str) -> Boundary:
    """Return the boundary after a row, which may end in the middle of a sentence."""
    text, first = text[-20:], re.search(r"[^\W_]", following)
    goes_on = first is not None and first[0].islower()
    if first and _ENDS_CLAUSE.search(text):
        return "clause"
    if first and _BREAKS_OFF.search(text):
        return "clause" if goes_on else "sentence"
    if goes_on and not _ENDS_IN_FULL_STOP.search(text):
        return "sentence" if ends_with_stop(text) else "clause"
    return "paragraph"


def _split(paragraph: str) -> list[Piece]:
    lines = paragraph.replace("\r\n", "\n").split("\n")
    openers = [_OPENS_BLOCK.match(line) for line in lines]
    if sum(map(bool, openers)) > 1 or any(each and each["heading"] for each in openers):
        texts: list[list[str]] = []
        for line, opener, earlier in zip(lines, openers, [None, *openers], strict=False):
            if opener or not texts or (earlier and earlier["heading"]):
                texts.append([])
            texts[-1].append(line)
        return [Piece("\n".join(text), "paragraph") for text in texts]
    if all(line.endswith("  ") for line in lines[:-1]) or is_verse(lines):
        *others, last = lines
        ends = (Piece(line, "sentence" if ends_with_stop(line) else "line") for line in others)
        return [*ends, Piece(last, "paragraph")]
    return [Piece(paragraph, "paragraph")]
