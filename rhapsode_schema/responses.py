"""What the service responds with."""

from datetime import datetime
from itertools import groupby
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
LISTED_ROWS = 10


def one_of(*values: str) -> Any:
    """Describe today's values without refusing one that a newer service adds."""
    return Field(json_schema_extra={"enum": list(values)})


Stage = Annotated[
    str, one_of("planning", "preparing_voice", "generating", "proofing", "assembling")
]


class Response(
    BaseModel,
    frozen=True,
    extra="allow",
    defer_build=True,
    json_schema_serialization_defaults_required=True,
):
    """A client keeps the fields that a newer service adds, untyped.

    A field that is added after a release has a default, so that a newer client can read an older
    service.
    """


class RowError(Response, frozen=True):
    row: int | None = Field(description="As a spreadsheet numbers it: the header is usually 1.")
    column: str | None
    message: str


class Error(Response, frozen=True):
    message: str
    type: str
    param: str | None = None
    code: str | None = None
    errors: list[RowError] = Field([], description="Each error, where there are rows.")

    def __str__(self) -> str:
        lines = [self.message]
        for (column, message), alike in groupby(self.errors, lambda e: (e.column, e.message)):
            rows = [str(error.row) for error in alike]
            more = f" and {len(rows) - LISTED_ROWS} more" if len(rows) > LISTED_ROWS else ""
            place = f"row{'s' * (len(rows) > 1)} {', '.join(rows[:LISTED_ROWS])}{more}"
            lines.append(f"  {place}{f', column {column}' if column else ''}: {message}")
        return "\n".join(lines)


class ErrorResponse(Response, frozen=True):
    error: Error


class Progress(Response, frozen=True):
    done: int = Field(description="Segments that have their audio.")
    total: int
    cached: int = Field(description="Those of `done` that this run did not have to generate.")
    eta_seconds: float | None = Field(
        description="Null until its pace is known, while it waits, and while only assembly is left."
    )
    fraction: float = Field(
        0,
        description="From 0 to 1, with proofing counted. It is 1 once the job has succeeded.",
    )


class Proof(Response, frozen=True):
    listens: bool = Field(description="Whisper listens to its takes. The cheap checks always run.")
    waiting: int = Field(description="Segments that have a take, and are still to be judged.")
    flagged: int = Field(description="Segments whose every take failed a check. See `/review`.")


class Activity(Response, frozen=True):
    description: str
    fraction: float | None


class Limit(Response, frozen=True):
    """One measure of a mastered file, and the range that it should be in."""

    name: str
    measured: float
    unit: str
    lowest: float | None
    highest: float | None
    passed: bool


class Output(Response, frozen=True):
    name: str
    title: str
    url: str
    media_type: str
    seconds: float
    size_bytes: int
    sha256: str
    limits: list[Limit] = Field(
        [], description="What a mastered file measures, against each limit."
    )

    @property
    def is_audio(self) -> bool:
        return self.media_type.startswith("audio/")

    @property
    def is_part(self) -> bool:
        """Tell whether it is a chapter that an M4B or an EPUB will replace."""
        return self.name.endswith((".m4a", ".part.mp3"))


class Reference(Response, frozen=True):
    transcript: str | None = Field(description="Null until Whisper has heard the clip.")
    cache_hit: bool = Field(description="Neither Whisper nor the encoder ran for this job.")


class Webhook(Response, frozen=True):
    id: str = Field(description="The event's `webhook-id`.")
    status: Annotated[str, one_of("pending", "delivered", "failed")]
    attempts: int
    error: str | None = Field(description="Why the latest attempt failed.")


class Reason(Response, frozen=True):
    """One reason why a person should look at a job before its audio is used."""

    code: str = Field(description="Such as `failed`, `flagged_line` or `missed_limit`.")
    message: str


class Job(Response, frozen=True):
    id: str
    kind: Annotated[str, one_of("speech", "book", "voice")]
    title: str
    book: str | None = Field(description="What choices made in review are kept under.")
    project: str | None = Field(None, description="The id of the project that it renders.")
    batch: str | None = Field(None, description="The id of the batch that it belongs to.")
    status: Status
    stage: Stage | None = Field(description="Null once it has ended.")
    parked: bool
    progress: Progress
    proof: Proof
    waiting_for: str | None = Field(description="Why it cannot move, if it cannot.")
    activity: Activity | None = Field(description="A slow step in hand, such as a download.")
    error: Error | None
    warnings: list[str]
    attention: list[Reason] = Field([], description="What a person should look at first.")
    reference: Reference | None = Field(description="Its cloned voice, or the first of several.")
    outputs: list[Output] = Field(
        description="Finished files, in order, even if others failed. Empty with `outputs=false`."
    )
    output_count: int = Field(0, description="How many files are finished, listed here or not.")
    outputs_version: int = Field(
        0, description="Rises whenever its files change. Pass it to `/outputs` as `since`."
    )
    webhook: Webhook | None = Field(description="Once a job with a `webhook_url` has ended.")
    device: str | None
    priority: int
    metadata: dict[str, Any]
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None

    @property
    def has_ended(self) -> bool:
        return self.status not in ("queued", "running")


