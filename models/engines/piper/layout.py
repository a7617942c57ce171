"""The convolutions of a voice's flow and vocoder, each in its place."""

import json
from dataclasses import dataclass, is_dataclass
from typing import Any

import numpy as np

from models.engines.piper.convolution import Convolution
from models.engines.piper.keeping import Arrays, as_array

# A unit is convolutions in a row, whose result is added to their input. A block is units in a row.
Block = list[list[Convolution]]


@dataclass(frozen=True)
class Coupling:
    first: Convolution
    gates: list[Convolution]
    mixes: list[Convolution]  # One after each gate.
    last: Convolution


@dataclass(frozen=True)
class Stage:
    rate: int
    upsample: Convolution  # Each row that it makes is `rate` rows of the blocks' input.
    blocks: list[Block]


@dataclass(frozen=True)
class Layout:
    couplings: list[Coupling]
    first: Convolution
    stages: list[Stage]
    last: Convolution


_KINDS = {kind.__name__: kind for kind in (Convolution, Coupling, Stage, Layout)}


def packed(layout: Layout) -> Arrays:
    arrays: Arrays = {}

    def describe(part: Any) -> dict[str, Any]:
        if is_dataclass(part):
            return {"kind": type(part).__name__, **vars(part)}
        arrays[name := str(len(arrays))] = np.ascontiguousarray(part)
        return {"array": name}

    return {"layout": as_array(json.dumps(layout, default=describe).encode()), **arrays}


def unpacked(arrays: Arrays) -> Layout:
    def build(part: dict[str, Any]) -> Any:
        return arrays[part["array"]] if "array" in part else _KINDS[part.pop("kind")](**part)

    layout: Layout = json.loads(arrays["layout"].tobytes(), object_hook=build)
    return layout
