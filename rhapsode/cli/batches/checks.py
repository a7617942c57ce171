"""Checks every listed book's options before any is sent, and gives each book its identity."""

import os
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from books.errors import InvalidRequestError
from books.manuscripts.reader import ReadOptions
from books.manuscripts.transforms import parse_ranges
from books.spec import BookSpec, check_spec, request_digest
from books.stored_lexicons import stored_lexicon_names
from books.uploads import StoredFile
from models.keys import digest
from models.text.script import Diagnostics
from rhapsode.cli.batches.manifest import OPTIONS, Listed
from rhapsode.cli.manuscripts import named_clips
from rhapsode.client import Client, sha256_of
from rhapsode.errors import ApiError
from rhapsode_schema.options import ReadingOptions, takes_files
from rhapsode_schema.text import clean

# Only the service can tell whether these are right.
_DEPEND_ON_THE_VOICE = ("speed", "language", "instructions", "extra_params")
_VOICE_OPTIONS = (
    "model",
    "voice",
    "cast",
    "dialogue_voice",
    "stored_lexicon",
    *_DEPEND_ON_THE_VOICE,
)
_UNSET_READING: dict[str, Any] = dict.fromkeys(ReadingOptions.model_fields) | {"column": {}}


@dataclass(frozen=True)
class Book:
    row: int | None
    file: Path
    options: dict[str, Any]
    title: str
    name: str  # It stays the same when the book's file or options are changed.
    fingerprint: str  # It changes when they are.


def check_books(listed: Sequence[Listed], folder: Path, diagnostics: Diagnostics) -> list[Book]:
    """Return the books whose options are valid. `folder` is where their names start from."""
    books: list[Book] = []
    uses: Counter[str] = Counter()
    first_rows: dict[tuple[str, str], int | None] = {}
    stored = cache(_stored)
    for each in listed:
        try:
            spec = _check_options(each, stored, diagnostics)
            if spec is None or each.file is None:
                continue
            clips = named_clips(each.file, _UNSET_READING | each.options)
            hashes = {name: stored(clip).sha256 for name, clip in clips.items()}
        except OSError as error:
            diagnostics.error(each.row, None, f"Cannot read {error.filename}: {error.strerror}.")
            continue
        path = clean(os.fsencode(os.path.relpath(each.file, folder)).decode(errors="replace"))
        fingerprint = digest([request_digest(spec), hashes])
        if (first := first_rows.setdefault((path, fingerprint), each.row)) != each.row:
            diagnostics.warn(f"the same as row {first}, so this book is sent twice.", each.row)
        uses[path] += 1
        name = path if uses[path] == 1 else f"{path} ({uses[path]})"
        # A text is shown as the service will understand it, such as a date in its standard form.
        texts = {k: getattr(spec, k) for k, v in each.options.items() if isinstance(v, str)}
        options = each.options | texts | {"clips": clips}
        title = spec.title or spec.name or "Untitled"
        books.append(Book(each.row, each.file, options, title, name, fingerprint))
    return books


def check_voices(client: Client, listed: Sequence[Listed], diagnostics: Diagnostics) -> None:
    """Have the service check each distinct choice of voice, with a dry run of one sentence."""
    refusals: dict[str, ApiError | None] = {}
    known = {(error.row, error.column) for error in diagnostics.errors}
    with tempfile.TemporaryDirectory() as scratch:
        sample = Path(scratch) / "sample.csv"
        sample.write_text("text\nHello.\n")
        for each in listed:
            if "ref_audio" in each.options or (each.row, "ref_audio") in known:
                continue  # The clip would have to be sent.
            names = (name for name in _VOICE_OPTIONS if (each.row, name) not in known)
            choice = {name: each.options[name] for name in names if name in each.options}
            if (key := digest(choice)) not in refusals:
                refusals[key] = _refusal(client, sample, choice)
            if refusal := refusals[key]:
                diagnostics.error(each.row, refusal.error.param, refusal.error.message)


def with_stored_lexicons(client: Client, books: Sequence[Book]) -> list[Book]:
    """Make a book count as changed when a stored lexicon that it uses has changed."""

    @cache
    def digest_of(name: str) -> str | None:
        try:
            return digest(client.lexicon(name).model_dump(mode="json")["entries"])
        except ApiError as error:
            if error.status != 404:
                raise
            return None  # The book's job then fails, and says why.

    def fingerprint_of(book: Book) -> str:
        names = stored_lexicon_names(book.options.get("stored_lexicon"))
        return digest([book.fingerprint, *map(digest_of, names)]) if names else book.fingerprint

    return [replace(book, fingerprint=fingerprint_of(book)) for book in books]


def _check_options(
    listed: Listed, stored: Callable[[Path], StoredFile], diagnostics: Diagnostics
) -> BookSpec | None:
    """Make the checks that the service makes before it reads a book."""
    values = {name: _with_files(name, value, stored) for name, value in listed.options.items()}
    file = stored(listed.file) if listed.file else StoredFile("", "", 0)
    try:
        spec = BookSpec.model_validate(values | {"file": file})
        check_spec(spec)
        ReadOptions.of(spec)
        if spec.chapters:
            parse_ranges(spec.chapters)
    except ValidationError as error:
        for found in error.errors():
            text = found["msg"].removeprefix("Value error, ").replace("Input", "It", 1).rstrip(".")
            column = str(found["loc"][0]) if found["loc"] else None
            diagnostics.error(listed.row, column, f"{text[0].upper()}{text[1:]}.")
    except InvalidRequestError as error:
        diagnostics.error(listed.row, error.param, str(error))
    else:
        return spec
    return None


def _refusal(client: Client, sample: Path, choice: Mapping[str, Any]) -> ApiError | None:
    if not choice:
        return None
    try:
        client.preview_book(sample, **choice)
    except ApiError as error:
        if error.status not in (400, 404):
            raise
        # With no voice named, a table's rows may name their own, which the sample cannot know.
        is_sure = "voice" in choice or error.error.param not in _DEPEND_ON_THE_VOICE
        return error if is_sure and error.error.param in choice else None
    return None


def _stored(path: Path) -> StoredFile:
    name = path.name.encode(errors="replace").decode()
    return StoredFile(name, sha256_of(path), path.stat().st_size)


def _with_files(name: str, value: Any, stored: Callable[[Path], StoredFile]) -> Any:
    """Return the option as a request holds it."""
    if isinstance(value, dict) and OPTIONS[name].default == []:
        return [f"{key}={each}" for key, each in value.items()]
    if not takes_files(OPTIONS[name].annotation):
        return value
    if isinstance(value, list):
        return [stored(each) for each in value]
    return stored(value) if isinstance(value, Path) else value
