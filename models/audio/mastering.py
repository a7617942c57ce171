"""Brings a chapter to a standard's level: a high-pass filter, one gain, a limiter and room tone."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain
from typing import IO

import numpy as np

from models.audio.levels import amplitude
from models.audio.metering import BLOCK_SECONDS, FilterChain, Meter, measure_file
from models.audio.samples import Pcm, Samples, from_pcm, to_pcm
from models.audio.standards import Standard
from models.audio.wav import BYTES_PER_FRAME
from rhapsode_schema.reports import MeasuredLimit

# Raise it when the same samples would give another file, so that cached ones are not reused.
MASTERING_VERSION = 1
HIGH_PASS_HZ = 60
MAX_GAIN_DB = 40
# The limiter may lower the level by this much. A missed limit is better than crushed speech.
MAX_LIMITING_DB = 5
TOLERANCE_DB = 0.5
MAX_GAIN_TRIALS = 6  # Each costs a tenth of an encoding.
MAX_ENCODINGS = 3
ROOM_TONE_CORNER_HZ = 400


class Mastering:
    """Masters one chapter. The audio is read several times, so it waits in the file `spool`."""

    def __init__(
        self,
        standard: Standard,
        sample_rate: int,
        spool: IO[bytes],
        on_progress: Callable[[], None],
    ) -> None:
        self._standard = standard
        self._rate = sample_rate
        self._spool = spool
        self._on_progress = on_progress
        self._gain_db = 0.0
        self._ceiling_db = standard.ceiling_db

    def run(
        self, blocks: Iterable[Pcm], file: IO[bytes], encode: Callable[[Iterable[Pcm]], object]
    ) -> list[MeasuredLimit]:
        """Master the blocks, have `encode` write them to `file`, and return what it measures."""
        standard, target_db = self._standard, self._standard.target_db
        self._spool.writelines(block.tobytes() for block in blocks)
        level = self._measure_level()
        max_gain_db = min(target_db - level + MAX_LIMITING_DB, MAX_GAIN_DB)
        for _ in range(MAX_ENCODINGS):
            self._find_gain(level, target_db, max_gain_db)
            file.seek(0)
            file.truncate()
            encode(map(to_pcm, self._mastered()))
            readings = measure_file(file, standard.ranges, self._on_progress)
            level, peak = readings[standard.level], readings[standard.peak]
            if not standard.ranges[standard.peak].contains(peak):
                self._ceiling_db -= peak - standard.ceiling_db
            elif standard.ranges[standard.level].contains(level) or self._gain_db == max_gain_db:
                break
            target_db += standard.target_db - level  # Encoding shifts the level too.
            level = self._measure_level()
        return standard.check(readings)

    def _find_gain(self, level: float, target_db: float, max_gain_db: float) -> None:
        """Search for the gain by trial, since the limiter takes back a part of any gain."""
        for _ in range(MAX_GAIN_TRIALS):
            gain_db = min(self._gain_db + target_db - level, max_gain_db)
            is_near = abs(gain_db - self._gain_db) < TOLERANCE_DB
            self._gain_db = gain_db
            if is_near:
                return
            level = self._measure_level()

    def _measure_level(self) -> float:
        meter = Meter(self._rate, [self._standard.level])
        for block in self._mastered():
            meter.add(block)
        return meter.readings()[self._standard.level]

    def _mastered(self) -> Iterator[Samples]:
        """Yield the processed audio, in which no frame has moved."""
        filters = FilterChain(
            self._rate,
            f"highpass=f={HIGH_PASS_HZ}:precision=f64",
            f"volume={self._gain_db:.2f}dB",
            f"alimiter=limit={amplitude(max(self._ceiling_db, -20)):.4f}:level=0:latency=1",
            f"asetnsamples=n={BLOCK_SECONDS * self._rate}:p=0",
        )
        room_tone_db = self._standard.room_tone_db
        for samples in chain(self._spooled(), [None]):
            for frame in filters.push(samples):
                block = frame.to_ndarray()[0].astype(np.float32)
                if room_tone_db is not None:
                    block += _room_tone(self._rate, room_tone_db)[: len(block)]
                yield block

    def _spooled(self) -> Iterator[Samples]:
        self._spool.seek(0)
        while content := self._spool.read(BLOCK_SECONDS * self._rate * BYTES_PER_FRAME):
            self._on_progress()
            yield from_pcm(np.frombuffer(content, np.int16))


@cache
def _room_tone(sample_rate: int, level_db: float) -> Samples:
    """Return a block of soft noise. It is one whole period, so it repeats with no seam."""
    frames = BLOCK_SECONDS * sample_rate
    hertz = np.fft.rfftfreq(frames, 1 / sample_rate)
    phases = np.random.default_rng(0).random(len(hertz))
    spectrum = (hertz >= HIGH_PASS_HZ) / np.hypot(1, hertz / ROOM_TONE_CORNER_HZ)
    noise = np.fft.irfft(spectrum * np.exp(2j * np.pi * phases), frames)
    tone: Samples = (noise * amplitude(level_db) / noise.std()).astype(np.float32)
    return tone
