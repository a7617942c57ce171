"""What a row is given, and what it gives back."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Self

from benchmarks.common import RHAPSODE, in_home, timed, write_book
from models.text.cleaning import has_words
from rhapsode_schema.text import clean


class MissingError(Exception):
    """A row lacks its peer or its input. The message says how to supply it."""


@dataclass(frozen=True)
class Comparison:
    work: str
    peer: str
    peer_seconds: float
    our_seconds: float
    note: str = ""

    @property
    def speed(self) -> float:
        return self.peer_seconds / self.our_seconds


@dataclass(frozen=True)
class Wait:
    what: str
    seconds: float
    note: str = ""

    @classmethod
    def usual(cls, what: str, seconds: Sequence[float]) -> Self:
        return cls(what, median(seconds), f"worst of {len(seconds)}: {show_time(max(seconds))}")


def show_time(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


@dataclass(frozen=True)
class Trial:
    """One round of one row. Its folder starts empty, so the take cache is cold."""

    rows: list[dict[str, str]]
    folder: Path
    clips: Path | None

    @property
    def lines(self) -> list[str]:
        return [clean(row["text"]) for row in self.rows]

    @property
    def env(self) -> dict[str, str]:
        return in_home(self.folder / "home")

    def write_text(self) -> Path:
        """For a peer: a row to a line."""
        path = self.folder / "book.txt"
        path.write_text("".join(f"{line}\n" for line in self.lines), encoding="utf-8")
        return path

    def write_book(self) -> Path:
        return write_book(self.folder / "book.csv", self.rows)

    def render(self, *options: str) -> tuple[float, bytes]:
        """The seconds of the whole command, from start-up to the files, and the job as JSON."""
        book, output = self.write_book(), self.folder / "out"
        return timed([*RHAPSODE, "render", book, "-o", output, "--json", *options], self.env)


def opening_rows(book: Path, characters: int) -> list[dict[str, str]]:
    """Without rows of symbols: a peer would read them aloud, which would count against it."""
    rows = []
    with book.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            if characters > 0 and has_words(row["text"]):
                rows.append({"chapter": row.get("chapter", ""), "text": row["text"]})
                characters -= len(row["text"])
    return rows
