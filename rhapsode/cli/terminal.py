"""Prints messages to standard error, and handles Ctrl-C. Only results go to standard output."""

import signal
from collections.abc import Callable
from types import FrameType

import click


def note(message: str) -> None:
    click.echo(message, err=True)


def warn(message: str) -> None:
    note(f"Warning: {message}")


def handle_interrupts(handler: Callable[[int, FrameType | None], object]) -> None:
    """Being terminated, or losing the terminal, is treated like Ctrl-C."""
    signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGTERM, handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
        signal.signal(signal.SIGHUP, handler)
