"""Options that several commands share."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from configs.devices import DEVICE_TYPES
from models.audio.formats import BookFormat, Master

F = TypeVar("F", bound=Callable[..., Any])


class _Text(click.ParamType[str]):
    name = "text"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            value.encode()
        except UnicodeEncodeError:
            self.fail("it is not valid UTF-8. Check your terminal's encoding.", param, ctx)
        return value


TEXT = _Text()


def pairs(_ctx: click.Context, option: click.Parameter, entries: tuple[str, ...]) -> dict[str, str]:
    """Reads an option that is repeated as NAME=VALUE."""
    values: dict[str, str] = {}
    for entry in entries:
        # A speaker's name may hold the sign, and so may a header.
        name, _, value = entry.partition("=") if option.name == "column" else entry.rpartition("=")
        if not (name and value):
            raise click.BadParameter(f"write {entry!r} as {option.metavar}.")
        if values.setdefault(name, value) != value:
            raise click.BadParameter(f"{name!r} is given twice. Keep one.")
    return values


def check_writable(folder: Path) -> None:
    """Better to learn it now than after ten hours of speech. Nothing is made yet."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise click.ClickException(
            f"Cannot write in {existing}: {error.strerror}. Choose another place with -o."
        ) from error


def _together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


config = click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    envvar="RHAPSODE_CONFIG",
    help="A YAML file of settings.",
)
service = _together(
    click.option(
        "--server",
        metavar="URL",
        envvar="RHAPSODE_SERVER",
        help="Use the service at this URL, not the local one.",
    ),
    config,
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
workers = click.option(
    "--workers",
    type=click.IntRange(min=0),
    metavar="N",
    help="How many local workers to start.  [default: one for each usable core]",
)
ref_text = click.option(
    "--ref-text", type=TEXT, help="What the clip says. Without it, Whisper listens."
)
ref_language = click.option(
    "--ref-language", type=TEXT, help="The language of what the clip says, such as de."
)
extra_params = click.option(
    "--extra-param",
    "extra_params",
    multiple=True,
    type=TEXT,
    metavar="NAME=VALUE",
    callback=pairs,
    help="One of the engine's own parameters, such as effort=quick.",
)
reading = _together(
    click.option("--chapters", type=TEXT, metavar="3-5", help="Only these chapters."),
    click.option(
        "--keep",
        type=TEXT,
        metavar="KIND,...",
        help="Speak what would be left out, such as title-page,notes.",
    ),
    click.option(
        "--column",
        multiple=True,
        type=TEXT,
        metavar="NAME=HEADER",
        callback=pairs,
        help="Where a table has one of our columns, such as text=Body or text=2.",
    ),
    click.option("--sheet", type=TEXT, help="The sheet of a workbook."),
    click.option("--encoding", type=TEXT, help="That of a text file, such as windows-1250."),
)
delivery = _together(
    click.option(
        "--format",
        type=click.Choice(get_args(BookFormat)),
        help="The kind of file.  [default: wav, or mp3 for --master acx]",
    ),
    click.option(
        "--master", type=click.Choice(get_args(Master)), help="Meet these technical limits."
    ),
    click.option("--subtitles", is_flag=True, help="Also write SRT, WebVTT and timings as JSON."),
    click.option("--title", type=TEXT, help="In place of the book's own."),
    click.option("--author", type=TEXT, help="In place of the book's own."),
    click.option("--narrator", type=TEXT, help="A name for the files' tags."),
    click.option(
        "--cover",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="A picture for the M4B, in place of the book's own.",
    ),
)
job = _together(
    click.option("--voice", type=TEXT, help="Such as en_GB-cori-high. It implies its model."),
    click.option("--model", type=TEXT, help="The engine, such as piper."),
    click.option("--ref-audio", metavar="FILE|URL", help="Speak in the voice of this clip."),
    ref_text,
    ref_language,
    extra_params,
    click.option(
        "--lexicon",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        help="How names are said, as CSV or PLS.",
    ),
    click.option("--speed", type=float, help="From 0.25 to 4, where 1 is normal."),
    click.option("--language", type=TEXT, help="A code such as en or pt-BR."),
    click.option("--instructions", type=TEXT, help="How to speak, for engines that follow them."),
    click.option("--seed", type=int, help="Another seed gives another reading."),
    click.option(
        "--proof/--no-proof",
        default=None,
        help="Have Whisper listen to each take.  [default: for models that can lose their place]",
    ),
    click.option("--device", type=click.Choice(DEVICE_TYPES), help="Use only this device type."),
    click.option("--priority", type=int, help="From -100 to 100. Higher goes first."),
)
