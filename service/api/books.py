"""The routes of books."""

from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Annotated

from fastapi import APIRouter, Depends, Form, HTTPException, Response, UploadFile
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BeforeValidator, Field, field_validator

from books.errors import InvalidRequestError
from books.manuscripts.book import Book
from books.manuscripts.prose.blocks import KEEPABLE
from books.manuscripts.reader import ReadOptions, read_manuscript
from books.manuscripts.transforms import per_row, with_titles
from books.preview import preview
from configs.limits import MAX_CAST, MAX_NAME_CHARACTERS
from models.audio.covers import IMAGE_FORMATS
from models.audio.formats import BookFormat, Delivery, Master
from models.text.cleaning import clean
from models.text.script import Diagnostics, Script
from rhapsode_schema import responses
from service.api.book_clips import BookClips
from service.api.concurrency_limits import LIMIT_BOOK_READERS
from service.api.context import CallerParam, JobId, refuse_repeated_fields
from service.api.covers import read_cover
from service.api.requests import JobOptions, Name, ShortText, from_json_text
from service.api.speech_jobs import KeyHeader, accept, order_of
from store.jobs.books import get_book

router = APIRouter(tags=["jobs"], dependencies=[Depends(refuse_repeated_fields)])


def _parse_pairs(entries: object) -> object:
    """Each entry is NAME=VALUE, or a JSON object of them."""
    pairs: list[object] = []
    for entry in entries if isinstance(entries, list) else [entries]:
        parsed = from_json_text(entry) if str(entry).startswith("{") else None
        pairs += [f"{k}={v}" for k, v in parsed.items()] if isinstance(parsed, dict) else [entry]
        if len(pairs) > MAX_CAST:
            raise ValueError(f"it has more than {MAX_CAST:,} entries. Use the column `voice`")
    return pairs


Pairs = Annotated[list[ShortText], Field(max_length=MAX_CAST), BeforeValidator(_parse_pairs)]
# A browser's form sends an empty part where no file was chosen.
Uploads = Annotated[
    list[UploadFile],
    BeforeValidator(lambda parts: [each for each in parts if getattr(each, "filename", each)]),
]


class BookRequest(JobOptions, frozen=True):
    file: UploadFile = Field(description="The book: CSV, .xlsx, EPUB, text or Markdown.")
    format: BookFormat | None = Field(None, description="By default wav, or mp3 for master acx.")
    master: Master | None = Field(None, description="Meet these technical limits.")
    subtitles: bool = Field(False, description="Also SRT, WebVTT and timings as JSON.")
    cast: Pairs = Field([], description="NAME=VOICE, once for each speaker.")
    column: Pairs = Field([], description="Such as text=Body, or text=2, once for each column.")
    sheet: Name | None = Field(None, description="Of a workbook in which several hold a script.")
    encoding: Name | None = Field(None, description="Of a text file, if the guess is wrong.")
    chapters: Name | None = Field(None, description="Only these.", examples=["3-5", "1,4,7-"])
    keep: Name | None = Field(None, description=f"Of {', '.join(KEEPABLE)}: those to speak too.")
    title: Name | None = Field(None, description="In place of the book's own.")
    author: Name | None = None
    book: Name | None = Field(
        None, description="What choices made in review are kept under. Unset: the file's stem."
    )
    narrator: Name | None = Field(None, description="A name for the files' tags.")
    cover: UploadFile | None = Field(
        None, description=f"{IMAGE_FORMATS}, in place of the book's own."
    )
    clips: Uploads = Field([], description="Those that rows name in `ref_audio`, by file name.")
    per_row: bool = Field(False, description="A file for each row, named by its `id`.")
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

    @field_validator("column")
    @classmethod
    def _names_columns_once(cls, columns: list[str]) -> list[str]:
        pairs = set(map(_split_column, columns))
        if not all(name and header for name, header in pairs):
            raise ValueError("write each as NAME=HEADER, as in text=Body")
        if not len(pairs) == len(dict(pairs)) == len({header for _, header in pairs}):
            raise ValueError("one is given twice. Keep one")
        return columns

    @property
    def reading(self) -> ReadOptions:
        columns = dict(map(_split_column, self.column))
        return ReadOptions(columns, self.sheet, self.encoding, self.chapters, self.keep)

    @property
    def delivery(self) -> Delivery:
        if self.per_row and self.format == "m4b":
            raise InvalidRequestError(
                "An M4B is one file, and per_row makes many. Leave one out.", param="format"
            )
        format_ = self.format or ("mp3" if self.master == "acx" else "wav")
        return Delivery(format_, master=self.master, subtitles=self.subtitles)


