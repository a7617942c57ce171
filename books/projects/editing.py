"""Changes, splits, merges, adds, removes and reverts the lines of a project."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from books.context import Context
from books.errors import InvalidRequestError, past_limit
from books.projects.checks import check_text, check_voice
from books.projects.conflicts import STORED_NAMES, overruled
from books.projects.conversion import to_line
from books.projects.identities import identities_of, joined_identities
from books.projects.marks import edited_marks, shifted_marks
from books.projects.merging import STRUCTURE
from books.projects.speakers import guess_around
from books.speakers.lines import boundary_between
from books.speakers.schema import is_guessed
from configs.limits import MAX_ROWS
from models.keys import digest
from store.errors import ConflictError, NotFoundError
from store.jobs.drafts import yield_write_lock
from store.projects.line_writer import LineWriter, writing_lines
from store.projects.records import Fields, StoredChapter, StoredLine, random_id

KEPT_EDITS = 20
LINES_PER_WRITE = 100


@dataclass(frozen=True)
class Edited:
    lines: Sequence[StoredLine]
    chapter: StoredChapter


@dataclass(frozen=True)
class Editor:
    """Edits one project for one person. Each method returns the lines as it left them.

    A method that is given a `version` refuses to touch a line that has changed since.
    """

    context: Context
    owner: str
    project_id: str
    person: str | None  # This is the id of the API key, if the service has keys.

    def change(self, line_id: str, version: int | None, given: Mapping[str, Any]) -> Edited:
        changes = self._checked(given)
        with self._writing(line_id, None) as (writer, old):
            is_skipped = changes.pop("skipped", old.is_skipped)
            if changes.get("text", old.text) != old.text:
                changes["marked_words"] = _marks_after_edit(old, changes["text"])
            new = replace(_edited(old, changes), is_skipped=bool(is_skipped))
            if new == old:  # So it is when a change is sent again after a lost response.
                return Edited([old], writer.chapter_of(old))
            _refuse_if_stale(old, version)
            if version is None and (lost := self._others_edits(old, new)):
                title = writer.chapter_of(old).title
                writer.add_conflict(overruled("overwritten", old, title, lost, new))
            edited = Edited([self._replace(writer, old, new)], writer.chapter_of(old))
        if "speaker" in changes:
            guess_around(self.context.db, self.owner, self.project_id, old)
        return edited

    def add(
        self, neighbour_id: str, given: Mapping[str, Any], *, is_before: bool, key: str | None
    ) -> Edited:
        """The same idempotency key gives the same id, so the line is added only once."""
        line_id = f"line_{digest(key)[:16]}" if key else random_id("line")
        values = {name: value for name, value in self._checked(given).items() if value is not None}
        is_skipped = values.pop("skipped", False)
        with self._writing(neighbour_id, None) as (writer, neighbour):
            if known := writer.find(line_id):
                return Edited([present_line(known, line_id)], writer.chapter_of(known))
            position = neighbour.position + (not is_before)
            line = StoredLine(
                line_id, neighbour.chapter, position, None, 0, None, values, is_skipped
            )
            return Edited([self._insert(writer, line)], writer.chapter_of(line))

    def split(self, line_id: str, version: int | None, at: int) -> Edited:
        with self._writing(line_id, version) as (writer, old):
            texts = old.text[:at].rstrip(), old.text[at:].lstrip()
            if not all(text.strip() for text in texts):
                raise InvalidRequestError(
                    f"Splitting at {at:,} leaves one part with no text. The line has "
                    f"{len(old.text):,} characters.",
                    param="at",
                )
            for text in texts:
                check_text(self.context, text, param="at")
            early = shifted_marks(old, texts[0], 0) or None
            late = shifted_marks(old, texts[1], len(texts[1]) - len(old.text)) or None
            opening = {"text": texts[0], "marked_words": early, "pause_seconds": None}
            opening["boundary"] = boundary_between(*texts)  # The paragraph goes on.
            first = replace(_edited(old, opening), group_id=old.group_id or old.id)
            first = self._replace(writer, old, first)
            # A file is named by a line's id, so only the first part keeps it.
            values = old.values | {"text": texts[1], "marked_words": late, "id": None}
            edits = {name: value for name, value in values.items() if value is not None}
            second = replace(first, position=old.position + 1, original=None, history=None)
            second = self._insert(writer, replace(second, id=random_id("line"), edits=edits))
            return Edited([first, second], writer.chapter_of(old))

    def merge(self, line_id: str, version: int | None) -> Edited:
        """Join the next line to this one, which keeps its own settings."""
        with self._writing(line_id, version) as (writer, first):
            second = writer.next_in_chapter(first)
            if second is None or second.is_skipped != first.is_skipped:
                problem = (
                    "Only one of the two is skipped" if second else "This one ends its chapter"
                )
                raise ConflictError("line_not_mergeable", f"The lines cannot be merged. {problem}.")
            joined = {name: second.values.get(name) for name in STRUCTURE}
            text = joined["text"] = " ".join(
                filter(None, [first.text.rstrip(), second.text.lstrip()])
            )
            words = shifted_marks(first, text, 0)
            words += shifted_marks(second, text, len(text) - len(second.text))
            check_text(self.context, joined["text"], param=None)
            group_id = first.group_id or first.id
            for member in writer.group_of(second) if second.group_id != group_id else ():
                if member.id != second.id:
                    writer.replace(member, replace(member, group_id=group_id))
            self._replace(writer, second, replace(second, group_id=group_id, is_removed=True))
            identities = joined_identities(first, second, writer.chapter_of(first).title)
            takes = second.values.get("takes", {}) | first.values.get("takes", {})
            merged = _edited(
                first, joined | {"marked_words": words or None, "takes": takes or None}
            )
            writer.move_notes(second, first)
            merged = replace(merged, group_id=group_id, identities=identities)
            return Edited([self._replace(writer, first, merged)], writer.chapter_of(first))

    def rename_speaker(self, line_ids: Sequence[str], name: str) -> None:
        """A guessed speaker stays a guess, so renaming a character confirms none of its lines."""
        for start in range(0, len(line_ids), LINES_PER_WRITE):
            with writing_lines(self.context.db, self.owner, self.project_id) as writer:
                for old in filter(
                    None, map(writer.find, line_ids[start : start + LINES_PER_WRITE])
                ):
                    self._replace(writer, old, _renamed(old, name))
            yield_write_lock(self.context.db)

    def tried(self, line: StoredLine, given: Mapping[str, Any]) -> StoredLine:
        """Return the line as a change would leave it, and save nothing."""
        changes = self._checked(given)
        changes.pop("skipped", None)
        if "text" in changes:
            changes["marked_words"] = _marks_after_edit(line, changes["text"])
        return _edited(line, changes)

    def remove(self, line_id: str, version: int | None) -> None:
        with self._writing(line_id, version) as (writer, line):
            # The manuscript's text may have been split or merged into a line that was added.
            if any(member.original is not None for member in writer.group_of(line)):
                raise ConflictError(
                    "line_in_manuscript",
                    'This line is in the manuscript. To leave it out, send {"skipped": true}.',
                )
            self._replace(writer, line, replace(line, is_removed=True))

    def revert(self, line_id: str, version: int | None) -> Edited:
        """Restore the manuscript's version of the line, and of any split or merged with it."""
        with self._writing(line_id, version) as (writer, line):
            lines = []
            for old in writer.group_of(line):
                new = replace(old, group_id=None, is_removed=old.original is None)
                if old.original is not None:
                    new = replace(new, edits={}, is_skipped=False)
                lines.append(old if new == old else self._replace(writer, old, new))
            kept = Edited([each for each in lines if not each.is_removed], writer.chapter_of(line))
        if "speaker" in line.edits:
            guess_around(self.context.db, self.owner, self.project_id, line)
        return kept

    def _checked(self, given: Mapping[str, Any]) -> Fields:
        changes = {STORED_NAMES.get(name, name): value for name, value in given.items()}
        if "text" in changes:
            check_text(self.context, changes["text"], param="text")
        if changes.get("voice") or changes.get("model"):
            check_voice(self.context, self.owner, changes.get("model"), changes.get("voice"))
        if changes.get("voice"):  # The line's own clip or engine would contradict the voice.
            changes = dict.fromkeys(("ref_audio", "ref_text", "model")) | changes
        return changes

    @contextmanager
    def _writing(
        self, line_id: str, version: int | None
    ) -> Iterator[tuple[LineWriter, StoredLine]]:
        with writing_lines(self.context.db, self.owner, self.project_id) as writer:
            line = present_line(writer.find(line_id), line_id)
            _refuse_if_stale(line, version)
            yield writer, line

    def _others_edits(self, old: StoredLine, new: StoredLine) -> Fields:
        """Return the fields that the change replaces, and that another person had set."""
        authors: dict[str, str | None] = {}
        before: Fields = {}
        for entry in old.history or ():
            edits = entry["edits"]
            authors |= {n: entry["by"] for n in edits if n not in before or before[n] != edits[n]}
            before = edits
        return {
            name: value
            for name, value in old.edits.items()
            if authors.get(name, self.person) != self.person and new.values.get(name) != value
        }

    def _replace(self, writer: LineWriter, old: StoredLine, new: StoredLine) -> StoredLine:
        identities = new.identities or identities_of(old, writer.chapter_of(old).title)
        return writer.replace(old, self._recorded(writer, replace(new, identities=identities)))

    def _insert(self, writer: LineWriter, line: StoredLine) -> StoredLine:
        if writer.project.line_count >= MAX_ROWS:
            raise past_limit(f"The project has {MAX_ROWS:,} lines, which is the most. Merge some.")
        return writer.insert(self._recorded(writer, line))

    def _recorded(self, writer: LineWriter, line: StoredLine) -> StoredLine:
        entry = {"version": writer.revision, "at": writer.moment.isoformat(), "by": self.person}
        entry |= {"edits": line.edits, "skipped": line.is_skipped}
        return replace(line, history=[*(line.history or ()), entry][-KEPT_EDITS:])


