"""The proofing stage: each segment's takes are checked in order until one passes.

Takes and their transcriptions are cached, so every run makes the same choice.
"""

import logging
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from models.asr.checkpoint import proofing_identity
from models.asr.transcription import AlignedWord, Transcription
from models.audio.samples import Audio, from_pcm
from models.audio.wav import read_wav
from models.errors import ModelUnavailableError
from models.proofing.comparison import transcript_fits
from models.proofing.defects import NO_SOUND, Defect
from models.proofing.retakes import retake_key
from models.proofing.verdicts import Verdict, best_take, check_take
from models.text.inline_ipa import strip_ipa
from models.utterance import Manner, Utterance
from store.blobs import read_verified
from store.cache.audio import StoredAudio
from store.cache.references import KEY_SEPARATOR, StoredReference, find_reference
from store.proofing import stage
from store.proofing.stage import KnownTake, ProofResult, TakeChoice, Unplayable
from store.scheduling.claims import ProofClaim, ProofSegment
from store.states import Choice
from tasks.backends import Backends
from tasks.stages.common.attempt import AbandonedError, Attempt
from tasks.stages.common.loaded_models import LoadedModels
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
                self._check_clips()
            choices = self._choose_takes()
        except _TakeLostError:
            failure = lost_audio_failure(self._backends)
            retry_on_outage(stage.drop_lost_takes, db, claim, self._lost, failure)
        except ModelUnavailableError as error:
            if self._attempt.abandoned.is_set():
                raise AbandonedError from error
            log.warning("%s", error)
            message = f"It could not be proof-listened. {error}"
            retry_on_outage(
                stage.postpone_or_fail_proofs,
                db,
                claim,
                message,
                load_timeout_seconds(error, self._backends),
            )
        else:
            after_commit = retry_on_outage(stage.finish_proofs, db, claim, choices, self._warnings)
            follow_up(self._backends, after_commit)

    def _choose_takes(self) -> dict[int, TakeChoice | Unplayable]:
        db, retry_on_outage = self._backends.db, self._attempt.retry_on_outage
        choices: dict[int, TakeChoice | Unplayable] = {}
        while left := [each for each in self._claim.segments if each.position not in choices]:
            recipes = [self._recipes(segment) for segment in left]
            keys = {key for each in recipes for key in each.values()}
            known = retry_on_outage(stage.find_known_takes, db, keys, self._identity)
            unheard: dict[StoredAudio, ProofSegment] = {}
            for segment, own in zip(left, recipes, strict=True):
                outcome = self._rule(segment, own, known)
                if isinstance(outcome, StoredAudio):
                    unheard[outcome] = segment
                else:
                    choices[segment.position] = outcome
            for language in dict.fromkeys(segment.language for segment in unheard.values()):
                texts = {t: self._words(s) for t, s in unheard.items() if s.language == language}
                self._listen(texts, language)
        return choices

    def _recipes(self, segment: ProofSegment) -> dict[int, str]:
        """The key of each take that it may have, by the retake's number."""
        utterance = Utterance(segment.text, Manner(**segment.manner))
        is_final = segment.choice == Choice.ACCEPT or self._claim.is_streamed
        more = 0 if is_final else self._backends.settings.proof.retakes
        return {
            retake: retake_key(self._claim.lease.owner, segment.engine, utterance, retake)
            for retake in range(segment.first_retake, segment.first_retake + more + 1)
        }

    def _rule(
        self, segment: ProofSegment, recipes: Mapping[int, str], known: Mapping[str, KnownTake]
    ) -> TakeChoice | Unplayable | StoredAudio:
        """Or the take that must be listened to first."""
        listens = self._claim.listens and segment.language not in self._unknown_languages
        verdicts: list[Verdict] = []
        for retake, key in recipes.items():
            if (take := known.get(key)) is None:
                return TakeChoice(retake, key)
            hearing = _hearing_of(take)
            if listens and hearing is None:
                return take.audio
            verdicts.append(self._judge(segment, take, hearing if listens else None))
            if not verdicts[-1].defects:
                break
        number = best_take(verdicts)
        best, retake = verdicts[number], segment.first_retake + number
        if Defect.NOT_NUMBERS in best.defects:
            return Unplayable(
                TakeChoice(segment.first_retake, recipes[segment.first_retake]),
                [known[key].audio for key in recipes.values()],
                f"Model {segment.engine} returned samples that are not numbers, in every take. "
                "Reword it or check the device, then retry the job.",
            )
        result = ProofResult(
            heard=best.heard,
            score=best.score,
            flaws=best.defects,
            diff=best.diff if best.defects else (),
            retakes=segment.first_retake + len(verdicts) - 1,
            is_flagged=bool(best.defects) and segment.choice != Choice.ACCEPT,
        )
        return TakeChoice(retake, recipes[retake], result)

    def _judge(
        self, segment: ProofSegment, take: KnownTake, hearing: Transcription | None
    ) -> Verdict:
        clip_text = " ".join(self._clip_texts.get(key, "") for key in _reference_keys([segment]))
        signal = [Defect(each) for each in take.flaws]
        return check_take(self._words(segment), segment.language, signal, hearing, clip_text)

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
        hearings = transcriber.transcribe_and_align(sounds, language, self._report)
        heard = {take: vars(hearing) for take, hearing in zip(takes, hearings, strict=True)}
        self._attempt.retry_on_outage(
            stage.save_transcriptions, self._backends.db, self._identity, heard
        )

    def _check_clips(self) -> None:
        for key in _reference_keys(self._claim.segments):
            if found := self._attempt.retry_on_outage(find_reference, self._backends.db, key):
                reference = found[0]
                transcript = reference.transcript or ""
                is_heard = reference.transcriber is not None and bool(transcript)
                heard = "" if is_heard or not reference.clip_blob else self._hear_clip(reference)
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

    def _hear_clip(self, reference: StoredReference) -> str:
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


def _hearing_of(take: KnownTake) -> Transcription | None:
    if NO_SOUND.intersection(take.flaws):
        return Transcription("")
    if take.transcription is None:
        return None
    hearing = Transcription(**take.transcription)
    return replace(hearing, words=[AlignedWord(*word) for word in hearing.words])


def _reference_keys(segments: Iterable[ProofSegment]) -> list[str]:
    joined = (segment.reference_key for segment in segments if segment.reference_key)
    return sorted({key for keys in joined for key in keys.split(KEY_SEPARATOR)})
