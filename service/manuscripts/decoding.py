"""Opens an uploaded file as text, whichever way it was saved."""

import codecs
import io
import re
from typing import IO

import chardet

from configs.limits import MAX_CHARACTERS, MAX_LINES
from models.text.script import Findings
from service.allowance import Allowance
from service.errors import InvalidRequestError, invalid_manuscript

CHUNK_BYTES = 1 << 16
REMEDY = "Save it as UTF-8, or name its encoding with --encoding."

_MARKED_ENCODINGS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
# What Windows, and Excel on a Mac, save plain text in.
_CODE_PAGES = (
    *(f"cp{number}" for number in (*range(1250, 1258), 874, 932, 949, 950)), "gbk", "mac_roman",
)  # fmt: skip
_WORD_OUTSIDE_ASCII = re.compile(r"[A-Za-z]{0,12}[^\0-\x7f][^\s,;|\"]{0,12}")
_GARBLED = re.compile("Ã[\xa0-\xbf]|â€|\ufffd")


class UploadedText(io.TextIOWrapper):
    def close(self) -> None:
        """The file is the caller's to close."""


def open_text(file: IO[bytes], findings: Findings, encoding: str | None = None) -> UploadedText:
    """The whole file is checked first, so that reading it cannot fail half way."""
    file.seek(0)
    head = file.read(CHUNK_BYTES)
    declared = _evident_encoding(head) or (encoding and _known(encoding))
    if not declared and head.count(0) > len(head) // 100 + 2:
        raise invalid_manuscript(f"The file is not text. If it should be: {REMEDY}")
    encoding = declared or "utf-8"
    if line := _first_undecodable_line(file, encoding):
        guess = None if declared else _guess_code_page(file)
        if guess is None:
            raise invalid_manuscript(
                f"Line {line} is not valid {encoding.upper().removesuffix('-SIG')} text, and its "
                f"encoding cannot be told for certain. {REMEDY}"
            )
        encoding, word = guess
        findings.warn(
            f"The file is not UTF-8, so it was read as {encoding}, which gives {word!r} in line "
            f"{line}. If that is wrong: {REMEDY}"
        )
    file.seek(0)
    text = UploadedText(file, encoding, newline="")
    _warn_if_garbled(text, findings)
    return text


def check_size(text: IO[str], *, is_prose: bool) -> None:
    """Before a reader spends time on it. A table may have more than its text."""
    split = "Split it into several books."
    lines = Allowance(MAX_LINES, "The file has more than {:,} lines", split)
    characters = Allowance(MAX_CHARACTERS, "The file has more than {:,} characters", split)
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


def _guess_code_page(file: IO[bytes]) -> tuple[str, str] | None:
    """With the first word that depends on the guess. None for damaged UTF-8 too, whose sound
    characters would all be garbled."""
    file.seek(0)
    sample = bytearray()
    while len(sample) < CHUNK_BYTES and (line := file.readline(CHUNK_BYTES)):
        sample += b"" if line.isascii() else line
    as_utf8 = re.sub(r"[\0-\x7f]+", "", sample.decode(errors="replace"))
    if 2 * as_utf8.count("\ufffd") <= len(as_utf8):
        return None
    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_CODE_PAGES)
    scores = {name: each["confidence"] for each in guesses if (name := each["encoding"])}
    encoding = min(scores, key=lambda name: _doubt(sample, name, scores[name]), default=None)
    if encoding is None or _first_undecodable_line(file, encoding):
        return None
    word = _WORD_OUTSIDE_ASCII.search(sample.decode(encoding, errors="ignore"))
    return (encoding, word[0]) if word else None


def _doubt(sample: bytearray, encoding: str, confidence: float) -> float:
    """The library's statistics say little about a few accents, which are most often Western."""
    text = sample.decode(encoding, errors="replace")
    odd = sum(map(_is_odd, text, text[1:], text[2:]))
    outside_ascii = sum(not character.isascii() for character in text)
    return odd / max(1, outside_ascii) - confidence - 0.05 * (encoding == "Windows-1252")


def _is_odd(a: str, b: str, c: str) -> bool:
    """Whether a word is unlikely to hold `b` between these two."""
    if b.isascii():
        return False
    if not b.isalpha():
        return a.isalpha() and c.isalpha() and b < "\u0300" and b not in "\xa0\xad´·"
    is_latin = b < "\u0250"
    beside_latin = any(each.isascii() and each.isalpha() for each in (a, c))
    is_crowded = all("\x80" < each < "\u0250" for each in (a, b, c))
    return (a.islower() and b.isupper()) or is_crowded or (beside_latin and not is_latin)


def _warn_if_garbled(text: IO[str], findings: Findings) -> None:
    line = 1
    while chunk := text.read(CHUNK_BYTES):
        if match := _GARBLED.search(chunk):
            line += chunk.count("\n", 0, match.start())
            findings.warn(
                f"Line {line} holds {match[0]!r}, so the text was garbled before it was saved. "
                "Export it again from its source."
            )
            break
        line += chunk.count("\n")
    text.seek(0)
