"""One slot of work: it claims what is next on its queue and runs that stage, until none is left."""

import logging
import threading
from contextlib import suppress

from models.engines.protocol import make_engine
from store.claims import BatchClaim, ChapterClaim, Claimant, claim_next
from store.errors import StoreUnavailableError
from store.leases import Failure, release
from store.workers import WorkerRecord
from tasks.assemble import Assembly
from tasks.attempt import AbandonedError, Attempt
from tasks.backends import Backends
from tasks.generate import Generation

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, backends: Backends, record: WorkerRecord) -> None:
        self.record = record
        self.attempt: Attempt | None = None
        self._backends = backends
        self._stopping = threading.Event()
        self._working = threading.Lock()
        entries = backends.catalog.entries
        engines = {name: make_engine(entries[name], record.device) for name in record.engines}
        self._generation = Generation(backends, engines)

    def work(self) -> None:
        """The body of the Celery task. Each turn goes to whichever job is due, so it may go on."""
        with self._working:
            if claim := self._claim():
                self._backends.dispatcher.wake([self.record.queue])
            while claim:
                self._run(claim)
                claim = self._claim()

    def stop(self, grace_seconds: float) -> None:
        """Take no more work, and give the segment in hand a while to finish."""
        self._stopping.set()
        if attempt := self.attempt:
            attempt.abandoned.set()
        if self._working.acquire(timeout=grace_seconds):
            self._working.release()

    def _claim(self) -> BatchClaim | ChapterClaim | None:
        if self._stopping.is_set():
            return None
        claimant = Claimant(
            self.record.id,
            self.record.queue,
            self._backends.settings.work.lease_seconds,
            self._generation.batch_limits(),
        )
        try:
            return claim_next(self._backends.db, claimant)
        except StoreUnavailableError as error:
            log.warning("%s", error)  # The reconciler wakes it again afterwards.
            return None

    def _run(self, claim: BatchClaim | ChapterClaim) -> None:
        attempt = self.attempt = Attempt(claim.lease)
        try:
            if isinstance(claim, BatchClaim):
                self._generation.run(claim, attempt)
            else:
                Assembly(self._backends, claim, attempt).run()
        except AbandonedError:
            self._release(attempt, None)
        except Exception as error:
            log.exception("job=%s A stage failed.", claim.lease.job_id)
            message = f"The worker failed ({error!r}). Check its log and free disk, then retry."
            self._release(attempt, Failure(message, self._backends.settings.work.max_attempts))
        finally:
            self.attempt = None

    def _release(self, attempt: Attempt, failure: Failure | None) -> None:
        with suppress(AbandonedError):  # The lease then expires by itself.
            attempt.patiently(release, self._backends.db, attempt.lease, failure)
