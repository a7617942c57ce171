"""Finds where chapters start in a book that has no table of contents to say so."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise
from statistics import median

from books.manuscripts.prose.blocks import OPENING_QUOTES, Block, Blocks, Starts
from books.manuscripts.prose.headings import (
    Label,
    is_unnumbered_chapter,
    joined_heading,
    read_label,
)
from books.manuscripts.titles import ends_sentence, key, reads_as_sentence

MIN_CHAPTER_WORDS = 100  # In the median, where nothing but their looks marks headings.
MIN_SHARE_IN_SEQUENCE = 0.7

Labels = dict[int, Label]


def find_starts(blocks: Blocks, listed: Collection[str]) -> Starts:
    """`listed` has the keys of the titles in the book's own contents list."""
    return _by_level(blocks) or _by_words(blocks, listed)


def _by_level(blocks: Blocks) -> Starts:
    """The highest level that is neither the book's title nor its parts."""
    headings = {index: block for index, block in blocks.kept() if block.level}
    levels = sorted({block.level for block in headings.values()})
    for level in levels:
        labels = [read_label(each.text) for each in headings.values() if each.level == level]
        has_chapters = any(label and label.is_chapter for label in labels)
        are_parts = any(label and label.is_part for label in labels)
        if has_chapters or (len(labels) > 1 and (level == levels[-1] or not are_parts)):
            return {index: each.text for index, each in headings.items() if each.level <= level}
    return {}


def _by_words(blocks: Blocks, listed: Collection[str]) -> Starts:
    short = {i: block for i, block in blocks.kept() if _may_be_heading(block)}
    labels = {i: label for i, block in short.items() if (label := read_label(block.text))}
    parts = [index for index, label in labels.items() if label.is_part]
    found = _numbered(labels) or _unnumbered(blocks, short, listed, labels)
    found += parts if found or len(parts) > 1 else []
    named = [index for index, block in short.items() if is_unnumbered_chapter(block.text)]
    starts = {index: short[index].text for index in sorted({*found, *named})}
    for index in starts:
        blocks[index] = replace(short[index], level=1)
    _add_titles_from_below(blocks, starts, short, labels)
    return starts


def _may_be_heading(block: Block) -> bool:
    """Most short blocks are dialogue. Old books sum up a chapter in its heading."""
    if not block.is_short:
        return (label := read_label(block.text)) is not None and label.is_chapter
    return block.text[0] not in OPENING_QUOTES and block.text[-1] not in ",;"


def _numbered(labels: Labels) -> list[int]:
    chapters = [index for index, label in labels.items() if label.is_chapter]
    styles = Counter(_style(label) for label in labels.values() if not label.is_part)
    runs = {
        style: run
        for style, times in styles.most_common(20)
        if len(run := _sequence(labels, style)) >= max(2, MIN_SHARE_IN_SEQUENCE * times)
    }
    if chapters:
        # Such as the letters that some novels open with.
        others = [r for (word, _), r in runs.items() if word and r[-1] < chapters[0]]
        return chapters + [index for run in others for index in run]
    # Of those that start first, a word before the number says most, and then a title after it.
    order = sorted(runs, key=lambda style: (runs[style][0], not style[0], not style[1]))
    return runs[order[0]] if order else []


def _style(label: Label) -> tuple[str, bool]:
    return label.word, bool(label.title) and not label.word


def _sequence(labels: Labels, style: tuple[str, bool]) -> list[int]:
    """Headings that count upwards from one. They may lose their word on the way."""
    run: list[int] = []
    last, may_restart = 0, False
    own_numbers = {label.number for label in labels.values() if _style(label) == style}
    for index, label in labels.items():
        may_restart = may_restart or label.is_part
        neighbours = [labels[i] for i in (index - 1, index + 1) if i in labels]
        if reads_as_sentence(label.title) or _style(label) in map(_style, neighbours):
            continue  # It is an item of a list.
        if _style(label) == style:
            step = label.number - last  # One heading may be missing.
            fits = step == 1 or (step == 2 and last > 0) or (may_restart and label.number == 1)
        else:
            fits = (
                bool(run and label.title and labels[run[-1]].title and not label.word)
                and label.number == last + 1
                and label.number not in own_numbers
            )
        if fits:
            run.append(index)
            last, may_restart = label.number, False
    return run


def _unnumbered(
    blocks: Blocks, short: dict[int, Block], listed: Collection[str], labels: Labels
) -> list[int]:
    first_uses = {key(block.text): index for index, block in reversed(short.items())}
    in_contents = sorted(first_uses[title] for title in listed if title in first_uses)
    if len(in_contents) > 1:
        return in_contents
    lines = {i: block for i, block in short.items() if i not in labels and _is_title(block.text)}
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
    blocks: Blocks, starts: Starts, short: dict[int, Block], labels: Labels
) -> None:
    """As in `CHAPTER I`, a blank line and `The Storm`, if that is the book's habit."""
    bare = [i for i in starts if i in labels and not labels[i].title and not labels[i].is_part]
    titled = [
        index
        for index in bare
        if index + 1 in short and index + 1 not in labels and _is_title(short[index + 1].text)
        if index + 2 not in starts and index + 2 < len(blocks)  # Else it is the whole chapter.
    ]
    if 2 * len(titled) > len(bare):
        for index in titled:
            starts[index] = joined_heading([starts[index], short[index + 1].text])
            blocks[index + 1] = replace(short[index + 1], level=2)
