"""What `rhapsode script --speakers` adds: who says each line, and a cast file to edit."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import click

from books.errors import refusal
from books.formatting import counted
from books.manuscripts.manuscript import Manuscript
from books.manuscripts.transforms import picked
from books.speakers.cast_file import read_cast, write_cast
from books.speakers.lines import in_memory
from books.speakers.schema import MIN_CONFIDENCE, is_doubtful, is_narration
from books.speakers.stage import CastOptions, SpeakerFinder
from configs.loading import load_settings
from configs.settings import Settings
from models.catalog import Catalog
from models.errors import RefusedError
from models.text.script import Diagnostics, Script
from rhapsode.cli import options
from rhapsode.cli.terminal import note
from rhapsode_schema.text import as_code


@dataclass
class SpeakerScript:
    settings: Settings
    given: Mapping[str, Any]  # These are the command's options.
    source: Path | None  # This cast file is read.
    destination: Path  # This one is written, unless it exists.
    cast: str = ""
    summary: str = ""

    @classmethod
    def of(cls, output: Path, config: Path | None, given: Mapping[str, Any]) -> Self | None:
        named: Path | None = given["cast_file"]
        if not (given["speakers"] or named):
            return None
        if named and named.resolve() == output.resolve():
            raise click.BadParameter("name a file other than -o.", param_hint="--cast-file")
        source = named if named and named.exists() else None
        destination = named if named and not source else output.with_suffix(".cast.csv")
        options.check_writable(destination.parent)
        return cls(load_settings(config), given, source, destination)

    def find(self, manuscript: Manuscript, diagnostics: Diagnostics) -> Script:
        listed, given = [], self.given
        if self.source:
            with self.source.open("rb") as file:
                listed = read_cast(file, diagnostics)
        catalog, model, voice = Catalog(self.settings), given["model"], given["voice"]
        try:
            if model or voice:
                catalog.identify(model, voice)
        except RefusedError as error:
            raise refusal(error) from error
        language = given["language"] and as_code(given["language"])
        wanted = CastOptions(True, listed, {}, language, model, voice)
        finder = SpeakerFinder(self.settings, catalog, wanted, diagnostics)
        with finder.find(manuscript) as found:
            whole = in_memory(found)
        casting = finder.cast(whole, found.book)
        self.cast = write_cast(casting.characters.values(), casting.lines)
        chapters = picked(whole, given["chapters"])
        speech = [line for each in chapters for line in each.lines if not is_narration(line)]
        self.summary = (
            f"Of {counted(len(speech), 'line')} of speech, {sum(map(is_doubtful, speech)):,} "
            f"have a confidence under {MIN_CONFIDENCE:g}. Check those."
        )
        return whole

    def finish(self) -> None:
        """Write the cast, but never over a file that a person may have edited."""
        note(self.summary)
        shown = click.format_filename(self.destination.absolute())
        if self.destination.exists():
            if not (self.source and self.source.samefile(self.destination)):
                note(f"Left {shown} as it is. Use it with --cast-file, or delete it for a new one.")
            return
        self.destination.parent.mkdir(parents=True, exist_ok=True)
        self.destination.write_text(self.cast, encoding="utf-8-sig", newline="")
        note(f"Wrote the cast to {shown}.")
