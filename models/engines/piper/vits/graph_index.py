from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, helper, numpy_helper

from models.audio.samples import Samples
from models.engines.piper.inputs import SOUND_NOISE, SPEAKER
from models.engines.piper.vits.convolution import Convolution

# An exporter may leave these between a weight and its use. It stores equal weights once.
_ON_WEIGHTS: dict[str, Callable[[Samples], Samples]] = {
    "Identity": np.asarray,
    "Neg": np.negative,
    "Exp": np.exp,
}


class GraphIndex:
    """Raises `LookupError` or `ValueError` for what is not there."""

    def __init__(self, graph: GraphProto) -> None:
        self._weights = {each.name: each for each in graph.initializer}
        self._producers = {name: node for node in graph.node for name in node.output}
        self._consumers: dict[str, list[NodeProto]] = defaultdict(list)
        sources = {each.name: {each.name} for each in graph.input}
        # These are the convolutions of the flow and vocoder, and those that only the speaker feeds.
        self.audio_convolutions: list[NodeProto] = []
        self._conditioning: list[NodeProto] = []
        for node in graph.node:
            fed_by = set[str]().union(*(sources.get(name, ()) for name in node.input))
            sources |= dict.fromkeys(node.output, fed_by)
            for name in node.input:
                self._consumers[name].append(node)
            if node.op_type in ("Conv", "ConvTranspose"):
                if SOUND_NOISE in fed_by:
                    self.audio_convolutions.append(node)
                elif fed_by == {SPEAKER}:
                    self._conditioning.append(node)
        self._has_speakers = SPEAKER in sources

    def has(self, name: str) -> bool:
        return name in self._weights or name in self._producers

    def weight(self, name: str) -> Samples:
        if name not in self._weights:
            producer = self._producers[name]
            return _ON_WEIGHTS[producer.op_type](self.weight(producer.input[0]))
        weight = numpy_helper.to_array(self._weights[name])
        if weight.dtype != np.float32:
            raise ValueError(f"its weights are {weight.dtype}")
        return weight

    def consumers(self, name: str, operator: str) -> list[NodeProto]:
        return [node for node in self._consumers[name] if node.op_type == operator]

    def table(self, picked_by: str) -> Samples:
        """Return the embeddings that an input picks from."""
        return self.weight(self.consumers(picked_by, "Gather")[0].input[0])

    def speaker_biases(self) -> Samples | None:
        """Return a row for each speaker, with all layers' biases in the order that they run."""
        if not self._has_speakers:
            return None
        speakers = self.table(SPEAKER)
        return np.hstack([self.convolution(node)(speakers) for node in self._conditioning])

    def convolution(self, node: NodeProto) -> Convolution:
        """Read a convolution that keeps its signal's length. A ConvTranspose has swapped
        channels."""
        weights = self.weight(node.input[1]).transpose(2, 1, 0)
        bias = self.weight(node.input[2]) if node.input[2:] else np.zeros(weights.shape[2], "f")
        [dilation] = attributes(node).get("dilations", [1])
        before = self._producers[node.input[0]]
        slope = attributes(before).get("alpha", 0.01) if before.op_type == "LeakyRelu" else 1
        return Convolution(weights, bias, dilation, dilation * (len(weights) // 2), slope)

    def named(self, module: str) -> Convolution:
        [node] = self.consumers(f"{module}.weight", "Conv")
        return self.convolution(node)


def attributes(node: NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}
