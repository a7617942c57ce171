"""The commands that make speech."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from books.formatting import counted
from configs.importing import quick_imports
from rhapsode.cli import options
from rhapsode.cli.dry_run import print_script
from rhapsode.cli.terminal import note
from rhapsode_schema.options import BookOptions, ChapterFormat, SpeechOptions

if TYPE_CHECKING:
    from rhapsode.answers import Job

CHARACTERS_PER_WORKER = 300  # Less is said before another worker has started.
TELEPHONE_FORMATS = ("mulaw", "alaw")
FORMATS = [name for name in get_args(ChapterFormat) if name not in TELEPHONE_FORMATS]


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the audio.",
)
@options.of(BookOptions)
@click.option("--dry-run", is_flag=True, help="Check the book and show its script. Make no audio.")
@click.option("--phonemes", is_flag=True, help="Do a dry run that shows each line in IPA.")
@options.as_json
@options.workers
@options.service
def render(
    file: Path,
    output: Path | None,
    dry_run: bool,
    phonemes: bool,
    as_json: bool,
    workers: int | None,
    server: str | None,
    config: Path | None,
    **book: Any,
) -> None:
    """Render a book, as a file for each chapter or as one M4B or EPUB.

    It may be DOCX, ODT, EPUB, PDF, HTML, Markdown, text, CSV, XLSX, SRT or WebVTT.

    Ctrl-C parks the job, and the same command carries on from there.
    """
    with quick_imports():
        from rhapsode.cli.connection import connect
        from rhapsode.cli.manuscripts import named_clips

    given = options.typed(book)
    if dry_run or phonemes:
        given["clips"] = named_clips(file, book)
        with connect(server, config) as client:
            script = client.preview_book(file, phonemes=phonemes, **given)
        print_script(script, as_json=as_json, with_phonemes=phonemes)
        return
    if output is None:
        raise click.UsageError("Name a folder for the audio with -o, or use --dry-run.")
    options.check_writable(output)
    with connect(server, config, workers, job=book) as client:
        from rhapsode.cli.downloads import (
            conclude,
            download_report,
            in_folder,
            run_job,
            warn_of_leftovers,
        )

        with quick_imports():
            given["clips"] = named_clips(file, book)  # Only now, while the workers start.

        def park(job: "Job") -> None:
            progress = client.park(job.id).progress
            note(
                f"Parked at {progress.done:,} of {counted(progress.total, 'segment')}. "
                "Give the same command again to carry on."
            )

        job = run_job(client, lambda: client.submit_book(file, **given), in_folder(output), park)
        download_report(client, job, output)
    if not book["chapters"]:
        warn_of_leftovers(output, job)
    conclude(job, output, as_json=as_json)


@click.command()
@click.argument("text", type=options.TEXT)
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write. Its extension sets the format.",
)
@click.option(
    "--format",
    "response_format",
    type=click.Choice(TELEPHONE_FORMATS),
    help="Write a WAV for telephone systems, at 8 kHz.",
)
@options.of(SpeechOptions)
@options.as_json
@options.service
def say(
    text: str, output: Path, as_json: bool, server: str | None, config: Path | None, **speech: Any
) -> None:
    """Say one text. With - for TEXT, it is read from standard input."""
    with quick_imports():
        from rhapsode.cli.connection import connect

    extension = output.suffix.lower().removeprefix(".")
    if extension not in (allowed := ["wav"] if speech["response_format"] else FORMATS):
        raise click.BadParameter(f"end the name with .{' or .'.join(allowed)}.", param_hint="-o")
    speech["response_format"] = speech["response_format"] or extension
    options.check_writable(output.parent)
    if text == "-":
        piped = sys.stdin.buffer.read().decode(errors="surrogateescape")
        text = options.TEXT.convert(piped, None, None)
    at_most = 1 + len(text) // CHARACTERS_PER_WORKER
    with connect(server, config, None, at_most, speech) as client:
        from rhapsode.cli.downloads import conclude, run_job

        job = run_job(
            client,
            lambda: client.submit(text, **speech),
            lambda _: output,
            lambda job: client.cancel(job.id),
        )
    conclude(job, output, as_json=as_json)
