"""Narrows a list of jobs."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import JSON, ColumnElement, Text, case, cast, func

from store.jobs.attention import IS_AMONG_THOSE_WITH_REASONS, NEEDS_ATTENTION
from store.jobs.submissions import JobKind
from store.query_hints import any_row
from store.states import JobStatus
from store.tables import jobs

_NUL = r"(?<!\\)((?:\\\\)*)\\u0000"  # Its own backslash is not one that is escaped.


@dataclass(frozen=True)
class JobFilter:
    """A job must match every field that is given."""

    statuses: Collection[JobStatus] = ()
    kind: JobKind | None = None
    batch_id: str | None = None
    project_id: str | None = None
    needs_attention: bool | None = None
    created_after: datetime | None = None  # A job from that very moment matches.
    created_before: datetime | None = None
    metadata: Collection[tuple[str, str]] = ()  # Each is a key and its value.

    def conditions(self, *, is_sqlite: bool) -> Iterator[ColumnElement[bool]]:
        if self.statuses:
            yield jobs.c.status.in_(self.statuses)
        if self.kind is not None:
            yield jobs.c.kind == self.kind
        if self.batch_id is not None:
            yield jobs.c.batch_id == self.batch_id
        if self.project_id is not None:
            yield jobs.c.project_id == self.project_id
        if self.needs_attention is not None:
            yield IS_AMONG_THOSE_WITH_REASONS if self.needs_attention else ~NEEDS_ATTENTION
        if self.created_after is not None:
            yield jobs.c.created_at >= self.created_after
        if self.created_before is not None:
            yield jobs.c.created_at < self.created_before
        for key, value in self.metadata:
            yield _has_metadata(key, value, is_sqlite=is_sqlite)


def _has_metadata(key: str, value: str, *, is_sqlite: bool) -> ColumnElement[bool]:
    """Compare the value as text. A JSON path is not used, since it cannot hold every key."""
    if not is_sqlite:
        # PostgreSQL stores a NUL in JSON, but fails the whole query if it has to read one.
        readable = func.regexp_replace(cast(jobs.c.metadata, Text), _NUL, r"\1\\ufffd", "g")
        pairs = func.json_each_text(cast(readable, JSON)).table_valued("key", "value")
        return any_row(pairs.c.key == key, pairs.c.value == value)
    pairs = func.json_each(jobs.c.metadata).table_valued("key", "value", "type")
    is_boolean = pairs.c.type.in_(["true", "false"])
    as_text = case((is_boolean, pairs.c.type), else_=cast(pairs.c.value, Text))
    return any_row(pairs.c.key == key, as_text == value)
