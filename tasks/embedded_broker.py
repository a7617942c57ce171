"""A kombu transport on one SQLite file: a broker with no server and no port.

A message is gone once it is delivered. That is enough, since messages only wake workers.
"""

import sqlite3
from contextlib import closing
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import virtual
from kombu.utils.json import dumps, loads

LOCK_WAIT_SECONDS = 2


class Channel(virtual.Channel):  # type: ignore[misc]
    def _put(self, queue: str, message: dict[str, Any], **_options: object) -> None:
        self._run("INSERT INTO messages (queue, body) VALUES (?, ?)", queue, dumps(message))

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

    def _run(self, statement: str, *values: str) -> list[Any]:
        # A connection each time: any thread may call, and the file may have been deleted.
        path = self.connection.client.transport_options["path"]
        with closing(sqlite3.connect(path, LOCK_WAIT_SECONDS, isolation_level=None)) as db:
            try:
                db.execute(
                    "CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY, queue, body)"
                )
                return db.execute(statement, values).fetchall()
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    Path(path).unlink(missing_ok=True)
                raise


class Transport(virtual.Transport):  # type: ignore[misc]
    Channel = Channel
    driver_type = driver_name = "embedded"
    polling_interval = 0.05
    connection_errors = (*virtual.Transport.connection_errors, sqlite3.DatabaseError)

    def drain_events(self, connection: object, timeout: float | None = None) -> None:
        # Celery acknowledges between calls, and takes no new message until it has.
        super().drain_events(connection, self.polling_interval)
