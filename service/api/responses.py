"""What clients get back."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from models.audio.standards import Limit
from store.cache.voices import VoiceStatus
from store.jobs.submissions import JobKind
from store.states import JobStatus

Stage = Literal["preparing_voice", "generating", "proofing", "assembling"]


class RowError(BaseModel):
    row: int | None = Field(description="As a spreadsheet numbers it: the header is usually 1.")
    column: str | None
    message: str


class Error(BaseModel):
    message: str
    type: str
    param: str | None = None
    code: str | None = None
    errors: list[RowError] = Field([], description="The faults, where there are rows.")


class ErrorResponse(BaseModel):
    error: Error


class Progress(BaseModel):
    done: int = Field(description="Segments that have their audio.")
    total: int
    cached: int = Field(description="Those of `done` that this run did not have to generate.")
    eta_seconds: float | None


class Proof(BaseModel):
    listens: bool = Field(description="Whisper listens to its takes. The cheap checks always run.")
    waiting: int = Field(description="Segments that have a take, and are still to be judged.")
    flagged: int = Field(description="Segments whose every take failed a check. See `/review`.")


class Activity(BaseModel):
    description: str
    fraction: float | None


class Output(BaseModel):
    name: str
    title: str
    url: str
    media_type: str
    seconds: float
    size_bytes: int
    sha256: str
    limits: list[Limit] = Field(description="What a mastered file measures, against each limit.")


class Reference(BaseModel):
    transcript: str | None = Field(description="Null until Whisper has heard the clip.")
    cache_hit: bool = Field(description="Neither Whisper nor the encoder ran for this job.")


class Webhook(BaseModel):
    id: str = Field(description="The event's `webhook-id`.")
    status: Literal["pending", "delivered", "failed"]
    attempts: int
    error: str | None = Field(description="Why the latest attempt failed.")


class Job(BaseModel):
    id: str
    kind: JobKind
    title: str
    book: str | None = Field(description="What choices made in review are kept under.")
    status: JobStatus
    stage: Stage | None = Field(description="Null once it has ended.")
    parked: bool
    progress: Progress
    proof: Proof
    waiting_for: str | None = Field(description="Why it cannot move, if it cannot.")
    activity: Activity | None = Field(description="A slow step in hand, such as a download.")
    error: Error | None
    warnings: list[str]
    reference: Reference | None = Field(description="Its cloned voice, or the first of several.")
    outputs: list[Output] = Field(description="Finished files, in order, even if others failed.")
    webhook: Webhook | None = Field(description="Once a job with a `webhook_url` has ended.")
    device: str | None
    priority: int
    metadata: dict[str, Any]
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None


class JobPage(BaseModel):
    data: list[Job]
    next_cursor: str | None = Field(description="Pass it as `cursor` for the next, older page.")


class ScriptLine(BaseModel):
    row: int | None
    text: str
    spoken: str
    speaker: str | None
    voice: str


class ScriptChapter(BaseModel):
    number: int
    title: str
    lines: list[ScriptLine]
    estimated_seconds: float


class Part(BaseModel):
    speaker: str | None
    voice: str
    lines: int


class UnknownName(BaseModel):
    name: str
    count: int


class Script(BaseModel):
    chapters: list[ScriptChapter]
    warnings: list[str]
    estimated_seconds: float
    cast: list[Part] = Field(description="Those with the most lines first.")
    segments: int
    cached_segments: int = Field(description="Those of `segments` that have their audio already.")
    render_seconds: float | None = Field(description="For the rest, if the workers' pace is known.")
    unknown_names: list[UnknownName] = Field(description="Candidates for the lexicon.")


class Voice(BaseModel):
    name: str
    status: VoiceStatus = Field(description="It can be used at once. Jobs wait until it is ready.")
    model: str
    transcript: str | None
    language: str | None
    seconds: float = Field(description="Of the clip as prepared.")
    consent: str
    speaker_description: str | None
    extra_params: dict[str, Any]
    job_id: str | None = Field(
        description="The job that prepares it, with its progress and faults."
    )
    created_at: datetime


class StockVoice(BaseModel):
    name: str
    model: str
    language: str | None


class VoiceList(BaseModel):
    voices: list[str] = Field(description="Every name.")
    uploaded_voices: list[Voice]
    stock_voices: list[StockVoice]


class Success(BaseModel):
    success: Literal[True] = True


class VoiceSaved(Success):
    voice: Voice


class Health(BaseModel):
    status: str
