"""Finds the flow and the vocoder in a voice's graph.

It goes by order and shape, since names differ between exporters. What it finds is a guess until it
has been tried against the graph.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, helper, numpy_helper

from models.engines.piper.convolution import Convolution
from models.engines.piper.inputs import SOUND_NOISE, SPEAKER
from models.engines.piper.layout import Block, Coupling, Layout, Stage
from models.engines.piper.winograd import TILE_ROWS

# So that the kernels can take them, whatever the width of their vectors.
_CHANNELS_STEP = 16


@dataclass(frozen=True)
class Reading:
    layout: Layout
    inputs: list[str]  # The names in the graph of the latent frames, then of the speaker's biases.


def read_decoder(graph: GraphProto) -> Reading:
    """Of a graph whose noise is fed from inputs. Raises `ValueError` for one of another shape."""
    reader = _Reader(graph)
    nodes = [node for node in reader.sounding if node.op_type in ("Conv", "ConvTranspose")]
    starts = [index for index, node in enumerate(nodes) if node.op_type == "ConvTranspose"]
    if not starts:
        raise ValueError("it has no vocoder after its second draw of noise")
    *flow, first = map(reader.convolution, nodes[: starts[0]])
    stages = [reader.stage(nodes[start:stop]) for start, stop in pairwise([*starts, -1])]
    layout = Layout(_couplings(flow), first, stages, reader.convolution(nodes[-1]))
    biases = [name for node in nodes for name in reader.speaker_biases(node)]
    return Reading(layout, [reader.latent(), *biases])


class _Reader:
    def __init__(self, graph: GraphProto) -> None:
        self._weights = {each.name: each for each in graph.initializer}
        self._makers = {name: node for node in graph.node for name in node.output}
        self._takers: dict[str, list[NodeProto]] = defaultdict(list)
        # Which of the graph's inputs each value depends on.
        self._sources: dict[str, set[str]] = defaultdict(set)
        self._sources.update({each.name: {each.name} for each in graph.input})
        self.sounding: list[NodeProto] = []
        for node in graph.node:
            sources = set[str]().union(*(self._sources[name] for name in node.input))
            self._sources.update(dict.fromkeys(node.output, sources))
            for name in node.input:
                self._takers[name].append(node)
            if SOUND_NOISE in sources:
                self.sounding.append(node)

    def latent(self) -> str:
        """The flow begins by flipping it, with the last Slice before the first Split."""
        slices: list[NodeProto] = []
        for node in self.sounding:
            if node.op_type in ("Split", "Conv") and slices:
                return str(slices[-1].input[0])
            if node.op_type == "Slice":
                slices.append(node)
        raise ValueError("it has no flow")

    def speaker_biases(self, node: NodeProto) -> list[str]:
        adds = [each for each in self._takers[node.output[0]] if each.op_type == "Add"]
        return [name for add in adds for name in add.input if self._sources[name] == {SPEAKER}]

    def convolution(self, node: NodeProto) -> Convolution:
        weights = self._weight(node.input[1]).transpose(2, 1, 0)
        taps, channels_in, channels_out = weights.shape
        [dilation] = _attributes(node).get("dilations", [1])
        if taps not in TILE_ROWS or channels_in % _CHANNELS_STEP:
            raise ValueError(f"no kernel takes {taps} taps of {channels_in} channels")
        bias = self._bias(node, channels_out)
        return Convolution(weights, bias, dilation, dilation * (taps // 2), self._slope(node))

    def stage(self, nodes: Sequence[NodeProto]) -> Stage:
        """With taps for two strides, a transposed convolution is a plain one for each phase."""
        node, *rest = nodes
        weights = self._weight(node.input[1])
        channels_in, channels_out, taps = weights.shape
        [rate] = _attributes(node).get("strides", [1])
        if taps != 2 * rate or channels_out % (2 * _CHANNELS_STEP):
            raise ValueError(f"no kernel upsamples {channels_out} channels by {rate}")
        by_phase = weights.reshape(channels_in, channels_out, 2, rate).transpose(2, 0, 3, 1)
        upsample = Convolution(
            by_phase[::-1].reshape(2, channels_in, -1),
            np.tile(self._bias(node, channels_out), rate),
            padding=1,
            slope=self._slope(node),
        )
        by_taps = groupby(rest, lambda each: _attributes(each).get("kernel_shape"))
        return Stage(rate, upsample, [self._block(list(block)) for _, block in by_taps])

    def _block(self, nodes: Sequence[NodeProto]) -> Block:
        units: Block = [[]]
        for node in nodes:
            units[-1].append(self.convolution(node))
            if any(each.op_type == "Add" for each in self._takers[node.output[0]]):
                units.append([])
        return [unit for unit in units if unit]

    def _weight(self, name: str) -> np.ndarray:
        # An exporter stores equal weights once.
        while name in self._makers and self._makers[name].op_type == "Identity":
            name = self._makers[name].input[0]
        if name not in self._weights:
            raise ValueError(f"its weights {name} are computed")
        weight = numpy_helper.to_array(self._weights[name])
        if weight.dtype != np.float32:
            raise ValueError(f"its weights are {weight.dtype}")
        return weight

    def _bias(self, node: NodeProto, channels: int) -> np.ndarray:
        return self._weight(node.input[2]) if node.input[2:] else np.zeros(channels, np.float32)

    def _slope(self, node: NodeProto) -> float:
        before = self._makers.get(node.input[0])
        if before is None or before.op_type != "LeakyRelu":
            return 1
        return float(_attributes(before).get("alpha", 0.01))


def _couplings(flow: list[Convolution]) -> list[Coupling]:
    """Each has a first layer, gates of several taps with a mix after each, and a last layer."""
    couplings = []
    while flow:
        first, *flow = flow
        gates, mixes = [], []
        while flow and len(flow[0].weights) > 1:
            gate, mix, *flow = flow
            gates.append(gate)
            mixes.append(mix)
        last, *flow = flow
        if not gates or len(first.bias) % (2 * _CHANNELS_STEP):
            raise ValueError("its flow is of another kind")
        couplings.append(Coupling(first, gates, mixes, last))
    return couplings


def _attributes(node: NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}
