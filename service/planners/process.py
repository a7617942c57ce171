"""A process that runs planning for one API process, one call at a time."""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn

from books.context import Context
from books.errors import InvalidRequestError
from books.uploads import Uploads
from configs.logs import start_logging
from configs.settings import Settings
from models.catalog import Catalog
from models.errors import ModelUnavailableError
from store import errors
from store.blobs import open_blobs
from store.blobs.protocol import CHUNK_BYTES
from store.database import Database

Work = Callable[..., Any]
"""It is called as `work(context, owner, uploads=uploads)`. It and its result are pickled."""

# Polls and generation get the processor first, but a planner that holds a lock is not starved.
NICENESS = 5

log = logging.getLogger("service.planners")


class PlannerProcess:
    def __init__(self, settings: Settings) -> None:
        self._connection, theirs = Pipe()
        # The child inherits this. Ctrl-C reaches the whole process group, and the API handles it.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGHUP])
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, "rhapsode-planner", str(theirs.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
            )
        with suppress(OSError):  # The first call finds that it has died.
            self._connection.send(settings.model_dump(mode="json"))

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, work: Work, owner: str, uploads: Uploads) -> Any:
        try:
            self._connection.send((work, owner, len(uploads.in_hand)))
            for file in uploads.in_hand.values():
                file.seek(0)
                while chunk := file.read(CHUNK_BYTES):
                    self._connection.send_bytes(chunk)
                self._connection.send_bytes(b"")
            result, error = self._connection.recv()
        except (EOFError, OSError):
            self.kill()
            raise errors.StoreUnavailableError(
                "The process that was reading this request ended. Send it again with the same "
                "Idempotency-Key. If that happens again, give the service more memory."
            ) from None
        if error is not None:
            raise _rebuilt(*error)
        return result

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        with self._process, self._connection:
            self.kill()


def _rebuilt(kind: type[Exception], args: tuple[Any, ...], fields: dict[str, Any]) -> Exception:
    """Pickle would call the constructor, whose arguments are not those that an error keeps."""
    error = kind.__new__(kind)
    error.args = args
    vars(error).update(fields)
    return error


def _serve(connection: Connection) -> NoReturn:
    settings = Settings.model_validate(connection.recv())
    start_logging(settings.log_format)
    context = Context(settings, Catalog(settings), Database(settings), open_blobs(settings))
    # These are slow to import, and the first book should not wait.
    import books.manuscripts.reader
    import books.preview  # noqa: F401

    while True:
        work, owner, files = connection.recv()
        connection.send(_call(context, work, owner, files, connection))


def _call(context: Context, work: Work, owner: str, files: int, connection: Connection) -> object:
    with Uploads(context, owner) as uploads:
        for _ in range(files):
            file = uploads.new_file()
            file.writelines(iter(connection.recv_bytes, b""))
            uploads.add("", file)
        try:
            return work(context, owner, uploads=uploads), None
        except Exception as error:
            sent = _for_the_api(error)
            return None, (type(sent), sent.args, vars(sent))


def _for_the_api(error: Exception) -> Exception:
    if message := errors.lack_of_room(error):
        return errors.StoreUnavailableError(message)
    is_from_store = type(error).__module__ == errors.__name__
    if is_from_store or isinstance(error, InvalidRequestError | ModelUnavailableError):
        return error
    log.exception("Planning failed.")
    return RuntimeError("Planning failed. The planner has logged the cause.")


def _exit_with_the_api() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    os.nice(NICENESS)
    threading.Thread(target=_exit_with_the_api, daemon=True).start()
    with suppress(EOFError, OSError):  # The API has gone, or it learns from our exit.
        _serve(Connection(int(sys.argv[-1])))
