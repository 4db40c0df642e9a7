"""Operators that combine the items along an axis."""

from collections.abc import Callable

import numpy as np

from armops import _arguments as check
from armops import graph, shapes
from armops.formats.common import layout, normalization, ordering
from armops.formats.common.elementwise import cast, power, square
from armops.formats.tflite.node import Node, Reads, integers, number, operator
from armops.graph import Array, Tensor

MAX_FFT_POINTS = 1 << 22
_LEAST_L2_NORM = 1e-6

_IN_KERNELS = {"MEAN": "mean", "REDUCE_MAX": "max", "REDUCE_MIN": "min", "SUM": "sum"}
_IN_NUMPY: dict[str, Callable[[Array, Array], Array]] = {
    "REDUCE_ALL": lambda x, axes: np.asarray(np.all(x, tuple(axes), keepdims=True)),
    "REDUCE_ANY": lambda x, axes: np.asarray(np.any(x, tuple(axes), keepdims=True)),
    "REDUCE_PROD": lambda x, axes: np.asarray(np.prod(x, tuple(axes), keepdims=True)),
}


@operator(*_IN_KERNELS, *_IN_NUMPY)
def reduction(node: Node, x: Tensor, axes: Tensor, *, keep_dims: bool = False) -> Tensor:
    reduced = sorted({check.axis("axes", axis, x.ndim) for axis in integers(axes) if x.ndim})
    if not reduced:
        return x
    if node.name in _IN_KERNELS:
        y = cast(graph.reduce(_IN_KERNELS[node.name], x, reduced), x.dtype)
    else:
        shape = tuple(1 if axis in reduced else size for axis, size in enumerate(x.shape))
        inputs = [x, graph.constant(reduced)]
        y = graph.host(node.name.title(), _IN_NUMPY[node.name], inputs, shape, x.dtype)
    return y if keep_dims else layout.squeeze(y, reduced)


@operator("ARG_MAX", "ARG_MIN", reads=Reads.STORED)
def arg_extreme(node: Node, x: Tensor, axis: Tensor) -> Tensor:
    return ordering.arg_extreme(x, number(axis), node.name == "ARG_MAX", dtype=node.dtype)


@operator("TOPK_V2", reads=Reads.STORED)
def top_k(node: Node, x: Tensor, k: Tensor) -> tuple[Tensor, Tensor]:
    return ordering.top_k(x, check.integer("k", number(k)), dtype=node.output_dtypes[-1])


@operator("CUMSUM")
def cumsum(
    node: Node, x: Tensor, axis: Tensor, *, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    return ordering.cumsum(x, number(axis), exclusive, reverse)


@operator("SOFTMAX")
def softmax(node: Node, x: Tensor, *, beta: float = 0.0) -> Tensor:
    return graph.softmax(x if beta == 1 else graph.multiply(x, beta), -1)


@operator("LOG_SOFTMAX")
def log_softmax(node: Node, x: Tensor) -> Tensor:
    return normalization.log_softmax(x, -1)


@operator("L2_NORMALIZATION")
def l2_normalization(node: Node, x: Tensor) -> Tensor:
    return normalization.l2_normalize(x, [-1], _LEAST_L2_NORM)


@operator("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(
    node: Node,
    x: Tensor,
    *,
    radius: int = 0,
    bias: float = 0.0,
    alpha: float = 0.0,
    beta: float = 0.0,
) -> Tensor:
    """x / (bias + alpha * the sum of squares over neighbouring channels) ^ beta."""
    channels = x.shape[-1]
    radius = min(radius, channels)
    width = 2 * radius + 1
    squares = graph.reshape(square(x), (1, -1, channels))
    window = shapes.window((channels,), width, 1, radius)
    means = graph.reshape(graph.average_pool(squares, window, count_include_pad=True), x.shape)
    base = graph.add(graph.multiply(means, alpha * width), bias)
    return graph.multiply(x, power(base, graph.constant(-beta, x.dtype)))


def _spectrum(x: Array, lengths: Array) -> Array:
    rows, columns = lengths.tolist()
    by_row = np.fft.rfft(x[..., :rows, :], columns)
    return by_row if rows == 1 else np.fft.fft(by_row, rows, axis=-2)


@operator("RFFT2D")
def rfft_2d(node: Node, x: Tensor, fft_length: Tensor) -> Tensor:
    """The last two axes are cropped, or padded with zeros, to `fft_length`."""
    rows, columns = check.per_axis("fft_length", integers(fft_length), 2, 1)
    if rows * columns > MAX_FFT_POINTS:
        raise ValueError(f"a transform may have {MAX_FFT_POINTS} points, got {rows} x {columns}")
    if x.ndim < 2 or not all(x.shape[-2:]):
        raise ValueError(f"the input must end in two axes with data, got shape {x.shape}")
    inputs = [x, graph.constant([rows, columns])]
    shape = (*x.shape[:-2], rows, columns // 2 + 1)
    return graph.host("Rfft2d", _spectrum, inputs, shape, np.complex64)
