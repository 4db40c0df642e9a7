"""Convolutions and matrix products. TFLite's images are channels-last."""

import numpy as np

from armops import graph, shapes
from armops.formats.common.layout import with_size
from armops.formats.common.recurrent import dense
from armops.formats.tflite.node import Node, Reads, integers, operator
from armops.graph import Tensor
from armops.graph.tensor import FLOAT, INT8, INT32, UINT8
from armops.quantization import Quantization
from armops.shapes import Shape, Window

_SMALLEST_SCALE = np.finfo(np.float32).tiny


def real_weights(node: Node, position: int, weight: Tensor, float_input: bool) -> Tensor:
    quantization = node.input_quantizations[position]
    if quantization and float_input and weight.dtype == UINT8:
        # Early dynamic-range files label their symmetric int8 weights uint8.
        signed = Quantization.of(INT8, quantization.scale, 0, quantization.axis, weight.shape)
        return graph.dequantize(graph.constant(weight.value.view(INT8)), signed)
    return node.real(position, weight)


def _operands(
    node: Node, x: Tensor, weight: Tensor, bias: Tensor | None, x_position: int = 0
) -> tuple[Tensor, Tensor, Tensor | None]:
    """All three as real numbers. The weights are always input 1."""
    x_scales, weight_scales = node.input_quantizations[x_position], node.input_quantizations[1]
    bias = bias and graph.reshape(bias, (-1,))
    if bias and x_scales and weight_scales:
        with np.errstate(all="ignore"):
            scale = np.maximum(x_scales.scale * weight_scales.scale, _SMALLEST_SCALE)
        bias = graph.dequantize(bias, Quantization.of(INT32, scale, 0, 0, bias.shape))
    return node.real(x_position, x), real_weights(node, 1, weight, x.dtype == FLOAT), bias


def _convolve(
    x: Tensor, weight: Tensor, bias: Tensor | None, stride: Shape, padding: str, dilation: Shape
) -> Tensor:
    """Weights are (Cout, Cin / groups, *kernel); the input's channels tell the groups."""
    window = shapes.window(x.shape[1:-1], weight.shape[2:], stride, padding, dilation)
    groups = max(x.shape[-1] // max(weight.shape[1], 1), 1)
    return graph.conv(x, weight, bias, window, groups, channels_last=True)


@operator("CONV_2D", "DEPTHWISE_CONV_2D", reads=Reads.STORED)
def conv_2d(
    node: Node,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    padding: str = "same",
    stride_h: int = 0,
    stride_w: int = 0,
    dilation_h_factor: int = 1,
    dilation_w_factor: int = 1,
) -> Tensor:
    """Weights are (Cout, kh, kw, Cin / groups), or (1, kh, kw, Cout) if depthwise."""
    x, weight, bias = _operands(node, x, weight, bias)
    weight = graph.transpose(weight, (0, 3, 1, 2) if node.name == "CONV_2D" else (3, 0, 1, 2))
    dilation = dilation_h_factor, dilation_w_factor
    return _convolve(x, weight, bias, (stride_h, stride_w), padding, dilation)


@operator("CONV_3D", "CONV_3D_TRANSPOSE")
def conv_3d(
    node: Node,
    first: Tensor,
    weight: Tensor,
    third: Tensor | None = None,
    fourth: Tensor | None = None,
    *,
    padding: str = "same",
    stride_d: int = 0,
    stride_h: int = 0,
    stride_w: int = 0,
    dilation_d_factor: int = 1,
    dilation_h_factor: int = 1,
    dilation_w_factor: int = 1,
) -> Tensor:
    """Inputs are x, (*kernel, Cin, Cout) and bias; or a shape, (*kernel, Cout, Cin), x and bias."""
    stride = stride_d, stride_h, stride_w
    dilation = dilation_d_factor, dilation_h_factor, dilation_w_factor
    if node.name == "CONV_3D":
        weight = graph.transpose(weight, (4, 3, 0, 1, 2))
        return _convolve(first, weight, third, stride, padding, dilation)
    if third is None:
        raise ValueError("it needs an input to convolve")
    weight = graph.transpose(weight, (3, 4, 0, 1, 2))
    return _spread(third, weight, fourth, integers(first), stride, padding, dilation)


def _spread(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    shape: list[int],
    stride: Shape,
    padding: str,
    dilation: shapes.Sizes = 1,
) -> Tensor:
    """The transpose of the convolution that would take `shape` to x's shape."""
    if len(shape) != x.ndim or shape[-1] != weight.shape[0]:
        raise ValueError(f"output shape {shape} does not suit input {x.shape} and {weight.shape}")
    sizes = tuple(shape[1:-1])
    forward = shapes.window(sizes, weight.shape[2:], stride, padding, dilation)
    full = shapes.transposed_window(x.shape[1:-1], forward.kernel, stride, 0, 0, dilation).output
    pads = tuple(
        (before, max(length - before - size, 0))
        for (before, _), length, size in zip(forward.pads, full, sizes, strict=True)
    )
    window = Window(forward.kernel, forward.stride, forward.dilation, pads, sizes)
    return graph.conv(x, weight, bias, window, channels_last=True, transposed=True)


@operator("TRANSPOSE_CONV", reads=Reads.STORED)
def transpose_conv(
    node: Node,
    shape: Tensor,
    weight: Tensor,
    x: Tensor,
    bias: Tensor | None = None,
    *,
    padding: str = "same",
    stride_h: int = 0,
    stride_w: int = 0,
) -> Tensor:
    x, weight, bias = _operands(node, x, weight, bias, x_position=2)
    weight = graph.transpose(weight, (0, 3, 1, 2))
    return _spread(x, weight, bias, integers(shape), (stride_h, stride_w), padding)


@operator("Convolution2DTransposeBias")
def transpose_conv_with_bias(
    node: Node,
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    *,
    padding: str = "same",
    stride_h: int = 0,
    stride_w: int = 0,
) -> Tensor:
    weight = graph.transpose(weight, (0, 3, 1, 2))
    window = shapes.transposed_window(
        x.shape[1:-1], weight.shape[2:], (stride_h, stride_w), padding
    )
    return graph.conv(x, weight, bias, window, channels_last=True, transposed=True)


@operator("FULLY_CONNECTED", reads=Reads.STORED)
def fully_connected(
    node: Node,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    keep_num_dims: bool = False,
) -> Tensor:
    x, weight, bias = _operands(node, x, weight, bias)
    outputs, inputs = weight.shape
    y = dense(graph.reshape(x, (-1, inputs)), weight, bias)
    return graph.reshape(y, with_size(x.shape, x.ndim - 1, outputs)) if keep_num_dims else y


@operator("BATCH_MATMUL")
def batch_matmul(
    node: Node, a: Tensor, b: Tensor, *, adj_x: bool = False, adj_y: bool = False
) -> Tensor:
    return graph.matmul(
        graph.move_axis(a, -1, -2) if adj_x else a, graph.move_axis(b, -1, -2) if adj_y else b
    )
