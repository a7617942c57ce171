"""Keeps a cell text in a spreadsheet, by the apostrophe that spreadsheets use for it."""

import re

_ERROR = r"#(?:N/A|NAME\?|(?:VALUE|REF|DIV/0|NUM|NULL|SPILL|CALC|ERROR)!)"
# Apostrophes that were there already count too, so that unguarding undoes exactly one guard.
_NEEDS_GUARD = re.compile(rf"'*(?:\s*[=+\-@＝＋－＠]|[\t\r]|{_ERROR}$)")


def guard(cell: str) -> str:
    return f"'{cell}" if _NEEDS_GUARD.match(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NEEDS_GUARD.match(cell) else cell


def is_error(cell: str) -> bool:
    """What is left of a line such as `-Yes` once a spreadsheet has tried to work it out."""
    return cell.startswith("#") and re.fullmatch(_ERROR, cell) is not None
