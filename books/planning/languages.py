"""Finds the language that a book is read in, and reports rows that do not suit their voice."""

from itertools import islice

from books.manuscripts.manuscript import Manuscript
from models.catalog import ResolvedVoice
from models.text.language_detection import UNKNOWN, other_language
from models.text.languages import family
from models.text.script import Diagnostics
from rhapsode_schema.text import language_name

SAMPLE_LINES = 200


def declared_language(manuscript: Manuscript, diagnostics: Diagnostics) -> str | None:
    """Return the language that a book states, unless most of its text is plainly in another.

    Word and calibre often state their user's language, whatever the book's is.
    """
    language = manuscript.book.language
    if not language or family(language) in ("und", "mul", "zxx"):
        return None
    lines = (line.text for chapter in manuscript for line in chapter.lines)
    sample = list(islice(lines, SAMPLE_LINES))
    against = sum(len(text) for text in sample if other_language(text, language))
    if 2 * against <= sum(map(len, sample)):
        return language
    diagnostics.warn(
        f"The book says that it is in {language_name(language)}, but its text is not, so that is "
        "ignored. Give --language to choose."
    )
    return None


def check_language(
    text: str, casting: ResolvedVoice, row: int | None, diagnostics: Diagnostics
) -> None:
    """Ask for attention if a text is plainly not in the language that its voice reads."""
    own = casting.manner.language or casting.voice.language
    if own and (found := other_language(text, own)):
        seen = "another language" if found == UNKNOWN else language_name(found)
        diagnostics.attend(
            "wrong_language",
            f"the text seems to be in {seen}, but voice {casting.voice.name} reads it as "
            f"{language_name(own)}. Give --language or --voice, or a row its own language.",
            row,
        )
