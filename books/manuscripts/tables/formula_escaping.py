"""Stops a spreadsheet from taking a cell for a formula, by putting an apostrophe before it."""

import re

_ERROR = r"#(?:N/A|NAME\?|(?:VALUE|REF|DIV/0|NUM|NULL|SPILL|CALC|ERROR)!)"
# Existing apostrophes are escaped too, so that unescaping removes exactly one.
_NEEDS_ESCAPE = re.compile(rf"'*(?:\s*[=+\-@＝＋－＠]|[\t\r]|{_ERROR}$)")


def escape_formula(cell: str) -> str:
    return f"'{cell}" if _NEEDS_ESCAPE.match(cell) else cell


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _NEEDS_ESCAPE.match(cell) else cell


def is_spreadsheet_error(cell: str) -> bool:
    return cell.startswith("#") and re.fullmatch(_ERROR, cell) is not None
