"""Adds, lists, corrects and deletes voices. The fields extend those of vLLM-Omni."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, Form

from books.clips import read_clip
from books.errors import InvalidRequestError
from books.planning.references import Clip
from books.submission import submit_voice
from models.catalog import VoiceRequest
from models.errors import ModelUnavailableError
from models.references.transcripts import tidy_transcript
from rhapsode_schema import responses
from rhapsode_schema.text import clean
from service.api.context import Caller, CallerParam, refuse_repeated_fields
from service.api.requests import VoiceCorrection, VoiceUpload
from store.cache.voices import (
    NewVoice,
    StoredVoice,
    delete_voice,
    find_voice,
    list_voices,
    refuse_unwanted_replacement,
    withdraw_replacement,
)
from store.errors import StoreUnavailableError, VoiceNotFoundError
from tasks.maintenance.garbage_collection import erase_deleted_voices

router = APIRouter(prefix="/v1/audio/voices", tags=["voices"])


@router.post("", name="add_voice", dependencies=[Depends(refuse_repeated_fields)])
def add(
    upload: Annotated[VoiceUpload, Form(media_type="multipart/form-data")], caller: CallerParam
) -> responses.VoiceSaved:
    """Keep a voice, in place of any of the same name, and start to prepare it."""
    backends = caller.backends
    with suppress(ModelUnavailableError):  # An upload should not need another engine's hub.
        if backends.catalog.has_voice(upload.name):
            raise InvalidRequestError(
                f"{upload.name!r} is one of an engine's own voices. Choose another name.",
                param="name",
            )
    if upload.ref_language and not tidy_transcript(upload.ref_text):
        raise InvalidRequestError(
            "ref_language is that of ref_text, which is missing. Send both, or let Whisper tell.",
            param="ref_language",
        )
    sample = upload.audio_sample
    source = sample if isinstance(sample, str) else sample.file
    voice = NewVoice(
        upload.name, upload.consent, upload.speaker_description, may_replace=upload.replace
    )
    # The commit checks again. This spares preparing and storing a clip that will be refused.
    refuse_unwanted_replacement(voice, find_voice(backends.db, caller.owner, voice.name))
    clip = Clip(
        lambda: read_clip(source, "audio_sample", backends.settings),
        upload.ref_text,
        upload.ref_language,
        "audio_sample",
    )
    job_id = submit_voice(
        backends,
        caller.owner,
        voice,
        VoiceRequest(
            model=upload.model, language=upload.ref_language, extra_params=upload.extra_params
        ),
        lambda references: references.inline(clip),
    )
    caller.backends.wake_for(job_id)
    return responses.VoiceSaved(voice=show(upload.name, caller))


@router.get("", name="list_voices")
def list_all(caller: CallerParam) -> responses.VoiceList:
    """List your own voices, and the engines'."""
    uploaded = [_present(voice) for voice in list_voices(caller.backends.db, caller.owner)]
    stock = [
        responses.StockVoice(name=voice.name, model=model, language=voice.language)
        for model, entry in caller.backends.catalog.entries.items()
        for voice in entry.stock_voices()
    ]
    names = [voice.name for voice in uploaded] + [voice.name for voice in stock]
    return responses.VoiceList(voices=names, uploaded_voices=uploaded, stock_voices=stock)


@router.get("/{name}", name="get_voice")
def show(name: str, caller: CallerParam) -> responses.Voice:
    return _present(_find(caller, name))


@router.patch("/{name}", name="correct_voice_transcript")
def correct(name: str, correction: VoiceCorrection, caller: CallerParam) -> responses.VoiceSaved:
    """Correct the transcript. The voice is prepared again, from the same clip."""
    voice = _find(caller, name)
    transcript = tidy_transcript(correction.ref_text)
    if transcript is None:
        raise InvalidRequestError("ref_text has no words. Send what is said.", param="ref_text")
    job_id = submit_voice(
        caller.backends,
        caller.owner,
        NewVoice(voice.name, voice.consent, voice.speaker_description, corrects=voice.id),
        VoiceRequest(language=correction.ref_language),
        lambda references: references.corrected(voice, transcript, correction.ref_language),
    )
    caller.backends.wake_for(job_id)
    return responses.VoiceSaved(voice=show(name, caller))


@router.post("/{name}/refit", name="refit_voice")
def refit(name: str, caller: CallerParam) -> responses.VoiceSaved:
    """Prepare the voice again from its clip, if an earlier release prepared it differently."""
    voice = _find(caller, name)
    job_id = submit_voice(
        caller.backends,
        caller.owner,
        NewVoice(voice.name, voice.consent, voice.speaker_description, corrects=voice.id),
        VoiceRequest(),
        lambda references: references.refitted(voice),
    )
    caller.backends.wake_for(job_id)
    return responses.VoiceSaved(voice=show(name, caller))


@router.delete("/{name}/replacement", name="withdraw_voice_replacement")
def withdraw(name: str, caller: CallerParam) -> responses.VoiceSaved:
    """Stop preparing a replacement or a correction, or forget a failed one. The original stays."""
    withdraw_replacement(caller.backends.db, caller.owner, clean(name))
    _erase_unused(caller)
    return responses.VoiceSaved(voice=show(name, caller))


@router.delete("/{name}", name="delete_voice")
def delete(name: str, caller: CallerParam) -> responses.Success:
    """Delete a voice with any replacement of it, and stop preparing them. Their clips, tokens,
    transcripts and takes are erased once the jobs that use them have ended."""
    delete_voice(caller.backends.db, caller.owner, clean(name))
    _erase_unused(caller)
    return responses.Success()


def _erase_unused(caller: Caller) -> None:
    with suppress(StoreUnavailableError):  # A chore tries again.
        erase_deleted_voices(caller.backends)


def _find(caller: Caller, name: str) -> StoredVoice:
    voice = find_voice(caller.backends.db, caller.owner, clean(name))
    if voice is None:
        raise VoiceNotFoundError(name)
    return voice


def _present(voice: StoredVoice) -> responses.Voice:
    reference = voice.reference
    return responses.Voice(
        name=voice.name,
        status=voice.status,
        model=reference.engine,
        transcript=reference.transcript or None,
        language=reference.language,
        seconds=round(reference.frames / reference.sample_rate, 2),
        consent=voice.consent,
        speaker_description=voice.speaker_description,
        extra_params=reference.params,
        job_id=voice.job_id,
        created_at=voice.created_at,
        error=voice.error,
        is_replacement=voice.is_replacement,
        replacement_error=voice.replacement_error,
    )
