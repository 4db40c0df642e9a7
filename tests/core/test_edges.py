"""Extreme sizes, scales and graphs, where a shortcut of a pass or a kernel must give way."""

import numpy as np
import pytest
from support.checks import assert_matches
from support.graphs import run_graph
from support.sampling import noise

import armops
from armops import graph, shapes
from armops.quantization import Quantization


def stored(*shape):
    return np.random.default_rng(shape).integers(-3, 4, shape, np.int8)


def real(x, scale):
    x = x if isinstance(x, graph.Tensor) else graph.constant(x)
    return graph.dequantize(x, Quantization.of(x.dtype, scale))


def quantized(x, scale):
    return graph.quantize(x, Quantization.of(np.int8, scale))


def assert_traced_alike(function, x, precision="float32", error=1e-5):
    expected = function(x)
    assert np.isfinite(expected).all()
    within = error * float(np.abs(expected).max(initial=0))
    assert_matches(armops.trace(function, x, precision=precision)(x), expected, within)


@pytest.mark.slow
def test_max_pool_indices_count_past_what_a_float_can():
    length = 2**24 + 9
    x = np.zeros((1, 1, length), np.float32)
    x[..., -2] = 1
    assert armops.max_pool1d(x, length, return_indices=True)[1].item() == length - 2


@pytest.mark.parametrize("bias_scale", [0.25, 0.5, 0.375, 0.001, 1e-7])
def test_a_bias_keeps_its_own_scale(bias_scale):
    x, weight, bias = stored(5, 4), stored(4, 3), np.int32([111, -373, 2_000_001])
    result, _ = run_graph(
        lambda x: graph.matmul(real(x, 0.5), real(weight, 0.5), real(bias, bias_scale)), x
    )
    np.testing.assert_allclose(result, x @ weight / 4 + bias * bias_scale, 1e-6, 1e-6)


def test_arithmetic_on_a_pooled_constant_is_requantized():
    pooled, added, x = stored(1, 2, 3, 3), stored(1, 2, 1, 1), noise(1, 2, 1, 1)

    def build(x):
        largest = graph.max_pool(real(pooled, 1), shapes.window((3, 3), (3, 3), 1, 0, 1, False))
        return graph.add(x, real(quantized(graph.add(largest, real(added, 2)), 0.5), 0.5))

    assert_matches(run_graph(build, x)[0], x + (pooled.max((2, 3), keepdims=True) + 2 * added))


def test_a_layer_that_concatenations_repeat_runs_once():
    x, weight = stored(1, 4), stored(4, 1)

    def build(x):
        y = graph.matmul(real(x, 1), real(weight, 1))
        for _ in range(4):
            y = graph.concat([y] * 3, 0)
        return quantized(y, 1)

    result, kernels = run_graph(build, x)
    assert_matches(result, np.tile(x @ weight, (81, 1)))
    assert kernels.count("gemm") == 1


def test_an_output_scale_may_have_no_reciprocal_in_float32(backend):
    x = armops.Quantized(np.int8([1, 2, 0, -3]), 2.0**-133)
    assert armops.add(x, x, out_scale=2.0**-132).values.tolist() == [1, 2, 0, -3]


def test_8_bit_results_are_exact_where_they_pass_through_denormals(backend):
    values, tiny = np.int8([[2, 4, -6, 2], [0, 8, 10, 6]]), 2.0**-133
    x, by_row = armops.Quantized(values, tiny), armops.Quantized(values, [tiny, tiny], axis=0)
    huge = armops.Quantized(np.int8([1]), 2.0**120)
    assert armops.avg_pool1d(x, 2).values.tolist() == [[3, -2], [4, 8]]
    assert armops.global_avg_pool1d(x).values.tolist() == [[0], [6]]
    assert_matches(armops.relu(by_row).values, values.clip(0))
    assert_matches(armops.multiply(by_row, huge, out_scale=2.0**-13).values, values)


