"""The import stage of a book with several voices: it cuts paragraphs into speech and narration.

It can run again on its own result. Lines that have a speaker are not cut again, and only our own
guesses are revised, in the light of the speakers that a person has set.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, count, pairwise

from books.budget import Budget
from books.manuscripts.prose.chapters import FIRST_ROW
from books.manuscripts.transforms import paragraphs_of
from books.speakers.plays import is_play, split_play
from books.speakers.schema import (
    UNKNOWN,
    Attribution,
    Character,
    Paragraph,
    Quote,
    is_guessed,
    is_narration,
    speaker_key,
)
from books.speakers.speech.markup import is_balanced
from books.speakers.speech.quotes import find_speech
from configs.limits import MAX_CAST_CHARACTERS, MAX_CAST_SPEAKERS
from models.text.cleaning import has_words
from models.text.script import NARRATOR, Chapter, Diagnostics, Line, Script
from models.text.segmentation import Boundary
from store.jobs.books import LeftOut

Attributor = Callable[[Sequence[Paragraph], Sequence[Character]], Attribution]

MIN_SHIFT = 0.05  # An edit that moves a confidence by less has not changed that guess.

_SENTENCE_END = re.compile(r"[.!?…:]\W*$")
_TRAILING = re.compile(r"(?:[,;:]|\.(?!\.))?\s*")
_FIRST_LETTER = re.compile(r"[^\W_]")


@dataclass(frozen=True)
class Dramatised:
    chapters: Sequence[Chapter]  # Their lines are lists.
    characters: list[Character]

    @property
    def lines(self) -> Iterator[Line]:
        return (line for chapter in self.chapters for line in chapter.lines)


def in_memory(script: Script) -> list[Chapter]:
    """Hold the whole book, since who speaks a line depends on all of it."""
    budget = Budget(
        MAX_CAST_CHARACTERS,
        "Speakers can be found in {:,} characters at most, and the book has more",
        "Split it into volumes, and give them one cast file.",
    )
    chapters = []
    for chapter in script:
        lines = []
        for line in chapter.lines:
            budget.spend(len(line.text), line.row)
            lines.append(line)
        chapters.append(replace(chapter, lines=lines))
    return chapters


def split_speech(
    chapters: Sequence[Chapter], language: str, diagnostics: Diagnostics
) -> list[Chapter]:
    """Cut each line that has no speaker or voice. The pieces keep its row."""
    if is_play(chapters):
        return split_play(chapters)
    lines = [line for chapter in chapters for line in chapter.lines]
    found = iter(find_speech([line.text for line in lines], language))
    return [
        replace(
            chapter,
            lines=[
                piece for line in chapter.lines for piece in _split(line, next(found), diagnostics)
            ],
        )
        for chapter in chapters
    ]


def _split(line: Line, quotes: Sequence[Quote], diagnostics: Diagnostics) -> list[Line]:
    text = line.text
    if line.speaker or line.voice or line.ref_audio or not has_words(text):
        return [line]
    edges = [at for quote in quotes for at in (quote.start, quote.end)]
    cuts = [0, *(_past_punctuation(text, at) if at else 0 for at in edges), len(text)]
    pieces = [
        Line(text[start:end], speaker=UNKNOWN, guess=UNKNOWN, confidence=0)
        if index % 2
        else Line(text[start:end], speaker=NARRATOR)
        for index, (start, end) in enumerate(pairwise(cuts))
        if start < end
    ]
    if len(pieces) > 1 and not all(is_balanced(piece.text) for piece in pieces):
        diagnostics.warn(
            "an element spans both speech and narration, so the narrator reads all of it. "
            "Close the element where the speech begins or ends.",
            line.row,
        )
        return [replace(line, speaker=NARRATOR)]
    return [
        replace(
            line,
            text=piece.text,
            speaker=piece.speaker,
            guess=piece.guess,
            confidence=piece.confidence,
            boundary=boundary_between(piece.text, following.text) if following else line.boundary,
            pause_seconds=None if following else line.pause_seconds,
            marked_words=tuple(each for each in line.marked_words if each.written in piece.text),
        )
        for piece, following in zip(pieces, [*pieces[1:], None], strict=True)
    ]


def _past_punctuation(text: str, at: int) -> int:
    """A comma or a space goes with the piece before it. A spreadsheet may drop a cell's first."""
    trailing = _TRAILING.match(text, at)
    return trailing.end() if trailing else at


def boundary_between(text: str, following: str) -> Boundary:
    """A question mark does not end the sentence if "she asked" follows it."""
    first = _FIRST_LETTER.search(following)
    goes_on = first is not None and first[0].islower()
    return "sentence" if _SENTENCE_END.search(text[-20:]) and not goes_on else "clause"


