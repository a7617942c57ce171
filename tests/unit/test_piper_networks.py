"""Piper's tuned network against the voice's own graph, and how each is chosen and kept."""

import hashlib
import json

import numpy as np
import onnx
import pytest
from huggingface_hub import constants
from onnx import TensorProto, helper, numpy_helper

from models.engines.piper import graphs, networks
from models.engines.piper.decoder import windows
from models.engines.piper.inputs import graph_inputs
from models.engines.piper.keeping import Weights, kept
from models.engines.piper.plain import PlainNetwork
from models.engines.piper.sessions import Session
from models.errors import ModelUnavailableError
from models.text.phonemes import PiperPhonemiser
from tests.support.piper_graphs import add_speaker_input

LONG = "The ferry, which had waited all evening for the tide, left at midnight with its lamps out."


@pytest.fixture(scope="module")
def inputs_for(piper_files):
    phonemiser = PiperPhonemiser(json.loads(piper_files[1].read_bytes()))

    def inputs_for(text, speaker=0):
        [ids] = phonemiser.id_runs(text)
        return graph_inputs(ids, (0.667, 1, 0.8), speaker, np.random.default_rng(0))

    return inputs_for


def opened(weights, may_tune=True):
    content_hash = hashlib.md5(weights.read_bytes()).hexdigest()
    return networks.open_network(Weights(content_hash, lambda: weights), may_tune)


def tuned(weights):
    if not pytest.importorskip("models.engines.piper.compiling").usable_registers():
        pytest.skip("There are no kernels for this processor.")
    network = opened(weights)
    assert not isinstance(network, PlainNetwork)
    return network


def whole(network, inputs):
    return np.concatenate(list(network.run(inputs, streaming=False)))


def assert_differ_only_by_rounding(found, expected):
    assert found.shape == expected.shape
    assert 20 * np.log10(expected.std() / (found - expected).std()) > 75
    assert np.abs(found - expected).max() < 3e-4


def test_the_tuned_network_gives_the_plain_ones_samples(piper_files, inputs_for):
    network, plain = tuned(piper_files[0]), opened(piper_files[0], may_tune=False)
    assert isinstance(plain, PlainNetwork)
    for inputs in map(inputs_for, ("Oh!", LONG)):
        assert_differ_only_by_rounding(whole(network, inputs), whole(plain, inputs))


def test_speakers_are_tuned_too(piper_files, inputs_for, tmp_path):
    """Each speaker is a bias on the flow's gates and on the vocoder's first layer, as in VITS."""
    model, random = onnx.load(piper_files[0]), np.random.default_rng(0)
    graph = model.graph
    add_speaker_input(graph)
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Conv" and ("in_layers" in node.name or "conv_pre" in node.name):
            [channels] = next(each.dims for each in graph.initializer if each.name == node.input[2])
            output, table = node.output[0], random.normal(0, 0.2, (3, channels, 1))
            node.output[0], biases, bias = (f"{output}/{step}" for step in range(3))
            graph.initializer.append(numpy_helper.from_array(table.astype(np.float32), biases))
            graph.node.insert(index + 1, helper.make_node("Gather", [biases, "sid"], [bias]))
            graph.node.insert(index + 2, helper.make_node("Add", [node.output[0], bias], [output]))
    onnx.save(model, path := tmp_path / "trio.onnx")
    network = tuned(path)
    own = Session(graphs.with_noise_as_inputs(path).SerializeToString(), optimise=False)
    first, last = (inputs_for("Who is there?", speaker) for speaker in (0, 2))
    assert np.abs(whole(network, first) - whole(network, last)).max() > 0.05
    for inputs in (first, last):
        assert_differ_only_by_rounding(whole(network, inputs), own.run(inputs)[0].reshape(-1))


def test_without_llvmlite_the_plain_network_runs(piper_files, monkeypatch):
    monkeypatch.setattr(networks, "find_spec", lambda _: None)
    assert isinstance(opened(piper_files[0]), PlainNetwork)


def test_windows_cover_each_row_once_with_its_context_however_the_rows_arrive():
    random = np.random.default_rng(0)
    for _ in range(300):
        count, rows, context = random.integers(1, [80, 12, 15])
        pieces = np.split(np.arange(count), np.sort(random.integers(0, count, 4)))
        covered = []
        for window, start, stop in windows(pieces, rows, context):
            run = window[start:stop].tolist()
            assert window[0] == max(0, run[0] - context)
            assert window[-1] == min(count - 1, run[-1] + context)
            covered += run
        assert covered == list(range(count))


def noisy_graph(tmp_path, draws):
    like, out = (helper.make_tensor_value_info(n, TensorProto.FLOAT, ["a", "b"]) for n in "x0")
    nodes = [helper.make_node("RandomNormalLike", ["x"], [str(n)]) for n in range(draws)]
    graph = helper.make_graph(nodes, "g", [like], [out])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 15)], ir_version=8)
    onnx.save(model, tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


def test_fed_noise_is_cut_or_repeated_to_fit(tmp_path):
    session = Session(graphs.up_to(graphs.with_noise_as_inputs(noisy_graph(tmp_path, 2)), ["0"]))
    for length, expected in ((9, [[0, 1, 2], [3, 4, 5]]), (4, [[0, 1, 2], [3, 0, 1]])):
        inputs = {"x": np.zeros((2, 3), np.float32), "noise_0": np.arange(length, dtype=np.float32)}
        assert session.run(inputs)[0].tolist() == expected


@pytest.mark.parametrize(("draws", "says"), [(1, "noise in 1 places"), (2, "no vocoder")])
def test_a_graph_that_is_not_a_voice_is_refused(tmp_path, draws, says):
    with pytest.raises(ModelUnavailableError, match=says):
        opened(noisy_graph(tmp_path, draws))


def test_what_is_kept_is_made_again_if_it_is_damaged_or_could_not_be_kept(tmp_path, monkeypatch):
    made = []

    def make():
        made.append(True)
        return {"weights": np.arange(1000)}

    def times_made():
        assert kept("name", make)["weights"].tolist() == list(range(1000))
        return len(made)

    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", tmp_path)
    assert (times_made(), times_made()) == (1, 1)
    [path] = (tmp_path / "rhapsode" / "piper").iterdir()
    content = path.read_bytes()
    for number, damaged in enumerate([content[:4000] + b"x" + content[4001:], content[:-9], b""]):
        path.write_bytes(damaged)
        assert (times_made(), times_made()) == (number + 2, number + 2)
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", path)
    assert (times_made(), times_made()) == (5, 6)
