"""Runs the generator's residual blocks in half precision on Triton kernels.

`PaddedLayers` specifies them. It passes over each signal about twenty times for each convolution,
and works through the padding. These pass over it four or five times, and skip the padding.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor

from models.engines.kokoro.batched import kernels
from models.engines.kokoro.batched.layers import PaddedLayers
from models.engines.kokoro.constants import NORM_EPSILON, SNAKE_DILATIONS
from models.engines.kokoro.layers import Measure, Norm
from models.engines.kokoro.voices import STYLE_CHANNELS

SNAKE_TILE = {"height": 32, "width": 128}
MEASURE_TILE = {"height": 128, "width": 128, "num_warps": 8}
# The large tile is faster, but needs the shared memory of a data-centre GPU.
LARGE_TILE = {"height": 256, "width": 128, "depth": 64, "num_warps": 8, "num_stages": 3}
SMALL_TILE = {"height": 128, "width": 128, "depth": 32, "num_warps": 4, "num_stages": 3}
TRIAL_LENGTHS, TRIAL_ROUNDINGS = (300, 70), 10


class FusedLayers(PaddedLayers):
    path = "fused"

    def __init__(
        self,
        weights: Mapping[str, Tensor],
        device: torch.device,
        dtype: torch.dtype,
        tile: Mapping[str, int],
    ) -> None:
        super().__init__(weights, device, dtype)
        self._dtype, self._tile = dtype, tile

    def measure(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if x.dtype != self._dtype:
            return super().measure(x)
        x, sums = x.contiguous(), _zero_sums(x, MEASURE_TILE)
        self._launch(kernels.measure, MEASURE_TILE, x, sums)
        return self._from_sums(sums, x.shape[1])

    def snake_block(self, name: str, x: Tensor, norm: Norm) -> Tensor:
        def half(
            place: str, y: Tensor, measure: Measure, residual: Tensor | None, dilation: int
        ) -> tuple[Tensor, Measure]:
            rows, steps, channels = y.shape
            scale, shift = (
                each.expand(rows, 1, channels).contiguous()
                for each in norm(f"{name}.adain{place}", measure)
            )
            alpha, active = self.weights[f"{name}.alpha{place}"], torch.empty_like(y)
            self._launch(kernels.snake, SNAKE_TILE, y, active, scale, shift, alpha)
            weight, bias = (self.weights[f"{name}.convs{place}.{p}"] for p in ("weight", "bias"))
            result, sums = torch.empty_like(y), _zero_sums(y, self._tile)
            layer = weight, bias, residual, weight.shape[1], dilation
            self._launch(kernels.convolve, self._tile, active, result, sums, *layer)
            return result, partial(self._from_sums, sums, steps)

        x = x.contiguous()
        measure: Measure = partial(self.measure, x)
        for index, dilation in enumerate(SNAKE_DILATIONS):
            x, measure = half(f"2.{index}", *half(f"1.{index}", x, measure, None, dilation), x, 1)
        return x

    def _launch(self, kernel: Any, tile: Mapping[str, int], x: Tensor, *arguments: object) -> None:
        rows, steps, channels = x.shape
        grid = -(-steps // tile["height"]), -(-channels // tile["width"]), rows
        kernel[grid](x, *arguments, self._lengths_of(steps), steps, channels, **tile)

    def _from_sums(self, sums: Tensor, steps: int) -> tuple[Tensor, Tensor]:
        mean, mean_square = (sums.sum(1) / self._lengths_of(steps)[:, None, None]).chunk(2, 1)
        variance = torch.addcmul(mean_square, mean, mean, value=-1).clamp_(min=0)
        return mean, variance.add_(NORM_EPSILON).sqrt_()


def checked_fused_layers(plain: PaddedLayers, dtype: torch.dtype) -> FusedLayers:
    """Compile every kernel on a small trial, and raise if it differs from the plain layers."""
    device = plain.device
    capability = torch.cuda.get_device_capability(device)
    if capability < (8, 0):
        raise NotImplementedError("Triton does not use the tensor cores of a GPU this old")
    is_large = capability == (9, 0) and not torch.version.hip
    fused = FusedLayers(plain.weights, device, dtype, LARGE_TILE if is_large else SMALL_TILE)
    with torch.cuda.device(device):
        for stage in (0, 1):
            check_block(fused, plain, f"generator.noise_res.{stage}", dtype)
    return fused


def check_block(fused: FusedLayers, plain: PaddedLayers, name: str, dtype: torch.dtype) -> None:
    random = torch.Generator().manual_seed(0)
    channels = len(plain.weights[f"{name}.alpha1.0"])
    x = torch.randn(2, TRIAL_LENGTHS[0], channels, generator=random).to(plain.device, dtype)
    style = plain.tensor(0.1 * torch.randn(2, 1, STYLE_CHANNELS // 2, generator=random))
    lengths = torch.tensor(TRIAL_LENGTHS, device=plain.device)
    found, expected = (
        layers.masked(layers.snake_block(name, x, layers.adain(style))).float()
        for layers in (each.for_batch(lengths, x.shape[1]) for each in (fused, plain))
    )
    error = float((found - expected).norm() / expected.norm())
    if not error < TRIAL_ROUNDINGS * torch.finfo(dtype).eps:
        raise ArithmeticError(f"the kernels' result for {name} is off by {error:.1%}")


def _zero_sums(x: Tensor, tile: Mapping[str, int]) -> Tensor:
    rows, steps, channels = x.shape
    return x.new_zeros(rows, -(-steps // tile["height"]), 2, channels, dtype=torch.float32)
