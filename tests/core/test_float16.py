"""precision="float16" is close to float32 where the CPU has it, and is float32 elsewhere."""

import pickle

import numpy as np
import pytest

import armops

HAS_FLOAT16 = armops.backend() == "neon_dot"
needs_float16 = pytest.mark.skipif(not HAS_FLOAT16, reason="this CPU has no float16 arithmetic")


def draw(*shape):
    values = np.random.default_rng(shape).standard_normal(shape, np.float32)
    return values * float(np.prod(shape[1:])) ** -0.5


def conv(x, inputs, outputs, kernel=1, stride=1, groups=1, **options):
    weight = draw(outputs, inputs // groups, kernel, kernel)
    return armops.conv2d(x, weight, draw(outputs), stride, kernel // 2, 1, groups, **options)


def bottleneck(x, channels):
    wide = conv(x, channels, 3 * channels, activation="hardswish")
    wide = conv(wide, 3 * channels, 3 * channels, 5, groups=3 * channels, activation="relu6")
    gate = conv(armops.global_avg_pool2d(wide), 3 * channels, 3 * channels, activation="sigmoid")
    return x + conv(wide * gate, 3 * channels, channels)


def winograd(x, channels):
    y = conv(x, channels, 32, 3, activation="relu")
    return armops.max_pool2d(y + conv(y, 32, 32, 3), 3, 2, 1) - 8


def neck(x, channels):
    y = conv(x, channels, 11, 3, 2, activation="silu")
    joined = armops.concatenate([y, armops.pad(armops.max_pool2d(y, (2, 1), 1), (0, 0, 1, 0))], 1)
    return armops.conv_transpose2d(
        armops.resize(joined, scale_factor=2), draw(22, 5, 2, 2), stride=2
    )


def head(x, channels):
    y = armops.resize(conv(x, channels, 7), (8, 9), mode="bilinear")
    return armops.softmax(armops.linear(armops.flatten(armops.gelu(y)), draw(10, 504)))


def both(function, x):
    return (armops.trace(function, x, precision=name) for name in ("float32", "float16"))


@needs_float16
@pytest.mark.parametrize("network", [bottleneck, winograd, neck, head])
@pytest.mark.parametrize(("channels", "size"), [(1, 5), (3, 9), (8, 16), (19, 13), (40, 30)])
def test_float16_is_close_to_float32(network, channels, size):
    x = np.random.default_rng(0).standard_normal((2, channels, size, size + 1), np.float32)
    full, half = both(lambda x: network(x, channels), x)
    expected, result = full(x), half(x)
    assert (half.precision, result.dtype) == ("float16", np.float32)
    assert 0 < np.abs(result - expected).max() < 0.02 * np.abs(expected).max()
    assert np.array_equal(pickle.loads(pickle.dumps(half))(x), result)


@needs_float16
def test_weights_beyond_float16_stay_float32():
    x = draw(3, 8)
    full, half = both(lambda x: armops.linear(x, draw(4, 8) * 1e7), x)
    assert np.array_equal(half(x), full(x))


def test_other_back_ends_run_float32_and_say_so():
    x = draw(1, 8, 6, 6)
    with armops.use_backend("scalar"):
        full, half = both(lambda x: bottleneck(x, 8), x)
        assert half.precision == "float32"
        assert np.array_equal(half(x), full(x))
