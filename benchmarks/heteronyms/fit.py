"""Fits models/text/heteronyms/weights.npz, on nothing that is held out.

python -m benchmarks.heteronyms.fit WIKIPEDIA NOVELS TAGGED.jsonl

It prints the accuracy in cross-validation, which is what the settings here were chosen by.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import optimize, sparse, special

from benchmarks.heteronyms import corpora
from benchmarks.heteronyms.network import as_array, fit_network
from models.text.heteronyms.classifier import WEIGHTS, Classifier
from models.text.heteronyms.readings import readings_of
from models.text.neighbours import Neighbours

FOLDS = 5
MOST_READINGS = 3
LEAST_WEIGHT = 0.02
# The standard deviation that a kind of feature's weights are expected to have.
SHARED_SPREAD, USUAL_SPREAD = 3.0, 0.8
SPREADS = {"tags": 0.25, "cue": 0.7, "bias": 1.5, "fiction": 0.8, "case": 1.5, "near": 0.4}


class Regression:
    """Holds one row of features for each reading of each example, and fits a softmax to them."""

    def __init__(self, classifier: Classifier, examples: list[corpora.Example]) -> None:
        columns: dict[str, int] = {}
        cells, labels = [], []
        self._is_absent = np.ones((len(examples), MOST_READINGS), bool)
        for number, each in enumerate(examples):
            span = each.start, each.start + len(each.word)
            rows = classifier.features(each.text, *span, Neighbours(each.before, each.after))
            self._is_absent[number, : len(rows)] = False
            labels.append([reading.name for reading in readings_of(each.word)].index(each.reading))
            for row, features in enumerate(rows, number * MOST_READINGS):
                cells += [
                    (row, columns.setdefault(k, len(columns)), v) for k, v in features.items()
                ]
        self.names, self.labels = list(columns), np.array(labels)
        rows, places, values = zip(*cells, strict=True)
        shape = len(examples) * MOST_READINGS, len(columns)
        self._matrix = sparse.csr_array((values, (rows, places)), shape)

    def log_probabilities(self, weights: np.ndarray) -> np.ndarray:
        scores = (self._matrix @ weights).reshape(-1, MOST_READINGS)
        return special.log_softmax(scores - 1e3 * self._is_absent, axis=1)

    def fit(self, is_used: np.ndarray) -> np.ndarray:
        spreads = np.array([_spread(name) for name in self.names])
        truth = np.eye(MOST_READINGS)[self.labels]

        def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            logs = self.log_probabilities(scaled * spreads)
            errors = (np.exp(logs) - truth) * is_used[:, None]
            value = scaled @ scaled / 2 - (logs * truth)[is_used].sum()
            return value, scaled + spreads * (self._matrix.T @ errors.ravel())

        start, options = np.zeros(len(spreads)), {"ftol": 1e-7}
        return (
            spreads * optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
        )


def _spread(name: str) -> float:
    if name in ("tags", "past", "story", "cue", "close cue", "first"):
        return SHARED_SPREAD
    parts = name.split()
    return SPREADS.get(parts[min(2, len(parts) - 1)], USUAL_SPREAD)


def cross_validate(regression: Regression, examples: list[corpora.Example]) -> np.ndarray:
    """Return each example's probabilities from a fit that did not see it, or its novel."""
    novels = sorted({each.source for each in examples} - {"wikipedia", "written"})
    groups = [novels.index(e.source) if e.source in novels else n for n, e in enumerate(examples)]
    folds = np.array(groups) % FOLDS
    logs = np.zeros((len(examples), MOST_READINGS))
    for fold in range(FOLDS):
        logs[folds == fold] = regression.log_probabilities(regression.fit(folds != fold))[
            folds == fold
        ]
    is_right = logs.argmax(axis=1) == regression.labels
    kinds = ["fiction" if each.source in novels else each.source for each in examples]
    for kind, count in Counter(kinds).items():
        print(f"{kind}: {is_right[np.array(kinds) == kind].mean():.2%} of {count:,}")
    return np.exp(logs)


def fit_regressions(network: dict[str, np.ndarray], examples: list[corpora.Example]) -> None:
    unweighted = Classifier(network | {"features": as_array([""]), "weights": np.zeros(1)})
    regression = Regression(unweighted, examples)
    cross_validate(regression, examples)
    weights = regression.fit(np.ones(len(examples), bool))
    is_kept = np.abs(weights) >= LEAST_WEIGHT
    names = as_array([name for name, keep in zip(regression.names, is_kept, strict=True) if keep])
    np.savez_compressed(
        WEIGHTS, **network, features=names, weights=weights[is_kept].astype(np.float16)
    )


def training_examples(wikipedia: Path, novels: Path) -> list[corpora.Example]:
    examples = *corpora.wikipedia(wikipedia), *corpora.fiction(novels), *corpora.written()
    # The Wikipedia set gives the adjective "upset" the noun's stress, which few speakers do.
    wanted = (each for each in examples if (each.source, each.word) != ("wikipedia", "upset"))
    return [each for each in wanted if not each.is_held_out]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("wikipedia", "novels", "tagged"):
        parser.add_argument(name, type=Path)
    paths = parser.parse_args()
    fit_regressions(fit_network(paths.tagged), training_examples(paths.wikipedia, paths.novels))


if __name__ == "__main__":
    main()
