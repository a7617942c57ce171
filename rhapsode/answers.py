"""What the service answers with. Fields that a newer service adds are kept, untyped."""

from datetime import datetime
from itertools import groupby
from typing import Any, Literal

from pydantic import BaseModel

from rhapsode.errors import JobFailedError

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]

_LISTED_ROWS = 10


class Answer(BaseModel, frozen=True, extra="allow"):
    pass


class RowError(Answer, frozen=True):
    row: int | None
    column: str | None
    message: str


class Error(Answer, frozen=True):
    message: str
    type: str
    param: str | None = None
    code: str | None = None
    errors: list[RowError] = []

    def __str__(self) -> str:
        lines = [self.message]
        for (column, message), alike in groupby(self.errors, lambda e: (e.column, e.message)):
            rows = [str(error.row) for error in alike]
            more = f" and {len(rows) - _LISTED_ROWS} more" if len(rows) > _LISTED_ROWS else ""
            place = f"row{'s' * (len(rows) > 1)} {', '.join(rows[:_LISTED_ROWS])}{more}"
            lines.append(f"  {place}{f', column {column}' if column else ''}: {message}")
        return "\n".join(lines)


class Progress(Answer, frozen=True):
    done: int
    total: int
    cached: int
    eta_seconds: float | None


class Proof(Answer, frozen=True):
    listens: bool
    waiting: int
    flagged: int


class Activity(Answer, frozen=True):
    description: str
    fraction: float | None


class Limit(Answer, frozen=True):
    name: str
    measured: float
    unit: str
    lowest: float | None
    highest: float | None
    passed: bool


class Output(Answer, frozen=True):
    name: str
    title: str
    url: str
    media_type: str
    seconds: float
    size_bytes: int
    sha256: str
    limits: list[Limit] = []

    @property
    def is_audio(self) -> bool:
        return self.media_type.startswith("audio/")


class Reference(Answer, frozen=True):
    transcript: str | None
    cache_hit: bool


class Webhook(Answer, frozen=True):
    id: str
    status: str
    attempts: int
    error: str | None


class Job(Answer, frozen=True):
    id: str
    kind: str
    title: str
    book: str | None
    status: Status
    stage: str | None
    parked: bool
    progress: Progress
    proof: Proof
    waiting_for: str | None
    activity: Activity | None
    error: Error | None
    warnings: list[str]
    reference: Reference | None
    outputs: list[Output]
    webhook: Webhook | None
    device: str | None
    priority: int
    metadata: dict[str, Any]
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None

    @property
    def has_ended(self) -> bool:
        return self.status not in ("queued", "running")

    def raise_for_status(self) -> None:
        if self.status in ("failed", "cancelled"):
            raise JobFailedError(self)


class Voice(Answer, frozen=True):
    name: str
    status: str
    model: str
    transcript: str | None
    language: str | None
    seconds: float
    consent: str
    speaker_description: str | None
    extra_params: dict[str, Any]
    job_id: str | None
    created_at: datetime


class StockVoice(Answer, frozen=True):
    name: str
    model: str
    language: str | None


class VoiceList(Answer, frozen=True):
    voices: list[str]
    uploaded_voices: list[Voice]
    stock_voices: list[StockVoice]


class LeftOut(Answer, frozen=True):
    kind: str
    text: str
    row: int | None


class Book(Answer, frozen=True):
    title: str | None = None
    author: str | None = None
    narrator: str | None = None
    language: str | None = None
    cover_media_type: str | None = None
    left_out: list[LeftOut] = []


class ScriptLine(Answer, frozen=True):
    row: int | None
    text: str
    spoken: str
    speaker: str | None
    voice: str


class ScriptChapter(Answer, frozen=True):
    number: int
    title: str
    lines: list[ScriptLine]
    estimated_seconds: float


class Part(Answer, frozen=True):
    speaker: str | None
    voice: str
    lines: int


class UnknownName(Answer, frozen=True):
    name: str
    count: int


class Script(Book, frozen=True):
    chapters: list[ScriptChapter]
    warnings: list[str]
    estimated_seconds: float
    cast: list[Part]
    segments: int
    cached_segments: int
    render_seconds: float | None
    unknown_names: list[UnknownName]
