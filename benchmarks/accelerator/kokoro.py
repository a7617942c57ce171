"""Measures Kokoro from phoneme ids on the host to samples on the host."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from benchmarks.accelerator.inputs import Model, Sentence
from models.engines.kokoro.batched.pipeline import BatchPipeline, Row
from models.engines.kokoro.cloning import spectra
from models.engines.kokoro.decoder import SAMPLE_RATE
from models.engines.kokoro.layers import Layers
from models.engines.kokoro.voices import Speech, StockVoice

Say = Callable[[Sequence[Sentence]], list[Speech]]

LOOK_AHEAD_BATCHES = 4  # The scheduler picks a batch from this many batches' worth of segments.


@dataclass(frozen=True)
class Speed:
    """Holds times real time on the first pass, which meets each shape, and on the third."""

    cold: float
    warm: float


def one_at_a_time(model: Model, device: torch.device, noise_seed: int = 0) -> Say:
    rows = _rows(model, Layers(model.weights, device), noise_seed)
    return lambda batch: [row.voice.say(row.ids, row.speed, row.noise) for row in rows(batch)]


def batched(model: Model, pipeline: BatchPipeline) -> Say:
    rows = _rows(model, pipeline.layers, 0)
    return lambda batch: list(pipeline.say(rows(batch)))


def batches_of(sentences: Sequence[Sentence], size: int) -> Iterator[Sequence[Sentence]]:
    """Group sentences as the scheduler does, with others nearby that are like them in length."""
    for start in range(0, len(sentences), LOOK_AHEAD_BATCHES * size):
        nearby = sentences[start : start + LOOK_AHEAD_BATCHES * size]
        nearby = sorted(nearby, key=lambda sentence: -len(sentence.text))
        yield from (nearby[first : first + size] for first in range(0, len(nearby), size))


def speed_of(run: Callable[[], float]) -> Speed:
    """`run` returns how many seconds of speech it got through."""
    speeds = []
    for _ in range(3):
        started = time.perf_counter()
        speeds.append(run() / (time.perf_counter() - started))
    return Speed(speeds[0], speeds[-1])


def speak_all(say: Say, sentences: Sequence[Sentence], batch_size: int) -> float:
    """Finish each batch before starting the next, as a worker does."""
    batches = batches_of(sentences, batch_size)
    return sum(len(samples) for batch in batches for samples, _ in say(batch)) / SAMPLE_RATE


def parity(made: Sequence[Speech], expected: Sequence[Speech]) -> str:
    """Compare by spectrum too, since the least change in pitch moves the waveform's phase."""
    pairs = [
        (ours, theirs)
        for (ours, frames), (theirs, their_frames) in zip(made, expected, strict=True)
        if torch.equal(frames, their_frames)
    ]
    durations = f"same durations in {len(pairs)} of {len(made)}"
    if not pairs:
        return durations
    ratios = [10 * np.log10(np.sum(b**2) / np.sum((a - b) ** 2 + 1e-30)) for a, b in pairs]
    ours, theirs = np.hstack(pairs)
    return (
        f"{durations}, waveforms {min(ratios):.0f} to {max(ratios):.0f} dB above their difference, "
        f"mel bands {spectra.mel_distance(theirs, ours):.3f} dB apart"
    )


def _rows(model: Model, layers: Layers, seed: int) -> Callable[[Sequence[Sentence]], list[Row]]:
    voices = {
        name: StockVoice(layers, "en-US", layers.tensor(pack)) for name, pack in model.packs.items()
    }
    return lambda batch: [
        Row(voices[each.voice], each.ids, each.speed, np.random.default_rng(seed)) for each in batch
    ]
