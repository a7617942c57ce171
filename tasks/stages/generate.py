"""The generation stage: a batch of segments becomes takes."""

import io
import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Self

import numpy as np

from models.audio.postprocessing import finish_clone, trim_edges
from models.audio.samples import Audio, to_pcm
from models.audio.wav import write_wav
from models.devices import raise_if_device_failed
from models.engines.protocol import Outcome
from models.errors import (
    FailedTakeError,
    ModelUnavailableError,
    RunawayError,
    ServerDownError,
    UnspeakableError,
    WrongWorkerError,
)
from models.proofing.defects import NO_SOUND, Defect
from models.proofing.retakes import join, pieces_of
from models.proofing.signal import Pace, check_signal
from models.utterance import Manner, Utterance
from store.cache.audio import StoredTake
from store.scheduling.claims import BatchClaim, Segment
from store.scheduling.cross_job_batching import claim_from_other_jobs
from store.scheduling.fair_share import BatchLimit
from store.scheduling.leases import Failure
from store.stages.generation import finish_batch, postpone_or_fail_batch
from tasks.backends import Backends
from tasks.stages.common.attempt import AbandonedError, Attempt
from tasks.stages.common.batch_sizes import BatchSizes
from tasks.stages.common.loaded_models import LoadedModels
from tasks.stages.common.stream_relay import StreamRelay
from tasks.stages.common.uploads import follow_up, upload_audio
from tasks.stages.common.voice_loader import VoiceLoader, identify_voice

FOREVER_SECONDS = 100 * 365 * 24 * 3600
# What ran on is of no use, so a moment of silence is stored in its place.
RUNAWAY_TAKE = Audio(np.zeros(2400, np.float32), 24_000)
# An accelerator makes takes faster than a store acknowledges them one by one.
UPLOADS_AT_ONCE = 8

log = logging.getLogger(__name__)


@dataclass
class _JobResult:
    """This collects the results of one job's share of the batch."""

    claim: BatchClaim
    made: list[StoredTake] = field(default_factory=list)
    failures: dict[int, Failure] = field(default_factory=dict)  # The keys are positions.
    outage: ModelUnavailableError | None = None  # It counts against no segment.

    @property
    def characters(self) -> int:
        return sum(len(segment.text) for segment in self.claim.segments)

    @property
    def segments_left(self) -> Sequence[Segment]:
        return self.claim.segments[len(self.made) + len(self.failures) :]


def load_timeout_seconds(error: ModelUnavailableError, backends: Backends) -> float:
    """Return how long work waits for a missing model or server before it fails."""
    must_wait = isinstance(error, ServerDownError | WrongWorkerError)
    return FOREVER_SECONDS if must_wait else backends.settings.work.load_patience_seconds


