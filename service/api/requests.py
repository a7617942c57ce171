"""What clients send."""

import json
import unicodedata
from typing import Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from configs.devices import DeviceType
from configs.limits import (
    MAX_LEXICON_BYTES,
    MAX_NAME_CHARACTERS,
    MAX_NOTE_CHARACTERS,
    MAX_OBJECT_BYTES,
    MAX_OBJECT_DEPTH,
)
from models.audio.formats import FormatName
from models.catalog import MAX_SEED, MAX_SPEED, MIN_SEED, MIN_SPEED, VoiceRequest
from models.text.cleaning import clean
from models.text.languages import as_code

MAX_VOICE_CHARACTERS = 64
MAX_SPEAKERS = 8
MAX_ROW = 10**9
# Room for spaces and escapes, and for a cast.
MAX_JSON_FIELD_CHARACTERS = 16 * MAX_OBJECT_BYTES


def _is_unicode(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(
            f"character {error.start + 1} is half of a surrogate pair. Send valid Unicode"
        ) from error
    return text


def _is_voice_name(name: str) -> str:
    name = clean(name)
    is_plain = all(unicodedata.category(c)[0] in "LMN" or c in " -_.'" for c in name)
    if not (is_plain and name[:1].isalnum() and len(name) <= MAX_VOICE_CHARACTERS):
        raise ValueError(
            f"use up to {MAX_VOICE_CHARACTERS} letters, digits, spaces, hyphens, underscores, "
            "stops and apostrophes, beginning with a letter or digit"
        )
    return name


def _only_one(clips: object) -> object:
    """A form gives every such field as a list, and a blank one means that it is unset."""
    return (clips[0] or None) if isinstance(clips, list) and len(clips) == 1 else clips


def _is_filled(text: str) -> str:
    if not text:
        raise ValueError("it is blank. Say who agreed to this voice being cloned")
    return text


def from_json_text(value: object) -> object:
    """A form has only text, so it sends an object as JSON."""
    if isinstance(value, str) and len(value) > MAX_JSON_FIELD_CHARACTERS:
        raise ValueError(f"it is longer than {MAX_JSON_FIELD_CHARACTERS:,} characters. Shorten it")
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError) as error:
        raise ValueError('it must be a JSON object, such as {"name": "value"}') from error


def _is_small_json(value: dict[str, Any]) -> dict[str, Any]:
    level: list[Any] = [value]
    for _ in range(MAX_OBJECT_DEPTH):
        lists = [each.values() if isinstance(each, dict) else each for each in level]
        level = [item for each in lists for item in each if isinstance(item, dict | list)]
    if level:
        raise ValueError(f"it is nested too deeply. Keep it to {MAX_OBJECT_DEPTH} levels")
    try:
        size = len(json.dumps(value, ensure_ascii=False, allow_nan=False).encode())
    except ValueError as error:
        raise ValueError("it may hold only finite numbers and valid Unicode") from error
    if size > MAX_OBJECT_BYTES:
        raise ValueError(f"it is {size} bytes as JSON. Keep it to {MAX_OBJECT_BYTES}")
    return value


Text = Annotated[str, AfterValidator(_is_unicode)]
Name = Annotated[str, Field(max_length=MAX_NAME_CHARACTERS), AfterValidator(clean)]
Language = Annotated[Name, AfterValidator(as_code)]
JsonObject = Annotated[
    dict[str, Any], BeforeValidator(from_json_text), AfterValidator(_is_small_json)
]
Priority = Annotated[int, Field(ge=-100, le=100, description="Higher goes first among your jobs.")]
Panel = Annotated[list[Text], Field(min_length=2, max_length=MAX_SPEAKERS)]
ShortText = Annotated[str, Field(max_length=MAX_NOTE_CHARACTERS)]
Note = Annotated[ShortText, AfterValidator(clean)]


