"""A voice runs the model in two steps: from tokens to durations, and from frames to samples.

Both steps take a batch. They are the same for one text on a CPU and many on an accelerator.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.engines.kokoro import decoder, prosody
from models.engines.kokoro.layers import Layers, Norm

LayersT = TypeVar("LayersT", bound=Layers)
Speech = tuple[NDArray[np.float32], Tensor]
"""Speech is the samples, and each token's length in frames."""

STYLE_CHANNELS = 256  # The first half of a style sets the timbre, and the second the prosody.


@dataclass(frozen=True)
class LoadedVoice(ABC):
    layers: Layers
    language: str

    def say(self, ids: Sequence[int], speed: float, noise: np.random.Generator) -> Speech:
        """Say one text, with no padding."""
        layers, style = self._own_layers, self.style(ids)
        frames, *by_token = self.encode(layers, layers.ids(ids), style, speed)
        frames = frames[0].cpu()
        encoded, phonemes = (prosody.repeat_by_frames(each, frames) for each in by_token)
        drawn = layers.tensor(draw_noise(noise, int(frames.sum())))
        samples = self.render(layers, encoded, phonemes, style, drawn[None])
        return self.post_process(samples[0].cpu()).numpy(), frames

    def encode(
        self, layers: Layers, ids: Tensor, style: Tensor, speed: Tensor | float
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return each token's frames, its prosody encoding and its phoneme encoding."""
        encoded, durations = self._durations(layers, prosody.run_albert(layers, ids), style)
        frames = layers.masked(prosody.whole_frames(durations / speed))
        return frames, encoded, decoder.encode_phonemes(layers, ids)

    def render(
        self, layers: Layers, encoded: Tensor, phonemes: Tensor, style: Tensor, noise: Tensor
    ) -> Tensor:
        """Return samples, from the two encodings repeated for each frame."""
        pitch, energy = self._curves(layers, encoded, style)
        return decoder.render(layers, phonemes, pitch, energy, self._norm(layers, style), noise)

    def adapt(self, layers: LayersT) -> LayersT:
        """Return the layers with any weights that this voice changes."""
        return layers

    def post_process(self, samples: Tensor) -> Tensor:
        """Finish one text's samples, on the CPU."""
        return samples

    @abstractmethod
    def style(self, ids: Sequence[int]) -> Tensor: ...

    @cached_property
    def _own_layers(self) -> Layers:
        return self.adapt(self.layers)

    @abstractmethod
    def _durations(
        self, layers: Layers, context: Tensor, style: Tensor
    ) -> tuple[Tensor, Tensor]: ...

    @abstractmethod
    def _curves(self, layers: Layers, by_frame: Tensor, style: Tensor) -> tuple[Tensor, Tensor]: ...

    @abstractmethod
    def _norm(self, layers: Layers, style: Tensor) -> Norm: ...


@dataclass(frozen=True)
class StockVoice(LoadedVoice):
    """Stock voices and blends differ only in their styles, so any of them can share a batch."""

    pack: Tensor  # It holds a style for every length of input.

    def style(self, ids: Sequence[int]) -> Tensor:
        return style_for(self.pack, ids)

    def _durations(self, layers: Layers, context: Tensor, style: Tensor) -> tuple[Tensor, Tensor]:
        encoded = prosody.encode_prosody(layers, context, style.chunk(2, -1)[1])
        return encoded, prosody.predict_durations(layers, encoded)

    def _curves(self, layers: Layers, by_frame: Tensor, style: Tensor) -> tuple[Tensor, Tensor]:
        return prosody.predict_curves(layers, by_frame, style.chunk(2, -1)[1])

    def _norm(self, layers: Layers, style: Tensor) -> Norm:
        return layers.adain(style.chunk(2, -1)[0])


def draw_noise(generator: np.random.Generator, frames: int) -> NDArray[np.float32]:
    """Draw on the CPU, so that a seed can give the same noise on every device."""
    return generator.standard_normal(frames * decoder.FRAME_SAMPLES, dtype=np.float32)


def read_pack(content: bytes) -> Tensor:
    return torch.from_numpy(np.frombuffer(content, "<f4").reshape(-1, STYLE_CHANNELS).copy())


def style_for(pack: Tensor, ids: Sequence[int]) -> Tensor:
    """The first row is for one symbol between the two silences."""
    return pack[..., len(ids) - 3, :]
