"""Writes a new job's segments and chapters, a page at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from functools import partial
from itertools import islice
from typing import Any, TypedDict

from sqlalchemy import Connection, bindparam, insert, select

from store.cache.references import KEY_SEPARATOR
from store.jobs.drafts import ROWS_PER_PAGE
from store.scheduling.progress import HAS_TAKE, add_remaining_work, mark_done, mark_takes_used
from store.states import WorkState
from store.tables import chapters, segments

Row = Mapping[str, Any]

_CACHED = select(segments.c.position, segments.c.take_key).where(
    segments.c.job_id == bindparam("job"), segments.c.position >= bindparam("first"), HAS_TAKE
)


class NewSegment(TypedDict):
    chapter: int
    row: int | None
    engine: str
    voice: str
    source: str
    text: str
    manner: dict[str, Any]
    language: str | None
    reference_key: str | None
    take_key: str
    retake: int
    line_key: str
    choice: str | None
    first_retake: int
    pause_after_ms: int


class NewChapter(TypedDict):
    title: str
    name: str
    row: int | None
    lead_in_ms: int
    queue: str
    tags: dict[str, str]


def pages_of_work(
    job_id: str,
    new_segments: Iterable[NewSegment],
    new_chapters: Iterable[NewChapter],
    ready_voices: Set[str],
) -> Iterator[Callable[[Connection], object]]:
    """Yield a function that writes each page. The page is read first, outside any transaction."""
    rows = ({**new, "state": _first_state(new, ready_voices)} for new in new_segments)
    for page in _pages(job_id, rows):
        yield partial(_add_segments, job_id=job_id, page=page)
    for page in _pages(job_id, ({**new, "state": WorkState.WAITING} for new in new_chapters)):
        yield partial(_add_chapters, page=page)


def _first_state(new: NewSegment, ready_voices: Set[str]) -> WorkState:
    voices = new["reference_key"].split(KEY_SEPARATOR) if new["reference_key"] else []
    return WorkState.QUEUED if set(voices) <= ready_voices else WorkState.WAITING


def _pages(job_id: str, units: Iterable[Row]) -> Iterator[list[Row]]:
    rows: Iterator[Row] = (
        {"job_id": job_id, "position": position, **unit} for position, unit in enumerate(units)
    )
    while page := list(islice(rows, ROWS_PER_PAGE)):
        yield page


def _add_segments(tx: Connection, job_id: str, page: Sequence[Row]) -> None:
    tx.execute(insert(segments), page)
    add_remaining_work(tx, job_id, [(row["engine"], len(row["text"])) for row in page])
    if cached := dict(tx.execute(_CACHED, {"job": job_id, "first": page[0]["position"]}).all()):
        mark_done(tx, job_id, list(cached), cached=True)
        mark_takes_used(tx, list(cached.values()))


def _add_chapters(tx: Connection, page: Sequence[Row]) -> None:
    tx.execute(insert(chapters), page)
