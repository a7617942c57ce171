"""Fits the weights of speaker attribution, and prints how they do on authors left out in turn.

    python -m benchmarks.speakers.fit CORPUS [-o books/speakers/model/weights.npz]

The held-out novels are never read. The folds also give the calibration of the confidence.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.speakers.corpus import CREDIT, read_novel
from benchmarks.speakers.evaluate import measure, print_table
from benchmarks.speakers.examples import LabelledBook, Pair, labelled_books
from benchmarks.speakers.training import Recipe, fit_logistic, fit_pairs, fit_turns
from books.speakers.model import network
from books.speakers.model.network import Floats, Model, Network

# No author is in two folds.
FOLDS = (
    ("HardTimes", "OliverTwist", "TheGambler", "TheSportOfTheGods"),
    ("AlicesAdventuresInWonderland", "DaisyMiller", "NightAndDay"),
    ("Emma", "MansfieldPark", "NorthangerAbbey", "PrideAndPrejudice"),
)
ALIASES = Recipe(24, members=6, steps=600, learning_rate=0.01, weight_decay=0.6, dropout=0.2)
FIRST_PASS = Recipe(48, members=1, steps=900, learning_rate=0.006, weight_decay=0.3, dropout=0.15)
SECOND_PASS = replace(FIRST_PASS, members=3)
UNCALIBRATED = np.zeros(0, np.float32)


def fit_aliases(books: Sequence[LabelledBook]) -> Network:
    """Fit twice, since which pairs of groups are met depends on the network that merges them."""

    def fit(pairs: Sequence[Pair]) -> Network:
        features, is_same, weights = (np.array(c, np.float32) for c in zip(*pairs, strict=True))
        return fit_pairs(features, is_same, weights, ALIASES)

    first = fit([pair for book in books for pair in book.first_pairs])
    return fit([pair for book in books for pair in book.pairs(first)])


def fit_model(books: Sequence[LabelledBook]) -> Model:
    aliases = fit_aliases(books)
    examples = [book.conversations(aliases) for book in books]
    first_pass = fit_turns(examples, FIRST_PASS)
    for index, each in enumerate(examples):
        examples[index] = replace(each, lattice=each.lattice.with_habits(first_pass))
    return Model(aliases, first_pass, fit_turns(examples, SECOND_PASS), UNCALIBRATED)


def fit_calibration(books: Sequence[LabelledBook], models: dict[str, Model]) -> Floats:
    """Fit on each book's guesses by the model that has not seen it."""
    rows = [book.judged_guesses(models[book.novel.name]) for book in books]
    return fit_logistic(*(np.concatenate(column) for column in zip(*rows, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    shipped = Path(network.__file__).with_name(network.WEIGHTS_FILE)
    parser.add_argument("-o", "--output", type=Path, default=shipped)
    arguments = parser.parse_args()

    novels = [read_novel(arguments.corpus / name) for fold in FOLDS for name in fold]
    books = [book for novel in novels for book in labelled_books(novel)]
    models: dict[str, Model] = {}
    for fold in FOLDS:
        print(f"Fitting without {', '.join(fold)}", flush=True)
        models |= dict.fromkeys(fold, fit_model([b for b in books if b.novel.name not in fold]))
    calibration = fit_calibration(books, models)
    print_table([measure(n, replace(models[n.name], calibration=calibration)) for n in novels])
    replace(fit_model(books), calibration=calibration).save(arguments.output, CREDIT)


if __name__ == "__main__":
    main()
