"""Keeps a worker's registration and lease alive while it makes progress."""

import faulthandler
import logging
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

import psutil

from store.errors import StoreUnavailableError
from store.scheduling.leases import Activity, Failure, release, release_held_by, renew_if_held
from store.workers import deregister, mark_dead, processes_on, record_heartbeat
from tasks.backends import Backends
from tasks.maintenance.lease_expiry import crash_failure
from tasks.runtime.worker import Worker
from tasks.stages.common.attempt import Attempt

BEATS_PER_LEASE = 5  # Four may fail safely.
# Once its work has gone to others. Every store's client gives up well within this.
HUNG_IN_A_STORE_SECONDS = 300
_STOPPED = ".stopped"

log = logging.getLogger(__name__)


class StalledError(Exception):
    """The working thread hangs. Only ending the process can stop it."""


def exit_if_the_interpreter_hangs(seconds: float) -> None:
    """Native code that hangs with the interpreter's lock stops the heartbeat too, but not this
    timer, which also writes where each thread was."""

    wind = partial(faulthandler.dump_traceback_later, seconds * 1.25, exit=True)

    def keep_winding() -> NoReturn:
        while True:
            time.sleep(seconds / 4)
            wind()

    wind()
    threading.Thread(target=keep_winding, daemon=True).start()


class Heartbeat:
    def __init__(self, backends: Backends, worker: Worker) -> None:
        self._db = backends.db
        self._settings = backends.settings
        self._worker = worker
        self._due_at = 0.0
        self._reported: Activity | None = None
        self._ticked_at = self._undisturbed_since = time.monotonic()
        self._is_in_outage = False

    def register(self) -> None:
        """Register the worker, and free at once the leases of this machine's dead workers."""
        me = self._worker.record
        for note in self._settings.folder("run").glob(f"*{_STOPPED}"):
            self._strike_off(note)
        others = processes_on(self._db, me.machine)
        if dead := [id_ for id_, pid in others if pid == me.pid or not psutil.pid_exists(pid)]:
            mark_dead(self._db, dead)
            release_held_by(self._db, dead, crash_failure(self._settings))
        self._record()

    def sign_off(self, grace_seconds: float) -> None:
        """If the database is down, a note tells the next worker that this one did not crash."""
        note = self._settings.folder("run") / f"{self._worker.record.id}{_STOPPED}"
        with suppress(OSError):
            note.touch()
        self._worker.stop(grace_seconds)
        with suppress(StoreUnavailableError):
            self._strike_off(note)

    def _strike_off(self, note: Path) -> None:
        release_held_by(self._db, [note.stem], None)
        deregister(self._db, note.stem)
        note.unlink(missing_ok=True)

    def tick(self) -> None:
        moment = time.monotonic()
        # What held this thread up, as a freeze or the database does, held the work up too.
        if self._is_in_outage or moment - self._ticked_at > self._settings.work.lease_seconds:
            self._undisturbed_since = moment
        self._ticked_at = moment
        try:
            for attempt in list(self._worker.attempts):
                self._watch(attempt)
            self._beat()
        except StoreUnavailableError as error:
            if not self._is_in_outage:
                log.warning("%s", error)
            self._is_in_outage = True
        else:
            self._is_in_outage = False

    def _watch(self, attempt: Attempt) -> None:
        work = self._settings.work
        if self._ticked_at - self._undisturbed_since < work.stall_seconds:
            return
        # In this order, since it leaves a store only after it has reported progress.
        is_waiting_on_store, stalled_seconds = attempt.is_waiting_on_store, attempt.stalled_seconds
        if stalled_seconds < work.stall_seconds:
            return
        if is_waiting_on_store:
            self._leave_to_others(attempt)
            if stalled_seconds < work.stall_seconds + HUNG_IN_A_STORE_SECONDS:
                return
            mark_dead(self._db, [self._worker.record.id])
            log.error("A call to the database or the storage never returned.")
            raise StalledError
        failure = Failure(
            f"The worker made no progress on this for {work.stall_seconds:g} seconds. "
            "Reword it, or raise work.stall_seconds, then retry the job.",
            work.max_attempts,
        )
        release_held_by(self._db, [self._worker.record.id], failure)
        mark_dead(self._db, [self._worker.record.id])
        log.error("%s", failure.message, extra={"job": attempt.lease.job_id})
        raise StalledError

    def _leave_to_others(self, attempt: Attempt) -> None:
        """The outage may be this machine's alone: its route, its keys or its clock."""
        if attempt.worker_problem is None:
            activity = attempt.activity or Activity("The storage does not answer.")
            for lease in attempt.leases:
                release(self._db, lease)
            attempt.worker_problem = activity.description
            attempt.abandoned.set()

    def _beat(self) -> None:
        seconds, attempts = self._settings.work.lease_seconds, list(self._worker.attempts)
        activity = attempts[0].activity if attempts else None
        if self._ticked_at < self._due_at and activity == self._reported and not self._is_in_outage:
            return
        self._due_at = self._ticked_at + seconds / BEATS_PER_LEASE
        self._reported = activity
        for attempt in attempts:
            held = [renew_if_held(self._db, lease, seconds, activity) for lease in attempt.leases]
            if not any(held):
                attempt.abandoned.set()
        self._record()

    def _record(self) -> None:
        worker, seconds = self._worker, self._settings.work.lease_seconds
        memory = psutil.Process().memory_info().rss
        worker.is_draining = record_heartbeat(
            self._db, worker.record, seconds, worker.models.names, memory
        )
