"""Cuts a VITS graph where it begins to upsample, which is where most of its work lies."""

from collections.abc import Iterator
from typing import Literal

import onnx
from onnx import GraphProto, NodeProto, TensorProto, helper

from models.errors import ModelUnavailableError

Half = Literal["acoustics", "vocoder"]


def keep_half(content: bytes, half: Half) -> bytes:
    """The vocoder's first input is the other half's output. Each keeps the inputs that it uses."""
    model = onnx.load_from_string(content)
    graph = model.graph
    cut = next((node.input[0] for node in graph.node if node.op_type == "ConvTranspose"), None)
    if cut is None:
        raise ModelUnavailableError(
            "This is not a Piper voice: it has no vocoder. Export it with Piper's own exporter."
        )
    frames = helper.make_tensor_value_info(cut, TensorProto.FLOAT, [1, "channels", "frames"])
    if half == "acoustics":
        del graph.output[:]
        graph.output.append(frames)
    else:
        graph.input.insert(0, frames)
    _prune(graph)
    return bytes(model.SerializeToString())


def _prune(graph: GraphProto) -> None:
    given = {each.name for each in graph.input}
    needed = {each.name for each in graph.output}
    for index in reversed(range(len(graph.node))):
        if needed.intersection(graph.node[index].output) - given:
            needed.update(_read_by(graph.node[index]))
        else:
            del graph.node[index]
    for values in (graph.input, graph.initializer):
        for index in reversed(range(len(values))):
            if values[index].name not in needed:
                del values[index]
    del graph.value_info[:]


def _read_by(node: NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:  # The branches of an If.
            yield from _read_by(inner)
