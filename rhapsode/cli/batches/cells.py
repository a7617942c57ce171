"""Reads a manifest's cell as the value of an option, going by how that option is declared."""

import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from books.manuscripts.tables.columns import quote_cell
from books.manuscripts.tables.rows import parse_speed
from books.manuscripts.titles import fold_case, match_key
from rhapsode.cli.options import types_in
from rhapsode.client import is_url
from rhapsode_schema.fields import from_json_text
from rhapsode_schema.options import flag_of, takes_files
from rhapsode_schema.text import clean

# Spreadsheets save TRUE and FALSE in the language of their user.
_YES = "yes y true t on 1 x ✓ ✔ ja oui sí si sim wahr vrai verdadero vero verdadeiro waar"
_NO = "no n false f off 0 nein non não nee falsch faux falso onwaar"
_TRUTHS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
_BETWEEN_ITEMS = re.compile(r"[;\r\n]")

FileFinder = Callable[[str], Path]


def read_cell(name: str, field: FieldInfo, cell: str, find_file: FileFinder) -> Any:
    """Return what the option's flag would give, or raise a `ValueError` that says what is wrong."""
    flag, types = flag_of(field), list(types_in(field.annotation))
    if takes_files(field.annotation):
        if flag.takes_urls and is_url(cell):
            return cell
        return [find_file(each) for each in _items(cell)] if flag.is_repeatable else find_file(cell)
    try:
        if bool in types:
            return _truth(cell)
        if field.default in ([], {}):
            return _pairs(cell, split_at_first=name == "column")
        if choices := [each for each in types if isinstance(each, str | int)]:
            return _choice(cell, choices)
        if name == "speed":
            return parse_speed(clean(cell))
        if float in types or int in types:
            return _number(cell, is_whole=float not in types)
    except ValueError as error:
        raise ValueError(f"{quote_cell(cell)} {error}") from error
    return ",".join(_items(cell)) if flag.is_comma_list else cell


def file_finder(folder: Path) -> FileFinder:
    """Find files as Windows and macOS do, so that a manifest written there works everywhere."""

    @cache
    def names_in(parent: Path) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for path in parent.iterdir() if os.path.isdir(parent) else ():  # noqa: PTH112
            names.setdefault(fold_case(path.name), []).append(path.name)
        return names

    def find(cell: str) -> Path:
        # Windows puts quotes around a path that it copies.
        path = written = folder / cell.strip('"').replace("\\", "/")
        # Unlike those of `Path`, these functions answer for a name that is too long.
        if not os.path.exists(path):  # noqa: PTH110
            path = Path()
            for part in written.parts:
                alike = names_in(path).get(fold_case(part), [])
                path /= alike[0] if len(alike) == 1 else part
        if not os.path.isfile(path):  # noqa: PTH113
            raise ValueError(
                f"There is no file {str(written)[-300:]!r}. "
                "Write its path from the manifest's folder, with its extension."
            )
        return path

    return find


def _items(cell: str) -> list[str]:
    return [item.strip() for item in _BETWEEN_ITEMS.split(cell) if item.strip()]


def _truth(cell: str) -> bool:
    if (truth := _TRUTHS.get(fold_case(clean(cell)))) is None:
        raise ValueError("is neither yes nor no. Write one of them.")
    return truth


def _choice(cell: str, choices: list[Any]) -> Any:
    for choice in choices:
        if match_key(str(choice)).replace("_", "") == match_key(cell).replace("_", ""):
            return choice
    raise ValueError(f"is not known. Write one of: {', '.join(map(str, choices))}.")


def _number(cell: str, *, is_whole: bool) -> float:
    text = fold_case(clean(cell[:60])).replace("−", "-")
    if re.fullmatch(r"[+-]?[1-9]\d{0,2}([,. ]\d{3})+", text):
        raise ValueError("could be read in two ways. Write it with no separator of thousands.")
    match = re.fullmatch(r"([+-]?\d{1,30})(?:[.,](\d+))?", text)
    if match is None or (is_whole and int(match[2] or 0)):
        raise ValueError(f"is not a {'whole ' * is_whole}number. Write one in digits.")
    return int(match[1]) if is_whole else float(text.replace(",", "."))


def _pairs(cell: str, *, split_at_first: bool) -> dict[str, Any]:
    if cell.startswith("{"):
        try:
            parsed: Any = from_json_text(cell)
        except ValueError as error:
            raise ValueError('is not a JSON object, such as {"name": "value"}.') from error
        return dict(parsed)
    pairs: dict[str, Any] = {}
    for item in _items(cell):
        # Several in one item were typed with commas between them.
        several = item.split(",")
        for entry in several if all("=" in each for each in several) else [item]:
            name, _, value = entry.partition("=") if split_at_first else entry.rpartition("=")
            name, value = name.strip(), value.strip()
            if not (name and value) or (item.count("=") > 1 and "," in entry):
                raise ValueError("is not NAME=VALUE. Put a semicolon between several.")
            if pairs.setdefault(name, value) != value:
                raise ValueError(f"gives {name!r} twice. Keep one.")
    return pairs
