"""Kokoro's padded batches, on real weights: on the CPU, and on a pretend accelerator."""

import os
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from configs.loading import load_settings
from models.audio.samples import Audio
from models.catalog import Catalog, VoiceRequest
from models.catalog.kokoro import FRAME_SAMPLES, SAMPLE_RATE
from models.engines.protocol import make_engine
from models.errors import UnspeakableError
from models.hub import quietly
from models.references.reference import Reference
from models.utterance import Manner, Utterance

torch = pytest.importorskip("torch")

from models.engines.kokoro import decoder, phonemes  # noqa: E402
from models.engines.kokoro.batched import pipeline, trial  # noqa: E402
from models.engines.kokoro.batched.graphs import CudaGraphs  # noqa: E402
from models.engines.kokoro.batched.layers import PaddedLayers  # noqa: E402
from models.engines.kokoro.batched.noise import TableNoise  # noqa: E402
from models.engines.kokoro.cloning import recipe, spectra  # noqa: E402
from models.engines.kokoro.cloning.fitted_voice import FittedVoice  # noqa: E402
from models.engines.kokoro.layers import Layers  # noqa: E402
from models.engines.kokoro.voices import StockVoice, read_pack  # noqa: E402
from tests.support.pretend_device import DEVICE, PretendDevice  # noqa: E402

pytestmark = pytest.mark.weights

CPU = torch.device("cpu")
DIALOGUE = [("af_heart", 1, "Is it far?"), ("bm_george", 1.4, "Go on."), ("am_adam", 2, "No.")]


def signal_to_noise(theirs, ours):
    return 10 * np.log10(np.sum(theirs**2) / np.sum((theirs - ours) ** 2 + 1e-30))


@pytest.fixture(scope="module")
def model(engine):
    return engine._load_model(quietly)


@pytest.fixture(scope="module")
def plain(model):
    return Layers(model.layers.weights, CPU)


@pytest.fixture
def rows(entry, model, plain):
    def row(voice, speed, text):
        if isinstance(voice, str):
            voice = StockVoice(plain, "en-US", read_pack(entry.packs.read(voice, quietly)))
        ids = model.phonemiser.ids(model.phonemiser.phonemise(text, "en-US"))
        return pipeline.Row(voice, ids, speed, np.random.default_rng(len(text)))

    return lambda lines: [row(*line) for line in lines]


@pytest.fixture
def wraps(monkeypatch):
    """Wraps each batched row's source phases as its twin's are, and notes the share that were not.

    The model reads those phases, which jump between pi and -pi. So a change in the last bit of the
    pitch can leave the waveforms only 50 dB alike, as a CPU's tuned and plain paths are.
    """
    source_spectrum, twins, shares = decoder.source_spectrum, [], []

    def wrapped_alike(layers, pitch, noise):
        source = source_spectrum(layers, pitch, noise)
        phases = source.chunk(2, -1)[1]
        if not isinstance(layers, PaddedLayers):
            twins.append(phases[0])
            return source
        for row, length in zip(phases, layers._lengths_of(phases.shape[1]), strict=True):
            for twin in (each for each in twins if len(each) == length):
                jumped = (row[:length] - twin).abs() > 3
                row[:length][jumped] = twin[jumped]
                shares.append(float(jumped.float().mean()))
        return source

    monkeypatch.setattr(decoder, "source_spectrum", wrapped_alike)
    return shares


def assert_rows_match_their_twins(rows, plain, batches_of_lines, wraps):
    layers = PaddedLayers(plain.weights, CPU, torch.float32)
    batches = pipeline.BatchPipeline(layers, has_cpus_noise=True)
    lines = batches_of_lines[0]
    twins = [row.voice.say(row.ids, row.speed, row.noise) for row in rows(lines)]
    for batch in batches_of_lines:
        for line, (samples, frames) in zip(batch, batches.say(rows(batch)), strict=True):
            their_samples, their_frames = twins[lines.index(line)]
            assert torch.equal(frames, their_frames)
            assert signal_to_noise(their_samples, samples) > 60
    assert len(wraps) == sum(map(len, batches_of_lines))
    assert max(wraps) < 5e-4


