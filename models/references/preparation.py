"""Prepares a reference clip, in the same way for every engine.

Its result goes to the transcriber and to the engine alike: if they heard different audio, the
transcript would not match the tokens.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from models.audio.levels import (
    STEP_SECONDS,
    Span,
    amplitude,
    join_spans,
    sounding_spans,
    speech_rms,
    step_levels,
    true_runs,
)
from models.audio.samples import Audio, Pcm, Samples, from_pcm, to_pcm
from models.catalog.entry import Cloning
from models.errors import UnusableReferenceError
from models.references.decoding import decode

SILENT_DBFS = -70
FAINT_DBFS = -45
TARGET_RMS = 0.1
GAP_MS = 200
CUT_OVER_SECONDS = 20
CUT_TO_SECONDS = (3, 15)
# Syllables make speech rise and fall by 15 dB or more. Hum and hiss stay within two or three.
STEADY_DB = 5
SYLLABLE_SECONDS = 0.08
VOWEL_HZ = (200, 2500)
SHORTEST_PAUSE_STEPS = 15
KEPT_PAUSE_STEPS = 20
# An earlier piece wins if it has this share of the best one's speech.
NEARLY_BEST = 0.9

_REMEDY = "Send about ten seconds of one person speaking."


@dataclass(frozen=True)
class PreparedClip:
    pcm: Pcm
    sample_rate: int
    rms: float  # Of the speech as it was recorded. The clone is given this volume.
    warnings: tuple[str, ...] = ()

    @property
    def audio(self) -> Audio:
        return Audio(from_pcm(self.pcm), self.sample_rate)


def prepare(content: bytes, cloning: Cloning, *, has_transcript: bool) -> PreparedClip:
    """A clip with a transcript is never cut, since the text would no longer match it."""
    rate = cloning.sample_rate
    samples = decode(content, rate).samples
    rms = speech_rms(samples, rate)
    if rms < amplitude(SILENT_DBFS):
        raise UnusableReferenceError(
            f"The clip has no speech: it is silent (under {SILENT_DBFS} dBFS). {_REMEDY}"
        )
    warnings = []
    if rms < amplitude(FAINT_DBFS):
        warnings.append(
            f"The clip is very quiet ({20 * np.log10(rms):.0f} dBFS), and the clone will be too. "
            "A louder recording works better."
        )
    # Level first, or a faint recording would be removed as silence.
    samples = raise_level(samples, rms)
    samples = join_spans(samples, sounding_spans(samples, rate, GAP_MS, GAP_MS))
    if not has_transcript and len(samples) > min(CUT_OVER_SECONDS, cloning.max_seconds) * rate:
        shortest, longest = CUT_TO_SECONDS
        start, stop = best_excerpt(
            samples, rate, max(shortest, cloning.min_seconds), min(longest, cloning.max_seconds)
        )
        samples = samples[start:stop]
        warnings.append(f"The clip is long, so {len(samples) / rate:.1f} s of it are used.")
    samples = samples[: len(samples) - len(samples) % cloning.hop]
    _check(samples, cloning)
    warnings += _doubts(samples, cloning)
    return PreparedClip(to_pcm(samples), rate, rms, tuple(warnings))


def raise_level(samples: Samples, rms: float) -> Samples:
    raised: Samples = np.clip(samples * np.float32(max(1, TARGET_RMS / rms)), -1, 1)
    return raised


def _check(samples: Samples, cloning: Cloning) -> None:
    seconds = len(samples) / cloning.sample_rate
    if seconds < cloning.min_seconds:
        raise UnusableReferenceError(
            f"The clip has {seconds:.1f} s of sound, and this model needs "
            f"{cloning.min_seconds:g}. {_REMEDY}"
        )
    if seconds > cloning.max_seconds:
        raise UnusableReferenceError(
            f"The clip has {seconds:.1f} s of sound, and this model takes at most "
            f"{cloning.max_seconds:g}. Shorten it and its transcript, or leave the transcript out "
            "so that a part can be chosen."
        )
    if _range_db(samples, cloning.sample_rate, 15) <= STEADY_DB:
        raise UnusableReferenceError(f"The clip has no speech, only a steady noise. {_REMEDY}")


def _doubts(samples: Samples, cloning: Cloning) -> Iterator[str]:
    """Yield a warning for each reason that a usable clip may clone badly."""
    if (seconds := len(samples) / cloning.sample_rate) < cloning.advised_seconds:
        yield (
            f"The clip is too short to clone well: it has {seconds:.1f} s of sound, so the clone "
            f"may be little like the speaker. {_REMEDY}"
        )
    if (decibels := _range_db(samples, cloning.sample_rate, 3)) < cloning.advised_range_db:
        yield (
            f"The clip is too noisy to clone well: the speech is only {decibels:.0f} dB above the "
            "background, so the clone may sound rough. Record it in a quiet room, without music."
        )


def _range_db(samples: Samples, sample_rate: int, quiet_percentile: int) -> float:
    """Return how far the loud syllables are above the quiet ones, in the band of vowels.

    Outside that band, rumble swings slowly by itself, and hiss hides real swings.
    """
    size = min(round(SYLLABLE_SECONDS * sample_rate), len(samples))
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    power = np.abs(np.fft.rfft(frames * np.hanning(size))) ** 2
    hertz = np.fft.rfftfreq(size, 1 / sample_rate)
    in_band = power[:, (hertz >= VOWEL_HZ[0]) & (hertz <= VOWEL_HZ[1])].sum(axis=1)
    # With a little of the whole, since a pure hum leaves only rounding errors in the band.
    levels = np.sqrt(in_band + 1e-4 * power.sum(axis=1))
    quiet, loud = np.percentile(levels, [quiet_percentile, 90]) + 1e-12
    return float(20 * np.log10(loud / quiet))


def best_excerpt(
    samples: Samples, sample_rate: int, min_seconds: float, max_seconds: float
) -> Span:
    """Pick a part of a long recording that is full of speech, and cut where nobody speaks."""
    step = round(sample_rate * STEP_SECONDS)
    decibels = 20 * np.log10(step_levels(samples, step) + 1e-5)
    # Relative to this recording, whose room noise may be louder than another's speech.
    floor, loud = np.percentile(decibels, [5, 98])
    is_speech = decibels > max(floor + (loud - floor) / 3, loud - 30)
    spoken = np.concatenate([[0], np.cumsum(is_speech)])
    pauses = [(a, b) for a, b in true_runs(~is_speech) if b - a >= SHORTEST_PAUSE_STEPS]
    starts = [0] + [max((a + b) // 2, b - KEPT_PAUSE_STEPS) for a, b in pauses]
    stops = [min((a + b) // 2, a + KEPT_PAUSE_STEPS) for a, b in pauses] + [len(decibels)]
    shortest, longest = (
        int(seconds * sample_rate / step) for seconds in (min_seconds, max_seconds)
    )

    def speech_in(piece: Span) -> int:
        return int(spoken[min(piece[1], len(decibels))] - spoken[piece[0]])

    pieces = [(a, b) for a in starts for b in stops if shortest < b - a <= longest]
    most = max(map(speech_in, pieces), default=0)
    start, stop = max(((a, a + longest) for a in starts), key=speech_in)
    if most > speech_in((start, stop)) / 3:
        start, stop = next(piece for piece in pieces if speech_in(piece) >= NEARLY_BEST * most)
    else:  # The speech never pauses for long enough, so it is cut where it is quietest.
        start = min(start, max(0, len(decibels) - longest))
        search = start + (shortest + longest) // 2
        stop = search + int(np.argmin(decibels[search : start + longest]))
    return start * step, min(stop * step, len(samples))