@pytest.mark.parametrize(("operator", "gain"), [(armops.multiply, 1e37), (armops.divide, 1e-37)])
def test_a_gain_that_would_overflow_the_weights_is_applied_apart(operator, gain):
    weight = noise(4, 3) * 100
    assert_traced_alike(lambda x: operator(x @ weight, gain), noise(2, 4) * np.float32(1e-20))


def test_a_gain_that_would_underflow_the_weights_is_applied_apart():
    weight, x = noise(4, 4, 1, 1) * np.float32(1e-6), noise(1, 4, 2, 2) * np.float32(1e37)
    assert_traced_alike(lambda x: armops.conv2d(x * 1e-37, weight), x)


def test_a_large_offset_is_taken_off_before_the_sums():
    weight, pressures = noise(4, 64, 1), noise(1, 64, 5) + 101325.0
    assert_traced_alike(lambda x: armops.conv1d(x - 101325.0, weight), pressures)


def test_an_empty_batch_may_be_scaled_by_an_empty_constant():
    weight, gains = noise(4, 2, 1), noise(0, 1, 1)
    assert_traced_alike(lambda x: armops.conv1d(x * gains, weight), noise(0, 2, 3))
    assert_traced_alike(lambda x: armops.conv1d(x, weight) * gains, noise(0, 2, 3))


def test_a_model_refuses_a_masked_array():
    model = armops.trace(armops.relu, noise(3))
    with pytest.raises(TypeError, match="mask"):
        model(np.ma.array(noise(3), mask=[True, False, False]))


@pytest.mark.parametrize("full_scale", [2.0**15, 2.0**31])
def test_float16_spares_weights_that_a_folded_gain_made_tiny(full_scale):
    weight, samples = noise(16, 1, 9) / 50, noise(1, 1, 100) * (full_scale / 8)
    assert_traced_alike(
        lambda x: armops.conv1d(x / full_scale, weight), samples, "float16", error=5e-3
    )


def test_float16_keeps_an_epsilon_above_zero():
    def signs(x):
        y = armops.relu(x @ np.eye(8, dtype=np.float32))
        return y / (y + 1e-8)

    assert_traced_alike(signs, noise(4, 8), "float16", error=5e-3)


def test_a_layer_keeps_nan_within_the_kernels_reach():
    x, weight = noise(1, 32, 24, 24), noise(32, 32, 3, 3)
    x[0, 0, 9, 9] = np.nan
    result = armops.Conv(weight, padding=1)(x)
    assert np.isnan(result).sum() == 32 * 9
    np.testing.assert_array_equal(result, armops.conv2d(x, weight, padding=1))


def test_work_that_follows_the_arguments_and_not_the_data_is_refused():
    with pytest.raises(ValueError, match="padding may be at most"):
        armops.max_pool2d(noise(1, 8, 5, 5), 3, 1, "same", dilation=2**24)
    with pytest.raises(ValueError, match="the limit is 4096"):
        armops.conv_transpose3d(noise(1, 1, 1, 1, 1), noise(1, 1, 33, 33, 33), None, 33, dilation=2)


@pytest.mark.parametrize("offset", [1, 2, 3])
def test_weights_may_lie_at_any_offset_in_their_file(offset):
    def function(x):
        y = armops.conv2d(x, noise(16, 16, 3, 3), noise(16), padding=1)
        y = armops.depthwise_conv2d(y, noise(16, 3, 3), noise(16))
        return armops.linear(armops.flatten(y * noise(16, 6, 6)), noise(32, 576), noise(32))

    x = noise(1, 16, 8, 8)
    model = armops.trace(function, x)
    shifted = {
        name: np.ndarray(array.shape, array.dtype, bytes(offset) + array.tobytes(), offset)
        for name, array in model.source.constants.items()
    }
    assert not any(array.flags.aligned for array in shifted.values())
    from_file = armops.Model(model.source._replace(constants=shifted))
    np.testing.assert_array_equal(from_file(x), model(x))
