import numpy as np
import pytest
from support.checks import assert_matches, float32, verify
from support.products import KINDS, Problem, draw_product
from support.sampling import Sampler, sampled

import armops
from armops import Quantized


def verify_matmul(sample, kind, a, b):
    axis = len(b) - 1 if len(b) > 1 else None
    problem = Problem(np.matmul, a, b, axis, -1, a[-1], biased=False)
    draw_product(sample, kind, problem).verify(armops.matmul)


def verify_linear(sample, kind, x, outputs):
    problem = Problem(lambda x, weight: x @ weight.T, x, (outputs, x[-1]), 0, -1, x[-1])
    draw_product(sample, kind, problem).verify(armops.linear, armops.Linear)


@pytest.mark.parametrize("kind", KINDS)
@sampled
def test_matmul(kind, sample):
    rows, depth, columns = sample.size(50), sample.size(520), sample.size(70)
    verify_matmul(sample, kind, (rows, depth), (depth, columns))


@pytest.mark.parametrize("kind", KINDS)
@sampled
def test_matmul_of_vectors_and_batches(kind, sample):
    rows, depth, columns = sample.size(14), sample.size(40), sample.size(35)
    leading = [sample.integer(1, 3) for _ in range(sample.integer(0, 3))]
    a, b = (
        tuple(sample.pick(size, 1) for size in leading[sample.integer(0, len(leading)) :])
        for _ in range(2)
    )
    a = sample.pick((*a, rows, depth), (*a, rows, depth), (depth,))
    b = sample.pick((*b, depth, columns), (*b, depth, columns), (depth,))
    verify_matmul(sample, kind, a, b)


@pytest.mark.parametrize("kind", KINDS)
@sampled
def test_linear(kind, sample):
    leading = sample.pick((1,), (sample.size(20),), (), (2, sample.size(7)), (0,))
    verify_linear(sample, kind, (*leading, sample.size(1030)), sample.size(70))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("rows", "depth", "outputs"),
    [
        (49, 300, 83),
        (1, 1025, 333),
        pytest.param(301, 1100, 203, marks=pytest.mark.slow),
        pytest.param(5003, 17, 9, marks=pytest.mark.slow),
        pytest.param(7, 33, 5003, marks=pytest.mark.slow),
        pytest.param(13, 9001, 21, marks=pytest.mark.slow),
    ],
)
def test_products_that_threads_share(kind, rows, depth, outputs):
    sample = Sampler()
    verify_matmul(sample, kind, (rows, depth), (depth, outputs))
    verify_linear(sample, kind, (rows, depth), outputs)


@pytest.mark.parametrize(("dtype", "result"), [(np.float32, np.float32), (np.int8, np.int32)])
@pytest.mark.parametrize(
    ("a", "b"), [((0, 3), (3, 4)), ((2, 0), (0, 4)), ((2, 3), (3, 0)), ((0, 2, 3), (0, 3, 4))]
)
def test_empty_operands(a, b, dtype, result):
    a, b = np.ones(a, dtype), np.ones(b, dtype)
    verify(armops.matmul, (a, b), (a @ b).astype(result))


@pytest.mark.parametrize("depth", [1, 2, 15, 16, 17, 64, 1000])
@pytest.mark.parametrize("rows", [1, 7])
def test_products_of_minus_128_do_not_overflow(rows, depth):
    a, b = np.full((rows, depth), -128, np.int8), np.full((depth, 17), -128, np.int8)
    expected = np.full((rows, 17), 16384 * depth, np.int32)
    verify(armops.matmul, (a, b), expected)
    verify(armops.Linear(b.T), (a,), expected)


@pytest.mark.parametrize("where", [(0, 0), (8, 20), (16, 32)])
def test_one_pair_of_minus_128_among_the_weights(where):
    row, column = where
    x, weight = np.full((3, 41), -128, np.int8), np.full((17, 41), -127, np.int8)
    weight[row, [column, column + 1, column + 8]] = -128
    expected = x.astype(np.int32) @ weight.T
    verify(armops.linear, (x, weight), expected)
    verify(armops.Linear(weight), (x,), expected)


def test_the_longest_uint8_sum_is_exact_and_one_more_is_refused():
    a = np.full((1, 33_026), 255, np.uint8)
    verify(armops.matmul, (a[:, 1:], a[:, 1:].T), np.array([[33_025 * 255**2]], np.int32))
    with pytest.raises(ValueError, match="33025"):
        armops.matmul(a, a.T)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_bias_that_could_overflow_the_sums_is_refused(sign):
    x, weight = np.int8([-128]), np.int8([[-128], [127]])
    bias = np.full(2, sign * (2**31 - 1 - 128 * 128), np.int32)
    verify(armops.linear, (x, weight, bias), bias + np.int32([128 * 128, -128 * 127]))
    with pytest.raises(ValueError, match="bias must be within"):
        armops.linear(x, weight, bias + sign)
    with pytest.raises(ValueError, match="bias must be within"):
        armops.Linear(weight, bias + sign)


def test_zero_points_expand_into_row_and_column_sums(backend):
    sample = Sampler()
    a, b = sample.array((5, 37), np.uint8), sample.array((37, 9), np.uint8)
    expected = armops.matmul(a, b) + 37 * 3 * 200
    expected -= 3 * armops.column_sums(b) + 200 * armops.row_sums(a)[:, None]
    assert_matches(armops.matmul(Quantized(a, 1, 3), Quantized(b, 1, 200)), expected)


def verify_requantized(sums, multiplier, expected, zero_point=0):
    """The sums come from the bias, in every lane of a tile."""
    bias, expected = np.tile(np.int32(sums), 5), np.tile(np.int8(expected), (7, 5))
    x = Quantized(np.zeros((7, 3), np.int8), multiplier)
    weight = np.ones((len(bias), 3), np.int8)
    options = {"out_scale": 1, "out_zero_point": zero_point}
    expected = Quantized(expected, 1, zero_point)
    verify(armops.linear, (x, weight, bias), expected, **options)
    verify(armops.Linear(weight, bias, **options), (x,), expected)


def test_requantization_rounds_ties_to_even():
    verify_requantized([1, 2, 5, 6, 10, -2, -6, -10], 1 / 4, [0, 0, 1, 2, 2, 0, -2, -2])


def test_the_zero_point_is_added_after_rounding():
    verify_requantized([2, 6, 10, -2], 1 / 4, [1, 3, 3, 1], zero_point=1)


@pytest.mark.parametrize("multiplier", [200, 1e10, 1e30, 3e38])
def test_huge_multipliers_saturate(multiplier):
    verify_requantized([0, 1, -1, 2**30, -(2**30)], multiplier, [5, 127, -128, 127, -128], 5)


def test_sums_are_rounded_to_float32_before_scaling():
    verify_requantized([5 * 2**24 + 1, 2**31 - 50_000, 2**23], 2.0**-25, [2, 64, 0])


@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("activation", [None, "relu"])
def test_a_special_value_reaches_only_its_own_row(special, activation):
    x, weight = np.ones((7, 19), np.float32), np.ones((21, 19), np.float32)
    x[3, 18] = special
    expected = float32(np.repeat(x.sum(1, keepdims=True), 21, 1))
    expected = np.maximum(expected, 0) if activation else expected
    verify(armops.linear, (x, weight), expected, activation=activation)
