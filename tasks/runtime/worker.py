"""One slot of work: it claims what is next on its queue and runs that stage, until none is left."""

import logging
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace

from configs.devices import PROOFS_LANE, TRANSCRIBER, VOICES_LANE, device_type_of
from configs.logs import about_job
from models.hub import quietly
from store.blobs import probe
from store.errors import StoreUnavailableError, lack_of_room
from store.scheduling.claims import BatchClaim, Claim, PlanClaim, ProofClaim, VoiceClaim, claim_next
from store.scheduling.fair_share import Claimant
from store.scheduling.leases import Failure, Lease, release, release_held_by, renew_if_held
from store.scheduling.load_failures import record_worker_problem
from store.tables import BINDING
from store.workers import WorkerRecord
from tasks.backends import Backends
from tasks.stages.assemble import Assembly
from tasks.stages.bind import Binding
from tasks.stages.common.attempt import AbandonedError, Attempt
from tasks.stages.common.loaded_models import LoadedModels
from tasks.stages.generate import Generation

LOOK_UNASKED_SECONDS = 10
DRAINED_LOOK_SECONDS = 0.25
OUTAGE_LOOK_SECONDS = 0.5
STAND_ASIDE_SECONDS = 3
LOGGED_STAGES = 2000

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, backends: Backends, record: WorkerRecord) -> None:
        self.record = record
        self.attempt: Attempt | None = None
        self.is_draining = False
        self._logged: deque[tuple[str, str]] = deque(maxlen=LOGGED_STAGES)
        self._backends = backends
        self._stopping = threading.Event()
        self._working = threading.Lock()
        self._worked_at = time.monotonic()
        self._uses_whisper = record.queue.endswith((VOICES_LANE, PROOFS_LANE))
        self.models = LoadedModels(backends, record.device)
        engines = [name for name in record.engines if name != TRANSCRIBER]
        self._generation = Generation(backends, self.models, engines)

    def warm_up(self) -> None:
        """Load now what should not wait for a job, and find a wrong setting before one does."""
        asr = self._backends.settings.asr
        if not self._uses_whisper:
            self.models.preload(self.record.engines)
        elif asr.mode != "off" and asr.device in (None, device_type_of(self.record.queue)):
            if asr.model is not None:
                self.models.checkpoint.check()
            if asr.mode == "eager":
                self.models.transcriber(quietly)
        self._worked_at = time.monotonic()

    def unload_if_idle(self) -> None:
        idle_seconds = time.monotonic() - self._worked_at
        if self._working.acquire(blocking=False):
            try:
                self.models.unload_unneeded(idle_seconds, uses_whisper=self._uses_whisper)
            finally:
                self._working.release()

    def work(self) -> None:
        """Claim and do work until there is none. This is the body of the Celery task."""
        if self.is_draining:
            # Pass the message on, and hold this one so that the broker sends us no more.
            self._backends.dispatcher.wake([self.record.queue])
            while self.is_draining and not self._stopping.wait(DRAINED_LOOK_SECONDS):
                pass
        if not self._backends.membership.may_work():
            return
        with self._working:
            busy_since = time.monotonic()
            if claim := self._claim(0):
                self._backends.dispatcher.wake([self.record.queue])
            while claim:
                with about_job(claim.lease.job_id):
                    self._run(claim)
                claim = self._claim(time.monotonic() - busy_since)

    def look_for_work_until_stopped(self) -> None:
        """Look now and then at intervals, so that a broker outage delays jobs but strands none."""
        while not self._stopping.is_set():
            if not self._working.locked():
                try:
                    self.work()
                except Exception:
                    log.exception("Looking for work failed.")
            self._stopping.wait(LOOK_UNASKED_SECONDS)

    def stop(self, grace_seconds: float) -> None:
        """Take no more work, and give the segment in hand a while to finish."""
        self._stopping.set()
        if attempt := self.attempt:
            attempt.abandoned.set()
            seconds = grace_seconds + self._backends.settings.work.lease_seconds
            with suppress(StoreUnavailableError):  # The heartbeat has ended.
                renew_if_held(self._backends.db, attempt.lease, seconds, None)
        if self._working.acquire(timeout=grace_seconds):
            self._working.release()

    def _claim(self, busy_seconds: float) -> Claim | None:
        if self._stopping.is_set() or self._backends.membership.problem:
            return None
        claimant = Claimant(
            self.record.id,
            self.record.queue,
            self._backends.settings.work.lease_seconds,
            self._generation.batch_limits(),
            listens=TRANSCRIBER in self.record.engines,
            busy_seconds=busy_seconds,
        )
        try:
            return claim_next(self._backends.db, claimant)
        except StoreUnavailableError as error:
            log.warning("%s", error)
        # The claim may have been committed all the same, and nobody would renew its lease.
        while not self._stopping.wait(OUTAGE_LOOK_SECONDS):
            with suppress(StoreUnavailableError):
                release_held_by(self._backends.db, [self.record.id], None)
                return claim_next(self._backends.db, replace(claimant, busy_seconds=0))
        return None

    def _run(self, claim: Claim) -> None:
        attempt = self.attempt = Attempt(claim.lease)
        # A book is thousands of batches, and one line for all says enough.
        stage = claim.lease.job_id, claim.stage
        if stage not in self._logged:
            self._logged.append(stage)
            log.info("Working on a job.", extra={"stage": claim.stage, "worker": self.record.id})
        try:
            if isinstance(claim, BatchClaim):
                self._generation.run(claim, attempt)
            # Most workers never need the next three, which are slow to import.
            elif isinstance(claim, PlanClaim):
                from tasks.stages.plan import plan

                plan(self._backends, claim, attempt)
            elif isinstance(claim, VoiceClaim):
                from tasks.stages.prepare_voice import Preparation

                Preparation(self._backends, self.models, claim, attempt).run()
            elif isinstance(claim, ProofClaim):
                from tasks.stages.proof import Proofing

                Proofing(self._backends, self.models, claim, attempt).run()
            elif claim.position == BINDING:
                Binding(self._backends, claim, attempt).run()
            else:
                Assembly(self._backends, claim, attempt).run()
        except AbandonedError:
            self._release(attempt, None)
        except Exception as error:
            self._release(attempt, self._judge(attempt, error))
        finally:
            self.attempt = None
            self._worked_at = time.monotonic()
        if attempt.worker_problem is not None:
            self._stand_aside(claim.lease, attempt.worker_problem)

    def _judge(self, attempt: Attempt, error: Exception) -> Failure | None:
        if obstacle := lack_of_room(error):
            attempt.worker_problem = obstacle
            return None
        log.exception("A stage failed.")
        message = f"The worker failed ({error!r}). Check its log, then retry the job."
        return Failure(message, self._backends.settings.work.max_attempts)

    def _stand_aside(self, lease: Lease, obstacle: str) -> None:
        """Leave the work to others for a moment, and for as long as our storage does not work."""
        log.warning("Gave the work back. %s", obstacle)
        self._backends.dispatcher.wake([self.record.queue])
        while True:
            with suppress(StoreUnavailableError):
                record_worker_problem(self._backends.db, lease, obstacle)
            if self._stopping.wait(STAND_ASIDE_SECONDS):
                return
            with suppress(StoreUnavailableError):
                probe(self._backends.blobs)
                return

    def _release(self, attempt: Attempt, failure: Failure | None) -> None:
        with suppress(AbandonedError):  # The lease then expires by itself.
            attempt.retry_on_outage(release, self._backends.db, attempt.lease, failure)
