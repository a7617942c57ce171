"""Opens half of an ONNX graph on one thread, with its noise as inputs."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import onnxruntime
from huggingface_hub.constants import HF_ASSETS_CACHE

if TYPE_CHECKING:
    from models.engines.onnx_halves import Half

_PROVIDERS = ["CPUExecutionProvider"]
_REWRITE_VERSION = 1


def share_one_arena() -> None:
    """Or each session would keep its own peak of working memory."""
    memory = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    onnxruntime.create_and_register_allocator(memory, None)


def open_session(weights: Path, content_hash: str, half: "Half") -> onnxruntime.InferenceSession:
    """Rewriting and simplifying a graph takes seconds, so the result is kept beside the models."""
    name = f"{content_hash}-{half}-{_REWRITE_VERSION}-{onnxruntime.__version__}.onnx"
    kept = Path(HF_ASSETS_CACHE, "rhapsode", name)
    with suppress(Exception):  # Missing or damaged. The runtime's errors have no common base.
        return _open(kept)
    try:
        kept.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
            return _open(_rewrite(weights, half, Path(folder, name)).replace(kept))
    except OSError:  # A read-only cache.
        with tempfile.TemporaryDirectory() as folder:
            return _open(_rewrite(weights, half, Path(folder, name)))


def _rewrite(weights: Path, half: "Half", target: Path) -> Path:
    # onnx is slow to import.
    from models.engines.onnx_halves import keep_half
    from models.engines.onnx_noise import feed_noise_from_inputs

    graph = keep_half(feed_noise_from_inputs(weights), half)
    options = _options()
    # Higher levels suit the graph to this processor, and the cache may be shared with others.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(graph, options, providers=_PROVIDERS)
    return target


def _open(path: Path) -> onnxruntime.InferenceSession:
    return onnxruntime.InferenceSession(path, _options(), providers=_PROVIDERS)


def _options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    # A process on every core is faster than one process with threads, and its sums repeat exactly.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_mem_pattern = False  # It keeps a plan for every length of input it has seen.
    options.add_session_config_entry("session.use_env_allocators", "1")
    return options
