"""The command that starts a book's lexicon."""

import csv
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from books.formatting import counted
from books.manuscripts.tables.formula_escaping import escape_formula
from rhapsode.cli import options
from rhapsode.cli.terminal import note, warn
from rhapsode_schema.options import BookOptions, ReadingOptions

# The guess is not under `ipa`, where it would win over a respelling that is typed beside it.
COLUMNS = ("word", "respelling", "ipa", "guessed_ipa", "count", "example")


@click.command()
@click.argument("file", type=options.EXISTING_FILE)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The lexicon to write, as CSV.",
)
@options.of(BookOptions, "model", "voice", "language", "lexicon", "stored_lexicon")
@options.of(ReadingOptions)
@options.service
def names(file: Path, output: Path, server: str | None, config: Path | None, **book: Any) -> None:
    """Write the words that the voice would have to guess, as a lexicon to fill in.

    Where guessed_ipa is wrong, type a respelling or IPA. Then give the file to render --lexicon.
    """
    from rhapsode.cli.connection import connect
    from rhapsode.cli.manuscripts import named_clips

    if output.suffix.lower() != ".csv":
        raise click.BadParameter("name a .csv file.", param_hint="-o")
    if output.is_file() and _holds_work(output):
        raise click.BadParameter(
            f"{click.format_filename(output)} exists, and what was typed in it would be lost. Name "
            "another file. With this one as --lexicon, only the words that it lacks are listed.",
            param_hint="-o",
        )
    options.check_writable(output.parent)
    with connect(server, config) as client:
        script = client.preview_book(file, names=True, clips=named_clips(file, book), **book)
    output.parent.mkdir(parents=True, exist_ok=True)
    # Without the byte order mark, Excel would take it for a code page.
    with output.open("w", encoding="utf-8-sig", newline="") as lexicon:
        writer = csv.writer(lexicon)
        writer.writerow(COLUMNS)
        writer.writerows(
            (each.word, "", "", each.guessed_ipa, each.count, escape_formula(each.example))
            for each in script.unknown_words
        )
    for warning in script.warnings:
        warn(warning)
    words = counted(len(script.unknown_words), "word")
    note(f"Wrote {words} to {click.format_filename(output.absolute())}.")


def _holds_work(path: Path) -> bool:
    """Tell whether a file is anything but a lexicon in which nothing is filled in."""
    from books.errors import InvalidRequestError
    from books.lexicons import read_lexicon
    from models.text.script import Diagnostics

    with suppress(InvalidRequestError):
        return bool(read_lexicon(path.read_bytes(), Diagnostics()))
    return path.stat().st_size > 0
