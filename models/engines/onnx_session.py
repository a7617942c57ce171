"""Opens an ONNX graph on one thread, with its noise as inputs."""

import tempfile
from contextlib import suppress
from pathlib import Path

import onnxruntime
from huggingface_hub.constants import HF_ASSETS_CACHE

_PROVIDERS = ["CPUExecutionProvider"]
_REWRITE_VERSION = 1


def share_one_arena() -> None:
    """Or each session would keep its own peak of working memory."""
    memory = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    onnxruntime.create_and_register_allocator(memory, None)


def open_session(weights: Path, content_hash: str) -> onnxruntime.InferenceSession:
    """Rewriting and simplifying a graph takes seconds, so the result is kept beside the models."""
    name = f"{content_hash}-{_REWRITE_VERSION}-{onnxruntime.__version__}.onnx"
    kept = Path(HF_ASSETS_CACHE, "rhapsode", name)
    with suppress(Exception):  # Missing or damaged. The runtime's errors have no common base.
        return _open(kept)
    try:
        kept.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
            return _open(_rewrite(weights, Path(folder, name)).replace(kept))
    except OSError:  # A read-only cache.
        with tempfile.TemporaryDirectory() as folder:
            return _open(_rewrite(weights, Path(folder, name)))


def _rewrite(weights: Path, target: Path) -> Path:
    from models.engines.onnx_noise import feed_noise_from_inputs  # onnx is slow to import.

    options = _options()
    # Higher levels suit the graph to this processor, and the cache may be shared with others.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(feed_noise_from_inputs(weights), options, providers=_PROVIDERS)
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
