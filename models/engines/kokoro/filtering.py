"""Corrects what fitting leaves over: a fixed equaliser, then one that follows the sound."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from models.engines.kokoro import spectra

PER_DECIBEL = 0.230259  # In natural logs of power.
EQUALISER_LIMITS = (-25 * PER_DECIBEL, 15 * PER_DECIBEL)
CORRECTION_LIMIT = 10 * PER_DECIBEL
EQUALISER_SHAPES, KEY_SHAPES, CORRECTION_SHAPES = 48, 24, 32
NEIGHBOURS = 24
SMOOTHING_FRAMES = 5
KEPT_EVERY = 2  # Neighbouring frames are nearly the same.


@dataclass(frozen=True)
class Filter:
    equaliser: Tensor  # [band], in log power.
    floor: Tensor  # [band]: the clip's noise, under which nothing is known of the voice.
    keys: Tensor  # [frame, shape]: how the clone said each frame of the clip,
    corrections: Tensor  # and what the speaker did differently.

    @classmethod
    def between(cls, clone: Tensor, clip: Tensor, floor: Tensor) -> "Filter":
        """From two renderings of the same words with the same timing."""
        made, real = (spectra.band_power(spectra.spectrum(each)) for each in (clone, clip))
        gap = ((real.mean(0) - floor).maximum(0.1 * real.mean(0)) / made.mean(0)).log()
        shapes = spectra.smooth_shapes(EQUALISER_SHAPES)
        equaliser = (gap.clamp(*EQUALISER_LIMITS) @ shapes @ shapes.T).clamp(*EQUALISER_LIMITS)
        heard = (made * equaliser.exp() + floor).log()[::KEPT_EVERY]
        wanted = real.maximum(floor).log()[::KEPT_EVERY]
        keys = heard @ spectra.smooth_shapes(KEY_SHAPES)
        corrections = (wanted - heard) @ spectra.smooth_shapes(CORRECTION_SHAPES)
        return cls(equaliser, floor, keys, corrections)

    def apply(self, samples: Tensor) -> Tensor:
        frames = spectra.spectrum(samples)
        heard = (spectra.band_power(frames) * self.equaliser.exp() + self.floor).log()
        distances = torch.cdist(heard @ spectra.smooth_shapes(KEY_SHAPES), self.keys)
        nearest = distances.topk(NEIGHBOURS, largest=False).indices
        correction = spectra.smooth_shapes(CORRECTION_SHAPES) @ self.corrections[nearest].mean(1).T
        correction = functional.avg_pool1d(
            correction, SMOOTHING_FRAMES, 1, SMOOTHING_FRAMES // 2, count_include_pad=False
        )
        log_power = self.equaliser + correction.T.clamp(-CORRECTION_LIMIT, CORRECTION_LIMIT)
        gain = (log_power @ spectra.triangles(spectra.BANDS).T / 2).exp()
        return spectra.samples_of(frames * gain, len(samples))
