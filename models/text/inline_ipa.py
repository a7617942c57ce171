"""Reads and writes `[Sean](/ʃɔn/)`, the form in which IPA reaches an engine inside its text."""

import re
import unicodedata

from models.errors import MarkupError

MAX_IPA_CHARACTERS = 150
MAX_WORD_CHARACTERS = 100
# A stress mark alone, which no user can type, asks for the usual sounds with emphasis.
EMPHASIS = "ˈ"

INLINE_IPA = re.compile(
    rf"\[(?P<word>[^\[\]]{{0,{MAX_WORD_CHARACTERS}}})\]\(/(?P<ipa>[^/()\[\]]{{1,300}})/\)"
)

# What people type for want of the right key, and what no voice has a sound for.
_TYPED = str.maketrans(
    {"'": "ˈ", "’": "ˈ", ",": "ˌ", ":": "ː", "g": "ɡ", "ʤ": "dʒ", "ʧ": "tʃ", "ʦ": "ts", "ʣ": "dz"}
    | dict.fromkeys(".·-‿()\u0361\u035c\u032f", "")
)
_NOT_IPA = re.compile("[^a-z æçðøħŋœβθχᵊᵻⱱ\u0250-\u036f]")


def parse_ipa(typed: str) -> str:
    ipa = " ".join(typed.strip().strip("/[]").translate(_TYPED).split())
    if wrong := _NOT_IPA.search(unicodedata.normalize("NFD", ipa[: MAX_IPA_CHARACTERS + 1])):
        raise MarkupError(
            f"{typed[:40]!r} is not IPA, which has no {wrong[0]!r}. "
            "Write it as in ʃɪˈvɔːn, or give a respelling."
        )
    if not (re.search("[^\\sˈˌː]", ipa) and len(ipa) <= MAX_IPA_CHARACTERS):
        raise MarkupError(f"Give from 1 to {MAX_IPA_CHARACTERS} characters of IPA at a time.")
    return ipa


def with_ipa(word: str, ipa: str) -> str:
    return f"[{re.sub(r'[][]', '', word)[:MAX_WORD_CHARACTERS]}](/{ipa}/)"


def with_possessive(text: str) -> str | None:
    """Add an English `'s`, which would be said as a letter. Return None for plain text."""
    if not (match := INLINE_IPA.fullmatch(text)):
        return None
    last = match["ipa"][-1]
    ending = "ɪz" if last in "szʃʒ" else "s" if last in "ptkfθ" else "z"
    return with_ipa(f"{match['word']}'s", match["ipa"] + ending)


def strip_ipa(text: str) -> str:
    return INLINE_IPA.sub(r"\g<word>", text)


def split_words(text: str) -> list[str]:
    """Split at spaces, but never within inline IPA."""
    return [word[0] for word in re.finditer(rf"(?:{INLINE_IPA.pattern}|\S)+", text)]


def with_emphasis(word: str) -> str:
    return with_ipa(word, EMPHASIS)
