"""Derives the New job form from the options' one declaration, so a new option appears by itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, get_args

from fastapi import UploadFile
from pydantic import BaseModel

from rhapsode_schema.options import flag_of
from rhapsode_schema.responses import BookDetails
from service.api.requests import BookRequest, SpeechRequest

Kind = Literal["book", "text"]
Control = Literal["text", "lines", "number", "checkbox", "select", "file"]

MAIN, DETAILS, MORE = "", "Book details", "More options"
# An option that no section names goes under `MORE`.
SECTIONS = {
    MAIN: (
        "voice", "format", "response_format", "master", "speed", "full_cast", "credits", "sample",
        "subtitles", "speak_titles", "proof",
    ),
    DETAILS: (*BookDetails.model_fields, "cover"),
    "Cast and pronunciation": ("dialogue_voice", "cast_file", "lexicon", "stored_lexicon"),
    "Reading the manuscript": ("chapters", "keep", "column", "sheet", "encoding"),
}  # fmt: skip
# The template has its own controls for these.
OWN_CONTROLS = ("file", "input", "cast")
OF_A_DRY_RUN = ("dry_run", "phonemes", "names")
# A command works these out, but a page has to ask.
ASKED_FOR = ("response_format", "clips")
IN_EDITOR = ("chapters", "stored_lexicon")
LABELS = {
    "isbn": "ISBN",
    "master": "Mastering",
    "response_format": "Format",
    "proof": "Proof-listening",
    "ref_audio": "Clip to clone",
    "ref_text": "The clip's words",
    "ref_language": "The clip's language",
    "extra_params": "Engine parameters, as JSON",
    "metadata": "Metadata, as JSON",
    "webhook_url": "Webhook URL",
    "book": "Book name",
    "column": "Columns",
    "project": "New version of the project",
    "stored_lexicon": "Stored lexicons",
}
# The options' own descriptions of these are about the API or the command line.
HINTS = {
    "format": "By default WAV, or MP3 when mastered for ACX.",
    "master": "Sets the loudness, peaks and silences. By default, the audio is not mastered.",
    "chapters": "Only these chapters, such as 3-5 or 1,4,7.",
    "stored_lexicon": "Their names, with commas between. Of several, the later wins.",
    "ref_audio": "About ten seconds of the voice to clone, for this job only.",
    "extra_params": 'The engine\'s own, such as {"effort": "quick"}.',
    "project": "The id of a project, to make this file its new version and keep its edits. "
    "By default, the book becomes a new project.",
    "clips": "The clips that a table's column ref_audio names.",
}
CHOICE_LABELS = {
    "acx": "ACX's technical limits",
    "podcast": "Podcast loudness",
    "mulaw": "Telephone WAV, µ-law",
    "alaw": "Telephone WAV, A-law",
    "epub": "Read-along EPUB",
}
LONG_TEXT_CHARACTERS = 2000


@dataclass(frozen=True)
class FormField:
    name: str
    label: str
    hint: str
    control: Control
    choices: dict[str, str]
    lowest: float | None
    highest: float | None
    is_whole: bool
    is_multiple: bool


@cache
def form_sections(kind: Kind) -> dict[str, list[FormField]]:
    request = BookRequest if kind == "book" else SpeechRequest
    left = {field.name: field for field in _fields_of(request)}
    sections = {
        title: [left.pop(name) for name in names if name in left]
        for title, names in SECTIONS.items()
        if kind == "book" or title == MAIN
    }
    return sections | {MORE: list(left.values())}


def project_settings() -> list[FormField]:
    """Return the options that the editor offers, which need no upload and no new reading."""
    sections = form_sections("book")
    offered = [*sections[MAIN], *sections[DETAILS]]
    others = [each for fields in sections.values() for each in fields if each.name in IN_EDITOR]
    return [
        each for each in [*offered, *others] if each.control != "file" and each.name != "full_cast"
    ]


def option_labels() -> dict[str, str]:
    """Return what the form calls each option, by the option's flag on the command line."""
    return {f"--{name.replace('_', '-')}": _label(name) for name in BookRequest.model_fields}


def _label(name: str) -> str:
    return LABELS.get(name, name.replace("_", " ").capitalize())


def _fields_of(request: type[BaseModel]) -> Iterator[FormField]:
    properties = request.model_json_schema()["properties"]
    for name, field in request.model_fields.items():
        is_worked_out = flag_of(field).is_hidden and name not in ASKED_FOR
        if is_worked_out or name in (*OWN_CONTROLS, *OF_A_DRY_RUN):
            continue
        forms = properties[name].get("anyOf", [properties[name]])
        choices = _choices(forms)
        yield FormField(
            name=name,
            label=_label(name),
            hint=HINTS.get(name, field.description or ""),
            control="file" if _is_upload(field.annotation) else _control(forms, choices),
            choices=choices,
            lowest=forms[0].get("minimum"),
            highest=forms[0].get("maximum"),
            is_whole=forms[0].get("type") == "integer",
            is_multiple=flag_of(field).is_repeatable or field.default == [],
        )


def _is_upload(annotation: Any) -> bool:
    return annotation is UploadFile or any(map(_is_upload, get_args(annotation)))


def _choices(forms: list[dict[str, Any]]) -> dict[str, str]:
    if [form.get("type") for form in forms] == ["boolean", "null"]:
        return {"true": "Yes", "false": "No"}
    values = [str(value) for form in forms for value in form.get("enum", ())]
    return {value: CHOICE_LABELS.get(value, value.upper()) for value in values}


def _control(forms: list[dict[str, Any]], choices: dict[str, str]) -> Control:
    kind = forms[0].get("type")
    if choices:
        return "select"
    if kind == "boolean":
        return "checkbox"
    if kind in ("integer", "number"):
        return "number"
    is_long = forms[0].get("maxLength", 0) > LONG_TEXT_CHARACTERS
    return "lines" if kind == "array" or is_long else "text"
