"""Convolutions, matrix products, pools and softmax."""

from collections.abc import Callable
from functools import lru_cache
from math import prod
from typing import Any, Literal

import numpy as np

from armops import _arguments as check
from armops import graph, shapes
from armops.formats.common.elementwise import absolute, power
from armops.formats.onnx.operators.operands import require_rank
from armops.formats.onnx.signatures import Ints, Table
from armops.graph import Array, Tensor
from armops.graph.tensor import FLOAT
from armops.shapes import Pads, Shape, Window

operator = Table()

AutoPad = Literal["NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER"]


_window = lru_cache(maxsize=256)(shapes.window)  # a network repeats a few, many times


def _per_axis(name: str, values: Ints, rank: int, default: int) -> Ints:
    if len(values) not in (0, rank):
        raise ValueError(f"{name} must hold {rank} numbers, got {values}")
    return values or (default,) * rank


def _padding(auto_pad: AutoPad, pads: Ints, rank: int) -> Pads | str:
    if auto_pad in ("NOTSET", ""):
        sides = _per_axis("pads", pads, 2 * rank, 0)
        return tuple(zip(sides[:rank], sides[rank:], strict=True))
    if any(pads):
        raise ValueError(f"auto_pad {auto_pad} contradicts pads {pads}")
    return auto_pad.lower()


def pool_window(
    x: Tensor,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    pads: Ints = (),
    strides: Ints = (),
    dilations: Ints = (),
    ceil_mode: bool = False,
) -> Window:
    rank = len(kernel_shape)
    require_rank("the input", x, max(rank, 1) + 2, rank + 2)
    stride, dilation = (
        _per_axis("strides", strides, rank, 1),
        _per_axis("dilations", dilations, rank, 1),
    )
    padding = _padding(auto_pad, pads, rank)
    return _window(x.shape[2:], kernel_shape, stride, padding, dilation, ceil_mode)


def conv_window(
    x: Tensor,
    weight: Tensor,
    *,
    kernel_shape: Ints = (),
    auto_pad: AutoPad = "NOTSET",
    pads: Ints = (),
    strides: Ints = (),
    dilations: Ints = (),
) -> Window:
    require_rank("the weights", weight, 3)
    kernel = kernel_shape or weight.shape[2:]
    return pool_window(
        x, kernel_shape=kernel, auto_pad=auto_pad, pads=pads, strides=strides, dilations=dilations
    )


@operator("Conv", attributes_of=[conv_window])
def conv(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, *, group: int = 1, **walk: Any
) -> Tensor:
    return graph.conv(x, weight, bias, conv_window(x, weight, **walk), group)


