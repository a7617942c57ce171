"""Options that several commands share, and the flags that follow from a request's fields."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, get_args

import click
from click.core import ParameterSource
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from rhapsode.cli.terminal import warn
from rhapsode_schema.options import Flag, flag_of, takes_files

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
EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def pairs(_ctx: click.Context, option: click.Parameter, entries: tuple[str, ...]) -> dict[str, str]:
    """Read an option that is repeated as NAME=VALUE."""
    values: dict[str, str] = {}
    for entry in entries:
        # A speaker's name may hold the sign, and so may a header or a value of metadata.
        is_in_value = option.name in ("column", "metadata")
        name, _, value = entry.partition("=") if is_in_value else entry.rpartition("=")
        if not (name and value):
            raise click.BadParameter(f"write {entry!r} as {option.metavar}.")
        if values.setdefault(name, value) != value:
            raise click.BadParameter(f"{name!r} is given twice. Keep one.")
    return values


def check_writable(folder: Path) -> None:
    """Fail now, and not after ten hours of speech. The folder is not created yet."""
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
    type=EXISTING_FILE,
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


def of(model: type[BaseModel], *names: str, with_opposites: bool = False) -> Callable[[F], F]:
    """Add a flag for each of a request's fields, or for those named.

    With `with_opposites`, every switch also has a form that begins with --no-.
    """
    fields = {name: model.model_fields[name] for name in names or model.model_fields}
    shown = {name: field for name, field in fields.items() if not flag_of(field).is_hidden}
    return _together(*(_flag(name, field, with_opposites) for name, field in shown.items()))


def typed(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the flags that the user gave, so that no default replaces a stored option."""
    source_of = click.get_current_context().get_parameter_source
    return {
        name: value for name, value in flags.items() if source_of(name) != ParameterSource.DEFAULT
    }


def _flag(name: str, field: FieldInfo, with_opposite: bool) -> Callable[[F], F]:
    flag, types = flag_of(field), list(types_in(field.annotation))
    spelling = flag.name or f"--{name.replace('_', '-')}"
    option = partial(click.option, help=field.description, metavar=flag.metavar)
    if bool in types:
        if with_opposite or field.default is None:
            spelling += f"/--no-{spelling[2:]}"
        return option(spelling, name, is_flag=True, default=field.default)
    if field.default in ([], {}):
        metavar = flag.metavar or "NAME=VALUE"
        return option(spelling, name, type=TEXT, multiple=True, callback=pairs, metavar=metavar)
    kind: Any = next((each for each in (float, int) if each in types), TEXT)
    if choices := [each for each in types if isinstance(each, str)]:
        kind = click.Choice(choices)
    elif takes_files(field.annotation):
        kind = str if flag.takes_urls else EXISTING_FILE
    return option(spelling, name, type=kind, multiple=True, callback=partial(_combine, flag))


def types_in(annotation: Any) -> Iterator[Any]:
    """Yield the types within a union, and the values of a literal."""
    yield annotation
    for each in get_args(annotation):
        yield from types_in(each)


def _combine(
    flag: Flag, _ctx: click.Context, option: click.Parameter, values: tuple[Any, ...]
) -> Any:
    """Merge the values of a flag that is repeated, or else keep the last and say so."""
    if len(set(values)) < 2:
        return values[0] if values else None
    if flag.is_repeatable:
        return list(values)
    if flag.is_comma_list:
        return ",".join(values)
    warn(f"{option.opts[0]} is given {len(values)} times. The last, {values[-1]}, is used.")
    return values[-1]
