"""The rows of a project, as values."""

import secrets
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any

from sqlalchemy import Column, Table

Fields = dict[str, Any]

POSITION_GAP = 1 << 20  # Lines that are added later take the positions in between.


@dataclass(frozen=True)
class Project:
    id: str
    owner: str
    title: str
    manuscript_title: str  # It is the title unless the options give one.
    # A reviewer's choices are kept under these two, so a new file name or title leaves them alone.
    review_name: str
    review_title: str | None
    options: Fields
    options_version: int
    edition_id: str | None  # It is None until the manuscript has been read.
    revision: int  # It rises with every change.
    needs_render: bool  # Its options or its manuscript have changed since its last job.
    is_edited: bool  # A person has changed it other than by rendering it.
    line_count: int
    conflict_count: int
    last_row: int
    created_at: datetime
    updated_at: datetime


@dataclass(frozen=True)
class Edition:
    id: str
    details: Fields
    warnings: list[Any]  # Reading the manuscript gave these, and each job repeats them.
    cover_blob: str | None
    cover_media_type: str | None


@dataclass(frozen=True)
class StoredChapter:
    position: int
    id: str
    number: int | None  # A chapter with nothing to say has none, since it gets no file.
    fields: Fields
    line_count: int
    spoken_count: int  # This many of its lines have words and are not skipped.
    version: int  # This is the project's revision when the chapter last changed.
    rendered_revision: int = 0
    job_id: str | None = None  # This is the last job that included it.

    @property
    def title(self) -> str:
        return str(self.fields["title"])


@dataclass(frozen=True)
class StoredLine:
    id: str
    chapter: int  # This is its chapter's position.
    position: int
    row: int | None  # A job's report and review name the line by it.
    version: int  # This is the project's revision when the line last changed.
    original: Fields | None  # The manuscript gave these. An added line has none.
    edits: Fields = field(default_factory=dict)  # A value of None unsets the original's.
    is_skipped: bool = False
    is_removed: bool = False  # A line that was merged into another is kept, to match its original.
    group_id: str | None = None  # Lines that were split or merged share it.
    identities: list[Any] | None = None  # See `models.text.script.Line.identities`.
    history: list[Fields] | None = None  # It lists the latest edits, oldest first.

    @property
    def values(self) -> Fields:
        """Return the fields that are set, with the edits applied."""
        both = (self.original or {}) | self.edits
        # A speaker that a person has set or confirmed is no guess. One that was renamed still is.
        if "speaker" in self.edits and "guess" not in self.edits:
            both |= {"guess": None, "confidence": None}
        return {name: value for name, value in both.items() if value is not None}

    @property
    def text(self) -> str:
        return str(self.edits.get("text") or (self.original or {}).get("text", ""))

    @property
    def is_rendered(self) -> bool:
        return not (self.is_skipped or self.is_removed)

    @property
    def is_spoken(self) -> bool:
        return self.is_rendered and any(map(str.isalnum, self.text))


@dataclass(frozen=True)
class Conflict:
    id: str
    content: Fields


def random_id(prefix: str) -> str:
    """Return an id for a line or a chapter, which has to be unique only within its project."""
    return f"{prefix}_{secrets.token_hex(8)}"


def columns_of(table: Table, record: type) -> list[Column[Any]]:
    return [table.c[each.name] for each in fields(record)]