def with_own_rows(
    chapters: Sequence[Chapter], left_out: Sequence[LeftOut], *, is_table: bool
) -> list[Chapter]:
    """Give each line a row, and move what was left out to the new number of its row.

    A table keeps its rows, and its new lines are numbered after its last.
    """
    last = max((line.row or 0 for chapter in chapters for line in chapter.lines), default=0)
    new_rows = count(last + 1 if is_table else FIRST_ROW)
    moved: dict[int | None, int | None] = {}

    def numbered(line: Line) -> Line:
        row = line.row if is_table and line.row not in moved else next(new_rows)
        moved.setdefault(line.row, row)
        return replace(line, row=row)

    result = [replace(each, lines=list(map(numbered, each.lines))) for each in chapters]
    end = next(new_rows)
    for omission in left_out:
        omission["row"] = omission["row"] and moved.get(omission["row"], end)
    return result


def guess_speakers(
    chapters: Sequence[Chapter], language: str, known: Sequence[Character], attribute: Attributor
) -> Dramatised:
    """Guess again every speaker that no person has set."""
    cast = KnownCast(known)
    grouped = [
        (number, group)
        for number, chapter in enumerate(chapters)
        for group in paragraphs_of(chapter.lines)
    ]
    texts = [_texts(group) for _, group in grouped]
    found = find_speech(list(map("".join, texts)), language)
    paragraphs = []
    for (number, group), own, quotes in zip(grouped, texts, found, strict=True):
        extents = pairwise(accumulate(map(len, own), initial=0))
        continues = bool(quotes) and quotes[0].continues
        spoken = [
            Quote(start, end, continues and not start, cast.set_speaker(line))
            for line, (start, end) in zip(group, extents, strict=True)
            if _is_speech(line)
        ]
        paragraphs.append(Paragraph("".join(own), number, tuple(spoken)))
    attribution = attribute(paragraphs, cast.characters)
    guesses = (guess for own in attribution.guesses for guess in own)

    def revised(line: Line) -> Line:
        guess = next(guesses) if _is_speech(line) else None
        if guess is None or not is_guessed(line):
            return line
        name = guess.speaker
        return replace(line, speaker=name, guess=name, confidence=guess.confidence)

    return Dramatised(
        [replace(chapter, lines=list(map(revised, chapter.lines))) for chapter in chapters],
        attribution.characters,
    )


def guess_where_needed(
    chapters: Sequence[Chapter], language: str, known: Sequence[Character], attribute: Attributor
) -> Dramatised:
    """Keep the guesses that a script came with, unless a person's corrections bear on them.

    The person has read those guesses, and may have left them because they were right.
    """
    book = guess_speakers(chapters, language, known, attribute)
    given = [line for chapter in chapters for line in chapter.lines]
    if not any(line.confidence for line in given):
        return book
    uncorrected = [replace(each, lines=list(map(_uncorrected, each.lines))) for each in chapters]
    is_corrected = any(line.guess and not is_guessed(line) for line in given)
    before = guess_speakers(uncorrected, language, known, attribute) if is_corrected else book
    names = names_by_key(book.characters)

    def chosen(line: Line, old: Line, new: Line) -> Line:
        name = names.get(speaker_key(line.speaker or ""))
        is_kept = name and line.confidence and is_guessed(line) and not has_shifted(old, new)
        return replace(line, speaker=name, guess=name) if is_kept else new

    lines = map(chosen, given, before.lines, book.lines)
    kept = [replace(each, lines=[next(lines) for _ in each.lines]) for each in chapters]
    return Dramatised(kept, book.characters)


def _uncorrected(line: Line) -> Line:
    return replace(line, speaker=line.guess, confidence=0) if line.guess else line


def has_shifted(old: Line, new: Line) -> bool:
    """Tell whether two guesses for one line differ by more than noise."""
    shift = abs((new.confidence or 0) - (old.confidence or 0))
    return new.speaker != old.speaker or shift >= MIN_SHIFT


class KnownCast:
    """The characters of a cast file, and then the other speakers that a person has set."""

    def __init__(self, characters: Sequence[Character]) -> None:
        self.characters = [each for each in characters if not is_role(each.name)]
        self._names = names_by_key(self.characters)
        self._budget = Budget(
            MAX_CAST_SPEAKERS,
            "The book has more than {:,} different speakers",
            "Check that its speaker column holds names.",
        )

    def set_speaker(self, line: Line) -> str | None:
        """Return the name of the character whom a person has set on the line."""
        if line.speaker is None or is_guessed(line) or is_role(line.speaker):
            return None
        key = speaker_key(line.speaker)
        if key not in self._names:
            self._budget.spend(1, line.row)
            self._names[key] = line.speaker
            self.characters.append(Character(line.speaker))
        return self._names[key]


def is_role(speaker: str) -> bool:
    """Tell whether this is the narration or the neutral voice, and so no character."""
    return speaker_key(speaker) in (speaker_key(NARRATOR), speaker_key(UNKNOWN))


def names_by_key(characters: Sequence[Character]) -> dict[str, str]:
    """Map every way to write a character to their name. A name wins over another's alias."""
    aliases = {speaker_key(a): each.name for each in reversed(characters) for a in each.aliases}
    return aliases | {speaker_key(each.name): each.name for each in characters}


def _is_speech(line: Line) -> bool:
    return not is_narration(line) and has_words(line.text)


def _texts(paragraph: Sequence[Line]) -> list[str]:
    """Return the texts with a space after each, which an editor may have taken away."""
    return [f"{line.text.rstrip()} " for line in paragraph]
