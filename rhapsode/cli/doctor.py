import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from books.formatting import counted
from rhapsode.cli import options

if TYPE_CHECKING:
    from configs.settings import Settings
    from rhapsode.cli.diagnosis import Finding

_COLOURS = {"ok": "green", "warning": "yellow", "fault": "red"}


@click.command()
@click.option("--engine", metavar="NAME", help="Instead, have it speak and Whisper check it.")
@click.option("--device", help="For --engine, such as cuda:0.  [default: the best one here]")
@options.as_json
@options.config
def doctor(engine: str | None, device: str | None, as_json: bool, config: Path | None) -> None:
    """Check the database, broker, storage, devices and models, and say how to fix each problem."""
    from configs.loading import load_settings
    from rhapsode.cli.diagnosis import diagnose

    if device and not engine:
        raise click.UsageError("--device is for --engine. Name an engine, or leave it out.")
    settings = load_settings(config)
    findings = []
    for finding in _try_engine(settings, engine, device) if engine else diagnose(settings):
        findings.append(finding)
        if not as_json:
            level = click.style(f"{finding.level:7}", fg=_COLOURS[finding.level])
            click.echo(f"{level}  {finding.subject:10}  {finding.message}")
    if as_json:
        click.echo(json.dumps([vars(finding) for finding in findings], indent=2))
    if problems := sum(finding.level == "fault" for finding in findings):
        raise click.ClickException(f"Found {counted(problems, 'problem')}.")


def _try_engine(settings: "Settings", name: str, device: str | None) -> Iterator["Finding"]:
    from models.engine_check import verify_engine
    from rhapsode.cli.diagnosis import Finding
    from rhapsode.cli.progress import Bar

    with closing(Bar()) as bar:
        verdicts = list(verify_engine(settings, name, device, bar.report))
    for verdict in verdicts:
        yield Finding(name, "ok" if verdict.passed else "fault", verdict.line)
