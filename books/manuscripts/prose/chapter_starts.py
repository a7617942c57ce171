"""Finds where chapters start in a book that has no table of contents to say so."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise
from statistics import median

from books.manuscripts.prose.blocks import (
    LARGER,
    OPENING_QUOTES,
    Block,
    Blocks,
    ChapterStarts,
    Look,
    Outline,
)
from books.manuscripts.prose.headings import (
    MAX_TITLE_CHARACTERS,
    HeadingNumber,
    is_unnumbered_chapter,
    join_heading_lines,
    parse_heading_number,
)
from books.manuscripts.titles import ends_sentence, match_key, reads_as_sentence
from models.text.cleaning import has_words

MAX_LOOKS = 10
MIN_CHAPTER_WORDS = 100  # Headings known only by their look need this median length.
MIN_SHARE_IN_SEQUENCE = 0.7

HeadingNumbers = dict[int, HeadingNumber]


def find_chapter_starts(blocks: Blocks, listed: Collection[str]) -> ChapterStarts:
    """Find the chapters. `listed` has the match keys of the book's own contents list."""
    body = body_look(blocks)
    outline = {index: (block.level, block.text) for index, block in blocks.kept() if block.level}
    starts = starts_at_chapter_level(outline)
    if starts and body is None:
        return starts
    short = {i: b for i, b in blocks.kept() if _may_be_heading(b) or _is_prominent(b, body)}
    numberings = {i: each for i in short if (each := parse_heading_number(short[i].text))}
    prominent = {i: block for i, block in short.items() if _is_prominent(block, body)}
    level = max((outline[index][0] for index in starts), default=1)
    if starts:
        # An author may give some chapters a heading style, and format the others by hand.
        found = [i for i, each in numberings.items() if each.is_chapter and i not in outline]
    else:
        found = _by_wording_or_look(blocks, short, numberings, prominent, listed)
    found += _looking_alike(blocks, {*starts, *found}, prominent)
    for index in found:
        blocks[index] = replace(short[index], level=level)
    may_be_title = {*outline, *prominent} if starts else None
    starts = dict(sorted((starts | {index: short[index].text for index in found}).items()))
    _add_titles_from_below(blocks, starts, may_be_title)
    return starts


def starts_at_chapter_level(outline: Outline) -> ChapterStarts:
    """Use the highest level of heading that is neither the book's title nor its parts."""
    levels = sorted({level for level, _ in outline.values()})
    for level in levels:
        numberings = [parse_heading_number(title) for at, title in outline.values() if at == level]
        has_chapters = any(each and each.is_chapter for each in numberings)
        are_parts = any(each and each.is_part for each in numberings)
        if has_chapters or (len(numberings) > 1 and (level == levels[-1] or not are_parts)):
            return {index: title for index, (at, title) in sorted(outline.items()) if at <= level}
    return {}


def body_look(blocks: Blocks) -> Look | None:
    """Return the look of most of the text, or None if its format has no looks."""
    characters: Counter[Look | None] = Counter()
    for _, block in blocks.kept():
        if block.look is None and not characters:
            return None
        characters[block.look] += len(block.text)
    return max(characters, key=characters.__getitem__, default=None)


def _by_wording_or_look(
    blocks: Blocks,
    short: dict[int, Block],
    numberings: HeadingNumbers,
    prominent: dict[int, Block],
    listed: Collection[str],
) -> list[int]:
    parts = [index for index, numbering in numberings.items() if numbering.is_part]
    numbered = _numbered(numberings)
    looked = _by_look(blocks, {i: block for i, block in prominent.items() if i not in parts})
    # Bare numbers under titles in larger print are the sections of stories.
    beside_looked = {index + offset for index in looked for offset in (-1, 0)}
    is_sure = any(numberings[i].is_chapter or i in beside_looked for i in numbered)
    found = (numbered if is_sure else looked or numbered) or _unnumbered(
        blocks, short, listed, numberings
    )
    found += parts if found or len(parts) > 1 else []
    return found + [index for index, block in short.items() if is_unnumbered_chapter(block.text)]


def _is_prominent(block: Block, body: Look | None) -> bool:
    look = block.look
    if not (look and body and has_words(block.text)) or block.role not in (None, "title"):
        return False
    if look.points > LARGER * body.points:
        return len(block.text) <= MAX_TITLE_CHARACTERS
    is_marked = look.is_bold > body.is_bold or look.is_centred > body.is_centred
    return is_marked and _may_be_heading(block) and not reads_as_sentence(block.text)


