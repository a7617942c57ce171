"""A stock voice or a blend is a pack, which holds a style for every length of input."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from models.audio.samples import Samples
from models.catalog.kokoro_files import PACK_SHAPE
from models.engines.kokoro import decoder, prosody
from models.engines.kokoro.layers import Layers


class LoadedVoice(Protocol):
    @property
    def language(self) -> str: ...

    def say(
        self, ids: Sequence[int], speed: float, noise: np.random.Generator
    ) -> tuple[Samples, Tensor]:
        """Return the samples, and each token's length in frames."""


@dataclass(frozen=True)
class StockVoice:
    layers: Layers
    pack: Tensor
    language: str

    def say(
        self, ids: Sequence[int], speed: float, noise: np.random.Generator
    ) -> tuple[Samples, Tensor]:
        layers = self.layers
        timbre, style = style_for(self.pack, ids).chunk(2)
        encoded = prosody.encode_prosody(layers, prosody.run_albert(layers, ids), style)
        frames = prosody.whole_frames(prosody.predict_durations(layers, encoded) / speed)
        curves = prosody.predict_curves(layers, encoded, frames, style)
        inputs = decoder.DecoderInputs(decoder.encode_phonemes(layers, ids, frames), *curves)
        return decoder.render(layers, inputs, layers.adain(timbre), noise).cpu().numpy(), frames


def read_pack(content: bytes) -> Tensor:
    return torch.from_numpy(np.frombuffer(content, "<f4").reshape(PACK_SHAPE).copy())


def style_for(pack: Tensor, ids: Sequence[int]) -> Tensor:
    """The first row is for one symbol between the two silences."""
    return pack[..., len(ids) - 3, :]
