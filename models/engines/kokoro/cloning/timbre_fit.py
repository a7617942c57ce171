"""Fits the sound of a voice, through the decoder, until it says the clip as the speaker did."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from models.catalog.kokoro import FRAME_SAMPLES
from models.engines.kokoro import decoder
from models.engines.kokoro.cloning import spectra
from models.engines.kokoro.cloning.fitted_voice import Timbre
from models.engines.kokoro.cloning.optimisation import StyleOffset, minimise
from models.engines.kokoro.layers import Layers, Measure, Norm
from models.engines.kokoro.voices import draw_noise

CROPS, CROP_FRAMES = 2, 20
CONTEXT_FRAMES = 4  # The cheap layers before the generator get this much more on each side.
EDGE_HOPS = 5  # The generator's padding spoils these.
HOPS_PER_FRAME = FRAME_SAMPLES // spectra.HOP
STYLE_RATE, NORM_RATE, EQUALISER_RATE = 0.1, 0.015, 0.08
WEIGHT_RATE = 0.01  # This is relative to each weight's RMS.
TUNED_WEIGHTS = re.compile(r"(decode\.3\.conv2|ups\.1|conv_post)\.weight|resblocks.*alpha")
EQUALISER_SHAPES = 12
LOUDNESS_EXPONENT, LOUDNESS_WEIGHT = 1 / 3, 6
QUIET_WEIGHT = 0.3
DYNAMIC_RANGE = 1e-6


@dataclass(frozen=True)
class DecoderInputs:
    phonemes: Tensor  # [1, frames, 512]
    pitch: Tensor  # [2 * frames]
    energy: Tensor


class TimbreFit:
    """Learns a style, an offset to each norm and a few weights.

    The source's own layers are left alone, so they run once and not at every step.
    """

    def __init__(
        self, layers: Layers, inputs: DecoderInputs, start: Tensor, stock_styles: Tensor
    ) -> None:
        self._layers, self._inputs, self._start = layers, inputs, start
        self._random = np.random.default_rng(0)
        self._statistics: dict[str, tuple[Tensor, Tensor]] = {}
        noise = layers.tensor(draw_noise(self._random, inputs.phonemes.shape[1]))
        source = decoder.source_spectrum(layers, inputs.pitch[None], noise[None])
        self._excitations = decoder.excite(layers, source, self._measuring_norm)
        source_norms = set(self._statistics)
        self._unfitted = self._render(layers, self._measuring_norm)
        self._offset = StyleOffset(stock_styles)
        self._norm_offsets = {
            name: mean.new_zeros((2, len(mean)), requires_grad=True)
            for name, (mean, _) in self._statistics.items()
            if name not in source_norms
        }
        self._changes = {
            name: torch.zeros_like(weight, requires_grad=True)
            for name, weight in layers.weights.items()
            if TUNED_WEIGHTS.search(name)
        }

    def timbre(self) -> Timbre:
        style = self._start + self._offset()
        norms = {}
        for name, (mean, std) in self._statistics.items():
            if name in self._norm_offsets:
                adain = torch.stack(self._layers.gain_and_shift(name, style))
                gain, shift = adain + self._norm_offsets[name]
            else:
                gain, shift = self._layers.gain_and_shift(name, self._start)
            norms[name] = torch.stack([gain / std, shift - mean * gain / std])
        return Timbre(norms, self._changes)

    def rendering(self) -> Tensor:
        """Say the whole clip in the voice as it now is."""
        timbre = self.timbre()
        return self._render(self._layers.with_changes(timbre.changes), timbre.norm)

    def fit(
        self, clip: Tensor, floor: Tensor, steps: int, progress: Callable[[float], None]
    ) -> None:
        real = spectra.band_power(spectra.spectrum(clip))
        floor = floor + DYNAMIC_RANGE * real.mean(0).max()
        real = real.maximum(floor)
        importance = torch.where(spectra.is_speech(real, floor), 1.0, QUIET_WEIGHT)[:, None]
        usual_loudness = real.pow(LOUDNESS_EXPONENT).mean()
        # A throwaway equaliser takes the microphone's colour, so that the network need not.
        shapes = spectra.cosine_basis(EQUALISER_SHAPES).to(real)
        unfitted = spectra.band_power(spectra.spectrum(self._unfitted))
        equaliser = (spectra.log_gap(real, unfitted).clamp(-5, 3) @ shapes).requires_grad_()
        picker = _CropPicker(importance[:-1].reshape(-1, HOPS_PER_FRAME).mean(1), self._random)

        def loss() -> Tensor:
            starts = [picker.pick() for _ in range(CROPS)]
            made = spectra.band_power(spectra.spectrum(self._render_crops(starts)))
            # With the clip's noise added here, the voice has no need to learn it.
            made = made[:, EDGE_HOPS : -EDGE_HOPS - 1] * (shapes @ equaliser).exp() + floor
            wanted, weights = (
                _crop(each, starts, HOPS_PER_FRAME)[:, EDGE_HOPS:-EDGE_HOPS]
                for each in (real, importance)
            )
            in_decibels = ((made / wanted).log().abs() * weights).mean()
            in_loudness = (made.pow(LOUDNESS_EXPONENT) - wanted.pow(LOUDNESS_EXPONENT)).abs().mean()
            return in_decibels + LOUDNESS_WEIGHT * in_loudness / usual_loudness

        rates = [
            ([self._offset.amounts], STYLE_RATE),
            (list(self._norm_offsets.values()), NORM_RATE),
            ([equaliser], EQUALISER_RATE),
        ]
        for name, change in self._changes.items():
            size = float(self._layers.weights[name].square().mean().sqrt())
            rates.append(([change], WEIGHT_RATE * size))
        minimise(loss, rates, steps, progress)

    def _measuring_norm(self, name: str, measure: Measure) -> tuple[Tensor, Tensor]:
        self._statistics[name] = measure()
        return self._layers.adain(self._start)(name, lambda: self._statistics[name])

    def _render(self, layers: Layers, norm: Norm) -> Tensor:
        inputs = self._inputs
        features = decoder.decode(
            layers, inputs.phonemes, inputs.pitch[None], inputs.energy[None], norm
        )
        return decoder.remove_tones(decoder.generate(layers, features, self._excitations, norm))[0]

    def _render_crops(self, starts: Sequence[int]) -> Tensor:
        timbre, inputs = self.timbre(), self._inputs
        layers = self._layers.with_changes(timbre.changes)
        features = decoder.decode(
            layers,
            _crop(inputs.phonemes[0], starts, 1, CONTEXT_FRAMES),
            _crop(inputs.pitch, starts, 2, CONTEXT_FRAMES),
            _crop(inputs.energy, starts, 2, CONTEXT_FRAMES),
            timbre.norm,
        )[:, 2 * CONTEXT_FRAMES : -2 * CONTEXT_FRAMES]
        excitations = []
        for whole in self._excitations:
            rate, extra = divmod(whole.shape[1], inputs.phonemes.shape[1])
            excitations.append(_crop(whole[0], starts, rate, extra=extra))
        samples = decoder.generate(layers, features, excitations, timbre.norm)
        return decoder.remove_tones(samples)


class _CropPicker:
    """Visits each frame in proportion to its importance, and more evenly than chance would."""

    def __init__(self, importance: Tensor, random: np.random.Generator) -> None:
        self._importance = importance.cpu().numpy() ** 2
        self._visits = np.zeros(len(importance))
        self._random = random

    def pick(self) -> int:
        need = self._importance / (1 + self._visits)
        sums = np.convolve(need, np.ones(CROP_FRAMES), "valid")[CONTEXT_FRAMES:-CONTEXT_FRAMES]
        start = CONTEXT_FRAMES + int((sums * self._random.uniform(0.8, 1, len(sums))).argmax())
        self._visits[start + 1 : start + CROP_FRAMES - 1] += 1
        return start


def _crop(x: Tensor, starts: Sequence[int], rate: int, margin: int = 0, extra: int = 0) -> Tensor:
    """`x` has `rate` rows to a frame."""
    length = (CROP_FRAMES + 2 * margin) * rate + extra
    return torch.stack([x.narrow(0, (start - margin) * rate, length) for start in starts])
