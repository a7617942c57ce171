"""The commands that follow and control jobs."""

from collections.abc import Callable
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from books.formatting import duration
from rhapsode.cli import options
from rhapsode.cli.groups import Subcommands, connect
from rhapsode.cli.terminal import note, print_list
from store.states import JobStatus

if TYPE_CHECKING:
    from rhapsode.answers import Job


def _local_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError) as error:
        raise ValueError(f"write {text!r} as YEAR-MONTH-DAY, such as 2027-01-05.") from error


@click.group(cls=Subcommands)
def jobs() -> None:
    """List, follow and control jobs. By itself, it lists them."""


def _about_a_job(function: Callable[..., None]) -> click.Command:
    return jobs.command()(click.argument("job_id", metavar="ID")(options.service(function)))


@jobs.command("list")
@click.option("--status", type=click.Choice([status.value for status in JobStatus]))
@click.option("--attention", is_flag=True, help="Only jobs that a person should look at.")
@click.option("--batch", metavar="ID", help="Only the jobs of this batch.")
@click.option("--created-after", type=_local_time, metavar="DATE", help="Made then or later.")
@click.option("--created-before", type=_local_time, metavar="DATE", help="Made earlier.")
@click.option(
    "--metadata",
    type=options.TEXT,
    multiple=True,
    callback=options.pairs,
    metavar="KEY=VALUE",
    help="Only jobs whose metadata has this value.",
)
@click.option("--limit", type=click.IntRange(min=1), default=20, show_default=True)
@options.as_json
@options.service
def list_(
    limit: int, as_json: bool, server: str | None, config: Path | None, **filters: Any
) -> None:
    """List jobs, newest first. A DATE is local, such as 2027-01-05 or "2027-01-05 18:30"."""
    given = {name: value for name, value in filters.items() if value}
    with connect(server=server, config=config) as client:
        found = list(islice(client.jobs(outputs=as_json, **given), limit))
    if_empty = (
        "No job matches."
        if given
        else "No jobs. Make one with `rhapsode render` or `rhapsode say`."
    )
    print_list(found, _summary, if_empty, as_json)


@_about_a_job
@options.as_json
def show(job_id: str, as_json: bool, **service: Any) -> None:
    """Show a job, with its files and errors."""
    with connect(**service) as client:
        job = client.job(job_id)
    if as_json:
        click.echo(job.model_dump_json(indent=2))
        return
    reasons = {reason.message: reason.code for reason in job.attention}
    lines = [_summary(job), *(f"Attention ({code}): {text}" for text, code in reasons.items())]
    lines += [f"Warning: {warning}" for warning in job.warnings if warning not in reasons]
    lines += [f"  {output.name}  {duration(output.seconds)}" for output in job.outputs]
    lines += [f"Project: {job.project}"] if job.project else []
    lines += [f"Waiting for {job.waiting_for}"] if job.waiting_for else []
    lines += [str(job.error)] if job.error else []
    click.echo("\n".join(lines))


@_about_a_job
@click.option("-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path))
@options.as_json
def download(job_id: str, output: Path, as_json: bool, **service: Any) -> None:
    """Wait for a job to end, and save its files in a folder."""
    from rhapsode.cli.downloads import conclude, download_report, follow, in_folder

    options.check_writable(output)
    with connect(workers=None, **service) as client:
        job = follow(client, client.job(job_id), in_folder(output))
        download_report(client, job, output)
    conclude(job, output, as_json=as_json)


@_about_a_job
def cancel(job_id: str, **service: Any) -> None:
    """End a job. What it has finished is kept."""
    with connect(**service) as client:
        click.echo(_summary(client.cancel(job_id)))


@_about_a_job
def retry(job_id: str, **service: Any) -> None:
    """Queue what a failed, cancelled or parked job has not finished."""
    with connect(**service) as client:
        click.echo(_summary(client.retry(job_id)))
    note(f"Collect it with `rhapsode jobs download {job_id} -o FOLDER`.")


@jobs.command()
@click.argument("job_id", metavar="ID")
@click.argument("code", type=options.TEXT)
@options.service
def dismiss(job_id: str, code: str, **service: Any) -> None:
    """Take a reason off a job's attention, once you have looked."""
    with connect(**service) as client:
        click.echo(_summary(client.dismiss(job_id, code)))


@_about_a_job
def delete(job_id: str, **service: Any) -> None:
    """Stop a job and forget it."""
    with connect(**service) as client:
        client.delete(job_id)
    note(f"Deleted {job_id}.")


def _summary(job: "Job") -> str:
    status = "parked" if job.parked else job.status
    progress = f"{job.progress.done}/{job.progress.total}"
    created = job.created_at.astimezone().strftime("%Y-%m-%d %H:%M")
    codes = ", ".join(reason.code for reason in job.attention)
    attention = f"  [needs attention: {codes}]" if codes else ""
    return f"{job.id}  {created}  {status:9}  {progress:>11}  {job.title}{attention}"
