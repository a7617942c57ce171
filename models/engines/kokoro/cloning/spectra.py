"""Computes short-time spectra, as [..., time, frequency]."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from models.engines.kokoro.decoder import SAMPLE_RATE

FFT_SIZE, WINDOW, HOP = 1024, 768, 150
BANDS = 80
AUDIBLE_RANGE = 1e-6  # Mel bands with less of the loudest band's power are not compared.
HERTZ = np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE)


def spectrum(samples: Tensor) -> Tensor:
    window = torch.hann_window(WINDOW, device=samples.device)
    frames = torch.stft(
        samples, FFT_SIZE, HOP, WINDOW, window, pad_mode="constant", return_complex=True
    )
    return frames.transpose(-1, -2)


def inverse_spectrum(frames: Tensor, length: int) -> Tensor:
    window = torch.hann_window(WINDOW, device=frames.device)
    return torch.istft(frames.transpose(-1, -2), FFT_SIZE, HOP, WINDOW, window, length=length)


def equalised(frames: Tensor, log_power: Tensor, length: int) -> Tensor:
    """Return the samples of a spectrum, with this much log power added to each mel band."""
    return inverse_spectrum(frames * (log_power @ mel_filters(BANDS).T / 2).exp(), length)


def moving_mean(bands: Tensor, frames: int) -> Tensor:
    return functional.avg_pool1d(bands.T, frames, 1, frames // 2, count_include_pad=False).T


def band_power(frames: Tensor) -> Tensor:
    """Return the mean power in each mel band."""
    power = frames.real.square() + frames.imag.square()
    bands = mel_filters(BANDS).to(power)
    return power @ (bands / bands.sum(0))


def mel_distance(expected: np.ndarray, found: np.ndarray) -> float:
    """Return the mean difference in decibels. Unlike the waveform, it does not depend on phase."""
    power = band_power(spectrum(torch.from_numpy(np.stack([expected, found]))))
    levels = 10 * (power + AUDIBLE_RANGE * power[0].max()).log10()
    return float((levels[0] - levels[1]).abs().mean())


@cache
def mel_filters(count: int) -> Tensor:
    """Return a [frequency, band] matrix that interpolates from mel bands to every frequency."""
    mels = np.log1p(HERTZ / 700)
    centres = np.linspace(0, mels[-1], count)
    shapes = [np.interp(mels, centres, peak) for peak in np.eye(count)]
    return torch.tensor(np.column_stack(shapes), dtype=torch.float32)


def cosine_basis(count: int) -> Tensor:
    """Return the first cosines, as [band, cosine]. Projecting log bands on them gives cepstra."""
    shapes = torch.cos(
        torch.pi / BANDS * torch.outer(torch.arange(BANDS) + 0.5, torch.arange(count))
    )
    return shapes / shapes.square().sum(0).sqrt()


def noise_floor(power: Tensor) -> Tensor:
    """Return the power in each band while nobody speaks. Digital silence does not count."""
    level = power.clamp(min=1e-12).log().mean(1)
    audible = power.sum(1) > 1e-7
    quiet = audible & (level <= level[audible].quantile(0.08))
    return power[quiet].mean(0)


def is_speech(power: Tensor, floor: Tensor) -> Tensor:
    """Mark frames of speech by loudness, since by power a hum would outweigh a consonant."""
    loudness = power.pow(1 / 3).sum(1)
    return loudness > torch.maximum(1.4 * floor.pow(1 / 3).sum(), 0.12 * loudness.quantile(0.9))


def log_gap(wanted: Tensor, made: Tensor) -> Tensor:
    """Return how much more log power each band needs. One shouted vowel does not decide it."""
    return 3 * (wanted.pow(1 / 3).mean(0) / made.pow(1 / 3).mean(0)).log()
