"""What the routes of projects and stored lexicons take and give."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, Field

from rhapsode_schema.fields import (
    MAX_EDITED_CHARACTERS,
    Language,
    Name,
    Note,
    Request,
    ShortText,
    Text,
)
from rhapsode_schema.options import MAX_SEED, MAX_SPEED, MIN_SEED, MIN_SPEED
from rhapsode_schema.responses import Response, one_of

MAX_PAUSE_SECONDS = 60
LISTED_CONFLICTS = 200
MAX_TAKES = 1000

LineText = Annotated[Text, Field(max_length=MAX_EDITED_CHARACTERS, description="Text or SSML.")]
Version = Annotated[
    int | None,
    Field(ge=0, description="The line's `version` as you read it. If it is old, that is a 409."),
]
Takes = Annotated[
    dict[
        Annotated[str, Field(pattern=r"^sentence_[0-9a-f]{16}$")],
        Annotated[int, Field(ge=1, le=MAX_TAKES)],
    ],
    Field(max_length=MAX_TAKES),
]
NextCursor = Annotated[str | None, Field(description="Pass it as `cursor` for the next page.")]


class LineSettings(BaseModel, frozen=True, extra="forbid"):
    """A field that is left out stays as it is. Null or a blank leaves it to the job."""

    speaker: Name | None = None
    voice: Name | None = None
    model: Name | None = None
    speed: float | None = Field(None, ge=MIN_SPEED, le=MAX_SPEED)
    seed: int | None = Field(None, ge=MIN_SEED, le=MAX_SEED)
    language: Language | None = None
    instructions: Note | None = None
    pause: float | None = Field(
        None, ge=0, le=MAX_PAUSE_SECONDS, description="Seconds of silence after the line."
    )
    takes: Takes | None = Field(
        None, description="Which take to use, by a sentence's `id`. The others use their first."
    )
    skipped: bool | None = Field(None, description="It stays in the project, and is not spoken.")

    def given(self, *others: str) -> dict[str, Any]:
        """Return the settings that were sent, and those of `others` that were."""
        names = self.model_fields_set & {*LineSettings.model_fields, *others}
        return {name: None if value in ("", {}) else value for name, value in self if name in names}


class LineChange(LineSettings, frozen=True):
    text: LineText | None = None
    version: Version = None


class NewLine(LineSettings, frozen=True):
    text: LineText
    after: Name | None = Field(None, description="The id of the line that it follows.")
    before: Name | None = Field(None, description="Or the id of the line that follows it.")


class LineAction(Request, frozen=True):
    version: Version = None


class LineSplit(LineAction, frozen=True):
    at: int = Field(ge=0, description="How many characters (code points) the first part keeps.")


class Project(Response, frozen=True):
    id: str
    title: str
    book: str = Field(description="What choices made in review are kept under.")
    revision: int = Field(description="Rises with every change.")
    line_count: int = Field(description="0 until the manuscript has been read.")
    conflict_count: int
    job: str | None = Field(description="The id of its latest job.")
    changed: bool = Field(description="Something has changed since the last render began.")
    changed_chapters: int
    created_at: datetime
    updated_at: datetime


class ProjectFile(Response, frozen=True):
    filename: str
    sha256: str
    size: int


class ProjectDetails(Project, frozen=True):
    manuscript: ProjectFile
    details: dict[str, Any] = Field(description="Its author, series and so on, where known.")
    cast: dict[str, str] = Field(description="The voice of each speaker who has been given one.")
    options: dict[str, Any] = Field(description="Those of the next render that are not defaults.")
    options_version: int


class ProjectPage(Response, frozen=True):
    data: list[Project]
    next_cursor: NextCursor


class ProjectChapter(Response, frozen=True):
    id: str = Field(description="It lasts through new versions of the manuscript.")
    number: int | None = Field(description="Null if it has nothing to say, and so gets no file.")
    title: str
    line_count: int
    version: int = Field(description="The project's revision when any of its lines last changed.")
    changed: bool = Field(description="It has changed since `job` was planned.")
    job: str | None = Field(description="The id of the latest job that had it.")


class ChapterPage(Response, frozen=True):
    data: list[ProjectChapter]
    next_cursor: NextCursor


class ProjectLine(Response, frozen=True):
    id: str = Field(description="It lasts through edits and new versions of the manuscript.")
    chapter: str = Field(description="Its chapter's title.")
    chapter_id: str
    chapter_number: int | None
    row: int | None = Field(description="What a job's report and review call it.")
    text: str
    speaker: str | None
    speaker_confidence: float | None = Field(description="From 0 to 1, if the speaker is a guess.")
    voice: str | None
    model: str | None
    speed: float | None
    seed: int | None
    language: str | None
    instructions: str | None
    pause: float | None
    takes: dict[str, int] | None
    skipped: bool
    edited: list[str] = Field(description="The fields that a person has set.")
    original_text: str | None = Field(description="The manuscript's text, if `text` differs.")
    version: int = Field(description="Send it with a change, so as not to overwrite another's.")
    changed: bool = Field(description="It has changed since its chapter was last rendered.")


class LinePage(Response, frozen=True):
    data: list[ProjectLine]
    next_cursor: NextCursor = None


class LineEdit(Response, frozen=True):
    version: int
    at: datetime
    key: str | None = Field(description="The id of the key that was used, if the service has keys.")
    values: dict[str, Any] = Field(description="The line's fields after this edit.")


class LineHistory(Response, frozen=True):
    original: dict[str, Any] | None = Field(description="The manuscript's. Null for an added line.")
    edits: list[LineEdit] = Field(description="The latest, oldest first.")


class Conflict(Response, frozen=True):
    id: str
    kind: Annotated[str, one_of("changed", "removed", "overwritten")]
    message: str
    line: str = Field(description="The line's id. A removed line is no longer in the project.")
    chapter: str
    text: str = Field(description="The line's text before the conflict.")
    edit: dict[str, Any] = Field(description="What was lost. Send it as a PATCH to have it back.")
    replacement: dict[str, Any] | None = Field(description="What those fields became.")


class ConflictPage(Response, frozen=True):
    data: list[Conflict]
    next_cursor: NextCursor


class RenderCost(Response, frozen=True):
    segments: int
    cached_segments: int = Field(description="Those of `segments` that have their audio already.")
    new_segments: int = Field(description="Those that have to be generated.")
    new_characters: int
    render_seconds: float | None = Field(description="For those, if the workers' pace is known.")
    estimated_seconds: float = Field(description="The length of the whole audio.")
    warnings: list[str]


class ManuscriptVersion(Response, frozen=True):
    line_count: int
    changed_lines: int = Field(description="Lines that are new, or that now differ.")
    conflict_count: int
    conflicts: list[Conflict] = Field(description=f"The first {LISTED_CONFLICTS}.")
    cost: RenderCost


class LexiconEntry(Request, frozen=True):
    word: ShortText
    respelling: ShortText | None = None
    ipa: ShortText | None = None
    language: ShortText | None = None


class LexiconChange(Request, frozen=True):
    entries: list[LexiconEntry] = Field([], description="Each replaces any entry for its word.")
    remove: list[ShortText] = Field([], description="The words whose entries are to go.")


class LexiconSummary(Response, frozen=True):
    name: str
    version: int
    entry_count: int
    updated_at: datetime


class StoredLexicon(LexiconSummary, frozen=True):
    entries: list[dict[str, str | None]]
    warnings: list[str] = Field([], description="About what has just been stored.")


class LexiconPage(Response, frozen=True):
    data: list[LexiconSummary]
    next_cursor: NextCursor
