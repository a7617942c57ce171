"""The kernels against plain convolution, for each target that this processor can run."""

import numpy as np
import pytest

pytest.importorskip("llvmlite")

from models.compiled.targets import usable_targets
from models.engines.piper.kernels.convolution import POINTS, tune
from models.engines.piper.vits.convolution import Convolution

pytestmark = pytest.mark.parametrize("target", usable_targets(), ids=lambda each: each.name)


def noise(random, *shape):
    return random.standard_normal(shape, np.float32)


@pytest.mark.parametrize("taps", POINTS)
def test_any_shape_gives_what_plain_convolution_gives(target, taps):
    random = np.random.default_rng(taps)
    for rows in (1, 2, 71, 72, 73, *random.integers(1, 700, 15)):
        channels_in, channels_out = random.choice([16, 32, 48, 96]), random.choice([1, 32, 48, 64])
        dilation = int(random.integers(1, 13))
        plain = Convolution(
            noise(random, taps, channels_in, channels_out) / float(taps * channels_in) ** 0.5,
            noise(random, channels_out),
            dilation,
            padding=dilation * (taps // 2),
            slope=float(random.choice([1, 0.1])),
        )
        # What lies beside the signal would show if it were read.
        signal = np.pad(noise(random, rows, channels_in), [(1, 1), (0, 0)], constant_values=np.nan)
        addends = noise(random, plain.rows_from(rows), channels_out), noise(random, channels_out)
        given = signal[1:-1], *addends[: 0 if channels_out % 32 else random.integers(3)]
        tuned = tune(plain, target)
        np.testing.assert_allclose(tuned(*given), plain(*given), atol=5e-4)
        assert np.array_equal(tuned(*given), tuned(*given))


@pytest.mark.parametrize("channels", [16, 32])
def test_one_channel_is_what_plain_convolution_gives_on_every_target(target, channels):
    random = np.random.default_rng(channels)
    plain = Convolution(noise(random, 7, channels, 1), noise(random, 1), padding=3, slope=0.01)
    for rows in range(1, 20):
        signal = np.pad(noise(random, rows, channels), [(1, 1), (0, 0)], constant_values=np.nan)
        found = tune(plain, target)(signal[1:-1])
        np.testing.assert_allclose(found, plain(signal[1:-1]), atol=5e-5)
        assert np.array_equal(found, tune(plain, usable_targets()[0])(signal[1:-1]))


@pytest.mark.parametrize("shapes", [[(9, 16)], [(0, 32)], [(9, 32), (8, 32)], [(9, 32), (16,)]])
def test_a_signal_of_the_wrong_shape_never_reaches_a_kernel(target, shapes):
    random = np.random.default_rng(0)
    tuned = tune(Convolution(noise(random, 1, 32, 32), noise(random, 32)), target)
    with pytest.raises(ValueError, match="does not fit"):
        tuned(*(noise(random, *shape) for shape in shapes))
