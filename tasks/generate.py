"""The generation stage: a batch of segments becomes takes."""

import io
import logging
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import islice
from statistics import fmean
from typing import cast

import numpy as np

from models.audio.finishing import finish_clone
from models.audio.samples import Audio, to_pcm
from models.audio.wav import write_wav
from models.devices import is_out_of_memory
from models.engines.protocol import CloningEngine, Outcome, PodcastEngine
from models.errors import (
    FailedTakeError,
    ModelUnavailableError,
    ServerDownError,
    UnspeakableError,
)
from models.proofing.flaws import NO_SOUND, Flaw
from models.proofing.retakes import join, pieces_of
from models.proofing.signal import Pace, check_signal
from models.references.reference import Tokens, unpack_tokens
from models.utterance import Manner, Utterance
from store.batches import fail_to_load, finish_batch
from store.cache import StoredTake
from store.claims import BatchClaim, Segment
from store.leases import Failure
from store.preparing import prepare_again
from store.references import KEY_JOINER, find_tokens
from store.turns import BatchLimit
from tasks.attempt import AbandonedError, Attempt
from tasks.backends import Backends
from tasks.batch_sizes import BatchSizes
from tasks.loaded_models import LoadedModels
from tasks.relay import Relay
from tasks.results import follow_up, upload_audio

FOREVER_SECONDS = 100 * 365 * 24 * 3600

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Clone:
    key: str
    speakers: list[Tokens]
    rms: float


@dataclass
class _Results:
    made: list[StoredTake] = field(default_factory=list)
    faults: dict[int, Failure] = field(default_factory=dict)  # By the segment's position.
    failure: Failure | None = None  # What ended the batch early.
    outage: ModelUnavailableError | None = None  # No segment's fault.


def patience_with(error: ModelUnavailableError, backends: Backends) -> float:
    """How many seconds work waits for what is missing before it fails."""
    is_down = isinstance(error, ServerDownError)
    return FOREVER_SECONDS if is_down else backends.settings.work.load_patience_seconds


