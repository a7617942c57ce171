import re
import unicodedata

# For a class of a regular expression: what ends a sentence, and what may follow that.
STOPS = ".!?…。！？।؟۔։"
CLOSERS = "\"'’”»」』)\\]"

_CLOSED = re.compile(rf"[{STOPS}][{CLOSERS}]*$")
# Terminal colours, controls, soft hyphens, zero-width spaces, word joiners and byte order marks.
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]{0,30}m|[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u00ad\u200b\u2060\ufeff]"
)
# Normalising sorts each run of accents, in time that grows with the square of its length.
_RUN_OF_MARKS = re.compile(r"([^\w\s]{100})")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n|\r\r|\u2029")
_SOFT_WRAP = re.compile(
    r"\u00ad[ \t]*\r?\n[ \t]*|(?<=[\u3001-\u30ff\u3400-\u9fff，！？])\r?\n(?=[\u3001-\u9fff])"
)


def clean(text: str) -> str:
    """Return one line with single spaces and no invisible characters, which must not key a take."""
    text = " ".join(_INVISIBLE.sub("", text).split())
    if len(text) < 1000 or text.isascii():
        return unicodedata.normalize("NFC", text)
    return "".join(unicodedata.normalize("NFC", part) for part in _RUN_OF_MARKS.split(text))


def paragraphs(text: str) -> list[str]:
    """Split at blank lines. A single line break is only wrapping."""
    parts = _BLANK_LINE.split(text)
    return [paragraph for part in parts if (paragraph := clean(_SOFT_WRAP.sub("", part)))]


def ends_with_stop(text: str) -> bool:
    return _CLOSED.search(text.rstrip()[-20:]) is not None


def has_words(text: str) -> bool:
    return any(character.isalnum() for character in text)
