"""The routes of books."""

from pathlib import PureWindowsPath
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Response, UploadFile
from fastapi.responses import JSONResponse
from pydantic import BeforeValidator, Field, field_validator

from models.text.cleaning import clean
from service.api import responses
from service.api.context import CallerParam, refuse_repeated_fields
from service.api.requests import JobOptions, Text, from_json_text
from service.api.submitting import TITLE_CHARACTERS, KeyHeader, accept, clip_of
from service.intake import Order
from service.manuscripts.csv_book import read_csv
from service.preview import preview
from tasks.delivery.formats import BookFormat, Delivery

router = APIRouter(tags=["jobs"], dependencies=[Depends(refuse_repeated_fields)])


def _parse_cast(entries: object) -> object:
    """Each entry is NAME=VOICE, or a JSON object of them."""
    cast: list[object] = []
    for entry in entries if isinstance(entries, list) else [entries]:
        parsed = from_json_text(entry) if str(entry).startswith("{") else None
        cast += [f"{k}={v}" for k, v in parsed.items()] if isinstance(parsed, dict) else [entry]
    return cast


class BookRequest(JobOptions, frozen=True):
    file: UploadFile = Field(description="The book, as CSV.")
    format: BookFormat = "wav"
    cast: Annotated[list[Text], BeforeValidator(_parse_cast)] = Field(
        [], description="NAME=VOICE, once for each speaker."
    )
    speak_titles: bool = Field(False, description="Say each chapter's title before it.")
    dry_run: bool = Field(False, description="Answer 200 with the script, and queue nothing.")

    @field_validator("cast")
    @classmethod
    def _names_speakers_once(cls, cast: list[str]) -> list[str]:
        voices: dict[str, str] = {}
        for entry in cast:
            speaker, voice = _split_cast(entry)
            if not (speaker and voice):
                raise ValueError(f"write each as NAME=VOICE, not {entry!r}")
            if voices.setdefault(speaker.casefold(), voice) != voice:
                raise ValueError(f"{speaker!r} is given two voices. Keep one")
        return cast

    @property
    def voices_by_speaker(self) -> dict[str, str]:
        return dict(map(_split_cast, self.cast))


@router.post(
    "/v1/books",
    status_code=202,
    response_model=responses.Job,
    responses={200: {"model": responses.Script, "description": "The script, for a dry run."}},
)
def submit_book(
    request: Annotated[BookRequest, Form(media_type="multipart/form-data")],
    caller: CallerParam,
    response: Response,
    idempotency_key: KeyHeader = None,
) -> responses.Job | Response:
    """Queue a book. Every fault in it comes back at once, before any work is queued."""
    file = request.file.file
    order = Order(
        owner=caller.owner,
        kind="book",
        # This flavour of path knows both kinds of slash.
        title=clean(PureWindowsPath(request.file.filename or "").stem)[:TITLE_CHARACTERS],
        read_script=lambda findings: read_csv(file, findings),
        direction=request.direction,
        device=request.device,
        priority=request.priority,
        metadata=request.metadata,
        clip=clip_of(request, caller),
        cast=request.voices_by_speaker,
        speak_titles=request.speak_titles,
        delivery=Delivery(request.format),
    )
    if request.dry_run:
        return JSONResponse(preview(caller.backends, order))
    return accept(caller, order, response, idempotency_key, request)


def _split_cast(entry: str) -> tuple[str, str]:
    speaker, _, voice = entry.rpartition("=")
    return speaker.strip(), voice.strip()
