"""CUDA graphs and fused kernels. These run only where there is an NVIDIA GPU."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no CUDA device.")

from benchmarks.accelerator.inputs import load_model  # noqa: E402
from models.engines.kokoro.batched import pipeline  # noqa: E402
from models.engines.kokoro.voices import StockVoice  # noqa: E402

model = cache(load_model)  # Its weights are random where the real ones cannot be had.
in_small_batches = partial(pipeline.BatchPipeline, has_cpus_noise=False, batch_tokens=256)


@pytest.fixture(scope="module")
def layers():
    return pipeline.fastest_padded_layers(model().weights, torch.device("cuda:0"), torch.half)


def say(batches, seed):
    """Each seed gives other ids, voices and speeds, in batches of only a few shapes."""
    layers, random, rows = batches.layers, np.random.default_rng(seed), []
    for length in random.integers(50, 64, 12):
        pack = model().packs[random.choice(["af_heart", "bm_george"])]
        ids = [0, *random.integers(43, 68, length - 2).tolist(), 0]
        voice = StockVoice(layers, "en-US", layers.tensor(pack))
        rows.append(pipeline.Row(voice, ids, random.uniform(1, 1.1), np.random.default_rng(seed)))
    return [samples for samples, _ in batches.say(rows)]


def test_a_replayed_graph_gives_the_bytes_of_a_plain_run(layers):
    plain = in_small_batches(layers, use_graphs=False)
    graphed = in_small_batches(layers)
    for seed in range(4):
        for ours, theirs in zip(say(graphed, seed), say(plain, seed), strict=True):
            assert np.isfinite(ours).all()
            assert np.array_equal(ours, theirs)
    assert graphed._graphs._graphs


def test_two_threads_that_share_the_graphs_get_the_bytes_of_one(layers):
    expected = list(map(partial(say, in_small_batches(layers, use_graphs=False)), range(8)))
    with ThreadPoolExecutor(2) as threads:
        found = list(threads.map(partial(say, in_small_batches(layers)), range(8)))
    for ours, theirs in zip(found, expected, strict=True):
        assert np.array_equal(np.concatenate(ours), np.concatenate(theirs))


def test_the_fused_kernels_are_chosen_unless_they_cannot_compile(layers, monkeypatch, caplog):
    if torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("This GPU is too old for the fused kernels.")
    assert layers.path == "fused"

    def fail(*_arguments):
        raise RuntimeError("Failed to find C compiler.")

    monkeypatch.setattr(type(layers), "_launch", fail)
    fallen_back = pipeline.fastest_padded_layers(layers.weights, layers.device, torch.half)
    assert fallen_back.path == "padded"
    assert "C compiler" in caplog.text


def test_a_smaller_batch_runs_after_memory_ran_out(layers):
    batches = in_small_batches(layers)
    expected = [say(batches, 0) for _ in range(2)][-1]
    torch.cuda.empty_cache()
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2**26) / total)
    try:
        batches._batch_tokens = 4096
        with pytest.raises(torch.OutOfMemoryError):
            say(batches, 0)
        batches._batch_tokens = 256
        assert np.array_equal(say(batches, 0)[0], expected[0])
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
