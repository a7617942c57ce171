"""Opens an uploaded file as text, whichever way it was saved."""

import codecs
import io
import re
from typing import IO

from models.text.script import Findings
from service.errors import invalid_manuscript

CHUNK_BYTES = 1 << 16
REMEDY = "Save it as CSV UTF-8."

_MARKED_ENCODINGS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_OTHER_FORMATS = {
    b"PK\x03\x04": "a workbook, EPUB or other ZIP archive",
    b"\xd0\xcf\x11\xe0": "an Office document",
    b"%PDF": "a PDF",
    b"\x1f\x8b": "a gzip archive",
}
_UTF8_CHARACTER = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2[\x80-\xbf]{2}")
# Western words have an accent here and there. A run of them is another alphabet's code page.
_FOREIGN_WORD = re.compile(rb"[\xc0-\xff]{4}")


def open_text(file: IO[bytes], findings: Findings) -> io.TextIOWrapper:
    """The whole file is checked first, so that reading it cannot fail half way."""
    file.seek(0)
    head = file.read(CHUNK_BYTES)
    for magic, name in _OTHER_FORMATS.items():
        if head.startswith(magic):
            raise invalid_manuscript(f"The file is {name}, not a CSV. {REMEDY}")
    declared = _declared_encoding(head)
    encoding = declared or "utf-8"
    if line := _first_undecodable_line(file, encoding):
        if declared or not _is_western_code_page(file):
            raise invalid_manuscript(
                f"Line {line} is not valid {encoding.upper().removesuffix('-SIG')} text, and its "
                f"encoding cannot be told for certain. {REMEDY}"
            )
        encoding = "cp1252"
        findings.warn(
            f"The file is not UTF-8 (see line {line}), so it was read as Windows-1252. "
            "If accents come out wrong, save it as CSV UTF-8."
        )
    file.seek(0)
    return io.TextIOWrapper(file, encoding, newline="")


def _declared_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKED_ENCODINGS.items():
        if head.startswith(mark):
            return encoding
    # A header is plain letters, so in UTF-16 every other byte of it is zero.
    if re.match(rb"(?:[^\0]\0){4}", head):
        return "utf-16-le"
    if re.match(rb"(?:\0[^\0]){4}", head):
        return "utf-16-be"
    return None


def _first_undecodable_line(file: IO[bytes], encoding: str) -> int | None:
    file.seek(0)
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    try:
        while chunk := file.read(CHUNK_BYTES):
            line += decoder.decode(chunk).count("\n")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return line + error.object[: error.start].count(b"\n")
    return None


def _is_western_code_page(file: IO[bytes]) -> bool:
    """False for damaged UTF-8 too, whose sound characters would all be garbled."""
    file.seek(0)
    while chunk := file.read(CHUNK_BYTES):
        if _UTF8_CHARACTER.search(chunk) or _FOREIGN_WORD.search(chunk):
            return False
    return _first_undecodable_line(file, "cp1252") is None
