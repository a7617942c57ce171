"""Adds opening and closing credits to a script, as chapters of their own."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from books.errors import InvalidRequestError
from books.manuscripts.book import Book
from books.manuscripts.manuscript import Manuscript
from books.manuscripts.titles import match_key
from books.spec import BookSpec
from configs.settings import CreditTemplates
from models.text.cleaning import STOPS, has_words
from models.text.languages import family
from models.text.script import Chapter, Diagnostics, Line, Script
from rhapsode_schema.details import BOOK_DETAILS, PLACEHOLDER

OPENING_TITLE, CLOSING_TITLE = "Opening credits", "Closing credits"

# A stop before a letter or a digit, as in a web address, ends no sentence.
_SENTENCE = re.compile(rf"(?:[^{STOPS}]|\.(?=\w))+[{STOPS}]*")
_COPYRIGHT_SIGN = re.compile(r"(?:copyright\W*?)?(?:©|\(c\))\s*|(?=[0-9]{4}\b)", re.IGNORECASE)


@dataclass
class _Survey:
    narrator: Line | None = None  # The credits are said in this line's voice.
    chapters: int = 0
    last_row: int = 0


def with_credits(
    script: Script,
    manuscript: Manuscript,
    spec: BookSpec,
    templates: Mapping[str, CreditTemplates],
    language_of: Callable[[Line], str | None],
    diagnostics: Diagnostics,
) -> Script:
    """The opening is number 0 and the closing follows the last, so no chapter is renumbered."""
    survey, book = _survey(manuscript), manuscript.book
    language = survey.narrator and language_of(survey.narrator)
    if survey.narrator is None or language is None:
        yield from script  # It has errors or no words, and will be refused.
        return
    own = templates.get(family(language or book.language or "en"))
    if own is None and not (spec.opening_credits and spec.closing_credits):
        diagnostics.warn(
            f"There are no credits in the language {language or book.language!r}, so they are in "
            "English. Write your own with --opening-credits and --closing-credits."
        )
    own = own or templates["en"]
    details = _details(book, spec, diagnostics)
    voice = {
        name: getattr(survey.narrator, name)
        for name in ("speaker", "voice", "model", "language", "ref_audio", "ref_text")
    }

    def credits(title: str, option: str, template: str, row: int) -> Chapter:
        lines = [Line(text, row, **voice) for text in fill_in(template, details)]
        if not lines:
            raise InvalidRequestError(
                f"The {title.lower()} have nothing to say, since each sentence needs a detail that "
                "the book lacks. Give the details as options, or change the credits.",
                param=option,
            )
        return Chapter(title, lines)

    # Their rows follow the book's, so that a reviewer can name them.
    opening, closing = spec.opening_credits or own.opening, spec.closing_credits or own.closing
    first = credits(OPENING_TITLE, "opening_credits", opening, survey.last_row + 1)
    last = credits(CLOSING_TITLE, "closing_credits", closing, survey.last_row + 2)
    yield replace(first, number=0)
    yield from script
    yield replace(last, number=survey.chapters + 1)


def fill_in(template: str, details: Mapping[str, str | None]) -> Iterator[str]:
    """Yield the template's lines, without the sentences that need a missing detail."""
    for line in template.splitlines():
        text = "".join(
            sentence
            for sentence in _SENTENCE.findall(line)
            if all(details.get(name) for name in PLACEHOLDER.findall(sentence))
        )
        text = re.sub(rf"{PLACEHOLDER.pattern}(\.?)", lambda at: _value(at, details), text)
        if has_words(text):
            yield text.strip()


def _value(placeholder: re.Match[str], details: Mapping[str, str | None]) -> str:
    value = details[placeholder[1]] or ""
    return value if value.endswith(tuple(STOPS)) else value + placeholder[2]


def _details(book: Book, spec: BookSpec, diagnostics: Diagnostics) -> dict[str, str | None]:
    details = {name: getattr(book, name) for name in BOOK_DETAILS} | spec.details
    if not details["title"]:
        diagnostics.warn("The credits say the file's name, since there is no title. Give --title.")
    if not details["author"]:
        diagnostics.warn("The credits name no author. Give --author.")
    if sign := details["copyright"] and _COPYRIGHT_SIGN.match(details["copyright"]):
        details["copyright"] = f"Copyright {details['copyright'][sign.end() :]}"
    return details | {"title": details["title"] or spec.name}


def _survey(script: Script) -> _Survey:
    survey, first = _Survey(), None
    for chapter in script:
        is_counted = False
        for line in chapter.lines:
            survey.last_row = max(survey.last_row, line.row or 0)
            if has_words(line.text):
                is_counted, first = True, first or line
                if not survey.narrator and match_key(line.speaker or "narrator") == "narrator":
                    survey.narrator = line
        survey.chapters += is_counted
    survey.narrator = survey.narrator or first
    return survey
