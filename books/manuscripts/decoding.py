"""Opens an uploaded file as text, whichever way it was saved."""

import codecs
import io
import re
from typing import IO

from books.budget import Budget
from books.errors import InvalidRequestError, invalid_manuscript
from books.manuscripts.code_pages import guess_code_page
from configs.limits import MAX_CHARACTERS, MAX_LINES
from models.text.script import Diagnostics

CHUNK_BYTES = 1 << 16
REMEDY = "Save it as UTF-8, or name its encoding with --encoding."

_MARKED_ENCODINGS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_GARBLED = re.compile("Ã[\xa0-\xbf]|â€|\ufffd")


class UploadedText(io.TextIOWrapper):
    def close(self) -> None:
        """The file is the caller's to close."""


def open_text(
    file: IO[bytes], diagnostics: Diagnostics, encoding: str | None = None
) -> UploadedText:
    """The whole file is checked first, so that reading it cannot fail half way."""
    file.seek(0)
    head = file.read(CHUNK_BYTES)
    declared = _evident_encoding(head) or (encoding and _known(encoding))
    if not declared and head.count(0) > len(head) // 100 + 2:
        raise invalid_manuscript(f"The file is not text. If it should be: {REMEDY}")
    encoding = declared or "utf-8"
    if line := _first_undecodable_line(file, encoding):
        guess = None if declared else guess_code_page(file)
        if guess is None or _first_undecodable_line(file, guess[0]):
            raise invalid_manuscript(
                f"Line {line} is not valid {encoding.upper().removesuffix('-SIG')} text, and its "
                f"encoding cannot be told for certain. {REMEDY}"
            )
        encoding, word = guess
        diagnostics.warn(
            f"The file is not UTF-8, so it was read as {encoding}, which gives {word!r} in line "
            f"{line}. If that is wrong: {REMEDY}"
        )
    file.seek(0)
    text = UploadedText(file, encoding, newline="")
    _warn_if_garbled(text, diagnostics)
    return text


def check_size(text: IO[str], *, is_prose: bool) -> None:
    """Before a reader spends time on it. A table may have more than its text."""
    split = "Split it into several books."
    lines = Budget(MAX_LINES, "The file has more than {:,} lines", split)
    characters = Budget(MAX_CHARACTERS, "The file has more than {:,} characters", split)
    text.seek(0)
    while chunk := text.read(CHUNK_BYTES):
        lines.spend(len(f"{chunk}.".splitlines()) - 1)
        characters.spend(len(chunk) * is_prose, f"line {int(MAX_LINES - lines.left) + 1:,}")
    text.seek(0)


def _known(encoding: str) -> str:
    try:
        name = codecs.lookup(encoding).name
        # This leaves out the codecs that are not character sets.
        if name not in ("idna", "punycode", "utf-7") and "escape" not in name and "a".encode(name):
            return name
    except (LookupError, ValueError):
        pass
    raise InvalidRequestError(
        f"There is no encoding {encoding!r}. Use a name such as utf-8 or windows-1250.",
        param="encoding",
    )


def _evident_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKED_ENCODINGS.items():
        if head.startswith(mark):
            return encoding
    # In UTF-16 every space, digit and Latin letter has a zero byte, always on the same side.
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(3, len(head) // 40, 4 * min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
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
    except UnicodeError:
        return line
    return None


def _warn_if_garbled(text: IO[str], diagnostics: Diagnostics) -> None:
    line = 1
    while chunk := text.read(CHUNK_BYTES):
        if match := _GARBLED.search(chunk):
            line += chunk.count("\n", 0, match.start())
            diagnostics.warn(
                f"Line {line} holds {match[0]!r}, so the text was garbled before it was saved. "
                "Export it again from its source."
            )
            break
        line += chunk.count("\n")
    text.seek(0)
