"""Changes a project's options or manuscript without rendering it, and says what a render costs."""

from collections.abc import Mapping
from functools import partial
from itertools import islice
from typing import Any

from books.context import Context
from books.planning.cost import cost_of
from books.planning.planner import Planner
from books.projects.keeping import again_if_edited, keeping
from books.projects.opening import open_book
from books.projects.options import refuse_reading_options, save_options, with_projects_options
from books.spec import BookSpec
from books.submission import check_destinations, read_and_plan
from books.uploads import Uploads
from rhapsode_schema.projects import LISTED_CONFLICTS, ManuscriptVersion
from store.errors import ConflictError
from store.projects.editions import purge_if_discarded
from store.projects.projects import get_project
from store.projects.saving import ProjectWriter
from store.retention_lock import keep_cache


def change_options(
    context: Context, owner: str, project_id: str, given: Mapping[str, Any], version: int | None
) -> None:
    spec = with_projects_options(get_project(context.db, owner, project_id), given)
    refuse_reading_options(spec)
    check_destinations(context, owner, spec)
    with Uploads(context, owner) as uploads:
        with Planner(context, owner, spec, uploads):
            pass  # Making a planner checks the voices and lexicons.
        with context.db.write() as tx:
            keep_cache(tx)
            writer = ProjectWriter(tx, owner, project_id)
            if version is not None and version != writer.project.options_version:
                raise ConflictError(
                    "options_changed",
                    f"The options have been changed since version {version}, and nothing was "
                    "saved. Read the project again, and send its options_version.",
                )
            save_options(writer, spec, uploads)
            writer.finish(needs_render=True, is_edit=True)


def add_version(
    context: Context, owner: str, spec: BookSpec, uploads: Uploads, *, is_dry_run: bool
) -> str:
    """Merge a new manuscript into its project, and return a `ManuscriptVersion` as JSON."""
    assert spec.project is not None
    check_destinations(context, owner, spec)
    old_edition = get_project(context.db, owner, spec.project, with_options=False).edition_id
    version = again_if_edited(partial(_add_version, context, owner, spec, uploads, is_dry_run))
    if old_edition is not None:
        purge_if_discarded(context.db, old_edition)
    return version.model_dump_json()


def _add_version(
    context: Context, owner: str, spec: BookSpec, uploads: Uploads, is_dry_run: bool
) -> ManuscriptVersion:
    with (
        Planner(context, owner, spec, uploads) as planner,
        open_book(planner, spec, uploads) as book,
    ):
        # Planning finds every error, so that no version is kept that cannot be rendered.
        plan, draft = planner.plan_book(spec, book.manuscript), book.draft
        assert draft is not None
        if not is_dry_run:
            with keeping(context, owner, spec, uploads, book) as keeper, context.db.write() as tx:
                keep_cache(tx)
                keeper.save_without_job(tx)
        changed = (line.version == draft.revision and not line.is_removed for line in draft.lines)
        listed = islice(draft.conflicts, LISTED_CONFLICTS)
        return ManuscriptVersion.model_validate(
            {
                "line_count": draft.line_count,
                "changed_lines": sum(changed),
                "conflict_count": len(draft.conflicts),
                "conflicts": [{"id": each.id, **each.content} for each in listed],
                "cost": cost_of(context, plan),
            }
        )


def estimate(context: Context, owner: str, spec: BookSpec, uploads: Uploads) -> str:
    """Plan a render, store nothing, and return its `RenderCost` as JSON."""
    with Planner(context, owner, spec, uploads) as planner:
        return cost_of(context, read_and_plan(planner, spec, uploads)).model_dump_json()
