"""What clients send."""

import unicodedata
from typing import Annotated, Literal

from fastapi import UploadFile
from pydantic import AfterValidator, Field

from rhapsode_schema.fields import (
    JsonObject,
    Language,
    Name,
    Note,
    Priority,
    Request,
    ShortText,
    Text,
)
from rhapsode_schema.options import MANUSCRIPT_KINDS, BookOptions, SpeechOptions
from rhapsode_schema.text import clean

MAX_VOICE_CHARACTERS = 64
MAX_ROW = 10**9


def check_plain_name(name: str) -> str:
    name = clean(name)
    is_plain = all(unicodedata.category(c)[0] in "LMN" or c in " -_.'" for c in name)
    if not (is_plain and name[:1].isalnum() and len(name) <= MAX_VOICE_CHARACTERS):
        raise ValueError(
            f"use up to {MAX_VOICE_CHARACTERS} letters, digits, spaces, hyphens, underscores, "
            "stops and apostrophes, beginning with a letter or digit"
        )
    return name


def _is_filled(text: str) -> str:
    if not text:
        raise ValueError("it is blank. Say who agreed to this voice being cloned")
    return text


class SpeechRequest(SpeechOptions[UploadFile], frozen=True):
    input: Text = Field(
        description="Text or SSML, of any length.", examples=["Hello from Rhapsode."]
    )


class BookRequest(BookOptions[UploadFile], frozen=True):
    file: UploadFile = Field(description=f"The book: {MANUSCRIPT_KINDS}.")
    dry_run: bool = Field(False, description="Respond with the script, and queue nothing.")
    phonemes: bool = Field(False, description="In a dry run, give each line's IPA.")
    names: bool = Field(
        False, description="In a dry run, list every unknown word, with its guessed sound."
    )


class LexiconUpload(Request, frozen=True):
    file: UploadFile = Field(description="The lexicon, as CSV or PLS.")


class JobChange(Request, frozen=True):
    priority: Priority


class Review(Request, frozen=True):
    action: Literal["accept", "retake", "correct", "flag", "forget"]
    row: int | None = Field(None, ge=1, le=MAX_ROW, description="A job of one text has none.")
    segment: int | None = Field(
        None, ge=1, description="Within the row. Unset: those that are flagged, or else all."
    )
    text: ShortText | None = Field(None, description="For `correct`: what is to be said instead.")
    take: Name | None = Field(
        None, description="The `take` heard. If it has changed, that is a 409."
    )


class VoiceUpload(Request, frozen=True):
    name: Annotated[Name, AfterValidator(check_plain_name)] = Field(description="In any case.")
    consent: Annotated[Note, AfterValidator(_is_filled)] = Field(
        description="Who agreed to this voice being cloned, or where that is recorded."
    )
    audio_sample: UploadFile | Text = Field(description="An upload, a data URI or an http(s) URL.")
    ref_text: ShortText | None = Field(None, description="What it says. Else Whisper listens.")
    ref_language: Language | None = Field(None, description="That of `ref_text`.")
    speaker_description: Note | None = None
    model: Name | None = Field(None, description="By default, the best that clones.")
    extra_params: JsonObject = Field({}, description="The encoder's own parameters.")
    replace: bool = Field(True, description="If false, a name that is taken is a 409.")


class VoiceCorrection(Request, frozen=True):
    ref_text: ShortText = Field(description="What the voice's clip really says.")
    ref_language: Language | None = Field(None, description="That of `ref_text`.")
