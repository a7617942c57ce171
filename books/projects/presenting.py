"""Turns a project's stored chapters and lines into the API's responses."""

from books.projects.conflicts import shown_fields
from rhapsode_schema import projects as schema
from store.projects.records import StoredChapter, StoredLine


def show_chapter(chapter: StoredChapter) -> schema.ProjectChapter:
    return schema.ProjectChapter(
        id=chapter.id,
        number=chapter.number,
        title=chapter.title,
        line_count=chapter.line_count,
        version=chapter.version,
        changed=chapter.version > chapter.rendered_revision,
        job=chapter.job_id,
    )


def show_line(line: StoredLine, chapter: StoredChapter) -> schema.ProjectLine:
    values, original_text = line.values, (line.original or {}).get("text")
    settings = dict.fromkeys(schema.LineSettings.model_fields) | shown_fields(values)
    return schema.ProjectLine(
        **settings | {"skipped": line.is_skipped},
        id=line.id,
        chapter=chapter.title,
        chapter_id=chapter.id,
        chapter_number=chapter.number,
        row=line.row,
        speaker_confidence=values.get("confidence"),
        edited=list(shown_fields(line.edits)),
        original_text=None if original_text == line.text else original_text,
        version=line.version,
        changed=line.version > chapter.rendered_revision,
    )
