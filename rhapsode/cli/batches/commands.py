"""The commands that send, follow and control batches."""

from collections.abc import Callable
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from books.formatting import percent
from rhapsode.cli import options
from rhapsode.cli.dry_run import shown
from rhapsode.cli.groups import Subcommands, connect
from rhapsode.cli.terminal import note, print_list, warn
from rhapsode.errors import RhapsodeError
from rhapsode_schema.options import BookOptions

if TYPE_CHECKING:
    from rhapsode.answers import Batch, Job
    from rhapsode.client import Client

_FOLDER = click.Path(file_okay=False, path_type=Path)
_LISTED_JOBS = 50


@click.group(cls=Subcommands)
def batch() -> None:
    """Render many books at once. By itself, it lists the batches."""


def _about_a_batch(function: Callable[..., None]) -> click.Command:
    with_options = options.as_json(options.service(function))
    return batch.command()(click.argument("batch_id", metavar="ID")(with_options))


@batch.command()
@click.argument("source", metavar="MANIFEST|FOLDER", type=click.Path(exists=True, path_type=Path))
@click.option("--wait", is_flag=True, help="Stay until every book has ended.")
@click.option("-o", "--output", type=_FOLDER, help="Wait, and save each book in a folder there.")
@click.option("--new", "is_new", is_flag=True, help="Start a new batch, and continue no other.")
@click.option("--dry-run", is_flag=True, help="Check the manifest and list its books. Send none.")
@options.of(BookOptions)
@options.as_json
@options.workers
@options.service
def submit(
    source: Path,
    wait: bool,
    output: Path | None,
    is_new: bool,
    dry_run: bool,
    as_json: bool,
    workers: int | None,
    server: str | None,
    config: Path | None,
    **flags: Any,
) -> None:
    """Send every book that a manifest lists, or that lies in a folder, as one batch.

    A manifest is a CSV or XLSX table with a column `file`. Any option below may be another
    column, and a cell then replaces what is given here. --title and --webhook-url are the
    batch's own.

    The same command again sends only the books that are missing or have changed.
    """
    from models.text.script import Diagnostics
    from rhapsode.cli.batches import submission, uploads
    from rhapsode.cli.batches.checks import check_books, check_voices, with_stored_lexicons

    if flags["project"]:
        message = "each book has its own. Name it in the manifest's project column."
        raise click.BadParameter(message, param_hint="--project")
    if output is not None:
        options.check_writable(output)
    wait = (wait or output is not None) and not dry_run
    given, diagnostics = submission.options_given(flags), Diagnostics()
    listed = submission.list_books(source, given, diagnostics)
    books = check_books(listed, source if source.is_dir() else source.parent, diagnostics)
    starts_workers = wait and not diagnostics.errors
    with connect(workers if starts_workers else 0, server=server, config=config) as client:
        try:
            check_voices(client, listed, diagnostics)
        except RhapsodeError:
            submission.stop_at_errors(source, books, diagnostics)
            raise
        submission.stop_at_errors(source, books, diagnostics)
        if dry_run:
            submission.print_books(books, as_json=as_json)
            return
        books = with_stored_lexicons(client, books)
        command = submission.command_digest(source, given)
        details = submission.batch_details(source, given)
        upload = uploads.plan_upload(client, command, books, details, is_new=is_new)
        try:
            sent = uploads.send(client, upload, waits_for_quota=wait)
        except (KeyboardInterrupt, RhapsodeError, OSError):
            submission.report_upload(upload, books)
            note("Give the same command again to send the rest.")
            raise
        submission.report_upload(upload, books)
        if wait:
            sent = _collect(client, sent.id, output, is_local=server is None)
    _print(sent, as_json=as_json)
    if not wait:
        _say_what_is_next(sent, is_local=server is None)
    submission.stop_if_refused(upload)
    if wait:
        _stop_unless_succeeded(sent)


@batch.command("list")
@click.option("--limit", type=click.IntRange(min=1), default=20, show_default=True)
@options.as_json
@options.service
def list_(limit: int, as_json: bool, **service: Any) -> None:
    """List batches, newest first."""
    with connect(**service) as client:
        found = list(islice(client.batches(), limit))
    if_empty = "No batches. Make one with `rhapsode batch submit`."
    print_list(found, _batch_line, if_empty, as_json)


