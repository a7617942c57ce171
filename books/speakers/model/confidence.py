"""Estimates how often a guess is right, which its probability in the chain overstates.

The chain takes the characters as given. It cannot know that one may be a part of another.
"""

import numpy as np

from books.speakers.characters.clustering import Cast
from books.speakers.model.decoding import Lattice
from books.speakers.model.network import Floats, Integers
from books.speakers.model.presence import NOBODY
from books.speakers.parsing.mentions import Kind

NEARBY_TURNS = 8  # A guess is less sure if those of this many turns on each side are.
MAX_ODDS = 7
FEW_TURNS = 40  # A character with more is no more likely to be whole.


def best_guesses(lattice: Lattice, probabilities: Floats, cast: Cast) -> tuple[Integers, Floats]:
    """Return each turn's likeliest speaker, and the features that its confidence follows from."""
    probabilities = np.where(lattice.candidates == NOBODY, -1, probabilities)
    best = lattice.candidates[np.arange(len(probabilities)), probabilities.argmax(axis=1)]
    chance = probabilities.max(axis=1).clip(1e-4, 1 - 1e-4)
    odds = np.log(chance / (1 - chance)).clip(-MAX_ODDS, MAX_ODDS)
    window = np.full(2 * NEARBY_TURNS + 1, 1 / (2 * NEARBY_TURNS + 1))
    nearby = np.convolve(np.pad(chance, NEARBY_TURNS, "edge"), window, "valid")
    counts = np.bincount(best).clip(1, FEW_TURNS)
    is_named = np.array([bool(p.proper_names or p.is_narrator) for p in cast.people])[best]
    is_known = np.array([p.known is not None for p in cast.people])[best]
    has_cast = np.mean(is_known)
    is_tagged = [
        bool(turn.tag and turn.tag.kind is Kind.NAME and turn.tag.name in cast.people[who].names)
        for turn, who in zip(lattice.turns, best.tolist(), strict=True)
    ]
    columns = [
        np.ones_like(odds),
        odds,
        np.maximum(odds - 3, 0),
        4 * (1 - nearby),
        is_tagged,
        ~is_named & ~is_known,
        is_known,
        ~is_known * has_cast,
        np.log(counts[best] / counts.max()) * ~is_known,
        np.sqrt(np.array(cast.split_risks))[best],
    ]
    return best, np.array(columns, np.float32).T


def confidences(features: Floats, weights: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-features @ weights)))
