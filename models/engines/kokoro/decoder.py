"""The decoder turns phonemes, pitch and energy into sound."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from models.engines.kokoro.constants import (
    CURVE_SAMPLES,
    FFT_HOP,
    FFT_SIZE,
    SINE_AMPLITUDE,
    UNVOICED_NOISE,
    VOICED_HERTZ,
    VOICED_NOISE,
)
from models.engines.kokoro.layers import Layers, Norm

# The catalog states these too. The model imports only torch and NumPy, so that it runs anywhere.
SAMPLE_RATE, FRAME_SAMPLES = 24_000, 600
UPSAMPLING = (10, 6)
# These are multiples of the rates of the generator's stages, each with the width of its notch.
TONES_HERTZ = dict.fromkeys(range(4000, 12001, 800), 6) | dict.fromkeys((0, 4800, 9600), 25)


def encode_phonemes(layers: Layers, ids: Tensor) -> Tensor:
    weights = layers.weights
    x = weights["text_encoder.embedding.weight"][ids]
    for index in range(3):
        name = f"text_encoder.cnn.{index}"
        gain, shift = weights[f"{name}.1.gamma"], weights[f"{name}.1.beta"]
        x = functional.layer_norm(layers.conv(f"{name}.0", x), gain.shape, gain, shift)
        x = functional.leaky_relu(x, 0.2)
    return layers.lstm("text_encoder.lstm", x)


def render(
    layers: Layers, phonemes: Tensor, pitch: Tensor, energy: Tensor, norm: Norm, noise: Tensor
) -> Tensor:
    """Return samples, as [batch, time]. `noise` is standard normal, and has the same shape."""
    features = decode(layers, phonemes, pitch, energy, norm)
    excitations = excite(layers, source_spectrum(layers, pitch, noise), norm)
    return generate(layers, features, excitations, norm)


def decode(layers: Layers, phonemes: Tensor, pitch: Tensor, energy: Tensor, norm: Norm) -> Tensor:
    """Return features of the sound, at the rate of the pitch curve."""
    curves = [
        layers.conv("F0_conv", pitch[..., None], stride=2),
        layers.conv("N_conv", energy[..., None], stride=2),
    ]
    phoneme_skip = layers.conv("asr_res.0", phonemes)
    x = layers.residual_block("encode", torch.cat([phonemes, *curves], -1), norm)
    for index in range(4):
        x = layers.residual_block(
            f"decode.{index}", torch.cat([x, phoneme_skip, *curves], -1), norm
        )
    return x


def source_spectrum(layers: Layers, pitch: Tensor, noise: Tensor) -> Tensor:
    """Return the magnitudes and phases of the harmonic source, which is a buzz at this pitch."""
    hertz = layers.masked(pitch.detach())
    mixer = "generator.m_source.l_linear"
    mix, bias = (layers.weights[f"{mixer}.{part}"].flatten() for part in ("weight", "bias"))
    harmonics = torch.arange(1.0, len(mix) + 1, device=hertz.device)
    sines = (mix @ torch.outer(harmonics, _phases(hertz).flatten()).sin_()).view_as(noise)
    voiced = (hertz > VOICED_HERTZ)[..., None].expand(-1, -1, CURVE_SAMPLES).flatten(1)
    # Without noise the phases are ill-defined, and the generator whistles at 4.8 and 9.6 kHz.
    # The makers give each harmonic its own, which adds up to this.
    hiss = mix.norm() * noise
    wave = torch.where(voiced, SINE_AMPLITUDE * sines + VOICED_NOISE * hiss, UNVOICED_NOISE * hiss)
    wave = layers.reflect_ends((wave + bias).tanh(), FFT_SIZE // 2)
    window = torch.hann_window(FFT_SIZE, device=wave.device)
    spectrum = torch.stft(wave, FFT_SIZE, FFT_HOP, window=window, center=False, return_complex=True)
    return torch.cat([spectrum.abs(), spectrum.angle()], 1).transpose(1, 2)


def _phases(hertz: Tensor) -> Tensor:
    """Return the fundamental's phase at each sample, by interpolating its count of cycles."""
    # Apple's GPUs and some of Intel's have no float64. The makers' own code uses float32.
    dtype = torch.float64 if hertz.device.type in ("cpu", "cuda") else torch.float32
    cycles = hertz.to(dtype).cumsum(1) * CURVE_SAMPLES / SAMPLE_RATE
    last = hertz.shape[1] - 1
    samples = torch.arange((last + 1) * CURVE_SAMPLES, dtype=dtype, device=hertz.device)
    times = ((samples + 0.5) / CURVE_SAMPLES - 0.5).clamp(0, last)
    before = times.long()
    slopes = cycles.diff(append=cycles[:, -1:])
    counts = slopes.index_select(1, before) * (times - before) + cycles.index_select(1, before)
    return (2 * torch.pi * (counts % 1)).float()


def excite(layers: Layers, source: Tensor, norm: Norm) -> list[Tensor]:
    """Return what the source adds to each stage of the generator."""
    return [
        layers.snake_block(
            f"generator.noise_res.{stage}",
            layers.conv(f"generator.noise_convs.{stage}", source, stride=stride),
            norm,
        )
        for stage, stride in enumerate((UPSAMPLING[1], 1))
    ]


def generate(layers: Layers, x: Tensor, excitations: Sequence[Tensor], norm: Norm) -> Tensor:
    """Return samples, as [batch, time]."""
    x = functional.leaky_relu(x, 0.1)
    for stage, factor in enumerate(UPSAMPLING):  # The signals are large, so much is done in place.
        x = layers.upsample(f"generator.ups.{stage}", x, factor)
        # A centred transform has one frame more than it has hops.
        x = torch.cat([x[:, 1:2], x], 1) if stage == 1 else x.clone()
        x += excitations[stage]
        total = layers.snake_block(f"generator.resblocks.{3 * stage}", x, norm)
        for index in (1, 2):
            total += layers.snake_block(f"generator.resblocks.{3 * stage + index}", x, norm)
        x = functional.leaky_relu_(total.mul_(1 / 3), 0.01 if stage == 1 else 0.1)
    x = layers.conv("generator.conv_post", x)
    log_magnitude, phase = x.transpose(1, 2).chunk(2, dim=1)
    magnitude, phase = log_magnitude.exp(), phase.sin()
    spectrum = torch.complex(magnitude * phase.cos(), magnitude * phase.sin())
    window = torch.hann_window(FFT_SIZE, device=x.device)
    return layers.inverse_stft(spectrum, window, FFT_HOP)


def remove_tones(samples: Tensor) -> Tensor:
    """Notch out the tones that upsampling leaves in voices that the model was not trained on."""
    length = samples.shape[-1]
    hertz = torch.fft.rfftfreq(length, 1 / SAMPLE_RATE)
    notches = [1 - (-(((hertz - at) / width) ** 2) / 2).exp() for at, width in TONES_HERTZ.items()]
    gain = torch.stack(notches).prod(0).to(samples)
    notched: Tensor = torch.fft.irfft(torch.fft.rfft(samples) * gain, length)
    return notched
