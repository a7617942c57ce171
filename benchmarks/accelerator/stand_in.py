"""A stand-in for the accelerator under Kokoro. It takes the device's time, but computes nothing.

All that the host does is real, except for launching the kernels.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from unittest.mock import patch

import torch
from torch import Tensor

from models.catalog import kokoro_files
from models.engines.kokoro import engine
from models.engines.kokoro.batched.pipeline import BatchPipeline, EncodedBatch, Row
from models.engines.kokoro.decoder import FRAME_SAMPLES, SAMPLE_RATE
from models.engines.kokoro.layers import Layers
from models.engines.kokoro.phonemes import Phonemiser
from models.hub import quietly

FRAMES_BY_TURNS = (2, 3)  # A token lasts this long, as a mean.
ENCODING_SHARE = 0.2  # The rest of the device's time is for rendering.


@dataclass(frozen=True)
class _Pending:
    result: Tensor
    ready_at: float

    def wait(self) -> list[Tensor]:
        time.sleep(max(0, self.ready_at - time.monotonic()))
        return [self.result]


class StandInDevice(BatchPipeline):
    """Does its steps in the order that they were queued, at `pace` times real time."""

    def __init__(self) -> None:
        super().__init__(Layers({}, torch.device("cpu")), has_cpus_noise=False)
        self.pace, self.busy_seconds, self._free_at = 1000.0, 0.0, 0.0
        self._queueing = threading.Lock()
        self._sound = 0.1 * torch.randn(60 * SAMPLE_RATE)

    def _encode(self, rows: list[Row]) -> EncodedBatch:
        lengths = torch.tensor([len(row.ids) for row in rows])[:, None]
        tokens = torch.arange(int(lengths.max()))
        frames = torch.tensor(FRAMES_BY_TURNS)[tokens % 2] * (tokens < lengths)
        pending = self._queue(frames, frames, ENCODING_SHARE)
        return EncodedBatch(rows, self.layers, frames, frames, (), pending)

    def _start_rendering(self, batch: EncodedBatch, total: int, drawn: Tensor) -> _Pending:
        samples = self._sound[: total * FRAME_SAMPLES].expand(len(drawn), -1)
        return self._queue(samples, batch.frames, 1 - ENCODING_SHARE)

    def _queue(self, result: Tensor, frames: Tensor, share: float) -> _Pending:
        seconds = share * int(frames.sum()) * FRAME_SAMPLES / SAMPLE_RATE / self.pace
        with self._queueing:
            self.busy_seconds += seconds
            self._free_at = max(self._free_at, time.monotonic()) + seconds
            return _Pending(result, self._free_at)


@contextmanager
def standing_in() -> Iterator[StandInDevice]:
    device = StandInDevice()
    phonemiser = Phonemiser.from_file(kokoro_files.model_file(kokoro_files.VOCABULARY, quietly))
    model = engine._Model(device.layers, phonemiser, device)

    def load_model(kokoro: engine.KokoroEngine, _report: object) -> engine._Model:
        kokoro._model = model
        return model

    with (
        patch.object(engine.KokoroEngine, "_load_model", load_model),
        patch("models.devices.free_memory_mb", lambda _: float("inf")),
    ):
        yield device
