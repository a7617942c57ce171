"""A request as plain data, which any process can turn into a job."""

from pathlib import PureWindowsPath
from typing import IO, ClassVar

from pydantic import BaseModel

from books.errors import InvalidRequestError
from books.uploads import StoredFile, Uploads
from models.audio.formats import CD_SAMPLE_RATE, FORMATS, Delivery
from models.catalog import VoiceRequest
from models.keys import digest, without_unused
from rhapsode_schema.fields import MAX_NAME_CHARACTERS
from rhapsode_schema.options import BookOptions, JobOptions, SpeechOptions
from rhapsode_schema.text import clean
from store.jobs.submissions import JobKind

TITLE_CHARACTERS = 80
PACKED_EXPANSION = 4
_ORIGINAL_FIELDS = {
    "model", "voice", "speed", "seed", "language", "instructions", "ref_audio", "ref_text",
    "ref_language", "lexicon", "extra_params", "device", "proof", "priority", "webhook_url",
    "metadata", "input", "response_format", "file", "format", "master", "subtitles", "cast",
    "column", "sheet", "encoding", "chapters", "keep", "title", "author", "book", "narrator",
    "cover", "clips", "per_row", "speak_titles",
}  # fmt: skip


class SpeechSpec(SpeechOptions[StoredFile], frozen=True):
    kind: ClassVar[JobKind] = "speech"
    input: str
    # Only OpenAI's routes set these two.
    as_streamed: bool = False
    is_streamed: bool = False

    @property
    def name(self) -> str:
        return _short(self.input)

    @property
    def delivery(self) -> Delivery:
        return Delivery(self.response_format, self.sample_rate, self.as_streamed)


class InProject(BaseModel, frozen=True):
    """What a spec knows of the project that exists for it already."""

    changed: list[str]  # The request changed these options, and the others are the project's.
    review_name: str
    review_title: str | None
    # These are the hashes of the manuscripts that were sent before one that is planned later.
    earlier_files: list[str] | None = None


class BookSpec(BookOptions[StoredFile], frozen=True):
    kind: ClassVar[JobKind] = "book"
    file: StoredFile
    in_project: InProject | None = None

    @property
    def name(self) -> str:
        """Return the job's title for when neither the options nor the manuscript give one."""
        return _short(self._stem)

    @property
    def is_planned_later(self) -> bool:
        return self.background or self.batch is not None

    @property
    def finds_speech(self) -> bool:
        return bool(self.full_cast or self.dialogue_voice or self.cast_file)

    @property
    def book_name(self) -> str:
        own = self.in_project.review_name if self.in_project else self._stem[:MAX_NAME_CHARACTERS]
        return self.book or own or "book"

    @property
    def delivery(self) -> Delivery:
        format_ = self.format or ("mp3" if self.master == "acx" else "wav")
        return Delivery(format_, self.sample_rate, master=self.master, subtitles=self.subtitles)

    @property
    def _stem(self) -> str:
        # This flavour of path knows both kinds of slash.
        return clean(PureWindowsPath(self.file.filename).stem)


Spec = SpeechSpec | BookSpec


def check_spec(spec: Spec) -> None:
    """Refuse options that contradict each other."""
    has_transcript = bool((spec.ref_text or "").strip())
    book = spec if isinstance(spec, BookSpec) else None
    delivery = spec.delivery
    rates = FORMATS[delivery.of_chapters.format].sample_rates
    for is_wrong, param, message in (
        (
            spec.batch_entry and not spec.batch,
            "batch_entry",
            "batch_entry is a name within a batch, and batch is missing. Send both, or neither.",
        ),
        (
            book and isinstance(book.ref_audio, list),
            "ref_audio",
            "A book takes one ref_audio. Give its other voices with cast, or in a table's rows.",
        ),
        (
            book and book.per_row and book.speak_titles,
            "speak_titles",
            "With per_row no file holds a chapter, so titles are not spoken. Leave one out.",
        ),
        (
            spec.ref_language and not has_transcript,
            "ref_language",
            "ref_language is that of ref_text, which is missing. Send both, or let Whisper tell.",
        ),
        (
            spec.ref_audio is None and has_transcript,
            "ref_text",
            "ref_text is the transcript of ref_audio, which is missing. Send both, or neither.",
        ),
        (
            spec.ref_audio is not None and spec.voice,
            "voice",
            "Both voice and ref_audio say who speaks. Send one of them.",
        ),
        (
            book and book.per_row and delivery.is_bound,
            "format",
            f"An {delivery.format.upper()} is one file, and per_row makes many. Leave one out.",
        ),
        (
            delivery.format == "epub" and delivery.subtitles,
            "subtitles",
            "An EPUB holds its own text and times. For subtitles, render it again as mp3.",
        ),
        (
            book and book.per_row and (book.has_credits or book.sample),
            "sample" if book and book.sample else "credits",
            "Credits and a sample are for a book in chapters, and per_row has none. Leave one out.",
        ),
        (
            rates and spec.sample_rate not in (None, *rates),
            "sample_rate",
            f"The format {delivery.format} has no sample rate {spec.sample_rate}. "
            f"Use one of: {', '.join(map(str, rates))}.",
        ),
        (
            delivery.master == "acx" and spec.sample_rate not in (None, CD_SAMPLE_RATE),
            "sample_rate",
            f"ACX asks for {CD_SAMPLE_RATE} Hz. Leave out the sample rate, or master for podcast.",
        ),
    ):
        if is_wrong:
            raise InvalidRequestError(message, param=param)


def voice_request(options: JobOptions[StoredFile]) -> VoiceRequest:
    return VoiceRequest(
        model=options.model or None,
        voice=options.voice or None,
        speed=options.speed,
        seed=options.seed,
        language=options.language or None,
        instructions=options.instructions,
        extra_params=options.extra_params,
    )


def request_digest(spec: Spec) -> str:
    """Return the hash by which a repeated request is recognised."""
    defaults = {name: field.default for name, field in type(spec).model_fields.items()}
    used = without_unused(dict(spec), defaults, _ORIGINAL_FIELDS)
    if isinstance(spec, BookSpec):
        used["dry_run"] = False  # The first release hashed it with the options.
    return digest([spec.name, {name: _comparable(value) for name, value in used.items()}])


def _comparable(value: object) -> object:
    if isinstance(value, list):
        return [_comparable(each) for each in value]
    return [value.filename, value.sha256] if isinstance(value, StoredFile) else value


def _short(text: str) -> str:
    return clean(text.lstrip()[: 100 * TITLE_CHARACTERS])[:TITLE_CHARACTERS]


def text_bytes(spec: Spec, uploads: Uploads) -> int:
    """Estimate how much text planning has to get through, without reading it."""
    lexicons = spec.lexicon if isinstance(spec.lexicon, list) else [spec.lexicon or ""]
    size = sum(len(each) if isinstance(each, str) else each.size for each in lexicons)
    if isinstance(spec, SpeechSpec):
        return size + len(spec.input)
    expansion = PACKED_EXPANSION if is_compressed(uploads.open(spec.file)) else 1
    return size + spec.file.size * expansion


def is_compressed(file: IO[bytes]) -> bool:
    return file.read(4) in (b"PK\3\4", b"%PDF")