@router.post(
    "/v1/books",
    status_code=202,
    dependencies=[LIMIT_BOOK_READERS],
    response_model=responses.Job,
    responses={200: {"model": responses.BookScript, "description": "The script, for a dry run."}},
)
def submit_book(
    request: Annotated[BookRequest, Form(media_type="multipart/form-data")],
    caller: CallerParam,
    response: Response,
    idempotency_key: KeyHeader = None,
) -> responses.Job | Response:
    """Queue a book. Every fault in it comes back at once, before any work is queued."""
    if request.per_row and request.speak_titles:
        raise InvalidRequestError(
            "With per_row no file holds a chapter, so titles are not spoken. Leave one out.",
            param="speak_titles",
        )
    name, reading = request.file.filename or "", request.reading
    stem = clean(PureWindowsPath(name).stem)  # This flavour of path knows both kinds of slash.
    book = Book(narrator=request.narrator, is_excerpt=bool(request.chapters))
    cover = read_cover(request.cover)

    def read_script(diagnostics: Diagnostics) -> Script:
        script = read_manuscript(request.file.file, name, reading, book, diagnostics)
        if request.per_row:
            script = per_row(script, diagnostics)
        yield from with_titles(script) if request.speak_titles else script
        book.title, book.author = request.title or book.title, request.author or book.author
        book.cover = cover or book.cover

    order = replace(
        order_of(request, caller, "book", stem, read_script),
        cast=request.voices_by_speaker,
        book=book,
        book_name=request.book or stem[:MAX_NAME_CHARACTERS] or "book",
        find_clip=BookClips(request.clips, caller.backends.settings),
        delivery=request.delivery,
    )
    if request.dry_run:
        script = preview(caller.backends, order)
        details = vars(book) | {"cover_media_type": book.cover and book.cover.media_type}
        return JSONResponse(
            responses.BookDetails(**details).model_dump(
                include=set(responses.BookDetails.model_fields)
            )
            | script
        )
    return accept(caller, order, response, idempotency_key, request)


@router.get("/v1/books/{job_id}", name="get_book")
def show_book(job_id: JobId, caller: CallerParam) -> responses.BookDetails:
    """What a book's job took from its manuscript, and what it left out."""
    book = get_book(caller.backends.db, caller.owner, job_id)
    return responses.BookDetails.model_validate(book, from_attributes=True)


@router.get(
    "/v1/books/{job_id}/cover",
    name="download_cover",
    response_class=Response,
    responses={200: {"content": {"image/*": {}}}},
)
def show_cover(job_id: JobId, caller: CallerParam) -> Response:
    book = get_book(caller.backends.db, caller.owner, job_id)
    if book.cover_blob is None:
        raise HTTPException(404, "This book came with no cover.")
    # An SVG can hold a script, which must not run as one of our pages.
    headers = {"Content-Security-Policy": "sandbox", "X-Content-Type-Options": "nosniff"}
    content = caller.backends.blobs.read(book.cover_blob)
    return StreamingResponse(content, media_type=book.cover_media_type, headers=headers)


def _split_column(entry: str) -> tuple[str, str]:
    name, _, header = entry.partition("=")
    return name.strip().lower(), header.strip()


def _split_cast(entry: str) -> tuple[str, str]:
    speaker, _, voice = entry.rpartition("=")
    return speaker.strip(), voice.strip()
