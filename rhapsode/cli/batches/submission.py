"""The steps of `rhapsode batch submit`: read, check, send, and say what was done."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from books.errors import InvalidRequestError
from books.formatting import counted
from models.keys import digest
from models.text.script import Diagnostics
from rhapsode.answers import Error, RowError
from rhapsode.cli.batches.checks import Book
from rhapsode.cli.batches.manifest import OPTIONS, Listed, read_folder, read_manifest
from rhapsode.cli.batches.uploads import Upload
from rhapsode.cli.dry_run import shown
from rhapsode.cli.options import typed
from rhapsode.cli.terminal import note, warn
from rhapsode.client import is_url
from rhapsode_schema.fields import MAX_NAME_CHARACTERS
from rhapsode_schema.options import flag_of

# On this command, these options describe the batch. In a manifest they describe a book.
_OF_THE_BATCH = ("title", "webhook_url")
_LISTED_NAMES = 5


def options_given(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that were typed, with each file as an absolute path."""

    def as_sent(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [as_sent(name, each) for each in value]
        if flag_of(OPTIONS[name]).takes_urls and not is_url(value):
            value = Path(value)
        return value.absolute() if isinstance(value, Path) else value

    return {name: as_sent(name, value) for name, value in typed(flags).items()}


def command_digest(source: Path, given: Mapping[str, Any]) -> str:
    """Return the hash by which the same command is recognised, from whatever folder it is run."""
    options = {name: ascii(v) if not isinstance(v, dict) else v for name, v in given.items()}
    return digest([ascii(str(source.resolve())), options])


def batch_details(source: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    name = source.resolve().name.encode(errors="replace").decode()[:MAX_NAME_CHARACTERS]
    own = {option: given[option] for option in _OF_THE_BATCH if option in given}
    return {"title": name, "metadata": given.get("metadata", {}), **own}


def list_books(source: Path, given: Mapping[str, Any], diagnostics: Diagnostics) -> list[Listed]:
    given = {name: value for name, value in given.items() if name not in _OF_THE_BATCH}
    try:
        return (read_folder if source.is_dir() else read_manifest)(source, given, diagnostics)
    except InvalidRequestError as error:
        raise click.ClickException(f"{click.format_filename(source)}: {error}") from error


def stop_at_errors(source: Path, books: Sequence[Book], diagnostics: Diagnostics) -> None:
    """Print the warnings, and end the command if there is an error or nothing to send."""
    for warning in diagnostics.warnings:
        warn(warning)
    name = click.format_filename(source)
    if diagnostics.errors:
        # A folder has no rows, and an error in the command's options is the same for every book.
        general = dict.fromkeys(
            f"--{each.column.replace('_', '-')}: {each.message}" if each.column else each.message
            for each in diagnostics.errors
            if each.row is None
        )
        in_rows = [RowError(**vars(each)) for each in diagnostics.errors if each.row is not None]
        in_rows.sort(key=lambda each: each.row or 0)
        count = counted(len(general) or diagnostics.error_count, "error")
        message = "\n  ".join([f"{name} has {count}, so nothing was sent.", *general])
        raise click.ClickException(str(Error(message=message, type="", errors=in_rows)))
    if not books:
        raise click.ClickException(f"{name} holds no books, so nothing was sent.")


def report_upload(upload: Upload, books: Sequence[Book]) -> None:
    replaced = sum(book.name in upload.present for book in upload.sent)
    text = f"Sent {counted(len(upload.sent), 'book')} to {upload.batch.id}."
    if replaced:
        text += f" {replaced:,} of them had changed, and replaced what was sent before."
    if kept := len(books) - len(upload.missing):
        text += f" {kept:,} {'was' if kept == 1 else 'were'} there already."
    note(text)
    for book, error in upload.refused:
        warn(f"{f'Row {book.row}: ' if book.row else ''}{book.name!r} was refused. {error}")
    if dropped := sorted(upload.present.keys() - {book.name for book in books}):
        names = ", ".join(map(repr, dropped[:_LISTED_NAMES])) + ", …" * (
            len(dropped) > _LISTED_NAMES
        )
        warn(f"The batch still holds {names}, no longer listed. For a fresh batch, give --new.")


def stop_if_refused(upload: Upload) -> None:
    if upload.refused:
        raise click.ClickException(
            f"The service refused {counted(len(upload.refused), 'book')}, which the batch counts "
            "as failed. Fix what is named above, and give the same command again."
        )


def print_books(books: Sequence[Book], *, as_json: bool) -> None:
    """List each book with the options that it would be sent with."""
    listed = [
        {"file": book.name} | {name: v for name, v in sorted(book.options.items()) if v != {}}
        for book in books
    ]
    if as_json:
        click.echo(json.dumps(listed, indent=2, default=str))
        return
    for each in listed:
        click.echo("  ".join(f"{name}={shown(str(value))}" for name, value in each.items()))
    note(f"{counted(len(books), 'book')} would be sent. The books themselves were not checked.")
