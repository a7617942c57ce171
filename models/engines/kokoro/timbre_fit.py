"""Fits the sound of a voice, through the decoder, until it can say the clip as the speaker did."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from models.catalog.kokoro import FRAME_SAMPLES
from models.engines.kokoro import decoder, spectra
from models.engines.kokoro.clone import Timbre, fixed_norm
from models.engines.kokoro.layers import Layers, mean_and_spread
from models.engines.kokoro.offsets import StyleOffset, descend

CROPS, CROP_FRAMES = 2, 20
CONTEXT_FRAMES = 4  # More on each side, for the cheap layers before the generator.
EDGE_HOPS = 5  # The generator's padding spoils these.
STYLE_RATE, NORM_RATE, EQUALISER_RATE = 0.1, 0.015, 0.08
EQUALISER_SHAPES = 12
COMPRESSION, LOUD_WEIGHT = 0.25, 2.0
FIT_SOURCE = False


class TimbreFit:
    def __init__(
        self,
        layers: Layers,
        score: decoder.Score,
        start: Tensor,
        stock_styles: Tensor,
        noise: np.random.Generator,
    ) -> None:
        self._layers, self._score, self._start, self._noise = layers, score, start, noise
        self._offset = StyleOffset(stock_styles)
        self._statistics: dict[str, tuple[Tensor, Tensor]] = {}
        self._source = decoder.source_spectrum(layers, score.pitch, noise)
        self._excitations = decoder.excite(layers, self._source, self._measuring_norm)
        self._unfitted = dict(self._statistics)
        self._first = self._render(self._measuring_norm)
        self._nudges = {
            name: mean.new_zeros((2, len(mean)), requires_grad=True)
            for name, (mean, _) in self._statistics.items()
            if FIT_SOURCE or name not in self._unfitted
        }

    def _measuring_norm(self, name, x):
        self._statistics[name] = mean_and_spread(x)
        return self._layers.styled(self._start)(name, x)

    def _render(self, norm):
        score = self._score
        features = decoder.decode(
            self._layers, score.phonemes, score.pitch[None], score.energy[None], norm
        )
        return decoder.generate(self._layers, features, self._excitations, norm)[0]

    def rendering(self) -> Tensor:
        if FIT_SOURCE:
            self._excitations = decoder.excite(
                self._layers, self._source, fixed_norm(self.timbre())
            )
        return self._render(fixed_norm(self.timbre()))

    def timbre(self) -> Timbre:
        style = self._start + self._offset()
        timbre = {}
        for name, (mean, spread) in self._statistics.items():
            if name in self._nudges:
                gain, shift = (
                    torch.stack(self._layers.gain_and_shift(name, style)) + self._nudges[name]
                )
            else:
                gain, shift = self._layers.gain_and_shift(name, self._start)
            timbre[name] = torch.stack([gain / spread, shift - mean * gain / spread])
        return timbre

    def fit(
        self, clip: Tensor, floor: Tensor, steps: int, progress: Callable[[float], None]
    ) -> None:
        real = spectra.band_power(spectra.spectrum(clip))
        floor = floor + 1e-6 * real.mean(0).max()
        real = real.maximum(floor)
        shapes = spectra.smooth_shapes(EQUALISER_SHAPES).to(real)
        first = spectra.band_power(spectra.spectrum(self._first))
        equaliser = ((real.mean(0) / first.mean(0)).log().clamp(-5, 3) @ shapes).requires_grad_()
        hops = FRAME_SAMPLES // spectra.HOP
        level = real.sum(1)
        weight = torch.where(level > 4 * floor.sum(), 1.0, 0.3)[:, None]
        scale = real.pow(COMPRESSION).mean()
        need = weight[:-1].reshape(-1, hops).mean(1).cpu().numpy() ** 2
        self.losses = []

        def loss() -> Tensor:
            starts = []
            for _ in range(CROPS):
                sums = np.convolve(need, np.ones(CROP_FRAMES), "valid")[
                    CONTEXT_FRAMES:-CONTEXT_FRAMES
                ]
                start = CONTEXT_FRAMES + int(
                    (sums * self._noise.uniform(0.7, 1, len(sums))).argmax()
                )
                need[start + 1 : start + CROP_FRAMES - 1] *= 0.5
                starts.append(start)

            def crop(x: Tensor, rate: int, margin: int = 0, extra: int = 0) -> Tensor:
                return torch.stack(
                    [
                        x[(s - margin) * rate : (s + CROP_FRAMES + margin) * rate + extra]
                        for s in starts
                    ]
                )

            norm, score, layers = fixed_norm(self.timbre()), self._score, self._layers
            features = decoder.decode(
                layers,
                crop(score.phonemes[0], 1, CONTEXT_FRAMES),
                crop(score.pitch, 2, CONTEXT_FRAMES),
                crop(score.energy, 2, CONTEXT_FRAMES),
                norm,
            )[:, 2 * CONTEXT_FRAMES : -2 * CONTEXT_FRAMES]
            if FIT_SOURCE:
                excitations = decoder.excite(layers, crop(self._source[0], 120, extra=1), norm)
            else:
                excitations = [
                    crop(self._excitations[0][0], 20),
                    crop(self._excitations[1][0], 120, extra=1),
                ]
            samples = decoder.generate(layers, features, excitations, norm)
            inner = slice(EDGE_HOPS, -EDGE_HOPS)
            made = (
                spectra.band_power(spectra.spectrum(samples))[:, inner] * (shapes @ equaliser).exp()
                + floor
            )
            wanted = crop(real, hops, extra=1)[:, inner]
            a = ((made / wanted).log().abs() * crop(weight, hops, extra=1)[:, inner]).mean()
            b = (made.pow(COMPRESSION) - wanted.pow(COMPRESSION)).abs().mean() / scale
            self.losses.append((a.item(), b.item()))
            return a + LOUD_WEIGHT * b

        rates = [
            ([self._offset.amounts], STYLE_RATE),
            (list(self._nudges.values()), NORM_RATE),
            ([equaliser], EQUALISER_RATE),
        ]
        descend(loss, rates, steps, progress)
