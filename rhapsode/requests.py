"""The options that the client sends."""

import os
from collections.abc import Mapping
from typing import Any, TypedDict

StrPath = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The fields that every job takes. None leaves the choice to the service."""

    model: str | None
    voice: str | None
    speed: float | None
    seed: int | None
    language: str | None
    instructions: str | None
    ref_audio: StrPath | None  # A file or a URL.
    ref_text: str | None
    ref_language: str | None
    lexicon: StrPath | None  # A CSV or PLS file.
    extra_params: Mapping[str, Any] | None
    device: str | None
    proof: bool | None
    priority: int | None
    webhook_url: str | None
    metadata: Mapping[str, Any] | None


class SpeechOptions(Options, total=False):
    response_format: str | None


class BookOptions(Options, total=False):
    cast: Mapping[str, str] | None
    column: Mapping[str, str] | None
    sheet: str | None
    encoding: str | None
    chapters: str | None
    keep: str | None
    title: str | None
    author: str | None
    book: str | None
    narrator: str | None
    cover: StrPath | None
    clips: Mapping[str, StrPath] | None  # The file for each name in the column `ref_audio`.
    per_row: bool | None
    speak_titles: bool | None
    format: str | None
    master: str | None
    subtitles: bool | None
