"""Decides a run of turns jointly, as a conditional random field.

A state is a pair: who speaks, and who last spoke before them, here called the partner. At each turn
the speaker stays, or the partner replies, or someone else joins in. That is all that it takes to
carry one tag through a page of untagged dialogue, in both directions.

Arrays are indexed by sequence, turn and candidate. Candidate 0 is anyone who is not among the rest.
"""

import numpy as np

from books.speakers.model.network import Floats, Integers

# A candidate has a score for speaking by each of the three moves, and one for being the partner.
STAYS, REPLIES, JOINS, LISTENS = range(4)
OUTPUTS = 4

_LOWEST_SCORE = -40
_FORGETTING = 1e-9  # Keeps every state possible, whatever a person has set.


def carry_over(candidates: Integers) -> Floats:
    """Return, for each turn, the matrix that takes the last turn's candidates to its own."""
    previous = np.concatenate([candidates[..., :1, :], candidates[..., :-1, :]], axis=-2)
    same = (previous[..., :, None] == candidates[..., None, :]) & (candidates[..., None, :] >= 0)
    same[..., 0] = ~same.any(axis=-1)
    return np.asarray(same, np.float32)


def posteriors(scores: Floats, allowed: Floats, carry: Floats) -> Floats:
    """Return the probability of what each score stands for, by the forward-backward algorithm.

    `allowed` is 1 for each candidate who may be a turn's speaker, and 0 for the others.
    """
    sequences, turns, size, _ = scores.shape
    relative = scores.copy()
    for group in (relative[..., :LISTENS], relative[..., LISTENS:]):
        group -= group.max(axis=(2, 3), keepdims=True)
    weights = np.exp(np.maximum(relative, _LOWEST_SCORE).astype(np.float64))
    moves = weights[..., :LISTENS] * allowed[..., None]
    listens = weights[..., LISTENS]
    # Nobody is their own partner, but two unknown people may talk to each other.
    distinct = 1 - np.eye(size)
    distinct[0, 0] = 1

    arrivals = np.empty((turns, sequences, 3, size, size))
    belief = np.tile(distinct / distinct.sum(), (sequences, 1, 1))
    for turn in range(turns):
        belief = carry[:, turn].swapaxes(1, 2) @ belief @ carry[:, turn] + _FORGETTING
        arrival = arrivals[turn]
        arrival[:, STAYS] = belief
        arrival[:, REPLIES] = belief.swapaxes(1, 2)
        arrival[:, JOINS] = belief.sum(axis=2)[:, None, :] - arrival[:, REPLIES]
        arrival[:, JOINS, 0] += belief[:, :, 0]
        arrival *= (
            moves[:, turn].swapaxes(1, 2)[..., None] * listens[:, turn, None, None] * distinct
        )
        belief = arrival.sum(axis=1)
        belief /= belief.sum(axis=(1, 2), keepdims=True)

    result = np.empty(scores.shape, np.float32)
    future = np.ones((sequences, size, size))
    for turn in reversed(range(turns)):
        joint = arrivals[turn] * future[:, None]
        joint /= joint.sum(axis=(1, 2, 3), keepdims=True)
        result[:, turn, :, :LISTENS] = joint.sum(axis=3).swapaxes(1, 2)
        result[:, turn, :, LISTENS] = joint.sum(axis=(1, 2))
        future = future * listens[:, turn, None, :] * distinct
        stays, replies, joins = (future * moves[:, turn, :, move, None] for move in range(3))
        future = stays + (replies - joins).swapaxes(1, 2) + joins.sum(axis=1)[:, :, None]
        future[:, :, 0] += joins[:, 0]
        future = carry[:, turn] @ np.maximum(future, 0) @ carry[:, turn].swapaxes(1, 2)
        future = future / future.max(axis=(1, 2), keepdims=True) + _FORGETTING
    return result
