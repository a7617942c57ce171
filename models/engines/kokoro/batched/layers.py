"""Runs Kokoro's layers on a padded batch, so that no row depends on its padding or its neighbours.

The padding may hold anything, even NaN. Every layer that looks along time masks its input first.
"""

import copy
import re
from collections.abc import Mapping
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from models.engines.kokoro.constants import NORM_EPSILON
from models.engines.kokoro.layers import Layers

# These convolutions are nearly all of the arithmetic. The other layers decide timing and pitch,
# or make the spectrum itself, and stay in float32.
HALF_PRECISION_WEIGHTS = re.compile(
    r"(encode|decode\.\d)\.(conv|pool)|generator\.(ups|noise_convs|.*\.convs)"
)
CLOSED_GATE = -1e4  # Its sigmoid is exactly zero.
FLAG_CHANNELS = 8  # One would do, but matrix units want widths in multiples of eight.


class PaddedLayers(Layers):
    path = "padded"

    def __init__(
        self, weights: Mapping[str, Tensor], device: torch.device, dtype: torch.dtype
    ) -> None:
        super().__init__(weights, device)
        for name in filter(HALF_PRECISION_WEIGHTS.match, weights):
            self.weights[name] = self.weights[name].to(dtype)
        self._lengths, self._padded_length = torch.empty(0), 0
        self._lengths_by_steps: dict[int, Tensor] = {}
        self._masks: dict[int, Tensor] = {}

    def for_batch(self, lengths: Tensor, padded_length: int) -> Self:
        """Return a copy for rows of these lengths, which count tokens or frames."""
        layers = copy.copy(self)
        layers._lengths, layers._padded_length = lengths, padded_length
        layers._lengths_by_steps, layers._masks = {}, {}
        return layers

    def masked(self, x: Tensor) -> Tensor:
        mask = self._mask(x.shape[1])
        return torch.where(mask[..., None] if x.dim() == 3 else mask, x, 0)

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        mask = self._mask(key.shape[2])[:, None, None]
        return functional.scaled_dot_product_attention(query, key, value, mask)

    def measure(self, x: Tensor) -> tuple[Tensor, Tensor]:
        counts = self._lengths_of(x.shape[1])[:, None, None]
        mean = self.masked(x).sum(1, keepdim=True, dtype=torch.float32) / counts
        variance = self.masked(x - mean).square_().sum(1, keepdim=True) / counts
        return mean, (variance + NORM_EPSILON).sqrt()

    def reflect_ends(self, waves: Tensor, samples: int) -> Tensor:
        last = self._lengths_of(waves.shape[1])[:, None] - 1
        times = torch.arange(-samples, waves.shape[1] + samples, device=self.device).abs()
        return waves.gather(1, (last - (last - times).abs()).clamp(min=0))

    def inverse_stft(self, spectrum: Tensor, window: Tensor, hop: int) -> Tensor:
        """`torch.istft` would count the padding's windows at a row's end, and wait for the host."""
        frames = torch.fft.irfft(spectrum.transpose(1, 2), len(window)) * window
        waves = _overlap_add(self.masked(frames), hop)
        envelopes = _overlap_add(self.masked(window.square().expand_as(frames)), hop)
        edge = len(window) // 2
        return self.masked((waves / envelopes)[:, edge:-edge])

    def conv(self, name: str, x: Tensor, stride: int = 1, dilation: int = 1) -> Tensor:
        return super().conv(name, self._input_for(name, x), stride, dilation)

    def upsample(self, name: str, x: Tensor, factor: int) -> Tensor:
        return super().upsample(name, self._input_for(name, x), factor)

    def lstm(self, name: str, x: Tensor) -> Tensor:
        """The backward direction has to reach each row's end with its state still zero.

        So the input gains a channel that flags the padding, and there shuts the input gate. Unlike
        a packed sequence, that needs no lengths on the host.
        """
        flags = (~self._mask(x.shape[1]))[..., None].expand(-1, -1, FLAG_CHANNELS).to(x.dtype)
        return super().lstm(name, torch.cat([self.masked(x), flags], -1))

    def _lstm_weights(self, name: str) -> dict[str, Tensor]:
        state = super()._lstm_weights(name)
        for key in ("weight_ih_l0", "weight_ih_l0_reverse"):
            state[key] = functional.pad(state[key], (0, FLAG_CHANNELS))
            state[key].chunk(4)[0][:, -1].fill_(CLOSED_GATE)  # The input gate's rows come first.
        return state

    def _input_for(self, name: str, x: Tensor) -> Tensor:
        return self.masked(x.to(self.weights[f"{name}.weight"].dtype))

    def _lengths_of(self, steps: int) -> Tensor:
        """Return each row's length in a signal of this many steps, whatever its rate."""
        if steps not in self._lengths_by_steps:
            rate, extra = divmod(steps, self._padded_length)
            self._lengths_by_steps[steps] = self._lengths * rate + extra
        return self._lengths_by_steps[steps]

    def _mask(self, steps: int) -> Tensor:
        if steps not in self._masks:
            times = torch.arange(steps, device=self.device)
            self._masks[steps] = times < self._lengths_of(steps)[:, None]
        return self._masks[steps]


def _overlap_add(frames: Tensor, hop: int) -> Tensor:
    """Sum [batch, frame, sample] frames, whose length is a multiple of the hop between them."""
    parts = torch.split(frames, hop, -1)
    total = frames.new_zeros(len(frames), frames.shape[1] + len(parts) - 1, hop)
    for delay, part in enumerate(parts):
        total[:, delay : delay + frames.shape[1]] += part
    return total.flatten(1)
