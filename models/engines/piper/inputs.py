"""What a voice's graph is given, once its noise is fed from inputs."""

import math
from collections.abc import Sequence

import numpy as np

from models.engines.piper.keeping import Arrays

# How much noise each of the graph's two draws is given, per phoneme id at speed 1: two channels
# for durations, and 192 channels over about three frames for the sound.
DURATION_NOISE, SOUND_NOISE = "noise_0", "noise_1"
NOISE_PER_ID = {DURATION_NOISE: 2, SOUND_NOISE: 192 * 3}
SPEAKER = "sid"


def graph_inputs(
    ids: Sequence[int], scales: tuple[float, float, float], speaker: int, noise: np.random.Generator
) -> Arrays:
    """The scales are of the sound's noise, of length, and of the durations' noise."""
    inputs: Arrays = {
        "input": np.array([ids], dtype=np.int64),
        "input_lengths": np.array([len(ids)], dtype=np.int64),
        "scales": np.array(scales, dtype=np.float32),
        SPEAKER: np.array([speaker], dtype=np.int64),
    }
    for name, per_id in NOISE_PER_ID.items():
        inputs[name] = noise.standard_normal(len(ids) * per_id * math.ceil(scales[1]), np.float32)
    return inputs
