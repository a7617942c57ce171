"""Makes an ONNX graph take its noise from the caller, so that a seed decides its output."""

from pathlib import Path

import onnx
from onnx import NodeProto, TensorProto, helper


def feed_noise_from_inputs(path: Path) -> bytes:
    """Replace each `RandomNormalLike` with a new input: `noise_0`, `noise_1` and so on.

    How much noise a draw needs may be known only inside the graph. So an input is a flat array of
    any length, which the graph repeats or cuts to fit.
    """
    model = onnx.load(path)
    graph = model.graph
    draws = [index for index, node in enumerate(graph.node) if node.op_type == "RandomNormalLike"]
    names = [f"noise_{number}" for number in range(len(draws))]
    for index, name in reversed(list(zip(draws, names, strict=True))):
        draw = graph.node.pop(index)
        for node in reversed(_fit_noise(name, like=draw.input[0], output=draw.output[0])):
            graph.node.insert(index, node)
        graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [f"{name}_size"]))
    return bytes(model.SerializeToString())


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
