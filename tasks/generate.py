"""The generation stage: a batch of segments becomes takes."""

import io
import logging
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import cast

from models.audio.finishing import finish_clone
from models.audio.samples import Audio, to_pcm
from models.audio.wav import write_wav
from models.engines.protocol import CloningEngine
from models.errors import ModelUnavailableError, UnspeakableError
from models.references.reference import Tokens, unpack_tokens
from models.utterance import Manner, Utterance
from store.batches import fail_to_load, finish_batch
from store.cache import StoredTake
from store.claims import BatchClaim, Segment
from store.leases import Failure
from store.references import find_tokens
from store.turns import BatchLimit
from tasks.attempt import AbandonedError, Attempt
from tasks.backends import Backends
from tasks.loaded_models import LoadedModels
from tasks.results import follow_up, upload_audio

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Clone:
    key: str
    tokens: Tokens
    rms: float


class Generation:
    def __init__(self, backends: Backends, models: LoadedModels, engines: Iterable[str]) -> None:
        self._backends = backends
        self._models = models
        self._clone: _Clone | None = None
        self._max_attempts = backends.settings.work.max_attempts
        self._characters_per_second = dict.fromkeys(engines, 0.0)

    def batch_limits(self) -> dict[str, BatchLimit]:
        """As much as this worker, at its last pace, gets through in one batch's time."""
        settings = self._backends.settings
        return {
            name: BatchLimit(settings.engines[name].batch_size, pace * settings.work.batch_seconds)
            for name, pace in self._characters_per_second.items()
        }

    def run(self, claim: BatchClaim, attempt: Attempt) -> None:
        db = self._backends.db
        utterances = [Utterance(each.text, Manner(**each.manner)) for each in claim.segments]
        if fault := self._load_voice(claim, utterances[0].manner, attempt):
            patience_seconds = self._backends.settings.work.load_patience_seconds
            attempt.patiently(fail_to_load, db, claim, fault, patience_seconds)
            return
        failure = None
        made: list[StoredTake] = []
        try:
            for take in self._make_takes(claim, utterances, attempt):
                made.append(take)
        except AbandonedError:
            pass
        except UnspeakableError as error:
            failure = Failure(str(error), max_attempts=1)
        except Exception as error:
            segment = claim.segments[min(len(made), len(utterances) - 1)]
            log.exception(
                "job=%s row=%s attempt=%d failed.", claim.lease.job_id, segment.row, segment.attempt
            )
            failure = Failure(
                f"Model {claim.engine} could not say this ({error!r}). "
                "Reword it or give it another seed, or retry the job.",
                self._max_attempts,
            )
        follow_up(self._backends, attempt.patiently(finish_batch, db, claim, made, failure))

    def _load_voice(self, claim: BatchClaim, manner: Manner, attempt: Attempt) -> str | None:
        """Returns why it did not load."""
        revision = self._backends.catalog.entries[claim.engine].revision
        try:
            if manner.engine_revision != revision:
                raise ModelUnavailableError(
                    f"The job was accepted for revision {manner.engine_revision} of "
                    f"{claim.engine}, and this worker has {revision}. Run the same version of "
                    "Rhapsode everywhere, then submit the job again."
                )
            engine = self._models.engine(claim.engine, attempt.report)
            if claim.reference_key is None:
                self._clone = None
                engine.load(claim.voice, manner.voice_fingerprint, attempt.report)
            else:
                self._clone = self._find_clone(claim.reference_key, attempt)
                cast(CloningEngine, engine).load_clone(self._clone.tokens, attempt.report)
        except AbandonedError:
            raise
        except ModelUnavailableError as error:
            log.warning("job=%s %s", claim.lease.job_id, error)
            return str(error)
        except Exception as error:
            log.exception("job=%s Voice %s did not load.", claim.lease.job_id, claim.voice)
            return f"Voice {claim.voice} did not load ({error!r}). Check its files, then retry."
        attempt.report()
        return None

    def _find_clone(self, key: str, attempt: Attempt) -> _Clone:
        if self._clone is not None and self._clone.key == key:
            return self._clone
        found = attempt.patiently(find_tokens, self._backends.db, key)
        if found is None:
            raise ModelUnavailableError(
                "The cloned voice is not in the cache. Submit the job again."
            )
        return _Clone(key, unpack_tokens(found[0]), found[1])

    def _make_takes(
        self, claim: BatchClaim, utterances: list[Utterance], attempt: Attempt
    ) -> Iterator[StoredTake]:
        started = time.monotonic()
        spoken = self._models.engine(claim.engine, attempt.report).speak(utterances)
        for segment, audio in zip(claim.segments, spoken, strict=True):
            yield self._store(segment, audio, attempt)
            if attempt.abandoned.is_set():
                return
        characters = sum(len(utterance.text) for utterance in utterances)
        self._characters_per_second[claim.engine] = characters / (time.monotonic() - started)

    def _store(self, segment: Segment, audio: Audio, attempt: Attempt) -> StoredTake:
        if self._clone is not None:
            audio = finish_clone(audio, self._clone.rms)
        pcm, rate, wav = to_pcm(audio.samples), audio.sample_rate, io.BytesIO()
        frames = write_wav(wav, [pcm], rate, len(pcm))
        stored = attempt.patiently(
            upload_audio, self._backends.blobs, "takes", segment.take_key, wav, rate, frames
        )
        words = [(w.text, round(w.start_seconds, 3), round(w.end_seconds, 3)) for w in audio.words]
        return StoredTake(**asdict(stored), words=words)
