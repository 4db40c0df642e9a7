"""Sums of products: matrix multiplication, convolution and transposed convolution.

Their inputs are x, weights and bias, and after fusion perhaps a residual that is added before the
activation. With `zero_points`, x and the weights are 8-bit and the sums are int32.
"""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from armops import shapes
from armops.graph.activations import IDENTITY, Activation
from armops.graph.moves import broadcast, reshape
from armops.graph.quantized import as_signed
from armops.graph.tensor import (
    FLOAT,
    INT8,
    INT32,
    INT32_MAX,
    UINT8,
    Array,
    Tensor,
    constant,
    require_dtype,
)
from armops.graph.windows import check_window
from armops.quantization import Quantization
from armops.shapes import Window


class ZeroPoints(NamedTuple):
    x: int
    weight: Array  # one, or one for each output channel


class Requantization(NamedTuple):
    """rint(float32(sum) * multiplier) + zero point. A clamp is given in real units."""

    multiplier: Array  # one, or one for each output channel
    output: Quantization


class MatMul(NamedTuple):
    """(..., M, K) by (K, N), or by (..., K, N) with the same leading sizes."""

    zero_points: ZeroPoints | None = None
    activation: Activation = IDENTITY
    requantization: Requantization | None = None


class Conv(NamedTuple):
    """Weights are (Cout, Cin / groups, *kernel), for a transposed convolution too."""

    window: Window
    groups: int
    channels_last: bool
    transposed: bool
    zero_points: ZeroPoints | None = None
    activation: Activation = IDENTITY
    requantization: Requantization | None = None
    work_scale: float = 1  # the multiply-adds as the model has them, over those left to do


def channel_axis(product: Tensor) -> int:
    """The axis of the result that bias and per-channel scales run along."""
    return 1 if isinstance(product.op, Conv) and not product.op.channels_last else product.ndim - 1


def weight_channel_axis(product: Tensor) -> int:
    return 0 if isinstance(product.op, Conv) else product.inputs[1].ndim - 1


def spatial_sizes(conv: Tensor, x: Tensor) -> shapes.Shape:
    """Of a tensor that is laid out as the convolution's input is."""
    return x.shape[1:-1] if conv.op.channels_last else x.shape[2:]


def depth(product: Tensor) -> int:
    """The number of products in each sum."""
    weight = product.inputs[1]
    return prod(weight.shape[1:]) if isinstance(product.op, Conv) else weight.shape[-2]


def largest_product(zero_points: ZeroPoints) -> int:
    """A bound on |(x - its zero point) (w - its zero point)| over all int8 values."""
    x, weight = zero_points
    return max(127 - x, x + 128) * max(127 - int(weight.min()), int(weight.max()) + 128)


def bias_room(depth: int, zero_points: ZeroPoints) -> int:
    """What int32 has left for a bias, whatever the values. Negative if it cannot hold the sums."""
    return INT32_MAX - depth * largest_product(zero_points)


def largest_sums(zero_points: ZeroPoints, weight: Array) -> Array:
    """A bound on |sum of products| over all int8 x, for each channel of (channels, ...) weights."""
    zero = zero_points.weight.reshape(-1, *(1,) * (weight.ndim - 1)).astype(np.int16)
    magnitudes = np.abs(weight - zero) if zero.any() else np.abs(weight).view(np.uint8)
    totals = magnitudes.sum(tuple(range(1, weight.ndim)), np.uint32).astype(np.int64)
    return np.asarray(totals * max(127 - zero_points.x, zero_points.x + 128))


def _product(
    op: Any, x: Tensor, weight: Tensor, bias: Tensor | None, shape: shapes.Shape, channels: int
) -> Tensor:
    """Check the types, and move uint8 operands to int8."""
    operands, result = ((INT8, UINT8), INT32) if op.zero_points else ((FLOAT,), FLOAT)
    require_dtype("x", x, *operands)
    require_dtype("weight", weight, *operands)
    if bias is None:
        bias = broadcast(constant(0, result), (channels,))
    require_dtype("bias", bias, result)
    if bias.shape != (channels,):
        raise ValueError(f"bias must have shape ({channels},), got {bias.shape}")
    if op.zero_points:
        x_zero, weight_zero = int(op.zero_points.x), np.asarray(op.zero_points.weight, np.int32)
        if weight_zero.shape not in ((), (channels,)):
            raise ValueError(f"weight needs 1 or {channels} zero points, got {weight_zero.shape}")
        x_zero -= 128 * (x.dtype == UINT8)
        weight_zero = np.asarray(weight_zero - 128 * (weight.dtype == UINT8), np.int32)
        op = op._replace(zero_points=ZeroPoints(x_zero, weight_zero))
    product = Tensor(op, [as_signed(x), as_signed(weight), bias], shape, result)
    if op.zero_points and channels:
        limit = INT32_MAX // largest_product(op.zero_points)
        if depth(product) > limit:
            raise ValueError(
                f"with these zero points int32 holds a sum of at most {limit} products,"
                f" got {depth(product)}"
            )
    return product


def matmul(
    a: Tensor, b: Tensor, bias: Tensor | None = None, zero_points: ZeroPoints | None = None
) -> Tensor:
    """NumPy's matmul, plus a bias along the last axis."""
    shape = shapes.matmul_shape(a.shape, b.shape)
    a = reshape(a, (1, *a.shape)) if a.ndim == 1 else a
    b = reshape(b, (*b.shape, 1)) if b.ndim == 1 else b
    if prod(b.shape[:-2]) == 1:
        b = reshape(b, b.shape[-2:])
    else:
        leading = shapes.broadcast_shape(a.shape[:-2], b.shape[:-2])
        a, b = broadcast(a, leading + a.shape[-2:]), broadcast(b, leading + b.shape[-2:])
    channels = b.shape[-1]
    product = _product(MatMul(zero_points), a, b, bias, (*a.shape[:-1], channels), channels)
    return reshape(product, shape)


def conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    window: Window,
    groups: int = 1,
    channels_last: bool = False,
    zero_points: ZeroPoints | None = None,
    transposed: bool = False,
) -> Tensor:
    """`window` comes from `shapes.window`, or from `shapes.transposed_window` if `transposed`.

    x has a batch axis. Weights are (Cout, Cin / groups, *kernel) either way.
    """
    batch, channels = check_window(x, window, channels_last)
    channels = shapes.conv_output_channels(channels, weight.shape, groups)
    if weight.shape[2:] != window.kernel:
        raise ValueError(f"kernel size {window.kernel} contradicts weight shape {weight.shape}")
    op = Conv(window, int(groups), bool(channels_last), transposed, zero_points)
    shape = shapes.join_axes(batch, channels, window.output, channels_last)
    return _product(op, x, weight, bias, shape, channels)
