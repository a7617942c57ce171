"""What clients of OpenAI and of vLLM-Omni send."""

from typing import Annotated, Literal

from fastapi import UploadFile
from pydantic import BeforeValidator, Field, model_validator

from rhapsode_schema.fields import Name
from rhapsode_schema.options import FormatName, JobOptions
from service.api.requests import SpeechRequest

MAX_BATCH_ITEMS = 32
# vLLM-Omni has these at the top level. Here they belong to the engines that take them.
ENGINE_FIELDS = (
    "max_new_tokens",
    "task_type",
    "x_vector_only_mode",
    "non_streaming_mode",
    "initial_codec_chunk_frames",
)
_CLIP_FIELDS = ("ref_audio", "ref_text", "ref_language")


def _name_of(voice: object) -> object:
    """OpenAI sends a voice of the customer's own as an object."""
    return voice["id"] if isinstance(voice, dict) and list(voice) == ["id"] else voice


class SpeechOptions(JobOptions[UploadFile], frozen=True):
    voice: Annotated[Name | None, BeforeValidator(_name_of)] = Field(
        None, description="One of ours or of OpenAI's. Also as `speaker`.", examples=["alloy"]
    )
    max_new_tokens: int | None = Field(None, ge=1)
    task_type: Literal["CustomVoice", "VoiceDesign", "Base"] | None = None
    x_vector_only_mode: bool | None = None
    non_streaming_mode: bool | None = None
    initial_codec_chunk_frames: int | None = Field(None, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _speaker_means_voice(cls, values: object) -> object:
        if not isinstance(values, dict) or "speaker" not in values:
            return values
        others = {name: value for name, value in values.items() if name != "speaker"}
        voice = others.get("voice") or values["speaker"]
        if values["speaker"] and values["speaker"] != voice:
            return values  # Two voices: the second is refused as a field that we do not know.
        return others | {"voice": voice} if voice else others


class Speech(SpeechOptions, SpeechRequest, frozen=True):
    response_format: FormatName = "wav"


class LiveSpeech(Speech, frozen=True):
    response_format: FormatName = "mp3"
    stream_format: Literal["audio", "sse"] | None = Field(
        None, description="Send it as it is made: as raw bytes, or as server-sent events."
    )
    stream: bool | None = Field(None, description="True is `sse`. False waits for the whole file.")

    @property
    def streams_as(self) -> Literal["audio", "sse"] | None:
        if self.stream_format or self.stream is not None:
            return self.stream_format or ("sse" if self.stream else None)
        # OpenAI streams unasked. These would lose the length that their headers state.
        return None if self.response_format in ("wav", "mulaw", "alaw", "flac") else "audio"


class Batch(SpeechOptions, frozen=True):
    """Its own fields are the defaults of its items."""

    response_format: FormatName = "wav"
    items: list[Speech] = Field(min_length=1, max_length=MAX_BATCH_ITEMS)

    def with_defaults(self, item: Speech) -> Speech:
        own = item.model_fields_set
        unwanted = {"items", *own}
        # A clip, its transcript and a voice all say who speaks, and must not be mixed up.
        if "ref_audio" in own:
            unwanted |= {"voice", *_CLIP_FIELDS}
        elif "voice" in own:
            unwanted |= set(_CLIP_FIELDS)
        shared = {name: getattr(self, name) for name in self.model_fields_set - unwanted}
        return item.model_copy(
            update=shared | {"extra_params": self.extra_params | item.extra_params}
        )
