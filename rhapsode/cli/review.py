"""The command that goes through flagged lines."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from books.formatting import counted
from rhapsode.cli import options
from rhapsode.cli.terminal import note

if TYPE_CHECKING:
    from rhapsode.reports import Action, Segment

Line = tuple[int | None, int | None]


class _Line(click.ParamType[Line]):
    name = "line"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Line:
        match = re.fullmatch(r"([1-9][0-9]{0,8})?(?:\.([1-9][0-9]{0,8}))?", value)
        if not (value and match):
            self.fail("write a row, as in 12, or a segment of it, as in 12.3.", param, ctx)
        return int(match[1]) if match[1] else None, int(match[2]) if match[2] else None


LINE = _Line()


@click.command()
@click.argument("job_id", metavar="ID")
@click.option("--accept", multiple=True, type=LINE, help="Keep its take, and lift the flag.")
@click.option("--flag", multiple=True, type=LINE, help="Put back the flag that --accept lifted.")
@click.option("--retake", multiple=True, type=LINE, help="Have it said again.")
@click.option(
    "--correct",
    multiple=True,
    type=(LINE, options.TEXT),
    metavar="LINE TEXT",
    help="Have this said in its place.",
)
@click.option("--forget", multiple=True, type=LINE, help="Drop its choice from later renders.")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="Wait for the job, and bring the files in this folder up to date.",
)
@options.as_json
@options.service
def review(
    job_id: str,
    output: Path | None,
    as_json: bool,
    server: str | None,
    config: Path | None,
    **chosen: Any,
) -> None:
    """List a job's flagged lines, or accept, flag, retake or correct some.

    A LINE is a row, as in 12, or a segment of it, as in 12.3. A choice holds for every later
    render of the book.
    """
    from rhapsode.cli.connection import connect
    from rhapsode.cli.downloads import conclude, download_report, follow, in_folder

    plain: tuple[Action, ...] = ("forget", "accept", "flag", "retake")
    choices: list[tuple[Action, Line, str | None]] = [
        (action, line, None) for action in plain for line in chosen[action]
    ]
    choices += [("correct", line, text) for line, text in chosen["correct"]]
    if output:
        options.check_writable(output)
    with connect(server, config, None if output else 0) as client:
        job = client.job(job_id)
        for action, (row, segment), text in choices:
            job = client.review(job_id, action, row=row, segment=segment, text=text)
        if output:
            job = follow(client, job, in_folder(output))
            download_report(client, job, output)
        flagged = list(client.flagged(job_id))
    if as_json:
        click.echo(json.dumps([each.model_dump(mode="json") for each in flagged], indent=2))
    elif flagged:
        click.echo("\n\n".join(map(_describe, flagged)))
    note(f"{counted(len(flagged), 'segment')} flagged.")
    if output:
        conclude(job, output, as_json=False)
    elif not job.has_ended:
        note(f"The job has work to do. Collect it with `rhapsode review {job_id} -o FOLDER`.")


def _describe(segment: "Segment") -> str:
    lines = [f"{segment.row or ''}.{segment.segment}  {segment.reason}"]
    lines.append(f"  Spoken: {segment.spoken}")
    if segment.heard is not None:
        lines.append(f"  Heard:  {segment.heard}")
        wrong = [(lost, added) for kind, lost, added in segment.diff if kind == "wrong"]
        marks = (
            f"[-{lost}-]" * bool(lost) + f"{{+{added}+}}" * bool(added) for lost, added in wrong
        )
        lines += [f"  Wrong:  {' '.join(marks)}"] * bool(wrong)
    return "\n".join(lines)
