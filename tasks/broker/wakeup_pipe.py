"""A named pipe by which one process wakes another on the same machine, so that none has to poll."""

import os
import select
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

POLL_SECONDS = 0.05  # Where the file system has no pipes.


def notify(pipe_path: Path) -> None:
    if (pipe := _open(pipe_path)) is not None:
        with suppress(BlockingIOError):
            os.write(pipe, b"!")
        os.close(pipe)


@contextmanager
def listening(pipe_path: Path) -> Iterator[Callable[[float], None]]:
    """Yield a function that waits for a wake-up, for at most the given seconds.

    It notices any wake-up since this call, so a caller can look for work first and wait afterwards.
    """
    with suppress(OSError):
        os.mkfifo(pipe_path, 0o600)
    if (pipe := _open(pipe_path)) is None:
        yield lambda seconds: time.sleep(min(seconds, POLL_SECONDS))
        return
    try:
        yield partial(_wait, pipe)
    finally:
        os.close(pipe)


def _open(pipe_path: Path) -> int | None:
    try:
        # It is opened both ways, so that neither a writer nor a reader waits for the other.
        return os.open(pipe_path, os.O_RDWR | os.O_NONBLOCK) if pipe_path.is_fifo() else None
    except OSError:
        return None


def _wait(pipe: int, seconds: float) -> None:
    select.select([pipe], [], [], seconds)
    with suppress(BlockingIOError):
        os.read(pipe, 1)  # Any other byte is for another listener.
