"""Operands and expected results for any sum of products: a matrix product or a convolution."""

import math
from typing import NamedTuple

import numpy as np

import armops
from support import reference
from support.checks import float32, stored_as, verify
from support.sampling import Layout

KINDS = ("float32", "int32", "requantized")
_CLAMPS = {None: (-np.inf, np.inf), "relu": (0, np.inf), "relu6": (0, 6)}


class Problem(NamedTuple):
    multiply: object  # the reference: float64 x and weights to sums
    x_shape: tuple
    weight_shape: tuple
    weight_axis: int | None  # along which the weights may have several scales
    result_axis: int | None  # of the output channels
    depth: int
    biased: bool = True


class Product(NamedTuple):
    x: object
    weight: object
    bias: object
    options: dict
    expected: object
    within: float

    def verify(self, function, layer=None, layout=None, **options):
        """Check the function and, if there is one, the layer that holds the same weights."""
        arrange = (layout or Layout()).arrange
        x, expected = arrange(self.x), arrange(self.expected)
        fixed = (self.weight,) if self.bias is None else (self.weight, self.bias)
        options |= self.options
        verify(function, (x, *fixed), expected, self.within, **options)
        if layer:
            verify(layer(*fixed, **options), (x,), expected, self.within)


def draw_product(sample, kind, problem):
    return _floats(sample, problem) if kind == "float32" else _bytes(sample, kind, problem)


def _sums(sample, problem, x, weight, draw_bias):
    sums = np.asarray(problem.multiply(reference.centred(x), reference.centred(weight)))
    if not (problem.biased and sample.pick(True, True, False)):
        return sums, None
    bias = draw_bias(sums.shape[problem.result_axis])
    return sums + reference.along(bias, problem.result_axis, sums.ndim), bias


def _floats(sample, problem):
    x, weight = sample.floats(problem.x_shape), sample.floats(problem.weight_shape)
    sums, bias = _sums(sample, problem, x, weight, sample.floats)
    activation = sample.pick(None, *_CLAMPS, sample.pick(*reference.ACTIVATIONS))
    expected = float32(reference.ACTIVATIONS[activation](sums))
    within = 2e-5 * math.sqrt(problem.depth)  # of the sums' standard deviation
    return Product(x, weight, bias, {"activation": activation}, expected, within)


def _bytes(sample, kind, problem):
    x = sample.quantized(problem.x_shape)
    weight = sample.quantized(problem.weight_shape, sample.pick(problem.weight_axis, None))
    sums, bias = _sums(sample, problem, x, weight, lambda n: sample.array(n, "i2").astype("i4"))
    if kind == "int32":
        return Product(x, weight, bias, {}, sums.astype(np.int32), 0)
    scale = float32(x.scale) * float32(weight.scale)
    if weight.axis is not None:  # a transposed convolution's scales repeat for each group
        scale = np.resize(scale, sums.shape[problem.result_axis])
        scale = reference.along(scale, problem.result_axis, sums.ndim)
    activation = sample.pick(*_CLAMPS)
    real = np.asarray(reference.ACTIVATIONS[activation](sums * scale))
    output = sample.output(real, x)
    expected, options = stored_as(real, x, **output), {"activation": activation, **output}
    out_scale = float32(expected.scale)
    steps = np.clip(float32(sums) * (scale / out_scale), *float32(_CLAMPS[activation]) / out_scale)
    values = reference.saturate(steps, expected.zero_point, expected.dtype)
    expected = armops.Quantized(values, expected.scale, expected.zero_point)
    return Product(x, weight, bias, options, expected, 0)
