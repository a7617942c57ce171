"""Turns a clip, sent with a request or uploaded before, into an entry of the reference cache."""

import hashlib
import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any

from books.context import Context
from models.asr.checkpoint import transcriber_identity
from models.audio.wav import wav_bytes
from models.catalog.entry import Clone, Cloning, Entry, Voice
from models.errors import RefusedError, UnusableReferenceError
from models.keys import digest
from models.references.transcripts import tidy_transcript
from models.text.script import Diagnostics
from models.utterance import Utterance
from store.blobs import read_verified
from store.cache.references import StoredReference, find_reference
from store.cache.voices import StoredVoice, find_voice

if TYPE_CHECKING:
    from models.references.preparation import PreparedClip

INLINE_VOICE = "ref_audio"


@dataclass(frozen=True)
class Clip:
    """A recording that came with a request. `read` may have to fetch it."""

    read: Callable[[], bytes]
    transcript: str | None
    language: str | None
    field: str = "ref_audio"


class References:
    """The references that one request uses."""

    def __init__(self, context: Context, owner: str, diagnostics: Diagnostics) -> None:
        self.references: dict[str, StoredReference] = {}
        self.uses: set[tuple[str, str]] = set()  # A voice's name, and a reference's key.
        self.speakers: dict[str, Clone] = {}  # A podcast's clips, by the names that it gives them.
        self._context = context
        self._owner = owner
        self._diagnostics = diagnostics
        self._wavs: dict[str, bytes] = {}

    def inline(self, clip: Clip) -> Clone:
        read = cache(clip.read)
        transcript = tidy_transcript(clip.transcript)

        @cache
        def prepared(cloning: Cloning) -> "PreparedClip":
            return _prepare(read(), cloning, transcript, clip.field)

        def voice_for(entry: Entry[Any], cloning: Cloning, params: dict[str, Any]) -> Voice:
            if transcript and (field := cloning.transcript_barred_by):
                reason = f"Model {entry.name} cannot take both ref_text and {field}. Send one."
                raise RefusedError(**{field if field == "instructions" else "ref_text": reason})
            ready = prepared(cloning)
            for warning in ready.warnings:
                self._diagnostics.warn(warning)
            reference = self._of_clip(ready, entry, params, transcript, clip.language)
            return self._use(INLINE_VOICE, self._as_cached(reference, cloning))

        return Clone(None, voice_for)

    def uploaded(self, name: str) -> Clone | None:
        if name.lower() in self.speakers:
            return self.speakers[name.lower()]
        voice = find_voice(self._context.db, self._owner, name)
        if voice is not None and voice.has_no_speech:
            raise RefusedError(voice=f"Voice {voice.name!r} cannot be used. {voice.error}")
        return None if voice is None else self.stored(voice.name, voice.reference)

    def corrected(self, voice: StoredVoice, transcript: str, language: str | None) -> Clone:
        reference = replace(
            voice.reference,
            transcriber=None,
            transcript=transcript,
            language=language or voice.reference.language,
        )
        return self.stored(voice.name, reference)

    def stored(self, name: str, stored: StoredReference) -> Clone:
        def voice_for(entry: Entry[Any], cloning: Cloning, params: dict[str, Any]) -> Voice:
            if entry.name != stored.engine:
                # Whisper's transcript must not choose a mode: it may not be there yet.
                is_wanted = cloning.needs_transcript or stored.transcriber is None
                transcript = (stored.transcript or None) if is_wanted else None
                again = _prepare(self._read_clip(name, stored), cloning, transcript, "voice")
                again = replace(again, rms=stored.rms)
                other = self._of_clip(again, entry, params, transcript, stored.language)
                return self._use(name, self._as_cached(other, cloning))
            wanted = replace(stored, params=_without_defaults(stored.params | params))
            return self._use(name, self._as_cached(wanted, cloning))

        return Clone(stored.engine, voice_for)

    def refitted(self, voice: StoredVoice) -> Clone:
        """Return the voice as the current encoder makes it, whatever an earlier one made."""

        def voice_for(entry: Entry[Any], cloning: Cloning, params: dict[str, Any]) -> Voice:
            return self._use(voice.name, self._keyed(voice.reference, cloning))

        return Clone(voice.reference.engine, voice_for)

    def invented(self, entry: Entry[Any], cloning: Cloning, sample: Utterance) -> str:
        """Return the key of the voice that the engine makes up when it says this sample."""
        reference = StoredReference(
            key="",
            engine=entry.name,
            encoder_revision="",
            params={"manner": sample.manner.as_json()},
            clip_blob="",
            clip_sha256="",
            sample_rate=cloning.sample_rate,
            frames=0,
            rms=0,
            transcriber=None,
            transcript=sample.text,
            language=sample.manner.language,
        )
        reference = self._keyed(reference, cloning)
        self.references[reference.key] = reference
        return reference.key

    def store_clips(self, references: Iterable[StoredReference]) -> None:
        """Call this before the job is committed, so that no row names a missing blob."""
        blobs = self._context.blobs
        for name in {reference.clip_blob for reference in references} & set(self._wavs):
            blobs.put(name, io.BytesIO(self._wavs[name]))

    def _of_clip(
        self,
        clip: "PreparedClip",
        entry: Entry[Any],
        params: dict[str, Any],
        transcript: str | None,
        language: str | None,
    ) -> StoredReference:
        wav = wav_bytes(clip.pcm, clip.sample_rate)
        sha256 = hashlib.sha256(wav).hexdigest()
        blob = f"clips/{digest([self._owner, sha256])}.wav"
        self._wavs[blob] = wav
        return StoredReference(
            key="",
            engine=entry.name,
            encoder_revision="",
            params=_without_defaults(params),
            clip_blob=blob,
            clip_sha256=sha256,
            sample_rate=clip.sample_rate,
            frames=len(clip.pcm),
            rms=clip.rms,
            transcriber=None if transcript else transcriber_identity(self._context.settings.asr),
            transcript=transcript,
            language=language if transcript else None,  # Else Whisper will tell.
        )

    def _as_cached(self, reference: StoredReference, cloning: Cloning) -> StoredReference:
        """Prefer what an earlier encoder made of the clip, so that an upgrade changes no voice.

        An uploaded voice keeps to its own revision. Any other clip gets the newest that is cached.
        """
        revisions = [cloning.encoder_revision, *cloning.earlier_revisions]
        if reference.encoder_revision in revisions:
            revisions = [reference.encoder_revision]
        for revision in revisions:
            keyed = self._keyed(reference, replace(cloning, encoder_revision=revision))
            if keyed.key in self.references or find_reference(self._context.db, keyed.key):
                return keyed
        return self._keyed(reference, cloning)

    def _keyed(self, reference: StoredReference, cloning: Cloning) -> StoredReference:
        if cloning.transcript_barred_by or (reference.transcriber and not cloning.needs_transcript):
            reference = replace(reference, transcriber=None, transcript="", language=None)
        if reference.transcriber is None:
            reference = replace(reference, language=_standard(reference.language or "en"))
        words = reference.transcriber or [reference.transcript, reference.language]
        encoder = [reference.engine, cloning.encoder_revision, reference.params]
        clip = [reference.clip_sha256, f"{reference.rms:.5g}"]
        key = digest([self._owner, clip, words, encoder])
        return replace(reference, key=key, encoder_revision=cloning.encoder_revision)

    def _use(self, name: str, reference: StoredReference) -> Voice:
        if reference.key not in self.references:
            cached, _ = find_reference(self._context.db, reference.key) or (reference, False)
            if (
                cached.transcript is None
                and reference.transcript is None
                and self._context.settings.asr.mode == "off"
            ):
                raise RefusedError(
                    ref_text="This service does not transcribe clips (asr.mode is off). "
                    "Send what is said in the clip as ref_text."
                )
            self.references[reference.key] = cached
        self.uses.add((name, reference.key))
        known = self.references[reference.key]
        pace = len(known.transcript or "") * known.sample_rate / known.frames
        return Voice(name, known.key, characters_per_second=pace or None)

    def _read_clip(self, name: str, stored: StoredReference) -> bytes:
        wav = read_verified(self._context.blobs, stored.clip_blob, stored.clip_sha256)
        if wav is None:
            raise RefusedError(voice=f"The clip of voice {name!r} is lost. Upload it again.")
        return wav


def _standard(language: str) -> str:
    """`pt-BR`, however it was typed."""
    first, *rest = language.replace("_", "-").split("-")
    return "-".join([first.lower(), *map(str.upper, rest)])


def _without_defaults(params: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in params.items() if value is not None}


def _prepare(
    content: bytes, cloning: Cloning, transcript: str | None, field: str
) -> "PreparedClip":
    from models.references.preparation import prepare  # FFmpeg is slow to load.

    try:
        return prepare(content, cloning, has_transcript=transcript is not None)
    except UnusableReferenceError as error:
        raise RefusedError(**{field: str(error)}) from error
