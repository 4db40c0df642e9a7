import pickle

import numpy as np
import pytest
from support import reference
from support.checks import assert_matches, float32, verify
from support.sampling import BYTE_TYPES, Sampler, sampled

import armops
from armops import Quantized


def draw_quantized(sample):
    shape = sample.shape(sample.integer(0, 4), 12_000)
    return sample.quantized(shape, sample.pick(None, *range(-len(shape), len(shape))))


@sampled
def test_quantize(sample):
    like = draw_quantized(sample)
    rank = len(like.shape)
    scale, zero_point = (reference.along(p, like.axis, rank) for p in (like.scale, like.zero_point))
    halves = np.rint(sample.floats(like.shape) * 200) / 2  # ties, give or take a rounding
    x = float32(halves * scale)
    values = reference.saturate(x / float32(scale), zero_point, like.dtype)
    parameters = like.scale, like.zero_point, like.axis
    verify(armops.quantize, (x, *parameters), Quantized(values, *parameters), dtype=like.dtype)


@sampled
def test_dequantize(sample):
    q = draw_quantized(sample)
    expected = float32(reference.real(q))
    verify(armops.dequantize, (q,), expected)
    assert_matches(q.dequantize(), expected)


def test_ties_round_to_even_in_every_lane():
    x, expected = float32([0.5, 1.5, 2.5, -1.7, -0.5] * 9), np.int8([0, 2, 2, -2, 0] * 9)
    verify(armops.quantize, (x, 1), Quantized(expected, 1))


@pytest.mark.parametrize("scale", [0.1, 0.3, 1 / 255, 7.0])
def test_quantizing_is_a_true_division(scale):
    ties = float32(np.arange(-128, 127) + 0.5) * np.float32(scale)
    x = np.concatenate([ties, np.nextafter(ties, ties + 1), np.nextafter(ties, ties - 1)])
    expected = reference.saturate(x / np.float32(scale), 0, np.int8)
    verify(armops.quantize, (x, scale), Quantized(expected, scale))


@pytest.mark.parametrize("dtype", BYTE_TYPES)
def test_special_values_saturate_and_nan_is_the_zero_point(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = float32([np.inf, -np.inf, 3e38, -3e38, 3e9, -3e9, np.nan] * 5)
    expected = Quantized(np.array([high, low, high, low, high, low, 9] * 5, dtype), 0.5, 9)
    verify(armops.quantize, (x, 0.5, 9), expected, dtype=dtype)


def test_a_quantized_array_can_be_given_new_parameters():
    q = Quantized(np.uint8([0, 100, 255]), 0.5, 100)
    verify(armops.quantize, (q, 1, 3), Quantized(np.int8([-47, 3, 81]), 1, 3))


def test_parameters_cannot_be_changed_from_outside():
    scale = float32([1, 2])
    q = Quantized(np.int8([3, 3]), scale, axis=0)
    scale[:] = q.scale[:] = 100
    assert_matches(q.dequantize(), float32([3, 6]))


@pytest.mark.parametrize("axis", [None, 1])
def test_quantized_pickles(axis):
    q = Sampler().quantized((2, 3), axis)
    assert_matches(pickle.loads(pickle.dumps(q)), q)
