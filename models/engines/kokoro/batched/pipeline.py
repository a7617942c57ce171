"""Groups texts into padded batches, and keeps the device at work while the host prepares the next.

A batch takes two steps on the device: encoding gives its durations, and rendering its samples. The
host needs the durations in between, to choose a shape. So it queues the encoding of every batch
before it waits for the first. Two threads may share a pipeline.
"""

import logging
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from models.engines.kokoro.batched.graphs import CudaGraphs
from models.engines.kokoro.batched.layers import PaddedLayers
from models.engines.kokoro.batched.noise import HostNoise, Noise, TableNoise
from models.engines.kokoro.decoder import FRAME_SAMPLES
from models.engines.kokoro.prosody import repeat_by_frames
from models.engines.kokoro.voices import LoadedVoice, Speech, StockVoice
from models.transfers import Download, upload

# A batch has at most this many tokens, with its padding. That is about four minutes of speech.
BATCH_TOKENS = 4096
SHORTEST_TOKENS, SHORTEST_FRAMES = 32, 64
HOST_THREADS = 8
_QUEUEING = threading.Lock()  # cuDNN's flags belong to the whole process.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Row:
    """Neighbouring rows may share a generator, and then draw from it in order."""

    voice: LoadedVoice
    ids: Sequence[int]
    speed: float
    noise: np.random.Generator


@dataclass(frozen=True)
class EncodedBatch:
    rows: list[Row]
    layers: PaddedLayers
    styles: Tensor
    frames: Tensor
    by_token: Sequence[Tensor]
    frames_on_host: Download


@dataclass(frozen=True)
class _Rendered:
    rows: list[Row]
    frames: Tensor
    samples: Download


class BatchPipeline:
    def __init__(
        self,
        layers: PaddedLayers,
        *,
        has_cpus_noise: bool,
        use_graphs: bool = True,
        batch_tokens: int = BATCH_TOKENS,
    ) -> None:
        self.layers = layers
        self._batch_tokens = batch_tokens
        # ROCm calls itself CUDA, but its recurrent layers are not known to allow capture.
        self.has_graphs = use_graphs and layers.device.type == "cuda" and not torch.version.hip
        self._graphs = CudaGraphs() if self.has_graphs else None
        self._threads = ThreadPoolExecutor(HOST_THREADS, thread_name_prefix="kokoro")
        self._noise: Noise = (
            HostNoise(self._threads) if has_cpus_noise else TableNoise(layers.device)
        )
        self._rendering = threading.Lock()

    def say(self, rows: Iterable[Row]) -> Iterator[Speech]:
        """Yield each row's speech, in order. Rows in order of length need the least padding.

        Speech holds on to its whole batch's pinned memory, so copy what is to be kept.
        """
        encoded = [self._encode(batch) for batch in batches_of(rows, self._batch_tokens)]
        # Two threads that rendered by turns would finish together, and leave the device idle.
        with self._rendering:
            rendered = [self._render(batch) for batch in encoded]
        for batch in rendered:
            [samples] = batch.samples.wait()
            # Only a clone's samples need enough work to repay a thread.
            is_stock = isinstance(batch.rows[0].voice, StockVoice)
            apply = map if is_stock else self._threads.map
            yield from apply(_finish, batch.rows, samples, batch.frames)

    def _encode(self, rows: list[Row]) -> EncodedBatch:
        voice, device = rows[0].voice, self.layers.device
        size, tokens = _shape_of(rows)
        # Spare rows have one silent token.
        spare = size - len(rows)
        lengths = [len(row.ids) for row in rows] + [1] * spare
        ids = np.zeros((size, tokens), np.int64)
        for number, row in enumerate(rows):
            ids[number, : len(row.ids)] = row.ids
        speeds = torch.tensor([float(row.speed) for row in rows] + [1.0] * spare)[:, None]
        with self._on_device():
            layers = voice.adapt(self.layers)
            styles = [row.voice.style(row.ids) for row in rows]
            style = torch.stack(styles + styles[:1] * spare)[:, None]
            inputs = (torch.tensor(lengths), torch.from_numpy(ids), speeds)
            step = partial(_encode_step, voice, layers)
            frames, *by_token = self._run(voice, step, *(upload(x, device) for x in inputs), style)
            return EncodedBatch(rows, layers, style, frames, by_token, Download(frames))

    def _render(self, batch: EncodedBatch) -> _Rendered:
        [frames] = batch.frames_on_host.wait()
        lengths = frames.sum(1).tolist()
        total = bucket(max(lengths), SHORTEST_FRAMES)
        wanted = [(row.noise, length) for row, length in zip(batch.rows, lengths, strict=False)]
        drawn = self._noise.draw(wanted, (len(frames), total * FRAME_SAMPLES))
        return _Rendered(batch.rows, frames, self._start_rendering(batch, total, drawn))

    def _start_rendering(self, batch: EncodedBatch, total: int, drawn: Tensor) -> Download:
        voice = batch.rows[0].voice
        with self._on_device():
            noise = self._noise.expand(upload(drawn, self.layers.device), total * FRAME_SAMPLES)
            by_frame = [repeat_by_frames(each, batch.frames, total) for each in batch.by_token]
            inputs = batch.frames.sum(1), *by_frame, batch.styles, noise
            [samples] = self._run(voice, partial(_render_step, voice, batch.layers), *inputs)
            return Download(samples[: len(batch.rows)])

    def _run(
        self, voice: LoadedVoice, step: partial[Sequence[Tensor]], *inputs: Tensor
    ) -> Sequence[Tensor]:
        # A clone has weights of its own, which a graph would keep for every later voice.
        if self._graphs is None or not isinstance(voice, StockVoice):
            return step(*inputs)
        return self._graphs.run(step.func.__name__, step, inputs)

    @contextmanager
    def _on_device(self) -> Iterator[None]:
        with using_device(self.layers.device):
            try:
                yield
            except torch.OutOfMemoryError:
                # The caller tries again with fewer rows, and needs the memory of larger shapes.
                self._graphs = self._graphs and CudaGraphs()
                raise