@_about_a_batch
def show(batch_id: str, as_json: bool, **service: Any) -> None:
    """Show a batch and its titles, first those that need attention."""
    with connect(**service) as client:
        found = client.batch(batch_id)
        _print(found, as_json=as_json)
        if as_json:
            return
        if found.finishes_at and not found.has_ended:
            click.echo(f"It should end at {_local(found.finishes_at)}.")
        if found.waiting_for:
            click.echo(f"Waiting for {found.waiting_for}")
        jobs = list(client.jobs(batch=batch_id, outputs=False))[::-1]
    jobs.sort(key=lambda job: (not job.attention, job.status != "running"))
    for job in jobs[: max(_LISTED_JOBS, found.counts.attention)]:
        click.echo(_job_lines(job))
    if (more := len(jobs) - max(_LISTED_JOBS, found.counts.attention)) > 0:
        click.echo(f"  and {more:,} more, which `rhapsode jobs list --batch {batch_id}` lists")


@_about_a_batch
@click.option("-o", "--output", required=True, type=_FOLDER, help="The folder for the titles.")
@click.option("--wait/--no-wait", default=True, help="Without waiting, save what has ended so far.")
@options.workers
def download(
    batch_id: str, output: Path, wait: bool, as_json: bool, workers: int | None, **service: Any
) -> None:
    """Wait for a batch to end, and save each title in a folder of its own, with summary.csv."""
    options.check_writable(output)
    with connect(workers if wait else 0, **service) as client:
        found = _collect(client, batch_id, output, is_local=service["server"] is None, wait=wait)
    _print(found, as_json=as_json)
    _stop_unless_succeeded(found)


@_about_a_batch
def cancel(batch_id: str, as_json: bool, **service: Any) -> None:
    """End every job of a batch. What is finished is kept."""
    with connect(**service) as client:
        _print(client.cancel_batch(batch_id), as_json=as_json)


@_about_a_batch
def retry(batch_id: str, as_json: bool, **service: Any) -> None:
    """Queue again what a batch's failed and cancelled jobs have not finished."""
    with connect(**service) as client:
        found = client.retry_batch(batch_id)
    _print(found, as_json=as_json)
    _say_what_is_next(found, is_local=service["server"] is None)


def _collect(
    client: "Client", batch_id: str, output: Path | None, *, is_local: bool, wait: bool = True
) -> "Batch":
    """Follow the batch, and save its titles if there is a folder for them."""
    from rhapsode.cli.batches.downloads import Folder, follow

    found = client.batch(batch_id)
    folder = Folder(client, batch_id, output) if output else None
    try:
        found = follow(client, batch_id, folder) if wait else found
        if folder:
            folder.save_titles()
            folder.save_summary()
    except KeyboardInterrupt:
        state = "is kept, and goes on only if `rhapsode serve` runs" if is_local else "goes on"
        note(f"The batch {state}. To carry on: `rhapsode batch download {batch_id} -o FOLDER`.")
        raise
    if folder and folder.unsaved:
        raise click.ClickException("\n".join(folder.unsaved.values()))
    if folder:
        note(
            f"Saved to {click.format_filename(folder.path.absolute())}. See {folder.summary.name}."
        )
    if wait:
        for job in islice(client.jobs(batch=batch_id, attention=True, outputs=False), _LISTED_JOBS):
            warn(_job_lines(job).strip())
    return found


def _say_what_is_next(found: "Batch", *, is_local: bool) -> None:
    collect = f"`rhapsode batch download {found.id} -o FOLDER`"
    if is_local and found.waiting_for:
        note(
            "It is stored, but no worker is running on this machine. "
            f"Render it with {collect}, or leave `rhapsode serve` running."
        )
    else:
        note(f"Collect it with {collect}.")


def _stop_unless_succeeded(found: "Batch") -> None:
    counts = found.counts
    if found.has_ended and found.status != "succeeded":
        raise click.ClickException(
            f"{counts.failed + counts.cancelled:,} of {counts.total:,} did not succeed. Correct a "
            "file that has errors and submit the batch again, or retry it unchanged with "
            f"`rhapsode batch retry {found.id}`."
        )


def _print(found: "Batch", *, as_json: bool) -> None:
    click.echo(found.model_dump_json(indent=2) if as_json else _batch_line(found))


def _batch_line(found: "Batch") -> str:
    from rhapsode.cli.batches.downloads import describe_progress

    head = f"{found.id}  {_local(found.created_at)}  {found.status:9}"
    return f"{head}  {shown(found.title) or '(no title)'}: {describe_progress(found)}"


def _job_lines(job: "Job") -> str:
    head = f"  {job.id}  {job.status:9}  {percent(job.progress.fraction):>4}  {shown(job.title)}"
    return "\n".join([head, *(f"    {each.code}: {each.message}" for each in job.attention)])


def _local(moment: datetime) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M")
