"""Fits a network by gradient descent: to pairs of names, or to the turns of conversations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from books.speakers.model.chain import OUTPUTS, carry_over, posteriors
from books.speakers.model.decoding import Lattice, without_padding
from books.speakers.model.network import Floats, Integers, Network

SEQUENCE_TURNS = 32
BATCH_SEQUENCES = 16
BATCH_PAIRS = 512

Batch = Callable[[np.random.Generator], tuple[Floats, Callable[[Floats], Floats]]]
"""Draws features, with the function from their scores to the gradient of the loss."""


@dataclass(frozen=True)
class Recipe:
    hidden_units: int
    members: int  # Networks that are fitted apart, and then averaged.
    steps: int
    learning_rate: float
    weight_decay: float
    dropout: float


@dataclass(frozen=True)
class Conversations:
    lattice: Lattice
    right: Floats  # 1 for each candidate who would be right. All are, where there is no label.
    weight: float


def fit_pairs(features: Floats, is_same: Floats, weights: Floats, recipe: Recipe) -> Network:
    """Minimise the weighted logistic loss."""
    chances = weights.astype(float) / weights.sum(dtype=float)

    def batch(random: np.random.Generator) -> tuple[Floats, Callable[[Floats], Floats]]:
        rows = random.choice(len(features), BATCH_PAIRS, p=chances)
        wanted = is_same[rows, None]
        return features[rows], lambda odds: ((1 + np.tanh(odds / 2)) / 2 - wanted) / len(rows)

    return _fit(batch, features.shape[-1], 1, recipe)


def fit_logistic(features: Floats, outcomes: Floats, weights: Floats) -> Floats:
    """This is a logistic regression with a slight ridge, by Newton's method."""
    fitted, ridge = np.zeros(features.shape[1]), 1e-4 * weights.sum()
    for _ in range(20):
        predicted = 1 / (1 + np.exp(-features @ fitted))
        curvature = features.T @ (features * (weights * predicted * (1 - predicted))[:, None])
        slope = features.T @ (weights * (outcomes - predicted)) - ridge * fitted
        fitted += np.linalg.solve(curvature + ridge * np.eye(len(fitted)), slope)
    return fitted.astype(np.float32)


def fit_turns(books: Sequence[Conversations], recipe: Recipe) -> Network:
    """Maximise the likelihood of the right speakers, on stretches drawn at random."""
    chances = np.array([book.weight for book in books])
    chances /= chances.sum()

    def batch(random: np.random.Generator) -> tuple[Floats, Callable[[Floats], Floats]]:
        drawn = [books[i] for i in random.choice(len(books), BATCH_SEQUENCES, p=chances)]
        starts = [random.integers(len(book.right) - SEQUENCE_TURNS + 1) for book in drawn]

        def gather(arrays: Sequence[Floats | Integers]) -> Floats:
            return np.stack(
                [a[at : at + SEQUENCE_TURNS] for a, at in zip(arrays, starts, strict=True)]
            )

        candidates = gather([book.lattice.candidates for book in drawn])
        right, carry = gather([book.right for book in drawn]), carry_over(candidates)

        def gradient(scores: Floats) -> Floats:
            scores = without_padding(scores.reshape(*candidates.shape, OUTPUTS), candidates)
            expected = posteriors(scores, np.ones_like(right), carry)
            return (expected - posteriors(scores, right, carry)) / (len(drawn) * SEQUENCE_TURNS)

        return gather([book.lattice.features for book in drawn]), gradient

    return _fit(batch, books[0].lattice.features.shape[-1], OUTPUTS, recipe)


def _fit(batch: Batch, inputs: int, outputs: int, recipe: Recipe) -> Network:
    """Networks side by side are one wider network, whose output is the mean of theirs."""
    members = [_descend(batch, inputs, outputs, recipe, seed) for seed in range(recipe.members)]
    return Network(
        np.hstack([each.hidden_weights for each in members]),
        np.hstack([each.hidden_bias for each in members]),
        np.vstack([each.output_weights for each in members]) / len(members),
    )


def _descend(batch: Batch, inputs: int, outputs: int, recipe: Recipe, seed: int) -> Network:
    """This is AdamW, with a learning rate that falls to nothing."""
    random, units = np.random.default_rng(seed), recipe.hidden_units
    network = Network(
        random.normal(0, inputs**-0.5, (inputs, units)).astype(np.float32),
        np.zeros(units, np.float32),
        random.normal(0, units**-0.5, (units, outputs)).astype(np.float32),
    )
    parameters = list(vars(network).values())
    means, squares = ([np.zeros_like(each) for each in parameters] for _ in range(2))
    for step in range(1, recipe.steps + 1):
        features, loss_gradient = batch(random)
        # The candidates of a turn lose the same units, so that their scores stay comparable.
        shape = (*features.shape[: 1 + (features.ndim > 2) * (features.ndim - 3)], units)
        kept = (random.random(shape, np.float32) > recipe.dropout) / np.float32(1 - recipe.dropout)
        kept = kept.reshape(-1, units)
        features = features.reshape(-1, inputs)
        kept = kept.repeat(len(features) // len(kept), axis=0)
        hidden = network.hidden(features) * kept
        outer = loss_gradient(hidden @ network.output_weights).reshape(-1, outputs)
        inner = (outer @ network.output_weights.T) * (hidden > 0) * kept
        gradients = features.T @ inner, inner.sum(axis=0), hidden.T @ outer
        rate = recipe.learning_rate * min(step / 20, 1 - step / recipe.steps)
        for each, gradient, mean, square in zip(parameters, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            direction = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-7)
            each -= rate * (direction + recipe.weight_decay * each)
    return network