def test_each_row_matches_its_unbatched_twin_whatever_its_neighbours(rows, plain, wraps):
    assert_rows_match_their_twins(rows, plain, [DIALOGUE, DIALOGUE[:0:-1]], wraps)


def test_a_clone_batches_with_itself(rows, plain, tokens, wraps, monkeypatch):
    # The filter comes after the batch, and rounding can change which frames it finds nearest.
    monkeypatch.setattr(FittedVoice, "post_process", StockVoice.post_process)
    clone = FittedVoice.from_tokens(plain, tokens)
    lines = [(clone, 1.2, "Is it far?"), (clone, 2, "No.")]
    assert_rows_match_their_twins(rows, plain, [lines], wraps)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(3, 512), st.floats(0.25, 4)), max_size=80))
def test_batches_keep_the_order_the_limit_and_each_clone_apart(specs):
    voices = [StockVoice(None, "", None), StockVoice(None, "", None), object(), object()]
    rows = [
        pipeline.Row(voices[voice], [0] * length, speed, None) for voice, length, speed in specs
    ]
    batches = list(pipeline.batches_of(rows, 1024))
    assert [id(row) for batch in batches for row in batch] == list(map(id, rows))
    for batch in batches:
        padded = len(batch) * max(len(row.ids) for row in batch)
        assert len(batch) == 1 or padded <= 1024 * min(1, *(row.speed for row in batch))
        assert len({isinstance(row.voice, StockVoice) or id(row.voice) for row in batch}) == 1


def test_lengths_fall_into_few_buckets_with_little_padding():
    buckets = {length: pipeline.bucket(length, 32) for length in range(1, 513)}
    assert sorted(set(buckets.values())) == [32, 48, 64, 96, 128, 192, 256, 384, 512]
    assert all(length <= padded < max(33, 1.5 * length) for length, padded in buckets.items())


def test_a_rows_noise_from_the_table_depends_only_on_its_seed():
    noise = TableNoise(CPU)

    def noise_for(seeds, samples):
        wanted = [(np.random.default_rng(seed), 1) for seed in seeds]
        return noise.expand(noise.draw(wanted, (4, samples)), samples)

    first, second = noise_for([1, 2], 9000), noise_for([3, 2, 1], 20_000)
    assert torch.equal(first[0], second[2, :9000])
    assert np.allclose(np.cov(second[:3]), np.eye(3), atol=0.05)


@pytest.mark.skipif("TRITON_INTERPRET" not in os.environ, reason="test_cuda.py runs the kernels.")
def test_the_fused_kernels_match_the_padded_layers_in_tritons_interpreter(plain, monkeypatch):
    pytest.importorskip("triton")
    from models.engines.kokoro.batched import fused

    monkeypatch.setattr(fused, "TRIAL_LENGTHS", (140, 30))
    padded = PaddedLayers(plain.weights, CPU, torch.half)
    layers = fused.FusedLayers(padded.weights, CPU, torch.half, fused.SMALL_TILE)
    fused.check_block(layers, padded, "generator.resblocks.3", torch.half)
    layers.weights["generator.resblocks.3.convs2.2.bias"] = torch.ones(128, dtype=torch.half)
    with pytest.raises(ArithmeticError):
        fused.check_block(layers, padded, "generator.resblocks.3", torch.half)


def test_a_gpu_whose_tensor_cores_triton_cannot_use_keeps_to_cudnn(monkeypatch, caplog):
    pytest.importorskip("triton")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _device: (7, 5))
    assert pipeline.fastest_padded_layers({}, torch.device("cuda"), torch.half).path == "padded"
    assert "tensor cores" in caplog.text


@pytest.fixture
def short_batches(monkeypatch):
    """Padding costs a CPU time, above all in half precision."""
    monkeypatch.setattr(pipeline, "SHORTEST_FRAMES", 8)


