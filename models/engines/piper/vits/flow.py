"""The flow runs backwards, from frames drawn for the text to those that the vocoder takes."""

import numpy as np

from models.audio.samples import Samples
from models.compiled.serialisation import serialisable
from models.engines.piper.vits.convolution import Layer


@serialisable
class Gate:
    """Computes tanh(a) * sigmoid(b) as tanh(a) * (tanh(b / 2) + 1) / 2. The weights do the
    halving."""

    both: Layer
    speakers: Samples
    skip: Layer  # It leads straight to the coupling's shift.
    residual: Layer | None


@serialisable
class Coupling:
    """Flips the channels, then shifts the second half by what the first half says."""

    first: Layer
    gates: list[Gate]

    def __call__(self, frames: Samples, speaker: int) -> Samples:
        frames = frames[:, ::-1].copy()
        given, shifted = np.hsplit(frames, 2)
        hidden = self.first(given)
        for gate in self.gates:
            both = gate.both(hidden, gate.speakers[speaker])
            content, opening = np.hsplit(np.tanh(both, out=both), 2)
            gated = opening + 1
            gated *= content
            shifted -= gate.skip(gated)
            if gate.residual:
                hidden = gate.residual(gated, hidden)
        return frames
