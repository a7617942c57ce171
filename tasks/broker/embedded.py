"""A kombu transport on one SQLite file: a broker with no server and no port.

A message is gone once it is delivered. That is enough, since messages only wake workers.
"""

import sqlite3
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

from kombu import Connection
from kombu.transport import virtual
from kombu.utils.json import dumps, loads

from tasks.broker.wakeup_pipe import listening, notify

LOCK_WAIT_SECONDS = 2
LOOK_UNASKED_SECONDS = 1


class _File:
    """Any thread may call. It stays open, since opening it costs more than any use of it."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.RLock()
        self._db: sqlite3.Connection | None = None
        self._inode: int | None = None

    def run(self, statement: str, *values: str) -> list[Any]:
        with self._lock:
            try:
                db = self._open()
                db.execute(
                    "CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY, queue, body)"
                )
                return db.execute(statement, values).fetchall()
            except sqlite3.DatabaseError as error:
                self.close()
                if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    self._path.unlink(missing_ok=True)
                raise

    def close(self) -> None:
        with self._lock:
            if self._db is not None:
                self._db.close()
            self._db = None

    def _open(self) -> sqlite3.Connection:
        inode = None
        with suppress(OSError):  # It may have been deleted, and perhaps made again.
            inode = self._path.stat().st_ino
        if self._db is None or inode is None or inode != self._inode:
            self.close()
            self._inode = inode
            self._db = sqlite3.connect(
                self._path, LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._db.execute("PRAGMA synchronous=OFF")  # No message is worth waiting for a disk.
        return self._db


class Channel(virtual.Channel):  # type: ignore[misc]
    def __init__(self, connection: Any, **options: object) -> None:
        self._file = _File(_path(connection.client))
        self._run = self._file.run
        super().__init__(connection, **options)

    def close(self) -> None:
        super().close()
        self._file.close()

    def _put(self, queue: str, message: dict[str, Any], **_options: object) -> None:
        self._run("INSERT INTO messages (queue, body) VALUES (?, ?)", queue, dumps(message))
        notify(_pipe_path(self.connection.client, queue))

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        # Look first, so that idle workers do not take turns at the write lock.
        popped = self._size(queue) and self._run(
            "DELETE FROM messages WHERE id = (SELECT min(id) FROM messages WHERE queue = ?) "
            "RETURNING body",
            queue,
        )
        if not popped:
            raise Empty
        return loads(popped[0][0])

    def _size(self, queue: str) -> int:
        return int(self._run("SELECT count(*) FROM messages WHERE queue = ?", queue)[0][0])

    def _purge(self, queue: str) -> int:
        return len(self._run("DELETE FROM messages WHERE queue = ? RETURNING id", queue))


class Transport(virtual.Transport):  # type: ignore[misc]
    Channel = Channel
    driver_type = driver_name = "embedded"
    polling_interval = None
    connection_errors = (*virtual.Transport.connection_errors, sqlite3.DatabaseError)

    def drain_events(self, connection: object, timeout: float | None = None) -> None:
        """A worker has one queue."""
        with listening(_pipe_path(self.client, next(iter(self._callbacks)))) as wait:
            try:
                super().drain_events(connection, 0)
            except TimeoutError:
                wait(LOOK_UNASKED_SECONDS)
                raise


def _path(client: Connection) -> Path:
    return Path(client.transport_options["path"])


def _pipe_path(client: Connection, queue: str) -> Path:
    return _path(client).with_name(f"{queue}.bell")
