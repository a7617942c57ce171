"""Replays a function's kernels from CUDA graphs, which spares the host from launching each one."""

import logging
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

Step = Callable[..., Sequence[Tensor]]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Captured:
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: list[Tensor]


class CudaGraphs:
    """Keeps a graph for each step and shape. They run one at a time, so all share their memory."""

    def __init__(self) -> None:
        self._graphs: dict[Hashable, _Captured] = {}
        self._output_shapes: dict[tuple[int, Hashable], list[Tensor]] = {}
        self._buffers: dict[Hashable, Tensor] = {}
        self._pool = torch.cuda.graph_pool_handle()
        self._can_capture = True

    def run(self, name: str, step: Step, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        """Return `step(*inputs)`. Under one name, the result must depend on the inputs alone."""
        key = name, *(each.shape for each in inputs)
        if key not in self._graphs:
            # Libraries set a shape up on its first run in each thread, which cannot be captured.
            in_thread = threading.get_ident(), key
            if in_thread not in self._output_shapes or not self._can_capture:
                outputs = step(*inputs)
                self._output_shapes[in_thread] = [each.to("meta") for each in outputs]
                return outputs
            try:
                shapes = self._output_shapes[in_thread]
                self._graphs[key] = self._capture(name, step, inputs, shapes)
            except torch.OutOfMemoryError:
                raise
            except RuntimeError as error:  # If the device has failed, the step will raise too.
                log.warning("Kokoro runs without CUDA graphs, and so more slowly: %s", str(error))
                self._can_capture = False
            if not self._can_capture:
                # Only here is the error gone, and with it the graph that holds on to the pool.
                self._graphs, self._buffers = {}, {}
                return step(*inputs)
        captured = self._graphs[key]
        for buffer, given in zip(captured.inputs, inputs, strict=True):
            buffer.copy_(given)
        captured.graph.replay()
        return [each.clone() for each in captured.outputs]

    def _capture(
        self, name: str, step: Step, inputs: Sequence[Tensor], outputs: Sequence[Tensor]
    ) -> _Captured:
        buffers = [
            self._buffer((name, number), like, inputs[0].device)
            for number, like in enumerate([*inputs, *outputs])
        ]
        captured = _Captured(torch.cuda.CUDAGraph(), buffers[: len(inputs)], buffers[len(inputs) :])
        with (
            # If a capture fails, torch leaves the thread on the capture's stream. This restores it.
            torch.cuda.stream(torch.cuda.current_stream()),
            torch.cuda.graph(captured.graph, self._pool, capture_error_mode="thread_local"),
        ):
            for buffer, result in zip(captured.outputs, step(*captured.inputs), strict=True):
                buffer.copy_(result)
        return captured

    def _buffer(self, key: Hashable, like: Tensor, device: torch.device) -> Tensor:
        """Return a view of the memory that every shape of this argument shares."""
        size = like.numel()
        if key not in self._buffers or len(self._buffers[key]) < size:
            self._buffers[key] = torch.empty(size, dtype=like.dtype, device=device)
        return self._buffers[key][:size].view(like.shape)
