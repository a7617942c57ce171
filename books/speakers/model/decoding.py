"""Runs the two passes that turn the features of a run of turns into beliefs about its speakers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from books.speakers.model.chain import LISTENS, carry_over, posteriors
from books.speakers.model.features import text_features
from books.speakers.model.habits import habit_features
from books.speakers.model.network import Floats, Integers, Model, Network
from books.speakers.model.presence import NOBODY, Presence
from books.speakers.parsing.turns import Turn

IMPOSSIBLE = -1e4
MIN_TURNS_FOR_HABITS = 32  # The second pass was fitted on no shorter text.


@dataclass(frozen=True)
class Lattice:
    """Turns with their candidate speakers. The arrays are indexed by turn and candidate."""

    turns: Sequence[Turn]
    candidates: Integers
    features: Floats
    allowed: Floats  # 1 for each candidate, or only for the one that a person has set.

    def decode(self, network: Network) -> Floats:
        scores = without_padding(network(self.features), self.candidates)
        beliefs: Floats = posteriors(
            scores[None], self.allowed[None], carry_over(self.candidates[None])
        )[0]
        return beliefs

    def with_habits(self, first_pass: Network) -> "Lattice":
        habits = habit_features(self.turns, self.candidates, self.decode(first_pass))
        features = np.concatenate([self.features, habits], axis=-1)
        return Lattice(self.turns, self.candidates, features, self.allowed)

    def speaker_probabilities(self, model: Model) -> Floats:
        if len(self.turns) < MIN_TURNS_FOR_HABITS:
            beliefs = self.decode(model.first_pass)
        else:
            beliefs = self.with_habits(model.first_pass).decode(model.second_pass)
        probabilities: Floats = beliefs[..., :LISTENS].sum(axis=-1)
        return probabilities


def build_lattice(turns: Sequence[Turn], speakers: Integers, presence: Presence) -> Lattice:
    """`speakers` has who a person has set for each turn, or NOBODY."""
    required = np.stack([speakers, [presence.owner(turn.tag) for turn in turns]], axis=1)
    candidates = presence.candidates(np.array([turn.start for turn in turns]), required)
    allowed = (speakers == NOBODY)[:, None] | (candidates == speakers[:, None])
    features = text_features(turns, speakers, candidates, presence)
    return Lattice(turns, candidates, features, allowed.astype(np.float32))


def without_padding(scores: Floats, candidates: Integers) -> Floats:
    """Rule out the empty places of a turn that has few candidates."""
    is_padding = candidates == NOBODY
    is_padding[..., 0] = False
    scores[is_padding] = IMPOSSIBLE
    return scores
