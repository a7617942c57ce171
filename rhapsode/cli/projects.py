"""The commands for projects and stored lexicons."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from books.formatting import counted, duration
from rhapsode.cli import options
from rhapsode.cli.groups import Subcommands, connect
from rhapsode.cli.terminal import note, print_list, warn
from rhapsode_schema.options import BookOptions, takes_files

if TYPE_CHECKING:
    from rhapsode.answers import Project

LISTED_CONFLICTS = 20
# A file is sent with the manuscript, by `rhapsode render --project`.
_RENDER_OPTIONS = [
    name
    for name, field in BookOptions.model_fields.items()
    if name != "project" and not takes_files(field.annotation)
]


@click.group(cls=Subcommands)
def projects() -> None:
    """List, render, export and delete stored books. By itself, it lists them."""


def _about_a_project(function: Callable[..., None]) -> click.Command:
    with_id = click.argument("project_id", metavar="ID", type=options.TEXT)
    return projects.command()(with_id(options.service(function)))


@projects.command("list")
@click.option("--limit", type=click.IntRange(min=1), default=20, show_default=True)
@options.as_json
@options.service
def list_projects(limit: int, as_json: bool, **service: Any) -> None:
    """List projects, newest first."""
    with connect(**service) as client:
        found = list(islice(client.projects(), limit))
    if_empty = "No projects. Each book that you give to `rhapsode render` becomes one."
    print_list(found, _summary, if_empty, as_json)


@_about_a_project
@options.as_json
def show(project_id: str, as_json: bool, **service: Any) -> None:
    """Show a project, with its options and conflicts."""
    with connect(**service) as client:
        project = client.project(project_id)
        conflicts = list(islice(client.conflicts(project_id), LISTED_CONFLICTS))
    if as_json:
        click.echo(project.model_dump_json(indent=2))
        return
    lines = [_summary(project), f"Manuscript: {project.manuscript.filename!r}"]
    lines += [f"  {name}: {value!r:.200}" for name, value in project.options.items()]
    lines += [f"Conflict: {each.message} The edit was {each.edit!r}." for each in conflicts]
    click.echo("\n".join(lines))


@_about_a_project
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the audio.",
)
@options.of(BookOptions, *_RENDER_OPTIONS, with_opposites=True)
@click.option("--dry-run", is_flag=True, help="Say what it would cost, and render nothing.")
@options.as_json
@options.workers
def render(
    project_id: str,
    output: Path | None,
    dry_run: bool,
    as_json: bool,
    workers: int | None,
    server: str | None,
    config: Path | None,
    **book: Any,
) -> None:
    """Render a project as it is now. An option that is not given stays as it was.

    To have the whole book again after --chapters, give --chapters 1-.
    """
    from rhapsode.cli.downloads import conclude, download_report, in_folder, run_job

    given = options.typed(book)
    if dry_run:
        with connect(server=server, config=config) as client:
            cost = client.estimate_project(project_id, **given)
        for warning in cost.warnings:
            warn(warning)
        time = f", in about {duration(cost.render_seconds)}" if cost.render_seconds else ""
        summary = f"{cost.new_segments:,} of {counted(cost.segments, 'segment')} to generate{time}."
        click.echo(cost.model_dump_json(indent=2) if as_json else summary)
        return
    if output is None:
        raise click.UsageError("Name a folder for the audio with -o, or use --dry-run.")
    options.check_writable(output)
    with connect(workers, server=server, config=config) as client:
        job = run_job(
            client,
            lambda: client.render_project(project_id, **given),
            in_folder(output),
            lambda job: client.cancel(job.id),  # The next render takes over all that it made.
        )
        download_report(client, job, output)
    conclude(job, output, as_json=as_json)


@_about_a_project
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The CSV to write.",
)
def export(project_id: str, output: Path, **service: Any) -> None:
    """Save a project's lines as a CSV, to edit in a spreadsheet."""
    if output.suffix.lower() != ".csv":
        raise click.BadParameter("name a .csv file.", param_hint="-o")
    with connect(**service) as client:
        client.export_project(project_id, output)
    note(f"Saved it. Send it back with `rhapsode render FILE --project {project_id} -o FOLDER`.")


@_about_a_project
def delete(project_id: str, **service: Any) -> None:
    """Delete a project, its manuscript and all of its jobs."""
    with connect(**service) as client:
        client.delete_project(project_id)
    note(f"Deleted {project_id}.")


def _summary(project: "Project") -> str:
    updated = project.updated_at.astimezone().strftime("%Y-%m-%d %H:%M")
    notes = ["changed since its last render"] * project.changed
    notes += [counted(project.conflict_count, "conflict")] * bool(project.conflict_count)
    remark = f"  [{', '.join(notes)}]" if notes else ""
    lines = counted(project.line_count, "line")
    return f"{project.id}  {updated}  {lines:>12}  {project.title}{remark}"


@click.group(cls=Subcommands)
def lexicons() -> None:
    """Store lexicons for --stored-lexicon. By itself, it lists them."""


@lexicons.command("list")
@options.service
def list_lexicons(**service: Any) -> None:
    """List the stored lexicons."""
    with connect(**service) as client:
        found = [f"{each.name}  {counted(each.entry_count, 'word')}" for each in client.lexicons()]
    if found:
        click.echo("\n".join(found))
    else:
        note("No lexicons. Store one with `rhapsode lexicons add NAME FILE`.")


@lexicons.command()
@click.argument("name", type=options.TEXT)
@click.argument("file", type=options.EXISTING_FILE)
@options.service
def add(name: str, file: Path, **service: Any) -> None:
    """Store a CSV or PLS lexicon, in place of any of that name."""
    with connect(**service) as client:
        stored = client.store_lexicon(name, file)
    for warning in stored.warnings:
        warn(warning)
    note(f"Stored {counted(stored.entry_count, 'word')} as {stored.name}.")


@lexicons.command("delete")
@click.argument("name", type=options.TEXT)
@options.service
def delete_lexicon(name: str, **service: Any) -> None:
    """Delete a stored lexicon."""
    with connect(**service) as client:
        client.delete_lexicon(name)
    note(f"Deleted {name}.")
