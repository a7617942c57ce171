"""Keeps a worker's registration and lease alive while it makes progress."""

import logging
import time

import psutil

from store.errors import StoreUnavailableError
from store.leases import Activity, Failure, release_held_by, renew_if_held
from store.workers import live_workers, mark_dead, record_heartbeat
from tasks.backends import Backends
from tasks.reconciler import crash
from tasks.worker import Worker

BEATS_PER_LEASE = 5  # Four may fail safely.

log = logging.getLogger(__name__)


class StalledError(Exception):
    """The working thread hangs. Only ending the process can stop it."""


class Heartbeat:
    def __init__(self, backends: Backends, worker: Worker) -> None:
        self._db = backends.db
        self._settings = backends.settings
        self._worker = worker
        self._due_at = 0.0
        self._reported: Activity | None = None

    def register(self) -> None:
        """Also frees what dead workers on this machine held, without waiting for their leases."""
        me = self._worker.record
        dead = [
            other.id
            for other in live_workers(self._db)
            if other.machine == me.machine
            and (other.pid == me.pid or not psutil.pid_exists(other.pid))
        ]
        if dead:
            mark_dead(self._db, dead)
            release_held_by(self._db, dead, crash(self._settings))
        self._record()

    def tick(self) -> None:
        try:
            self._watch()
            self._beat()
        except StoreUnavailableError as error:
            log.warning("%s", error)

    def _watch(self) -> None:
        work, attempt = self._settings.work, self._worker.attempt
        if attempt is None or attempt.stalled_seconds < work.stall_seconds:
            return
        failure = Failure(
            f"The worker made no progress on this for {work.stall_seconds:g} seconds. "
            "Reword it, or raise work.stall_seconds, then retry the job.",
            work.max_attempts,
        )
        release_held_by(self._db, [self._worker.record.id], failure)
        mark_dead(self._db, [self._worker.record.id])
        log.error("%s", failure.message, extra={"job": attempt.lease.job_id})
        raise StalledError

    def _beat(self) -> None:
        seconds, attempt = self._settings.work.lease_seconds, self._worker.attempt
        activity = attempt.activity if attempt else None
        if time.monotonic() < self._due_at and activity == self._reported:
            return
        self._due_at = time.monotonic() + seconds / BEATS_PER_LEASE
        self._reported = activity
        if attempt and not renew_if_held(self._db, attempt.lease, seconds, activity):
            attempt.abandoned.set()
        self._record()

    def _record(self) -> None:
        worker, seconds = self._worker, self._settings.work.lease_seconds
        memory = psutil.Process().memory_info().rss
        worker.is_draining = record_heartbeat(
            self._db, worker.record, seconds, worker.models.names, memory
        )
