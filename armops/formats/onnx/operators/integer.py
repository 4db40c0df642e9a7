"""Dynamic quantization: products of integers whose scale and zero point come from each run."""

from typing import Any

import numpy as np

from armops import graph, shapes
from armops.formats.common.elementwise import cast, in_numpy
from armops.formats.onnx.operators import layers
from armops.formats.onnx.operators.layout import pad_with
from armops.formats.onnx.operators.operands import require_rank
from armops.formats.onnx.operators.quantized import quantize
from armops.formats.onnx.signatures import Table
from armops.graph import Array, Tensor, ZeroPoints
from armops.graph.tensor import FLOAT, INT8, INT32, UINT8, require_dtype

operator = Table()


def _scale(low: Array, high: Array) -> Array:
    span = np.maximum(high, 0, dtype=FLOAT) - np.minimum(low, 0, dtype=FLOAT)
    return np.asarray(span / np.float32(255) if span else 1)


def _zero_point(low: Array, scale: Array) -> Array:
    return np.asarray(np.clip(np.rint(-low / scale), 0, 255))


@operator("DynamicQuantizeLinear", outputs=3)
def dynamic_quantize(x: Tensor) -> list[Tensor]:
    require_dtype("x", x, FLOAT)
    sample = x if x.size else graph.constant(0, FLOAT)
    low, high = (graph.reduce(kind, sample, range(sample.ndim), False) for kind in ("min", "max"))
    scale = graph.host("DynamicScale", _scale, [low, high], (), FLOAT)
    zero = graph.host("DynamicZeroPoint", _zero_point, [low, scale], (), UINT8)
    return [quantize(x, scale, zero), scale, zero]


def _zero_of(x: Tensor, zero: Tensor | None) -> Tensor:
    require_dtype("an operand", x, INT8, UINT8)
    if zero is None:
        return graph.constant(0, x.dtype)
    require_dtype("its zero point", zero, x.dtype)
    return graph.reshape(zero, ()) if zero.size == 1 else zero


def _middle(x: Tensor) -> int:
    """The zero point that the kernels are given in place of one that they cannot know."""
    return 128 if x.dtype == UINT8 else 0


def _centred_sums(x: Tensor, zero: Tensor, axis: int) -> Tensor:
    total = graph.reduce("sum", x, [axis])
    return graph.subtract(total, graph.multiply(cast(zero, INT32), x.shape[axis]))


def _shortfall(middle: Array, zero: Array, sums: Array) -> Array:
    return np.asarray((middle - zero.astype(INT32)) * sums)


def _correction(zero: Tensor, sums: Tensor) -> Tensor:
    """What a product taken at the `_middle` zero point lacks of that at `zero`.

    `sums` are those of the other operand, less its own zero point.
    """
    inputs = [graph.constant(_middle(zero), INT32), zero, sums]
    return in_numpy("ZeroPointCorrection", _shortfall, *inputs)


@operator("MatMulInteger")
def matmul_integer(
    a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None
) -> Tensor:
    shape = shapes.matmul_shape(a.shape, b.shape)
    a = graph.reshape(a, (1, a.size)) if a.ndim == 1 else a
    b = graph.reshape(b, (b.size, 1)) if b.ndim == 1 else b
    a_zero, b_zero = _zero_of(a, a_zero), _zero_of(b, b_zero)
    if a_zero.ndim == 1:  # one for each row
        a_zero = graph.reshape(a_zero, (-1, 1))
    a_given = a_zero if a_zero.is_constant and not a_zero.ndim else graph.constant(_middle(a))
    b_given = b_zero if b_zero.is_constant and b_zero.ndim <= 1 else graph.constant(_middle(b))
    corrections = []
    if a_given is not a_zero:
        corrections.append(_correction(a_zero, _centred_sums(b, b_given, -2)))
    if b_given is not b_zero:
        corrections.append(_correction(b_zero, _centred_sums(a, a_zero, -1)))
    bias = None  # the kernel adds it for free
    if corrections and corrections[0].shape == (1, b.shape[-1]):
        bias = graph.reshape(corrections.pop(0), b.shape[-1:])
    product = graph.matmul(a, b, bias, ZeroPoints(int(a_given.value), b_given.value))
    for correction in corrections:
        product = graph.add(product, graph.broadcast(correction, product.shape))
    return graph.reshape(product, shape)


@operator("ConvInteger", attributes_of=[layers.conv_window])
def conv_integer(
    x: Tensor,
    weight: Tensor,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
    *,
    group: int = 1,
    **walk: Any,
) -> Tensor:
    window = layers.conv_window(x, weight, **walk)
    x_zero, weight_zero = _zero_of(x, x_zero), _zero_of(weight, weight_zero)
    require_rank("the input's zero point", x_zero, 0, 0)
    if x_zero.is_constant:
        zeros = ZeroPoints(int(x_zero.value), weight_zero.value)
        return graph.conv(x, weight, None, window, group, zero_points=zeros)
    # The padding must hold the true zero point, so that one correction suits every position.
    padded = pad_with(x, [(0, 0), (0, 0), *window.pads], x_zero)
    inside = window._replace(pads=((0, 0),) * len(window.pads))
    zeros = ZeroPoints(_middle(x), weight_zero.value)
    filters = graph.reshape(weight, (weight.shape[0], -1))
    sums = _centred_sums(filters, graph.reshape(weight_zero, (-1, 1)), 1)
    bias = graph.reshape(_correction(x_zero, sums), (-1,))
    return graph.conv(padded, weight, bias, inside, group, zero_points=zeros)


@operator("com.microsoft.MatMulIntegerToFloat")
def matmul_integer_to_float(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Tensor | None = None,
    b_zero: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    sums = cast(matmul_integer(a, b, a_zero, b_zero), FLOAT)
    real = graph.multiply(sums, graph.multiply(a_scale, b_scale))
    return graph.add(real, bias) if bias else real


@operator("com.microsoft.DynamicQuantizeMatMul")
def dynamic_quantize_matmul(
    a: Tensor, b: Tensor, b_scale: Tensor, b_zero: Tensor | None = None, bias: Tensor | None = None
) -> Tensor:
    stored, a_scale, a_zero = dynamic_quantize(a)
    return matmul_integer_to_float(stored, b, a_scale, b_scale, a_zero, b_zero, bias)
