"""Combines the options of a request with those that its project was last given."""

from collections.abc import Collection, Mapping
from typing import Any

from books.errors import InvalidRequestError
from books.spec import BookSpec, InProject, check_spec
from books.uploads import Uploads
from store.errors import ConflictError
from store.projects.records import Fields, Project
from store.projects.saving import ProjectWriter

# These describe one request, so a project does not keep them.
NOT_KEPT = {"batch", "batch_entry", "background", "project", "in_project"}
# These describe one file, so another file does not inherit them.
_OF_THE_FILE = ("column", "sheet", "encoding")
# A change to any of these has the manuscript read again.
READING = {"file", "keep", *_OF_THE_FILE}
# Each of these replaces the options that it would contradict.
_REPLACES = {"voice": ("ref_audio", "ref_text", "ref_language"), "ref_audio": ("voice",)}

_DEFAULTS = {name: field.default for name, field in BookSpec.model_fields.items()}


def kept_options(spec: BookSpec) -> Fields:
    return spec.model_dump(mode="json", exclude_defaults=True, exclude=NOT_KEPT)


def given_options(spec: BookSpec, sent: Collection[str]) -> dict[str, Any]:
    """A form's blank is no choice, but an option that it switches off is one."""
    return {
        name: value
        for name, value in spec
        if value != _DEFAULTS[name] or (value is False and name in sent)
    }


def with_projects_options(project: Project, given: Mapping[str, Any]) -> BookSpec:
    """Return the project's last spec with these checked values. None restores a default."""
    last = BookSpec.model_validate(project.options)
    dropped = [name for name, value in given.items() if value is None]
    if given.get("file", last.file) != last.file:
        dropped += _OF_THE_FILE
    for name, others in _REPLACES.items():
        if given.get(name) not in (None, getattr(last, name)):
            # The old transcript or model would not fit another voice.
            dropped += [*others, "ref_text", "ref_language", "model"]
    changes = {name: _DEFAULTS[name] for name in dropped}
    changes |= {name: value for name, value in given.items() if value is not None}
    # A file that is sent again is read again, which repairs whatever storage has lost.
    changed = [n for n, value in changes.items() if n == "file" or value != getattr(last, n)]
    in_project = InProject(
        changed=sorted(set(changed) - NOT_KEPT),
        review_name=project.review_name,
        review_title=project.review_title,
    )
    spec = last.model_copy(update=changes | {"project": project.id, "in_project": in_project})
    check_spec(spec)
    return spec


def with_current_manuscript(project: Project, spec: BookSpec) -> BookSpec:
    """Keep a request that has waited from bringing back a manuscript that has been replaced."""
    last, changed = BookSpec.model_validate(project.options), changed_options(spec)
    if last.file.sha256 == spec.file.sha256:
        return spec
    if "file" not in changed:
        return spec.model_copy(update={n: getattr(last, n) for n in {*READING, "clips"} - changed})
    earlier_files = spec.in_project.earlier_files if spec.in_project else None
    if earlier_files is not None and last.file.sha256 not in earlier_files:
        raise ConflictError(
            "manuscript_replaced",
            f"The project has been given a newer manuscript, {last.file.filename!r}, since this "
            "one was sent. Render the project, or send this file again to go back to it.",
        )
    return spec


def changed_options(spec: BookSpec) -> set[str]:
    """Return the names of the options that its project is to take from this spec."""
    return set(kept_options(spec) if spec.in_project is None else spec.in_project.changed)


def save_options(writer: ProjectWriter, spec: BookSpec, uploads: Uploads) -> None:
    """Save only the options that the request changed, so that nobody else's change is undone."""
    changed = changed_options(spec)
    options = {name: value for name, value in writer.options.items() if name not in changed}
    options |= {name: value for name, value in kept_options(spec).items() if name in changed}
    # They are saved as a render will read them, or no render would ever count as having them.
    parsed = BookSpec.model_validate(options)
    options, blobs = kept_options(parsed), uploads.store(parsed, only_lost=True)
    if options != writer.options:
        writer.set_options(options, blobs)


def refuse_reading_options(spec: BookSpec) -> None:
    if names := sorted(changed_options(spec) & READING):
        raise InvalidRequestError(
            f"{names[0]} changes how the manuscript is read. Send it with the manuscript, or with "
            "a render.",
            param=names[0],
        )
