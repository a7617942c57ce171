from collections.abc import Iterator
from typing import Protocol

from models.audio.samples import Samples
from models.compiled.targets import usable_targets
from models.engines.piper.inputs import Inputs
from models.engines.piper.weights import Weights


class Network(Protocol):
    def run(self, inputs: Inputs, streaming: bool) -> Iterator[Samples]:
        """Yield the samples in chunks, of which the first comes early if `streaming`."""


def open_network(weights: Weights, may_tune: bool) -> Network:
    """Pick the fastest way to run a voice. Each is slow to import, so only that one is imported."""
    if may_tune and (targets := usable_targets()):
        from models.engines.piper.tuned import tuned_network

        if tuned := tuned_network(weights, targets[0]):
            return tuned
    from models.engines.piper.plain import PlainNetwork

    return PlainNetwork(weights)
