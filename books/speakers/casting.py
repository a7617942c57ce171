"""Chooses a voice for the narration, for each character, and for doubtful lines."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from books.errors import InvalidRequestError
from books.speakers.characters.clustering import name_of
from books.speakers.lines import Dramatised, is_role, names_by_key
from books.speakers.parsing.english import GIVEN_NAMES
from books.speakers.schema import (
    UNKNOWN,
    Character,
    Gender,
    is_doubtful,
    is_narration,
    speaker_key,
)
from configs.settings import CastVoices
from models.catalog import Catalog
from models.catalog.entry import Entry
from models.errors import ModelUnavailableError, RefusedError
from models.text.languages import family
from models.text.script import NARRATOR, Line

SHARED_VOICES = 4  # Minor characters share this many voices of each gender.
SCENE_LINES = 12  # Two characters are in one scene if they speak within this many lines of speech.

_FEMININE_ENDING = re.compile(r"(?:a|ine|ette|elle|lyn|len|ily|ice|beth|een)$")


@dataclass(frozen=True)
class VoicePool:
    """The voices that may be cast, with the best first."""

    female: Sequence[str] = ()
    male: Sequence[str] = ()
    neutral: Sequence[str] = ()

    def of(self, gender: Gender) -> Sequence[str]:
        return self.female if gender == "female" else self.male


def find_pool(
    catalog: Catalog, voices: Mapping[str, CastVoices], model: str | None, language: str
) -> VoicePool:
    """Take the job's model, or else the first that is installed, if it speaks the language."""
    named = catalog.find(model) if model else None
    entries = [catalog.entries[name] for name in voices if name in catalog.entries]
    for entry in sorted(entries, key=lambda entry: entry is not named):
        if entry is not named and not entry.is_installed:
            continue
        # Without Piper's index its voices cannot be rendered, but a script can still be written.
        with suppress(ModelUnavailableError):
            lists = [_speaking(entry, own, language) for own in vars(voices[entry.name]).values()]
            if any(lists):
                return VoicePool(*lists)
    return VoicePool()


def _speaking(entry: Entry[Any], names: Sequence[str], language: str) -> list[str]:
    """Return those of the voices that speak the language, with its own region's first."""
    try:
        found = {name: voice for name in names if (voice := entry.find_voice(name))}
    except RefusedError as error:
        raise InvalidRequestError(f"cast.voices in the settings: {error}") from error
    spoken = [name for name, voice in found.items() if voice.speaks(language)]
    return sorted(spoken, key=lambda name: _is_other_region(found[name].language, language))


def _is_other_region(spoken: str | None, wanted: str) -> bool:
    spoken, wanted = (each.replace("_", "-").lower() for each in (spoken or wanted, wanted))
    return wanted != family(wanted) and spoken != wanted


