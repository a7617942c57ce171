"""The generation stage: a batch of segments becomes takes."""

import io
import logging
import time
from collections.abc import Iterator, Mapping

from models.audio.samples import Audio, to_pcm
from models.audio.wav import write_wav
from models.engines.protocol import Engine
from models.errors import ModelUnavailableError, UnspeakableError
from models.utterance import Manner, Utterance
from store.batches import fail_voice, finish_batch
from store.cache import StoredAudio
from store.claims import BatchClaim, BatchLimit, Segment
from store.leases import Failure
from tasks.attempt import AbandonedError, Attempt
from tasks.backends import Backends
from tasks.results import follow_up, upload_audio

log = logging.getLogger(__name__)


class Generation:
    def __init__(self, backends: Backends, engines: Mapping[str, Engine]) -> None:
        self._backends = backends
        self._engines = engines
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
        if failure := self._load_voice(claim, utterances[0].manner, attempt):
            attempt.patiently(fail_voice, db, claim, failure)
            return
        made: list[StoredAudio] = []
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

    def _load_voice(self, claim: BatchClaim, manner: Manner, attempt: Attempt) -> Failure | None:
        revision = self._backends.catalog.entries[claim.engine].revision
        try:
            if manner.engine_revision != revision:
                raise ModelUnavailableError(
                    f"The job was accepted for revision {manner.engine_revision} of "
                    f"{claim.engine}, and this worker has {revision}. Run the same version of "
                    "Rhapsode everywhere, then submit the job again."
                )
            self._engines[claim.engine].load(claim.voice, manner.voice_fingerprint, attempt.report)
        except ModelUnavailableError as error:
            log.warning("job=%s %s", claim.lease.job_id, error)
            return Failure(str(error), self._max_attempts)
        except Exception as error:
            log.exception("job=%s Voice %s did not load.", claim.lease.job_id, claim.voice)
            return Failure(
                f"Voice {claim.voice} did not load ({error!r}). Check its files, then retry.",
                self._max_attempts,
            )
        attempt.report()
        return None

    def _make_takes(
        self, claim: BatchClaim, utterances: list[Utterance], attempt: Attempt
    ) -> Iterator[StoredAudio]:
        started = time.monotonic()
        spoken = self._engines[claim.engine].speak(utterances)
        for segment, audio in zip(claim.segments, spoken, strict=True):
            yield self._store(segment, audio, attempt)
            if attempt.abandoned.is_set():
                return
        characters = sum(len(utterance.text) for utterance in utterances)
        self._characters_per_second[claim.engine] = characters / (time.monotonic() - started)

    def _store(self, segment: Segment, audio: Audio, attempt: Attempt) -> StoredAudio:
        pcm, rate, wav = to_pcm(audio.samples), audio.sample_rate, io.BytesIO()
        frames = write_wav(wav, [pcm], rate, len(pcm))
        return attempt.patiently(
            upload_audio, self._backends.blobs, "takes", segment.take_key, wav, rate, frames
        )
