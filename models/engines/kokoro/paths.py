"""Chooses the fastest way to run the layers on this device."""

from collections.abc import Mapping

import torch
from torch import Tensor

from models.compiled.targets import usable_targets
from models.engines.kokoro.layers import Layers


def fastest_layers(weights: Mapping[str, Tensor], device: torch.device) -> Layers:
    if device.type != "cpu" or not usable_targets():
        return Layers(weights, device)
    # These need llvmlite, which other processors are installed without.
    from models.engines.kokoro.tuned.layers import TunedLayers
    from models.engines.kokoro.tuned.processor import usable_processors

    return TunedLayers(weights, usable_processors()[0])
