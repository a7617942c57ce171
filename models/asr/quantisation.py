"""Runs Whisper's linear layers, which are most of its work, in floats or in int8."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.asr.int8_kernels import dequantise, quantise_rows

Layer = nn.Linear | nn.Embedding  # The embedding also scores the next token.


class FloatLinear:
    """Multiplies in floats, and specifies `Int8Linear`. `x` has a row for each frame or token."""

    def project(self, x: Tensor, *layers: Layer) -> list[Tensor]:
        return [functional.linear(x, each.weight, getattr(each, "bias", None)) for each in layers]

    def feed_forward(self, x: Tensor, up: Layer, down: Layer) -> Tensor:
        return self.project(functional.gelu(self.project(x, up)[0]), down)[0]


class _Quantised(NamedTuple):
    values: Tensor
    scales: Tensor


class Int8Linear(FloatLinear):
    """Quantises each row with its own scale. Sums of integers are exact, so a row's result is the
    same to the last bit whatever other rows come with it."""

    def __init__(self) -> None:
        self._layers: dict[Layer, tuple[_Quantised, Tensor]] = {}

    def project(self, x: Tensor, *layers: Layer) -> list[Tensor]:
        quantised = self._quantise(x)
        return [self._multiply(quantised, layer) for layer in layers]

    def feed_forward(self, x: Tensor, up: Layer, down: Layer) -> Tensor:
        return self._multiply(
            self._quantise(self._multiply(self._quantise(x), up, gelu=True)), down
        )

    def _quantise(self, x: Tensor) -> _Quantised:
        values, scales = quantise_rows(x.detach().contiguous().numpy())
        return _Quantised(torch.from_numpy(values), torch.from_numpy(scales))

    def _multiply(self, x: _Quantised, layer: Layer, *, gelu: bool = False) -> Tensor:
        if layer not in self._layers:
            bias = getattr(layer, "bias", None)
            bias = torch.zeros(len(layer.weight)) if bias is None else bias.detach()
            self._layers[layer] = self._quantise(layer.weight), bias
        weight, bias = self._layers[layer]
        sums = torch._int_mm(x.values, weight.values.T)
        dequantise(sums.numpy(), x.scales.numpy(), weight.scales.numpy(), bias.numpy(), gelu)
        return sums.view(torch.float32)


def fastest_linear(device: torch.device) -> FloatLinear:
    return Int8Linear() if device.type == "cpu" and _int8_is_faster() else FloatLinear()


def _int8_is_faster() -> bool:
    """Without VNNI and oneDNN, torch multiplies integers far more slowly than floats. And if oneDNN
    has been told not to use VNNI, its sums saturate."""
    has_onednn = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    if not (has_onednn and torch.cpu.get_capabilities().get("avx512_vnni")):
        return False
    largest = torch.full((64, 64), 127, dtype=torch.int8)
    return bool((torch._int_mm(largest, largest.T) == 64 * 127**2).all())
