"""Rewrites a voice's ONNX graph: takes its noise from the caller, and cuts it into parts."""

import copy
from collections.abc import Iterator, Sequence
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper

from models.engines.piper.inputs import DURATION_NOISE, SOUND_NOISE
from models.errors import ModelUnavailableError

_DRAWS = DURATION_NOISE, SOUND_NOISE
_REMEDY = "Export it with Piper's own exporter."


def with_noise_as_inputs(path: Path) -> ModelProto:
    """Replace each `RandomNormalLike` with a new input, so that a seed decides the sound.

    How much noise a draw needs may be known only inside the graph. So an input is a flat array of
    any length, which the graph repeats or cuts to fit.
    """
    try:
        model = onnx.load(path)
    except DecodeError as error:
        raise ModelUnavailableError(
            f"{path} is not a whole ONNX file. Copy or download the voice again."
        ) from error
    graph = model.graph
    draws = [index for index, node in enumerate(graph.node) if node.op_type == "RandomNormalLike"]
    if len(draws) != len(_DRAWS):
        raise ModelUnavailableError(
            f"{path.name} is not a Piper voice: it draws noise in {len(draws)} places, "
            f"not {len(_DRAWS)}. {_REMEDY}"
        )
    for index, name in reversed(list(zip(draws, _DRAWS, strict=True))):
        draw = graph.node.pop(index)
        for node in reversed(_fit_noise(name, like=draw.input[0], output=draw.output[0])):
            graph.node.insert(index, node)
        graph.input.append(_floats(name, [f"{name}_size"]))
    return model


def vocoder_input(model: ModelProto) -> str:
    """Return the name of the value at which the graph begins to upsample."""
    for node in model.graph.node:
        if node.op_type == "ConvTranspose":
            return str(node.input[0])
    raise ModelUnavailableError(f"This is not a Piper voice: it has no vocoder. {_REMEDY}")


def subgraph_to(model: ModelProto, output: str) -> bytes:
    """Extract the part that makes this value, with the inputs that it uses."""
    part = copy.deepcopy(model)
    del part.graph.output[:]
    part.graph.output.append(_floats(output))
    _prune(part.graph)
    return bytes(part.SerializeToString())


def subgraph_from(model: ModelProto, first_input: str) -> bytes:
    """Extract the part that makes the output from this value, with the other inputs that it
    uses."""
    part = copy.deepcopy(model)
    part.graph.input.insert(0, _floats(first_input, [1, "channels", "frames"]))
    _prune(part.graph)
    return bytes(part.SerializeToString())


def _floats(name: str, shape: Sequence[int | str] | None = None) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def _fit_noise(noise: str, like: str, output: str) -> list[NodeProto]:
    nodes: list[NodeProto] = []

    def step(operator: str, *inputs: str, value_ints: list[int] | None = None) -> str:
        result = f"{noise}/{len(nodes)}"
        nodes.append(helper.make_node(operator, inputs, [result], value_ints=value_ints))
        return result

    zero, one = step("Constant", value_ints=[0]), step("Constant", value_ints=[1])
    needed = step("Reshape", step("Size", like), one)
    repeats = step("Add", step("Div", needed, step("Shape", noise)), one)
    flat = step("Slice", step("Tile", noise, repeats), zero, needed)
    shape = step("Shape", like)
    return [*nodes, helper.make_node("Reshape", [flat, shape], [output])]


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
        for inner in attribute.g.node:  # These are the branches of an If.
            yield from _read_by(inner)
