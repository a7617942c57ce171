"""Every option of a job. The routes, the client and the command line all follow from these.

`F` stands for a file, which is an upload in a request and a hash once the request is stored.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar, get_args

from pydantic import BeforeValidator, Field, field_validator
from pydantic.fields import FieldInfo

from rhapsode_schema.details import BOOK_DETAILS
from rhapsode_schema.fields import (
    Credits,
    Date,
    Description,
    EntryName,
    Figure,
    Isbn,
    JsonObject,
    Language,
    Name,
    Note,
    Pairs,
    Priority,
    Request,
    ShortText,
    Text,
    only_one,
)

F = TypeVar("F")

MANUSCRIPT_KINDS = "DOCX, ODT, EPUB, PDF, HTML, Markdown, text, CSV, XLSX, SRT or WebVTT"

DeviceType = Literal["cuda", "rocm", "xpu", "mps", "remote", "cpu"]
ChapterFormat = Literal["wav", "flac", "mp3", "opus", "mulaw", "alaw"]
BookFormat = Literal[ChapterFormat, "m4b", "epub"]
FormatName = Literal[ChapterFormat, "aac", "pcm"]
Master = Literal["acx", "podcast"]
MIN_SPEED, MAX_SPEED = 0.25, 4.0
MIN_SEED, MAX_SEED = -(2**63), 2**63 - 1
MAX_SPEAKERS = 8


@dataclass(frozen=True)
class Flag:
    """How an option differs on the command line from what its name and type imply."""

    name: str | None = None
    metavar: str | None = None
    is_hidden: bool = False  # The command works it out.
    takes_urls: bool = False  # As well as files.
    is_repeatable: bool = False
    is_comma_list: bool = False  # Repeating it adds to the list.


def flag_of(field: FieldInfo) -> Flag:
    return next((each for each in field.metadata if isinstance(each, Flag)), Flag())


def takes_files(annotation: Any) -> bool:
    return annotation is F or any(map(takes_files, get_args(annotation)))


def _without_empty_parts(parts: list[Any]) -> list[Any]:
    """A browser's form sends an empty part where no file was chosen."""
    return [each for each in parts if getattr(each, "filename", each)]


class JobOptions(Request, Generic[F], frozen=True):
    model: Name | None = Field(None, description="The engine. A voice's name implies it.")
    voice: Name | None = Field(
        None, description="A stock voice or one of yours.", examples=["en_US-ljspeech-medium"]
    )
    speed: float | None = Field(
        None, ge=MIN_SPEED, le=MAX_SPEED, description="From 0.25 to 4, where 1 is normal."
    )
    seed: int | None = Field(
        None, ge=MIN_SEED, le=MAX_SEED, description="Another seed gives another reading."
    )
    language: Language | None = Field(None, description="Such as en, pt-BR or German.")
    instructions: ShortText | None = Field(
        None, description="How to speak, for engines that follow instructions."
    )
    ref_audio: Annotated[
        F | Text | Annotated[list[Text], Field(min_length=2, max_length=MAX_SPEAKERS)] | None,
        BeforeValidator(only_one),
        Flag(metavar="FILE|URL", takes_urls=True),
    ] = Field(
        None,
        description="A clip of the voice to clone: a file, a data URI or an http(s) URL. "
        "In JSON, a list of them makes a podcast.",
    )
    ref_text: ShortText | None = Field(
        None, description="What the clip says. Without it, Whisper listens."
    )
    ref_language: Language | None = Field(
        None, description="The language of what the clip says, if it is not the job's."
    )
    lexicon: Annotated[
        F | Text | list[F | Text] | None,
        BeforeValidator(only_one),
        Flag(is_repeatable=True),
    ] = Field(None, description="How names are said, as CSV or PLS. Of several, the later wins.")
    stored_lexicon: Annotated[Note | None, Flag(metavar="NAME,...", is_comma_list=True)] = Field(
        None, description="Stored lexicons to use. A later one wins, and `lexicon` wins over all."
    )
    extra_params: Annotated[JsonObject, Flag("--extra-param")] = Field(
        {}, description="The engine's own parameters, such as effort=quick."
    )
    device: DeviceType | None = Field(
        None, description="Use only this device type. By default, the best that has a worker."
    )
    proof: bool | None = Field(
        None,
        description="Have Whisper listen to each take. "
        "By default, it does for models that can lose their place.",
    )
    sample_rate: Annotated[int | None, Flag(metavar="HZ")] = Field(
        None, ge=8000, le=48_000, description="From 8000 to 48000. By default, the voice's own."
    )
    priority: Priority = 0
    webhook_url: ShortText | None = Field(None, description="It is told when the job ends.")
    metadata: JsonObject = Field({}, description="Your own values, which come back with the job.")
    batch: Annotated[Name | None, Flag(is_hidden=True)] = Field(
        None, description="The id of a batch to join. A book is then planned in the background."
    )
    batch_entry: Annotated[EntryName | None, Flag(is_hidden=True)] = Field(
        None, description="A name within the batch. The job replaces an earlier one of that name."
    )


