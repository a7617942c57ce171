"""Turns a labelled novel into examples to fit on."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from random import Random

import numpy as np

from benchmarks.speakers.corpus import Novel
from benchmarks.speakers.scoring import MIN_QUOTATIONS, match
from benchmarks.speakers.training import SEQUENCE_TURNS, Conversations
from books.speakers.attribution import ParsedBook
from books.speakers.characters.clustering import find_characters, name_of
from books.speakers.characters.people import Person
from books.speakers.model.network import Floats, Model, Network
from books.speakers.parsing.names import Name
from books.speakers.schema import Character

MIN_PURITY = 0.65  # A name that means one character less often than this is nobody's.
EXCERPT_PARAGRAPHS = 150
AMBIGUOUS = ""


Pair = tuple[Floats, bool, float]
"""The features of two groups of names, whether they are one person, and how much that matters."""


def labelled_books(novel: Novel) -> list["LabelledBook"]:
    """Return the novel bare, with its cast and with a part of it, and as short stories."""
    starts = range(0, len(novel.paragraphs), EXCERPT_PARAGRAPHS)
    excerpts = [novel.excerpt(start, start + EXCERPT_PARAGRAPHS) for start in starts]
    casts = (), novel.cast, _partial_cast(novel.cast, Random(novel.name))
    books = [LabelledBook(novel, cast) for cast in casts]
    books += [LabelledBook(excerpt, ()) for excerpt in excerpts]
    return [book for book in books if len(book.speakers) >= SEQUENCE_TURNS]


def _partial_cast(cast: Sequence[Character], random: Random) -> list[Character]:
    """Leave out characters, aliases and genders, as a person's own cast does."""
    return [
        Character(
            each.name,
            tuple(alias for alias in each.aliases if random.random() < 0.3),
            each.gender if random.random() < 0.7 else None,
        )
        for each in cast
        if random.random() < 0.6
    ]


class LabelledBook:
    """A novel as the product reads it, with each turn's true speaker and each name's owner."""

    def __init__(self, novel: Novel, known: Sequence[Character]) -> None:
        self.novel, self._counts = novel, novel.counts
        self.parsed = ParsedBook.read(novel.paragraphs, known)
        words: defaultdict[int, list[tuple[int, str]]] = defaultdict(list)
        for quotation in novel.quotations:
            for paragraph, offset in quotation.words:
                words[paragraph].append((offset, quotation.speaker or AMBIGUOUS))
        self.speakers = [
            _commonest(
                Counter(
                    speaker
                    for offset, speaker in words[turn.paragraph]
                    if any(quote.start <= offset < quote.end for quote in turn.quotes)
                )
            )
            for turn in self.parsed.dialogue.turns
        ]
        self.owners = self._true_owners()

    def _true_owners(self) -> dict[Name, str | None]:
        votes: defaultdict[Name, Counter[str]] = defaultdict(Counter)
        for character in self.novel.cast:
            for alias in {character.name, *character.aliases}:
                votes[name_of(alias)][character.name] += bool(self._counts[character.name])
        for quotation in self.novel.quotations:
            for text, character in quotation.mentions:
                if text[:1].isupper() and text != "I":
                    votes[name_of(text)][character] += 1
        for turn, speaker in zip(self.parsed.dialogue.turns, self.speakers, strict=True):
            if speaker is not None and turn.tag and turn.tag.name:
                votes[turn.tag.name][speaker] += 4
        return {name: _commonest(+own, MIN_PURITY) for name, own in votes.items()}

    def identity(self, person: Person) -> str | None:
        """Return the character that a group of names mostly means, or None if nothing says."""
        # The corpus lists some characters twice, the second time without any quotations.
        if person.known and self._counts[person.known.name]:
            return person.known.name
        votes: Counter[str] = Counter()
        for name, usage in person.names.items():
            if (owner := self.owners.get(name)) is not None:
                votes[owner] += usage.count
        return _commonest(+votes)

    @cached_property
    def first_pairs(self) -> list[Pair]:
        return self.pairs(None)

    def pairs(self, network: Network | None) -> list[Pair]:
        """Record the pairs that clustering meets.

        It merges only pairs that are right. `network` gives their order, and decides the pairs that
        have no label.
        """
        rows: list[Pair] = []

        def score(features: Floats, pairs: Sequence[tuple[Person, Person]]) -> Floats:
            odds = network(features)[:, 0] if network else np.full(len(pairs), -1, np.float32)
            for index, pair in enumerate(pairs):
                identities = list(map(self.identity, pair))
                if None in identities and (odds[index] > 0 or not any(identities)):
                    continue
                is_same = identities[0] == identities[1] != AMBIGUOUS
                stake = min(3 * each.usage.tags + each.usage.count / 2 for each in pair)
                trust = 0.1 if None in identities else 1
                rows.append((features[index], is_same, (1 + stake) ** 0.5 * trust))
                odds[index] = np.logaddexp(0, odds[index]) if is_same else -1
            return odds

        find_characters(self.parsed.dialogue, self.parsed.known, score)
        return rows

    def conversations(self, aliases: Network) -> Conversations:
        """A description is the right speaker only of a character who has no name."""
        cast = self.parsed.cast(aliases)
        groups: defaultdict[str | None, list[int]] = defaultdict(list)
        for index, person in enumerate(cast.people):
            groups[self.identity(person)].append(index)

        def rank(index: int) -> tuple[bool, bool]:
            person = cast.people[index]
            is_named = bool(person.proper_names or person.is_narrator) and person.usage.count > 2
            return bool(person.known), is_named

        best = {
            name: [index for index in group if rank(index) == max(map(rank, group))]
            for name, group in groups.items()
            if name
        }
        (lattice,) = self.parsed.lattices(cast)
        right = np.ones(lattice.candidates.shape, np.float32)
        for row, candidates, speaker in zip(right, lattice.candidates, self.speakers, strict=True):
            # A main character without a group was merged with another, which is no error here.
            if speaker and (speaker in best or self._counts[speaker] < MIN_QUOTATIONS):
                row[:] = np.isin(candidates, best.get(speaker, []))
                row[0] = not row.any()
        # A short novel counts for more than its length, since authors differ more than chapters do.
        return Conversations(lattice, right, len(right) / self._counts.total() ** 0.5)

    def judged_guesses(self, model: Model) -> tuple[Floats, Floats, Floats]:
        """Return the labelled turns' features of confidence, their rightness and their weights."""
        cast = self.parsed.cast(model.aliases)
        ((people, features),) = self.parsed.guess(cast, model)
        labelled = [index for index, speaker in enumerate(self.speakers) if speaker]
        pairs = [(self.speakers[index], str(people[index])) for index in labelled]
        matches = match(Counter(pairs))
        is_right = np.array([pair in matches for pair in pairs], np.float32)
        return features[labelled], is_right, np.full(len(pairs), self._counts.total() ** -0.5)


def _commonest(votes: Counter[str], purity: float = 0) -> str | None:
    if not votes:
        return None
    name, count = votes.most_common(1)[0]
    return name if count >= purity * votes.total() else AMBIGUOUS
