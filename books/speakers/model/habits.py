"""Describes each candidate by the habits that the first pass believes them to have.

A habit is the words that someone uses, what they call others, what they are called, and who they
talk with. Each is counted over the rest of the book, so that a guess cannot confirm itself.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

from books.speakers.model.chain import LISTENS
from books.speakers.model.features import Column, shifted, stack
from books.speakers.model.network import Floats, Integers
from books.speakers.parsing.turns import Turn
from models.text.english.dictionary import is_word

MAX_VOCABULARY = 3000
PASSAGE_TURNS = 12  # A turn is compared with the book less the passage that it is in.
MIN_BELIEF = 0.05


def habit_features(turns: Sequence[Turn], candidates: Integers, posteriors: Floats) -> Floats:
    speaks, listens = posteriors[..., :LISTENS].sum(axis=-1), posteriors[..., LISTENS]
    vocatives = [[each.name for each in turn.vocatives] for turn in turns]
    descriptions = [[turn.tag.name] if turn.tag and turn.tag.name else [] for turn in turns]
    genders = [[turn.tag.gender] if turn.tag and turn.tag.gender else [] for turn in turns]
    likeliest = candidates[np.arange(len(turns)), speaks.argmax(axis=1)].tolist()
    partners = candidates[np.arange(len(turns)), listens.argmax(axis=1)].tolist()
    words = [list(dict.fromkeys(token.lower() for token in turn.tokens)) for turn in turns]
    openings = [
        [tuple(turn.tokens[1:3]), turn.verb, len(turn.tokens).bit_length()] for turn in turns
    ]

    spellings = [[each for each in own if _is_unusual(each)] for own in words]

    def habit(items: Sequence[Sequence[Hashable]], beliefs: Floats, smoothing: float) -> Column:
        return _association(items, candidates, beliefs, smoothing)

    style = habit(words, speaks, 3000)
    style -= style.max(axis=1, keepdims=True)
    lengths = np.array([len(each) for each in words])[:, None]
    calls = [
        [(name, who) for name in names] for names, who in zip(vocatives, partners, strict=True)
    ]
    columns = [
        np.tanh(style / 4),
        np.tanh(style / 16),
        style / np.sqrt(1 + lengths),
        habit(openings, speaks, 100) / 2,
        habit(spellings, speaks, 200) / 4,
        habit(descriptions, speaks, 5) / 2,
        habit(genders, speaks, 2) / 2,
        habit(vocatives, speaks, 10) / 2,
        habit(calls, speaks, 10) / 2,
        habit(vocatives, listens, 10) / 2,
        habit([[], *vocatives[:-1]], speaks, 10) / 2,
        habit([*vocatives[1:], []], speaks, 10) / 2,
        habit([[each.name for each in turn.mentions] for turn in turns], speaks, 50) / 4,
        habit([[who] for who in partners], speaks, 20) / 2,
        habit([[who] for who in likeliest], listens, 20) / 2,
        *_nearby_beliefs(candidates, speaks),
    ]
    return stack([np.clip(column, -4, 4) for column in columns], candidates)


def _is_unusual(word: str) -> bool:
    """Tell whether a word is a contraction, or spelt as in a dialect."""
    return (word.isalpha() and not is_word(word)) or (len(word) > 1 and "'" in word)


def _association(
    items: Sequence[Sequence[Hashable]], candidates: Integers, beliefs: Floats, smoothing: float
) -> Column:
    """Return how much likelier a turn's items are with each candidate than with anyone.

    This is the log ratio of naive Bayes, with a Dirichlet prior of `smoothing` items.
    """
    counts = Counter(item for own in items for item in own).most_common(MAX_VOCABULARY)
    numbers = {item: number for number, (item, count) in enumerate(counts) if count > 1}
    entries = [(t, numbers[item]) for t, own in enumerate(items) for item in own if item in numbers]
    scores = np.zeros(candidates.shape)
    if not entries:
        return scores
    turns, ids = np.array(entries).T
    people, weights = candidates[turns] + 1, beliefs[turns]
    passages = (turns // PASSAGE_TURNS)[:, None]
    size = candidates.max() + 2
    together = _elsewhere(
        people * len(numbers) + ids[:, None], size * len(numbers), passages, weights
    )
    totals = _elsewhere(people, size, passages, weights)
    share = (np.bincount(ids) / len(ids))[ids, None]
    ratios = np.log((together / share + smoothing) / (totals + smoothing))
    np.add.at(scores, turns, ratios * (people > 0))
    return scores


def _elsewhere(keys: Integers, size: int, passages: Integers, weights: Floats) -> Column:
    """Return the total weight of each entry's key in the passages other than its own."""
    counted = weights > MIN_BELIEF
    local_keys = passages * size + keys
    unique, inverse = np.unique(np.append(local_keys[counted], -1), return_inverse=True)
    local = np.bincount(inverse, np.append(weights[counted], 0))
    found = np.searchsorted(unique, local_keys, side="right") - 1
    overall = np.bincount(keys[counted], weights[counted], size)
    elsewhere: Column = overall[keys] - local[found] * (unique[found] == local_keys)
    return elsewhere.clip(0)


def _nearby_beliefs(candidates: Integers, speaks: Floats) -> Iterator[Column]:
    """Yield how much of the conversation each candidate has, before and after the turn."""

    def mean(offsets: Iterable[int]) -> Column:
        beliefs = [
            (
                (candidates[:, :, None] == shifted(candidates, by, -2)[:, None, :])
                @ shifted(speaks, by)[..., None]
            )[..., 0]
            for by in offsets
        ]
        return np.where(candidates >= 0, np.sqrt(np.mean(beliefs, axis=0)), 0)

    for sign in (-1, 1):
        yield mean(range(2 * sign, 6 * sign, sign))
        yield mean(range(6 * sign, 20 * sign, sign))
