"""A script is a manuscript of any format, read into chapters of lines."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from configs.limits import MAX_LISTED_FAULTS, MAX_LISTED_WARNINGS
from models.text.segmentation import Boundary

NARRATOR = "Narrator"  # This is the speaker of narration and of stage directions.
MAX_LISTED_ROWS = 20
MAX_MESSAGES_PER_CODE = 3
MESSAGE_CHARACTERS = 2000


@dataclass(frozen=True)
class MarkedWord:
    """Holds the IPA that a manuscript gives for one occurrence of some words, or `EMPHASIS`."""

    before: str  # This is the text just before them, which tells the occurrences apart.
    written: str
    ipa: str


@dataclass(frozen=True)
class Line:
    """A line is a text with its own settings. A setting of None is left to the job."""

    text: str
    row: int | None = None
    speaker: str | None = None
    voice: str | None = None
    model: str | None = None
    speed: float | None = None
    seed: int | None = None
    language: str | None = None
    instructions: str | None = None
    pause_seconds: float | None = None
    id: str | None = None
    ref_audio: str | None = None  # The name of a clip that came with the script, or a URL.
    ref_text: str | None = None
    marked_words: tuple[MarkedWord, ...] = ()
    # A reviewer's choices know an edited line by what it was. Each entry is a text and an identity.
    # The first is the line's own, and any others are those of lines that were merged into it.
    identities: Sequence[Any] = ()
    # If the speaker was guessed, these say who and how surely. A person may then change `speaker`.
    guess: str | None = None
    confidence: float | None = None
    boundary: Boundary | None = None  # It is set if the paragraph goes on in the next line.
    takes: Mapping[str, int] | None = None  # An editor chose these, by each sentence's id.


@dataclass(frozen=True)
class Chapter:
    title: str
    lines: Iterable[Line]
    number: int | None = None  # Its place in the whole book, if the script is only a part.
    file_stem: str | None = None  # Safe and unique. Else the number and title name its file.
    has_heading: bool = False  # Its title is among its first lines already.
    # A project's chapter has the same key for as long as it has the same lines, so that its plan
    # can be reused. A step that changes lines by what other chapters hold must change the key too.
    key: str | None = None


Script = Iterable[Chapter]
"""It is read once, in order, so that a book of any length needs the memory of one line."""


@dataclass(frozen=True)
class ScriptError:
    row: int | None
    column: str | None
    message: str


@dataclass
class Diagnostics:
    """Collects a script's errors, which refuse it, and its warnings, which go with its job."""

    errors: list[ScriptError] = field(default_factory=list)
    error_count: int = 0
    _warnings: dict[str, tuple[list[int], int]] = field(default_factory=dict)
    _unlisted_warnings: int = 0
    _codes: dict[str, str] = field(default_factory=dict)  # It is keyed by the warning's message.
    echo: "Diagnostics | None" = None  # It is given each warning and reason as well.

    @property
    def is_full(self) -> bool:
        """Tell whether there are more errors than are listed, so that reading may stop."""
        return self.error_count > MAX_LISTED_FAULTS

    def error(self, row: int | None, column: str | None, message: str) -> None:
        self.error_count += 1
        if len(self.errors) < MAX_LISTED_FAULTS:
            self.errors.append(ScriptError(row, column, abridged(message)))

    def warn(self, message: str, row: int | None = None) -> None:
        """The same message about many rows becomes one warning."""
        message = abridged(message)
        if self.echo is not None:
            self.echo.warn(message, row)
        if message not in self._warnings and len(self._warnings) >= MAX_LISTED_WARNINGS:
            self._unlisted_warnings += 1
            return
        rows, unlisted = self._warnings.get(message, ([], 0))
        if row is not None and row not in rows[-1:]:
            if len(rows) < MAX_LISTED_ROWS:
                rows.append(row)
            else:
                unlisted += 1
        self._warnings[message] = rows, unlisted

    def attend(self, code: str, message: str, row: int | None = None) -> None:
        """Warn, and make the warning a reason in the job's `attention`."""
        self._add_code(abridged(message), code)
        self.warn(message, row)

    def _add_code(self, message: str, code: str) -> None:
        if self.echo is not None:
            self.echo._add_code(message, code)
        if list(self._codes.values()).count(code) < MAX_MESSAGES_PER_CODE:
            self._codes.setdefault(message, code)

    def include(self, other: "Diagnostics", name: str) -> None:
        """Take over the warnings and reasons that were found in another file."""
        for warning in other.warnings:
            self.warn(f"{name}: {warning}")
        for code, message in other.attention.items():
            self._codes.setdefault(f"{name}: {message}", code)

    def as_json(self) -> list[Any]:
        """Return the warnings and reasons in a form that can be stored, and given to `add_json`."""
        return [self._warnings, self._unlisted_warnings, self._codes]

    def add_json(self, stored: Sequence[Any]) -> None:
        warnings, unlisted_warnings, codes = stored
        for message, (rows, unlisted) in warnings.items():
            for row in rows or [None]:
                self.warn(message, row)
            if message in self._warnings:
                listed, more = self._warnings[message]
                self._warnings[message] = listed, more + unlisted
        self._unlisted_warnings += unlisted_warnings
        for message, code in codes.items():
            self._add_code(message, code)

    def add_all(self, other: "Diagnostics") -> None:
        self.errors = [*self.errors, *other.errors][:MAX_LISTED_FAULTS]
        self.error_count += other.error_count
        self.add_json(other.as_json())

    @property
    def attention(self) -> dict[str, str]:
        """Return one message for each code that was raised."""
        messages: dict[str, list[str]] = {}
        for message, code in self._codes.items():
            place = _place(*self._warnings.get(message, ([], 0)))
            messages.setdefault(code, []).append(place + message)
        return {code: abridged(" ".join(own)) for code, own in messages.items()}

    @property
    def warnings(self) -> list[str]:
        listed = [_place(*where) + message for message, where in self._warnings.items()]
        more = f"And {self._unlisted_warnings:,} more warnings. Fix these to see the rest."
        return listed + [more] * bool(self._unlisted_warnings)


def abridged(message: str) -> str:
    """Cut the middle out of a long message, whose ends have the cause and the remedy."""
    if len(message) > MESSAGE_CHARACTERS:
        message = f"{message[: MESSAGE_CHARACTERS // 2]}…{message[1 - MESSAGE_CHARACTERS // 2 :]}"
    return message.encode(errors="replace").decode().replace("\0", "\ufffd")


def _place(rows: list[int], unlisted: int) -> str:
    if not rows:
        return ""
    more = f" and {unlisted} more" if unlisted else ""
    return f"Row{'s' * (len(rows) > 1)} {', '.join(map(str, rows))}{more}: "
