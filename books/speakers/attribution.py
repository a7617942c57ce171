"""Says who speaks each quotation of a book."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from books.speakers.characters.clustering import Cast, find_characters
from books.speakers.model.confidence import best_guesses, confidences
from books.speakers.model.decoding import Lattice, build_lattice
from books.speakers.model.network import Floats, Integers, Model, Network, shipped_model
from books.speakers.model.presence import NOBODY, Presence
from books.speakers.parsing.names import tokenise
from books.speakers.parsing.turns import Dialogue, read_dialogue
from books.speakers.schema import UNKNOWN, Attribution, Character, Guess, Paragraph

MAX_JOINT_TURNS = 6000  # Few novels have more. It bounds the memory that is needed.
MAX_CONFIDENCE = 0.99  # Only a person is certain.


def attribute_speakers(
    paragraphs: Sequence[Paragraph], known: Sequence[Character] = (), model: Model | None = None
) -> Attribution:
    """Guess the speaker of each quote of an English book.

    `known` may leave characters out, or have some who are not in this book. A speaker who is set
    on a quote must be among them, under the same name.
    """
    model = model or shipped_model()
    parsed = ParsedBook.read(paragraphs, known)
    cast = parsed.cast(model.aliases)
    characters = [person.describe() for person in cast.people]
    turns = parsed.dialogue.turns
    by_turn = [
        Guess(characters[person].name, round(min(float(confidence), MAX_CONFIDENCE), 2))
        for people, features in parsed.guess(cast, model)
        for person, confidence in zip(people, confidences(features, model.calibration), strict=True)
    ]
    guesses: list[list[Guess]] = [[] for _ in paragraphs]
    for turn, guess in zip(turns, by_turn or [Guess(UNKNOWN, 0)] * len(turns), strict=True):
        guesses[turn.paragraph] += [guess] * len(turn.quotes)
    speakers = {guess.speaker for guess in by_turn}
    others = [each for each in characters[len(known) :] if each.name in speakers]
    return Attribution(guesses, [*characters[: len(known)], *others])


@dataclass(frozen=True)
class ParsedBook:
    """A book's dialogue, with all that a person has said of it."""

    dialogue: Dialogue
    known: Sequence[Character]
    speakers: Integers  # Who is set for each turn, as an index into `known`, or NOBODY.

    @classmethod
    def read(cls, paragraphs: Sequence[Paragraph], known: Sequence[Character]) -> "ParsedBook":
        aliases = " ".join(alias for each in known for alias in (each.name, *each.aliases))
        dialogue = read_dialogue(paragraphs, set(tokenise(aliases.lower())))
        indices = {each.name: index for index, each in enumerate(known)}
        speakers = [indices[turn.speaker] if turn.speaker else NOBODY for turn in dialogue.turns]
        return cls(dialogue, known, np.array(speakers, np.int64))

    def cast(self, aliases: Network) -> Cast:
        return find_characters(self.dialogue, self.known, lambda rows, _: aliases(rows)[:, 0])

    def lattices(self, cast: Cast) -> Iterator[Lattice]:
        """Yield the turns in equal parts, or nothing if the book names nobody."""
        turns = self.dialogue.turns
        if turns and cast.people:
            presence = Presence(self.dialogue, cast, self.speakers.tolist())
            for part in np.array_split(range(len(turns)), 1 + len(turns) // MAX_JOINT_TURNS):
                yield build_lattice(turns[part[0] : part[-1] + 1], self.speakers[part], presence)

    def guess(self, cast: Cast, model: Model) -> Iterator[tuple[Integers, Floats]]:
        """Yield for each part the speaker of each turn, and the features of its confidence."""
        for lattice in self.lattices(cast):
            yield best_guesses(lattice, lattice.speaker_probabilities(model), cast)
