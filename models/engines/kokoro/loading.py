"""Reads Kokoro's published graph and its voices, for both of its engines. It imports no torch."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from models.audio.samples import Samples
from models.catalog.kokoro import KokoroEntry
from models.catalog.kokoro_files import PACK_SHAPE
from models.errors import ModelUnavailableError
from models.hub import Report

if TYPE_CHECKING:
    from onnx import ModelProto


def load_graph(path: Path) -> "ModelProto":
    import onnx  # It is slow to import.

    try:
        return onnx.load(path)
    except Exception as error:  # The system and protobuf raise many kinds.
        raise unreadable_weights(path, str(error)) from error


def unreadable_weights(path: Path, cause: str) -> ModelUnavailableError:
    return ModelUnavailableError(
        f"Cannot read Kokoro's weights: {cause}. "
        f"Delete {path.resolve()}, and it will be downloaded again."
    )


def read_blend(
    entry: KokoroEntry, voice: str, fingerprint: str, report: Report
) -> tuple[Samples, str]:
    """Return the pack and the language of a stock voice or a blend."""
    found, blend = entry.find_voice(voice), entry.find_blend(voice)
    if found is None or blend is None or found.fingerprint != fingerprint:
        raise ModelUnavailableError(
            f"This worker does not have the version of voice {voice} that the job was accepted "
            "with. Give every machine the same voice files, then submit the job again."
        )
    parts = [
        float(share) * np.frombuffer(entry.packs.read(name, report), "<f4").reshape(PACK_SHAPE)
        for name, share in blend.shares.items()
    ]
    return np.sum(parts, 0), blend.language
