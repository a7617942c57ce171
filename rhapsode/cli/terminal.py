"""Results go to standard output, and everything else to standard error."""

import click


def note(message: str) -> None:
    click.echo(message, err=True)


def warn(message: str) -> None:
    note(f"Warning: {message}")