@contextmanager
def using_device(device: torch.device) -> Iterator[None]:
    """Wait for this thread's turn to give the device work, and set the device up for Kokoro."""
    with _QUEUEING, torch.no_grad(), ExitStack() as stack:
        if device.type != "cpu" and device.index is not None:
            stack.enter_context(torch.accelerator.device_index(device.index))
        if device.type == "cuda":
            # TF32, which cuDNN would use for float32, changes durations and pitch. On ROCm, asking
            # for determinism rules out the fast convolutions.
            stack.enter_context(
                torch.backends.cudnn.flags(
                    True, deterministic=not torch.version.hip, allow_tf32=False
                )
            )
        yield


def fastest_padded_layers(
    weights: Mapping[str, Tensor], device: torch.device, dtype: torch.dtype
) -> PaddedLayers:
    """Use the fused kernels if they compile here and agree with the layers that specify them."""
    plain = PaddedLayers(weights, device, dtype)
    if device.type != "cuda" or dtype == torch.float32:
        return plain
    try:
        from models.engines.kokoro.batched.fused import checked_fused_layers

        return checked_fused_layers(plain, dtype)
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # Triton may be missing, or lack a C compiler or this GPU.
        log.warning("Kokoro runs without its fused kernels: %s", repr(error))
        return plain


def batches_of(rows: Iterable[Row], batch_tokens: int) -> Iterator[list[Row]]:
    """Group neighbours. Stock voices go together, and a clone only with itself."""
    batch: list[Row] = []
    for row in rows:
        if batch:
            size, tokens = _shape_of(larger := [*batch, row])
            # Slow speech has more frames for each token, and frames take the memory.
            is_full = size * tokens > batch_tokens * min(1, *(each.speed for each in larger))
            first = batch[0].voice
            are_stock = isinstance(first, StockVoice) and isinstance(row.voice, StockVoice)
            if is_full or not (are_stock or row.voice is first):
                yield batch
                batch = []
        batch.append(row)
    if batch:
        yield batch


def bucket(length: int, shortest: int) -> int:
    """Round up to 2 or 3 times a power of two, so that few shapes ever occur."""
    power = 1 << (max(length, shortest) - 1).bit_length()
    return 3 * power // 4 if shortest < power and length <= 3 * power // 4 else power


def _shape_of(rows: list[Row]) -> tuple[int, int]:
    longest = max(len(row.ids) for row in rows)
    return 1 << (len(rows) - 1).bit_length(), bucket(longest, SHORTEST_TOKENS)


def _encode_step(
    voice: LoadedVoice,
    layers: PaddedLayers,
    lengths: Tensor,
    ids: Tensor,
    speeds: Tensor,
    styles: Tensor,
) -> Sequence[Tensor]:
    return voice.encode(layers.for_batch(lengths, ids.shape[1]), ids, styles, speeds)


def _render_step(
    voice: LoadedVoice, layers: PaddedLayers, lengths: Tensor, encoded: Tensor, *others: Tensor
) -> Sequence[Tensor]:
    return [voice.render(layers.for_batch(lengths, encoded.shape[1]), encoded, *others)]


def _finish(row: Row, samples: Tensor, frames: Tensor) -> Speech:
    frames = frames[: len(row.ids)]
    own = samples[: int(frames.sum()) * FRAME_SAMPLES]
    return row.voice.post_process(own).numpy(), frames
