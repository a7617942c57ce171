"""Runs ONNX graphs on one thread."""

import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from models.audio.samples import Samples

RUNTIME_VERSION: str = onnxruntime.__version__
_PROVIDERS = ["CPUExecutionProvider"]
_LEVELS = onnxruntime.GraphOptimizationLevel


class Session:
    def __init__(self, graph: bytes, *, optimise: bool = True) -> None:
        options = _options(_LEVELS.ORT_ENABLE_ALL if optimise else _LEVELS.ORT_DISABLE_ALL)
        self._session = onnxruntime.InferenceSession(graph, options, providers=_PROVIDERS)
        # It would hold on to them only to start again with another provider.
        self._session._model_bytes = None
        self.inputs: list[str] = [each.name for each in self._session.get_inputs()]

    def run(self, feed: Mapping[str, np.ndarray]) -> Samples:
        [output] = self.run_all(feed)
        return output

    def run_all(self, feed: Mapping[str, np.ndarray]) -> list[Samples]:
        """Inputs that it has no use for are ignored."""
        outputs = self._session.run(None, {name: feed[name] for name in self.inputs})
        return list(map(np.asarray, outputs))


@cache
def _share_one_arena() -> None:
    """Share working memory, or each session would keep its own peak."""
    memory = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    onnxruntime.create_and_register_allocator(memory, None)


def simplified(graph: bytes) -> bytes:
    # Higher levels suit the graph to this processor, and the cache may be shared with others.
    options = _options(_LEVELS.ORT_ENABLE_BASIC)
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "simplified.onnx")
        options.optimized_model_filepath = str(target)
        onnxruntime.InferenceSession(graph, options, providers=_PROVIDERS)
        return target.read_bytes()


def _options(level: onnxruntime.GraphOptimizationLevel) -> onnxruntime.SessionOptions:
    _share_one_arena()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    # A process on every core is faster than one process with threads, and its sums repeat exactly.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # It keeps a plan for every length of input it has seen.
    options.add_session_config_entry("session.use_env_allocators", "1")
    return options
