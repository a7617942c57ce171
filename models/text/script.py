"""A manuscript, whatever its format, as chapters of lines."""

from collections.abc import Iterable
from dataclasses import dataclass, field

MAX_LISTED_FAULTS = 10_000
MAX_LISTED_ROWS = 20


@dataclass(frozen=True)
class Line:
    """Text and how this line alone is to be said. None leaves a choice to the job."""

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


@dataclass(frozen=True)
class Chapter:
    title: str
    lines: Iterable[Line]
    number: int | None = None  # Its place in the whole book, if the script is only a part.
    file_stem: str | None = None  # Safe and unique. Else the number and title name its file.
    has_heading: bool = False  # Its title is among its first lines already.


Script = Iterable[Chapter]
"""Read once, in order, so that a book of any length needs the memory of one line."""


@dataclass(frozen=True)
class Fault:
    row: int | None
    column: str | None
    message: str


@dataclass
class Findings:
    """What reading a script turned up. Faults refuse it; warnings travel with its job."""

    faults: list[Fault] = field(default_factory=list)
    fault_count: int = 0
    _warnings: dict[str, tuple[list[int], int]] = field(default_factory=dict)

    def fault(self, row: int | None, column: str | None, message: str) -> None:
        self.fault_count += 1
        if len(self.faults) < MAX_LISTED_FAULTS:
            self.faults.append(Fault(row, column, message))

    def warn(self, message: str, row: int | None = None) -> None:
        """The same message about many rows becomes one warning."""
        rows, unlisted = self._warnings.get(message, ([], 0))
        if row is not None and row not in rows[-1:]:
            if len(rows) < MAX_LISTED_ROWS:
                rows.append(row)
            else:
                unlisted += 1
        self._warnings[message] = rows, unlisted

    @property
    def warnings(self) -> list[str]:
        return [_place(*where) + message for message, where in self._warnings.items()]


def _place(rows: list[int], unlisted: int) -> str:
    if not rows:
        return ""
    more = f" and {unlisted} more" if unlisted else ""
    return f"Row{'s' * (len(rows) > 1)} {', '.join(map(str, rows))}{more}: "
