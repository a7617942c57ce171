"""Kokoro's tuned layers against the plain ones, on random weights."""

from dataclasses import replace
from importlib.util import find_spec

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from models.compiled.targets import AVX2, AVX512, usable_targets
from tests.support.servers import missing

if find_spec("torch") and usable_targets():
    import torch

    from models.compiled.bfloat16 import AVX512_BF16
    from models.engines.kokoro.engine import fastest_layers
    from models.engines.kokoro.layers import Layers
    from models.engines.kokoro.tuned import memory
    from models.engines.kokoro.tuned.layers import TunedLayers
    from models.engines.kokoro.tuned.processor import PROCESSORS, usable_processors

WIDTH = 64
DECIBELS = {1: 115, 3: 115, 5: 110, 7: 90, 11: 72}  # By taps: more of them cost precision.
ROUNDED_DECIBELS = 34
LAYER, BLOCK = "generator.layer", "generator.block"


@pytest.fixture(scope="module", autouse=True)
def processors():
    """Every one. Any that this machine is not is compiled to AVX2's instructions."""
    if not (find_spec("torch") and usable_targets()):
        missing("torch, on a processor with AVX2")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield [each if each in usable_processors() else on_avx2(each) for each in PROCESSORS.values()]
    torch.set_num_threads(threads)


def on_avx2(processor):
    target = replace(
        processor.target, name=f"{processor.target.name} on AVX2", features=AVX2.features
    )
    return replace(processor, target=target)


def drawing():
    generator = torch.Generator().manual_seed(0)
    return lambda *shape: torch.randn(shape, generator=generator)


def with_gradients(operation, inputs):
    inputs = [each.clone().requires_grad_() for each in inputs]
    output = operation(*inputs)
    return [output, *torch.autograd.grad(output, inputs, drawing()(*output.shape))]


def assert_parity(processors, weights, operation, inputs, decibels, loss=0):
    """Of the result and its gradients. In float32, all processors agree to the bit."""
    plain, rounded, wide, narrow = (
        with_gradients(lambda *tensors, layers=layers: operation(layers, *tensors), inputs)
        for layers in (
            Layers(weights, torch.device("cpu")),
            *(TunedLayers(weights, each) for each in processors),
        )
    )
    for tuned, least in ((rounded, ROUNDED_DECIBELS), (wide, decibels)):
        for wanted, made in zip(plain, tuned, strict=True):
            assert made.shape == wanted.shape
            assert (made - wanted).norm() <= wanted.norm() * 10 ** ((loss - least) / 20)
    assert all(map(torch.equal, wide, narrow))


def snake_weights(draw, taps):
    weights = {}
    for place in (f"{side}.{index}" for side in (1, 2) for index in range(3)):
        weights |= {
            f"{BLOCK}.convs{place}.weight": draw(WIDTH, taps, WIDTH) / (4 * taps * WIDTH) ** 0.5,
            f"{BLOCK}.convs{place}.bias": draw(WIDTH),
            f"{BLOCK}.alpha{place}": (0.5 * draw(WIDTH)).exp() * draw(WIDTH).sign(),
            f"{BLOCK}.adain{place}.fc.weight": 0.1 * draw(2 * WIDTH, 8),
            f"{BLOCK}.adain{place}.fc.bias": 0.1 * draw(2 * WIDTH),
        }
    return weights


@settings(max_examples=25)
@given(
    taps=st.sampled_from(list(DECIBELS)),
    dilation=st.sampled_from([1, 3, 5]),
    items=st.integers(1, 3),
    length=st.integers(20, 1000),
    widths=st.tuples(st.integers(64, 90), st.integers(8, 90)),
)
@example(taps=11, dilation=3, items=2, length=2000, widths=(64, 64))
@example(taps=3, dilation=1, items=1, length=1, widths=(64, 64))
@example(taps=7, dilation=5, items=3, length=2, widths=(64, 64))
def test_a_convolution_of_any_shape(processors, taps, dilation, items, length, widths):
    draw, (depth, width) = drawing(), widths
    weights = {f"{LAYER}.weight": draw(width, taps, depth), f"{LAYER}.bias": draw(width)}

    def convolve(layers, x):
        return layers.conv(LAYER, x, dilation=dilation)

    assert_parity(processors, weights, convolve, [draw(items, length, depth)], DECIBELS[taps])


def test_a_linear_layer(processors):
    draw = drawing()
    weights = {f"{LAYER}.weight": draw(50, 70), f"{LAYER}.bias": draw(50)}
    assert_parity(processors, weights, lambda it, x: it.linear(LAYER, x), [draw(1, 131, 70)], 115)


@pytest.mark.parametrize("factor", [6, 10])
def test_upsampling(processors, factor):
    draw = drawing()
    weights = {f"{LAYER}.weight": draw(WIDTH, 2 * factor, 20), f"{LAYER}.bias": draw(20)}
    inputs = [draw(2, 37, WIDTH)]
    assert_parity(processors, weights, lambda it, x: it.upsample(LAYER, x, factor), inputs, 115)


