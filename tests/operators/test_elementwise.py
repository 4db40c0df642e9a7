from functools import partial

import numpy as np
import pytest
from support import reference
from support.checks import float32, relative, stored_as, verify
from support.sampling import BYTE_TYPES, Sampler, sampled

import armops
from armops import Quantized

BINARY = ("add", "subtract", "multiply", "divide")
FUNCTIONS = {
    **{name: (getattr(armops, name), f) for name, f in reference.ACTIVATIONS.items() if name},
    "gelu_tanh": (partial(armops.gelu, approximate="tanh"), reference.gelu_tanh),
    "steep": (partial(armops.leaky_relu, negative_slope=-2.5), lambda x: np.maximum(x, -2.5 * x)),
    "clamp": (partial(armops.clamp, min=-1, max=0.5), lambda x: np.clip(x, -1, 0.5)),
    "at_most": (partial(armops.clamp, max=0.5), lambda x: np.minimum(x, 0.5)),
    "crossed": (partial(armops.clamp, min=2, max=1), lambda x: np.minimum(np.maximum(x, 2), 1)),
}
EXACT = ("relu", "relu6", "clamp", "at_most", "crossed")
SPECIAL = float32([0, -0.0, np.nan, np.inf, -np.inf, 1, -1, 3e38, -3e38])

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # from the references


def draw_broadcast_shapes(sample):
    shape = sample.shape(sample.integer(0, 5), 12_000, least=sample.pick(1, 1, 1, 1, 0))
    narrowed = [
        tuple(sample.pick(size, 1) for size in shape[sample.integer(0, len(shape)) :])
        for _ in range(2)
    ]
    return sample.pick((shape, shape), (shape, narrowed[0]), (narrowed[0], shape), narrowed)


@pytest.mark.parametrize("name", BINARY)
@sampled
def test_binary(name, sample):
    a, b = map(sample.floats, draw_broadcast_shapes(sample))
    activation = sample.pick(None, None, *reference.ACTIVATIONS)
    result = getattr(np, name)(a, b)
    expected = float32(reference.ACTIVATIONS[activation](np.asarray(result, float)))
    within = 0 if activation in (None, *EXACT) else relative(expected)
    verify(getattr(armops, name), (a, b), expected, within, activation=activation)


@pytest.mark.parametrize("name", BINARY)
@sampled
def test_quantized_binary(name, sample):
    a, b = map(sample.quantized, draw_broadcast_shapes(sample))
    activation = sample.pick(None, "relu", "relu6")
    real = getattr(np, name)(reference.real(a), reference.real(b))
    real = np.asarray(reference.ACTIVATIONS[activation](real))
    output = sample.output(real, a)
    expected = stored_as(np.nan_to_num(real), a, **output)
    verify(getattr(armops, name), (a, b), expected, 1, activation=activation, **output)


@pytest.mark.parametrize("name", ["add", "multiply"])
def test_quantized_arithmetic_rounds_to_the_nearest(name):
    a = Quantized(np.arange(256, dtype=np.uint8)[:, None], 0.0173, 120)
    b = Quantized(np.arange(-128, 128, dtype=np.int8), 0.0119, -5)
    output = {"out_scale": 0.0311, "out_zero_point": 131}
    expected = stored_as(getattr(np, name)(reference.real(a), reference.real(b)), a, **output)
    result = verify(getattr(armops, name), (a, b), expected, 1, **output)
    assert (result.values != expected.values).mean() < 0.01


def test_quantized_operands_may_have_a_scale_for_each_channel():
    sample = Sampler()
    a, b = sample.quantized((3, 19), axis=0), sample.quantized((19,), axis=0)
    expected = stored_as(reference.real(a) + reference.real(b), a, 0.1, 20)
    verify(armops.add, (a, b), expected, 1, out_scale=0.1, out_zero_point=20)


@pytest.mark.parametrize("name", BINARY)
def test_binary_follows_ieee_754(name):
    a, b = SPECIAL[:, None], SPECIAL
    verify(getattr(armops, name), (a, b), getattr(np, name)(a, b))


@pytest.mark.parametrize("number", [3, 0.1, np.float32(2)])
def test_an_operand_may_be_a_number(number):
    x = Sampler().floats(19)
    verify(armops.subtract, (x, number), x - np.float32(number))
    verify(armops.divide, (number, x), np.float32(number) / x)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_activation_over_its_whole_range(name):
    operator, function = FUNCTIONS[name]
    magnitudes = np.concatenate([np.linspace(0, 20, 2001), np.geomspace(1e-30, 1e38, 700)])
    x = float32([*magnitudes, *-magnitudes, np.nan, np.inf])
    expected = float32(function(x.astype(float)))
    verify(operator, (x,), expected, 0 if name in EXACT else relative(expected))


