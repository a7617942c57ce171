"""Reads the weights out of Kokoro's ONNX graph, once, into a file that workers map and share."""

import re
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from models.catalog import kokoro_files
from models.engines.kokoro.loading import load_graph, unreadable_weights
from models.hub import Report

LAYOUT_VERSION = 1
TENSOR_COUNT = 457
_SHORTER_NAMES = {
    r"^(encoder|decoder\.decoder)\.(predictor\.(?=F0|N))?": "",
    r"\b(cnn|asr_res)(\.\d)?\.\1": r"\1",  # A node's path repeats the name of its sequence.
    r"encoder\.albert_layer_groups\.0\.albert_layers\.0": "layer",
}


def load_weights(report: Report) -> dict[str, Tensor]:
    path = kokoro_files.assets_folder() / f"{kokoro_files.COMMIT}-{LAYOUT_VERSION}.safetensors"
    if weights := _read_converted(path):
        return weights
    graph = kokoro_files.model_file(kokoro_files.WEIGHTS, report)
    try:
        with kokoro_files.locked_scratch(
            "weights", "Converting Kokoro's weights", report
        ) as scratch:
            if not _read_converted(path):  # Another worker may have been first.
                save_file(read_graph(graph), scratch / path.name)
                (scratch / path.name).chmod(0o644)
                (scratch / path.name).replace(path)
        return load_file(path)
    except (OSError, SafetensorError):  # The cache is read-only or full.
        return read_graph(graph)


def _read_converted(path: Path) -> dict[str, Tensor] | None:
    try:
        return load_file(path)
    except (OSError, SafetensorError):
        return None


def read_graph(path: Path) -> dict[str, Tensor]:
    """Convolutions come as [out, tap, in], and the rest as torch has them."""
    import onnx

    graph = load_graph(path).graph
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    arrays = {
        _shorten(name): array.squeeze() if ".alpha" in name else array
        for name, array in stored.items()
        if name.startswith(("encoder.", "decoder.")) and ".stft." not in name
    }
    # The exporter folded the other weights and lost their names: go by the node that uses them.
    for node in graph.node:
        if len(node.input) < 2 or node.input[1] not in stored:
            continue
        layer = _shorten(".".join(node.name.split("/")[1:-1]))
        weight = stored[node.input[1]]
        if node.op_type in ("Conv", "ConvTranspose") and ".istft" not in layer:
            arrays[f"{layer}.weight"] = weight.transpose(0, 2, 1)
        elif node.op_type == "MatMul" and node.input[1].startswith("onnx::"):
            if not re.search(r"_\d+$", layer):  # ALBERT's one layer is used twelve times.
                arrays[f"{layer}.weight"] = weight.T
        elif node.op_type == "LSTM":
            arrays |= _lstm_arrays(layer, *(stored[name] for name in node.input[1:4]))
    if len(arrays) != TENSOR_COUNT:
        raise unreadable_weights(path, f"its graph has {len(arrays)} of {TENSOR_COUNT}")
    return {name: torch.from_numpy(array.copy(order="C")) for name, array in arrays.items()}


def _shorten(name: str) -> str:
    for pattern, replacement in _SHORTER_NAMES.items():
        name = re.sub(pattern, replacement, name)
    return name


def _lstm_arrays(
    layer: str, inputs: np.ndarray, recurrent: np.ndarray, biases: np.ndarray
) -> dict[str, np.ndarray]:
    input_bias, recurrent_bias = np.split(biases, 2, axis=1)
    kinds = {
        "weight_ih": inputs,
        "weight_hh": recurrent,
        "bias_ih": input_bias,
        "bias_hh": recurrent_bias,
    }
    arrays = {}
    for kind, both_ways in kinds.items():
        for suffix, array in zip(("l0", "l0_reverse"), both_ways, strict=True):
            enter, output, forget, cell = np.split(array, 4)
            arrays[f"{layer}.{kind}_{suffix}"] = np.concatenate([enter, forget, cell, output])
    return arrays
