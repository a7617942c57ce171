"""These Triton kernels run the generator's residual blocks. `fused.FusedLayers` launches them.

Signals are contiguous [row, time, channel]. Each program takes one tile of a row's steps, and does
nothing if the tile lies in the padding. Sums are [row, tile, 2, channel]: values, then squares.
"""
# Triton reads the annotations itself, and its arguments have no Python types.
# mypy: ignore-errors

import triton
import triton.language as tl


@triton.jit
def _store_sums(sums, x, channel, channels: tl.constexpr):
    tile = tl.program_id(2) * tl.num_programs(0) + tl.program_id(0)
    place = sums + tile * 2 * channels + channel
    tl.store(place, tl.sum(x, 0), channel < channels)
    tl.store(place + channels, tl.sum(x * x, 0), channel < channels)


@triton.jit
def _tile(lengths, steps, channels: tl.constexpr, height: tl.constexpr, width: tl.constexpr):
    """Return this program's times and channels, its row's length, and where that row starts."""
    row = tl.program_id(2)
    time = tl.program_id(0) * height + tl.arange(0, height)
    channel = tl.program_id(1) * width + tl.arange(0, width)
    return time, channel, tl.load(lengths + row).to(tl.int32), row.to(tl.int64) * steps * channels


@triton.jit(do_not_specialize=["steps"])
def measure(
    source, sums, lengths, steps, channels: tl.constexpr, height: tl.constexpr, width: tl.constexpr
):
    time, channel, length, start = _tile(lengths, steps, channels, height, width)
    if tl.program_id(0) * height < length:
        is_valid = (time < length)[:, None] & (channel < channels)[None, :]
        x = tl.load(source + start + (time[:, None] * channels + channel[None, :]), is_valid, 0)
        _store_sums(sums, x.to(tl.float32), channel, channels)


@triton.jit(do_not_specialize=["steps"])
def snake(
    source,
    target,
    scales,
    shifts,
    alphas,
    lengths,
    steps,
    channels: tl.constexpr,
    height: tl.constexpr,
    width: tl.constexpr,
):
    """Scale and shift each channel by its row's figures, then apply the Snake activation."""
    time, channel, length, start = _tile(lengths, steps, channels, height, width)
    if tl.program_id(0) * height < length:
        cells, is_valid = time[:, None] * channels + channel[None, :], (time < length)[:, None]
        own = tl.program_id(2) * channels + channel
        x = tl.load(source + start + cells, is_valid, 0).to(tl.float32)
        x = x * tl.load(scales + own)[None, :] + tl.load(shifts + own)[None, :]
        alpha = tl.load(alphas + channel)[None, :]
        sine = tl.sin(alpha * x)
        tl.store(target + start + cells, x + sine * sine * (1 / alpha), is_valid)


@triton.jit(do_not_specialize=["steps", "taps", "dilation"])
def convolve(
    source,
    target,
    sums,
    weights,
    biases,
    residual,
    taps,
    dilation,
    lengths,
    steps,
    channels: tl.constexpr,
    height: tl.constexpr,
    width: tl.constexpr,
    depth: tl.constexpr,
):
    """Convolve as a matrix product over taps and input channels, add any residual, and measure."""
    time, channel, length, start = _tile(lengths, steps, channels, height, width)
    if tl.program_id(0) * height < length:
        total = tl.zeros((height, width), tl.float32)
        within = tl.arange(0, depth)
        for block in range(taps * (channels // depth)):
            tap, first = block // (channels // depth), block % (channels // depth) * depth
            shifted = time + (tap - taps // 2) * dilation
            x = tl.load(
                source + start + (shifted[:, None] * channels + first + within[None, :]),
                ((shifted >= 0) & (shifted < length))[:, None],
                0,
            )
            columns = channel[None, :] * taps * channels + block * depth + within[:, None]
            total = tl.dot(x, tl.load(weights + columns), total)
        cells, is_valid = time[:, None] * channels + channel[None, :], (time < length)[:, None]
        total += tl.load(biases + channel)[None, :].to(tl.float32)
        if residual is not None:
            total += tl.load(residual + start + cells, is_valid, 0).to(tl.float32)
        tl.store(target + start + cells, total, is_valid)
        _store_sums(sums, tl.where(is_valid, total, 0), channel, channels)
