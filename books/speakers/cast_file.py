"""Reads and writes a cast file: a table of speakers, aliases, genders, voices and speeds."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import IO

from books.errors import InvalidRequestError
from books.manuscripts.decoding import TABLE_REMEDY, open_text
from books.manuscripts.tables.columns import Header, TableKind, quote_cell
from books.manuscripts.tables.csv_reader import read_plain_csv
from books.manuscripts.tables.formula_escaping import escape_formula, unescape_formula
from books.manuscripts.tables.rows import parse_speed
from books.manuscripts.titles import match_key
from books.speakers.schema import Character, Gender, speaker_key
from configs.limits import MAX_CAST_FILE_BYTES, MAX_CAST_SPEAKERS, MB
from models.text.cleaning import has_words
from models.text.script import Diagnostics
from rhapsode_schema.fields import MAX_NAME_CHARACTERS
from rhapsode_schema.options import MAX_SPEED, MIN_SPEED
from rhapsode_schema.text import clean

FIRST_PERSON_ALIAS = "I"
LISTED_ERRORS = 10

_COLUMNS = {
    "speaker": "speakers character characters character_name name main_name role",
    "aliases": "alias other_names nicknames aka",
    "gender": "sex",
    "voice": "voice_name voice_id",
    "speed": "rate",
    "lines": "quotations count",  # This and the notes are only for people.
}
_CAST = TableKind(
    _COLUMNS | {"notes": "note comment comments"},
    "speaker",
    (),
    header_advice="Begin it with the header speaker,aliases,gender,voice,speed.",
)
_GENDERS: dict[str, Gender | None] = {
    **dict.fromkeys(("female", "f", "woman", "w", "girl", "she", "she_her"), "female"),
    **dict.fromkeys(("male", "m", "man", "boy", "he", "he_him"), "male"),
    **dict.fromkeys(("", "unknown", "u", "x", "other", "neutral", "nonbinary", "non_binary"), None),
    **dict.fromkeys(("they", "they_them", "n", "n_a", "none"), None),
}


def read_cast(file: IO[bytes], diagnostics: Diagnostics) -> list[Character]:
    """Raise `InvalidRequestError`, which names every row that cannot be used."""
    content = file.read(MAX_CAST_FILE_BYTES + 1)
    if len(content) > MAX_CAST_FILE_BYTES:
        raise _invalid(f"It is over {MAX_CAST_FILE_BYTES // MB} MB. Keep only the speakers.")
    if content.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise _invalid("It is a workbook. Save it as CSV.")
    characters: dict[str, tuple[int, Character]] = {}
    errors = []
    for number, cells in _named_rows(content, diagnostics):
        try:
            character = _character(cells)
        except ValueError as error:
            errors.append(f"Row {number}: {error}")
            continue
        row, first = characters.setdefault(speaker_key(character.name), (number, character))
        if row != number and vars(first) | {"name": character.name} != vars(character):
            errors.append(f"Row {number}: row {row} has {character.name!r} too. Keep one.")
        if len(characters) > MAX_CAST_SPEAKERS:
            raise _invalid(f"It has more than {MAX_CAST_SPEAKERS:,} speakers. Keep the main ones.")
    if errors:
        more = f" And {len(errors) - LISTED_ERRORS} more." * (len(errors) > LISTED_ERRORS)
        raise _invalid(" ".join(errors[:LISTED_ERRORS]) + more)
    listed = [character for _, character in characters.values()]
    kept = without_duplicates(listed)
    if merged := sorted(repr(each.name) for each in set(listed) - set(kept)):
        diagnostics.warn(
            f"The cast file has {', '.join(merged[:LISTED_ERRORS])} among the aliases of other "
            "rows, so their own rows are not used. Delete the rows, or the aliases."
        )
    return kept


def without_duplicates(characters: Sequence[Character]) -> list[Character]:
    """Drop each character whose every name is one of another's, who also has other names."""
    names = [{speaker_key(name) for name in (each.name, *each.aliases)} for each in characters]
    return [
        each
        for each, own in zip(characters, names, strict=True)
        if not any(own < other for other in names)
    ]


