"""Runs Kokoro's published graph in pieces, with our own harmonic source and generator blocks.

The published source has no noise, which makes the voice whistle. With ours, and the same seed, the
sound is that of `models.engines.kokoro.decoder`, so both engines can share their takes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx.utils import Extractor

from models.audio.samples import Samples
from models.catalog.kokoro import SAMPLE_RATE
from models.engines.kokoro.constants import (
    CURVE_SAMPLES,
    FFT_HOP,
    FFT_SIZE,
    NORM_EPSILON,
    SINE_AMPLITUDE,
    SNAKE_DILATIONS,
    UNVOICED_NOISE,
    VOICED_HERTZ,
    VOICED_NOISE,
)
from models.engines.kokoro.loading import load_graph, unreadable_weights
from models.engines.kokoro.without_torch.convolution import SnakeConvolution
from models.engines.onnx_sessions import Session

BLOCKS_PER_STAGE = 3
WINDOW_OVERLAP = 1.5  # The published graph does not divide by it.

_NODE, _WEIGHT = "/decoder/decoder/generator/", "decoder.decoder.generator."
_FRAMES, _PITCH = "/encoder/Clip_output_0", "/decoder/decoder/Unsqueeze_output_0"
_SOURCE = f"{_NODE}Concat_3_output_0"
_EXCITATIONS = [f"{_NODE}noise_convs.{stage}/Conv_output_0" for stage in (0, 1)]
_STAGE_INPUTS = [f"{_NODE}ups.0/ConvTranspose_output_0", f"{_NODE}reflection_pad/Pad_output_0"]
_STAGE_OUTPUTS = [f"{_NODE}Div_2_output_0", f"{_NODE}Div_4_output_0"]
# Each piece of the published graph that is used has these inputs and outputs.
_PIECES = (
    (["input_ids", "style", "speed"], [_FRAMES, _PITCH, _STAGE_INPUTS[0]]),
    ([_SOURCE], _EXCITATIONS),
    ([_STAGE_OUTPUTS[0]], [_STAGE_INPUTS[1]]),
    ([_STAGE_OUTPUTS[1]], ["waveform"]),
)


class Network:
    def __init__(self, path: Path) -> None:
        model = load_graph(path)
        weights = _generator_weights(model.graph)
        try:
            self._mix = weights["m_source.l_linear.weight"].ravel()
        except KeyError as error:
            raise unreadable_weights(path, "the generator is missing") from error
        pieces = _cut(model)
        del model  # Otherwise a third copy of the weights would be in memory.
        self._front, self._excite, *self._after_stage = (Session(pieces.pop(0)) for _ in _PIECES)
        self._mix_bias = weights["m_source.l_linear.bias"]
        self._noise_blocks = [_Block(weights, f"noise_res.{stage}") for stage in (0, 1)]
        self._blocks = [_Block(weights, f"resblocks.{n}") for n in range(2 * BLOCKS_PER_STAGE)]

    def say(
        self, ids: Sequence[int], style: Samples, speed: float, noise: np.random.Generator
    ) -> tuple[Samples, np.ndarray]:
        """Return the samples, and each token's length in frames."""
        feed: dict[str, np.ndarray] = {
            "input_ids": np.array([ids], np.int64),
            "style": style[None],
            "speed": np.array([speed], np.float32),
        }
        frames, pitch, x = self._front.run_all(feed)
        source = self.source_spectrum(pitch.ravel(), noise)
        return self.generate(x, source, style[: len(style) // 2]), frames.ravel().astype(np.int64)

    def generate(self, x: Samples, source: Samples, timbre: Samples) -> Samples:
        """The graph's pieces take [1, channel, time], and the blocks take [time, channel]."""
        excitations = self._excite.run_all({_SOURCE: source})
        for stage, after in enumerate(self._after_stage):
            excitation = np.ascontiguousarray(excitations.pop(0)[0].T)
            signal = self._noise_blocks[stage].apply(excitation, timbre)
            signal += x[0].T
            first, *others = self._blocks[stage * BLOCKS_PER_STAGE :][:BLOCKS_PER_STAGE]
            total = first.apply(signal, timbre)
            for block in others:
                total += block.apply(signal, timbre)
            total /= BLOCKS_PER_STAGE
            x = after.run({_STAGE_OUTPUTS[stage]: np.ascontiguousarray(total.T[None])})
        return x.ravel() / np.float32(WINDOW_OVERLAP)

    def source_spectrum(self, pitch: Samples, noise: np.random.Generator) -> Samples:
        """Return the magnitudes and phases of a noisy buzz at this pitch."""
        times = (np.arange(len(pitch) * CURVE_SAMPLES) + 0.5) / CURVE_SAMPLES - 0.5
        counts = pitch.astype(np.float64).cumsum() * CURVE_SAMPLES / SAMPLE_RATE
        cycles = np.interp(times, np.arange(len(pitch)), counts)
        phases = (2 * np.pi * (cycles % 1)).astype(np.float32)
        sines = sum(share * np.sin(number * phases) for number, share in enumerate(self._mix, 1))
        hiss = np.linalg.norm(self._mix) * noise.standard_normal(len(phases), dtype=np.float32)
        is_voiced = np.repeat(pitch > VOICED_HERTZ, CURVE_SAMPLES)
        buzz = SINE_AMPLITUDE * sines + VOICED_NOISE * hiss
        wave = np.tanh(np.where(is_voiced, buzz, UNVOICED_NOISE * hiss) + self._mix_bias)
        windows = sliding_window_view(np.pad(wave, FFT_SIZE // 2, "reflect"), FFT_SIZE)[::FFT_HOP]
        spectrum = np.fft.rfft(windows * np.hanning(FFT_SIZE + 1)[:-1]).T
        return np.concatenate([np.abs(spectrum), np.angle(spectrum)])[None].astype(np.float32, "C")


@dataclass(frozen=True)
class _Layer:
    convolution: SnakeConvolution
    style_weight: Samples
    style_bias: Samples

    def apply(self, x: Samples, timbre: Samples, residual: Samples | None = None) -> Samples:
        """Normalise each channel in the voice's style (AdaIN), then activate and convolve."""
        styled = np.einsum("os,s->o", self.style_weight, timbre) + self.style_bias
        gain, shift = np.split(styled, 2)
        mean, variance = _mean_and_variance(x)
        scale = (1 + gain) / np.sqrt(variance + NORM_EPSILON)
        y = np.empty_like(x)
        for rows, block in self.convolution.blocks(x, scale, shift - mean * scale):
            y[rows] = block if residual is None else np.add(block, residual[rows], out=block)
        return y


class _Block:
    def __init__(self, weights: Mapping[str, Samples], name: str) -> None:
        def layer(place: str, dilation: int) -> _Layer:
            conv, style = f"{name}.convs{place}", f"{name}.adain{place}.fc"
            alpha = weights[f"{name}.alpha{place}"].ravel()
            return _Layer(
                SnakeConvolution(
                    weights[f"{conv}.weight"], weights[f"{conv}.bias"], alpha, dilation
                ),
                weights[f"{style}.weight"],
                weights[f"{style}.bias"],
            )

        self._pairs = [
            (layer(f"1.{index}", dilation), layer(f"2.{index}", 1))
            for index, dilation in enumerate(SNAKE_DILATIONS)
        ]

    def apply(self, x: Samples, timbre: Samples) -> Samples:
        for first, second in self._pairs:
            x = second.apply(first.apply(x, timbre), timbre, residual=x)
        return x


def _mean_and_variance(x: Samples) -> tuple[Samples, Samples]:
    """Sum a few rows at a time, since one long sum in float32 would lose precision."""
    sums = np.zeros((2, x.shape[1]))
    for rows in np.array_split(x, len(x) // 256 + 1):
        sums += np.einsum("tc->c", rows), np.einsum("tc,tc->c", rows, rows)
    mean, mean_square = sums / len(x)
    return mean.astype(np.float32), np.maximum(mean_square - mean**2, 0).astype(np.float32)


def _cut(model: onnx.ModelProto) -> list[bytes]:
    cuts = (_FRAMES, _PITCH, _SOURCE, *_EXCITATIONS, *_STAGE_INPUTS, *_STAGE_OUTPUTS)
    del model.graph.value_info[:]
    model.graph.value_info.extend(
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in cuts
    )
    extractor = Extractor(model)
    return [extractor.extract_model(*piece).SerializeToString() for piece in _PIECES]


def _generator_weights(graph: onnx.GraphProto) -> dict[str, Samples]:
    """The exporter lost the names of most weights, so those are named after their nodes."""
    stored = {each.name: each for each in graph.initializer}
    found = {name.removeprefix(_WEIGHT): each for name, each in stored.items() if _WEIGHT in name}
    for node in graph.node:
        if node.name.startswith(_NODE) and node.op_type in ("Conv", "MatMul"):
            path = node.name.removeprefix(_NODE).split("/")[:-1]
            found[".".join([*path, "weight"])] = stored[node.input[1]]
    return {name: onnx.numpy_helper.to_array(each) for name, each in found.items()}