class SpeechOptions(JobOptions[F], Generic[F], frozen=True):
    response_format: Annotated[FormatName, Flag(is_hidden=True)] = "wav"


class ReadingOptions(Request, frozen=True):
    chapters: Annotated[Name | None, Flag(metavar="3-5", is_comma_list=True)] = Field(
        None, description="Only these chapters.", examples=["3-5", "1,4,7-"]
    )
    keep: Annotated[Name | None, Flag(metavar="KIND,...", is_comma_list=True)] = Field(
        None, description="Speak what would be left out, such as title-page,notes."
    )
    column: Annotated[Pairs, Flag(metavar="NAME=HEADER")] = Field(
        [], description="Where a table has one of our columns, such as text=Body or text=2."
    )
    sheet: Name | None = Field(None, description="The sheet of a workbook.")
    encoding: Name | None = Field(
        None, description="The encoding of a text file, such as windows-1250."
    )

    @property
    def headers_by_column(self) -> dict[str, str]:
        return dict(map(_split_column, self.column))

    @field_validator("column")
    @classmethod
    def _names_columns_once(cls, columns: list[str]) -> list[str]:
        pairs = set(map(_split_column, columns))
        if not all(name and header for name, header in pairs):
            raise ValueError("write each as NAME=HEADER, as in text=Body")
        if not len(pairs) == len(dict(pairs)) == len({header for _, header in pairs}):
            raise ValueError("one is given twice. Keep one")
        return columns


class BookOptions(ReadingOptions, JobOptions[F], Generic[F], frozen=True):
    cast: Annotated[Pairs, Flag(metavar="NAME=VOICE")] = Field(
        [], description="NAME=VOICE, once for each speaker."
    )
    full_cast: bool = Field(False, description="Find who speaks, and give each character a voice.")
    dialogue_voice: Name | None = Field(
        None, description="One voice for all speech. In a full cast, for the doubtful lines."
    )
    cast_file: F | None = Field(
        None, description="A CSV of speaker, aliases, gender, voice and speed, for a full cast."
    )
    format: BookFormat | None = Field(
        None, description="The kind of file. By default wav, or mp3 when mastered for acx."
    )
    master: Master | None = Field(None, description="Meet these technical limits.")
    subtitles: bool = Field(False, description="Also write SRT, WebVTT and timings as JSON.")
    title: Name | None = Field(None, description="In place of the book's own.")
    author: Name | None = Field(None, description="In place of the book's own.")
    narrator: Name | None = Field(None, description="A name for the files' tags.")
    subtitle: Name | None = Field(None, description="The second part of the book's title.")
    series: Name | None = Field(None, description="The series that the book belongs to.")
    series_number: Figure | None = Field(None, description="Its place there, such as 2 or 2.5.")
    publisher: Name | None = Field(None, description="In place of the book's own.")
    isbn: Isbn | None = Field(None, description="The audiobook's ISBN, with or without hyphens.")
    date: Date | None = Field(None, description="The publication date, as 2024 or 2024-03-31.")
    description: Description | None = Field(None, description="What shops and players show.")
    copyright: Note | None = Field(None, description="Such as: © 2024 Ida Finch.")
    credits: bool = Field(False, description="Add opening and closing credits, as chapters.")
    opening_credits: Credits | None = Field(
        None, description="Your own wording, such as: {title}, by {author}. It implies credits."
    )
    closing_credits: Credits | None = Field(None, description="The same, for the end.")
    sample: bool = Field(False, description="Also write a retail sample of up to five minutes.")
    cover: F | None = Field(
        None, description="A JPEG, PNG, GIF or WebP, in place of the book's own cover."
    )
    book: Name | None = Field(
        None,
        description="The name that choices made in review are kept under. "
        "By default, the file's name without its extension.",
    )
    project: Annotated[Name | None, Flag(metavar="ID")] = Field(
        None,
        description="Make the file the new version of this project, and keep the project's edits "
        "and other options. By default, the book becomes a new project.",
    )
    clips: Annotated[list[F], BeforeValidator(_without_empty_parts), Flag(is_hidden=True)] = Field(
        [], description="The clips that rows name in `ref_audio`, by file name."
    )
    per_row: bool = Field(False, description="Write a file for each row, named by its id.")
    speak_titles: bool = Field(False, description="Say each chapter's title before it.")
    background: Annotated[bool, Flag(is_hidden=True)] = Field(
        False, description="Respond once the upload is stored. Errors in it then fail the job."
    )

    @property
    def has_credits(self) -> bool:
        return bool(self.credits or self.opening_credits or self.closing_credits)

    @property
    def details(self) -> dict[str, Any]:
        """Return those of the book's details that are given here."""
        return {name: value for name in BOOK_DETAILS if (value := getattr(self, name))}

    @property
    def voices_by_speaker(self) -> dict[str, str]:
        return dict(map(_split_cast, self.cast))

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


def _split_column(entry: str) -> tuple[str, str]:
    name, _, header = entry.partition("=")
    return name.strip().lower(), header.strip()


def _split_cast(entry: str) -> tuple[str, str]:
    speaker, _, voice = entry.rpartition("=")
    return speaker.strip(), voice.strip()
