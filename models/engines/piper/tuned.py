"""Runs a voice on our own network and kernels, once they are seen to match its graph."""

import logging
from functools import partial
from pathlib import Path

import numpy as np

from models.compiled.targets import Target
from models.engines.piper.inputs import draw_inputs
from models.engines.piper.kernels.convolution import tune
from models.engines.piper.vits.network import Vits
from models.engines.piper.weights import Weights

log = logging.getLogger(__name__)

_TRIAL_IDS = [1, 0, 20, 0, 14, 0, 24, 0, 27, 0, 3, 0, 35, 0, 18, 0, 2]
# This is relative to the trial's peak. Rounding gives a tenth of it at most.
_TOLERANCE = 2e-3


def tuned_network(weights: Weights, target: Target) -> Vits | None:
    """Return None for a voice that is not built as Piper's usually are."""
    found = weights.prepared(target.name, partial(_network_or_reason, target=target))
    if isinstance(found, str):
        log.warning(
            "The voice with MD5 %s runs at the plain speed: %s", weights.content_hash, found
        )
        return None
    _keep_freed_memory()
    return found


def _keep_freed_memory() -> None:
    """glibc hands back whatever exceeds twice the largest block yet freed, up to 32 MB. Left at
    the size of one signal, that has every window's memory faulted in afresh."""
    np.empty(30 << 20, np.uint8)


def _network_or_reason(weights: Path, target: Target) -> Vits | str:
    # onnx and its runtime are slow to import.
    from models.engines.onnx_sessions import Session
    from models.engines.piper.graphs import with_noise_as_inputs
    from models.engines.piper.vits.from_onnx import read_vits

    model = with_noise_as_inputs(weights)
    try:
        network = read_vits(model.graph, partial(tune, target=target))
        speaker = len(network.vocoder.speakers) - 1
        inputs = draw_inputs(_TRIAL_IDS, speaker, (0.7, 1.1, 0.8), np.random.default_rng(0))
        found = np.concatenate(list(network.run(inputs, streaming=False)))
    except (LookupError, ValueError) as error:
        return f"its graph has an unknown shape ({error!r})"
    expected = Session(model.SerializeToString(), optimise=False).run(inputs.feed()).reshape(-1)
    tolerance = _TOLERANCE * np.abs(expected).max()
    if found.shape != expected.shape or not np.allclose(found, expected, 0, tolerance):
        return "its graph does more than was read from it"
    return network
