"""Decides how each line is spoken, from the row, the cast and the job, in that order."""

import unicodedata
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any

from books.budget import Budget
from books.errors import InvalidRequestError, refusal
from books.planning.references import Clip, References
from configs.limits import MAX_CLIPS
from models.catalog import Catalog, ResolvedVoice, VoiceRequest
from models.catalog.entry import Clone, Cloning, Entry, Voice
from models.errors import RefusedError
from models.text.languages import family
from models.text.script import Diagnostics, Line, Script
from rhapsode_schema.text import clean

LISTED_SPEAKERS = 20
NAME_CHARACTERS = 200
_ROW_FIELDS = ("model", "voice", "speed", "seed", "language", "instructions")

# A line's voice depends only on these fields, and on whether its speaker is doubtful.
VOICE_FIELDS = (*_ROW_FIELDS, "speaker", "ref_audio", "ref_text")

ClipFinder = Callable[[str], bytes]
"""The clip that a row names. Raises `RefusedError` if there is none."""


class VoiceResolver:
    def __init__(
        self,
        catalog: Catalog,
        references: References,
        request: VoiceRequest,
        cast: Mapping[str, str],
        diagnostics: Diagnostics,
        find_clip: ClipFinder | None = None,
    ) -> None:
        self._catalog = catalog
        self._references = references
        self._find_clip = find_clip
        self._clone_of = cache(self._clone_afresh)
        self._clips = Budget(
            MAX_CLIPS,
            "The rows name more than {:,} clips, counting one again for each other ref_text",
            "Give ref_text only what the clip says, or add the voices with `rhapsode voices add`.",
        )
        self._uploaded = lru_cache(maxsize=256)(references.uploaded)
        self._request = request
        self._diagnostics = diagnostics
        self._cast = {speaker_identity(speaker): voice for speaker, voice in cast.items()}
        self._unused = {speaker_identity(speaker): speaker for speaker in cast}
        self._uncast: dict[str, str] = {}
        self._direct: Callable[[Line], Line] | None = None
        self._resolve = lru_cache(maxsize=256)(self._resolve_afresh)
        self._book_language: str | None = None
        self._check_job(cast)

    def prefer_language(self, language: str | None) -> None:
        """Use a book's own language wherever the job and the row give none, and it can be used."""
        self._book_language = language
        self._resolve.cache_clear()

    def cast(self, line: Line) -> ResolvedVoice | None:
        """Return the line's voice, or None after adding the row's error to the diagnostics."""
        own = self._settings_of(line)
        result = self._resolve(tuple(own.items()))
        if isinstance(result, ResolvedVoice):
            return result
        for field, reason in result.items():
            if line.ref_audio is not None and own.get(field) is None:
                self._diagnostics.error(line.row, "ref_audio", reason)
            elif own.get(field) is not None:
                self._diagnostics.error(line.row, field, reason)
            elif line.voice or line.model:
                self._diagnostics.error(line.row, "voice" if line.voice else "model", reason)
            else:
                raise InvalidRequestError(reason, param=field)
        return None

    def note_speakers(self, script: Script) -> None:
        """Count these speakers as in use, although their lines may not be rendered."""
        for chapter in script if self._unused else ():
            for line in chapter.lines:
                self._unused.pop(speaker_identity(line.speaker or ""), None)

    def language_of(self, line: Line) -> str | None:
        """Return "" if its voice has no language of its own, and None if the row has an error."""
        voice = self.find(line)
        return None if voice is None else voice.manner.language or voice.voice.language or ""

    def find(self, line: Line) -> ResolvedVoice | None:
        """Return the line's voice, or None if the row has an error, which is not reported."""
        result = self._resolve(tuple(self._settings_of(line).items()))
        return result if isinstance(result, ResolvedVoice) else None

    def check_voice(self, speaker: str, voice: str, param: str) -> None:
        try:
            self._catalog.identify(None, self._look_up(voice))
        except RefusedError as error:
            raise InvalidRequestError(f"For {speaker!r}: {error}", param=param) from error

    def use_casting(self, direct: Callable[[Line], Line], speakers: Collection[str]) -> None:
        """Have `direct` give each line its voice and speed. `speakers` are the names in use."""
        self._direct = direct
        for speaker in speakers:
            self._unused.pop(speaker_identity(speaker), None)

    def finish(self) -> None:
        if self._uncast:
            message = (
                f"No voice is cast for {_some(self._uncast)}, so the default voice is used. "
                "Give each one with --cast NAME=VOICE, or use --full-cast."
            )
            # The default voice is the narrator's, so a narrator alone needs nobody to look.
            if set(self._uncast) == {"narrator"}:
                self._diagnostics.warn(message)
            else:
                self._diagnostics.attend("uncast_speaker", message)
        if self._unused:
            self._diagnostics.warn(
                f"The cast names {_some(self._unused)}, but no row has that speaker. "
                "Check the spelling."
            )

    def _settings_of(self, line: Line) -> dict[str, Any]:
        line = self._direct(line) if self._direct else line
        own = {name: getattr(line, name) for name in _ROW_FIELDS} | {"voice": self._voice_for(line)}
        if line.ref_audio is not None:
            own["voice"] = self._clone_of(line.ref_audio, line.ref_text, line.language)
        return {name: value for name, value in own.items() if value is not None}

    def _voice_for(self, line: Line) -> str | None:
        if line.speaker is None or self._direct:
            return line.voice
        identity = speaker_identity(line.speaker)
        self._unused.pop(identity, None)
        voice = line.voice or self._cast.get(identity)
        if voice is None and line.ref_audio is None:
            self._uncast.setdefault(identity, line.speaker)
        return voice

    def _clone_afresh(self, name: str, transcript: str | None, language: str | None) -> Clone:
        self._clips.spend(1)

        def read() -> bytes:
            if self._find_clip is None:
                raise RefusedError(ref_audio="Only a book's rows can name clips.")
            return self._find_clip(name)

        clone = self._references.inline(Clip(read, transcript, language or self._request.language))

        def voice_for(entry: Entry[Any], cloning: Cloning, params: dict[str, Any]) -> Voice:
            return replace(
                clone.voice_for(entry, cloning, params), name=clean(name[:NAME_CHARACTERS])
            )

        return Clone(None, voice_for)

    def _resolve_afresh(
        self, overrides: tuple[tuple[str, Any], ...]
    ) -> ResolvedVoice | dict[str, str]:
        own, job = dict(overrides), self._request
        if isinstance(own.get("voice"), Clone):
            job = job if self._job_model_clones else replace(job, model=None)
        elif "voice" in own and own["voice"].casefold() != str(job.voice).casefold():
            # A voice implies its engine, and owes nothing to how the job's own clip is encoded.
            params = {k: v for k, v in job.extra_params.items() if k not in self._encoder_params}
            is_for_job_model = self._job_model_clones and self._uploaded(own["voice"])
            job = replace(job, model=job.model if is_for_job_model else None, extra_params=params)
        elif (
            "voice" not in own
            and "model" in own
            and self._job_engine not in (None, self._catalog.find(own["model"]))
        ):
            job = replace(job, voice=None)
        try:
            return self._resolve_request(replace(job, **own))
        except RefusedError as error:
            return error.reasons

    def _resolve_request(self, request: VoiceRequest) -> ResolvedVoice:
        request = replace(request, voice=self._look_up(request.voice))
        if self._book_language and not request.language:
            with suppress(RefusedError):
                found = self._catalog.cast(replace(request, language=self._book_language))
                # A voice of any language reads English unasked, and so keeps its cached takes.
                if found.voice.language or family(self._book_language) != "en":
                    return found
        return self._catalog.cast(request)

    def _look_up(self, voice: str | Clone | None) -> str | Clone | None:
        return (isinstance(voice, str) and self._uploaded(voice)) or voice

    def _check_job(self, cast: Mapping[str, str]) -> None:
        """A wrong name among the job's options is one error, not one in every row."""
        job = self._request
        self._job_engine = None  # The one engine that has the job's voice. A clone has none.
        self._encoder_params: tuple[str, ...] = ()
        self._job_model_clones = False
        if job.model or job.voice:
            try:
                entry = self._catalog.identify(job.model, self._look_up(job.voice))
            except RefusedError as error:
                raise refusal(error) from error
            self._job_model_clones = bool(job.model and entry.cloning)
            if isinstance(self._look_up(job.voice), Clone) and entry.cloning:
                self._encoder_params = entry.cloning.params
            else:
                self._job_engine = entry
        for speaker, voice in cast.items():
            self.check_voice(speaker, voice, "cast")


def speaker_identity(speaker: str) -> str:
    """`ANN:` is how scripts are typed."""
    return unicodedata.normalize("NFKC", clean(speaker)).casefold().rstrip(".: ")


def _some(speakers: Mapping[str, str]) -> str:
    names = list(speakers.values())
    more = f" and {len(names) - LISTED_SPEAKERS} more" if len(names) > LISTED_SPEAKERS else ""
    return ", ".join(map(repr, names[:LISTED_SPEAKERS])) + more
