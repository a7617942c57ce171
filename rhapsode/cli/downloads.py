"""Follows a job to its end, and saves its files as they finish."""

import re
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import get_args

import click

from books.formatting import counted, duration
from rhapsode.answers import Job, Output
from rhapsode.cli.progress import JobBar
from rhapsode.cli.terminal import handle_interrupts, note, warn
from rhapsode.client import Client
from rhapsode.errors import ApiError, RhapsodeError, UnreachableError
from rhapsode_schema.options import ChapterFormat

POLL_SECONDS = 1
REPORT_NAME = "report.csv"
REPORT_HEADER = '\ufeff"row","chapter","status",'.encode()
SHEET_NAME = "metadata.csv"
SHEET_HEADER = '\ufeff"field","value","length"'.encode()
_CHAPTER_FILE = rf"\d{{2,}}(-.*)?\.({'|'.join(get_args(ChapterFormat))}|m4a|srt|vtt)"

Placer = Callable[[Output], Path]


def in_folder(folder: Path) -> Placer:
    return lambda output: folder / Path(output.name).name


def follow(client: Client, job: Job, place: Placer) -> Job:
    saved: dict[str, str] = {}  # This maps each file's name to its hash.
    warned: set[str] = set()

    def save(outputs: Iterable[Output]) -> None:
        for output in outputs:
            if saved.get(output.name) != output.sha256:
                client.download_output(job, output, place(output))
                saved[output.name] = output.sha256

    version = 0
    with closing(JobBar()) as display:
        while True:
            for warning in job.warnings:
                if warning not in warned:
                    warn(warning)
            warned.update(job.warnings)
            display.show(job)
            try:
                if job.has_ended:
                    save(job.outputs)
                    return job
                if job.outputs_version != version:
                    # A bound book's chapters are kept only if the book cannot be bound.
                    new = client.outputs(job.id, since=version)
                    save(output for output in new if not output.is_part)
                    version = job.outputs_version
            except RhapsodeError as error:
                # A correction may have withdrawn or replaced the file since it was listed.
                if isinstance(error, UnreachableError) or not _has_changed(client, job):
                    raise
            job = client.poll(job.id, wait=POLL_SECONDS)


def run_job(
    client: Client,
    submit: Callable[[], Job],
    place: Placer,
    on_interrupt: Callable[[Job], object],
) -> Job:
    """Submit and follow. After Ctrl-C the job is never left running with nobody to collect it."""
    job = None
    try:
        with _defer_interrupt():
            job = submit()
        return follow(client, job, place)
    except KeyboardInterrupt:
        if job is not None:
            with suppress(RhapsodeError):  # It may just have ended.
                on_interrupt(job)
        raise


def download_report(client: Client, job: Job, folder: Path) -> None:
    """Save a book's report, and its metadata sheet if the book is complete."""
    if job.kind != "book":
        return
    saved = [client.download_report(job.id, _own_path(folder / REPORT_NAME, REPORT_HEADER, job))]
    if job.status == "succeeded":
        try:
            sheet = _own_path(folder / SHEET_NAME, SHEET_HEADER, job)
            saved.append(client.download_metadata_sheet(job.id, sheet))
        except ApiError as error:
            if error.status != 404:  # An older service has no sheet.
                raise
    # A lost file that was made again gives the job a new version, but the same files.
    if _has_changed(client, job) and _hashes(client.job(job.id)) != _hashes(job):
        for path in saved:
            path.unlink()
        raise RhapsodeError(
            "The book was changed while it was being saved, so its files may be out of date. "
            f"Save it again with `rhapsode jobs download {job.id} -o FOLDER`."
        )


def _own_path(path: Path, header: bytes, job: Job) -> Path:
    """Overwrite an earlier table, but never a user's own file, which may be the manuscript."""
    if not path.exists():
        return path
    with path.open("rb") as file:
        if file.read(len(header)) == header:
            return path
    other = path.with_stem(f"{path.stem}-{job.id}")
    warn(f"{path.name} is not as Rhapsode wrote it, so the new one is {other.name}.")
    return other


def conclude(job: Job, where: Path, *, as_json: bool) -> None:
    """Say what was made, and exit with an error unless it was everything."""
    if as_json:
        click.echo(job.model_dump_json(indent=2))
    if job.reference and job.reference.transcript and not job.reference.cache_hit:
        note(f"The voice was cloned with the transcript: {job.reference.transcript}")
    if job.outputs:
        seconds = sum(output.seconds for output in _narration_in(job))
        generated = job.progress.done - job.progress.cached
        note(
            f"Saved {counted(len(job.outputs), 'file')}, {duration(seconds)} of audio, "
            f"to {click.format_filename(where.absolute())} "
            f"({counted(generated, 'segment')} generated, {job.progress.cached:,} from the cache)."
        )
    if limits := [limit for output in job.outputs for limit in output.limits]:
        is_met = all(limit.passed for limit in limits)
        note(f"The audio {'meets' if is_met else 'does not meet all'} the technical limits.")
    if job.attention and job.status == "succeeded":
        codes = ", ".join(reason.code for reason in job.attention)
        warn(f"Check the audio before you use it: {codes}. See `rhapsode jobs show {job.id}`.")
    job.raise_for_status()


def warn_of_leftovers(folder: Path, job: Job) -> None:
    """A chapter that was renamed, removed or failed leaves its old file looking current."""
    current = {output.name for output in job.outputs}
    names = sorted(path.name for path in folder.glob("*") if path.name not in current)
    if leftovers := [name for name in names if re.fullmatch(_CHAPTER_FILE, name)]:
        shown = ", ".join(map(repr, leftovers[:5])) + ", …" * (len(leftovers) > 5)
        warn(f"The folder also holds {shown}, which this run did not make. Remove what is stale.")


def _narration_in(job: Job) -> list[Output]:
    """Return the files whose lengths add up to the job's, without its subtitles and sample."""
    return [
        output
        for output in job.outputs
        if (output.is_audio or output.name.endswith(".epub"))
        and not output.name.startswith("retail-sample.")
    ]


def _hashes(job: Job) -> dict[str, str]:
    return {output.name: output.sha256 for output in job.outputs}


def _has_changed(client: Client, job: Job) -> bool:
    return client.job(job.id, outputs=False).outputs_version != job.outputs_version


@contextmanager
def _defer_interrupt() -> Iterator[None]:
    """Hold back the first Ctrl-C until the block ends. A second one gets through."""
    interrupted = False

    def remember(*_details: object) -> None:
        nonlocal interrupted
        interrupted = True
        handle_interrupts(signal.default_int_handler)

    handle_interrupts(remember)
    try:
        yield
    finally:
        handle_interrupts(signal.default_int_handler)
    if interrupted:
        raise KeyboardInterrupt
