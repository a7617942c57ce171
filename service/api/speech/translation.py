"""Turns a request in OpenAI's or vLLM-Omni's terms into a spec."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

from books.errors import InvalidRequestError
from books.spec import SpeechSpec
from books.submission import submit
from books.uploads import Uploads
from models.audio.formats import FORMATS, PCM_SAMPLE_RATE, Delivery
from service.api.context import Caller
from service.api.speech.requests import ENGINE_FIELDS, Speech
from service.api.submission import is_quick, to_spec
from store.cache.voices import find_voice
from store.jobs.status import get_job

_SNAPSHOT_DATE = re.compile(r"-(\d{4}-\d\d-\d\d|\d{4})$")


@dataclass(frozen=True)
class SubmittedSpeech:
    job_id: str
    delivery: Delivery
    warnings: list[str]


def place(speech: Speech, caller: Caller, *, is_streamed: bool) -> SubmittedSpeech:
    spec = _spec(speech, caller, is_streamed=is_streamed)
    backends, warnings = caller.backends, []
    try:
        job_id = _submit(caller, spec)
    except InvalidRequestError as error:
        if error.param == "extra_params":
            named = (
                name for name in _engine_fields(speech) if name in str(error).partition(". ")[0]
            )
            error.param = next(named, error.param)
        if error.param != "instructions" or not backends.settings.openai.drop_instructions:
            raise
        plain = spec.model_copy(update={"instructions": None})
        job_id = _submit(caller, plain)
        warnings.append("The instructions were dropped, since the model cannot follow them.")
    backends.wake_for(job_id)
    warnings += get_job(backends.db, caller.owner, job_id).warnings
    return SubmittedSpeech(job_id, spec.delivery, warnings)


def _submit(caller: Caller, spec: SpeechSpec) -> str:
    uploads = Uploads(caller.backends, caller.owner)
    if is_quick(spec, uploads):
        return submit(caller.backends, caller.owner, spec, uploads)
    return str(caller.planners.start(partial(submit, spec=spec), caller.owner, uploads).result())


def _spec(speech: Speech, caller: Caller, *, is_streamed: bool) -> SpeechSpec:
    models = caller.backends.settings.openai.models
    alias = _SNAPSHOT_DATE.sub("", (speech.model or "").lower())
    is_alias = alias in models and caller.backends.catalog.find(alias) is None
    model, voice = _resolve_voice(speech, models[alias] if is_alias else speech.model, caller)
    ours: dict[str, Any] = {
        "model": model,
        "voice": voice,
        "language": None if (speech.language or "").lower() == "auto" else speech.language,
        "extra_params": _extra_params(speech),
    }
    # Whoever asks for one of OpenAI's models may take its rate for granted.
    is_fixed = len(FORMATS[speech.response_format].sample_rates) == 1
    rate = speech.sample_rate or (PCM_SAMPLE_RATE if is_alias and not is_fixed else None)
    ours |= {"sample_rate": rate, "proof": bool(speech.proof)}  # A client is waiting.
    spec, _ = to_spec(caller, speech.model_copy(update=ours), SpeechSpec)
    return spec.model_copy(update={"as_streamed": True, "is_streamed": is_streamed})


def _resolve_voice(
    speech: Speech, model: str | None, caller: Caller
) -> tuple[str | None, str | None]:
    """Return the model and the voice. A real voice comes before an alias of the same name."""
    backends, name = caller.backends, (speech.voice or "").lower()
    by_engine = (backends.settings.openai.voices | {"default": {}}).get(name)
    if by_engine is None:
        return model, speech.voice
    if speech.ref_audio is not None:
        return model, None  # OpenAI's client insists on a voice.
    entry = backends.catalog.find(model or backends.settings.default_model)
    if entry is None or find_voice(backends.db, caller.owner, name) or entry.find_voice(name):
        return model, speech.voice
    return entry.name, by_engine.get(entry.name)


def _engine_fields(speech: Speech) -> dict[str, Any]:
    return {name: value for name in ENGINE_FIELDS if (value := getattr(speech, name)) is not None}


def _extra_params(speech: Speech) -> dict[str, Any]:
    fields = _engine_fields(speech)
    for name, value in fields.items():
        if speech.extra_params.get(name, value) != value:
            raise InvalidRequestError(
                f"{name} has another value in extra_params. Send it once.", param=name
            )
    return speech.extra_params | fields
