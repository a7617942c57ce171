import numpy as np
from onnx import TensorProto, helper, numpy_helper


def add_speaker_input(graph):
    # Piper's exporter gives this name to a weight when a voice has no use for it.
    next(weight for weight in graph.initializer if weight.name == "sid").name = "weight"
    for node in graph.node:
        node.input[:] = ["weight" if name == "sid" else name for name in node.input]
    graph.input.append(helper.make_tensor_value_info("sid", TensorProto.INT64, [1]))


def add_speakers(graph, count):
    """As in VITS, a speaker's embedding is projected to biases for the first layer of the
    durations, for the gates of each coupling, and for the first layer of the vocoder."""
    add_speaker_input(graph)
    random, nodes, biases = np.random.default_rng(0), [], {}

    def weight(value):
        name = f"speakers/weight/{len(graph.initializer)}"
        graph.initializer.append(numpy_helper.from_array(value, name))
        return name

    def step(operator, *inputs):
        nodes.append(helper.make_node(operator, inputs, [name := f"speakers/{len(nodes)}"]))
        return name

    def noise(*shape):
        return weight(random.standard_normal(shape, np.float32) / 4)

    speaker = step("Unsqueeze", step("Gather", noise(count, 8), "sid"), weight(np.array([-1])))
    for node in graph.node:
        nodes.append(node)
        module, _, layer = node.name.partition("/in_layers.")
        if node.op_type == "Conv" and (
            layer or node.name in ("/dp/pre/Conv", "/dec/conv_pre/Conv")
        ):
            [width] = next(each.dims for each in graph.initializer if each.name == node.input[2])
            if module not in biases:
                total = width * (4 if layer else 1)
                biases[module] = step("Conv", speaker, noise(total, 8, 1), noise(total))
            start = width * int(layer[:1] or 0)
            bounds = (weight(np.array([each])) for each in (start, start + width, 1))
            output, node.output[0] = node.output[0], f"{node.output[0]}/unbiased"
            bias = step("Slice", biases[module], *bounds)
            nodes.append(helper.make_node("Add", [node.output[0], bias], [output]))
    graph.CopyFrom(helper.make_graph(nodes, "g", graph.input, graph.output, graph.initializer))
