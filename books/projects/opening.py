"""Gives the planner a book: a new manuscript, a project's lines, or one merged into the other."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace

from books.context import Context
from books.formatting import counted
from books.manuscripts.manuscript import Manuscript
from books.manuscripts.spool import Spool
from books.planning.planner import Planner
from books.projects.conversion import new_edition, to_book
from books.projects.drafts import Draft
from books.projects.merging import OldEdition, merge_editions, with_details_of
from books.projects.options import READING, changed_options
from books.projects.speakers import guess_around_edits, stored_cast
from books.projects.stored_manuscript import StoredManuscript
from books.speakers.stage import SpeakerFinder
from books.spec import BookSpec
from books.uploads import Uploads
from models.text.script import Diagnostics
from store.database import Database, new_id
from store.projects.editions import get_edition
from store.projects.lines import all_conflicts, all_lines, list_chapters, packed_lines
from store.projects.projects import get_project
from store.projects.records import Edition, Fields, Project, StoredLine


@dataclass(frozen=True)
class OpenBook:
    project_id: str
    manuscript: Manuscript
    edition: Edition
    revision: int  # The manuscript shows the project as of this revision.
    job_ids: Collection[str]  # These jobs were the last to render its chapters.
    draft: Draft | None = None  # It holds the edition's rows, if they are not stored yet.


def read_book(
    spec: BookSpec,
    uploads: Uploads,
    diagnostics: Diagnostics,
    speakers: SpeakerFinder | None,
    earlier_cast: Fields | None = None,
) -> Manuscript:
    """Read the spec's file into the lines that a project keeps. Close the result."""
    # The readers are slow to import, and a speech job needs none.
    from books.manuscripts.reader import ReadOptions, read_manuscript

    file, options = uploads.open(spec.file), ReadOptions.of(spec)
    manuscript = read_manuscript(file, spec.file.filename, options, diagnostics)
    if speakers is None:
        return manuscript
    with manuscript:
        finder = replace(speakers, diagnostics=diagnostics)
        return finder.find(manuscript, earlier_cast)


@contextmanager
def open_book(planner: Planner, spec: BookSpec, uploads: Uploads) -> Iterator[OpenBook]:
    """Nothing is stored. A spec that names no project gets the id for a new one."""
    context, owner, diagnostics = planner.context, planner.owner, planner.diagnostics
    with ExitStack() as files:
        book, speakers = None, planner.speakers
        if spec.project is not None and not changed_options(spec) & READING:
            book = open_stored(context, owner, spec.project, files)
        if book is None or (speakers and not speakers.is_done_with(book.manuscript.book)):
            book = _import(planner, spec, uploads, files)
        else:
            diagnostics.add_json(book.edition.warnings)
        for omission in book.manuscript.book.left_out:
            if omission["kind"] == "skipped":
                diagnostics.warn("skipped in the project, so not spoken.", omission["row"])
        yield book


def open_stored(context: Context, owner: str, project_id: str, files: ExitStack) -> OpenBook | None:
    """Return None if the project's manuscript has not been read."""
    with context.db.snapshot() as db:
        project = get_project(db, owner, project_id, with_options=False)
        if project.edition_id is None:
            return None
        edition = get_edition(db, project.edition_id)
        book, chapters = to_book(context, owner, edition), list_chapters(db, project)
        manuscript = StoredManuscript(book, edition.id, chapters, packed_lines(db, project))
    job_ids = {chapter.job_id for chapter in chapters if chapter.job_id}
    return OpenBook(project.id, files.enter_context(manuscript), edition, project.revision, job_ids)


def _import(planner: Planner, spec: BookSpec, uploads: Uploads, files: ExitStack) -> OpenBook:
    context, owner, own = planner.context, planner.owner, Diagnostics()
    earlier = stored_cast(context.db, owner, spec.project) if spec.project else None
    with read_book(spec, uploads, own, planner.speakers, earlier) as read:
        planner.diagnostics.add_all(own)
        if spec.project is None:
            draft = files.enter_context(Draft(revision=1))
            draft.add_manuscript(read)
        else:
            draft = _merged(context, owner, spec.project, read, files)
            if read.book.cast:
                guess_around_edits(draft.lines, read.book.cast)
    if conflicts := len(draft.conflicts):
        planner.diagnostics.attend(
            "edit_conflict",
            f"The project has {counted(conflicts, 'conflict')}, where an edit was overruled. "
            f"See `rhapsode projects show {spec.project}`.",
        )
    edition = new_edition(owner, read.book, own)
    manuscript = StoredManuscript(read.book, edition.id, draft.chapters, draft.lines)
    project_id = spec.project or new_id("project")
    return OpenBook(project_id, files.enter_context(manuscript), edition, draft.revision, (), draft)


def _merged(
    context: Context, owner: str, project_id: str, read: Manuscript, files: ExitStack
) -> Draft:
    with closing(Spool[StoredLine]()) as old_lines:
        with context.db.snapshot() as snapshot:
            project = get_project(snapshot, owner, project_id, with_options=False)
            merged = files.enter_context(Draft(project.revision + 1))
            old = _copy_edition(snapshot, project, old_lines, merged)
            if read.is_table and project.edition_id:
                old_book = to_book(context, owner, get_edition(snapshot, project.edition_id))
                read.book = with_details_of(old_book, read.book)
        if not old.chapters:
            merged.add_manuscript(read)
            return merged
        with Draft(merged.revision) as new:
            new.add_manuscript(read)
            merge_editions(old, new, merged, read.is_table)
    return merged


def _copy_edition(
    snapshot: Database, project: Project, lines: Spool[StoredLine], merged: Draft
) -> OldEdition:
    for line in all_lines(snapshot, project):
        lines.append(line)
    for conflict in all_conflicts(snapshot, project):
        merged.conflicts.append(conflict)
    return OldEdition(list_chapters(snapshot, project), lines)
