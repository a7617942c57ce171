"""What a dry run shows."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import click

from books.formatting import counted, duration
from rhapsode.cli.terminal import warn

if TYPE_CHECKING:
    from rhapsode.answers import Script

LISTED_ROWS = 100
TITLE_CHARACTERS = 60


def print_script(script: "Script", *, as_json: bool) -> None:
    click.echo(script.model_dump_json(indent=2) if as_json else "\n".join(_summary(script)))
    for warning in script.warnings:
        warn(warning)


def _summary(script: "Script") -> Iterator[str]:
    if script.title:
        yield _shown(script.title) + (f", by {_shown(script.author)}" if script.author else "")
        yield ""
    yield "Chapters"
    yield from _table(
        "><>>",
        [
            (
                str(chapter.number),
                _shown(chapter.title) or "(no title)",
                counted(len(chapter.lines), "line"),
                duration(chapter.estimated_seconds),
            )
            for chapter in script.chapters
        ],
    )
    yield "Cast"
    yield from _table(
        "<<>",
        [
            (_shown(part.speaker or "(no speaker)"), part.voice, counted(part.lines, "line"))
            for part in script.cast
        ],
    )
    if script.unknown_names:
        yield "Unknown names, which a --lexicon can fix"
        yield from _table(
            "<>", [(each.name, counted(each.count, "time")) for each in script.unknown_names]
        )
    yield (
        f"About {duration(script.estimated_seconds)} of audio in "
        f"{counted(script.segments, 'segment')}, of which {script.cached_segments:,} "
        f"{'is' if script.cached_segments == 1 else 'are'} cached."
    )
    if script.render_seconds:
        yield f"Generating the rest would take about {duration(script.render_seconds)}."


def _table(alignments: str, rows: Sequence[Sequence[str]]) -> Iterator[str]:
    listed = rows[:LISTED_ROWS]
    widths = [max(map(len, column)) for column in zip(*listed, strict=True)]
    for row in listed:
        cells = zip(row, alignments, widths, strict=True)
        yield "  " + "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells)
    if len(rows) > len(listed):
        yield f"  and {len(rows) - len(listed):,} more, which --json lists"
    yield ""


def _shown(text: str) -> str:
    """A terminal would obey the control characters in a manuscript."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= TITLE_CHARACTERS else f"{text[: TITLE_CHARACTERS - 1]}…"