@pytest.mark.parametrize(("name", "limit"), [("relu", 0), ("sigmoid", 0), ("tanh", -1)])
def test_activation_of_minus_infinity(name, limit):
    verify(getattr(armops, name), (float32([-np.inf] * 9),), float32([limit] * 9), 1e-30)


@pytest.mark.parametrize("name", ["tanh", "silu", "gelu", "sigmoid"])
def test_small_results_keep_their_relative_accuracy(name):
    operator, function = FUNCTIONS[name]
    x = float32(np.geomspace(1e-20, 1, 200) * (-60 if name == "sigmoid" else -1))
    expected = float32(function(x.astype(float)))
    verify(operator, (x,), expected, 1e-5 * abs(expected))


@sampled
def test_activation_of_any_shape(sample):
    operator, function = FUNCTIONS[sample.pick(*FUNCTIONS)]
    x = 3 * sample.floats(sample.shape(sample.integer(0, 3), 9000, least=0))
    expected = float32(function(x.astype(float)))
    verify(operator, (float32(x),), expected, relative(expected))


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("dtype", BYTE_TYPES)
def test_quantized_activation_of_every_byte(name, dtype):
    operator, function = FUNCTIONS[name]
    x = Quantized(np.arange(256 + 19).astype(dtype), 0.061, 40)
    real = function(reference.real(x))
    output = Sampler().output(real, x)
    verify(operator, (x,), stored_as(real, x, **output), 1, **output)
    if name in EXACT:
        verify(operator, (x,), stored_as(real, x))


@pytest.mark.parametrize("quantized", [False, True])
@sampled
def test_prelu(quantized, sample):
    shape, channels_last = sample.shape(sample.integer(2, 4)), sample.flag()
    x = sample.quantized(shape) if quantized else sample.floats(shape)
    axis = -1 if channels_last else 1
    weight = sample.floats(sample.pick(shape[axis], 1))
    real = reference.real(x)
    real = np.where(real < 0, real * reference.along(weight, axis, len(shape)), real)
    expected = stored_as(real, x) if quantized else float32(real)
    verify(armops.prelu, (x, weight), expected, int(quantized), channels_last=channels_last)


@pytest.mark.parametrize("quantized", [False, True])
@sampled
def test_softmax(quantized, sample):
    shape = sample.shape(sample.integer(1, 4), 12_000, least=sample.pick(1, 1, 1, 0))
    dim = sample.integer(-len(shape), len(shape) - 1)
    if quantized:
        x = sample.quantized(shape)
        real = reference.softmax(reference.real(x), dim)
        output = sample.output(real, x)
        verify(armops.softmax, (x, dim), stored_as(real, x, **output), 1, **output)
    else:
        x = sample.floats(shape) * sample.pick(1, 10) + sample.pick(0, 1000, -1000)
        expected = float32(reference.softmax(x.astype(float), dim))
        verify(armops.softmax, (x, dim), expected, 1e-5 * expected + 1e-30)


@pytest.mark.parametrize("dim", [0, 1])
def test_softmax_of_masked_and_special_values(dim):
    x = np.zeros((5, 21), np.float32)
    x[0, 1:], x[1], x[2, 20], x[3, 7], x[4, ::2] = -np.inf, -np.inf, np.nan, np.inf, -3e38
    x = x if dim else x.T
    expected = float32(reference.softmax(x.astype(float), dim))
    verify(armops.softmax, (x, dim), expected, 1e-6 * np.nan_to_num(expected) + 1e-30)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [(400_003, 1), (1, 400_003), (613, 701), (50_001, 7)])
def test_arrays_that_threads_share(shape):
    sample = Sampler()
    x, q = sample.floats(shape), sample.quantized(shape)
    for other in (x[::-1], x[0], x[:, :1]):
        verify(armops.subtract, (x, other), x - other)
    verify(armops.tanh, (x,), np.tanh(x), 2e-6)
    verify(armops.dequantize, (q,), float32(reference.real(q)))
    verify(armops.add, (q, q), stored_as(2 * reference.real(q), q, 0.1), 1, out_scale=0.1)
    for dim in (0, 1):
        expected = float32(reference.softmax(x.astype(float), dim))
        verify(armops.softmax, (x, dim), expected, 1e-5 * expected)
