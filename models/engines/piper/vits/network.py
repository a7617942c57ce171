from collections.abc import Iterator

import numpy as np

from models.audio.samples import Samples
from models.compiled.serialisation import serialisable
from models.engines.piper.inputs import Inputs
from models.engines.piper.vits.convolution import Layer
from models.engines.piper.vits.durations import Durations
from models.engines.piper.vits.encoder import Encoder
from models.engines.piper.vits.flow import Coupling
from models.engines.piper.vits.vocoder import Vocoder

# A stream's chunks are at least about 1.5 seconds, and then 4.5.
_FIRST_CHUNK_SAMPLES, _CHUNK_SAMPLES = 32_000, 96_000


@serialisable
class Vits:
    encoder: Encoder
    durations: Durations
    prior: Layer  # It gives the mean and the log standard deviation of each phoneme's frames.
    couplings: list[Coupling]
    vocoder: Vocoder

    def run(self, inputs: Inputs, streaming: bool) -> Iterator[Samples]:
        """The whole is made exactly as a stream is."""
        frames = self._drawn_frames(inputs)
        for coupling in self.couplings:
            frames = coupling(frames, inputs.speaker)
        chunk, enough = list[Samples](), _FIRST_CHUNK_SAMPLES
        for piece in self.vocoder.stream(frames, inputs.speaker):
            chunk.append(piece)
            if sum(map(len, chunk)) >= enough:
                yield np.concatenate(chunk)
                chunk, enough = [], _CHUNK_SAMPLES
        if chunk:
            yield np.concatenate(chunk)

    def _drawn_frames(self, inputs: Inputs) -> Samples:
        encoded = self.encoder(inputs.ids)
        noise = inputs.duration_noise[: 2 * len(encoded)].reshape(2, -1) * inputs.duration_scale
        lengths = np.exp(self.durations(encoded, inputs.speaker, noise)) * inputs.length_scale
        owners = np.arange(len(encoded)).repeat(np.ceil(lengths).astype(np.int64))
        mean, spread = np.hsplit(self.prior(encoded), 2)
        noise = np.resize(inputs.sound_noise, (mean.shape[1], len(owners))).T
        frames: Samples = mean[owners]
        frames += (np.exp(spread) * inputs.sound_scale)[owners] * noise
        return frames
