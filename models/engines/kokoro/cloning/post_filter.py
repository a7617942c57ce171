"""A post-filter corrects what fitting leaves over, with a fixed and an adaptive equaliser.

It only scales what the model made, band by band. No sound from the clip is mixed in. All spectra
here are log power, as [frame, band].
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from models.engines.kokoro.cloning import spectra

DECIBEL = 0.230259  # This is one decibel, in natural logs of power.
EQUALISER_LIMITS = (-25 * DECIBEL, 20 * DECIBEL)
CORRECTION_LIMIT = 12 * DECIBEL
FINE_SHAPES, KEY_SHAPES, SPREAD_SHAPES = 48, 32, 24
KEPT_EVERY = 2  # Adjacent frames are nearly the same.
CONTEXT_FRAMES = 2
NEIGHBOURS = 3
SPEECH_RANGE = 22 * DECIBEL  # Speech lies within this range under the loud frames.
HALF_TRUSTED_FRAMES = 120  # A few words say little about how a voice's sounds are spread.
CONTRAST, CONTRAST_FRAMES = 0.25, 17
ATTRACTION = 0.2  # Twice this is hardly more alike, and blurs words.
SMOOTHING_FRAMES = 3


@dataclass(frozen=True)
class PostFilter:
    equaliser: Tensor  # [band]
    floor: Tensor  # This is the power of the clip's noise, under which the voice is unknown.
    made: Tensor  # This is how the clone said the clip.
    real: Tensor  # This is how the speaker said it.

    @classmethod
    def between(cls, clone: Tensor, clip: Tensor, floor: Tensor) -> "PostFilter":
        """Fit the filter to two recordings of the same words with the same timing."""
        made, real = (spectra.band_power(spectra.spectrum(each)) for each in (clone, clip))
        gap = spectra.log_gap((real - floor).maximum(0.02 * real), made).clamp(*EQUALISER_LIMITS)
        equaliser = _smoothed(gap).clamp(*EQUALISER_LIMITS)
        made, real = (made * equaliser.exp() + floor).log(), real.maximum(floor).log()
        return cls(equaliser, floor, made[::KEPT_EVERY], real[::KEPT_EVERY])

    def apply(self, samples: Tensor) -> Tensor:
        frames = spectra.spectrum(samples)
        heard = (spectra.band_power(frames) * self.equaliser.exp() + self.floor).log()
        wanted = self._toward_the_speaker(heard + self._known_errors(heard))
        correction = spectra.moving_mean(wanted - heard, SMOOTHING_FRAMES)
        log_power = self.equaliser + correction.clamp(-CORRECTION_LIMIT, CORRECTION_LIMIT)
        return spectra.equalised(frames, log_power, len(samples))

    def _known_errors(self, heard: Tensor) -> Tensor:
        """Return what the speaker did differently where the clone made such sounds before."""
        shapes = spectra.cosine_basis(KEY_SHAPES)
        nearest = _nearest(heard @ shapes, self.made @ shapes)
        return _smoothed((self.real - self.made)[nearest].mean(1))

    def _toward_the_speaker(self, bands: Tensor) -> Tensor:
        """A fit to the average is duller than any real voice. Pauses are left alone."""
        real_levels, levels = self.real.logsumexp(1), bands.logsumexp(1)
        loud = real_levels.quantile(0.9)
        over_noise = torch.minimum(self.floor.sum().log() + 5 * DECIBEL, loud - 3 * DECIBEL)
        threshold = torch.maximum(loud - SPEECH_RANGE, over_noise)
        share = torch.sigmoid(2 * (levels - threshold))[:, None]
        own, real = bands[levels > threshold], self.real[real_levels > threshold]
        if min(len(own), len(real)) > 1:
            trust = len(own) / (len(own) + HALF_TRUSTED_FRAMES)
            bands = bands + share * trust * _transport(bands, own, real)
        bands = bands + share * CONTRAST * (bands - spectra.moving_mean(bands, CONTRAST_FRAMES))
        return bands + share * ATTRACTION * (self.real[_nearest(bands, self.real)].mean(1) - bands)


def _transport(bands: Tensor, own: Tensor, real: Tensor) -> Tensor:
    """Return the least change to `bands` that gives `own` the mean and covariance of `real`."""
    shapes, identity = spectra.cosine_basis(SPREAD_SHAPES), torch.eye(SPREAD_SHAPES)
    source, target = (torch.cov((each @ shapes).T) + 0.2 * identity for each in (own, real))
    root, inverse_root = _matrix_power(source, 0.5), _matrix_power(source, -0.5)
    mapping = inverse_root @ _matrix_power(root @ target @ root, 0.5) @ inverse_root
    spread = (bands - own.mean(0)) @ shapes @ (mapping - identity) @ shapes.T
    return spread + real.mean(0) - own.mean(0)


def _matrix_power(matrix: Tensor, exponent: float) -> Tensor:
    values, vectors = torch.linalg.eigh(matrix.double())
    power: Tensor = (vectors * values.clamp(min=1e-6) ** exponent) @ vectors.T
    return power.float()


def _nearest(frames: Tensor, kept: Tensor) -> Tensor:
    """Return indices of the nearest kept frames. Each is compared along with its neighbours."""

    def in_context(x: Tensor, reach: int) -> Tensor:
        return torch.cat([x.roll(reach, 0), x, x.roll(-reach, 0)], 1)

    distances = torch.cdist(
        in_context(frames, CONTEXT_FRAMES), in_context(kept, CONTEXT_FRAMES // KEPT_EVERY)
    )
    return distances.topk(NEIGHBOURS, largest=False).indices


def _smoothed(bands: Tensor) -> Tensor:
    shapes = spectra.cosine_basis(FINE_SHAPES)
    return bands @ shapes @ shapes.T
