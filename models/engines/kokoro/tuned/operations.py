"""Wraps the tuned convolutions as operations on tensors, with their gradients.

A gradient is the convolution with the weights transposed and reversed. That one is made only if it
is needed. The weights and biases themselves get no gradients here.
"""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from models.compiled.memory import NUMBER_BYTES
from models.engines.kokoro.tuned import kernels
from models.engines.kokoro.tuned.convolution import Convolution, Step
from models.engines.kokoro.tuned.memory import LINE
from models.engines.kokoro.tuned.processor import Processor

Transpose = Callable[[], Convolution]


class Convolve(torch.autograd.Function):
    """Its output has the convolution's rounded width."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, bias: Tensor | None, convolution: Convolution, transpose: Transpose
    ) -> Tensor:
        ctx.transpose, ctx.depth = transpose, x.shape[2]
        return _convolve(convolution, x, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return _convolve(ctx.transpose(), gradient, None)[..., : ctx.depth], None, None, None


class SnakeConvolve(torch.autograd.Function):
    """Fuses a scale and shift, Snake, a convolution and a residual into one pass over memory.

    Also returns each channel's sum and sum of squares, which have no gradient.
    """

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        residual: Tensor | None,
        scale: Tensor,
        shift: Tensor,
        alpha: Tensor,
        bias: Tensor,
        convolution: Convolution,
        transpose: Transpose,
    ) -> tuple[Tensor, Tensor]:
        curve = _checked(torch.stack([scale, shift, alpha / math.pi, 1 / alpha]), convolution.depth)
        x, y = _checked(x, convolution.depth), convolution.output_for(x)
        snake, source = convolution.processor.kernel(kernels.snake), x.data_ptr()
        sums = _no_sums(convolution.width)

        def enter(block: int, offset: int, rows: int) -> None:
            snake(source + offset, block, curve.data_ptr(), rows, convolution.depth)

        leave = _finishing(convolution, y, bias, residual, sums)
        convolution.run(x.shape[0], x.shape[1], enter, leave)
        ctx.save_for_backward(x, curve)
        ctx.mark_non_differentiable(sums)
        ctx.transpose, ctx.has_residual = transpose, residual is not None
        return y, sums

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        (x, curve), convolution = ctx.saved_tensors, ctx.transpose()
        gradient = _checked(gradient, convolution.depth)
        by_x, sums = convolution.output_for(gradient), torch.zeros(3, convolution.width)
        kernel = convolution.processor.kernel(kernels.snake_backward)
        source, target = x.data_ptr(), by_x.data_ptr()

        def leave(block: int, offset: int, rows: int) -> None:
            places = (source + offset, target + offset, curve.data_ptr(), sums.data_ptr())
            kernel(block, *places, rows, convolution.width)

        convolution.run(*x.shape[:2], _copying(gradient), leave)
        return by_x, gradient if ctx.has_residual else None, *sums, None, None, None


def channel_sums(processor: Processor, x: Tensor) -> Tensor:
    """Return each channel's sum and sum of squares."""
    width = x.shape[2] // LINE * LINE
    x, sums = _checked(x, width), _no_sums(width)
    processor.kernel(kernels.measure)(x.data_ptr(), sums.data_ptr(), len(x) * x.shape[1], width)
    return sums


def _convolve(convolution: Convolution, x: Tensor, bias: Tensor | None) -> Tensor:
    x, y = _checked(_fitted(x, convolution.depth), convolution.depth), convolution.output_for(x)
    bias = torch.zeros(convolution.width) if bias is None else _fitted(bias, convolution.width)
    leave = _finishing(convolution, y, bias, None, _no_sums(convolution.width))
    convolution.run(len(x), x.shape[1], _copying(x), leave)
    return y


def _copying(x: Tensor) -> Step:
    source, row_bytes = x.data_ptr(), x.shape[2] * NUMBER_BYTES

    def enter(block: int, offset: int, rows: int) -> None:
        ctypes.memmove(block, source + offset, rows * row_bytes)

    return enter


def _finishing(
    convolution: Convolution, y: Tensor, bias: Tensor, residual: Tensor | None, sums: Tensor
) -> Step:
    finish = convolution.processor.kernel(kernels.finish, residual is not None)
    added = y if residual is None else _checked(residual.expand_as(y), convolution.width)
    bias = _checked(bias, convolution.width)

    def leave(block: int, offset: int, rows: int) -> None:
        places = (added.data_ptr() + offset, y.data_ptr() + offset)
        finish(block, *places, bias.data_ptr(), sums.data_ptr(), rows, convolution.width)

    return leave


def _no_sums(width: int) -> Tensor:
    return torch.zeros(2, width, dtype=torch.float64)


def _fitted(x: Tensor, width: int) -> Tensor:
    return x if x.shape[-1] == width else functional.pad(x, (0, width - x.shape[-1]))


def _checked(x: Tensor, width: int) -> Tensor:
    """The kernels would read past the end of anything else."""
    if x.dtype != torch.float32 or x.shape[-1] != width:
        raise ValueError(f"Expected rows of {width} float32, not {x.dtype} in {tuple(x.shape)}.")
    return x.contiguous()
