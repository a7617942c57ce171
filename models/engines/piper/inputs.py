import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.audio.samples import Samples

# These are the inputs of a graph that is fed its noise. Its first draw is for durations.
IDS, SPEAKER, DURATION_NOISE, SOUND_NOISE = "input", "sid", "noise_0", "noise_1"
# At speed 1, each phoneme id needs two channels, and 192 channels over about three frames.
_NOISE_PER_ID = 2, 192 * 3

Feed = dict[str, np.ndarray]


@dataclass(frozen=True)
class Inputs:
    """Noise is flat, and is repeated or cut to fit."""

    ids: np.ndarray
    speaker: int
    sound_scale: float
    length_scale: float
    duration_scale: float
    duration_noise: Samples
    sound_noise: Samples

    def feed(self) -> Feed:
        scales = [self.sound_scale, self.length_scale, self.duration_scale]
        return {
            IDS: self.ids[None],
            "input_lengths": np.array([len(self.ids)], np.int64),
            "scales": np.array(scales, np.float32),
            SPEAKER: np.array([self.speaker], np.int64),
            DURATION_NOISE: self.duration_noise,
            SOUND_NOISE: self.sound_noise,
        }


def draw_inputs(
    ids: Sequence[int], speaker: int, scales: tuple[float, float, float], noise: np.random.Generator
) -> Inputs:
    count = len(ids) * math.ceil(scales[1])
    first, second = (noise.standard_normal(count * each, np.float32) for each in _NOISE_PER_ID)
    return Inputs(np.array(ids, np.int64), speaker, *scales, first, second)
