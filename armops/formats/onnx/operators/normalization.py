"""Normalizations, and the relatives of softmax."""

from math import prod
from typing import Literal

from armops import _arguments as check
from armops import graph, shapes
from armops.formats.common import normalization
from armops.formats.common.elementwise import absolute, function_of, square
from armops.formats.common.normalization import scale_and_shift, standardize
from armops.formats.onnx.operators.layers import over_trailing_axes
from armops.formats.onnx.operators.operands import require_rank
from armops.formats.onnx.signatures import Ints, Table
from armops.graph import Tensor

operator = Table()

_SMALLEST_NORM = 2.0**-126  # the least normal float32: a vector of zeros stays zeros


def _per_channel(parameter: Tensor, x: Tensor) -> Tensor:
    """An input of one axis has one channel."""
    return graph.reshape(parameter, x.shape[1:2] + (1,) * (x.ndim - 2))


def _trailing_axes(x: Tensor, first: int) -> range:
    return range(check.axis("axis", first, x.ndim), x.ndim)


@operator("BatchNormalization")
def batch_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,  # concerns only training
    spatial: Literal[1] = 1,
    training_mode: Literal[0] = 0,
) -> Tensor:
    factor = graph.divide(scale, function_of("sqrt", graph.add(variance, epsilon)))
    shift = graph.subtract(bias, graph.multiply(mean, factor))
    return scale_and_shift(x, _per_channel(factor, x), _per_channel(shift, x))


@operator("InstanceNormalization")
def instance_normalization(
    x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5
) -> Tensor:
    require_rank("the input", x, 3)
    standard, _, _ = standardize(x, range(2, x.ndim), epsilon)
    return scale_and_shift(standard, _per_channel(scale, x), _per_channel(bias, x))


def _grouped(x: Tensor, groups: int) -> Tensor:
    require_rank("the input", x, 2)
    if x.shape[1] % check.integer("num_groups", groups, 1):
        raise ValueError(f"num_groups must divide the {x.shape[1]} channels, got {groups}")
    return graph.reshape(x, (x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]))


@operator("GroupNormalization")
def group_normalization_scaled_by_group(
    x: Tensor, scale: Tensor, bias: Tensor, *, num_groups: int, epsilon: float = 1e-5
) -> Tensor:
    normal = instance_normalization(_grouped(x, num_groups), scale, bias, epsilon=epsilon)
    return graph.reshape(normal, x.shape)


@operator("GroupNormalization", since=21)
def group_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: Literal[1] = 1,
) -> Tensor:
    standard, _, _ = standardize(_grouped(x, num_groups), range(2, x.ndim + 1), epsilon)
    standard = graph.reshape(standard, x.shape)
    return scale_and_shift(standard, _per_channel(scale, x), _per_channel(bias, x))


@operator("LayerNormalization", outputs=3)
def layer_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: Literal[1] = 1,
) -> list[Tensor]:
    standard, *statistics = standardize(x, _trailing_axes(x, axis), epsilon)
    return [scale_and_shift(standard, scale, bias), *statistics]


@operator("RMSNormalization")
def rms_normalization(
    x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: Literal[1] = 1
) -> Tensor:
    factor = normalization.inverse_rms(x, _trailing_axes(x, axis), epsilon)
    return graph.multiply(graph.multiply(x, factor), scale)


@operator("MeanVarianceNormalization")
def mean_variance_normalization(
    x: Tensor, *, axes: Ints = (0, 2, 3), epsilon: float = 1e-9
) -> Tensor:
    axes = axes or tuple(range(x.ndim))
    centred = graph.subtract(x, graph.reduce("mean", x, axes))
    deviation = function_of("sqrt", graph.reduce("mean", square(centred), axes))
    return graph.divide(centred, graph.add(deviation, epsilon))


@operator("LpNormalization")
def lp_normalization(x: Tensor, *, axis: int = -1, p: Literal[1, 2] = 2) -> Tensor:
    if p == 2:
        return normalization.l2_normalize(x, [axis], _SMALLEST_NORM)
    norm = graph.reduce("sum", absolute(x), [axis])
    return graph.divide(x, graph.activate(norm, graph.clamp(_SMALLEST_NORM)))


@operator("LRN")
def local_response_normalization(
    x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Tensor:
    require_rank("the input", x, 2)
    if min(alpha, bias) < 0:
        raise ValueError(f"alpha and bias must not be negative, got {alpha} and {bias}")
    # The channels become the rows of a one-channel picture, for a pool to average.
    rows = graph.reshape(square(x), (x.shape[0], 1, x.shape[1], prod(x.shape[2:])))
    window = shapes.window(rows.shape[2:], (size, 1), padding="same_upper")
    mean = graph.reshape(graph.average_pool(rows, window, count_include_pad=True), x.shape)
    logarithm = function_of("log", graph.add(graph.multiply(mean, alpha), bias))
    return graph.multiply(x, function_of("exp", graph.multiply(logarithm, -beta)))


@operator("LogSoftmax")
def flat_log_softmax(x: Tensor, *, axis: int = 1) -> Tensor:
    return over_trailing_axes(normalization.log_softmax, x, axis)


@operator("LogSoftmax", since=13)
def log_softmax(x: Tensor, *, axis: int = -1) -> Tensor:
    return normalization.log_softmax(x, axis)
