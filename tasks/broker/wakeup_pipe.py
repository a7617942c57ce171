"""A named pipe by which one process wakes another on the same machine, so that none has to poll."""

import os
import select
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

POLL_SECONDS = 0.05  # Where the file system has no pipes.


def ring(bell: Path) -> None:
    if (pipe := _open(bell)) is not None:
        with suppress(BlockingIOError):
            os.write(pipe, b"!")
        os.close(pipe)


@contextmanager
def listening(bell: Path) -> Iterator[Callable[[float], None]]:
    """Gives a function that waits, for so many seconds at most. It hears any ring since this call,
    so nothing is missed by looking first and waiting after."""
    with suppress(OSError):
        os.mkfifo(bell, 0o600)
    if (pipe := _open(bell)) is None:
        yield lambda seconds: time.sleep(min(seconds, POLL_SECONDS))
        return
    try:
        yield partial(_wait, pipe)
    finally:
        os.close(pipe)


def _open(bell: Path) -> int | None:
    try:
        # Both ways, so that a ringer needs no listener, and a listener no ringer.
        return os.open(bell, os.O_RDWR | os.O_NONBLOCK) if bell.is_fifo() else None
    except OSError:
        return None


def _wait(pipe: int, seconds: float) -> None:
    select.select([pipe], [], [], seconds)
    with suppress(BlockingIOError):
        os.read(pipe, 1)  # Any other ring is for another listener.
