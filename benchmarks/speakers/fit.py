"""Fits the weights of speaker attribution, and prints how they do on novels left out in turn.

    python -m benchmarks.speakers.fit CORPUS [--folds N] [-o books/speakers/weights.npz]

The held-out novels are never read. The folds also give the calibration of the confidence.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.speakers.corpus import CREDIT, HELD_OUT, novel_folders, read_novel
from benchmarks.speakers.evaluate import Result, measure, print_table
from benchmarks.speakers.examples import LabelledBook, labelled_books
from benchmarks.speakers.training import Recipe, fit_pairs, fit_turns
from books.speakers.attribution import calibrated, log_odds
from books.speakers.model import network
from books.speakers.model.network import Floats, Model, Network

ALIASES = Recipe(
    hidden_units=24, members=8, steps=600, learning_rate=0.01, weight_decay=0.6, dropout=0.2
)
FIRST_PASS = Recipe(
    hidden_units=48, members=2, steps=600, learning_rate=0.006, weight_decay=0.3, dropout=0.15
)
SECOND_PASS = replace(FIRST_PASS, members=4)
UNCALIBRATED = np.array([1, 0], np.float32)


def fit_aliases(books: Sequence[LabelledBook]) -> Network:
    """Fit twice, since which pairs of groups are met depends on the network that merges them."""
    aliases = None
    for _ in range(2):
        pairs = [pair for book in books for pair in book.pairs(aliases)]
        aliases = fit_pairs(
            *(np.array(each, np.float32) for each in zip(*pairs, strict=True)), ALIASES
        )
    assert aliases
    return aliases


def fit_model(books: Sequence[LabelledBook]) -> Model:
    aliases = fit_aliases(books)
    examples = [book.conversations(aliases) for book in books]
    first_pass = fit_turns(examples, FIRST_PASS)
    examples = [replace(each, lattice=each.lattice.with_habits(first_pass)) for each in examples]
    return Model(aliases, first_pass, fit_turns(examples, SECOND_PASS), UNCALIBRATED)


def fit_calibration(results: Sequence[Result]) -> Floats:
    """This is Platt scaling: a logistic regression on the log odds, by Newton's method."""
    outcomes = [each for result in results for each in (*result.bare, *result.with_cast)]
    confidences, is_right = np.array(
        [(each.guess.confidence, each.is_right) for each in outcomes if each.guess]
    ).T
    inputs = np.stack([log_odds(confidences), np.ones_like(confidences)], axis=1)
    calibration = np.zeros(2, np.float32)
    for _ in range(20):
        predicted = calibrated(confidences, calibration)
        curvature = inputs.T @ (inputs * (predicted * (1 - predicted))[:, None])
        calibration += np.linalg.solve(curvature, inputs.T @ (is_right - predicted))
    return calibration


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--folds", type=int, help="By default, each novel is a fold.")
    shipped = Path(network.__file__).with_name(network.WEIGHTS_FILE)
    parser.add_argument("-o", "--output", type=Path, default=shipped)
    arguments = parser.parse_args()

    novels = [read_novel(f) for f in novel_folders(arguments.corpus) if f.name not in HELD_OUT]
    folds = len(novels) if arguments.folds is None else arguments.folds
    if not 2 <= folds <= len(novels):
        parser.error(f"--folds must be from 2 to the number of novels, which is {len(novels)}.")
    books = [book for novel in novels for book in labelled_books(novel)]
    models: dict[str, Model] = {}
    for fold in range(folds):
        left_out = [novel.name for novel in novels[fold::folds]]
        print(f"Fitting without {', '.join(left_out)}", flush=True)
        model = fit_model([book for book in books if book.novel.name not in left_out])
        models |= dict.fromkeys(left_out, model)
    calibration = fit_calibration([measure(novel, models[novel.name]) for novel in novels])
    print_table([measure(n, replace(models[n.name], calibration=calibration)) for n in novels])
    replace(fit_model(books), calibration=calibration).save(arguments.output, CREDIT)


if __name__ == "__main__":
    main()
