"""Filters and measures audio a block at a time."""

import math
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import IO, cast

import av
import av.filter
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from models.audio.levels import STEP_SECONDS, amplitude, step_levels
from models.audio.samples import PCM_FULL_SCALE, Samples
from models.audio.standards import Measure

BLOCK_SECONDS = 10
NOISE_FLOOR_STEPS = 50  # The floor is the RMS of the quietest half second.
SPEECH_DB = -45  # A mastered file's room tone lasts until a step is louder than this.
SILENCE_DB = -120
_MP3_PACKET_FRAMES = 1152


def decibels(level: float) -> float:
    return 20 * math.log10(max(level, amplitude(SILENCE_DB)))


class Meter:
    """Accumulates measurements. Every block but the last must be a whole number of steps."""

    def __init__(self, sample_rate: int, wanted: Collection[Measure]) -> None:
        self._rate = sample_rate
        self._step = round(sample_rate * STEP_SECONDS)
        self._frames = 0
        self._energy = self._peak = 0.0
        self._floor = math.inf
        self._last_steps = np.zeros(0)
        self._speech: tuple[int, int] | None = None
        self._r128: dict[str, str] = {}
        self._loudness = None
        if "loudness" in wanted:
            peak = "true" if "true_peak" in wanted else "none"
            self._loudness = FilterChain(
                sample_rate, f"ebur128=metadata=1:framelog=quiet:peak={peak}"
            )

    def add(self, samples: Samples) -> None:
        levels = step_levels(samples, self._step)
        if (loud := np.flatnonzero(levels > amplitude(SPEECH_DB))).size:
            first, last = (self._frames + int(step) * self._step for step in loud[[0, -1]])
            self._speech = (self._speech[0] if self._speech else first, last + self._step)
        steps = np.concatenate([self._last_steps, levels**2])
        if len(steps) >= NOISE_FLOOR_STEPS:
            quietest = sliding_window_view(steps, NOISE_FLOOR_STEPS).mean(1).min()
            self._floor = min(self._floor, float(quietest))
        self._last_steps = steps[1 - NOISE_FLOOR_STEPS :]
        self._frames += len(samples)
        self._energy += float(np.square(samples).sum(dtype=np.float64))
        self._peak = max(self._peak, float(np.abs(samples).max()))
        for frame in self._loudness.push(samples) if self._loudness else ():
            self._r128 = frame.metadata or self._r128

    def readings(self) -> dict[Measure, float]:
        power = self._energy / self._frames
        start, end = self._speech or (self._frames, 0)
        readings: dict[Measure, float] = {
            "rms": decibels(math.sqrt(power)),
            "peak": decibels(self._peak),
            "noise_floor": decibels(math.sqrt(min(self._floor, power))),
            "room_tone_at_start": start / self._rate,
            "room_tone_at_end": max(0, self._frames - end) / self._rate,
            "length": self._frames / self._rate / 60,
            "sample_rate": self._rate,
        }
        if loudness := self._r128.get("lavfi.r128.I"):
            readings["loudness"] = float(loudness)
        if true_peak := self._r128.get("lavfi.r128.true_peak"):
            readings["true_peak"] = decibels(max(float(true_peak), self._peak))
        return readings


def measure_file(
    file: IO[bytes], wanted: Collection[Measure], on_progress: Callable[[], None]
) -> dict[Measure, float]:
    """Decode a file as a player would, and measure it."""
    file.seek(0)
    with av.open(file, "r") as container:
        stream = container.streams.audio[0]
        meter, fifo, smallest_packet = Meter(stream.rate, wanted), av.AudioFifo(), math.inf
        for packet in container.demux(stream):
            smallest_packet = min(smallest_packet, packet.size or math.inf)
            for frame in packet.decode():
                frame.pts = None
                fifo.write(frame)
            for block in _blocks(fifo, BLOCK_SECONDS * stream.rate):
                meter.add(block)
                on_progress()
        for block in _blocks(fifo, fifo.samples):
            meter.add(block)
        kbps = round(smallest_packet * 8 * stream.rate / _MP3_PACKET_FRAMES / 1000)
        is_mp3 = stream.codec_context.codec.canonical_name == "mp3"
        return meter.readings() | {"mp3_bit_rate": kbps if is_mp3 else 0}


def _blocks(fifo: av.AudioFifo, frames: int) -> Iterator[Samples]:
    while fifo.samples >= frames > 0:
        block = cast(av.AudioFrame, fifo.read(frames)).to_ndarray()[0]
        scale = PCM_FULL_SCALE if block.dtype == np.int16 else 1
        yield (block / np.float32(scale)).astype(np.float32)


class FilterChain:
    """Runs mono samples through FFmpeg's filters, each written as for `ffmpeg -af`."""

    def __init__(self, sample_rate: int, *chain: str) -> None:
        self._sample_rate = sample_rate
        self._frames = 0
        graph = self._graph = av.filter.Graph()
        source = graph.add_abuffer(
            sample_rate=sample_rate, format="flt", layout="mono", time_base=Fraction(1, sample_rate)
        )
        steps = [graph.add(*each.split("=", 1)) for each in (*chain, "aformat=sample_fmts=flt")]
        graph.link_nodes(source, *steps, graph.add("abuffersink")).configure()

    def push(self, samples: Samples | None) -> Iterator[av.AudioFrame]:
        """Add samples, or None at the end of the audio, and yield the frames that are ready."""
        frame = None
        if samples is not None:
            frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", "mono")
            frame.sample_rate, frame.pts = self._sample_rate, self._frames
            self._frames += len(samples)
        self._graph.push(frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while True:
                yield cast(av.AudioFrame, self._graph.pull())
