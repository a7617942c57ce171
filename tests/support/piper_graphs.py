from onnx import TensorProto, helper


def add_speaker_input(graph):
    # Piper's exporter gives this name to a weight when a voice has no use for it.
    next(weight for weight in graph.initializer if weight.name == "sid").name = "weight"
    for node in graph.node:
        node.input[:] = ["weight" if name == "sid" else name for name in node.input]
    graph.input.append(helper.make_tensor_value_info("sid", TensorProto.INT64, [1]))
