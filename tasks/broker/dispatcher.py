"""Wakes workers.

A message names no job: it tells one idle worker to look in the database. A worker that finds work
sends another before it starts, so one message wakes as many workers as there is work for. Losing
or repeating a message is harmless, and a queue needs only one.
"""

import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from celery import Celery
from kombu import Connection
from kombu.exceptions import ChannelError, OperationalError

from tasks.broker.celery_app import WORK_TASK

log = logging.getLogger(__name__)


class BrokerUnavailableError(Exception):
    pass


class Dispatcher:
    def __init__(self, celery: Celery) -> None:
        self._celery = celery
        self._was_reachable = True
        # Told of queues that have work or soon will. A command starts a lane only then.
        self.expect: Callable[[Collection[str]], None] = lambda _queues: None

    def wake(self, queues: Collection[str]) -> None:
        """Never raises for an outage: the reconciler wakes the queues again after it."""
        self.expect(queues)
        try:
            for queue in queues:
                if not self.depth(queue):
                    with self._connection() as connection:
                        self._celery.send_task(WORK_TASK, queue=queue, connection=connection)
                self._was_reachable = True
        except BrokerUnavailableError as error:
            if self._was_reachable:
                log.warning("%s", error)
            self._was_reachable = False

    def depth(self, queue: str) -> int:
        with self._connection() as connection:
            try:
                return int(
                    connection.default_channel.queue_declare(queue, passive=True).message_count
                )
            except ChannelError:
                return 0  # In Redis an empty queue does not exist.

    def close(self) -> None:
        self._celery.close()

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        with self._celery.pool.acquire(block=True) as connection:
            try:
                yield connection
            except (
                OperationalError,
                OSError,
                *connection.connection_errors,
                *connection.channel_errors,
            ) as error:
                connection.collect()
                cause = str(error).rstrip(".")
                raise BrokerUnavailableError(
                    f"The broker at {connection.as_uri()} is unavailable: {cause}. "
                    "Check that it is running, and RHAPSODE_BROKER_URL."
                ) from error
