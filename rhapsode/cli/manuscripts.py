"""What the command line does with a manuscript itself, where its files are."""

import os
import uuid
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from books.formatting import counted
from books.manuscripts.reader import ReadOptions
from rhapsode.cli import options
from rhapsode.cli.terminal import note, warn
from rhapsode_schema.options import BookOptions, ReadingOptions

if TYPE_CHECKING:
    from books.errors import InvalidRequestError

# A book from a stranger must not be able to have any other file sent away.
AUDIO_SUFFIXES = (
    ".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".aif", ".aiff", ".webm",
    ".wma", ".caf",
)  # fmt: skip


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The CSV to write.",
)
@options.of(ReadingOptions)
@click.option("--speakers", is_flag=True, help="Give each quotation a row, with who says it.")
@click.option(
    "--cast-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The characters, for --speakers. If there is no such file, it is written.",
)
@options.of(BookOptions, "language", "model", "voice")
@options.config
def script(file: Path, output: Path, config: Path | None, **reading: Any) -> None:
    """Write a book as a CSV, to be cast and edited in a spreadsheet and then rendered.

    With --speakers it also writes a cast file, with voices that go with --model and --voice.
    """
    from books.errors import InvalidRequestError, invalid_manuscript
    from books.manuscripts.reader import read_manuscript
    from books.manuscripts.tables.csv_writer import write_csv
    from books.manuscripts.transforms import picked
    from models.text.script import Diagnostics
    from rhapsode.cli.speakers import SpeakerScript

    if output.suffix.lower() != ".csv" or (output.exists() and output.samefile(file)):
        raise click.BadParameter("name a .csv file that is not the book itself.", param_hint="-o")
    if not file.is_file():
        raise click.BadParameter("save the book as a file first.", param_hint="FILE")
    speakers = SpeakerScript.of(output, config, reading)
    options.check_writable(output.parent)
    output.parent.mkdir(parents=True, exist_ok=True)
    diagnostics, partial = Diagnostics(), output.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with (
            file.open("rb") as source,
            read_manuscript(source, file.name, _reading(reading), diagnostics) as manuscript,
            # Without the byte order mark, Excel would take it for a code page.
            partial.open("w", encoding="utf-8-sig", newline="") as csv,
        ):
            chapters = speakers.find(manuscript, diagnostics) if speakers else manuscript
            rows = write_csv(picked(chapters, reading["chapters"]), csv, diagnostics)
        if diagnostics.errors or not rows:
            has = (
                counted(diagnostics.error_count, "error")
                if diagnostics.errors
                else "no words to say"
            )
            raise invalid_manuscript(
                f"The file has {has}. Nothing was written.", diagnostics.errors
            )
        partial.replace(output)
    except InvalidRequestError as error:
        raise click.ClickException(_explain(error)) from error
    finally:
        partial.unlink(missing_ok=True)
    for warning in diagnostics.warnings:
        warn(warning)
    note(f"Wrote {counted(rows, 'row')} to {click.format_filename(output.absolute())}.")
    if speakers:
        speakers.finish()


def named_clips(file: Path, book: Mapping[str, Any]) -> dict[str, Path]:
    """Return the audio files that a table's rows name. The service reports any errors."""
    from books.errors import InvalidRequestError
    from books.manuscripts.reader import read_if_table
    from models.text.script import Diagnostics

    if not file.is_file():
        return {}  # A pipe can be read only once.
    names: set[str | None] = set()
    with file.open("rb") as source, suppress(InvalidRequestError):
        for chapter in read_if_table(source, file.name, _reading(book), Diagnostics()):
            names.update(line.ref_audio for line in chapter.lines)
    paths = {name: file.parent / name.replace("\\", "/") for name in sorted(filter(None, names))}
    return {name: path for name, path in paths.items() if _is_audio_file(path)}


def _is_audio_file(path: Path) -> bool:
    # Unlike `Path.is_file`, this answers for a name that is too long, as a data URI is.
    return os.path.isfile(path) and path.resolve().suffix.lower() in AUDIO_SUFFIXES  # noqa: PTH113


def _reading(given: Mapping[str, Any]) -> ReadOptions:
    columns = {name.strip().lower(): header.strip() for name, header in given["column"].items()}
    return ReadOptions(columns, given["sheet"], given["encoding"], given["chapters"], given["keep"])


def _explain(error: "InvalidRequestError") -> str:
    from rhapsode.answers import Error, RowError

    rows = [RowError(**vars(each)) for each in error.faults]
    return str(Error(message=str(error), type="invalid_request_error", errors=rows))
