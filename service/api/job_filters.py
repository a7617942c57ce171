"""Reads the query parameters that narrow a list of jobs."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import Depends, Query

from books.errors import InvalidRequestError
from store.jobs.filters import JobFilter
from store.jobs.submissions import JobKind
from store.states import JobStatus

MAX_METADATA_PAIRS = 20
_TIME = "It is a date or a time in ISO 8601, and in UTC unless it has an offset."


async def _job_filter(
    status: Annotated[list[JobStatus], Query(default_factory=list)],
    metadata: Annotated[
        list[str],
        Query(
            default_factory=list,
            max_length=MAX_METADATA_PAIRS,
            description="`KEY=VALUE`: only jobs whose `metadata` has that value. All must match.",
        ),
    ],
    kind: JobKind | None = None,
    batch: Annotated[str | None, Query(pattern=r"^batch_[0-9a-f]+$")] = None,
    project: Annotated[str | None, Query(pattern=r"^project_[0-9a-f]+$")] = None,
    attention: Annotated[
        bool | None, Query(description="Only jobs with a reason in `attention`, or with none.")
    ] = None,
    created_after: Annotated[
        datetime | None, Query(description=f"Only jobs made then or later. {_TIME}")
    ] = None,
    created_before: Annotated[
        datetime | None, Query(description=f"Only jobs made earlier. {_TIME}")
    ] = None,
) -> JobFilter:
    return JobFilter(
        statuses=status,
        kind=kind,
        batch_id=batch,
        project_id=project,
        needs_attention=attention,
        created_after=created_after and _in_utc(created_after, "created_after"),
        created_before=created_before and _in_utc(created_before, "created_before"),
        metadata=[_key_and_value(pair) for pair in metadata],
    )


JobFilterParam = Annotated[JobFilter, Depends(_job_filter)]


def _in_utc(moment: datetime, param: str) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError as error:
        raise InvalidRequestError(f"{moment} is out of range. {_TIME}", param=param) from error


def _key_and_value(pair: str) -> tuple[str, str]:
    key, equals, value = pair.partition("=")
    if not equals or "\0" in pair:
        raise InvalidRequestError(
            f"{pair[:80]!r} is not a filter of metadata. Write KEY=VALUE, such as series=Harbour.",
            param="metadata",
        )
    return key, value