class JobPage(Response, frozen=True):
    data: list[Job]
    next_cursor: str | None = Field(description="Pass it as `cursor` for the next, older page.")


class OutputPage(Response, frozen=True):
    data: list[Output]
    next_cursor: str | None = Field(description="Pass it as `cursor` for the next page.")


class LeftOut(Response, frozen=True):
    kind: str
    text: str
    row: int | None


class BookDetails(Response, frozen=True):
    title: str | None = None
    author: str | None = None
    narrator: str | None = None
    subtitle: str | None = None
    series: str | None = None
    series_number: str | None = None
    publisher: str | None = None
    isbn: str | None = None
    date: str | None = None
    description: str | None = None
    copyright: str | None = None
    language: str | None = None
    cover_media_type: str | None = Field(None, description="Null if the book has no cover.")
    left_out: list[LeftOut] = Field([], description="Every passage that is not spoken, in order.")


class ScriptLine(Response, frozen=True):
    row: int | None
    text: str
    spoken: str
    speaker: str | None
    voice: str
    phonemes: str | None = Field(
        None, description="With `phonemes`: what its engine is given, in IPA, unless it takes text."
    )
    confidence: float | None = Field(None, description="From 0 to 1, if the speaker is our guess.")


class ScriptChapter(Response, frozen=True):
    number: int
    title: str
    lines: list[ScriptLine]
    estimated_seconds: float


class Part(Response, frozen=True):
    speaker: str | None
    voice: str
    lines: int
    is_set_by_rows: bool = Field(False, description="Its rows name the voice, so `cast` does not.")


class UnknownName(Response, frozen=True):
    name: str
    count: int


class UnknownWord(Response, frozen=True):
    word: str
    count: int
    is_name: bool = Field(description="It always has a capital.")
    row: int | None = Field(description="The first that has it.")
    example: str
    guessed_ipa: str | None = Field(description="Null for an engine that takes text.")


class WordReading(Response, frozen=True):
    name: str = Field(description="Such as noun, past or metal.")
    ipa: str


class GuessedReading(Response, frozen=True):
    """A word that has several readings, such as `read` or `bow`."""

    row: int | None
    word: str
    sentence: str
    offset: int = Field(description="Where the word begins in `sentence`, in characters.")
    chosen: WordReading
    others: list[WordReading]
    probability: float = Field(description="That the chosen reading is right.")
    is_close: bool


class BookScript(BookDetails, frozen=True):
    chapters: list[ScriptChapter]
    warnings: list[str]
    estimated_seconds: float
    cast: list[Part] = Field(description="Those with the most lines first.")
    segments: int
    cached_segments: int = Field(description="Those of `segments` that have their audio already.")
    render_seconds: float | None = Field(description="For the rest, if the workers' pace is known.")
    unknown_names: list[UnknownName] = Field(description="Candidates for the lexicon.")
    unknown_words: list[UnknownWord] = Field([], description="With `names`: every one of them.")
    close_guesses: list[GuessedReading] = Field([], description="Readings for a person to check.")


class Voice(Response, frozen=True):
    name: str
    status: Annotated[str, one_of("preparing", "ready", "failed")] = Field(
        description="It can be used at once. Jobs wait until it is ready."
    )
    model: str
    transcript: str | None
    language: str | None
    seconds: float = Field(description="Of the clip as prepared.")
    consent: str
    speaker_description: str | None
    extra_params: dict[str, Any]
    job_id: str | None = Field(
        description="The job that prepares it, with its progress and errors."
    )
    created_at: datetime
    error: str | None = Field(default=None, description="Why it has failed.")
    is_replacement: bool = Field(
        default=False, description="The voice that it replaces is kept until it is ready."
    )
    replacement_error: str | None = Field(
        default=None, description="Why a newer upload or correction did not replace it."
    )


class StockVoice(Response, frozen=True):
    name: str
    model: str
    language: str | None


class VoiceList(Response, frozen=True):
    voices: list[str] = Field(description="Every name.")
    uploaded_voices: list[Voice]
    stock_voices: list[StockVoice]


class Success(Response, frozen=True):
    success: Literal[True] = True


class VoiceSaved(Success, frozen=True):
    voice: Voice


class Health(Response, frozen=True, json_schema_serialization_defaults_required=False):
    status: str = Field(description="`ok`, or `degraded` if jobs still run but something is wrong.")
    message: str | None = None