@pytest.fixture
def device(monkeypatch, short_batches):
    return PretendDevice(monkeypatch)


def engine_on_device(entry, dtype):
    entry = entry.on(DEVICE.type)
    entry.options = entry.options.model_copy(update={"dtype": dtype})
    return make_engine(entry, str(DEVICE))


def utterances_for(engine, lines):
    catalog, utterances = Catalog(load_settings(environ={})), []
    for voice, speed, text in lines:
        resolved = catalog.cast(VoiceRequest(voice=voice, speed=speed))
        engine.load(resolved.voice.name, resolved.voice.fingerprint, quietly)
        utterances.append(Utterance(text, resolved.manner))
    return utterances


def test_a_dialogue_is_one_batch_and_the_host_waits_only_for_durations_and_samples(
    entry, engine, device, monkeypatch
):
    monkeypatch.setattr(phonemes, "MAX_SYMBOLS", 8)  # One text then takes two rows.
    lines = [DIALOGUE[2], ("af_sky", 1, "…"), ("af_heart", 2, "Is it far?"), DIALOGUE[1]]
    with device:
        accelerated = engine_on_device(entry, "float32")
        utterances = utterances_for(accelerated, lines)
        device.syncs.clear()
        device.planned = {"Download.wait"}
        first, mute, *others = accelerated.speak(utterances)
    assert device.syncs["Download.wait"] == 2
    assert isinstance(mute, UnspeakableError)
    for line, audio in zip([lines[0], *lines[2:]], [first, *others], strict=True):
        [expected] = engine.speak(utterances_for(engine, [line]))
        assert [word.start_seconds for word in audio.words] == [
            word.start_seconds for word in expected.words
        ]
        assert spectra.mel_distance(expected.samples, audio.samples) < 0.2


def test_a_voice_is_fitted_on_the_device_and_speaks_there_in_half_precision(
    entry, engine, reference, device, monkeypatch, caplog
):
    monkeypatch.setitem(recipe.EFFORTS, "best", recipe.Effort(prosody_steps=1, timbre_steps=1))
    monkeypatch.setattr("models.engines.kokoro.engine.STOCK_PACKS", ["af_sky", "bf_emma"])
    clip = Audio(reference.audio.samples[:24000], SAMPLE_RATE)
    utterance = Utterance("No.", replace(Manner("", ""), speed=2))
    with device:
        accelerated = engine_on_device(entry, "auto")
        tokens = accelerated.encode(Reference(clip, "The ferry leaves.", "en-GB"), {}, quietly)
        accelerated.load_clone(tokens, quietly)
        assert "failed" not in caplog.text
        device.planned = {"Download.wait"}
        [audio] = accelerated.speak([utterance])
    noise = TableNoise(CPU)  # The CPU is given the noise that half precision reads from its table.

    def read_table(generator, frames):
        starts = noise.draw([(generator, frames)], (1, frames * FRAME_SAMPLES))
        return noise.expand(starts, frames * FRAME_SAMPLES)[0].numpy()

    monkeypatch.setattr("models.engines.kokoro.voices.draw_noise", read_table)
    engine.load_clone(tokens, quietly)
    [expected] = engine.speak([utterance])
    assert spectra.mel_distance(expected.samples, audio.samples) < 0.2


def fail(*_arguments):
    raise NotImplementedError("The operator is not implemented for this device.")


def test_a_precision_that_the_device_gets_wrong_is_not_used(
    plain, short_batches, monkeypatch, caplog
):
    def forgetting_to_mask_in_half_precision(weights, device, dtype):
        layers = PaddedLayers(weights, device, torch.float32)
        if dtype == torch.half:
            layers.measure = lambda x: (x.mean(1, keepdim=True), x.std(1, keepdim=True))
        return layers

    monkeypatch.setattr(trial, "fastest_padded_layers", forgetting_to_mask_in_half_precision)
    batches = trial.checked_pipeline(plain.weights, plain, CPU, torch.half)
    assert "measure" not in vars(batches.layers)
    assert "trial batch in torch.float16 failed on cpu: its" in caplog.text


