"""One slot of work: it claims what is next on its queue and runs that stage, until none is left."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace

from configs.devices import PROOFS_LANE, TRANSCRIBER, VOICES_LANE, device_type_of
from configs.errors import SetupError
from configs.logs import about_job
from models.devices import raise_if_device_failed
from models.errors import DeviceFailedError
from models.hub import quietly
from store.blobs import probe
from store.device_failures import has_failed_recently, record_device_failure
from store.errors import StoreUnavailableError, lack_of_room
from store.scheduling.claims import (
    BatchClaim,
    Claim,
    PlanClaim,
    ProofClaim,
    VoiceClaim,
    claim_ahead,
    claim_next,
)
from store.scheduling.fair_share import Claimant
from store.scheduling.leases import Failure, Lease, release, release_held_by, renew_if_held
from store.scheduling.load_failures import record_worker_problem
from store.tables import BINDING
from store.workers import WorkerRecord
from tasks.backends import Backends
from tasks.stages.assemble import Assembly
from tasks.stages.common.attempt import AbandonedError, Attempt
from tasks.stages.common.loaded_models import LoadedModels
from tasks.stages.generate import Generation

LOOK_UNASKED_SECONDS = 10
DRAINED_LOOK_SECONDS = 0.25
OUTAGE_LOOK_SECONDS = 0.5
STAND_ASIDE_SECONDS = 3
LOGGED_STAGES = 2000
BATCHES_AT_ONCE = 2

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, backends: Backends, record: WorkerRecord) -> None:
        self.record = record
        self.attempts: list[Attempt] = []  # The oldest is first. Only batches overlap.
        self.is_draining = False
        self._logged: deque[tuple[str, str]] = deque(maxlen=LOGGED_STAGES)
        self._backends = backends
        self._stopping = threading.Event()
        self._working = threading.Lock()
        self._losing_the_device = threading.Lock()  # It is never released.
        self._overlapping = ThreadPoolExecutor(BATCHES_AT_ONCE, thread_name_prefix="batch")
        self._worked_at = time.monotonic()
        self._uses_whisper = record.queue.endswith((VOICES_LANE, PROOFS_LANE))
        self.models = LoadedModels(
            backends, record.device, is_for_proofs=record.queue.endswith(PROOFS_LANE)
        )
        engines = [name for name in record.engines if name != TRANSCRIBER]
        self._generation = Generation(backends, self.models, engines)

    @property
    def has_lost_its_device(self) -> bool:
        """If it has, the process must end, and be replaced."""
        return self._losing_the_device.locked()

    def warm_up(self) -> None:
        """Load now what should not wait for a job, and find a wrong setting before one does.

        After a failure of the device, take no work unless it passes a trial.
        """
        try:
            with _translating_device_failures():
                self._preload()
                if has_failed_recently(self._backends.db, self.record):
                    self.models.try_out(self.record.engines)
        except DeviceFailedError as error:
            record_device_failure(self._backends.db, self.record, str(error))
            raise SetupError(self._describe(error)) from error

    def _preload(self) -> None:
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
                if isinstance(claim, BatchClaim) and self._generation.may_overlap(claim):
                    self._run_overlapped(claim, busy_since)
                else:
                    self._run(claim)
                claim = self._claim(time.monotonic() - busy_since)

    def _run_overlapped(self, first: BatchClaim, busy_since: float) -> None:
        """Run full batches two at a time, so that the device never waits for the stores."""
        running: deque[Future[None]] = deque()
        claim: Claim | None = first
        try:
            while claim:
                running.append(self._overlapping.submit(self._run, claim))
                if len(running) == BATCHES_AT_ONCE:
                    running.popleft().result()
                claim = self._claim(time.monotonic() - busy_since, beside=first)
        finally:
            for each in running:
                each.result()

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
        for attempt in list(self.attempts):
            attempt.abandoned.set()
            seconds = grace_seconds + self._backends.settings.work.lease_seconds
            with suppress(StoreUnavailableError):  # The heartbeat has ended.
                renew_if_held(self._backends.db, attempt.lease, seconds, None)
        if self._working.acquire(timeout=grace_seconds):
            self._working.release()

    def _claim(self, busy_seconds: float, beside: BatchClaim | None = None) -> Claim | None:
        if self._stopping.is_set() or self.has_lost_its_device or self._backends.membership.problem:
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
            if beside:
                return claim_ahead(self._backends.db, claimant, beside)
            return claim_next(self._backends.db, claimant)
        except StoreUnavailableError as error:
            log.warning("%s", error)
        # The claim may have been committed all the same, and nobody would renew its lease.
        while not self._stopping.wait(OUTAGE_LOOK_SECONDS):
            with suppress(StoreUnavailableError):
                release_held_by(self._backends.db, [self.record.id], None)
                if beside:
                    return None
                return claim_next(self._backends.db, replace(claimant, busy_seconds=0))
        return None

    def _run(self, claim: Claim) -> None:
        attempt = Attempt(claim.lease)
        with about_job(claim.lease.job_id):
            self._log_stage(claim)
            self.attempts.append(attempt)
            try:
                with _translating_device_failures():
                    self._run_stage(claim, attempt)
            except AbandonedError:
                self._release(attempt, None)
            except DeviceFailedError as error:
                self._give_up_the_device(attempt, error)
            except Exception as error:
                self._release(attempt, self._judge(attempt, error))
            finally:
                self.attempts.remove(attempt)
                self._worked_at = time.monotonic()
            if attempt.worker_problem is not None:
                self._stand_aside(claim.lease, attempt.worker_problem)

    def _log_stage(self, claim: Claim) -> None:
        """A book is thousands of batches, and one line for all says enough."""
        stage = claim.lease.job_id, claim.stage
        if stage not in self._logged:
            self._logged.append(stage)
            log.info("Working on a job.", extra={"stage": claim.stage, "worker": self.record.id})

    def _run_stage(self, claim: Claim, attempt: Attempt) -> None:
        if isinstance(claim, BatchClaim):
            self._generation.run(claim, attempt)
        # Most workers never need the next four, which are slow to import.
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
            from tasks.stages.bind import Binding

            Binding(self._backends, claim, attempt).run()
        else:
            Assembly(self._backends, claim, attempt).run()

    def _give_up_the_device(self, attempt: Attempt, error: DeviceFailedError) -> None:
        """Give the work back. As after a crash, the failure counts only against work that ran
        alone, and one more is allowed, since the first came before any trial of the device."""
        log.error("%s", self._describe(error), exc_info=error)
        failure = Failure(
            f"The device failed each time that it tried this ({error}), though it passed a trial "
            "in between. Retry the job on another device.",
            self._backends.settings.work.max_attempts + 1,
        )
        db, is_first = self._backends.db, self._losing_the_device.acquire(blocking=False)
        with suppress(AbandonedError):
            if is_first:  # Both batches of an overlap meet the same failure.
                attempt.retry_on_outage(record_device_failure, db, self.record, str(error))
            for lease in attempt.leases:
                attempt.retry_on_outage(release, db, lease, failure)

    def _describe(self, error: DeviceFailedError) -> str:
        return f"Device {self.record.device} failed ({error}). Check it and its driver."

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


@contextmanager
def _translating_device_failures() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise_if_device_failed(error)
        raise
