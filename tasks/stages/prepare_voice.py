"""The stage before generation: a reference is transcribed and encoded, once for every job."""

import logging
from typing import cast

from models.audio.samples import Audio, from_pcm
from models.audio.wav import read_wav
from models.devices import raise_if_device_failed
from models.engines.generated_reference import invent_reference
from models.engines.protocol import CloningEngine
from models.errors import (
    FailedTakeError,
    ModelUnavailableError,
    NoSpeechError,
    UnspeakableError,
    UnusableReferenceError,
)
from models.references.reference import Reference, pack_tokens
from models.references.transcripts import tidy_transcript
from models.utterance import Manner, Utterance
from store.blobs import read_verified
from store.cache.references import StoredReference, find_reference, find_transcript
from store.scheduling.claims import VoiceClaim
from store.scheduling.fair_share import queues_with_work
from store.scheduling.leases import Failure, release
from store.stages.voice_preparation import (
    finish_preparation,
    pass_to_encoder,
    postpone_or_fail_preparation,
    refuse_reference,
    save_transcript,
)
from tasks.backends import Backends
from tasks.stages.common.attempt import AbandonedError, Attempt
from tasks.stages.common.loaded_models import LoadedModels
from tasks.stages.generate import load_timeout_seconds

log = logging.getLogger(__name__)


class Preparation:
    def __init__(
        self, backends: Backends, models: LoadedModels, claim: VoiceClaim, attempt: Attempt
    ) -> None:
        self._backends = backends
        self._models = models
        self._claim = claim
        self._attempt = attempt

    def run(self) -> None:
        db, claim, retry_on_outage = self._backends.db, self._claim, self._attempt.retry_on_outage
        try:
            self._models.within_memory(self._prepare)
        except (UnusableReferenceError, UnspeakableError) as error:
            retry_on_outage(
                refuse_reference,
                db,
                claim,
                str(error),
                is_speech=not isinstance(error, NoSpeechError),
            )
        except FailedTakeError as error:
            max_attempts = self._backends.settings.work.max_attempts
            retry_on_outage(release, db, claim.lease, Failure(str(error), max_attempts))
        except ModelUnavailableError as error:
            raise_if_device_failed(error)
            if self._attempt.abandoned.is_set():
                raise AbandonedError from error
            log.warning("%s", error)
            timeout_seconds = load_timeout_seconds(error, self._backends)
            retry_on_outage(postpone_or_fail_preparation, db, claim, str(error), timeout_seconds)
        self._backends.dispatcher.wake(retry_on_outage(queues_with_work, db))

    def _prepare(self) -> None:
        db, claim, retry_on_outage = self._backends.db, self._claim, self._attempt.retry_on_outage
        stored, has_tokens = self._look_up()
        if has_tokens:
            retry_on_outage(finish_preparation, db, claim, None)
            return
        if not stored.clip_blob:
            self._design_voice(stored)
            return
        clip = self._fetch_clip(stored)
        if stored.transcript is None:
            heard = retry_on_outage(find_transcript, db, stored) or self._transcribe(clip)
            retry_on_outage(save_transcript, db, stored.key, *heard)
            stored, _ = self._look_up()  # If another worker was first, its transcript stands.
        if claim.engine is None:
            retry_on_outage(pass_to_encoder, db, claim)
            return
        engine = self._engine(stored.engine)
        self._report("Encoding the clip", 0)
        reference = Reference(clip, stored.transcript or "", stored.language)
        tokens = engine.encode(reference, stored.params, self._report)
        retry_on_outage(finish_preparation, db, claim, pack_tokens(tokens))

    def _design_voice(self, stored: StoredReference) -> None:
        entry = self._models.entry(stored.engine)
        assert entry.cloning is not None
        engine = self._engine(stored.engine)
        self._report("Designing it", None)
        sample = Utterance(stored.transcript or "", Manner(**stored.params["manner"]))
        reference, rms = invent_reference(entry, engine, entry.cloning, sample, self._report)
        tokens = pack_tokens(engine.encode(reference, {}, self._report))
        measured = {"rms": rms, "frames": len(reference.audio.samples)}
        self._attempt.retry_on_outage(
            finish_preparation, self._backends.db, self._claim, tokens, **measured
        )

    def _engine(self, name: str) -> CloningEngine:
        return cast(CloningEngine, self._models.engine(name, self._report, or_on_cpu=True))

    def _look_up(self) -> tuple[StoredReference, bool]:
        found = self._attempt.retry_on_outage(
            find_reference, self._backends.db, self._claim.reference_key
        )
        if found is None:
            raise AbandonedError
        return found

    def _fetch_clip(self, stored: StoredReference) -> Audio:
        wav = self._attempt.retry_on_outage(
            read_verified, self._backends.blobs, stored.clip_blob, stored.clip_sha256
        )
        if wav is None:
            raise ModelUnavailableError(
                "The clip is missing from storage, or damaged. "
                "Give every process the same RHAPSODE_STORAGE_URL, then send the clip again."
            )
        return Audio(from_pcm(read_wav(wav)), stored.sample_rate)

    def _transcribe(self, clip: Audio) -> tuple[str, str]:
        if self._backends.settings.asr.mode == "off":
            raise ModelUnavailableError(
                "This worker has asr.mode off. Send ref_text with the clip."
            )
        transcriber = self._models.transcriber(self._report)
        self._report("Transcribing the clip", 0)
        heard = transcriber.transcribe(clip)
        log.info("Transcribed a clip.")
        if heard is None or (transcript := tidy_transcript(heard.text)) is None:
            raise NoSpeechError(
                "Whisper hears no speech in the clip. Send about ten seconds of one person "
                "speaking, or send what is said as ref_text."
            )
        return transcript, heard.language

    def _report(self, description: str, fraction: float | None) -> None:
        """Report progress, and stop a long fit that nobody wants any more."""
        if self._attempt.abandoned.is_set():
            raise AbandonedError
        self._attempt.report(
            f"Preparing the voice: {description[0].lower()}{description[1:]}", fraction
        )
