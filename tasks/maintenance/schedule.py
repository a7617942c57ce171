"""Lists the periodic chores that every API process runs, each in its own thread."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from store.batches.status import follow_batches
from store.errors import StoreUnavailableError
from store.jobs.drafts import sweep_hidden_jobs
from store.monitoring.overview import measure_storage
from store.monitoring.queues import waiting_seconds
from store.monitoring.throughput import record_backlog
from tasks.backends import Backends
from tasks.maintenance.garbage_collection import collect_and_log, erase_deleted_voices
from tasks.maintenance.lease_expiry import CHECK_SECONDS, LeaseExpiry

SURVEY_SECONDS = 5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Chore:
    run: Callable[[], object]
    seconds: float
    # It rests at least this many times as long as it ran, so that a large store slows it down
    # rather than being kept busy by it.
    rest_factor: float = 0

    def repeat_until(self, stop: threading.Event) -> None:
        rest = self.seconds
        while not stop.wait(rest):
            started = time.monotonic()
            try:
                self.run()
            except StoreUnavailableError:
                pass  # The reconciler reports it.
            except Exception:
                log.exception("A chore failed.")
            else:
                rest = max(self.seconds, (time.monotonic() - started) * self.rest_factor)


def chores(backends: Backends) -> list[Chore]:
    def sample_backlog() -> None:
        if waiting := waiting_seconds(backends.db):
            record_backlog(backends.db, waiting)

    found = [
        Chore(LeaseExpiry(backends).check, CHECK_SECONDS),
        Chore(lambda: follow_batches(backends.db), CHECK_SECONDS, rest_factor=20),
        Chore(sample_backlog, SURVEY_SECONDS, rest_factor=10),
        Chore(lambda: measure_storage(backends.db), SURVEY_SECONDS, rest_factor=200),
        Chore(lambda: erase_deleted_voices(backends), SURVEY_SECONDS),
        Chore(lambda: sweep_hidden_jobs(backends.db), SURVEY_SECONDS),
    ]
    if minutes := backends.settings.retention.gc_minutes:
        found.append(Chore(lambda: collect_and_log(backends), minutes * 60, rest_factor=10))
    return found