@pytest.mark.parametrize("taps", [3, 7, 11])
def test_a_snake_block_with_the_gradients_of_its_style_and_its_alpha(processors, taps):
    def block(layers, x, style, change):
        layers = layers.with_changes({f"{BLOCK}.alpha1.1": change})
        return layers.snake_block(BLOCK, x, layers.adain(style))

    draw = drawing()
    inputs = [3 * draw(2, 500, WIDTH) + 1, draw(8), torch.zeros(WIDTH)]
    assert_parity(processors, snake_weights(draw, taps), block, inputs, DECIBELS[taps], loss=15)


def test_a_snake_block_measures_a_small_spread_about_a_large_mean(processors):
    draw = drawing()
    weights, x, style = snake_weights(draw, 3), draw(1, 2000, WIDTH) + 100, draw(8)
    plain, tuned = Layers(weights, torch.device("cpu")), TunedLayers(weights, processors[-1])
    wanted, made = (each.snake_block(BLOCK, x, each.adain(style)) for each in (plain, tuned))
    torch.testing.assert_close(made, wanted, rtol=0, atol=1e-3)


def test_a_changed_weight_is_used_by_that_copy_alone_and_can_be_learnt(processors):
    draw = drawing()
    weights, x = {f"{LAYER}.weight": draw(WIDTH, 3, WIDTH)}, draw(1, 9, WIDTH)
    layers = TunedLayers(weights, processors[-1])
    before = layers.conv(LAYER, x)
    assert torch.equal(layers.with_changes(weights).conv(LAYER, x), 2 * before)
    assert torch.equal(layers.conv(LAYER, x), before)

    def convolve(layers, change):
        return layers.with_changes({f"{LAYER}.weight": change}).conv(LAYER, x)

    assert_parity(processors, weights, convolve, [draw(WIDTH, 3, WIDTH)], 115)


def test_what_the_kernels_cannot_read_is_refused(processors):
    draw = drawing()
    layers = TunedLayers(snake_weights(draw, 3), processors[-1])
    with pytest.raises(ValueError, match="rows of 64 float32"):
        layers.conv(f"{BLOCK}.convs1.0", draw(1, 9, WIDTH).half())
    with pytest.raises(ValueError, match="rows of 64 float32"):
        layers.snake_block(BLOCK, draw(1, 9, 32), lambda *_: (draw(WIDTH), draw(WIDTH)))


def test_memory_is_lent_again_only_when_no_view_of_it_is_left():
    pool, size = memory.Pool(), memory.SMALLEST_KEPT
    view = pool.allocate(size)[:1]
    address = view.data_ptr()
    assert pool.allocate(size).data_ptr() != address
    del view
    assert pool.allocate(size).data_ptr() == address


def test_bfloat16_leaves_timing_and_pitch_alone_and_is_the_same_spelt_out(processors):
    draw, rounding = drawing(), processors[0]
    x = draw(1, 50, WIDTH)
    weights = dict.fromkeys([f"{LAYER}.weight", "F0.0.conv1.weight"], draw(WIDTH, 7, WIDTH))
    rounded, spelt_out, exact = (
        TunedLayers(weights, each) for each in (rounding, on_avx2(rounding), processors[-1])
    )
    assert torch.equal(rounded.conv("F0.0.conv1", x), exact.conv("F0.0.conv1", x))
    assert not torch.allclose(rounded.conv(LAYER, x), exact.conv(LAYER, x), atol=1e-3)
    assert torch.allclose(rounded.conv(LAYER, x), spelt_out.conv(LAYER, x), atol=1e-3)


@pytest.mark.parametrize(
    ("targets", "features", "path"),
    [
        ((AVX512, AVX2), ["sse4a", "avx512bf16"], "AVX-512 BF16"),
        ((AVX512, AVX2), ["avx512bf16"], "AVX-512"),
        ((AVX512, AVX2), ["sse4a"], "AVX-512"),
        ((AVX2,), ["sse4a"], "AVX2"),
        ((), [], "plain"),
    ],
)
def test_the_processor_decides_the_path(monkeypatch, targets, features, path):
    offered = dict.fromkeys(AVX512_BF16.features, True) | {"avx512bf16": False}
    offered |= dict.fromkeys(features, True)
    monkeypatch.setattr("llvmlite.binding.get_host_cpu_features", lambda: offered)
    for module in ("compiled.bfloat16", "engines.kokoro.engine", "engines.kokoro.tuned.processor"):
        monkeypatch.setattr(f"models.{module}.usable_targets", lambda: targets)
    assert fastest_layers({}, torch.device("cpu")).path == path
    assert fastest_layers({}, torch.device("meta")).path == "plain"
