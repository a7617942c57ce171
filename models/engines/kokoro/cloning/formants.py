"""Sharpens formants, which fitting blurs because it learns the average of many frames."""

from torch import Tensor

from models.engines.kokoro.cloning import spectra

# Stored voices depend on these. The cosines between the first two have the width of a formant.
BROAD_SHAPES, FINE_SHAPES = 8, 32
SMOOTHING_FRAMES = 3
NEARBY_BANDS = 7
SILENCE = 1e-8


def sharpen_formants(samples: Tensor, strength: float) -> Tensor:
    """Deepen the valleys between the peaks of each frame's spectrum.

    The power around each band and the mean spectrum are kept, since they say who is speaking.
    """
    frames = spectra.spectrum(samples)
    power = spectra.moving_mean(spectra.band_power(frames), SMOOTHING_FRAMES) + SILENCE
    bands, loudness = power.log(), power.pow(1 / 3).sum(1)
    usual = loudness @ bands / loudness.sum()
    shapes = spectra.cosine_basis(FINE_SHAPES)[:, BROAD_SHAPES:]
    gain = (strength * (bands - usual) @ shapes @ shapes.T).exp()
    gain *= _nearby(power) / _nearby(power * gain)
    gain *= power.mean(0) / (power * gain).mean(0)
    return spectra.equalised(frames, gain.log(), len(samples))


def _nearby(power: Tensor) -> Tensor:
    """Average over neighbouring bands. Two passes give the nearer ones more weight."""
    return spectra.moving_mean(spectra.moving_mean(power.T, NEARBY_BANDS), NEARBY_BANDS).T