class Generation:
    def __init__(self, backends: Backends, models: LoadedModels, engines: Iterable[str]) -> None:
        self._backends = backends
        self._models = models
        self._voices = VoiceLoader(backends, models)
        self._logged_outage = ""
        self._sizes = BatchSizes(models, engines, backends.settings.work.batch_seconds)

    def batch_limits(self) -> dict[str, BatchLimit]:
        return self._sizes.limits()

    def may_overlap(self, claim: BatchClaim) -> bool:
        """Return whether the next batch may start before this one has ended."""
        is_full = claim.shared_limit is not None and not claim.free_slots
        # A segment that is alone in its lease would be blamed for a crash that may be another's.
        has_several = len(claim.segments) > 1
        return is_full and has_several and self._models.entry(claim.engine).overlaps_batches

    def run(self, claim: BatchClaim, attempt: Attempt) -> None:
        if self._voices.hand_off_and_load(claim, attempt):
            return
        results, failure = [_JobResult(claim)], None
        try:
            self._voices.load(claim, attempt)
            lease_seconds = self._backends.settings.work.lease_seconds
            others = claim_from_other_jobs(self._backends.db, claim, lease_seconds)
            attempt.other_leases = [each.lease for each in others]
            results += map(_JobResult, others)
            self._make_takes(results, attempt)
        except AbandonedError:
            pass
        except ModelUnavailableError as error:
            for result in results:
                result.outage = error
        except Exception as error:
            raise_if_device_failed(error)
            left = [segment for result in results for segment in result.segments_left]
            failure = self._to_failure(error, claim.engine, [*left, claim.segments[-1]][0])
        for result in results:
            share = result.characters / sum(each.characters for each in results)
            self._commit(result, failure, share, attempt)

    def _commit(
        self, result: _JobResult, failure: Failure | None, share: float, attempt: Attempt
    ) -> None:
        db, claim = self._backends.db, result.claim
        if result.outage and not (result.made or result.failures):
            if str(result.outage) != self._logged_outage:  # Every waiting job meets it.
                self._logged_outage = str(result.outage)
                log.warning("%s", result.outage)
            timeout_seconds = load_timeout_seconds(result.outage, self._backends)
            attempt.retry_on_outage(
                postpone_or_fail_batch, db, claim, str(result.outage), timeout_seconds
            )
            return
        self._logged_outage = ""
        after_commit = attempt.retry_on_outage(
            finish_batch, db, claim, result.made, failure, result.failures, share
        )
        follow_up(self._backends, after_commit)

    def _to_failure(self, error: Exception, engine: str, segment: Segment) -> Failure:
        if isinstance(error, UnspeakableError):
            return Failure(str(error), max_attempts=1)
        max_attempts = self._backends.settings.work.max_attempts
        if isinstance(error, FailedTakeError):
            log.warning("row=%s attempt=%d %s", segment.row, segment.attempt, error)
            return Failure(str(error), max_attempts)
        log.error("row=%s attempt=%d failed.", segment.row, segment.attempt, exc_info=error)
        return Failure(
            f"Model {engine} could not say this ({error!r}). "
            "Reword it or give it another seed, or retry the job.",
            max_attempts,
        )

    def _make_takes(self, results: list[_JobResult], attempt: Attempt) -> None:
        claim = results[0].claim
        engine = self._models.engine(claim.engine, attempt.report)
        relay = StreamRelay(self._backends.db, claim, attempt)
        missing = self._voices.load_other_voices([result.claim for result in results], attempt)
        wanted = [
            (result, segment)
            for result in results
            for segment in result.claim.segments
            if identify_voice(segment) not in missing
        ]
        piece_lists = [
            pieces_of(Utterance(s.text, Manner(**s.manner)), s.retake) for _, s in wanted
        ]
        pieces = [piece for own_pieces in piece_lists for piece in own_pieces]
        spoken = self._sizes.speak(claim.engine, partial(relay.speak, engine), pieces)
        with Overlap(UPLOADS_AT_ONCE if claim.shared_limit else 1) as overlap:
            for (result, segment), outcome in zip(
                wanted, _join_pieces(spoken, piece_lists), strict=True
            ):
                overlap.start(
                    partial(self._handle_outcome, result, segment, outcome, relay, attempt)
                )
                if claim.is_streamed:
                    overlap.finish()  # The take must be sent before the next one's chunks.
                attempt.report()
                if attempt.abandoned.is_set():
                    return

    def _handle_outcome(
        self,
        result: _JobResult,
        segment: Segment,
        outcome: Outcome,
        relay: StreamRelay,
        attempt: Attempt,
    ) -> None:
        if isinstance(outcome, RunawayError) and not result.claim.is_streamed:
            # A flawed take goes to the proofing stage, which asks for a retake with another seed.
            result.made.append(self._store(segment, RUNAWAY_TAKE, [Defect.RUNAWAY], attempt))
            return
        if isinstance(outcome, Audio):
            try:
                audio, flaws = self._finish(segment, outcome, is_streamed=result.claim.is_streamed)
                take = self._store(segment, audio, flaws, attempt)
                result.made.append(take)
                relay.share(take)
            except ValueError as error:  # This take is not valid audio, but the others may be.
                outcome = error
        if isinstance(outcome, Exception):
            raise_if_device_failed(outcome)
        if isinstance(outcome, ModelUnavailableError):
            result.outage = outcome
        elif isinstance(outcome, Exception):
            result.failures[segment.position] = self._to_failure(
                outcome, result.claim.engine, segment
            )

    def _finish(
        self, segment: Segment, audio: Audio, *, is_streamed: bool
    ) -> tuple[Audio, list[Defect]]:
        """A flawed take is cached too, so that no later job has to make it to find that out."""
        proof = self._backends.settings.proof
        check = partial(
            check_signal,
            text=segment.text,
            speed=segment.manner["speed"],
            pace=Pace(proof.min_letters_per_second, proof.max_letters_per_second),
        )
        flaws = check(audio)
        if NO_SOUND.intersection(flaws) and not is_streamed:
            return replace(audio, samples=np.nan_to_num(audio.samples)), flaws
        if self._voices.clone is not None:
            audio = finish_clone(audio, self._voices.clone.rms)
            flaws = check(audio)
        manner = Manner(**segment.manner)
        return trim_edges(audio, start=manner.trims_start, end=manner.trims_end), flaws

    def _store(
        self, segment: Segment, audio: Audio, flaws: list[Defect], attempt: Attempt
    ) -> StoredTake:
        pcm, rate, wav = to_pcm(audio.samples), audio.sample_rate, io.BytesIO()
        frames = write_wav(wav, [pcm], rate, len(pcm))
        stored = attempt.retry_on_outage(
            upload_audio, self._backends.blobs, "takes", segment.take_key, wav, rate, frames
        )
        words = [(w.text, round(w.start_seconds, 3), round(w.end_seconds, 3)) for w in audio.words]
        return StoredTake(**vars(stored), words=words, flaws=" ".join(flaws))


def _join_pieces(
    spoken: Iterator[Outcome], piece_lists: list[list[Utterance]]
) -> Iterator[Outcome]:
    for own_pieces in piece_lists:
        outcomes = list(islice(spoken, len(own_pieces)))
        sounds = [each for each in outcomes if isinstance(each, Audio)]
        errors = (each for each in outcomes if isinstance(each, Exception))
        yield next(errors, None) or join(sounds)
    next(spoken, None)  # Exhausting the iterator records the batch's speed.


class Overlap:
    """Runs a few steps at a time in threads of their own, while the caller makes ready the next."""

    def __init__(self, steps_at_once: int) -> None:
        self._steps_at_once = steps_at_once
        self._threads = ThreadPoolExecutor(steps_at_once, thread_name_prefix="overlap")
        self._running: deque[Future[None]] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        with self._threads:
            self.finish()

    def start(self, step: Callable[[], None]) -> None:
        if len(self._running) == self._steps_at_once:
            self._running.popleft().result()
        self._running.append(self._threads.submit(copy_context().run, step))

    def finish(self) -> None:
        """Wait for the steps under way, and raise the first error among them."""
        while self._running:
            self._running.popleft().result()