class Casting:
    """The whole cast with its voices. A voice of None is the job's own.

    The book's characters have the voices that a person has set, which always win. `narrator` is
    the job's voice, and `previous` has the voices that were cast before, by name.
    """

    def __init__(
        self,
        book: Dramatised,
        pool: VoicePool,
        narrator: str | None,
        previous: Mapping[str, str | None],
        *,
        casts_narrator: bool = False,
    ) -> None:
        self.pool, self._previous = pool, previous
        self._names = names_by_key(book.characters)
        self._names |= {speaker_key(role): role for role in (NARRATOR, UNKNOWN)}
        self.lines = Counter(map(self._name_on, book.lines))
        roles = {self._names[speaker_key(c.name)]: c for c in book.characters if is_role(c.name)}
        people = [each for each in book.characters if not is_role(each.name)]
        people.sort(key=lambda each: (-self.lines[each.name], each.name))
        taken = {each.voice for each in (*people, *roles.values())}

        narration = replace(roles.get(NARRATOR, Character(NARRATOR)), name=NARRATOR)
        teller = next((each for each in people if each.is_narrator), narration)
        if narration.voice is None and casts_narrator:
            choices = chain(pool.of(teller.gender or "female"), pool.female, pool.male)
            voice = teller.voice or next((each for each in choices if each not in taken), None)
            narration = replace(narration, voice=voice)
        reserved = {narration.voice or narrator}

        neutral = replace(roles.get(UNKNOWN, Character(UNKNOWN)), name=UNKNOWN)
        if neutral.voice is None:
            # In a small pool, the characters need the voices more.
            choices = chain(pool.neutral, () if people else chain(pool.female, pool.male))
            free = (each for each in choices if each not in taken | reserved)
            neutral = replace(neutral, voice=next(free, narration.voice))
        reserved.add(neutral.voice)

        meetings = self._scenes(book)
        voices = self._assign(people, reserved, meetings)
        chosen = {each.name: voices.get(each.name) for each in people if not each.voice}
        self.clashes = [  # These share both a scene and a voice that we chose.
            (name, other)
            for name, voice in chosen.items()
            for other in meetings[name]
            if voice and voices.get(other) == voice and (name < other or other not in chosen)
        ]
        self.characters = {NARRATOR: narration, UNKNOWN: neutral} | {
            each.name: replace(each, voice=voices.get(each.name, narration.voice))
            for each in people
        }

    def direct(self, line: Line, job_speed: float | None) -> Line:
        """Give the line its speaker's voice and speed, unless it has its own."""
        part = self.characters[UNKNOWN if is_doubtful(line) else self._name_on(line)]
        if line.speed is None and part.speed is not None:
            line = replace(line, speed=round(part.speed * (job_speed or 1), 4))
        has_own = line.voice or line.ref_audio or line.model
        return line if has_own else replace(line, voice=part.voice)

    def _name_on(self, line: Line) -> str:
        if is_narration(line):
            return NARRATOR
        return self._names.get(speaker_key(line.speaker or ""), UNKNOWN)

    def _scenes(self, book: Dramatised) -> Mapping[str, Counter[str]]:
        """Count how often each character speaks near each other one."""
        meetings: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for chapter in book.chapters:
            recent: deque[str] = deque(maxlen=SCENE_LINES)
            for name in map(self._name_on, chapter.lines):
                if name not in (NARRATOR, UNKNOWN):
                    for other in (each for each in recent if each != name):
                        meetings[name][other] += 1
                        meetings[other][name] += 1
                    recent.append(name)
        return meetings

    def _assign(
        self,
        people: Sequence[Character],
        reserved: set[str | None],
        meetings: Mapping[str, Counter[str]],
    ) -> dict[str, str]:
        """Colour the graph of scenes greedily, beginning with those who speak most."""
        voices = {each.name: each.voice for each in people if each.voice}
        barred = {*reserved, *voices.values()}
        for person in people:
            kept = self._previous.get(person.name) or ""
            if kept in self._suitable(person) and kept not in barred and not person.is_narrator:
                voices.setdefault(person.name, kept)
        load: Counter[str] = Counter()
        for name, voice in voices.items():
            load[voice] += self.lines[name]
        elsewhere = set(load)  # In a series, some of these belong to other books' characters.
        exclusive = set(+load)
        for person in people:
            if person.name in voices or person.is_narrator or not self.lines[person.name]:
                continue
            suitable = self._suitable(person)
            choices = [each for each in suitable if each not in reserved] or list(suitable)
            clashes: Counter[str | None] = Counter()
            for other, times in meetings[person.name].items():
                clashes[voices.get(other)] += times
            ranks = {v: (clashes[v], v in exclusive, load[v], v in elsewhere) for v in choices}
            if not ranks:
                continue
            voice = min(ranks, key=ranks.__getitem__)
            if not load[voice] and len(set(choices) - exclusive) > SHARED_VOICES:
                exclusive.add(voice)
            voices[person.name] = voice
            load[voice] += self.lines[person.name]
        return voices

    def _suitable(self, person: Character) -> Sequence[str]:
        return self.pool.of(person.gender or _likely_gender(person.name))


def _likely_gender(speaker: str) -> Gender:
    """Guess from the name alone, since a voice must be chosen where the text shows no gender."""
    name = name_of(speaker)
    first = name.words[0] if name.words else ""
    by_ending: Gender = "female" if _FEMININE_ENDING.search(first) else "male"
    return name.stated_gender or GIVEN_NAMES.get(first) or by_ending
