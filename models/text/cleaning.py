import re

from rhapsode_schema.text import clean

# For a class of a regular expression: what ends a sentence, and what may follow that.
STOPS = ".!?…。！？।؟۔։"
CLOSERS = "\"'’”»」』)\\]"

_CLOSED = re.compile(rf"[{STOPS}][{CLOSERS}]*$")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n|\r\r|\u2029")
_SOFT_WRAP = re.compile(
    r"\u00ad[ \t]*\r?\n[ \t]*|(?<=[\u3001-\u30ff\u3400-\u9fff，！？])\r?\n(?=[\u3001-\u9fff])"
)


def paragraphs(text: str) -> list[str]:
    """Split at blank lines. A single line break is only wrapping."""
    return [paragraph for part in raw_paragraphs(text) if (paragraph := unwrap(part))]


def raw_paragraphs(text: str) -> list[str]:
    return _BLANK_LINE.split(text)


def unwrap(paragraph: str) -> str:
    return clean(_SOFT_WRAP.sub("", paragraph))


def ends_with_stop(text: str) -> bool:
    return _CLOSED.search(text.rstrip()[-20:]) is not None


def has_words(text: str) -> bool:
    return any(character.isalnum() for character in text)
