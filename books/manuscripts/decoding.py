"""Turns an uploaded file into text, in its declared encoding or the one that chardet detects."""

import codecs
import io
import re
from contextlib import suppress
from typing import IO

import chardet

from books.budget import Budget
from books.errors import InvalidRequestError, invalid_manuscript
from configs.limits import MAX_CHARACTERS, MAX_LINES, MAX_ROWS, MB
from models.text.script import Diagnostics

REMEDY = "Save it as UTF-8, or name its encoding with --encoding."
TABLE_REMEDY = "Save it as CSV in UTF-8."  # The option applies only to the manuscript.

_NON_ASCII_WORD = re.compile(r"[A-Za-z]{0,12}[^\0-\x7f][^\s,;|\"<]{0,12}")
# Not every paragraph ends so, and so this finds no more than a reader will.
_PARAGRAPH_END = re.compile(r"[.!?\"”’。！？][ \t]*\r?\n[ \t]*\r?\n")


class UploadedText(io.TextIOWrapper):
    def close(self) -> None:
        """Leave the file open, since it belongs to the caller."""


def open_text(
    file: IO[bytes], diagnostics: Diagnostics, declared: str | None = None, remedy: str = REMEDY
) -> IO[str]:
    """Open the file as text. All of it is checked first, so reading cannot fail half way."""
    file.seek(0)
    content = file.read()
    encoding = _codec_name(declared) if declared else _detect(content)
    if encoding is None:
        raise invalid_manuscript(f"The file is not text. If it should be: {remedy}")
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        message = f"Line {line} is not valid {declared or encoding} text. {remedy}"
        raise invalid_manuscript(message) from error
    is_guess = not declared and not encoding.lower().startswith("utf") and not text.isascii()
    if is_guess and (word := _NON_ASCII_WORD.search(text)):
        line = text.count("\n", 0, word.start()) + 1
        diagnostics.attend(
            "guessed_encoding",
            f"The file is not UTF-8, so it was read as {encoding}, which gives {word[0]!r} in "
            f"line {line}. If that is wrong: {remedy}",
        )
    file.seek(0)
    return UploadedText(file, encoding, newline="")


def check_size(text: IO[str], *, is_prose: bool) -> None:
    """Refuse too many lines, or too much prose, before a reader spends time on it."""
    split = "Split it into several books."
    lines = Budget(MAX_LINES, "The file has more than {:,} lines", split)
    characters = Budget(MAX_CHARACTERS, "The file has more than {:,} characters", split)
    paragraphs = Budget(MAX_ROWS, "The file has more than {:,} paragraphs", split)
    text.seek(0)
    while chunk := text.read(MB // 16):
        lines.spend(len(f"{chunk}.".splitlines()) - 1)
        if is_prose:
            place = f"line {int(MAX_LINES - lines.left) + 1:,}"
            characters.spend(len(chunk), place)
            paragraphs.spend(len(_PARAGRAPH_END.findall(chunk)), place)
    text.seek(0)


def _detect(content: bytes) -> str | None:
    # UTF-7 can give half a surrogate pair, which cannot be stored.
    return chardet.detect(
        content, max_bytes=len(content) + 1, prefer_superset=True, exclude_encodings=["utf-7"]
    )["encoding"]


def _codec_name(declared: str) -> str:
    with suppress(LookupError, ValueError):
        name = codecs.lookup(declared).name
        # This leaves out the codecs that are not character sets.
        if name not in ("idna", "punycode", "utf-7") and "escape" not in name and "a".encode(name):
            return "utf-8-sig" if name == "utf-8" else name
    raise InvalidRequestError(
        f"There is no encoding {declared!r}. Use a name such as utf-8 or windows-1250.",
        param="encoding",
    )
