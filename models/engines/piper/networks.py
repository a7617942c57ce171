"""Picks the fastest way that this processor has to run a voice."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Protocol

from models.audio.samples import Samples
from models.engines.piper.keeping import Arrays, Weights
from models.engines.piper.plain import PlainNetwork


class Network(Protocol):
    def run(self, inputs: Arrays, streaming: bool) -> Iterator[Samples]:
        """The samples in chunks, of which the first comes early if `streaming`."""


def open_network(weights: Weights, may_tune: bool) -> Network:
    if may_tune and find_spec("llvmlite"):  # Installed only where there are kernels for it to make.
        from models.engines.piper.compiling import usable_registers
        from models.engines.piper.tuned import tuned_network

        usable = usable_registers()
        if usable and (tuned := tuned_network(weights, usable[0])):
            return tuned
    return PlainNetwork(weights)
