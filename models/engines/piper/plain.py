"""A voice's own graph on ONNX Runtime. It runs anywhere, and specifies the tuned network."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from models.audio.samples import Samples
from models.engines.piper.keeping import Arrays, Weights, as_array, kept
from models.engines.piper.sessions import RUNTIME_VERSION, Session, simplified

_RECIPE = 1
# A stream is vocoded a window of frames at a time, each about 12 ms. With more context than the
# vocoder can see, the samples are those of the whole. A shorter window would round differently.
SHORTEST_WINDOW, WINDOW, CONTEXT_FRAMES = 128, 384, 16


class PlainNetwork:
    def __init__(self, weights: Weights) -> None:
        name = f"{weights.content_hash}-plain-{_RECIPE}-{RUNTIME_VERSION}"
        halves = kept(name, lambda: _halves(weights.fetch()))
        self._acoustics = Session(halves["acoustics"].tobytes())
        self._vocoder = Session(halves["vocoder"].tobytes())

    def run(self, inputs: Arrays, streaming: bool) -> Iterator[Samples]:
        [frames] = self._acoustics.run(inputs)
        count = frames.shape[-1]
        cuts = range(SHORTEST_WINDOW, count - SHORTEST_WINDOW, WINDOW) if streaming else ()
        for start, stop in pairwise([0, *cuts, count]):
            first = max(0, start - CONTEXT_FRAMES)
            window = np.ascontiguousarray(frames[..., first : stop + CONTEXT_FRAMES])
            samples = self._vocoder.run(inputs | {self._vocoder.inputs[0]: window})[0].reshape(-1)
            hop = len(samples) // window.shape[-1]
            yield samples[(start - first) * hop : (stop - first) * hop]


def _halves(weights: Path) -> Arrays:
    from models.engines.piper import graphs  # onnx is slow to import.

    model = graphs.with_noise_as_inputs(weights)
    cut = graphs.vocoder_input(model)
    acoustics, vocoder = graphs.up_to(model, [cut]), graphs.on_from(model, cut)
    return {"acoustics": as_array(simplified(acoustics)), "vocoder": as_array(simplified(vocoder))}
