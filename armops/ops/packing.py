"""The building blocks of a matrix product: packing, sums and im2col."""

from typing import Any

from armops import _arguments as check
from armops import graph, shapes
from armops.graph import Tensor
from armops.graph.tensor import FLOAT, INT8, UINT8, require_dtype
from armops.ops.calling import Out, Value, call
from armops.ops.operands import Operand, require_fixed_scale, with_batch, without_batch
from armops.shapes import Padding, Sizes


def _matrix(x: Tensor) -> Tensor:
    return graph.reshape(x, (1, *x.shape)) if x.ndim == 1 else x


def _transposed(x: Tensor) -> Tensor:
    return graph.move_axis(_matrix(x), -1, -2)


def _interleave4x4(a: Operand) -> Operand:
    shape = shapes.interleaved_shape(a.tensor.shape)
    return Operand(graph.reshape(graph.panels(_transposed(a.tensor), 4), shape), a.per_tensor("a"))


def interleave4x4(a: Value, *, out: Out = None) -> Any:
    """Interleave every four rows: `out[m // 4, 4 * j + m % 4] = a[m, j]`, with a tail of zeros."""
    return call(_interleave4x4, (a,), (), out)


def _transpose1xw(b: Operand, width: int | None) -> Operand:
    if width is None:
        width = shapes.VECTOR_BYTES // b.tensor.dtype.itemsize
    shape = shapes.transpose1xw_shape(b.tensor.shape, width)
    packed = graph.panels(_matrix(b.tensor), int(width))
    return Operand(graph.reshape(packed, shape), b.per_tensor("b"))


def transpose1xw(b: Value, width: int | None = None, *, out: Out = None) -> Any:
    """Make a row of every `width` columns: `out[c // W, W * r + c % W] = b[r, c]`.

    The tail is zeros. By default `width` is as many items as fill 16 bytes.
    """
    return call(_transpose1xw, (b,), (width,), out)


def _transpose(a: Operand) -> Operand:
    rank = len(shapes.transposed_shape(a.tensor.shape))
    quantization = a.quantization
    if quantization is not None and quantization.axis is not None:
        from_end = a.tensor.ndim - quantization.axis
        quantization = quantization._replace(axis=rank - {1: 2, 2: 1}.get(from_end, from_end))
    return Operand(_transposed(a.tensor), quantization)


def transpose(a: Value, *, out: Out = None) -> Any:
    """Swap the last two axes, into a new contiguous array. A vector is one row."""
    return call(_transpose, (a,), (), out)


def _flatten(x: Operand) -> Operand:
    require_fixed_scale(x, range(x.tensor.ndim)[-3:])
    return Operand(graph.reshape(x.tensor, shapes.flatten_shape(x.tensor.shape)), x.quantization)


def flatten(x: Value, *, out: Out = None) -> Any:
    """Copy (..., C, H, W) to (..., C * H * W), as a dense layer takes it."""
    return call(_flatten, (x,), (), out)


def _sums(x: Operand, axis: int) -> Operand:
    calculator = shapes.row_sums_shape if axis == -1 else shapes.column_sums_shape
    shape = calculator(x.tensor.shape)
    require_dtype("the matrix", x.tensor, FLOAT, INT8, UINT8)
    return Operand(graph.reshape(graph.reduce("sum", _matrix(x.tensor), [axis]), shape))


def row_sums(a: Value, *, out: Out = None) -> Any:
    """Sum (..., M, K) to (..., M). Stored 8-bit values sum to int32."""
    return call(_sums, (a,), (-1,), out)


def column_sums(b: Value, *, out: Out = None) -> Any:
    """Sum (..., K, N) to (..., N). Stored 8-bit values sum to int32."""
    return call(_sums, (b,), (-2,), out)


def _im2col(
    x: Operand,
    kernel_size: Sizes,
    stride: Sizes,
    padding: Padding,
    dilation: Sizes,
    bias_column: bool,
    channels_last: bool,
) -> Operand:
    _, _, sizes = shapes.split_axes(x.tensor.shape, 2, channels_last)
    window = shapes.window(sizes, kernel_size, stride, padding, dilation)
    quantization = x.per_tensor("x")
    fill = 0 if quantization is None else int(quantization.zero_point)
    patches = graph.patches(with_batch(x, 2).tensor, window, bool(channels_last), fill)
    if check.flag("bias_column", bias_column):
        if patches.dtype.kind != "f":
            raise ValueError(f"bias_column must be False for {patches.dtype} input, got True")
        patches = graph.pad(patches, [(0, 0), (0, 0), (0, 1)], fill=1)
    return without_batch(Operand(patches, quantization), x, 2)


def im2col(
    x: Value,
    kernel_size: Sizes,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    *,
    bias_column: bool = False,
    channels_last: bool = False,
    out: Out = None,
) -> Any:
    """Unfold images into (N, positions, patch), one row for each position of the kernel.

    A row runs (channel, ky, kx), or (ky, kx, channel) with `channels_last`. Padding is 0, or the
    zero point. `bias_column` appends a 1 to each row of floats.
    """
    options = kernel_size, stride, padding, dilation, bias_column, channels_last
    return call(_im2col, (x,), options, out)
