"""Caches what planning found in each chapter of a project."""

from typing import Any

from sqlalchemy import select

from store.database import Database, upsert
from store.projects.projects import lock_project
from store.projects.records import Project
from store.tables import chapter_surveys


def load_surveys(db: Database, project_id: str) -> dict[str, tuple[str, Any]]:
    """Return each survey's key and content, by its chapter's id."""
    query = select(*chapter_surveys.c["chapter_id", "key", "content"])
    with db.read() as tx:
        rows = tx.execute(query.filter_by(project_id=project_id))
        return {chapter_id: (key, content) for chapter_id, key, content in rows}


def save_survey(db: Database, project: Project, chapter_id: str, key: str, content: Any) -> None:
    row = {"project_id": project.id, "chapter_id": chapter_id, "key": key, "content": content}
    with db.write() as tx:
        lock_project(tx, project.owner, project.id)
        upsert(tx, chapter_surveys, row)
