"""Records where each character appears in a book, and picks each turn's candidate speakers."""

from collections.abc import Iterable, Sequence

import numpy as np

from books.speakers.characters.clustering import Cast
from books.speakers.model.network import Integers
from books.speakers.parsing import english
from books.speakers.parsing.mentions import Kind, Mention, Role
from books.speakers.parsing.turns import Dialogue
from books.speakers.schema import Gender

CANDIDATES = 12  # For each turn, counting the first, which stands for anyone else.
NOBODY = -1
FAR_TOKENS = 100_000
GENDER_CODES: dict[Gender, int] = {"female": 0, "male": 1}

_SUBJECT_MEMORY_TOKENS = 80  # For so long, a subject is a likelier antecedent than a later object.
_STRIDE = 1 << 32


class Appearances:
    """Places in a book, each with a character. Its queries take arrays of both."""

    def __init__(self, appearances: Iterable[tuple[int, int]]) -> None:
        pairs = sorted((place, person) for place, person in appearances if person != NOBODY)
        self.places, self.people = np.array(pairs, np.int64).reshape(-1, 2).T
        limit = np.iinfo(np.int64).max // 2
        self._keys = np.array([-limit, *np.sort(self.people * _STRIDE + self.places), limit])

    def _index(self, people: Integers, places: Integers) -> Integers:
        return np.searchsorted(self._keys, people * _STRIDE + places[:, None])

    def since(self, people: Integers, places: Integers) -> Integers:
        last = self._keys[self._index(people, places) - 1]
        return np.asarray(np.minimum(people * _STRIDE + places[:, None] - last, FAR_TOKENS))

    def until(self, people: Integers, places: Integers) -> Integers:
        following = self._keys[self._index(people, places)]
        return np.asarray(np.minimum(following - people * _STRIDE - places[:, None], FAR_TOKENS))

    def between(self, people: Integers, starts: Integers, ends: Integers) -> Integers:
        return self._index(people, ends) - self._index(people, starts)

    def nearest(self, places: Integers, each_side: int) -> tuple[Integers, Integers]:
        """Return who appears just before and after each place, and how many tokens away."""
        indices = np.searchsorted(self.places, places)[:, None] + np.arange(-each_side, each_side)
        indices[(indices < 0) | (indices >= len(self.places))] = -1
        distances = np.abs(np.append(self.places, 0)[indices] - places[:, None])
        return np.append(self.people, NOBODY)[indices], distances


class Presence:
    """Who is named where. `speakers` has who a person has set for each turn, or NOBODY."""

    def __init__(self, dialogue: Dialogue, cast: Cast, speakers: Sequence[int]) -> None:
        self.cast = cast
        self.possessors: dict[Mention, int] = {}  # This says whose mother "her mother" is.
        self.antecedents = self._resolve_pronouns(dialogue.mentions)
        narration = [mention for mention in dialogue.mentions if not mention.is_spoken]
        speech = [mention for mention in dialogue.mentions if mention.is_spoken]
        self.narrated = self._appearances(narration)
        self.subjects = self._appearances(m for m in narration if m.role is Role.SUBJECT)
        self.addressed = self._appearances(m for m in speech if m.role is Role.VOCATIVE)
        self.spoken_of = self._appearances(m for m in speech if m.role is not Role.VOCATIVE)
        self.pronouns = Appearances((m.start, who) for m, (who, _) in self.antecedents.items())
        # Here each gender stands in the place of a character.
        self.genders = Appearances(
            (mention.start, GENDER_CODES[mention.gender])
            for mention in narration
            if mention.kind is Kind.PRONOUN and mention.gender
        )
        self.tagged = Appearances(
            (turn.start, self.referent(turn.tag) if speaker == NOBODY else speaker)
            for turn, speaker in zip(dialogue.turns, speakers, strict=True)
        )

    def owner(self, mention: Mention | None) -> int:
        return self.cast.owners.get(mention.name, NOBODY) if mention and mention.name else NOBODY

    def referent(self, mention: Mention | None) -> int:
        """Return its owner, unless it is only by chance that it describes a named character."""
        owner = self.owner(mention)
        is_chance = mention and mention.is_relative and owner != NOBODY
        return NOBODY if is_chance and self.cast.people[owner].proper_names else owner

    def _appearances(self, mentions: Iterable[Mention]) -> Appearances:
        return Appearances((mention.start, self.referent(mention)) for mention in mentions)

    def _resolve_pronouns(self, mentions: Sequence[Mention]) -> dict[Mention, tuple[int, int]]:
        """Take "she", or "the girl", to be the last subject of that gender in the narration.

        Return who that is, and how many tokens ago they were named.
        """
        antecedents = {}
        named: dict[Gender, tuple[int, int]] = {}
        last_subject: dict[Gender, int] = {}
        for mention in mentions:
            owner = self.owner(mention)
            person = self.cast.people[owner] if owner != NOBODY else None
            gender = person.gender if person else mention.gender
            if not mention.is_spoken and (whose := english.PRONOUNS.get(mention.determiner)):
                self.possessors[mention] = named.get(whose, (NOBODY, 0))[0]
            if mention.is_spoken or not gender or (person and person.is_narrator):
                continue
            is_generic = mention.is_relative and mention.determiner in ("the", "this", "that")
            since_subject = mention.start - last_subject.get(gender, -FAR_TOKENS)
            if not mention.name or is_generic:
                who, place = named.get(gender, (NOBODY, 0))
                antecedents[mention] = who, mention.start - place
            elif mention.role is Role.SUBJECT or (
                person and since_subject > _SUBJECT_MEMORY_TOKENS
            ):
                named[gender] = owner, mention.start
            if mention.role is Role.SUBJECT:
                last_subject[gender] = mention.start
        return antecedents

    def candidates(self, places: Integers, required: Integers) -> Integers:
        """Return the characters who appear most and nearest to each place, padded with NOBODY."""
        size = len(self.cast.people)
        is_named = np.array([bool(p.proper_names or p.is_narrator) for p in self.cast.people])
        leading = np.argsort([-person.usage.tags for person in self.cast.people], kind="stable")[:4]
        people = [required, np.broadcast_to(leading, (len(places), len(leading)))]
        weights = [np.full(required.shape, 1e3), np.full(people[1].shape, 0.05)]
        for appearances, each_side, weight in (
            (self.tagged, 12, 3.0),
            (self.subjects, 16, 1.0),
            (self.narrated, 24, 0.5),
            (self.addressed, 6, 2.0),
            (self.spoken_of, 8, 0.1),
        ):
            who, distances = appearances.nearest(places, each_side)
            people.append(who)
            weights.append(weight * np.where(is_named[who], 1, 0.3) / (1 + distances / 200))
        who = np.hstack(people)
        keys = (np.arange(len(places))[:, None] * size + who)[who != NOBODY]
        keys, inverse = np.unique(keys, return_inverse=True)
        totals = np.bincount(inverse, np.hstack(weights)[who != NOBODY])
        turns, who = np.divmod(keys[np.lexsort((-totals, keys // size))], size)
        slots = 1 + np.arange(len(turns)) - np.searchsorted(turns, turns)
        chosen = np.full((len(places), CANDIDATES), NOBODY)
        fits = slots < CANDIDATES
        chosen[turns[fits], slots[fits]] = who[fits]
        return chosen
