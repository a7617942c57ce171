"""What a dry run shows."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import click

from books.formatting import counted, duration
from rhapsode.cli.terminal import warn

if TYPE_CHECKING:
    from rhapsode.answers import Script
    from rhapsode_schema.responses import GuessedReading

LISTED_ROWS = 100
TITLE_CHARACTERS = 60


def print_script(script: "Script", *, as_json: bool, with_phonemes: bool = False) -> None:
    if with_phonemes and not as_json:
        click.echo("\n".join(_lines_in_ipa(script)))
    click.echo(script.model_dump_json(indent=2) if as_json else "\n".join(_summary(script)))
    for warning in script.warnings:
        warn(warning)


def _lines_in_ipa(script: "Script") -> Iterator[str]:
    for chapter in script.chapters:
        for line in chapter.lines:
            yield f"Row {line.row}: {_printable(line.text)}"
            takes_text = f"(given as text) {line.spoken}"
            yield f"  {_printable(takes_text if line.phonemes is None else line.phonemes)}"
    yield ""


def _summary(script: "Script") -> Iterator[str]:
    if script.title:
        yield shown(script.title) + (f", by {shown(script.author)}" if script.author else "")
        yield ""
    yield "Chapters"
    yield from _table(
        "><>>",
        [
            (
                str(chapter.number),
                shown(chapter.title) or "(no title)",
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
            (shown(part.speaker or "(no speaker)"), part.voice, counted(part.lines, "line"))
            for part in script.cast
        ],
    )
    if script.unknown_names:
        yield "Unknown names, which a --lexicon can fix. `rhapsode names` lists them all"
        yield from _table(
            "<>", [(each.name, counted(each.count, "time")) for each in script.unknown_names]
        )
    if script.close_guesses:
        yield "Close guesses between a word's readings"
        yield from _table("<<<<", [_close_guess(each) for each in script.close_guesses])
    yield (
        f"About {duration(script.estimated_seconds)} of audio in "
        f"{counted(script.segments, 'segment')}, of which {script.cached_segments:,} "
        f"{'is' if script.cached_segments == 1 else 'are'} cached."
    )
    if script.render_seconds:
        yield f"Generating the rest would take about {duration(script.render_seconds)}."


def _close_guess(guess: "GuessedReading") -> tuple[str, ...]:
    start = max(0, guess.offset - TITLE_CHARACTERS // 2)
    others = " or ".join(f"/{each.ipa}/" for each in guess.others)
    context = "…" * bool(start) + guess.sentence[start:]
    return f"Row {guess.row}", guess.word, f"/{guess.chosen.ipa}/, not {others}", shown(context)


def _table(alignments: str, rows: Sequence[Sequence[str]]) -> Iterator[str]:
    listed = rows[:LISTED_ROWS]
    widths = [max(map(len, column)) for column in zip(*listed, strict=True)]
    for row in listed:
        cells = zip(row, alignments, widths, strict=True)
        yield "  " + "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells)
    if len(rows) > len(listed):
        yield f"  and {len(rows) - len(listed):,} more, which --json lists"
    yield ""


def _printable(text: str) -> str:
    """A terminal would obey the control characters in a manuscript."""
    return "".join(character if character.isprintable() else " " for character in text)


def shown(text: str) -> str:
    text = _printable(text)
    return text if len(text) <= TITLE_CHARACTERS else f"{text[: TITLE_CHARACTERS - 1]}…"
