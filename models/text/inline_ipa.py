"""How IPA travels to an engine inside its text: `[Sean](/ʃɔn/)`."""

import re
import unicodedata

from models.text.errors import MarkupError

MAX_IPA_CHARACTERS = 150
MAX_WORD_CHARACTERS = 100

MARK = re.compile(
    rf"\[(?P<word>[^\[\]]{{0,{MAX_WORD_CHARACTERS}}})\]\(/(?P<ipa>[^/()\[\]]{{1,300}})/\)"
)

# What people type for want of the right key, and what no voice has a sound for.
_TYPED = str.maketrans(
    {"'": "ˈ", "’": "ˈ", ",": "ˌ", ":": "ː", "g": "ɡ", "ʤ": "dʒ", "ʧ": "tʃ", "ʦ": "ts", "ʣ": "dz"}
    | dict.fromkeys(".·-‿()\u0361\u035c\u032f", "")
)
_NOT_IPA = re.compile("[^a-z æçðøħŋœβθχᵊᵻⱱ\u0250-\u036f]")


def read_ipa(typed: str) -> str:
    ipa = " ".join(typed.strip().strip("/[]").translate(_TYPED).split())
    if wrong := _NOT_IPA.search(unicodedata.normalize("NFD", ipa[: MAX_IPA_CHARACTERS + 1])):
        raise MarkupError(
            f"{typed[:40]!r} is not IPA, which has no {wrong[0]!r}. "
            "Write it as in ʃɪˈvɔːn, or give a respelling."
        )
    if not (re.search("[^\\sˈˌː]", ipa) and len(ipa) <= MAX_IPA_CHARACTERS):
        raise MarkupError(f"Give from 1 to {MAX_IPA_CHARACTERS} characters of IPA at a time.")
    return ipa


def mark(word: str, ipa: str) -> str:
    return f"[{re.sub(r'[][]', '', word)[:MAX_WORD_CHARACTERS]}](/{ipa}/)"


def with_possessive(text: str) -> str | None:
    """An English `'s` after a mark would be said as a letter. None if the text is no mark."""
    if not (match := MARK.fullmatch(text)):
        return None
    last = match["ipa"][-1]
    ending = "ɪz" if last in "szʃʒ" else "s" if last in "ptkfθ" else "z"
    return mark(f"{match['word']}'s", match["ipa"] + ending)


def without_marks(text: str) -> str:
    return MARK.sub(r"\g<word>", text)


def words_of(text: str) -> list[str]:
    """As `split` gives them, but a mark stays whole."""
    return [word[0] for word in re.finditer(rf"(?:{MARK.pattern}|\S)+", text)]
