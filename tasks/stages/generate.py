"""The generation stage: a batch of segments becomes takes."""

import io
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import numpy as np

from models.audio.finishing import finish_clone
from models.audio.samples import Audio, to_pcm
from models.audio.wav import write_wav
from models.engines.protocol import Outcome
from models.errors import (
    FailedTakeError,
    ModelUnavailableError,
    ServerDownError,
    UnspeakableError,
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
from store.stages.generation import fail_to_load, finish_batch
from tasks.backends import Backends
from tasks.stages.common.attempt import AbandonedError, Attempt
from tasks.stages.common.batch_sizes import BatchSizes
from tasks.stages.common.loaded_models import LoadedModels
from tasks.stages.common.overlap import Overlap
from tasks.stages.common.stream_relay import StreamRelay
from tasks.stages.common.uploads import follow_up, upload_audio
from tasks.stages.common.voice_loader import VoiceLoader

FOREVER_SECONDS = 100 * 365 * 24 * 3600

log = logging.getLogger(__name__)


@dataclass
class _Part:
    """What has become of one job's part of the batch."""

    claim: BatchClaim
    made: list[StoredTake] = field(default_factory=list)
    faults: dict[int, Failure] = field(default_factory=dict)  # By the segment's position.
    outage: ModelUnavailableError | None = None  # No segment's fault.

    @property
    def characters(self) -> int:
        return sum(len(segment.text) for segment in self.claim.segments)

    @property
    def segments_left(self) -> Sequence[Segment]:
        return self.claim.segments[len(self.made) + len(self.faults) :]


def patience_with(error: ModelUnavailableError, backends: Backends) -> float:
    """How many seconds work waits for what is missing before it fails."""
    is_down = isinstance(error, ServerDownError)
    return FOREVER_SECONDS if is_down else backends.settings.work.load_patience_seconds


class Generation:
    def __init__(self, backends: Backends, models: LoadedModels, engines: Iterable[str]) -> None:
        self._backends = backends
        self._models = models
        self._voices = VoiceLoader(backends, models)
        self._logged_outage = ""
        self._sizes = BatchSizes(models, engines, backends.settings.work.batch_seconds)

    def batch_limits(self) -> dict[str, BatchLimit]:
        return self._sizes.limits()

    def run(self, claim: BatchClaim, attempt: Attempt) -> None:
        if self._voices.load_aside(claim, attempt):
            return
        parts, failure = [_Part(claim)], None
        try:
            self._voices.load(claim, attempt)
            lease_seconds = self._backends.settings.work.lease_seconds
            company = claim_from_other_jobs(self._backends.db, claim, lease_seconds)
            attempt.company = [each.lease for each in company]
            parts += map(_Part, company)
            self._make_takes(parts, attempt)
        except AbandonedError:
            pass
        except ModelUnavailableError as error:
            for part in parts:
                part.outage = error
        except Exception as error:
            left = [segment for part in parts for segment in part.segments_left]
            failure = self._judge(error, claim.engine, [*left, claim.segments[-1]][0])
        for part in parts:
            share = part.characters / sum(each.characters for each in parts)
            self._commit(part, failure, share, attempt)

    def _commit(self, part: _Part, failure: Failure | None, share: float, attempt: Attempt) -> None:
        db, claim = self._backends.db, part.claim
        if part.outage and not (part.made or part.faults):
            if str(part.outage) != self._logged_outage:  # Every waiting job meets it.
                self._logged_outage = str(part.outage)
                log.warning("%s", part.outage)
            patience_seconds = patience_with(part.outage, self._backends)
            attempt.retry_on_outage(fail_to_load, db, claim, str(part.outage), patience_seconds)
            return
        self._logged_outage = ""
        after_commit = attempt.retry_on_outage(
            finish_batch, db, claim, part.made, failure, part.faults, share
        )
        follow_up(self._backends, after_commit)

    def _judge(self, error: Exception, engine: str, segment: Segment) -> Failure:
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

    def _make_takes(self, parts: list[_Part], attempt: Attempt) -> None:
        claim = parts[0].claim
        engine = self._models.engine(claim.engine, attempt.report)
        relay = StreamRelay(self._backends.db, claim, attempt)
        wanted = [(part, segment) for part in parts for segment in part.claim.segments]
        recipes = [pieces_of(Utterance(s.text, Manner(**s.manner)), s.retake) for _, s in wanted]
        pieces = [piece for recipe in recipes for piece in recipe]
        spoken = self._sizes.speak(claim.engine, partial(relay.speak, engine), pieces)
        with Overlap() as overlap:
            for (part, segment), outcome in zip(wanted, _by_recipe(spoken, recipes), strict=True):
                overlap.start(partial(self._keep, part, segment, outcome, relay, attempt))
                if claim.is_streamed:
                    overlap.finish()  # Its listener hears it before the next one's chunks.
                attempt.report()
                if attempt.abandoned.is_set():
                    return

    def _keep(
        self, part: _Part, segment: Segment, outcome: Outcome, relay: StreamRelay, attempt: Attempt
    ) -> None:
        if isinstance(outcome, Audio):
            try:
                audio, flaws = self._finish(segment, outcome, is_heard=part.claim.is_streamed)
                part.made.append(self._store(segment, audio, flaws, attempt))
                relay.share(part.made[-1])
            except ValueError as error:  # It is not sound, and the others may be.
                outcome = error
        if isinstance(outcome, ModelUnavailableError):
            part.outage = outcome
        elif isinstance(outcome, Exception):
            part.faults[segment.position] = self._judge(outcome, part.claim.engine, segment)

    def _finish(
        self, segment: Segment, audio: Audio, *, is_heard: bool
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
        if NO_SOUND.intersection(flaws) and not is_heard:
            return replace(audio, samples=np.nan_to_num(audio.samples)), flaws
        if self._voices.clone is None:
            return audio, flaws
        audio = finish_clone(audio, self._voices.clone.rms)
        return audio, check(audio)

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


def _by_recipe(spoken: Iterator[Outcome], recipes: list[list[Utterance]]) -> Iterator[Outcome]:
    for recipe in recipes:
        outcomes = list(islice(spoken, len(recipe)))
        sounds = [each for each in outcomes if isinstance(each, Audio)]
        errors = (each for each in outcomes if isinstance(each, Exception))
        yield next(errors, None) or join(sounds)
    next(spoken, None)  # At its end, it notes the batch's pace.
