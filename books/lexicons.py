"""Reads a lexicon from CSV or from the W3C's PLS."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from books.errors import InvalidRequestError
from books.manuscripts.decoding import TABLE_REMEDY, open_text
from books.manuscripts.tables.csv_records import DELIMITERS, read_records
from configs.limits import MAX_LEXICON_BYTES, MAX_LEXICON_ENTRIES, MAX_LEXICON_FORMS, MB
from models.errors import MarkupError
from models.text.cleaning import has_words
from models.text.inline_ipa import MAX_WORD_CHARACTERS, parse_ipa
from models.text.lexicon import Lexicon, Pronunciation
from models.text.script import Diagnostics
from models.text.tracked_text import TrackedText
from models.text.typography import normalise_letters
from rhapsode_schema.fields import MAX_NOTE_CHARACTERS
from rhapsode_schema.text import as_code, clean

MAX_LEXICONS = 20
MAX_RESPELLING_CHARACTERS = 200
LISTED_FAULTS = 10
HEADER_WITHIN_ROWS = 10

_FEWER = "Keep only this book's words."
_COLUMNS = {
    name: column
    for column, names in {
        "word": "word words grapheme term name text written original from",
        "respelling": "respelling alias say sayas spoken pronunciation replacement to",
        "ipa": "ipa phoneme phonemes",
        "language": "language lang",
        "note": "note notes comment comments count example",
        "guess": "guessedipa",
    }.items()
    for name in names.split()
}
_LOOKS_LIKE_IPA = re.compile("^/.+/$|[ɐ-ɘɚ-ʯˈˌː]")

_Entry = tuple[str, Mapping[str, str]]  # Its place, and its values by column.


def read_lexicons(files: Sequence[tuple[str, bytes]], diagnostics: Diagnostics) -> Lexicon:
    """Merge lexicons, each given with its name. Where two say a word, the later wins."""
    if len(files) == 1:
        return read_lexicon(files[0][1], diagnostics)
    if len(files) > MAX_LEXICONS:
        raise _invalid(f"There are more than {MAX_LEXICONS} of them. Join some.")
    if sum(len(content) for _, content in files) > MAX_LEXICON_BYTES:
        raise _invalid(f"Together, they are over {MAX_LEXICON_BYTES // MB} MB. {_FEWER}")
    merged = Lexicon()
    for name, content in files:
        own = Diagnostics()
        try:
            merged = merged.overridden_by(read_lexicon(content, own))
        except InvalidRequestError as error:
            raise InvalidRequestError(
                f"{name}: {error}", param=error.param, code=error.code
            ) from error
        diagnostics.include(own, name)
    return merged


def pack_lexicon(lexicon: Lexicon) -> bytes:
    """Return the form in which a job keeps its lexicon, for the corrections made in review."""
    return json.dumps([vars(entry) for entry in lexicon]).encode()


def unpack_lexicon(content: bytes) -> Lexicon:
    return Lexicon(Pronunciation(**entry) for entry in json.loads(content))


def read_books_lexicon(content: bytes, name: str, diagnostics: Diagnostics) -> Lexicon:
    """Read a lexicon that came inside a book. Its errors are only warnings."""
    own, lexicon = Diagnostics(), Lexicon()
    try:
        lexicon = read_lexicon(content, own, skips_errors=True)
    except InvalidRequestError as error:
        own.warn(str(error))
    diagnostics.include(own, name)
    return lexicon


def read_lexicon(
    content: bytes, diagnostics: Diagnostics, *, skips_errors: bool = False
) -> Lexicon:
    if len(content) > MAX_LEXICON_BYTES:
        raise _invalid(f"It is over {MAX_LEXICON_BYTES // MB} MB. {_FEWER}")
    is_xml = content[:200].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")[:1] == b"<"
    count = content.count(b"grapheme>") // 2 if is_xml else max(map(content.count, b"\r\n"))
    if count > MAX_LEXICON_ENTRIES:
        raise _invalid(f"It has more than {MAX_LEXICON_ENTRIES:,} entries. {_FEWER}")
    forms: Counter[str] = Counter()
    entries: dict[tuple[str, str | None], tuple[str, Pronunciation]] = {}
    faults, unsaid = [], []
    for place, values in _pls_entries(content) if is_xml else _csv_entries(content, diagnostics):
        try:
            entry = _pronunciation(values)
        except MarkupError as error:
            faults.append(f"{place}: {error}")
            continue
        if not (entry.respelling or entry.ipa):
            if "guess" not in values:  # `rhapsode names` lists many words that need nothing.
                unsaid.append(repr(entry.word))
            continue
        first_place, first = entries.setdefault((entry.word, entry.language), (place, entry))
        if first != entry:
            faults.append(f"{place}: {first_place} says {entry.word!r} another way. Keep one.")
        forms[entry.word.lower()] += first is entry
        if forms[entry.word.lower()] > MAX_LEXICON_FORMS:
            raise _invalid(
                f"{place}: {entry.word!r} is given in more than {MAX_LEXICON_FORMS} cases and "
                f"languages. {_FEWER}"
            )
    if faults:
        more = f" And {len(faults) - LISTED_FAULTS} more." * (len(faults) > LISTED_FAULTS)
        listed = " ".join(faults[:LISTED_FAULTS]) + more
        if not skips_errors:
            raise _invalid(listed)
        diagnostics.warn(f"These entries are skipped. {listed}")
    if unsaid:
        listed = ", ".join(unsaid[:LISTED_FAULTS]) + ", …" * (len(unsaid) > LISTED_FAULTS)
        diagnostics.warn(f"The lexicon gives no respelling or IPA for {listed}. Fill them in.")
    elif not entries:
        diagnostics.warn("The lexicon has no entries.")
    return Lexicon(entry for _, entry in entries.values())


def _pronunciation(values: Mapping[str, str]) -> Pronunciation:
    word, respelling, ipa, language, extra = (
        clean(values.get(name, "").strip()[:MAX_NOTE_CHARACTERS])
        for name in ("word", "respelling", "ipa", "language", "extra")
    )
    if extra:
        raise MarkupError("it has more cells than the header. Put a cell with a comma in quotes.")
    if not ipa and _LOOKS_LIKE_IPA.search(respelling):
        respelling, ipa = "", respelling
    tracked = TrackedText(word)
    normalise_letters(tracked)
    if not 0 < len(tracked.text.strip()) <= MAX_WORD_CHARACTERS:
        raise MarkupError(f"give a word of 1 to {MAX_WORD_CHARACTERS} characters.")
    if respelling and not (has_words(respelling) and len(respelling) <= MAX_RESPELLING_CHARACTERS):
        raise MarkupError(f"give a respelling of 1 to {MAX_RESPELLING_CHARACTERS} letters.")
    language = as_code(language)
    if language and not re.fullmatch(r"[A-Za-z]{2,3}(?:[-_][^\W_]+)*", language):
        raise MarkupError(f"write the language as a code such as en, not {language[:20]!r}.")
    return Pronunciation(
        tracked.text.strip(), respelling or None, parse_ipa(ipa) if ipa else None, language or None
    )


def _csv_entries(content: bytes, diagnostics: Diagnostics) -> Iterator[_Entry]:
    rows = _rows(_decoded(content, diagnostics))
    header_at = next((i for i, row in enumerate(rows[:HEADER_WITHIN_ROWS]) if _is_header(row)), -1)
    header = _columns(rows[header_at]) if header_at >= 0 else None
    if header is not None:
        for name, column in zip(rows[header_at], header, strict=True):
            if name.strip() and column is None:
                diagnostics.warn(
                    f"The lexicon's column {name[:40]!r} is not known, and is ignored."
                )
        columns = _without_repeats(rows[header_at], header, diagnostics)
    elif all(any(row[1:2]) and not any(row[2:]) for row in rows if any(row)):
        columns = ["word", "respelling"]
    else:
        raise _invalid("It has no header. Begin it with the row word,respelling,ipa.")
    for number, row in enumerate(rows[header_at + 1 :], start=header_at + 2):
        if "".join(row).strip() and (header is None or _columns(row) != header):
            values = {name: cell for name, cell in zip(columns, row, strict=False) if name}
            yield f"Row {number}", values | {"extra": "".join(row[len(columns) :])}


def _without_repeats(
    labels: list[str], columns: list[str | None], diagnostics: Diagnostics
) -> list[str | None]:
    """Give each column to the label that is its own name, or else to its last synonym."""
    ranked = sorted(range(len(labels)), key=lambda at: labels[at].strip().lower() == columns[at])
    chosen = {columns[at]: at for at in ranked}
    for at, column in enumerate(columns):
        if column not in (None, "note") and chosen[column] != at:
            diagnostics.warn(
                f"The lexicon's column {labels[at][:40]!r} is ignored, since "
                f"{labels[chosen[column]][:40]!r} gives the {column}. Keep one."
            )
    return [column if chosen[column] == at else None for at, column in enumerate(columns)]


def _decoded(content: bytes, diagnostics: Diagnostics) -> str:
    own = Diagnostics()
    try:
        text = open_text(io.BytesIO(content), own, remedy=TABLE_REMEDY).read()
    except InvalidRequestError as error:
        raise _invalid(str(error)) from error
    diagnostics.include(own, "The lexicon")
    return text


def _rows(text: str) -> list[list[str]]:
    """Split by the delimiter that gives a header, or else the most rows of two cells."""

    def merit(delimiter: str) -> tuple[bool, int]:
        rows = islice(read_records(lines, delimiter), HEADER_WITHIN_ROWS)
        first = [row.cells or [] for row in rows]
        return any(map(_is_header, first)), sum(len(cells) > 1 for cells in first)

    lines = io.StringIO(text, newline="")
    rows = []
    for row in read_records(lines, max(DELIMITERS, key=merit)):
        if row.cells is None:
            raise _invalid(f"Row {row.number} opens a quote and does not close it. Close it.")
        rows.append(row.cells)
    return rows


def _columns(row: list[str]) -> list[str | None]:
    return [_COLUMNS.get(re.sub(r"[\W_]", "", name.lower())) for name in row]


def _is_header(row: list[str]) -> bool:
    columns = _columns(row)
    return "word" in columns and ("respelling" in columns or "ipa" in columns)


def _pls_entries(content: bytes) -> Iterator[_Entry]:
    try:
        root = ElementTree.fromstring(content.lstrip(b" \t\r\n"))
    except DefusedXmlException as error:
        raise _invalid("It defines entities. Take out its DOCTYPE.") from error
    except (ParseError, LookupError, ValueError) as error:
        raise _invalid(f"It is not well-formed XML: {error}. Fix it there.") from error
    if root.tag.rpartition("}")[2] != "lexicon":
        raise _invalid("It is XML, but not PLS, whose root is <lexicon>. Send PLS or CSV.")
    language = root.get("{http://www.w3.org/XML/1998/namespace}lang", "")
    seen = set()
    for number, lexeme in enumerate(root.findall("{*}lexeme"), start=1):
        alias, phoneme = _preferred(lexeme, "alias"), _preferred(lexeme, "phoneme")
        if phoneme is not None:
            alphabet = phoneme.get("alphabet", root.get("alphabet", "ipa"))
            if alphabet.lower() != "ipa":
                raise _invalid(f"Lexeme {number} is in {alphabet[:20]!r}. Use IPA, or an alias.")
            if alias is not None and alias.get("prefer") == "true" != phoneme.get("prefer"):
                phoneme = None
        values = {"respelling": _text(alias), "ipa": _text(phoneme), "language": language}
        for word in [_text(each) for each in lexeme.findall("{*}grapheme")] or [""]:
            if word not in seen:  # PLS allows a word several lexemes, and has the first one win.
                seen.add(word)
                yield f"Lexeme {number}", values | {"word": word}


def _preferred(lexeme: Element, name: str) -> Element | None:
    readings = lexeme.findall(f"{{*}}{name}")
    return min(readings, key=lambda reading: reading.get("prefer") != "true", default=None)


def _text(element: Element | None) -> str:
    return "" if element is None else "".join(element.itertext()).strip()[:MAX_NOTE_CHARACTERS]


def _invalid(problem: str) -> InvalidRequestError:
    return InvalidRequestError(
        f"The lexicon cannot be used. {problem}", param="lexicon", code="invalid_lexicon"
    )
