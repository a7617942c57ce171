"""Wakes workers.

A message names no job: it tells one idle worker to look in the database. A worker that finds work
sends another before it starts, so one message wakes as many workers as there is work for. Losing
or repeating a message is harmless, and a queue needs only one.
"""

import logging
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress

from celery import Celery
from kombu import Connection
from kombu.exceptions import ChannelError, OperationalError

from configs.devices import CPU
from tasks.broker.celery_app import WORK_TASK

log = logging.getLogger(__name__)


class BrokerUnavailableError(Exception):
    pass


class Dispatcher:
    def __init__(self, celery: Celery) -> None:
        self._celery = celery
        self._was_reachable = True
        self._pinger = ThreadPoolExecutor(1)
        self._ping: Future[int] | None = None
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

    def responds_within(self, seconds: float) -> bool:
        """Callers share one look at the broker, so that they do not pile up behind a frozen one."""
        if self._ping is None or self._ping.done():
            self._ping = self._pinger.submit(self.depth, CPU)
        with suppress(TimeoutError, BrokerUnavailableError):
            self._ping.result(seconds)
            return True
        return False

    def close(self) -> None:
        self._pinger.shutdown(wait=False)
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
                remedy = "Check that it is running, and RHAPSODE_BROKER_URL."
                if "CERTIFICATE_VERIFY_FAILED" in cause:
                    remedy = (
                        "Add ?ssl_ca_certs=FILE to RHAPSODE_BROKER_URL to trust its authority, or "
                        "?ssl_cert_reqs=none to connect without verifying it."
                    )
                raise BrokerUnavailableError(
                    f"The broker at {connection.as_uri()} is unavailable: {cause}. {remedy}"
                ) from error