def present_line(line: StoredLine | None, line_id: str) -> StoredLine:
    if line is None or line.is_removed:
        problem = "has been merged into another or removed" if line else "is not in this project"
        raise NotFoundError("line_not_found", f"Line {line_id!r} {problem}. List the lines again.")
    return line


def _refuse_if_stale(line: StoredLine, version: int | None) -> None:
    if version is not None and version != line.version:
        raise ConflictError(
            "line_changed",
            f"The line has been changed since version {version}, and nothing was saved. "
            f"Read it again, and send your change with its version, {line.version}.",
        )


def _edited(line: StoredLine, changes: Fields) -> StoredLine:
    """A change back to the manuscript's value is no edit, unless it confirms a guessed speaker."""
    original = line.original or {}
    edits = {
        name: value
        for name, value in (line.edits | changes).items()
        if value != original.get(name) or (name == "speaker" and "confidence" in original)
    }
    if "speaker" in changes:
        edits.pop("guess", None)
    return replace(line, edits=edits)


def _marks_after_edit(line: StoredLine, text: str) -> list[Fields] | None:
    """Typing the manuscript's text again brings back the manuscript's marks."""
    if line.original is not None and line.original["text"] == text:
        return line.original.get("marked_words")
    return edited_marks(line, text) or None


def _renamed(line: StoredLine, speaker: str) -> StoredLine:
    if not is_guessed(to_line(line)):
        return _edited(line, {"speaker": speaker})
    guess = {"speaker": speaker, "guess": speaker}
    others = {name: value for name, value in line.edits.items() if name not in guess}
    is_as_found = guess.items() <= (line.original or {}).items()
    return replace(line, edits=others if is_as_found else others | guess)
