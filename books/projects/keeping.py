"""Stores what a request changes in its project: the manuscript, the options and the last render."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from books.context import Context
from books.manuscripts.transforms import parse_ranges
from books.projects.opening import OpenBook
from books.projects.options import changed_options, kept_options, save_options
from books.spec import BookSpec, InProject
from books.uploads import Uploads
from store.database import Database, Transaction, new_id
from store.errors import ProjectChangedError
from store.jobs.background import waiting_specs
from store.projects.editions import drafting_edition
from store.projects.projects import get_project, lock_project
from store.projects.saving import NewEdition, ProjectWriter, create_project

ATTEMPTS = 3

T = TypeVar("T")


@dataclass(frozen=True)
class Keeper:
    """Its methods are called in a transaction that has locked `gc` out."""

    context: Context
    owner: str
    spec: BookSpec
    uploads: Uploads
    book: OpenBook
    edition: NewEdition | None

    def save_with_job(self, tx: Transaction, job_id: str) -> None:
        writer = self._save(tx)
        numbers = parse_ranges(self.spec.chapters) if self.spec.chapters else None
        writer.mark_rendered(job_id, self.book.edition.id, self.book.revision, numbers)
        is_current = self.edition or writer.project.edition_id == self.book.edition.id
        writer.finish(needs_render=not is_current or writer.options != kept_options(self.spec))

    def save_without_job(self, tx: Transaction) -> None:
        self._save(tx).finish(needs_render=True, is_edit=True)

    def store_cover(self, *, only_lost: bool) -> None:
        blobs, name = self.context.blobs, self.book.edition.cover_blob
        cover = self.book.manuscript.book.cover
        if self.edition and name and cover and not (only_lost and blobs.size(name) is not None):
            blobs.put(name, io.BytesIO(cover.content))

    def _save(self, tx: Transaction) -> ProjectWriter:
        if self.spec.project is None:
            _create(tx, self.book.project_id, self.owner, self.spec)
        writer = ProjectWriter(tx, self.owner, self.book.project_id)
        if self.edition is not None:
            is_read_again = "file" not in changed_options(self.spec)
            if is_read_again and writer.options["file"]["sha256"] != self.spec.file.sha256:
                raise ProjectChangedError
            writer.switch_edition(self.edition)
            self.store_cover(only_lost=True)
        if changed_options(self.spec):
            save_options(writer, self.spec, self.uploads)
        return writer


@contextmanager
def keeping(
    context: Context, owner: str, spec: BookSpec, uploads: Uploads, book: OpenBook
) -> Iterator[Keeper]:
    """Store the files and a draft of the lines. The keeper then makes them the project's."""
    draft, edition = book.draft, None
    with (
        drafting_edition(context.db, book.edition, draft.chapters, draft.lines, draft.conflicts)
        if draft
        else nullcontext()
    ) as make_current:
        if draft and make_current:
            title = book.manuscript.book.title or spec.name
            counts = (draft.line_count, len(draft.conflicts), draft.last_row)
            edition = NewEdition(book.edition.id, book.revision - 1, title, *counts, make_current)
        keeper = Keeper(context, owner, spec, uploads, book, edition)
        uploads.store(spec, only_lost="file" not in changed_options(spec))
        keeper.store_cover(only_lost=False)
        yield keeper


def project_to_plan_in(
    db: Database, owner: str, spec: BookSpec, uploads: Uploads
) -> tuple[BookSpec, Callable[[Transaction], object]]:
    """Give a book that is planned later its project at once.

    Return the spec to plan, and the step that makes or checks the project as the job is accepted.
    """
    if spec.project is not None:
        assert spec.in_project is not None
        sent = [
            *waiting_specs(db, owner, spec.project),
            get_project(db, owner, spec.project).options,
        ]
        earlier_files = [each["file"]["sha256"] for each in sent]
        known = spec.in_project.model_copy(update={"earlier_files": earlier_files})
        check = partial(lock_project, owner=owner, project_id=spec.project)
        return spec.model_copy(update={"in_project": known}), check
    project_id = new_id("project")

    def start(tx: Transaction) -> None:
        _create(tx, project_id, owner, spec)
        writer = ProjectWriter(tx, owner, project_id)
        save_options(writer, spec, uploads)
        writer.finish(needs_render=True)

    in_project = InProject(changed=[], review_name=spec.book_name, review_title=None)
    return spec.model_copy(update={"project": project_id, "in_project": in_project}), start


def again_if_edited(work: Callable[[], T]) -> T:
    """Start again if someone edits the project while a new manuscript is being merged into it."""
    for _ in range(ATTEMPTS - 1):
        try:
            return work()
        except ProjectChangedError:
            continue
    return work()


def _create(tx: Transaction, project_id: str, owner: str, spec: BookSpec) -> None:
    create_project(tx, project_id, owner, title=spec.name, review_name=spec.book_name)
