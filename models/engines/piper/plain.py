"""Runs a voice's own graph on ONNX Runtime. It runs anywhere, and specifies the tuned network."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from models.audio.samples import Samples
from models.compiled.disk_cache import as_array
from models.engines.onnx_sessions import RUNTIME_VERSION, Session, simplified
from models.engines.piper.inputs import Inputs
from models.engines.piper.weights import Weights

# A stream is vocoded a window of frames at a time, each about 12 ms. With more context than the
# vocoder can see, the samples are those of the whole. A shorter window would round differently.
SHORTEST_WINDOW, WINDOW, CONTEXT_FRAMES = 128, 384, 16


class PlainNetwork:
    def __init__(self, weights: Weights) -> None:
        halves = weights.prepared("plain", _halves, RUNTIME_VERSION)
        self._acoustics, self._vocoder = (Session(half.tobytes()) for half in halves)

    def run(self, inputs: Inputs, streaming: bool) -> Iterator[Samples]:
        feed = inputs.feed()
        frames = self._acoustics.run(feed)
        count = frames.shape[-1]
        cuts = range(SHORTEST_WINDOW, count - SHORTEST_WINDOW, WINDOW) if streaming else ()
        for start, stop in pairwise([0, *cuts, count]):
            first = max(0, start - CONTEXT_FRAMES)
            window = np.ascontiguousarray(frames[..., first : stop + CONTEXT_FRAMES])
            samples = self._vocoder.run(feed | {self._vocoder.inputs[0]: window}).reshape(-1)
            hop = len(samples) // window.shape[-1]
            yield samples[(start - first) * hop : (stop - first) * hop]


def _halves(weights: Path) -> list[np.ndarray]:
    from models.engines.piper import graphs  # onnx is slow to import.

    model = graphs.with_noise_as_inputs(weights)
    cut = graphs.vocoder_input(model)
    return [
        as_array(simplified(half(model, cut)))
        for half in (graphs.subgraph_to, graphs.subgraph_from)
    ]
