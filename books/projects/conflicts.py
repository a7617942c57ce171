"""Describes an edit that was overruled, so that a person can look at it and make it again."""

from rhapsode_schema.projects import LineSettings
from store.database import new_id
from store.projects.records import Conflict, Fields, StoredLine

# The API names these fields as the CSV's columns do.
STORED_NAMES = {"pause": "pause_seconds"}
_SHOWN = {STORED_NAMES.get(name, name): name for name in ("text", *LineSettings.model_fields)}
_MESSAGES = {
    "changed": "The new manuscript changed what had been edited here, and its version is used.",
    "removed": "The new manuscript no longer has this line, which had been edited.",
    "overwritten": "Someone else's edit was replaced by a request that named no version.",
}


def shown_fields(values: Fields) -> Fields:
    """Return those of a line's stored fields that a person can edit, under the API's names."""
    return {_SHOWN[name]: value for name, value in values.items() if name in _SHOWN}


def overruled(
    kind: str, old: StoredLine, chapter_title: str, lost: Fields, new: StoredLine | None
) -> Conflict:
    now = {} if new is None else new.values | {"skipped": new.is_skipped}
    content = {
        "kind": kind,
        "message": _MESSAGES[kind],
        "line": old.id,
        "chapter": chapter_title,
        "text": old.text,
        "edit": shown_fields(lost),
        "replacement": new and shown_fields({name: now.get(name) for name in lost}),
    }
    return Conflict(new_id("conflict"), content)
