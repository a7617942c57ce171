"""A job's report, as the service answers with it."""

from typing import Any, Literal

from rhapsode.answers import Answer, LeftOut

Action = Literal["accept", "retake", "correct", "forget"]


class _Said(Answer, frozen=True):
    row: int | None
    status: str
    text: str
    spoken: str
    heard: str | None
    score: float | None
    retakes: int
    file: str | None
    start_seconds: float | None
    end_seconds: float | None


class Segment(_Said, frozen=True):
    segment: int
    voice: str
    flaws: list[str]
    reason: str | None
    diff: list[tuple[str, str, str]]
    choice: str | None
    take: str
    position: int


class Row(_Said, frozen=True):
    chapter: str
    segments: list[Segment]


class Omission(LeftOut, frozen=True):
    reason: str


class Report(Answer, frozen=True):
    id: str
    status: str
    book: str | None
    warnings: list[str]
    left_out: list[Omission]
    mastering: list[dict[str, Any]]
    rows: list[Row]
