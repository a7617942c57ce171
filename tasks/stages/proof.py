"""The proofing stage: each segment's takes are checked in order until one passes.

Takes and their transcriptions are cached, so every run makes the same choice.
"""

import logging
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from models.asr.checkpoint import proofing_identity
from models.asr.transcription import AlignedWord, Transcription
from models.audio.samples import Audio, from_pcm
from models.audio.wav import read_wav
from models.devices import raise_if_device_failed
from models.errors import ModelUnavailableError
from models.proofing.comparison import transcript_fits
from models.proofing.defects import NO_SOUND, Defect
from models.proofing.verdicts import Verdict, check_take
from models.text.inline_ipa import strip_ipa
from store.blobs import read_verified
from store.cache.audio import StoredAudio
from store.cache.references import KEY_SEPARATOR, StoredReference, find_reference
from store.proofing import stage
from store.proofing.stage import KnownTake, TakeChoice, Unplayable
from store.scheduling.claims import ProofClaim, ProofSegment
from tasks.backends import Backends
from tasks.stages.common.attempt import AbandonedError, Attempt
from tasks.stages.common.loaded_models import LoadedModels
from tasks.stages.common.retake_selection import candidate_keys, choose_take
from tasks.stages.common.uploads import follow_up, lost_audio_failure
from tasks.stages.generate import load_timeout_seconds

if TYPE_CHECKING:
    from models.asr.transcriber import Transcriber

log = logging.getLogger(__name__)


class _TakeLostError(Exception):
    pass


