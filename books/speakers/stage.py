"""Finds a book's speakers when it is imported, and casts them when it is rendered."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from books.formatting import counted
from books.manuscripts.book import Book
from books.manuscripts.manuscript import Manuscript
from books.speakers.attribution import attribute_speakers
from books.speakers.casting import Casting, VoicePool, find_pool
from books.speakers.lines import (
    Dramatised,
    KnownCast,
    guess_where_needed,
    in_memory,
    is_role,
    names_by_key,
    split_speech,
    with_own_rows,
)
from books.speakers.llm import LlmLabeller
from books.speakers.schema import (
    UNKNOWN,
    Attribution,
    Character,
    Guess,
    Paragraph,
    is_doubtful,
    is_narration,
    speaker_key,
)
from configs.settings import Settings
from models.catalog import Catalog
from models.catalog.entry import Voice
from models.keys import digest
from models.text.language_detection import other_language
from models.text.languages import family
from models.text.script import Chapter, Diagnostics, Script

LISTED_NAMES = 5
SAMPLE_LINES = 100


@dataclass(frozen=True)
class CastOptions:
    is_full_cast: bool  # Otherwise, speech is only told from narration.
    listed: Sequence[Character] = ()  # These are the rows of a cast file.
    voices: dict[str, str] = field(default_factory=dict)  # They win over a cast file's.
    language: str | None = None
    model: str | None = None
    voice: str | None = None
    has_clip: bool = False

    @property
    def key(self) -> str:
        """Return a hash of all that bears on who speaks, and of nothing that only sets voices."""
        people = [[c.name, c.aliases, c.gender, c.is_narrator] for c in self.listed]
        return digest([self.is_full_cast, self.language, people])

    def applied_to(self, characters: Sequence[Character]) -> list[Character]:
        """Return the characters with only the voices and speeds that a person has set."""
        cast = {each.name: replace(each, voice=None, speed=None) for each in characters}
        for each in self.listed:
            cast[each.name] = replace(cast.get(each.name, each), voice=each.voice, speed=each.speed)
        names = names_by_key(list(cast.values()))
        for speaker, voice in self.voices.items():
            name = names.setdefault(speaker_key(speaker), speaker)
            cast[name] = replace(cast.get(name, Character(name)), voice=voice)
        return list(cast.values())


@dataclass(frozen=True)
class FoundCast:
    """What the import learnt. A project keeps it, so that an edit recasts nobody."""

    key: str
    language: str
    is_guessed: bool  # Otherwise its speech has only the speakers that a person has set.
    characters: Sequence[Character]

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "FoundCast":
        people = [Character(**c | {"aliases": tuple(c["aliases"])}) for c in stored["characters"]]
        return cls(stored["key"], stored["language"], stored["is_guessed"], people)


@dataclass(frozen=True)
class SpeakerFinder:
    settings: Settings
    catalog: Catalog
    options: CastOptions
    diagnostics: Diagnostics
    owner: str = "local"
    on_progress: Callable[[], None] = lambda: None

    def is_done_with(self, book: Book) -> bool:
        return book.cast is not None and FoundCast.of(book.cast).key == self.options.key

    def find(self, manuscript: Manuscript, earlier: dict[str, Any] | None = None) -> Manuscript:
        """Return a manuscript whose lines have speakers. Close it.

        The characters keep the voices that they had in `earlier`, which is another book's `cast`.
        """
        chapters = in_memory(manuscript)
        language = self.options.language or self._detect_language(chapters, manuscript.book)
        pieces = split_speech(chapters, language, self.diagnostics)
        numbered = with_own_rows(pieces, manuscript.book.left_out, is_table=manuscript.is_table)
        is_guessed = self.options.is_full_cast and family(language) == "en"
        attribute = self._guess if is_guessed else _nobody
        book = guess_where_needed(numbered, language, self.options.applied_to(()), attribute)
        if self.options.is_full_cast and not is_guessed and any(map(is_doubtful, book.lines)):
            self.diagnostics.warn(
                "Speakers are guessed only in English, so all dialogue has one voice. "
                "Fill in the speaker column that `rhapsode script --speakers` writes."
            )
        previous = FoundCast.of(earlier).characters if earlier else ()
        voices = self._casting(book, language, previous).characters
        people = [voices[each.name] for each in book.characters]
        found = FoundCast(self.options.key, language, is_guessed, people)
        result = Manuscript(
            replace(manuscript.book, cast=asdict(found)), is_table=manuscript.is_table
        )
        for chapter in book.chapters:
            result.add(chapter)
            for line in chapter.lines:
                result.add(line)
        return result

    def cast(self, chapters: Sequence[Chapter], book: Book) -> Casting:
        """Cast the lines of a book that `find` returned, as people have edited them since."""
        assert book.cast is not None
        found = FoundCast.of(book.cast)
        known = KnownCast(self.options.applied_to(found.characters))
        for line in (line for chapter in chapters for line in chapter.lines):
            known.set_speaker(line)
        edited = Dramatised(chapters, known.characters)
        casting = self._casting(edited, found.language, found.characters)
        if silent := [
            repr(each.name)
            for each in self.options.listed
            if not (casting.lines[each.name] or is_role(each.name))
        ]:
            more = f" and {len(silent) - LISTED_NAMES:,} more" * (len(silent) > LISTED_NAMES)
            self.diagnostics.warn(
                f"The cast file has {', '.join(silent[:LISTED_NAMES])}{more}, who have no line in "
                "this book. If they should have, check their names and aliases."
            )
        remedy = "Name voices in a cast file, or add to cast.voices in the settings."
        if self.options.is_full_cast and casting.pool == VoicePool():
            self.diagnostics.warn(f"There are no voices to cast in this book's language. {remedy}")
        elif casting.clashes:
            pairs = "; ".join(" and ".join(pair) for pair in casting.clashes[:LISTED_NAMES])
            self.diagnostics.warn(
                f"There are too few voices, so some who meet share one: {pairs}. {remedy}"
            )
        return casting

    def report_doubts(self, script: Script) -> None:
        """Say how many lines of the chapters that are rendered a person should check."""
        speech = [line for chapter in script for line in chapter.lines if not is_narration(line)]
        doubtful = [line for line in speech if is_doubtful(line)]
        if not speech:
            self.diagnostics.warn(
                "No speech was found, so the narrator reads everything. Speech is known by its "
                "quotation marks or dashes, or in a play by NAME: before it."
            )
        elif doubtful and self.options.is_full_cast:
            self.diagnostics.attend(
                "doubtful_speaker",
                f"The speaker is doubtful in {len(doubtful):,} of {counted(len(speech), 'line')} "
                f"of speech, first in row {doubtful[0].row}. Those have the neutral voice. "
                "The editor lists them, and so does `rhapsode script --speakers`.",
            )

    def _guess(self, paragraphs: Sequence[Paragraph], known: Sequence[Character]) -> Attribution:
        self.on_progress()
        ours, llm = attribute_speakers(paragraphs, known), self.settings.cast.llm
        if llm.url is None:
            return ours
        cache = self.settings.folder("data") / "speaker-labels"
        labeller = LlmLabeller(llm, cache, self.owner, self.diagnostics, self.on_progress)
        return labeller.revise(paragraphs, ours)

    def _detect_language(self, chapters: Sequence[Chapter], book: Book) -> str:
        """Judge by the middle of the book, since its front matter may be in another language."""
        lines = [line for chapter in chapters for line in chapter.lines]
        start = max(0, len(lines) - SAMPLE_LINES) // 2
        sample = " ".join(line.text for line in lines[start : start + SAMPLE_LINES])
        voices = (self.options.voice, self.options.voices.get(UNKNOWN))
        spoken = (voice.language for name in voices if (voice := self._stock_voice(name)))
        expected = book.language or family(next(filter(None, spoken), "en"))
        return other_language(sample, expected) or expected

    def _stock_voice(self, name: str | None) -> Voice | None:
        found = (entry.find_voice(name) for entry in self.catalog.entries.values() if name)
        return next(filter(None, found), None)

    def _casting(self, book: Dramatised, language: str, previous: Sequence[Character]) -> Casting:
        options = self.options
        book = replace(book, characters=options.applied_to(book.characters))
        if not options.is_full_cast:
            dialogue = options.voices[UNKNOWN]
            people = [
                each if is_role(each.name) else replace(each, voice=each.voice or dialogue)
                for each in book.characters
            ]
            return Casting(replace(book, characters=people), VoicePool(), None, {})
        own = self._stock_voice(options.voice)
        if own and own.language and family(own.language) == family(language):
            language = own.language  # The characters then have the narrator's accent.
        pool = find_pool(self.catalog, self.settings.cast.voices, options.model, language)
        named = self.catalog.find(options.model) if options.model else None
        has_other_model = named is not None and named.name not in self.settings.cast.voices
        return Casting(
            book,
            pool,
            own.name if own else None,
            {each.name: each.voice for each in previous},
            casts_narrator=not (options.voice or options.has_clip or has_other_model),
        )


def _nobody(paragraphs: Sequence[Paragraph], known: Sequence[Character]) -> Attribution:
    return Attribution([[Guess(UNKNOWN, 0)] * len(each.quotes) for each in paragraphs], list(known))