def _by_look(blocks: Blocks, prominent: dict[int, Block]) -> list[int]:
    """Return the headings of the most prominent look that is used like a chapter's."""
    by_look: dict[Look, list[int]] = defaultdict(list)
    for index, block in prominent.items():
        is_second_line = index - 1 in prominent and prominent[index - 1].look == block.look
        if block.look and not is_second_line and _opens_text(blocks, index, prominent):
            by_look[block.look].append(index)
    for look in sorted(by_look, reverse=True)[:MAX_LOOKS]:
        found = by_look[look]
        # The names of a play's speakers come again and again.
        are_distinct = 2 * len({match_key(prominent[index].text) for index in found}) > len(found)
        if len(found) > 1 and are_distinct:
            opens_book = blocks.words(0, found[0]) <= MIN_CHAPTER_WORDS
            begin_pages = all(prominent[index].stands_apart for index in found[1:])
            if opens_book or begin_pages or _are_long_enough(blocks, found):
                return found
    return []


def _opens_text(blocks: Blocks, index: int, prominent: Collection[int]) -> bool:
    """Tell whether ordinary text follows, before a new page does, unlike on a title page."""
    for after, block in _after(blocks, index):
        if after not in prominent:
            return True
        if block.stands_apart:
            break
    return False


def _looking_alike(blocks: Blocks, starts: set[int], prominent: dict[int, Block]) -> list[int]:
    """Return the other lines that look like most of the chapters' headings, and open some text."""
    looks = Counter(prominent[index].look for index in starts if index in prominent)
    look, count = looks.most_common(1)[0] if looks else (None, 0)
    # A line that is only bold or centred may be a sign or a letter's heading.
    sizes = {block.look.points for i in starts for _, block in _after(blocks, i) if block.look}
    is_larger = look is not None and look.points > LARGER * min(sizes, default=look.points)
    return [
        index
        for index, block in prominent.items()
        if 2 * count > len(starts) and block.look == look and not block.level
        if (is_larger or block.stands_apart) and starts.isdisjoint((index - 1, index))
        if _opens_text(blocks, index, prominent)
    ]


def _are_long_enough(blocks: Blocks, found: list[int]) -> bool:
    lengths = [blocks.words(a, b) for a, b in pairwise([*found, len(blocks)])]
    return median(lengths) >= MIN_CHAPTER_WORDS


def _may_be_heading(block: Block) -> bool:
    """Rule out dialogue, but allow the long chapter summaries of old books."""
    if not block.is_short or block.role == "cell":
        return (numbering := parse_heading_number(block.text)) is not None and numbering.is_chapter
    if block.role == "book-title":
        return False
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
        if len(found) > 1 and _are_long_enough(blocks, found):
            return found
    return []


def _after(blocks: Blocks, index: int) -> list[tuple[int, Block]]:
    return list(blocks.kept(index + 1, min(index + 4, len(blocks))))


def _is_title(text: str, max_characters: int = 80) -> bool:
    return (
        2 < len(text) < max_characters
        and text.lstrip("_*")[:1].isupper()
        and (not ends_sentence(text) or (_is_in_capitals(text) and text[-1] in ".?!"))
    )


def _is_in_capitals(text: str) -> bool:
    """Allow for a name or two in italics, which keep their small letters."""
    return sum(map(str.isupper, text)) > 3 * sum(map(str.islower, text))


def _add_titles_from_below(
    blocks: Blocks, starts: ChapterStarts, candidates: Collection[int] | None
) -> None:
    """Join `CHAPTER I` to a title in the next block, if most chapters have one."""
    numberings = {index: parse_heading_number(title) for index, title in starts.items()}
    bare = [i for i, each in numberings.items() if each and not each.title and not each.is_part]
    # A block that is the whole of its chapter is no title.
    titles = {i: blocks[i + 1] for i in bare if i + 2 not in starts and i + 2 < len(blocks)}
    titles = {index: block for index, block in titles.items() if _is_title_below(block)}
    titles = {i: block for i, block in titles.items() if candidates is None or i + 1 in candidates}
    if 2 * len(titles) > len(bare):
        for index, block in titles.items():
            starts[index] = join_heading_lines([starts[index], block.text])
            starts.pop(index + 1, None)
            blocks[index + 1] = replace(block, level=blocks[index].level + 1)


def _is_title_below(block: Block) -> bool:
    if block.left_out or not _is_title(block.text, MAX_TITLE_CHARACTERS):
        return False
    numbering = parse_heading_number(block.text)
    return block.text[-1] not in ",;" and not (numbering and block.is_short)
