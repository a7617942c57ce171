"""What the routes behind the editor take and give."""

from datetime import datetime
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, Field

from rhapsode_schema.fields import Name, Note, Request
from rhapsode_schema.projects import LineSettings, LineText, NextCursor, ProjectChapter, ProjectLine
from rhapsode_schema.reports import ReportSegment
from rhapsode_schema.responses import Response, WordReading, one_of

CheckKind = Literal["failed", "flagged", "conflict", "note", "speaker", "reading", "name"]
CHECK_KINDS: tuple[str, ...] = get_args(CheckKind)
CHAPTER_STATES = (
    "unknown",
    "silent",
    "unrendered",
    "rendering",
    "failed",
    "changed",
    "ready",
    "signed_off",
)

Place = Annotated[tuple[int, int], Field(description="It sorts lines into reading order.")]
Author = Annotated[Name | None, Field(description="A person's name. By default, the key's owner.")]
IsComplete = Annotated[
    bool, Field(description="If false, some chapters have yet to be read. Ask again.")
]


class NewNote(Request, frozen=True):
    text: Note
    by: Author = None


class LineNote(Response, frozen=True):
    id: str
    line: str
    text: str
    by: str
    at: datetime


class ChosenReading(Response, frozen=True):
    word: str
    name: str


class Sentence(Response, frozen=True):
    id: str = Field(description="It lasts as long as its words do. The line's `takes` uses it.")
    text: str = Field(description="Its part of the line's text. The parts add up to the whole.")
    spoken: str = Field(description="What the engine is given.")
    pause: float = Field(description="Seconds of silence after it.")
    take: str = Field(description="The key of its take, which changes whenever its sound does.")
    readings: list[ChosenReading] = Field(description="One for each word that has several.")
    rendered: ReportSegment | None = Field(description="Null if the line's `job` does not have it.")


class ScriptedLine(ProjectLine, frozen=True):
    changed: bool = Field(description="It, its voice or its words' sounds differ from its `job`.")
    place: Place
    continues: bool = Field(description="Its paragraph goes on in the next line.")
    spoken_by: str | None = Field(description="The voice that it gets.")
    job: str | None = Field(description="The latest job that had its chapter.")
    sentences: list[Sentence] = Field(description="It has none if it is not spoken.")
    notes: list[LineNote]
    error: str | None = Field(description="Why it cannot be rendered as it is.")


class ScriptPage(Response, frozen=True):
    chapter_id: str
    offset: int = Field(description="How many of the chapter's lines come before these.")
    total: int = Field(description="How many lines the chapter has.")
    data: list[ScriptedLine]


class Audition(LineSettings, frozen=True):
    """The line is heard with the fields that are sent, and nothing is saved."""

    text: LineText | None = None
    sentence: int = Field(1, ge=1, description="Which of the line's sentences to say.")


class NewSignOff(Request, frozen=True):
    by: Author = None
    audio: Name | None = Field(
        None, description="The chapter's `audio` as you heard it. If it is old, that is a 409."
    )


class SignOff(Response, frozen=True):
    by: str
    key: str | None = Field(description="The id of the key that was used, if the service has keys.")
    at: datetime


class ChapterOverview(ProjectChapter, frozen=True):
    state: Annotated[str, one_of(*CHAPTER_STATES)]
    is_included: bool = Field(description="The option `chapters` does not leave it out.")
    changed_lines: int = Field(description="Lines that differ from its `job`.")
    check_count: int
    audio: str | None = Field(description="A hash of its takes and pauses, once it is rendered.")
    sign_off: SignOff | None = Field(description="It holds only while `state` is `signed_off`.")


class Overview(Response, frozen=True):
    is_complete: IsComplete
    needs_render: bool
    changed_lines: int = Field(description="In the chapters that a render includes.")
    chapters: list[ChapterOverview]


class Check(Response, frozen=True):
    id: str = Field(description="For a note or a conflict, this is its own id.")
    kind: Annotated[str, one_of(*CHECK_KINDS)]
    message: str
    line: str | None = Field(description="Null if the line is no longer in the project.")
    chapter_id: str | None
    place: Place
    text: str = Field(description="The words in question, with some around them.")
    sentence: int | None = Field(None, description="Its number within the line, from 1.")
    word: str | None = None
    speaker: str | None = Field(None, description="The guess, if the speaker is doubtful.")


class CheckPage(Response, frozen=True):
    data: list[Check]
    next_cursor: NextCursor
    is_complete: IsComplete


class Speaker(Response, frozen=True):
    speaker: str | None = Field(description="Null for the lines that have no speaker.")
    line_count: int
    voice: str | None = Field(description="The voice that most of those lines get.")
    own_voice_line_count: int = Field(description="Lines whose own voice wins over this one.")
    sample_line: str = Field(description="The id of a line that suits an audition.")
    sample_text: str


class SpeakerList(Response, frozen=True):
    data: list[Speaker]
    is_complete: IsComplete


class SpeakerChange(BaseModel, frozen=True, extra="forbid"):
    speaker: Name | None = Field(None, description="Leave it out for the lines with no speaker.")
    name: Name | None = Field(None, description="A new name, or another speaker's to merge them.")
    voice: Name | None = Field(None, description="Null forgets the voice that was chosen.")
    lines: list[Name] | None = Field(None, description="Rename the speaker of these lines only.")

    @property
    def clears_voice(self) -> bool:
        return "voice" in self.model_fields_set and not self.voice


class SpeakerChanged(Response, frozen=True):
    line_count: int = Field(description="How many lines have another speaker now.")
    undo: SpeakerChange = Field(description="Send this to reverse the change.")


class PronunciationChange(Request, frozen=True):
    """With neither a respelling nor IPA, the word's entry is removed."""

    word: Name
    respelling: Name | None = None
    ipa: Name | None = None
    lexicon: Name | None = Field(
        None, description="A stored lexicon, which is made if need be. By default, the book's own."
    )


class WordFix(Response, frozen=True):
    word: str
    respelling: str | None
    ipa: str | None
    lexicon: str | None = Field(description="Null for the book's own.")


class Word(Response, frozen=True):
    line_count: int = Field(description="How many lines an entry for it would touch.")
    readings: list[WordReading] = Field(description="It has none unless it is a heteronym.")
    fix: WordFix | None


class PronunciationChanged(Response, frozen=True):
    line_count: int
    previous: WordFix | None


class Match(Response, frozen=True):
    line: str
    chapter_id: str
    before: str
    match: str
    after: str


class MatchPage(Response, frozen=True):
    data: list[Match] = Field(description="The first match in each line, in reading order.")
    total: int
    next_cursor: NextCursor
