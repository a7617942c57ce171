"""Runs the same layers as `Layers`, through the tuned convolution wherever that is faster."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Self

import torch
from torch import Tensor

from models.engines.kokoro.constants import NORM_EPSILON, SNAKE_DILATIONS
from models.engines.kokoro.layers import Layers, Measure, Norm, mean_and_std
from models.engines.kokoro.tuned.convolution import Convolution
from models.engines.kokoro.tuned.memory import Pool
from models.engines.kokoro.tuned.operations import Convolve, SnakeConvolve, Transpose, channel_sums
from models.engines.kokoro.tuned.processor import Processor

NARROWEST = 64  # For fewer input channels, there is little to multiply.
# These layers may run in bfloat16. The rest decide timing and pitch, or make the spectrum.
BFLOAT16_LAYERS = re.compile(r"encode\.|decode\.|generator\.(?!conv_post)")


class TunedLayers(Layers):
    def __init__(self, weights: Mapping[str, Tensor], processor: Processor) -> None:
        super().__init__(weights, torch.device("cpu"))
        self._processor = processor
        self.path, self.has_bfloat16 = processor.target.name, processor.has_bfloat16
        self._prepare = partial(Convolution, processor, Pool())
        self._convolutions: dict[str, Convolution] = {}
        self._transposes: dict[str, Convolution] = {}
        self._own: dict[
            str, Convolution
        ] = {}  # These have weights that `with_changes` has changed.
        self._changed: set[str] = set()

    def for_fitting(self, on_progress: Callable[[], None]) -> Self:
        """What its gradients need is freed along with it."""
        fitting = super().for_fitting(on_progress)
        fitting._transposes = {}
        return fitting

    def with_changes(self, changes: Mapping[str, Tensor]) -> Self:
        changed = super().with_changes(changes)
        changed._own, changed._changed = {}, self._changed | set(changes)
        return changed

    def linear(self, name: str, x: Tensor) -> Tensor:
        weight = self.weights[f"{name}.weight"]
        if x.dim() < 3 or not _suits(weight):
            return super().linear(name, x)
        y = self._convolve(name, x, self.weights[f"{name}.bias"], lambda: weight[:, None], 1, 0)
        return y[..., : len(weight)]

    def conv(self, name: str, x: Tensor, stride: int = 1, dilation: int = 1) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias")
        if stride > 1 or not _suits(weight):
            return super().conv(name, x, stride, dilation)
        padding = dilation * (weight.shape[1] - 1) // 2
        return self._convolve(name, x, bias, lambda: weight, dilation, padding)[..., : len(weight)]

    def upsample(self, name: str, x: Tensor, factor: int) -> Tensor:
        """Each output row is fed by two input rows, so `factor` of them are one convolution."""
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        if weight.shape[1] != 2 * factor or not _suits(weight):
            return super().upsample(name, x, factor)

        def arrange() -> Tensor:
            return weight.reshape(len(weight), 2, -1).flip(1).permute(2, 1, 0)

        y = self._convolve(name, x, bias.repeat(factor), arrange, 1, 1)
        return y.view(len(x), -1, len(bias))[:, factor // 2 : -factor // 2]

    def snake_block(self, name: str, x: Tensor, norm: Norm) -> Tensor:
        def half(
            place: str, y: Tensor, measure: Measure, residual: Tensor | None, dilation: int
        ) -> tuple[Tensor, Measure]:
            self._on_progress()
            conv, alpha = f"{name}.convs{place}", self.weights[f"{name}.alpha{place}"]
            weight, bias = self.weights[f"{conv}.weight"], self.weights[f"{conv}.bias"]
            scale, shift = norm(f"{name}.adain{place}", measure)
            padding = dilation * (weight.shape[1] - 1) // 2
            both = self._both_ways(conv, lambda: weight, dilation, padding)
            y, sums = SnakeConvolve.apply(y, residual, scale, shift, alpha, bias, *both)
            return y, partial(self._measured, y, sums)

        measure: Measure = partial(self._measured, x, None)
        for index, dilation in enumerate(SNAKE_DILATIONS):
            x, measure = half(f"2.{index}", *half(f"1.{index}", x, measure, None, dilation), x, 1)
        return x

    def _measured(self, x: Tensor, sums: Tensor | None) -> tuple[Tensor, Tensor]:
        if x.requires_grad:
            return mean_and_std(x)
        sums = channel_sums(self._processor, x) if sums is None else sums
        mean, mean_square = sums / (len(x) * x.shape[1])
        variance = (mean_square - mean.square()).clamp(min=0)
        return mean.float(), (variance + NORM_EPSILON).sqrt().float()

    def _convolve(
        self,
        name: str,
        x: Tensor,
        bias: Tensor | None,
        weight: Callable[[], Tensor],
        dilation: int,
        padding: int,
    ) -> Tensor:
        self._on_progress()
        y: Tensor = Convolve.apply(x, bias, *self._both_ways(name, weight, dilation, padding))
        return y

    def _both_ways(
        self, name: str, weight: Callable[[], Tensor], dilation: int, padding: int
    ) -> tuple[Convolution, Transpose]:
        is_own = f"{name}.weight" in self._changed
        convolutions = self._own if is_own else self._convolutions
        transposes = {} if is_own else self._transposes
        is_bfloat16 = self.has_bfloat16 and bool(BFLOAT16_LAYERS.match(name))
        if name not in convolutions:
            convolutions[name] = self._prepare(weight(), dilation, padding, is_bfloat16)

        def transpose() -> Convolution:
            if name not in transposes:
                rest = convolutions[name].reach - padding
                reverse = weight().flip(1).permute(2, 1, 0)
                transposes[name] = self._prepare(reverse, dilation, rest, is_bfloat16)
            return transposes[name]

        return convolutions[name], transpose


def _suits(weight: Tensor) -> bool:
    is_learning = weight.requires_grad and torch.is_grad_enabled()
    return weight.shape[-1] >= NARROWEST and not is_learning
