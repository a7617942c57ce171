"""The routes that Open WebUI asks for. Its list of voices has another shape than ours, so it is
given a base URL of its own."""

from fastapi import APIRouter, Request
from pydantic import BaseModel

from service.access.authentication import OPEN_WEBUI_PATH
from service.api.concurrency_limits import LIMIT_OPEN_REQUESTS
from service.api.speech.single import speak
from store.cache.voices import list_voices
from tasks.backends import Backends

router = APIRouter(tags=["speech"])


class Choice(BaseModel):
    id: str
    name: str


class ModelChoices(BaseModel):
    models: list[Choice]


class VoiceChoices(BaseModel):
    voices: list[Choice]


@router.get("/v1/audio/models", name="list_audio_models")
@router.get(f"{OPEN_WEBUI_PATH}/audio/models", name="list_models_for_open_webui")
def list_models(request: Request) -> ModelChoices:
    """OpenAI's names come first, since they suit a voice of any engine."""
    backends: Backends = request.app.state.backends
    names = dict.fromkeys([*backends.settings.openai.models, *backends.catalog.entries])
    return ModelChoices(models=[Choice(id=name, name=name) for name in names])


@router.get(f"{OPEN_WEBUI_PATH}/audio/voices", name="list_voices_for_open_webui")
def list_choices(request: Request) -> VoiceChoices:
    """Your own voices, if you send a key, and then the engines'."""
    backends: Backends = request.app.state.backends
    identity = request.state.identity
    own = list_voices(backends.db, identity.owner) if identity else []
    voices = [Choice(id=voice.name, name=voice.name) for voice in own] + [
        Choice(id=voice.name, name=f"{voice.name} ({model})")
        for model, entry in backends.catalog.entries.items()
        for voice in entry.stock_voices()
    ]
    return VoiceChoices(voices=voices)


router.add_api_route(
    f"{OPEN_WEBUI_PATH}/audio/speech",
    speak,
    methods=["POST"],
    dependencies=[LIMIT_OPEN_REQUESTS],
    include_in_schema=False,
)
