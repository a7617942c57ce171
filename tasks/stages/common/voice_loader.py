"""Gets a worker's engine ready to speak in a batch's voice."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import cast

from models.devices import is_out_of_memory, raise_if_device_failed
from models.engines.protocol import CloningEngine, PodcastEngine
from models.errors import ModelUnavailableError
from models.references.reference import Tokens, unpack_tokens
from models.utterance import Manner
from store.cache.references import KEY_SEPARATOR, find_tokens
from store.scheduling.claims import BatchClaim, Segment
from store.scheduling.leases import release
from store.stages.generation import is_loaded_elsewhere
from store.stages.voice_preparation import requeue_preparation
from tasks.backends import Backends
from tasks.stages.common.attempt import AbandonedError, Attempt
from tasks.stages.common.loaded_models import LoadedModels

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LoadedClone:
    key: str
    speakers: list[Tokens]
    rms: float


def identify_voice(segment: Segment) -> tuple[str, str]:
    return segment.voice, segment.manner["voice_fingerprint"]


class VoiceLoader:
    def __init__(self, backends: Backends, models: LoadedModels) -> None:
        self.clone: LoadedClone | None = None  # This is the last batch's cloned voice.
        self._backends = backends
        self._models = models
        self._failed_after_hand_off: set[str] = set()

    def hand_off_and_load(self, claim: BatchClaim, attempt: Attempt) -> bool:
        """Leave the batch to a worker that has its large model in memory, and load ours meanwhile.

        With no such worker the batch is kept, so that its job shows the progress or the error.
        """
        db, engine = self._backends.db, claim.engine
        if not self._models.is_cold(engine) or engine in self._failed_after_hand_off:
            self._failed_after_hand_off.discard(engine)
            return False
        if not attempt.retry_on_outage(is_loaded_elsewhere, db, claim):
            return False
        attempt.retry_on_outage(release, db, claim.lease)
        self._backends.dispatcher.wake([claim.lease.queue])
        try:
            self.load(claim, attempt)
        except ModelUnavailableError:
            self._failed_after_hand_off.add(engine)
        return True

    def load(self, claim: BatchClaim, attempt: Attempt) -> None:
        try:
            self._load(claim, Manner(**claim.segments[0].manner), attempt)
        except AbandonedError:
            raise
        except Exception as error:
            raise_if_device_failed(error)
            if is_out_of_memory(error):
                self._models.make_room(claim.engine)  # The next try then has more memory.
            if isinstance(error, ModelUnavailableError):
                raise
            log.exception("Voice %s did not load.", claim.voice)
            raise ModelUnavailableError(
                f"Voice {claim.voice} did not load ({error!r}). Check its files, then retry."
            ) from error
        attempt.report()

    def load_other_voices(
        self, claims: Sequence[BatchClaim], attempt: Attempt
    ) -> set[tuple[str, str]]:
        """Load the rest of a mixed batch's voices, and return those that did not load.

        Their segments are left for later. Each then begins a batch, and its job learns the error.
        """
        by_voice = {identify_voice(each): each for claim in claims for each in claim.segments}
        del by_voice[identify_voice(claims[0].segments[0])]
        missing = set()
        for voice, segment in by_voice.items():
            try:
                self.load(replace(claims[0], voice=segment.voice, segments=[segment]), attempt)
            except ModelUnavailableError:
                missing.add(voice)
        return missing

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
            self.clone = None
            engine.load(claim.voice, manner.voice_fingerprint, attempt.report)
            return
        self.clone = self._find_clone(claim, claim.reference_key, attempt)
        if len(speakers := self.clone.speakers) == 1:
            cast(CloningEngine, engine).load_clone(speakers[0], attempt.report)
        else:
            cast(PodcastEngine, engine).load_speakers(speakers, attempt.report)

    def _find_clone(self, claim: BatchClaim, key: str, attempt: Attempt) -> LoadedClone:
        if self.clone is not None and self.clone.key == key:
            return self.clone
        keys = key.split(KEY_SEPARATOR)
        looked_up = [attempt.retry_on_outage(find_tokens, self._backends.db, each) for each in keys]
        found = [each for each in looked_up if each is not None]
        if len(found) < len(keys):
            if attempt.retry_on_outage(requeue_preparation, self._backends.db, claim):
                raise AbandonedError
            raise ModelUnavailableError(
                "The cloned voice is not in the cache. Submit the job again."
            )
        speakers = [unpack_tokens(tokens) for tokens, _ in found]
        return LoadedClone(key, speakers, fmean(rms for _, rms in found))
