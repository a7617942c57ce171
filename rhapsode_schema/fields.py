"""The kinds of value that requests hold, each with its checks and limits."""

import json
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from rhapsode_schema.details import as_date, as_isbn, check_credits
from rhapsode_schema.text import as_code, clean

MAX_OBJECT_BYTES = 16_384
MAX_OBJECT_DEPTH = 16
MAX_NAME_CHARACTERS = 200
MAX_NOTE_CHARACTERS = 2000
MAX_DESCRIPTION_CHARACTERS = 4000
MAX_CAST = 1000
MAX_EDITED_CHARACTERS = 100_000
# Room for spaces and escapes, and for a cast.
_JSON_FIELD_CHARACTERS = 16 * MAX_OBJECT_BYTES


def _is_unicode(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(
            f"character {error.start + 1} is half of a surrogate pair. Send valid Unicode"
        ) from error
    return text


def _fits_an_index(text: str) -> str:
    """PostgreSQL limits the keys of an index in bytes, and a character may take four."""
    if len(text.encode()) > MAX_NOTE_CHARACTERS:
        raise ValueError(f"it is longer than {MAX_NOTE_CHARACTERS:,} bytes as UTF-8. Shorten it")
    return text


def _number_as_text(value: object) -> object:
    """A table's column of numbers may spell 3 as 3.0."""
    text = str(value) if type(value) in (int, float) else value
    return re.sub(r"\A([0-9]+)[.,]0\Z", r"\1", text) if isinstance(text, str) else text


def only_one(values: object) -> object:
    """A form gives every such field as a list, and a blank one means that it is unset."""
    return (values[0] or None) if isinstance(values, list) and len(values) == 1 else values


def from_json_text(value: object) -> object:
    """A form has only text, so it sends an object as JSON."""
    if isinstance(value, str) and len(value) > _JSON_FIELD_CHARACTERS:
        raise ValueError(f"it is longer than {_JSON_FIELD_CHARACTERS:,} characters. Shorten it")
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError) as error:
        raise ValueError('it must be a JSON object, such as {"name": "value"}') from error


def _is_small_json(value: dict[str, Any]) -> dict[str, Any]:
    level: list[Any] = [value]
    for _ in range(MAX_OBJECT_DEPTH):
        lists = [each.values() if isinstance(each, dict) else each for each in level]
        level = [item for each in lists for item in each if isinstance(item, dict | list)]
    if level:
        raise ValueError(f"it is nested too deeply. Keep it to {MAX_OBJECT_DEPTH} levels")
    try:
        size = len(json.dumps(value, ensure_ascii=False, allow_nan=False).encode())
    except ValueError as error:
        raise ValueError("it may hold only finite numbers and valid Unicode") from error
    if size > MAX_OBJECT_BYTES:
        raise ValueError(f"it is {size} bytes as JSON. Keep it to {MAX_OBJECT_BYTES}")
    return value


def _parse_pairs(entries: object) -> object:
    """Each entry is NAME=VALUE, or a JSON object of them."""
    pairs: list[object] = []
    for entry in entries if isinstance(entries, list) else [entries]:
        parsed = from_json_text(entry) if str(entry).startswith("{") else None
        pairs += [f"{k}={v}" for k, v in parsed.items()] if isinstance(parsed, dict) else [entry]
        if len(pairs) > MAX_CAST:
            raise ValueError(f"it has more than {MAX_CAST:,} entries. Use the column `voice`")
    return pairs


Text = Annotated[str, AfterValidator(_is_unicode)]
Name = Annotated[str, Field(max_length=MAX_NAME_CHARACTERS), AfterValidator(clean)]
Language = Annotated[Name, AfterValidator(as_code)]
JsonObject = Annotated[
    dict[str, Any], BeforeValidator(from_json_text), AfterValidator(_is_small_json)
]
Priority = Annotated[
    int, Field(ge=-100, le=100, description="From -100 to 100. Higher goes first among your jobs.")
]
ShortText = Annotated[str, Field(max_length=MAX_NOTE_CHARACTERS)]
Note = Annotated[ShortText, AfterValidator(clean)]
EntryName = Annotated[Note, AfterValidator(_fits_an_index)]
Description = Annotated[str, Field(max_length=MAX_DESCRIPTION_CHARACTERS), AfterValidator(clean)]
Figure = Annotated[Name, BeforeValidator(_number_as_text)]
Isbn = Annotated[Figure, AfterValidator(as_isbn)]
Date = Annotated[Figure, AfterValidator(as_date)]
Credits = Annotated[ShortText, AfterValidator(_is_unicode), AfterValidator(check_credits)]

Pairs = Annotated[list[ShortText], Field(max_length=MAX_CAST), BeforeValidator(_parse_pairs)]


class Request(BaseModel, frozen=True, extra="forbid"):
    @model_validator(mode="before")
    @classmethod
    def _null_means_unset(cls, values: object) -> object:
        if not isinstance(values, dict):
            return values
        return {
            name: value
            for name, value in values.items()
            if value not in (None, "", [""]) or (name, value) == ("input", "")
        }
