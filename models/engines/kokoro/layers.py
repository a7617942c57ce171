"""Defines the operations that Kokoro is made of. Signals are [batch, time, channel]."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.engines.kokoro.constants import NORM_EPSILON, SNAKE_DILATIONS

Measure = Callable[[], tuple[Tensor, Tensor]]
"""Finds the mean and the spread of each channel of a signal."""
Norm = Callable[[str, Measure], tuple[Tensor, Tensor]]
"""Returns each channel's scale and shift at a named layer. A voice enters the network this way."""


class Layers:
    """Holds the weights on their device, and applies them by name to signals with no padding.

    `tuned.layers` runs them faster on a CPU, and `batched.layers` runs them on padded batches.
    """

    path, has_bfloat16 = "plain", False

    def __init__(self, weights: Mapping[str, Tensor], device: torch.device) -> None:
        self.device = device
        self.weights = {name: weight.to(device) for name, weight in weights.items()}
        self._lstms: dict[str, nn.LSTM] = {}
        self._on_progress: Callable[[], None] = lambda: None

    def for_fitting(self, on_progress: Callable[[], None]) -> Self:
        """Return a copy that calls this at every convolution, to report progress."""
        copied = copy.copy(self)
        copied._on_progress = on_progress
        return copied

    def with_changes(self, changes: Mapping[str, Tensor]) -> Self:
        """Return a copy with these added to their weights. It shares all the others."""
        changed = copy.copy(self)
        changed.weights = self.weights | {
            name: (self.weights[name] + change).to(self.weights[name].dtype)
            for name, change in changes.items()
        }
        return changed

    def tensor(self, values: object) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32).to(self.device)

    def ids(self, ids: Sequence[int]) -> Tensor:
        """Return a batch of this one row."""
        return torch.tensor([ids], device=self.device)

    def masked(self, x: Tensor) -> Tensor:
        """Zero whatever follows the end of each row."""
        return x

    def attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(query, key, value)

    def measure(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return mean_and_std(x)

    def reflect_ends(self, waves: Tensor, samples: int) -> Tensor:
        """Extend each row of [batch, time] at both ends with its mirror image."""
        return functional.pad(waves, (samples, samples), "reflect")

    def inverse_stft(self, spectrum: Tensor, window: Tensor, hop: int) -> Tensor:
        return torch.istft(spectrum, len(window), hop, window=window)

    def linear(self, name: str, x: Tensor) -> Tensor:
        return functional.linear(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def conv(self, name: str, x: Tensor, stride: int = 1, dilation: int = 1) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")
        self._on_progress()
        padding = (dilation * (weight.shape[1] - 1) + 2 - stride) // 2
        y = functional.conv2d(
            _as_image(x), _as_image(weight), bias, (1, stride), (0, padding), (1, dilation)
        )
        return _as_signal(y)

    def upsample(self, name: str, x: Tensor, factor: int) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        overhang = weight.shape[1] - factor
        y = functional.conv_transpose2d(
            _as_image(x),
            _as_image(weight),
            bias,
            stride=(1, factor),
            padding=(0, (overhang + 1) // 2),
            output_padding=(0, overhang % 2),
            groups=len(bias) // weight.shape[2],
        )
        return _as_signal(y)

    def lstm(self, name: str, x: Tensor) -> Tensor:
        if name not in self._lstms:
            state = self._lstm_weights(name)
            size = state["weight_hh_l0"].shape[1]
            lstm = nn.LSTM(x.shape[-1], size, batch_first=True, bidirectional=True, device="meta")
            lstm.load_state_dict(state, assign=True)
            lstm.requires_grad_(False).flatten_parameters()
            self._lstms[name] = lstm
        output: Tensor = self._lstms[name](x)[0]
        return output

    def residual_block(self, name: str, x: Tensor, norm: Norm) -> Tensor:
        """Its weights say whether it doubles the rate, and whether it changes the width."""
        y = functional.leaky_relu(self._normalised(f"{name}.norm1", x, norm), 0.2)
        if f"{name}.pool.weight" in self.weights:
            y = self.upsample(f"{name}.pool", y, 2)
            x = x[:, :, None].expand(-1, -1, 2, -1).flatten(1, 2)
        y = self._normalised(f"{name}.norm2", self.conv(f"{name}.conv1", y), norm)
        y = self.conv(f"{name}.conv2", functional.leaky_relu(y, 0.2))
        if f"{name}.conv1x1.weight" in self.weights:
            x = self.conv(f"{name}.conv1x1", x)
        return (x + y) / math.sqrt(2)

    def snake_block(self, name: str, x: Tensor, norm: Norm) -> Tensor:
        """The generator has eight of these, and they are nine tenths of the model's arithmetic."""

        def half(side: int, index: int, y: Tensor, dilation: int) -> Tensor:
            alpha = self.weights[f"{name}.alpha{side}.{index}"]
            y = self._normalised(f"{name}.adain{side}.{index}", y, norm)
            y = torch.addcmul(y, (alpha * y).sin_().square(), 1 / alpha)
            return self.conv(f"{name}.convs{side}.{index}", y, dilation=dilation)

        for index, dilation in enumerate(SNAKE_DILATIONS):
            x = x + half(2, index, half(1, index, x, dilation), 1)
        return x

    def gain_and_shift(self, name: str, style: Tensor) -> tuple[Tensor, Tensor]:
        gain, shift = self.linear(f"{name}.fc", style).chunk(2, dim=-1)
        return 1 + gain, shift

    def adain(self, style: Tensor) -> Norm:
        """Return adaptive instance normalisation (AdaIN) in this style."""

        def norm(name: str, measure: Measure) -> tuple[Tensor, Tensor]:
            gain, shift = self.gain_and_shift(name, style)
            mean, std = measure()
            scale = gain / std
            return scale, shift - mean * scale

        return norm

    def _normalised(self, name: str, x: Tensor, norm: Norm) -> Tensor:
        scale, shift = norm(name, lambda: self.measure(x))
        return torch.addcmul(shift, x, scale)

    def _lstm_weights(self, name: str) -> dict[str, Tensor]:
        own = (key for key in self.weights if key.startswith(f"{name}."))
        return {key.removeprefix(f"{name}."): self.weights[key] for key in own}


def mean_and_std(x: Tensor) -> tuple[Tensor, Tensor]:
    """Measure each channel. On this layout, two means are much faster than `torch.var_mean`."""
    mean = x.mean((0, 1))
    return mean, ((x - mean).square().mean((0, 1)) + NORM_EPSILON).sqrt()


def _as_image(x: Tensor) -> Tensor:
    """Return a channels-last view, for which the convolution libraries need no copy."""
    return x.contiguous()[:, None].permute(0, 3, 1, 2)


def _as_signal(image: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1).squeeze(1)