class Proofing:
    def __init__(
        self, backends: Backends, models: LoadedModels, claim: ProofClaim, attempt: Attempt
    ) -> None:
        self._backends = backends
        self._models = models
        self._claim = claim
        self._attempt = attempt
        self._identity = proofing_identity(backends.settings.asr)
        self._clip_texts: dict[str, str] = {}  # The keys are those of the references.
        self._unknown_languages: set[str | None] = set()
        self._warnings: list[str] = []
        self._lost: list[StoredAudio] = []

    def run(self) -> None:
        db, claim, retry_on_outage = self._backends.db, self._claim, self._attempt.retry_on_outage
        try:
            if claim.listens:
                self._models.within_memory(self._check_clips)
            choices = self._models.within_memory(self._choose_takes)
        except _TakeLostError:
            failure = lost_audio_failure(self._backends)
            retry_on_outage(stage.drop_lost_takes, db, claim, self._lost, failure)
        except ModelUnavailableError as error:
            raise_if_device_failed(error)
            if self._attempt.abandoned.is_set():
                raise AbandonedError from error
            log.warning("%s", error)
            message = f"It could not be proof-listened. {error}"
            timeout = load_timeout_seconds(error, self._backends)
            retry_on_outage(stage.postpone_or_fail_proofs, db, claim, message, timeout)
        else:
            after_commit = retry_on_outage(stage.finish_proofs, db, claim, choices, self._warnings)
            follow_up(self._backends, after_commit)

    def _choose_takes(self) -> dict[int, TakeChoice | Unplayable]:
        db, retry_on_outage = self._backends.db, self._attempt.retry_on_outage
        retakes = self._backends.settings.proof.retakes
        choices: dict[int, TakeChoice | Unplayable] = {}
        while left := [each for each in self._claim.segments if each.position not in choices]:
            candidates = [candidate_keys(self._claim, segment, retakes) for segment in left]
            keys = {key for each in candidates for key in each.values()}
            known = retry_on_outage(stage.find_known_takes, db, keys, self._identity)
            unheard: dict[StoredAudio, ProofSegment] = {}
            for segment, own in zip(left, candidates, strict=True):
                outcome = choose_take(segment, own, known, self._check)
                if isinstance(outcome, StoredAudio):
                    unheard[outcome] = segment
                else:
                    choices[segment.position] = outcome
            for language in dict.fromkeys(segment.language for segment in unheard.values()):
                texts = {t: self._words(s) for t, s in unheard.items() if s.language == language}
                self._listen(texts, language)
        return choices

    def _check(self, segment: ProofSegment, take: KnownTake) -> Verdict | None:
        listens = self._claim.listens and segment.language not in self._unknown_languages
        transcription = _transcription_of(take) if listens else None
        if listens and transcription is None:
            return None
        clip_text = " ".join(self._clip_texts.get(key, "") for key in _reference_keys([segment]))
        signal = [Defect(each) for each in take.flaws]
        return check_take(self._words(segment), segment.language, signal, transcription, clip_text)

    def _words(self, segment: ProofSegment) -> str:
        """Return the text without the engine's own markup, which is not spoken."""
        entry = self._backends.catalog.entries.get(segment.engine)
        return re.sub(entry.tags, " ", segment.text) if entry and entry.tags else segment.text

    def _listen(self, takes: dict[StoredAudio, str], language: str | None) -> None:
        transcriber = self._transcriber()
        if not transcriber.knows(language):
            self._unknown_languages.add(language)
            self._warnings.append(
                f"Whisper does not know the language {language!r}, so those lines were not "
                "proof-listened."
            )
            return
        fetched = {take: self._fetch(take.blob, take.sha256, take.sample_rate) for take in takes}
        self._lost = [take for take, audio in fetched.items() if audio is None]
        if self._lost:
            raise _TakeLostError
        sounds = [(audio, strip_ipa(takes[take])) for take, audio in fetched.items() if audio]
        transcriptions = transcriber.transcribe_and_align(sounds, language, self._report)
        heard = {
            take: vars(transcription)
            for take, transcription in zip(takes, transcriptions, strict=True)
        }
        self._attempt.retry_on_outage(
            stage.save_transcriptions, self._backends.db, self._identity, heard
        )

    def _check_clips(self) -> None:
        for key in _reference_keys(self._claim.segments):
            if found := self._attempt.retry_on_outage(find_reference, self._backends.db, key):
                reference = found[0]
                transcript = reference.transcript or ""
                is_heard = reference.transcriber is not None and bool(transcript)
                heard = (
                    "" if is_heard or not reference.clip_blob else self._transcribe_clip(reference)
                )
                self._clip_texts[key] = f"{transcript} {heard}"
                if (
                    transcript
                    and heard
                    and not transcript_fits(transcript, heard, reference.language)
                ):
                    self._warnings.append(
                        f"A voice's transcript does not fit its clip, which can spoil its pace and "
                        f"its endings. It says {transcript!r}, and Whisper hears {heard!r}. "
                        "Correct it, or leave it out."
                    )

    def _transcribe_clip(self, reference: StoredReference) -> str:
        db, retry_on_outage = self._backends.db, self._attempt.retry_on_outage
        if (heard := retry_on_outage(stage.find_clip_transcription, db, reference.key)) is None:
            clip = self._fetch(reference.clip_blob, reference.clip_sha256, reference.sample_rate)
            found = clip and self._transcriber().transcribe(clip)
            heard = found.text.strip() if found else ""
            retry_on_outage(stage.save_clip_transcription, db, reference.key, heard)
        return heard

    def _fetch(self, blob: str, sha256: str, sample_rate: int) -> Audio | None:
        wav = self._attempt.retry_on_outage(read_verified, self._backends.blobs, blob, sha256)
        return None if wav is None else Audio(from_pcm(read_wav(wav)), sample_rate)

    def _transcriber(self) -> "Transcriber":
        return self._models.transcriber(self._report)

    def _report(self, description: str | None = None, fraction: float | None = None) -> None:
        if self._attempt.abandoned.is_set():
            raise AbandonedError
        self._attempt.report(description, fraction)


def _transcription_of(take: KnownTake) -> Transcription | None:
    if NO_SOUND.intersection(take.flaws):
        return Transcription("")
    if take.transcription is None:
        return None
    transcription = Transcription(**take.transcription)
    return replace(transcription, words=[AlignedWord(*word) for word in transcription.words])


def _reference_keys(segments: Iterable[ProofSegment]) -> list[str]:
    joined = (segment.reference_key for segment in segments if segment.reference_key)
    return sorted({key for keys in joined for key in keys.split(KEY_SEPARATOR)})
