"""Revises a project's guessed speakers in the light of those that people have set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from books.manuscripts.spool import Spool
from books.projects.conversion import to_line
from books.speakers.attribution import attribute_speakers
from books.speakers.lines import guess_speakers, has_shifted
from books.speakers.schema import is_guessed
from books.speakers.stage import FoundCast
from models.text.script import Chapter, Line
from store.database import Database
from store.projects.editions import get_edition
from store.projects.guesses import lines_around, store_guesses
from store.projects.projects import get_project
from store.projects.records import StoredLine

NEARBY_LINES = 120  # This many on each side of an edit are read, within its chapter.
NEARBY_CHARACTERS = 200_000  # More would keep the person waiting.


def stored_cast(db: Database, owner: str, project_id: str) -> dict[str, Any] | None:
    with db.snapshot() as snapshot:
        edition_id = get_project(snapshot, owner, project_id, with_options=False).edition_id
        return get_edition(snapshot, edition_id).details.get("cast") if edition_id else None


def guess_around(db: Database, owner: str, project_id: str, old: StoredLine) -> None:
    """Revise the guesses near a line whose speaker was just set or reverted. `old` is as it was."""
    with db.snapshot() as snapshot:
        project = get_project(snapshot, owner, project_id, with_options=False)
        assert project.edition_id is not None
        cast = get_edition(snapshot, project.edition_id).details.get("cast")
        lines = lines_around(snapshot, project, old, NEARBY_LINES) if cast else []
    if cast and sum(len(line.text) for line in lines) <= NEARBY_CHARACTERS:
        before = [old if line.id == old.id else line for line in lines]
        store_guesses(db, project, [line for _, line in _revised(before, lines, cast)])


def guess_around_edits(lines: Spool[StoredLine], cast: dict[str, Any]) -> None:
    """Do the same for every speaker that people had set, in a manuscript that was read again."""
    rendered = ((index, line) for index, line in enumerate(lines) if line.is_rendered)
    for _, chapter in groupby(rendered, lambda pair: pair[1].chapter):
        indices, own = zip(*chapter, strict=True)
        before = [
            replace(line, edits={k: v for k, v in line.edits.items() if k != "speaker"})
            for line in own
        ]
        for at, line in _revised(before, own, cast):
            lines[indices[at]] = line


def _revised(
    before: Sequence[StoredLine], after: Sequence[StoredLine], cast: dict[str, Any]
) -> Iterator[tuple[int, StoredLine]]:
    """Yield the lines whose guess the edits change, with their indices.

    The stored guesses knew the whole book, so they stay wherever the edits make no difference.
    """
    found = FoundCast.of(cast)
    if not found.is_guessed or list(before) == list(after):
        return
    old_guesses, new_guesses = (_guessed(lines, found) for lines in (before, after))
    for index, (line, old, new) in enumerate(zip(after, old_guesses, new_guesses, strict=True)):
        if line.original and is_guessed(old) and is_guessed(new) and has_shifted(old, new):
            guess = {"speaker": new.speaker, "guess": new.guess, "confidence": new.confidence}
            yield index, replace(line, original=line.original | guess)


def _guessed(lines: Sequence[StoredLine], found: FoundCast) -> list[Line]:
    chapters = [Chapter("", list(map(to_line, lines)))]
    return list(guess_speakers(chapters, "en", found.characters, attribute_speakers).lines)
