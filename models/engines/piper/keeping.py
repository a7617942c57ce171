"""Keeps beside the models what takes seconds to make from them."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from huggingface_hub import constants

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Weights:
    """A voice's file. It is fetched only if what is made from it has not been kept."""

    content_hash: str
    fetch: Callable[[], Path]


def kept(name: str, make: Callable[[], Arrays]) -> Arrays:
    """The name must change with all that the result depends on."""
    path = Path(constants.HF_ASSETS_CACHE, "rhapsode", "piper", f"{name}.npz")
    # Missing, or damaged, which its checksums tell by errors with no common base.
    with suppress(Exception), path.open("rb") as file:
        return dict(np.load(file))
    arrays = make()
    with suppress(OSError):  # A read-only cache, or a full one.
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            whole = Path(folder, path.name)
            np.savez(whole, allow_pickle=False, **arrays)
            whole.replace(path)
    return arrays


def as_array(content: bytes) -> np.ndarray:
    return np.frombuffer(content, np.uint8)
