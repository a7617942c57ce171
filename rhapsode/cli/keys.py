"""The commands that keep API keys. They work on the database, so they need no key themselves."""

import json
import re
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rhapsode.cli import options
from rhapsode.cli.groups import Subcommands
from rhapsode.cli.terminal import note, warn

if TYPE_CHECKING:
    from store.api_keys import Key
    from store.database import Database


@click.group(cls=Subcommands)
def keys() -> None:
    """Create, list and revoke API keys. By itself, it lists them."""


def _owner(_ctx: click.Context, _param: click.Parameter, name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.@+-]{0,63}", name):
        raise click.BadParameter("use up to 64 ASCII letters, digits and _ . @ + -, as in acme-uk.")
    return name.lower()  # Or a slip of the shift key would make an owner with no jobs.


@keys.command()
@click.argument("owner", callback=_owner)
@click.option("--admin", is_flag=True, help="It opens the dashboard, and every owner's jobs in it.")
@options.config
def create(owner: str, admin: bool, config: Path | None) -> None:
    """Print a new key, once. Keys of one OWNER share jobs and voices.

    From the first key on, every request over HTTP needs one. What was made before it, and what
    commands on this machine make, belongs to the owner `local`.
    """
    from store.api_keys import create_key

    with _database(config) as db:
        click.echo(create_key(db, owner, is_admin=admin))


@keys.command("list")
@options.as_json
@options.config
def list_(as_json: bool, config: Path | None) -> None:
    """List keys, by their ids and last characters."""
    from store.api_keys import list_keys

    with _database(config) as db:
        found = list_keys(db)
    if as_json:
        click.echo(
            json.dumps([_fields(key) for key in found], indent=2, default=datetime.isoformat)
        )
    elif found:
        click.echo("\n".join(map(_summary, found)))
    else:
        note("No keys, so the service answers only on this machine. See `rhapsode keys create -h`.")


@keys.command()
@click.argument("key", metavar="ID|KEY", type=options.TEXT)
@options.config
def revoke(key: str, config: Path | None) -> None:
    """End a key, and sign out the browsers that used it. Its owner's work is kept."""
    from store.api_keys import list_keys, revoke_key

    with _database(config) as db:
        revoked = revoke_key(db, key)
        if revoked is None:
            raise click.ClickException("There is no such key. `rhapsode keys list` has their ids.")
        click.echo(_summary(revoked))
        if all(each.revoked_at for each in list_keys(db)):
            warn("That was the last key. The service stays closed until you create another.")


def _database(config: Path | None) -> AbstractContextManager["Database"]:
    from configs.loading import load_settings
    from migrations.schema import open_database

    return open_database(load_settings(config))


def _fields(key: "Key") -> dict[str, object]:
    return {name.removeprefix("is_"): value for name, value in vars(key).items()}


def _summary(key: "Key") -> str:
    state = "revoked" if key.revoked_at else "admin" if key.is_admin else "user"
    created = key.created_at.astimezone().strftime("%Y-%m-%d %H:%M")
    return f"{key.id}  ...{key.ending}  {created}  {state:7}  {key.owner}"
