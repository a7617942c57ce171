"""Prints results to standard output and messages to standard error, and handles Ctrl-C."""

import json
import signal
from collections.abc import Callable, Sequence
from types import FrameType
from typing import TYPE_CHECKING, TypeVar

import click

if TYPE_CHECKING:
    from pydantic import BaseModel

T = TypeVar("T", bound="BaseModel")
# Under this key, click's context has a function that tells whether local workers are starting.
WORKERS_ARE_STARTING = "rhapsode.workers_are_starting"


def note(message: str) -> None:
    click.echo(message, err=True)


def warn(message: str) -> None:
    note(f"Warning: {message}")


def print_list(found: Sequence[T], line: Callable[[T], str], if_empty: str, as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps([each.model_dump(mode="json") for each in found], indent=2))
    elif found:
        click.echo("\n".join(map(line, found)))
    else:
        note(if_empty)


def handle_interrupts(handler: Callable[[int, FrameType | None], object]) -> None:
    """Being terminated, or losing the terminal, is treated like Ctrl-C."""
    signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGTERM, handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
        signal.signal(signal.SIGHUP, handler)
