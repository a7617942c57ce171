"""Builds the network from a voice's graph. It is a guess until it is tried against that graph.

The text side's weights keep their names when a voice is exported. Those of the flow and the
vocoder may not, so they are found by order and shape.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, groupby, pairwise, takewhile

import numpy as np
from onnx import GraphProto, NodeProto

from models.audio.samples import Samples
from models.engines.piper.inputs import IDS
from models.engines.piper.vits.convolution import Convolution, MakeLayer
from models.engines.piper.vits.durations import Durations, Separable, SplineFlow
from models.engines.piper.vits.encoder import Attention, Encoder, EncoderLayer, Norm
from models.engines.piper.vits.flow import Coupling, Gate
from models.engines.piper.vits.graph_index import GraphIndex, attributes
from models.engines.piper.vits.network import Vits
from models.engines.piper.vits.vocoder import Stage, Vocoder

_ENCODER = "enc_p.encoder"
# These flows are used in speaking, in this order.
_SPLINE_FLOWS = ("dp.flows.7", "dp.flows.5", "dp.flows.3")


def read_vits(graph: GraphProto, make: MakeLayer) -> Vits:
    """Raises `LookupError` or `ValueError` for a graph of another shape."""
    return _Reader(GraphIndex(graph), make).vits()


class _Reader:
    def __init__(self, graph: GraphIndex, make: MakeLayer) -> None:
        self._graph, self._make = graph, make
        self._biases = graph.speaker_biases()

    def vits(self) -> Vits:
        graph, nodes = self._graph, self._graph.audio_convolutions
        starts = [index for index, node in enumerate(nodes) if node.op_type == "ConvTranspose"]
        *flow, first = map(graph.convolution, nodes[: starts[0]])
        return Vits(
            self._encoder(),
            self._durations(),
            self._make(graph.named("enc_p.proj")),
            list(self._couplings(flow)),
            Vocoder(self._make(first), self._speakers(first), list(self._stages(starts))),
        )

    def _speakers(self, layer: Convolution) -> Samples:
        """Takes the next biases, so it is called in the order that the layers run."""
        if self._biases is None:
            return np.zeros((1, len(layer.bias)), np.float32)
        taken, self._biases = np.hsplit(self._biases, [len(layer.bias)])
        return taken

    def _numbers(self, modules: str) -> Iterator[int]:
        """Count through a list of norms."""
        return takewhile(lambda number: self._graph.has(f"{modules}.{number}.gamma"), count())

    def _norm(self, module: str) -> Norm:
        return Norm(self._graph.weight(f"{module}.gamma"), self._graph.weight(f"{module}.beta"))

    def _encoder(self) -> Encoder:
        table = self._graph.table(IDS)
        layers = map(self._encoder_layer, self._numbers(f"{_ENCODER}.norm_layers_1"))
        return Encoder(table * table.shape[1] ** 0.5, list(layers))

    def _encoder_layer(self, number: int) -> EncoderLayer:
        graph, make = self._graph, self._make
        attention, feed = f"{_ENCODER}.attn_layers.{number}", f"{_ENCODER}.ffn_layers.{number}"
        query, key, value, output = (graph.named(f"{attention}.conv_{each}") for each in "qkvo")
        [near_keys], [near_values] = (graph.weight(f"{attention}.emb_rel_{each}") for each in "kv")
        query = query.with_outputs_times(near_keys.shape[1] ** -0.5)
        return EncoderLayer(
            Attention(make(query), make(key), make(value), make(output), near_keys, near_values),
            self._norm(f"{_ENCODER}.norm_layers_1.{number}"),
            make(graph.named(f"{feed}.conv_1")),
            make(replace(graph.named(f"{feed}.conv_2"), slope=0)),
            self._norm(f"{_ENCODER}.norm_layers_2.{number}"),
        )

    def _durations(self) -> Durations:
        graph, first = self._graph, self._graph.named("dp.pre")
        [shifting] = graph.consumers("dp.flows.0.m", "Sub")
        [scaling] = graph.consumers(shifting.output[0], "Mul")
        return Durations(
            self._make(first),
            self._speakers(first),
            self._separables("dp.convs"),
            self._make(graph.named("dp.proj")),
            [self._spline_flow(module) for module in _SPLINE_FLOWS],
            shift=graph.weight(shifting.input[1]).item(0),
            scale=graph.weight(scaling.input[1]).item(0),
        )

    def _spline_flow(self, module: str) -> SplineFlow:
        first, last = self._graph.named(f"{module}.pre"), self._graph.named(f"{module}.proj")
        layers = self._separables(f"{module}.convs")
        return SplineFlow(first.weights[0, 0], first.bias, layers, self._make(last))

    def _separables(self, module: str) -> list[Separable]:
        layers = []
        for number in self._numbers(f"{module}.norms_1"):
            alone = self._graph.named(f"{module}.convs_sep.{number}")
            mix = self._make(self._graph.named(f"{module}.convs_1x1.{number}"))
            first, second = (self._norm(f"{module}.norms_{each}.{number}") for each in "12")
            taps = alone.weights[:, 0]
            layers.append(Separable(taps, alone.bias, alone.dilation, first, mix, second))
        return layers

    def _couplings(self, flow: list[Convolution]) -> Iterator[Coupling]:
        """Each has a first layer, gates of several taps with a mix after each, and a last layer."""
        while flow:
            first, *flow = flow
            pairs = []
            while len(flow[0].weights) > 1:
                both, mix, *flow = flow
                pairs.append((both, mix))
            last, *flow = flow
            yield Coupling(self._make(first), [self._gate(*pair, last) for pair in pairs])

    def _gate(self, both: Convolution, mix: Convolution, last: Convolution) -> Gate:
        """The last layer is linear, so it is folded into each of the skips whose sum it takes."""
        width = len(both.bias) // 2
        halving, mix = np.array([1, 0.5], np.float32).repeat(width), mix.with_inputs_times(0.5)
        is_final = len(mix.bias) == width
        skip, [onward] = mix.with_outputs(slice(-width, None)), last.weights
        return Gate(
            self._make(both.with_outputs_times(halving)),
            self._speakers(both) * halving,
            self._make(
                Convolution(skip.weights @ onward, skip.bias @ onward + last.bias * is_final)
            ),
            None if is_final else self._make(mix.with_outputs(slice(width))),
        )

    def _stages(self, starts: list[int]) -> Iterator[Stage]:
        graph, make, share = self._graph, self._make, 1.0
        for start, stop in pairwise([*starts, -1]):
            node, *rest = graph.audio_convolutions[start:stop]
            [rate] = attributes(node)["strides"]
            upsample = make(_by_phase(graph.convolution(node), rate).with_inputs_times(share))
            by_taps = groupby(rest, lambda each: attributes(each)["kernel_shape"])
            blocks = [self._units(list(block)) for _, block in by_taps]
            reach = max(sum(each.padding for unit in block for each in unit) for block in blocks)
            share, last = 1 / len(blocks), None
            if stop == -1:
                closing = graph.convolution(graph.audio_convolutions[-1]).with_inputs_times(share)
                last, reach = make(closing), reach + closing.padding
            made = [[list(map(make, unit)) for unit in block] for block in blocks]
            yield Stage(rate, upsample, made, last, reach)

    def _units(self, block: Sequence[NodeProto]) -> list[list[Convolution]]:
        ends = [
            n + 1 for n, node in enumerate(block) if self._graph.consumers(node.output[0], "Add")
        ]
        return [list(map(self._graph.convolution, block[a:b])) for a, b in pairwise([0, *ends])]


def _by_phase(transposed: Convolution, rate: int) -> Convolution:
    """With taps for two strides, a transposed convolution is a plain one for each phase."""
    _, channels_out, channels_in = transposed.weights.shape
    weights = transposed.weights.reshape(2, rate * channels_out, channels_in)[::-1].mT
    bias = np.tile(transposed.bias, rate)
    return Convolution(weights, bias, padding=1, slope=transposed.slope)