class Generation:
    def __init__(self, backends: Backends, models: LoadedModels, engines: Iterable[str]) -> None:
        self._backends = backends
        self._models = models
        self._clone: _Clone | None = None
        self._logged_outage = ""
        self._sizes = BatchSizes(models, engines, backends.settings.work.batch_seconds)

    def batch_limits(self) -> dict[str, BatchLimit]:
        return self._sizes.limits()

    def run(self, claim: BatchClaim, attempt: Attempt) -> None:
        db, results = self._backends.db, _Results()
        utterances = [Utterance(each.text, Manner(**each.manner)) for each in claim.segments]
        try:
            self._load_voice(claim, utterances[0].manner, attempt)
            self._make_takes(claim, utterances, attempt, results)
        except AbandonedError:
            pass
        except ModelUnavailableError as error:
            results.outage = error
        except Exception as error:
            reached = min(len(results.made) + len(results.faults), len(utterances) - 1)
            results.failure = self._judge(error, claim.engine, claim.segments[reached])
        if results.outage and not (results.made or results.faults):
            if str(results.outage) != self._logged_outage:  # Every waiting job meets it.
                self._logged_outage = str(results.outage)
                log.warning("%s", results.outage)
            patience_seconds = patience_with(results.outage, self._backends)
            attempt.patiently(fail_to_load, db, claim, str(results.outage), patience_seconds)
            return
        self._logged_outage = ""
        aftermath = attempt.patiently(
            finish_batch, db, claim, results.made, results.failure, results.faults
        )
        follow_up(self._backends, aftermath)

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

    def _load_voice(self, claim: BatchClaim, manner: Manner, attempt: Attempt) -> None:
        try:
            self._load(claim, manner, attempt)
        except AbandonedError:
            raise
        except Exception as error:
            if is_out_of_memory(error):
                self._models.make_room(claim.engine)  # For the next try.
            if isinstance(error, ModelUnavailableError):
                raise
            log.exception("Voice %s did not load.", claim.voice)
            raise ModelUnavailableError(
                f"Voice {claim.voice} did not load ({error!r}). Check its files, then retry."
            ) from error
        attempt.report()

    def _load(self, claim: BatchClaim, manner: Manner, attempt: Attempt) -> None:
        revision = self._models.entry(claim.engine).revision
        if manner.engine_revision != revision:
            raise ModelUnavailableError(
                f"The job was accepted for revision {manner.engine_revision} of "
                f"{claim.engine}, and this worker has {revision}. Run the same version of "
                "Rhapsode, with the same models, everywhere. Then submit the job again."
            )
        engine = self._models.engine(claim.engine, attempt.report)
        if claim.reference_key is None:
            self._clone = None
            engine.load(claim.voice, manner.voice_fingerprint, attempt.report)
            return
        self._clone = self._find_clone(claim, claim.reference_key, attempt)
        if len(speakers := self._clone.speakers) == 1:
            cast(CloningEngine, engine).load_clone(speakers[0], attempt.report)
        else:
            cast(PodcastEngine, engine).load_speakers(speakers, attempt.report)

    def _find_clone(self, claim: BatchClaim, key: str, attempt: Attempt) -> _Clone:
        if self._clone is not None and self._clone.key == key:
            return self._clone
        keys = key.split(KEY_JOINER)
        looked_up = [attempt.patiently(find_tokens, self._backends.db, each) for each in keys]
        found = [each for each in looked_up if each is not None]
        if len(found) < len(keys):
            if attempt.patiently(prepare_again, self._backends.db, claim):
                raise AbandonedError
            raise ModelUnavailableError(
                "The cloned voice is not in the cache. Submit the job again."
            )
        speakers = [unpack_tokens(tokens) for tokens, _ in found]
        return _Clone(key, speakers, fmean(rms for _, rms in found))

    def _make_takes(
        self, claim: BatchClaim, utterances: list[Utterance], attempt: Attempt, results: _Results
    ) -> None:
        engine = self._models.engine(claim.engine, attempt.report)
        relay = Relay(self._backends.db, claim, attempt)
        recipes = [
            pieces_of(utterance, segment.retake)
            for utterance, segment in zip(utterances, claim.segments, strict=True)
        ]
        pieces = [piece for recipe in recipes for piece in recipe]
        spoken = self._sizes.speak(claim.engine, partial(relay.speak, engine), pieces)
        for segment, outcome in zip(claim.segments, _by_recipe(spoken, recipes), strict=True):
            if isinstance(outcome, Audio):
                try:
                    audio, flaws = self._finish(segment, outcome, is_heard=relay.is_heard)
                    results.made.append(self._store(segment, audio, flaws, attempt))
                    relay.share(results.made[-1])
                except ValueError as error:  # It is not sound, and the others may be.
                    outcome = error
            if isinstance(outcome, ModelUnavailableError):
                results.outage = outcome
            elif isinstance(outcome, Exception):
                results.faults[segment.position] = self._judge(outcome, claim.engine, segment)
            attempt.report()
            if attempt.abandoned.is_set():
                return

    def _finish(
        self, segment: Segment, audio: Audio, *, is_heard: bool
    ) -> tuple[Audio, list[Flaw]]:
        """A flawed take is cached too, so that no later job has to make it to find that out."""
        proof = self._backends.settings.proof
        check = partial(
            check_signal,
            text=segment.text,
            speed=segment.manner["speed"],
            pace=Pace(proof.slowest, proof.fastest),
        )
        flaws = check(audio)
        if NO_SOUND.intersection(flaws) and not is_heard:
            return replace(audio, samples=np.nan_to_num(audio.samples)), flaws
        if self._clone is None:
            return audio, flaws
        audio = finish_clone(audio, self._clone.rms)
        return audio, check(audio)

    def _store(
        self, segment: Segment, audio: Audio, flaws: list[Flaw], attempt: Attempt
    ) -> StoredTake:
        pcm, rate, wav = to_pcm(audio.samples), audio.sample_rate, io.BytesIO()
        frames = write_wav(wav, [pcm], rate, len(pcm))
        stored = attempt.patiently(
            upload_audio, self._backends.blobs, "takes", segment.take_key, wav, rate, frames
        )
        words = [(w.text, round(w.start_seconds, 3), round(w.end_seconds, 3)) for w in audio.words]
        return StoredTake(**asdict(stored), words=words, flaws=" ".join(flaws))


def _by_recipe(spoken: Iterator[Outcome], recipes: list[list[Utterance]]) -> Iterator[Outcome]:
    for recipe in recipes:
        outcomes = list(islice(spoken, len(recipe)))
        sounds = [each for each in outcomes if isinstance(each, Audio)]
        errors = (each for each in outcomes if isinstance(each, Exception))
        yield next(errors, None) or join(sounds)
    next(spoken, None)  # At its end, it notes the batch's pace.