class _Request(BaseModel, frozen=True, extra="forbid"):
    @model_validator(mode="before")
    @classmethod
    def _null_means_unset(cls, values: object) -> object:
        if not isinstance(values, dict):
            return values
        return {
            name: value
            for name, value in values.items()
            if value not in (None, "", [""]) or (name, value) == ("input", "")
        }


class JobOptions(_Request, frozen=True):
    model: Name | None = Field(None, description="The engine. A voice's name implies it.")
    voice: Name | None = Field(None, examples=["en_US-ljspeech-medium"])
    speed: float | None = Field(None, ge=MIN_SPEED, le=MAX_SPEED, description="1 is normal.")
    seed: int | None = Field(None, ge=MIN_SEED, le=MAX_SEED, description="The default is fixed.")
    language: Language | None = Field(None, description="Such as en, pt-BR or German.")
    instructions: ShortText | None = Field(None, description="For engines that follow them.")
    ref_audio: Annotated[UploadFile | Text | Panel | None, BeforeValidator(_only_one)] = Field(
        None,
        description="A clip of the voice to clone: an upload, a data URI or an http(s) URL. "
        "In JSON, a list of them makes a podcast.",
    )
    ref_text: ShortText | None = Field(None, description="What it says. Else Whisper listens.")
    ref_language: Language | None = Field(
        None, description="That of `ref_text`, if not `language`."
    )
    lexicon: UploadFile | Text | None = Field(
        None, description="How names are said: CSV or PLS, as an upload or as its text."
    )
    extra_params: JsonObject = Field({}, description="The engine's own parameters.")
    device: DeviceType | None = Field(None, description="By default, the best with a live worker.")
    proof: bool | None = Field(
        None, description="Whisper listens to each take. Unset: if the model can lose its place."
    )
    priority: Priority = 0
    webhook_url: ShortText | None = Field(None, description="Told when the job ends.")
    metadata: JsonObject = Field({}, description="Yours. It comes back with the job.")

    def read_lexicon(self) -> bytes | None:
        if self.lexicon is None or isinstance(self.lexicon, str):
            return None if self.lexicon is None else self.lexicon.encode()
        self.lexicon.file.seek(0)
        return self.lexicon.file.read(MAX_LEXICON_BYTES + 1)

    @property
    def direction(self) -> VoiceRequest:
        return VoiceRequest(
            model=self.model or None,
            voice=self.voice or None,
            speed=self.speed,
            seed=self.seed,
            language=self.language or None,
            instructions=self.instructions,
            extra_params=self.extra_params,
        )


class SpeechRequest(JobOptions, frozen=True):
    input: Text = Field(
        description="Text or SSML, of any length.", examples=["Hello from Rhapsode."]
    )
    response_format: FormatName = "wav"


class JobChange(_Request, frozen=True):
    priority: Priority


class Review(_Request, frozen=True):
    action: Literal["accept", "retake", "correct", "forget"]
    row: int | None = Field(None, ge=1, le=MAX_ROW, description="A job of one text has none.")
    segment: int | None = Field(
        None, ge=1, description="Within the row. Unset: those that are flagged, or else all."
    )
    text: ShortText | None = Field(None, description="For `correct`: what is to be said instead.")


class VoiceUpload(_Request, frozen=True):
    name: Annotated[Name, AfterValidator(_is_voice_name)] = Field(description="In any case.")
    consent: Annotated[Note, AfterValidator(_is_filled)] = Field(
        description="Who agreed to this voice being cloned, or where that is recorded."
    )
    audio_sample: UploadFile | Text = Field(description="An upload, a data URI or an http(s) URL.")
    ref_text: ShortText | None = Field(None, description="What it says. Else Whisper listens.")
    ref_language: Language | None = Field(None, description="That of `ref_text`.")
    speaker_description: Note | None = None
    model: Name | None = Field(None, description="By default, the best that clones.")
    extra_params: JsonObject = Field({}, description="The encoder's own parameters.")


class VoiceCorrection(_Request, frozen=True):
    ref_text: ShortText = Field(description="What the voice's clip really says.")
    ref_language: Language | None = Field(None, description="That of `ref_text`.")
