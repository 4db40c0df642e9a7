"""Quantized operators, spelt as dequantize, the float operator, quantize, for passes to fuse."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from armops import _arguments as check
from armops import graph
from armops.formats.common.elementwise import cast, function_of, where
from armops.formats.common.indexing import gather
from armops.formats.onnx.dtypes import DTYPES
from armops.formats.onnx.operators import layers
from armops.formats.onnx.signatures import Ints, Table
from armops.graph import Tensor
from armops.graph.tensor import FLOAT, INT8, INT32, UINT8, require_dtype
from armops.quantization import Quantization

operator = Table()


class _Grid(NamedTuple):
    """A node's scale and zero point, which apply along `axis` in blocks if `block` is not 0."""

    scale: Tensor
    zero: Tensor | None
    axis: int
    block: int

    def for_kernels(self, x: Tensor, dtype: np.dtype[Any]) -> Quantization | None:
        """None unless the parameters are of the usual kind: constant, positive, on one axis."""
        scale, zero = self.scale, self.zero
        if self.block or not scale.is_constant or (zero and not zero.is_constant):
            return None
        if (scale.ndim > 1 and scale.size > 1) or not scale.size or not scale.value.min() > 0:
            return None
        zeros = zero.value if zero else 0
        per_axis = scale.size > 1 or (zero and zero.size > 1)
        return Quantization.of(dtype, scale.value, zeros, self.axis if per_axis else None, x.shape)

    def spread(self, parameter: Tensor, x: Tensor) -> Tensor:
        """A parameter with a value for each item of x."""
        if parameter.size == 1:
            return graph.reshape(parameter, ())
        axis = check.axis("axis", self.axis, x.ndim)
        if self.block:
            count = -(-x.shape[axis] // check.integer("block_size", self.block, 1))
            if parameter.shape != (*x.shape[:axis], count, *x.shape[axis + 1 :]):
                raise ValueError(f"shape {parameter.shape} does not give blocks of shape {x.shape}")
            sizes = [graph.constant(x.shape[axis]), graph.constant(self.block)]
            return gather(
                parameter, graph.host("Blocks", _blocks, sizes, (x.shape[axis],), np.int64), axis
            )
        if parameter.ndim == 1:
            parameter = graph.reshape(parameter, (-1,) + (1,) * (x.ndim - 1 - axis))
        return graph.broadcast(parameter, x.shape)


def _blocks(length: graph.Array, block: graph.Array) -> graph.Array:
    return np.asarray(np.arange(int(length)) // block)


@operator("DequantizeLinear", "com.microsoft.DequantizeLinear")
def dequantize(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: Literal[0, 1, 10] = 0,  # float16 is computed as float32
) -> Tensor:
    require_dtype("x", x, INT8, UINT8, np.int16, np.uint16, INT32)
    if zero:
        require_dtype("the zero point", zero, x.dtype)
    grid = _Grid(scale, zero, axis, block_size)
    if x.dtype in (INT8, UINT8, INT32) and (quantization := grid.for_kernels(x, x.dtype)):
        return graph.dequantize(x, quantization)
    steps = cast(x, FLOAT)
    if zero:
        steps = graph.subtract(steps, grid.spread(cast(zero, FLOAT), x))
    return graph.multiply(steps, grid.spread(scale, x))


@operator("QuantizeLinear", "com.microsoft.QuantizeLinear")
def quantize(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: Literal[0, 2, 3, 4, 5] = 0,
    precision: Literal[0, 1] = 0,
    saturate: bool = True,  # concerns only 8-bit floats
) -> Tensor:
    dtype = DTYPES[output_dtype] if output_dtype else zero.dtype if zero else UINT8
    if zero:
        require_dtype("the zero point", zero, dtype)
    x, grid = cast(x, FLOAT), _Grid(cast(scale, FLOAT), zero, axis, block_size)
    if dtype in (INT8, UINT8) and (quantization := grid.for_kernels(x, dtype)):
        return graph.quantize(x, quantization)
    steps = function_of("round", graph.divide(x, grid.spread(grid.scale, x)))
    if zero:
        steps = graph.add(steps, grid.spread(cast(zero, FLOAT), x))
    if dtype in (INT8, UINT8):
        return graph.quantize(steps, Quantization.of(dtype, 1.0))
    if dtype not in (np.int16, np.uint16):
        raise TypeError(f"can quantize to integers of 8 or 16 bits, got {dtype}")
    return cast(function_of("clamp", steps, np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)


def _stored_like(like: Tensor, real: Tensor, scale: Tensor, zero: Tensor | None) -> Tensor:
    return quantize(real, scale, zero or graph.constant(0, like.dtype))


def _real_bias(bias: Tensor | None, x_scale: Tensor, weight_scale: Tensor) -> Tensor | None:
    if bias is None:
        return None
    return dequantize(bias, graph.multiply(x_scale, weight_scale), axis=-1)


@operator("QLinearConv", attributes_of=[layers.conv_window])
def conv(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    weight: Tensor,
    weight_scale: Tensor,
    weight_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
    bias: Tensor | None = None,
    *,
    group: int = 1,
    **walk: Any,
) -> Tensor:
    operands = dequantize(x, x_scale, x_zero), dequantize(weight, weight_scale, weight_zero, axis=0)
    real = layers.conv(*operands, _real_bias(bias, x_scale, weight_scale), group=group, **walk)
    return quantize(real, scale, zero)


@operator("QLinearMatMul")
def matmul(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
) -> Tensor:
    operands = dequantize(a, a_scale, a_zero, axis=-2), dequantize(b, b_scale, b_zero, axis=-1)
    return quantize(graph.matmul(*operands), scale, zero, axis=-2)


@operator("com.microsoft.QGemm")
def gemm(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    c: Tensor | None = None,
    scale: Tensor | None = None,
    zero: Tensor | None = None,
    *,
    alpha: float = 1.0,
    transA: bool = False,
    transB: bool = False,
) -> Tensor:
    b_scale = b_scale if alpha == 1 else graph.multiply(b_scale, alpha)  # C is scaled by it too
    operands = dequantize(a, a_scale, a_zero), dequantize(b, b_scale, b_zero, axis=int(not transB))
    real = layers.gemm(*operands, _real_bias(c, a_scale, b_scale), transA=transA, transB=transB)
    return _stored_like(a, real, scale, zero) if scale else real


def _binary(
    kind: str,
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor | None,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor | None,
    scale: Tensor,
    zero: Tensor | None = None,
) -> Tensor:
    real = graph.binary(kind, dequantize(a, a_scale, a_zero), dequantize(b, b_scale, b_zero))
    return _stored_like(a, real, scale, zero)


operator("com.microsoft.QLinearAdd")(partial(_binary, "add"))
operator("com.microsoft.QLinearMul")(partial(_binary, "multiply"))


def _unary(
    function: Callable[..., Tensor],
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None,
    scale: Tensor,
    zero: Tensor | None = None,
    **attributes: Any,
) -> Tensor:
    return _stored_like(x, function(dequantize(x, x_scale, x_zero), **attributes), scale, zero)


def _quantized_form(name: str, *also: Callable[..., Any]) -> Callable[[Callable[..., Tensor]], Any]:
    """Decorates the float function behind an operator of one quantized input."""

    def register(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        operator(f"com.microsoft.{name}", attributes_of=[function, *also])(
            partial(_unary, function)
        )
        return function

    return register


@_quantized_form("QLinearSigmoid")
def sigmoid(x: Tensor) -> Tensor:
    return function_of("sigmoid", x)


@_quantized_form("QLinearLeakyRelu")
def leaky_relu(x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return function_of("leaky_relu", x, alpha)


@_quantized_form("QLinearSoftmax")
def softmax(x: Tensor, *, opset: int, axis: int = -1) -> Tensor:
    return graph.softmax(x, axis) if opset >= 13 else layers.flat_softmax(x, axis=axis)


@_quantized_form("QLinearReduceMean")
def reduce_mean(x: Tensor, *, axes: Ints, keepdims: bool) -> Tensor:
    return graph.reduce("mean", x, axes or range(x.ndim), keepdims)


@_quantized_form("QLinearGlobalAveragePool")
def global_average_pool(x: Tensor, *, channels_last: bool = False) -> Tensor:
    if channels_last:
        return graph.move_axis(layers.global_average_pool(graph.move_axis(x, -1, 1)), 1, -1)
    return layers.global_average_pool(x)


@_quantized_form("QLinearAveragePool", layers.average_pool, layers.pool_window)
def average_pool(x: Tensor, *, channels_last: bool = False, **pool: Any) -> Tensor:
    if channels_last:
        return graph.move_axis(layers.average_pool(graph.move_axis(x, -1, 1), **pool), 1, -1)
    return layers.average_pool(x, **pool)


@operator("com.microsoft.QLinearConcat")
def concat(scale: Tensor, zero: Tensor, *triples: Tensor, axis: int) -> Tensor:
    if len(triples) % 3:
        raise ValueError("each part must come with a scale and a zero point")
    parts = [dequantize(*triples[start : start + 3]) for start in range(0, len(triples), 3)]
    return quantize(graph.concat(parts, axis), scale, zero)


@operator("com.microsoft.QLinearWhere")
def choose(
    condition: Tensor,
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
) -> Tensor:
    real = where(condition, dequantize(a, a_scale, a_zero), dequantize(b, b_scale, b_zero))
    return quantize(real, scale, zero)
