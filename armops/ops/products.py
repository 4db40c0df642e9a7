"""Matrix products and convolutions, in float32 and 8 bits."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from armops import graph, shapes
from armops.graph import Array, Tensor, ZeroPoints
from armops.graph.moves import Reshape
from armops.graph.products import bias_room, depth
from armops.graph.tensor import FLOAT, INT8, INT32, UINT8, require_dtype
from armops.ops.calling import Out, Value, call, published
from armops.ops.operands import (
    Operand,
    Output,
    named_activation,
    requested,
    store,
    with_batch,
    without_batch,
)
from armops.quantization import Quantization
from armops.shapes import Padding, Sizes

_RESULTS = """

    Float32 gives float32. 8-bit operands (Quantized or plain, with an int32 bias) give the int32
    sums or, with `out_scale`, a Quantized result.
    """


def _required(name: str, operand: Operand | None) -> Operand:
    if operand is None:
        raise TypeError(f"{name} must be an array, got None")
    return operand


def _checked_bias(room: int, bias: Array) -> Array:
    if (largest := max(-int(bias.min()), int(bias.max()))) > room:
        raise ValueError(
            f"bias must be within {room} of 0 for int32 to hold the sums, got {largest}"
        )
    return bias


def _bounded(bias: Tensor, sums: Tensor) -> Tensor:
    """The bias, refused now or at each run if adding it to the sums could overflow."""
    product = sums.inputs[0] if isinstance(sums.op, Reshape) else sums
    room = bias_room(depth(product), product.op.zero_points)
    if bias.is_constant:
        _checked_bias(room, bias.value)
        return bias
    return graph.host("bias check", partial(_checked_bias, room), [bias], bias.shape, INT32)


def _product(
    multiply: Callable[[Tensor | None, ZeroPoints | None], Tensor],
    x: Operand,
    weight: Operand,
    bias: Operand | None,
    axes: tuple[int | None, int],
    activation: str | None,
    output: Output,
    names: tuple[str, str] = ("x", "weight"),
) -> Operand:
    """`axes` are those of the output channels, in the weights and in the result."""
    x, weight = x.at_unit_scale(), weight.at_unit_scale()
    require_dtype(names[0], x.tensor, FLOAT, INT8, UINT8)
    require_dtype(names[1], weight.tensor, *((INT8, UINT8) if x.quantization else (FLOAT,)))
    function = named_activation(activation, x.quantization is not None)
    bias_tensor = None if bias is None else bias.tensor
    x_parameters, weight_parameters = x.per_tensor(names[0]), weight.quantization
    if x_parameters is None or weight_parameters is None:
        return store(output, graph.activate(multiply(bias_tensor, None), function), x)
    if weight_parameters.axis not in (None, axes[0]):
        raise ValueError(
            f"{names[1]} may have a scale for each output channel (axis {axes[0]}), got one for"
            f" each index of axis {weight_parameters.axis}"
        )
    zero_points = ZeroPoints(int(x_parameters.zero_point), weight_parameters.zero_point)
    sums = multiply(bias_tensor, zero_points)
    if bias_tensor is not None and sums.size:
        sums = multiply(_bounded(bias_tensor, sums), zero_points)
    if requested(output, x) is None:
        if activation is not None:
            raise ValueError(f"activation {activation!r} needs an out_scale for 8-bit operands")
        return Operand(sums)
    with np.errstate(over="ignore", under="ignore"):
        scale = np.asarray(x_parameters.scale * weight_parameters.scale)
    axis = axes[1] % sums.ndim if scale.ndim else None
    real = graph.dequantize(sums, Quantization(INT32, scale, np.zeros_like(scale, INT32), axis))
    return store(output, graph.activate(real, function), x)


def _matmul(a: Operand, b: Operand | None, activation: str | None, output: Output) -> Operand:
    right = _required("b", b)

    def multiply(bias: Tensor | None, zero_points: ZeroPoints | None) -> Tensor:
        return graph.matmul(a.tensor, right.tensor, bias, zero_points)

    columns = right.tensor.ndim - 1 or None
    return _product(multiply, a, right, None, (columns, -1), activation, output, ("a", "b"))


def matmul(
    a: Value,
    b: Value,
    *,
    activation: str | None = None,
    out_scale: float | None = None,
    out_zero_point: int = 0,
    out_dtype: DTypeLike | None = None,
    out: Out = None,
) -> Any:
    return call(_matmul, (a, b), (activation, (out_scale, out_zero_point, out_dtype)), out)


matmul.__doc__ = "`a @ b`, with NumPy's rules for vectors and leading axes." + _RESULTS


def define_linear(
    x: Operand, weight: Operand | None, bias: Operand | None, activation: str | None, output: Output
) -> Operand:
    matrix = _required("weight", weight)
    if matrix.tensor.ndim != 2 or x.tensor.shape[-1:] != matrix.tensor.shape[1:]:
        raise ValueError(
            f"weight must be (outputs, inputs) for x of shape (..., inputs), got weight"
            f" {matrix.tensor.shape} and x {x.tensor.shape}"
        )

    def multiply(bias: Tensor | None, zero_points: ZeroPoints | None) -> Tensor:
        return graph.matmul(x.tensor, graph.transpose(matrix.tensor, (1, 0)), bias, zero_points)

    return _product(multiply, x, matrix, bias, (0, -1), activation, output)


def linear(
    x: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    activation: str | None = None,
    out_scale: float | None = None,
    out_zero_point: int = 0,
    out_dtype: DTypeLike | None = None,
    out: Out = None,
) -> Any:
    options = activation, (out_scale, out_zero_point, out_dtype)
    return call(define_linear, (x, weight, bias), options, out)


linear.__doc__ = "`x @ weight.T + bias`, with weight (outputs, inputs)." + _RESULTS


def _kernel(weight: Operand, rank: int) -> shapes.Shape:
    if weight.tensor.ndim != rank + 2:
        raise ValueError(f"weight must have {rank + 2} axes, got shape {weight.tensor.shape}")
    return weight.tensor.shape[2:]


def define_conv(
    x: Operand,
    weight: Operand | None,
    bias: Operand | None,
    rank: int,
    stride: Sizes,
    padding: Padding,
    dilation: Sizes,
    groups: int,
    ceil_mode: bool,
    channels_last: bool,
    activation: str | None,
    output: Output,
) -> Operand:
    filters = _required("weight", weight)
    _, _, sizes = shapes.split_axes(x.tensor.shape, rank, channels_last)
    window = shapes.window(sizes, _kernel(filters, rank), stride, padding, dilation, ceil_mode)
    batch = with_batch(x, rank)

    def multiply(bias: Tensor | None, zero_points: ZeroPoints | None) -> Tensor:
        tensors = batch.tensor, filters.tensor, bias
        return graph.conv(*tensors, window, groups, channels_last, zero_points)

    axes = 0, -1 if channels_last else 1
    return without_batch(_product(multiply, x, filters, bias, axes, activation, output), x, rank)


def _depthwise(
    x: Operand,
    weight: Operand | None,
    bias: Operand | None,
    rank: int,
    walk: tuple[Sizes, Padding, Sizes],
    ceil_mode: bool,
    channels_last: bool,
    activation: str | None,
    output: Output,
) -> Operand:
    filters = _required("weight", weight)
    _, channels, _ = shapes.split_axes(x.tensor.shape, rank, channels_last)
    shape = shapes.depthwise_weight_shape(filters.tensor.shape, channels, rank)
    filters = filters._replace(tensor=graph.reshape(filters.tensor, shape))
    options = *walk, channels, ceil_mode, channels_last, activation, output
    return define_conv(x, filters, bias, rank, *options)


def define_conv_transpose(
    x: Operand,
    weight: Operand | None,
    bias: Operand | None,
    rank: int,
    stride: Sizes,
    padding: Padding,
    output_padding: Sizes,
    groups: int,
    dilation: Sizes,
    channels_last: bool,
    activation: str | None,
    output: Output,
) -> Operand:
    filters = _required("weight", weight)
    kernel = _kernel(filters, rank)
    _, channels, sizes = shapes.split_axes(x.tensor.shape, rank, channels_last)
    shapes.conv_transpose_output_channels(channels, filters.tensor.shape, groups)
    window = shapes.transposed_window(sizes, kernel, stride, padding, output_padding, dilation)
    filters = filters._replace(quantization=_for_each_output(filters, groups))
    batch = with_batch(x, rank)

    def multiply(bias: Tensor | None, zero_points: ZeroPoints | None) -> Tensor:
        tensors = batch.tensor, graph.outputs_first(filters.tensor, groups), bias
        return graph.conv(*tensors, window, groups, channels_last, zero_points, transposed=True)

    axes = 1, -1 if channels_last else 1
    return without_batch(_product(multiply, x, filters, bias, axes, activation, output), x, rank)


def _for_each_output(weight: Operand, groups: int) -> Quantization | None:
    """Spread the scales of (Cin, Cout / groups, *kernel) weights over the groups."""
    quantization = weight.quantization
    if quantization is None:
        return None
    inputs, outputs = weight.tensor.shape[:2]
    scale, zero_point = quantization.scale, quantization.zero_point
    if quantization.axis == 1:
        return Quantization(
            quantization.dtype, np.tile(scale, groups), np.tile(zero_point, groups), 1
        )
    if quantization.axis == 0 and inputs == groups:  # depthwise: an input channel is a group
        return Quantization(
            quantization.dtype, scale.repeat(outputs), zero_point.repeat(outputs), 1
        )
    return quantization


def _make_conv(rank: int) -> Callable[..., Any]:
    def conv(
        x: Value,
        weight: Value,
        bias: Value | None = None,
        stride: Sizes = 1,
        padding: Padding = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        *,
        activation: str | None = None,
        ceil_mode: bool = False,
        channels_last: bool = False,
        out_scale: float | None = None,
        out_zero_point: int = 0,
        out_dtype: DTypeLike | None = None,
        out: Out = None,
    ) -> Any:
        output = out_scale, out_zero_point, out_dtype
        walk = rank, stride, padding, dilation, groups, ceil_mode
        return call(define_conv, (x, weight, bias), (*walk, channels_last, activation, output), out)

    doc = f"{rank}-D convolution with weight (Cout, Cin / groups, *kernel)."
    return published(conv, f"conv{rank}d", doc + _RESULTS)


def _make_depthwise_conv(rank: int) -> Callable[..., Any]:
    def depthwise_conv(
        x: Value,
        weight: Value,
        bias: Value | None = None,
        stride: Sizes = 1,
        padding: Padding = 0,
        dilation: Sizes = 1,
        *,
        activation: str | None = None,
        ceil_mode: bool = False,
        channels_last: bool = False,
        out_scale: float | None = None,
        out_zero_point: int = 0,
        out_dtype: DTypeLike | None = None,
        out: Out = None,
    ) -> Any:
        output = out_scale, out_zero_point, out_dtype
        options = rank, (stride, padding, dilation), ceil_mode, channels_last, activation, output
        return call(_depthwise, (x, weight, bias), options, out)

    doc = f"""{rank}-D depthwise convolution with weight (C m, *kernel) or (C m, 1, *kernel).

    Output channel `c * m + i` reads input channel `c`."""
    return published(depthwise_conv, f"depthwise_conv{rank}d", doc + _RESULTS)


def _make_conv_transpose(rank: int) -> Callable[..., Any]:
    def conv_transpose(
        x: Value,
        weight: Value,
        bias: Value | None = None,
        stride: Sizes = 1,
        padding: Padding = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        dilation: Sizes = 1,
        *,
        activation: str | None = None,
        channels_last: bool = False,
        out_scale: float | None = None,
        out_zero_point: int = 0,
        out_dtype: DTypeLike | None = None,
        out: Out = None,
    ) -> Any:
        output = out_scale, out_zero_point, out_dtype
        walk = rank, stride, padding, output_padding, groups, dilation
        options = *walk, channels_last, activation, output
        return call(define_conv_transpose, (x, weight, bias), options, out)

    doc = f"{rank}-D transposed convolution with weight (Cin, Cout / groups, *kernel)."
    return published(conv_transpose, f"conv_transpose{rank}d", doc + _RESULTS)


conv1d, conv2d, conv3d = map(_make_conv, (1, 2, 3))
depthwise_conv1d, depthwise_conv2d, depthwise_conv3d = map(_make_depthwise_conv, (1, 2, 3))
conv_transpose1d, conv_transpose2d, conv_transpose3d = map(_make_conv_transpose, (1, 2, 3))
