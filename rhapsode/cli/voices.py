"""The commands that keep voices."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rhapsode.cli import options
from rhapsode.cli.groups import Subcommands, connect
from rhapsode.cli.terminal import note
from rhapsode_schema.options import JobOptions

if TYPE_CHECKING:
    from rhapsode.answers import Voice
    from rhapsode.client import Client


@click.group(cls=Subcommands)
def voices() -> None:
    """Add, list and correct voices. By itself, it lists them."""


@voices.command("list")
@options.as_json
@options.service
def list_(as_json: bool, **service: Any) -> None:
    """List your own voices, then the engines'."""
    with connect(**service) as client:
        found = client.voices()
    if as_json:
        click.echo(found.model_dump_json(indent=2))
        return
    rows = [(v.name, v.model, v.language, f"uploaded, {v.status}") for v in found.uploaded_voices]
    rows += [(v.name, v.model, v.language, "") for v in found.stock_voices]
    for name, model, language, state in rows:
        click.echo(f"{name:40} {model:8} {language or '':6} {state}".rstrip())


@voices.command()
@click.argument("name", type=options.TEXT)
@click.argument("audio_sample", metavar="FILE|URL")
@click.option(
    "--consent", required=True, type=options.TEXT, help="Who agreed to this voice being cloned."
)
@options.of(JobOptions, "ref_text", "ref_language")
@click.option("--speaker-description", type=options.TEXT, help="A note of your own.")
@click.option("--model", type=options.TEXT, help="By default, the best that clones.")
@options.of(JobOptions, "extra_params")
@click.option("--replace/--no-replace", default=True, help="Whether a name may be taken already.")
@options.as_json
@options.service
def add(as_json: bool, server: str | None, config: Path | None, **voice: Any) -> None:
    """Clone a voice from about ten seconds of speech, in place of any with this name."""
    _prepare(lambda client: client.add_voice(**voice), as_json, server=server, config=config)


@voices.command()
@click.argument("name", type=options.TEXT)
@click.argument("ref_text", metavar="TEXT", type=options.TEXT)
@options.of(JobOptions, "ref_language")
@options.as_json
@options.service
def correct(as_json: bool, server: str | None, config: Path | None, **correction: Any) -> None:
    """Say what a voice's clip really says, and clone it again."""
    _prepare(
        lambda client: client.correct_voice(**correction), as_json, server=server, config=config
    )


@voices.command()
@click.argument("name", type=options.TEXT)
@options.as_json
@options.service
def refit(name: str, as_json: bool, **service: Any) -> None:
    """Clone a voice from an earlier release again. Its sound changes."""
    _prepare(lambda client: client.refit_voice(name), as_json, **service)


@voices.command()
@click.argument("name", type=options.TEXT)
@options.as_json
@options.service
def show(name: str, as_json: bool, **service: Any) -> None:
    """Show an uploaded voice."""
    with connect(**service) as client:
        _print(client.voice(name), as_json)


@voices.command()
@click.argument("name", type=options.TEXT)
@options.as_json
@options.service
def withdraw(name: str, as_json: bool, **service: Any) -> None:
    """Withdraw a replacement or a correction that is not ready, and keep the original."""
    with connect(**service) as client:
        _print(client.withdraw_voice(name), as_json)


@voices.command()
@click.argument("name", type=options.TEXT)
@options.service
def delete(name: str, **service: Any) -> None:
    """Forget an uploaded voice. Jobs that use it still finish."""
    with connect(**service) as client:
        client.delete_voice(name)
    note(f"Deleted {name}.")


def _prepare(save: Callable[["Client"], "Voice"], as_json: bool, **service: Any) -> None:
    from rhapsode.cli.downloads import follow, in_folder

    with connect(workers=1, **service) as client:
        voice = save(client)
        if voice.job_id is not None:
            follow(client, client.job(voice.job_id), in_folder(Path())).raise_for_status()
        _print(client.voice(voice.name), as_json)


def _print(voice: "Voice", as_json: bool) -> None:
    if as_json:
        click.echo(voice.model_dump_json(indent=2))
        return
    for field, value in voice:
        if value:
            click.echo(f"{field + ':':21}{value}")
