"""Kokoro's tuned layers against the plain ones, on random weights."""

from importlib.util import find_spec

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.servers import missing

if find_spec("torch"):
    import torch

    from models.engines.kokoro.layers import Layers
    from models.engines.kokoro.tuned import memory
    from models.engines.kokoro.tuned.layers import TunedLayers, fastest_layers
    from models.engines.kokoro.tuned.processor import PROCESSORS, this_processor

WIDTH = 64
DECIBELS = {1: 115, 3: 115, 5: 110, 7: 90, 11: 72}  # By taps: more of them cost precision.


@pytest.fixture(scope="module", autouse=True)
def processors():
    """Those that this one can stand in for."""
    if not find_spec("torch"):
        missing("torch")
    if this_processor() is None:
        pytest.skip("Kokoro has no tuned layers for this processor.")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield [each for each in PROCESSORS.values() if each.target.lanes <= lanes_here()]
    torch.set_num_threads(threads)


def lanes_here():
    return this_processor().target.lanes


def drawing():
    generator = torch.Generator().manual_seed(0)
    return lambda *shape: torch.randn(shape, generator=generator)


def with_gradients(operation, inputs):
    inputs = [each.clone().requires_grad_() for each in inputs]
    output = operation(*inputs)
    return [output, *torch.autograd.grad(output, inputs, drawing()(*output.shape))]


def assert_parity(processors, weights, operation, inputs, decibels):
    """Of the result and its gradients. Among the processors, they are the same to the bit."""
    plain, first, *others = (
        with_gradients(lambda *tensors, layers=layers: operation(layers, *tensors), inputs)
        for layers in (
            Layers(weights, torch.device("cpu")),
            *(TunedLayers(weights, each) for each in processors),
        )
    )
    for wanted, made in zip(plain, first, strict=True):
        assert made.shape == wanted.shape
        assert (made - wanted).norm() <= wanted.norm() * 10 ** (-decibels / 20)
    for other in others:
        assert all(map(torch.equal, first, other))


def snake_weights(draw, taps):
    weights = {}
    for place in (f"{side}.{index}" for side in (1, 2) for index in range(3)):
        weights |= {
            f"block.convs{place}.weight": draw(WIDTH, taps, WIDTH) / (4 * taps * WIDTH) ** 0.5,
            f"block.convs{place}.bias": draw(WIDTH),
            f"block.alpha{place}": (0.5 * draw(WIDTH)).exp() * draw(WIDTH).sign(),
            f"block.adain{place}.fc.weight": 0.1 * draw(2 * WIDTH, 8),
            f"block.adain{place}.fc.bias": 0.1 * draw(2 * WIDTH),
        }
    return weights


@settings(max_examples=40)
@given(
    taps=st.sampled_from(list(DECIBELS)),
    dilation=st.sampled_from([1, 3, 5]),
    items=st.integers(1, 3),
    length=st.integers(20, 1500),
    widths=st.tuples(st.integers(64, 90), st.integers(8, 90)),
)
@example(taps=3, dilation=1, items=1, length=1, widths=(64, 64))
@example(taps=7, dilation=5, items=3, length=2, widths=(64, 64))
def test_a_convolution_of_any_shape(processors, taps, dilation, items, length, widths):
    draw, (depth, width) = drawing(), widths
    weights = {"a.weight": draw(width, taps, depth), "a.bias": draw(width)}

    def convolve(layers, x):
        return layers.conv("a", x, dilation=dilation)

    assert_parity(processors, weights, convolve, [draw(items, length, depth)], DECIBELS[taps])


def test_a_linear_layer(processors):
    draw = drawing()
    weights = {"a.weight": draw(50, 70), "a.bias": draw(50)}
    assert_parity(processors, weights, lambda it, x: it.linear("a", x), [draw(1, 131, 70)], 115)


@pytest.mark.parametrize("factor", [6, 10])
def test_upsampling(processors, factor):
    draw = drawing()
    weights = {"a.weight": draw(WIDTH, 2 * factor, 20), "a.bias": draw(20)}
    inputs = [draw(2, 37, WIDTH)]
    assert_parity(processors, weights, lambda it, x: it.upsample("a", x, factor), inputs, 115)


@pytest.mark.parametrize("taps", [3, 7, 11])
def test_a_snake_block_with_the_gradients_of_its_style_and_its_alpha(processors, taps):
    def block(layers, x, style, change):
        layers = layers.changed_by({"block.alpha1.1": change})
        return layers.snake_block("block", x, layers.styled(style))

    draw = drawing()
    inputs = [3 * draw(2, 500, WIDTH) + 1, draw(8), torch.zeros(WIDTH)]
    assert_parity(processors, snake_weights(draw, taps), block, inputs, DECIBELS[taps] - 15)


def test_a_snake_block_measures_a_small_spread_about_a_large_mean(processors):
    draw = drawing()
    weights, x, style = snake_weights(draw, 3), draw(1, 2000, WIDTH) + 100, draw(8)
    plain, tuned = Layers(weights, torch.device("cpu")), TunedLayers(weights, processors[-1])
    wanted, made = (each.snake_block("block", x, each.styled(style)) for each in (plain, tuned))
    torch.testing.assert_close(made, wanted, rtol=0, atol=1e-3)


def test_a_changed_weight_is_used_by_that_copy_alone_and_can_be_learnt(processors):
    draw = drawing()
    weights, x = {"a.weight": draw(WIDTH, 3, WIDTH)}, draw(1, 9, WIDTH)
    layers = TunedLayers(weights, processors[-1])
    before = layers.conv("a", x)
    assert torch.equal(layers.changed_by(weights).conv("a", x), 2 * before)
    assert torch.equal(layers.conv("a", x), before)

    def convolve(layers, change):
        return layers.changed_by({"a.weight": change}).conv("a", x)

    assert_parity(processors, weights, convolve, [draw(WIDTH, 3, WIDTH)], 115)


def test_what_the_kernels_cannot_read_is_refused(processors):
    draw = drawing()
    layers = TunedLayers(snake_weights(draw, 3), processors[-1])
    with pytest.raises(ValueError, match="rows of 64 float32"):
        layers.conv("block.convs1.0", draw(1, 9, WIDTH).half())
    with pytest.raises(ValueError, match="rows of 64 float32"):
        layers.snake_block("block", draw(1, 9, 32), lambda *_: (draw(WIDTH), draw(WIDTH)))


def test_memory_is_lent_again_only_when_no_view_of_it_is_left():
    pool, size = memory.Pool(), memory.SMALLEST_KEPT
    view = pool.allocate(size)[:1]
    address = view.data_ptr()
    assert pool.allocate(size).data_ptr() != address
    del view
    assert pool.allocate(size).data_ptr() == address


@pytest.mark.parametrize(
    ("capability", "may_compile", "is_tuned"),
    [
        ("AVX2", True, True),
        ("AVX2", False, False),
        ("SVE256", True, False),
        ("NO AVX", True, False),
    ],
)
def test_other_machines_get_the_plain_layers(monkeypatch, capability, may_compile, is_tuned):
    def check():
        if not may_compile:
            raise PermissionError("cannot allocate executable memory")

    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    monkeypatch.setattr("llvmlite.binding.check_jit_execution", check)
    assert isinstance(fastest_layers({}, torch.device("cpu")), TunedLayers) == is_tuned
    assert type(fastest_layers({}, torch.device("meta"))) is Layers
