"""Chooses how an accelerator runs batches, by checking a small one against the CPU.

A driver may lack an operation, or get one wrong in silence, as some GPUs do in half precision.
"""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from models.devices import is_out_of_memory
from models.engines.kokoro.batched.pipeline import BatchPipeline, Row, fastest_padded_layers
from models.engines.kokoro.cloning import spectra
from models.engines.kokoro.layers import Layers
from models.engines.kokoro.voices import STYLE_CHANNELS, Speech, StockVoice

TRIAL_IDS = ([0, 56, 156, 57, 135, 4, 0], [0, 156, 57, 0])  # These say "No." and "oh".
TRIAL_SPEED = 3.3
MAX_MEL_DISTANCE_DB = 1  # Rounding to bfloat16 makes a tenth of this.

log = logging.getLogger(__name__)


def checked_pipeline(
    weights: Mapping[str, Tensor], on_cpu: Layers, device: torch.device, dtype: torch.dtype
) -> BatchPipeline | None:
    """Return batches in this precision, or else in float32, or None if neither passes."""
    with torch.no_grad():
        expected = [row.voice.say(row.ids, row.speed, row.noise) for row in _rows(on_cpu)]
    for precision in dict.fromkeys((dtype, torch.float32)):
        try:
            layers = fastest_padded_layers(weights, device, precision)
            batches = BatchPipeline(layers, has_cpus_noise=True)
            for _ in range(2 if batches.has_graphs else 1):  # Only a second run uses the graphs.
                _check(list(batches.say(_rows(layers))), expected)
        except Exception as error:
            if is_out_of_memory(error):
                raise
            log.warning("Kokoro's trial batch in %s failed on %s: %s", precision, device, error)
        else:
            log.info("Kokoro runs batches on %s in %s (%s).", device, precision, layers.path)
            return BatchPipeline(layers, has_cpus_noise=precision == torch.float32)
    log.warning("Kokoro says one text at a time on %s, and so much more slowly.", device)
    return None


def _rows(layers: Layers) -> list[Row]:
    pack = layers.tensor(np.zeros((len(TRIAL_IDS[0]), STYLE_CHANNELS)))
    voice = StockVoice(layers, "en-US", pack)
    return [Row(voice, ids, TRIAL_SPEED, np.random.default_rng(0)) for ids in TRIAL_IDS]


def _check(found: Sequence[Speech], expected: Sequence[Speech]) -> None:
    for (samples, frames), (their_samples, their_frames) in zip(found, expected, strict=True):
        if not torch.equal(frames, their_frames):
            raise ArithmeticError("its durations are not the CPU's")
        distance = spectra.mel_distance(their_samples, samples)
        if not distance < MAX_MEL_DISTANCE_DB:
            raise ArithmeticError(f"its sound is {distance:.1f} dB from the CPU's")
