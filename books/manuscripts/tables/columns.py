"""Finds a table's header, and what each of its columns is for."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from books.errors import InvalidRequestError, invalid_manuscript
from books.manuscripts.titles import fold_case, match_key
from configs.limits import MAX_COLUMNS
from models.text.script import Diagnostics, ScriptError
from rhapsode_schema.text import clean

HEADER_WITHIN_ROWS = 50
SHOWN_CHARACTERS = 40

# Each column is listed with its synonyms.
COLUMNS = {
    "id": "line_id row_id file filename file_name key",
    "chapter": "chapters chapter_title chapter_name section",
    "speaker": "speakers speaker_name character characters character_name role",
    "text": "dialogue dialog sentence transcript transcription narration utterance paragraph "
    "line_text dialogue_text",
    "voice": "voice_name voice_id",
    "model": "engine",
    "speed": "rate",
    "language": "lang",
    "instructions": "instruction instruct",
    "seed": "",
    "pause": "pause_after pause_s pause_sec pause_secs pause_seconds pause_ms pause_after_ms",
    "ref_audio": "reference_audio",
    "ref_text": "reference_text",
    "confidence": "",
    "guess": "",
    "boundary": "",
}
# These hold the text only if nothing else does: `line` is as often a line's number.
_MAYBE_TEXT = ("line", "lines", "script", "content", "input")


@dataclass(frozen=True)
class TableKind:
    """The columns that a kind of table may have, and the advice for one that cannot be read."""

    columns: Mapping[str, str]  # Each is listed with its synonyms.
    required: str
    maybe_required: Sequence[str]  # These labels name the required column if no other does.
    header_advice: str
    sheets_advice: str = ""  # Only a kind that may be a workbook needs it.

    @cached_property
    def synonyms(self) -> dict[str, str]:
        return {other: name for name, others in self.columns.items() for other in others.split()}


SCRIPT = TableKind(
    COLUMNS,
    "text",
    _MAYBE_TEXT,
    header_advice="Begin it with a header such as chapter,speaker,text, or point to the text with "
    "--column text=NAME (or its number). If it is prose, end its name with .txt or .md.",
    sheets_advice="each hold a script. "
    "Choose one with --sheet, or put them in one sheet with a chapter column.",
)


@dataclass(frozen=True)
class Row:
    number: int
    cells: list[str]
    errors: Mapping[int, str] = field(default_factory=dict)  # The keys are cells' indexes.


@dataclass(frozen=True)
class Header:
    number: int  # It is 0 if the table has no header row.
    labels: list[str]
    names: list[str | None]  # These are its kind's columns, or None for an unused one.
    kind: TableKind = SCRIPT

    @property
    def known_count(self) -> int:
        return len(set(self.names) - {None})

    @property
    def text_at(self) -> int:
        """Return the index of the required column, which in a script is the text."""
        return self.names.index(self.kind.required)

    @cached_property
    def width(self) -> int:
        """Count the columns, without the empty cells that spreadsheets pad a row with."""
        return 1 + max(index for index, label in enumerate(self.labels) if label)

    def label(self, name: str) -> str:
        return match_key(self.labels[self.names.index(name)]) if name in self.names else ""

    def is_repeated_by(self, row: Row) -> bool:
        return (
            self.number > 0
            and self.width > 1
            and len(row.cells) >= self.width
            and all(
                match_key(a) == match_key(b) for a, b in zip(row.cells, self.labels, strict=False)
            )
        )


def find_header(
    rows: Iterable[Row], chosen: Mapping[str, str], kind: TableKind = SCRIPT
) -> Header | None:
    """Pick the row that names the most columns, since a title above it may be `Script`."""
    headers = []
    for row in islice(rows, HEADER_WITHIN_ROWS):
        labels = [clean(cell[:200]) for cell in row.cells[:MAX_COLUMNS]]
        header = Header(row.number, labels, _name_columns(labels, chosen, kind), kind)
        # By numbers alone, any row would pass for a header.
        is_named = not all(map(_position, chosen.values())) or any(
            _match_column(label, kind) for label in labels
        )
        if is_named and {kind.required, *chosen} <= set(header.names):
            headers.append(header)
    required = kind.required
    return max(headers, key=lambda h: (h.known_count, h.label(required) == required), default=None)


def header_by_position(chosen: Mapping[str, str], width: int) -> Header | None:
    """Make a header for a table that has none, if the user has numbered its columns."""
    if "text" not in chosen or not all(map(_position, chosen.values())):
        return None
    width = max(min(width, MAX_COLUMNS), *map(_position, chosen.values()))
    labels = [str(number) for number in range(1, width + 1)]
    return Header(0, labels, _name_columns(labels, chosen, SCRIPT))


def no_header_error(
    first_row: Sequence[str], chosen: Mapping[str, str], kind: TableKind = SCRIPT
) -> InvalidRequestError:
    wanted = " and ".join(map(quote_cell, ({kind.required: kind.required} | dict(chosen)).values()))
    has = ", ".join(quote_cell(cell) for cell in first_row[:12] if cell.strip())
    return invalid_manuscript(
        f"The file has no column named {wanted}. "
        + (f"Its first row holds {has}. " if has else "")
        + kind.header_advice,
        [ScriptError(1, kind.required, "This column is missing.")],
    )


def check_header(header: Header, diagnostics: Diagnostics) -> None:
    for label, name in dict.fromkeys(zip(header.labels, header.names, strict=True)):
        if name is None and header.number == 0:
            diagnostics.warn(
                f"Column {label} is not used. To speak it, give --column text={label}."
            )
        elif name is None and label:
            close = difflib.get_close_matches(match_key(label), COLUMNS.keys() - header.names, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"Known: {', '.join(COLUMNS)}."
            diagnostics.warn(
                f"Column {quote_cell(label)} is not used. {hint} Map one with --column NAME=HEADER."
            )
    for name in COLUMNS:
        duplicates = [
            quote_cell(header.labels[i]) for i, each in enumerate(header.names) if each == name
        ]
        if len(duplicates) > 1:
            diagnostics.error(
                header.number,
                name,
                f"{' and '.join(duplicates[:5])} could each be this column. "
                f"Keep one, or choose with --column {name}=HEADER.",
            )


def quote_cell(cell: str) -> str:
    return repr(cell if len(cell) <= SHOWN_CHARACTERS else cell[:SHOWN_CHARACTERS] + "…")


def _name_columns(
    labels: list[str], chosen: Mapping[str, str], kind: TableKind
) -> list[str | None]:
    """Give each column to the labels that match it best."""
    keys = [match_key(label) or label for label in labels]
    names: list[str | None] = [None] * len(labels)
    for name, wanted in chosen.items():
        places = [i for i, each in enumerate(keys) if each == (match_key(wanted) or wanted)]
        for index in places or [i for i in range(len(keys)) if i + 1 == _position(wanted)]:
            names[index] = name
    matches = [
        None if name else _match_column(label, kind)
        for label, name in zip(labels, names, strict=True)
    ]
    best: dict[str, int] = {}
    for rank, name in sorted(filter(None, matches)):
        best.setdefault(name, rank)
    for index, match in enumerate(matches):
        if match and match[1] not in chosen and best[match[1]] == match[0]:
            names[index] = match[1]
    return names


def _match_column(label: str, kind: TableKind) -> tuple[int, str] | None:
    """Return how well the label matches, where lower is better, and the column's name."""
    word = match_key(label)
    if word in kind.columns:
        return 0, word
    if word in kind.synonyms:
        return 1, kind.synonyms[word]
    if word in kind.maybe_required and not label.endswith("#"):
        return 3, kind.required
    # Brackets are ignored, as in `Text (English)`, but after `pause` they hold an unknown unit.
    bare = match_key(re.split(r"[(\[]", fold_case(label))[0])
    name = bare if bare in kind.columns else kind.synonyms.get(bare)
    return (2, name) if name and name != "pause" else None


def _position(label: str) -> int:
    return int(label) if re.fullmatch("[0-9]{1,3}", label) else 0
