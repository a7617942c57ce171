"""A job's report: what was written, said and heard in each row."""

from datetime import datetime
from typing import Annotated, Literal, NamedTuple

from pydantic import Field
from typing_extensions import TypedDict  # Pydantic needs this one before Python 3.12.

from rhapsode_schema.responses import LeftOut, Response, one_of

Action = Literal["accept", "retake", "correct", "flag", "forget"]
WORST_FIRST = ("failed", "flagged", "pending", "accepted", "not_listened", "passed")


class MeasuredLimit(TypedDict):
    """A `responses.Limit` as it is stored and reported."""

    name: str
    measured: float
    unit: str
    lowest: float | None
    highest: float | None
    passed: bool


class Change(NamedTuple):
    kind: str
    expected: str
    heard: str


class _Said(Response, frozen=True):
    status: Annotated[str, one_of(*WORST_FIRST)]
    text: str = Field(description="The author's words.")
    spoken: str = Field(description="What the engine was given.")
    heard: str | None = Field(description="Null if Whisper has not listened.")
    score: float | None = Field(description="From 0 to 1: how alike the last two sound.")
    retakes: int
    file: str | None
    start_seconds: float | None
    end_seconds: float | None


class ReportSegment(_Said, frozen=True):
    row: int | None
    segment: int = Field(description="Its number within its row, from 1.")
    voice: str
    flaws: list[str] = Field(description="The checks that its take fails, by name.")
    reason: str | None = Field(description="Its flaws in words, or why it failed.")
    diff: list[Change] = Field(
        description="If it has flaws: same, misheard or wrong, and the words."
    )
    choice: Annotated[str, one_of("accept", "retake", "correct", "flag")] | None = Field(
        description="What a reviewer last chose."
    )
    take: str = Field(description="The key of the take that is kept.")
    position: int = Field(description="In the job, from 0. See /v1/jobs/{id}/takes/{position}.")


class ReportRow(_Said, frozen=True):
    row: int | None
    chapter: str
    segments: list[ReportSegment]


class Omission(LeftOut, frozen=True):
    reason: str


class MasteredFile(TypedDict):
    file: str
    limits: list[MeasuredLimit]


class SignedChapter(Response, frozen=True):
    chapter: str
    by: str
    key: str | None = Field(description="The id of the key that was used, if the service has keys.")
    at: datetime


class Report(Response, frozen=True):
    id: str
    status: str
    book: str | None = Field(description="The name that a reviewer's choices are kept under.")
    warnings: list[str]
    left_out: list[Omission]
    mastering: list[MasteredFile]
    sign_offs: list[SignedChapter] = Field(
        [], description="Chapters signed off as they sound here."
    )
    rows: list[ReportRow]