def test_a_device_that_cannot_run_batches_says_one_text_at_a_time(
    entry, engine, device, monkeypatch, caplog
):
    monkeypatch.setattr(PaddedLayers, "attend", fail)
    with device:
        accelerated = engine_on_device(entry, "auto")
        [audio] = accelerated.speak(utterances_for(accelerated, DIALOGUE[2:]))
    [expected] = engine.speak(utterances_for(engine, DIALOGUE[2:]))
    assert spectra.mel_distance(expected.samples, audio.samples) < 0.2
    assert "operator is not implemented" in caplog.text
    assert "one text at a time on xpu:0" in caplog.text


@pytest.mark.parametrize("fault", ["overflow", "error", "out of memory"])
def test_what_a_batch_fails_on_is_said_alone(engine, model, monkeypatch, caplog, fault):
    class FailingOnItsSecondRow:
        @torch.no_grad()
        def say(self, rows):
            first, second = (row.voice.say(row.ids, row.speed, row.noise) for row in rows)
            yield first
            if fault != "overflow":
                raise RuntimeError(fault)
            yield second[0] * np.nan, second[1]

    utterances = utterances_for(engine, [("am_adam", 2, "No."), ("am_adam", 2, "Go on.")])
    expected = list(engine.speak(utterances))
    monkeypatch.setattr(engine, "_model", replace(model, batches=FailingOnItsSecondRow()))
    if fault == "out of memory":  # The worker must see this, to halve its batches.
        with pytest.raises(RuntimeError, match=fault):
            list(engine.speak(utterances))
        return
    for theirs, ours in zip(expected, engine.speak(utterances), strict=True):
        assert np.array_equal(theirs.samples, ours.samples)
    assert "says 1 of a batch's texts one at a time" in caplog.text


def test_only_an_accelerator_counts_kokoro_as_a_large_model_with_large_batches(entry):
    on_cuda, on_cpu = entry.on("cuda"), entry.on("cpu")
    assert (entry.memory_mb, on_cpu.memory_mb, on_cpu.batch_size) == (0, 0, 8)
    assert on_cuda.memory_mb > 1000
    assert on_cuda.batch_size == 64
    assert (on_cuda.overlaps_batches, entry.on("mps").overlaps_batches) == (True, False)


def test_a_failed_capture_leaves_the_thread_on_its_stream_and_steps_run_without_graphs(
    monkeypatch, caplog
):
    """This runs torch's own context managers, with stand-ins for the driver's calls."""

    class Graph:
        def capture_begin(self, *_pool, **_options):
            assert streams[-1] is capturing

        def capture_end(self):
            raise torch.AcceleratorError("CUDA error: operation failed during capture")

    usual, capturing = SimpleNamespace(device=0, id=0), SimpleNamespace(device=0, id=1)
    streams = [usual]
    for name, stand_in in {
        "CUDAGraph": Graph,
        "graph_pool_handle": lambda: (0, 1),
        "synchronize": lambda: None,
        "current_stream": lambda _device=None: streams[-1],
        "set_stream": streams.append,
        "_get_device_index": lambda *_: 0,
    }.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr(torch.cuda.graph, "default_capture_stream", capturing)
    monkeypatch.setattr(torch._C, "_host_emptyCache", lambda: None, raising=False)
    monkeypatch.setattr("torch.cuda._graph_annotations.maybe_stamp_capture_root", lambda _: None)
    graphs = CudaGraphs()
    doubled = [graphs.run("double", lambda x: [2 * x], [torch.tensor([n])]) for n in range(4)]
    assert [int(each) for [each] in doubled] == [0, 2, 4, 6]
    assert caplog.text.count("without CUDA graphs, and so more slowly: CUDA error: operation") == 1
    assert streams[-1] is usual
