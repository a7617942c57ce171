"""Piper's tuned network against the voice's own graph, and how each is chosen and kept."""

import hashlib
import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from models.compiled.targets import TARGETS, usable_targets
from models.engines.onnx_sessions import Session
from models.engines.piper import engine, graphs
from models.engines.piper.inputs import draw_inputs
from models.engines.piper.plain import PlainNetwork
from models.engines.piper.vits.vocoder import windows
from models.engines.piper.weights import Weights
from models.errors import ModelUnavailableError
from models.text.phonemes import PiperPhonemiser
from tests.support.piper_graphs import add_speakers

LONG = "The ferry, which had waited all evening for the tide, left at midnight with its lamps out."


@pytest.fixture(scope="module")
def inputs_for(piper_files):
    phonemiser = PiperPhonemiser(json.loads(piper_files[1].read_bytes()))

    def inputs_for(text, speaker=0):
        [ids] = phonemiser.id_runs(text)
        return draw_inputs(ids, speaker, (0.667, 1, 0.8), np.random.default_rng(0))

    return inputs_for


def opened(weights, may_tune=True):
    content_hash = hashlib.md5(weights.read_bytes()).hexdigest()
    return engine.open_network(Weights(content_hash, lambda: weights), may_tune)


def tuned(weights, monkeypatch, target):
    if TARGETS[target] not in usable_targets():
        pytest.skip(f"This processor cannot run {target}.")
    monkeypatch.setattr(engine, "usable_targets", lambda: [TARGETS[target]])
    network = opened(weights)
    assert not isinstance(network, PlainNetwork)
    return network


def whole(network, inputs):
    return np.concatenate(list(network.run(inputs, streaming=False)))


def assert_differ_only_by_rounding(found, expected):
    assert found.shape == expected.shape
    assert 20 * np.log10(expected.std() / (found - expected).std()) > 75
    assert np.abs(found - expected).max() < 3e-4


@pytest.fixture(scope="module")
def plainly_said(piper_files, inputs_for):
    plain = opened(piper_files[0], may_tune=False)
    assert isinstance(plain, PlainNetwork)
    return {text: whole(plain, inputs_for(text)) for text in ("Oh!", LONG)}


@pytest.mark.parametrize("target", TARGETS)
def test_the_tuned_network_gives_the_plain_ones_samples(
    piper_files, inputs_for, plainly_said, monkeypatch, target
):
    network = tuned(piper_files[0], monkeypatch, target)
    for text, expected in plainly_said.items():
        assert_differ_only_by_rounding(whole(network, inputs_for(text)), expected)


def test_speakers_are_tuned_too(piper_files, inputs_for, tmp_path, monkeypatch):
    model = onnx.load(piper_files[0])
    add_speakers(model.graph, 3)
    onnx.save(model, path := tmp_path / "trio.onnx")
    network = tuned(path, monkeypatch, "AVX2")
    own = Session(graphs.with_noise_as_inputs(path).SerializeToString(), optimise=False)
    first, last = (inputs_for("Who is there?", speaker) for speaker in (0, 2))
    assert not np.array_equal(whole(network, first), whole(network, last))
    for inputs in (first, last):
        assert_differ_only_by_rounding(whole(network, inputs), own.run(inputs.feed()).reshape(-1))


def test_where_there_are_no_kernels_the_plain_network_runs(piper_files, monkeypatch):
    monkeypatch.setattr(engine, "usable_targets", tuple)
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
    session = Session(
        graphs.subgraph_to(graphs.with_noise_as_inputs(noisy_graph(tmp_path, 2)), "0")
    )
    for length, expected in ((9, [[0, 1, 2], [3, 4, 5]]), (4, [[0, 1, 2], [3, 0, 1]])):
        inputs = {"x": np.zeros((2, 3), np.float32), "noise_0": np.arange(length, dtype=np.float32)}
        assert session.run(inputs).tolist() == expected


@pytest.mark.parametrize(("draws", "says"), [(1, "noise in 1 places"), (2, "no vocoder")])
def test_a_graph_that_is_not_a_voice_is_refused(tmp_path, draws, says):
    with pytest.raises(ModelUnavailableError, match=says):
        opened(noisy_graph(tmp_path, draws))


def test_a_file_that_is_cut_short_is_named(piper_files, tmp_path):
    (tmp_path / "short.onnx").write_bytes(piper_files[0].read_bytes()[:100_000])
    with pytest.raises(ModelUnavailableError, match=r"short\.onnx is not a whole"):
        opened(tmp_path / "short.onnx")