def write_cast(characters: Iterable[Character], lines: Counter[str]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    for each in characters:
        aliases = "; ".join([*each.aliases, *[FIRST_PERSON_ALIAS] * each.is_narrator])
        if "," in aliases and ";" not in aliases:
            aliases += ";"  # Without a semicolon, its commas would be read as separators.
        cells = each.name, aliases, each.gender, each.voice, str(each.speed or "")
        writer.writerow([*(escape_formula(cell or "") for cell in cells), lines[each.name]])
    return text.getvalue()


def _named_rows(content: bytes, diagnostics: Diagnostics) -> Iterator[tuple[int, dict[str, str]]]:
    own = Diagnostics()
    try:
        text = open_text(io.BytesIO(content), own, remedy=TABLE_REMEDY)
        header, rows = read_plain_csv(text, _CAST, own)
        below = [
            row for row in rows if row.number > header.number and any(map(has_words, row.cells))
        ]
    except InvalidRequestError as error:
        raise _invalid(str(error)) from error
    if own.errors:
        raise _invalid(f"Row {own.errors[0].row}: {own.errors[0].message}")
    diagnostics.include(own, "The cast file")
    _check_header(header, diagnostics)
    for row in below:
        if not (header.is_repeated_by(row) or row.cells == header.labels):
            cells = zip(header.names, row.cells, strict=False)
            named = {name: unescape_formula(cell) for name, cell in cells if name}
            yield row.number, named | {"extra": "".join(row.cells[header.width :])}


def _check_header(header: Header, diagnostics: Diagnostics) -> None:
    for label, name in zip(header.labels, header.names, strict=True):
        if label and name is None:
            diagnostics.warn(f"The cast file's column {quote_cell(label)} is not used.")
        elif name not in (None, "lines", "notes") and header.names.count(name) > 1:
            raise _invalid(f"Two of its columns could be {name!r}. Keep one.")


def _character(cells: Mapping[str, str]) -> Character:
    name, gender, voice, speed, extra = (
        clean(cells.get(column, "")) for column in ("speaker", "gender", "voice", "speed", "extra")
    )
    if extra:
        raise ValueError("it has more cells than the header. Put a list of aliases in quotes.")
    aliases = _aliases(cells.get("aliases", ""))
    if not name or any(len(each) > MAX_NAME_CHARACTERS for each in (name, voice, *aliases)):
        raise ValueError(f"name a speaker, and keep names to {MAX_NAME_CHARACTERS} characters.")
    if match_key(gender) not in _GENDERS:
        raise ValueError(f"{quote_cell(gender)} is not a gender. Write female, male or nothing.")
    return Character(
        name,
        tuple(alias for alias in aliases if alias != FIRST_PERSON_ALIAS),
        _GENDERS[match_key(gender)],
        FIRST_PERSON_ALIAS in aliases,
        voice or None,
        _speed(speed) if speed else None,
    )


def _aliases(cell: str) -> list[str]:
    """Split at semicolons, bars or line ends, or at commas if it has none of those."""
    is_list = re.fullmatch(r"(?s)\s*[\[{](.*)[\]}]\s*", cell)
    cell = is_list[1] if is_list else cell
    parts = map(clean, re.split(r"[;|\n]" if re.search(r"[;|\n]", cell) else ",", cell))
    unquoted = (re.sub(r"""^(['"])(.*)\1$""", r"\2", part) for part in parts)
    return list(dict.fromkeys(filter(None, unquoted)))


def _speed(cell: str) -> float:
    try:
        speed = parse_speed(cell)
    except ValueError as error:
        raise ValueError(f"{quote_cell(cell)} {error}") from error
    if not MIN_SPEED <= speed <= MAX_SPEED:
        raise ValueError(f"speed {speed:g} is out of range. Use {MIN_SPEED:g} to {MAX_SPEED:g}.")
    return speed


def _invalid(problem: str) -> InvalidRequestError:
    return InvalidRequestError(
        f"The cast file cannot be used. {problem}", param="cast_file", code="invalid_cast"
    )
