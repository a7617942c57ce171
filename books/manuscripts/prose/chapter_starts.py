"""Finds where chapters start in a book that has no table of contents to say so."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise
from statistics import median

from books.manuscripts.prose.blocks import OPENING_QUOTES, Block, Blocks, ChapterStarts
from books.manuscripts.prose.headings import (
    HeadingNumber,
    is_unnumbered_chapter,
    join_heading_lines,
    parse_heading_number,
)
from books.manuscripts.titles import ends_sentence, match_key, reads_as_sentence

MIN_CHAPTER_WORDS = 100  # Headings known only by their look need this median length.
MIN_SHARE_IN_SEQUENCE = 0.7

HeadingNumbers = dict[int, HeadingNumber]


def find_chapter_starts(blocks: Blocks, listed: Collection[str]) -> ChapterStarts:
    """Find the chapters. `listed` has the match keys of the book's own contents list."""
    return _by_level(blocks) or _by_wording(blocks, listed)


def _by_level(blocks: Blocks) -> ChapterStarts:
    """Use the highest heading level that is neither the book's title nor its parts."""
    headings = {index: block for index, block in blocks.kept() if block.level}
    levels = sorted({block.level for block in headings.values()})
    for level in levels:
        numberings = [
            parse_heading_number(each.text) for each in headings.values() if each.level == level
        ]
        has_chapters = any(numbering and numbering.is_chapter for numbering in numberings)
        are_parts = any(numbering and numbering.is_part for numbering in numberings)
        if has_chapters or (len(numberings) > 1 and (level == levels[-1] or not are_parts)):
            return {index: each.text for index, each in headings.items() if each.level <= level}
    return {}


def _by_wording(blocks: Blocks, listed: Collection[str]) -> ChapterStarts:
    short = {i: block for i, block in blocks.kept() if _may_be_heading(block)}
    numberings = {
        i: numbering
        for i, block in short.items()
        if (numbering := parse_heading_number(block.text))
    }
    parts = [index for index, numbering in numberings.items() if numbering.is_part]
    found = _numbered(numberings) or _unnumbered(blocks, short, listed, numberings)
    found += parts if found or len(parts) > 1 else []
    named = [index for index, block in short.items() if is_unnumbered_chapter(block.text)]
    starts = {index: short[index].text for index in sorted({*found, *named})}
    for index in starts:
        blocks[index] = replace(short[index], level=1)
    _add_titles_from_below(blocks, starts, short, numberings)
    return starts


def _may_be_heading(block: Block) -> bool:
    """Rule out dialogue, but allow the long chapter summaries of old books."""
    if not block.is_short:
        return (numbering := parse_heading_number(block.text)) is not None and numbering.is_chapter
    return block.text[0] not in OPENING_QUOTES and block.text[-1] not in ",;"


def _numbered(numberings: HeadingNumbers) -> list[int]:
    chapters = [index for index, numbering in numberings.items() if numbering.is_chapter]
    styles = Counter(
        _style(numbering) for numbering in numberings.values() if not numbering.is_part
    )
    runs = {
        style: run
        for style, times in styles.most_common(20)
        if len(run := _sequence(numberings, style)) >= max(2, MIN_SHARE_IN_SEQUENCE * times)
    }
    if chapters:
        # Some novels open with numbered letters before their first chapter.
        others = [r for (word, _), r in runs.items() if word and r[-1] < chapters[0]]
        return chapters + [index for run in others for index in run]
    # Of those that start first, a word before the number says most, and then a title after it.
    order = sorted(runs, key=lambda style: (runs[style][0], not style[0], not style[1]))
    return runs[order[0]] if order else []


def _style(numbering: HeadingNumber) -> tuple[str, bool]:
    return numbering.word, bool(numbering.title) and not numbering.word


def _sequence(numberings: HeadingNumbers, style: tuple[str, bool]) -> list[int]:
    """Return the headings that count upwards from one. Later ones may drop their word."""
    run: list[int] = []
    last, may_restart = 0, False
    own_numbers = {
        numbering.number for numbering in numberings.values() if _style(numbering) == style
    }
    for index, numbering in numberings.items():
        may_restart = may_restart or numbering.is_part
        neighbours = [numberings[i] for i in (index - 1, index + 1) if i in numberings]
        if reads_as_sentence(numbering.title) or _style(numbering) in map(_style, neighbours):
            continue  # It is an item of a list.
        if _style(numbering) == style:
            step = numbering.number - last  # One heading may be missing.
            fits = step == 1 or (step == 2 and last > 0) or (may_restart and numbering.number == 1)
        else:
            fits = (
                bool(run and numbering.title and numberings[run[-1]].title and not numbering.word)
                and numbering.number == last + 1
                and numbering.number not in own_numbers
            )
        if fits:
            run.append(index)
            last, may_restart = numbering.number, False
    return run


def _unnumbered(
    blocks: Blocks, short: dict[int, Block], listed: Collection[str], numberings: HeadingNumbers
) -> list[int]:
    first_uses = {match_key(block.text): index for index, block in reversed(short.items())}
    in_contents = sorted(first_uses[title] for title in listed if title in first_uses)
    if len(in_contents) > 1:
        return in_contents
    lines = {
        i: block for i, block in short.items() if i not in numberings and _is_title(block.text)
    }
    lines = {i: b for i, b in lines.items() if any(n.words > 8 for _, n in _after(blocks, i))}
    capitals = [index for index, block in lines.items() if block.text.isupper()]
    apart = [index for index, block in lines.items() if block.stands_apart]
    for found in (sorted({*capitals} & {*apart}), capitals, apart):
        lengths = [blocks.words(a, b) for a, b in pairwise([*found, len(blocks)])]
        if len(found) > 1 and median(lengths) >= MIN_CHAPTER_WORDS:
            return found
    return []


def _after(blocks: Blocks, index: int) -> list[tuple[int, Block]]:
    return list(blocks.kept(index + 1, min(index + 4, len(blocks))))


def _is_title(text: str) -> bool:
    return (
        2 < len(text) < 80
        and text.lstrip("_*")[:1].isupper()
        and (not ends_sentence(text) or (text.isupper() and text[-1] in ".?"))
    )


def _add_titles_from_below(
    blocks: Blocks, starts: ChapterStarts, short: dict[int, Block], numberings: HeadingNumbers
) -> None:
    """Join `CHAPTER I` to a title in the next block, if most chapters have one."""
    bare = [
        i
        for i in starts
        if i in numberings and not numberings[i].title and not numberings[i].is_part
    ]
    titled = [
        index
        for index in bare
        if index + 1 in short and index + 1 not in numberings and _is_title(short[index + 1].text)
        if index + 2 not in starts and index + 2 < len(blocks)  # Or it is the whole chapter.
    ]
    if 2 * len(titled) > len(bare):
        for index in titled:
            starts[index] = join_heading_lines([starts[index], short[index + 1].text])
            blocks[index + 1] = replace(short[index + 1], level=2)