@operator("ConvTranspose")
def conv_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    group: int = 1,
    kernel_shape: Ints = (),
    auto_pad: AutoPad = "NOTSET",
    pads: Ints = (),
    strides: Ints = (),
    dilations: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
) -> Tensor:
    require_rank("the input", x, 3)
    sizes, kernel, rank = x.shape[2:], kernel_shape or weight.shape[2:], x.ndim - 2
    stride, dilation = (
        _per_axis("strides", strides, rank, 1),
        _per_axis("dilations", dilations, rank, 1),
    )
    extra = _per_axis("output_padding", output_padding, rank, 0)
    padding = _padding(auto_pad, pads, rank)
    if output_shape:
        # Some exporters put the batch and channel sizes first.
        wanted = output_shape[2:] if len(output_shape) == x.ndim else output_shape
        full = shapes.transposed_window(sizes, kernel, stride, 0, extra, dilation).output
        excess = [
            f - w for f, w in zip(full, _per_axis("output_shape", wanted, rank, 0), strict=True)
        ]
        halves = [(max(e, 0) // 2, (max(e, 0) + 1) // 2) for e in excess]
        padding = tuple(half if auto_pad == "SAME_UPPER" else (half[1], half[0]) for half in halves)
        extra = tuple(given + max(-e, 0) for given, e in zip(extra, excess, strict=True))
    window = shapes.transposed_window(sizes, kernel, stride, padding, extra, dilation)
    return graph.conv(x, graph.outputs_first(weight, group), bias, window, group, transposed=True)


@operator("MatMul")
def matmul(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype == b.dtype != FLOAT:
        return graph.host(
            "MatMul", np.matmul, [a, b], shapes.matmul_shape(a.shape, b.shape), a.dtype
        )
    return graph.matmul(a, b)


@operator("Gemm")
def gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: bool = False,
    transB: bool = False,
) -> Tensor:
    require_rank("B", b, 2, 2)
    a = graph.move_axis(a, -1, -2) if transA and a.ndim > 1 else a
    b = graph.transpose(b, (1, 0)) if transB else b
    c = None if c is None or beta == 0 else _scaled(c, beta)
    if (
        c is not None
        and alpha == 1
        and c.dtype == FLOAT
        and c.shape[-1:] == (c.size,) == b.shape[1:]
    ):
        return graph.matmul(a, b, graph.reshape(c, b.shape[1:]))
    product = _scaled(matmul(a, b), alpha)
    return product if c is None else graph.add(product, graph.broadcast(c, product.shape))


def _scaled(x: Tensor, factor: float) -> Tensor:
    if x.dtype.kind != "f" and not factor.is_integer():
        raise TypeError(f"cannot scale {x.dtype} by {factor}")
    return x if factor == 1 else graph.multiply(x, factor)


def _positions_in_batch(positions: Array, sizes: Array, column_major: Array) -> Array:
    """From positions in each (batch, channel) plane to positions in the whole input."""
    plane: Shape = tuple(sizes.tolist())
    if column_major:
        positions = np.asarray(
            np.ravel_multi_index(np.unravel_index(positions, plane), plane, order="F")
        )
    planes = np.arange(prod(positions.shape[:2]), dtype=np.int64)
    return positions + planes.reshape(positions.shape[:2] + (1,) * len(plane)) * prod(plane)


@operator("MaxPool", outputs=2, attributes_of=[pool_window])
def max_pool(x: Tensor, *, outputs: int, storage_order: bool = False, **walk: Any) -> list[Tensor]:
    window = pool_window(x, **walk)
    values = graph.max_pool(x, window)
    if outputs == 1:
        return [values]
    in_plane = graph.max_pool(x, window, indices=True)
    inputs = [in_plane, graph.constant(x.shape[2:]), graph.constant(storage_order)]
    return [
        values,
        graph.host("MaxPoolIndices", _positions_in_batch, inputs, values.shape, np.int64),
    ]


@operator("AveragePool", attributes_of=[pool_window])
def average_pool(x: Tensor, *, count_include_pad: bool = False, **walk: Any) -> Tensor:
    window = pool_window(x, **walk)
    for size, kernel, stride, dilation, pads, count in zip(x.shape[2:], *window, strict=True):
        overhangs = (count - 1) * stride + shapes.extent(kernel, dilation) > size + sum(pads)
        if overhangs and count_include_pad and dilation > 1:
            # ONNX's own test counts such taps, and ONNX Runtime does not.
            raise ValueError("the divisor of a dilated window that passes the padding is undefined")
    return graph.average_pool(x, window, count_include_pad=count_include_pad)


@operator("LpPool", since=2, attributes_of=[pool_window])
def lp_pool(x: Tensor, *, p: int = 2, **walk: Any) -> Tensor:
    window = pool_window(x, **walk)
    ones = graph.broadcast(graph.constant(1, FLOAT), (x.shape[1], 1, *window.kernel))
    sums = graph.conv(power(absolute(x), graph.constant(p, FLOAT)), ones, None, window, x.shape[1])
    return power(sums, graph.constant(1 / p, FLOAT))


@operator("GlobalAveragePool")
def global_average_pool(x: Tensor) -> Tensor:
    require_rank("the input", x, 3)
    return graph.reduce("mean", x, range(2, x.ndim))


@operator("GlobalMaxPool")
def global_max_pool(x: Tensor) -> Tensor:
    require_rank("the input", x, 3)
    return graph.reduce("max", x, range(2, x.ndim))


@operator("Softmax")
def flat_softmax(x: Tensor, *, axis: int = 1) -> Tensor:
    return over_trailing_axes(graph.softmax, x, axis)


@operator("Softmax", since=13)
def softmax(x: Tensor, *, axis: int = -1) -> Tensor:
    return graph.softmax(x, axis)


def over_trailing_axes(function: Callable[[Tensor, int], Tensor], x: Tensor, axis: int) -> Tensor:
    """Before opset 13, the softmax family treats `axis` and all that follow it as one."""
    axis = check.axis("axis", axis, x.ndim)
    merged = graph.reshape(x, (*x.shape[:axis], prod(x.shape[axis:])))
    return graph.reshape(function(merged, axis), x.shape)
