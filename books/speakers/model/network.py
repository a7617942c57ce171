"""The small neural networks that weigh the evidence, and the file that holds their weights."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]

WEIGHTS_FILE = "weights.npz"


@dataclass(frozen=True)
class Network:
    """A perceptron with one hidden layer, whose outputs are on a logarithmic scale."""

    hidden_weights: Floats  # Features by hidden units.
    hidden_bias: Floats
    output_weights: Floats  # Hidden units by outputs.

    def hidden(self, features: Floats) -> Floats:
        flat = features.reshape(-1, features.shape[-1])
        return np.maximum(flat @ self.hidden_weights + self.hidden_bias, 0)

    def __call__(self, features: Floats) -> Floats:
        return (self.hidden(features) @ self.output_weights).reshape(*features.shape[:-1], -1)


@dataclass(frozen=True)
class Model:
    aliases: Network  # Whether two groups of names are one person.
    first_pass: Network  # Who speaks, from the text around a turn.
    second_pass: Network  # The same, also knowing what the first pass believes of the whole book.
    calibration: Floats  # The weights of a logistic regression that gives the confidence.

    def save(self, path: Path, credit: str) -> None:
        arrays = {
            f"{name}.{part}": array
            for name in _NETWORKS
            for part, array in vars(getattr(self, name)).items()
        }
        np.savez_compressed(path, calibration=self.calibration, credit=credit, **arrays)


_NETWORKS = ("aliases", "first_pass", "second_pass")


@cache
def shipped_model() -> Model:
    with (files(__package__) / WEIGHTS_FILE).open("rb") as file, np.load(file) as arrays:
        networks = {
            name: Network(*(arrays[f"{name}.{part}"] for part in Network.__annotations__))
            for name in _NETWORKS
        }
        return Model(**networks, calibration=arrays["calibration"])
