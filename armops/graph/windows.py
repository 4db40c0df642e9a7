"""Operations that slide a window without weights: pools and im2col."""

from math import prod
from typing import NamedTuple

import numpy as np

from armops import shapes
from armops.graph.quantized import Rescaling
from armops.graph.tensor import FLOAT, INT8, UINT8, Array, Tensor, require_dtype
from armops.shapes import Shape, Window

MAX_SPATIAL_RANK = 3
MAX_WINDOW_REACH = 2**30  # positions stay within a 32-bit ptrdiff_t
MAX_MOSTLY_PADDING_TAPS = 2**20


class MaxPool(NamedTuple):
    """With `indices`, the positions of the maxima in each flattened plane."""

    window: Window
    channels_last: bool
    indices: bool = False


class AveragePool(NamedTuple):
    window: Window
    channels_last: bool
    count_include_pad: bool
    integer: Rescaling | None = None


class Patches(NamedTuple):
    """(N, positions, patch); a patch runs in the order of the input's own axes."""

    window: Window
    channels_last: bool
    fill: Array


def check_window(x: Tensor, window: Window, channels_last: bool) -> tuple[Shape, int]:
    """The batch sizes and channels of x, if the kernels can walk `window` over it."""
    rank = len(window.kernel)
    if not 1 <= rank <= MAX_SPATIAL_RANK:
        raise ValueError(f"a window must have 1 to {MAX_SPATIAL_RANK} axes, got {rank}")
    if x.ndim != rank + 2:
        raise ValueError(f"a {rank}-D window needs {rank + 2} axes, got shape {x.shape}")
    batch, channels, sizes = shapes.split_axes(x.shape, rank, channels_last)
    for size, kernel, stride, dilation, pads, _ in zip(sizes, *window, strict=True):
        if max(size + sum(pads), stride, kernel * dilation) > MAX_WINDOW_REACH:
            raise ValueError(
                f"sizes, stride, padding and dilation must each span at most {MAX_WINDOW_REACH},"
                f" got {window} over {sizes}"
            )
    return batch, channels


def _pooled_shape(x: Tensor, window: Window, channels_last: bool) -> Shape:
    batch, channels = check_window(x, window, channels_last)
    # The kernels spend time and memory on every tap, even one that only ever reads padding.
    limit = max(MAX_MOSTLY_PADDING_TAPS, 8 * prod(x.shape[1:]) // channels)
    if prod(window.kernel) > limit:
        raise ValueError(
            f"kernel_size may hold at most {limit} items for shape {x.shape}, got {window.kernel}"
        )
    if max(map(max, window.pads)) > limit:
        raise ValueError(f"padding may be at most {limit} for shape {x.shape}, got {window.pads}")
    return shapes.join_axes(batch, channels, window.output, channels_last)


def max_pool(
    x: Tensor, window: Window, channels_last: bool = False, indices: bool = False
) -> Tensor:
    require_dtype("x", x, FLOAT, np.float64, INT8, UINT8)
    shape, dtype = _pooled_shape(x, window, channels_last), np.int64 if indices else x.dtype
    return Tensor(MaxPool(window, channels_last, indices), [x], shape, dtype)


def average_pool(
    x: Tensor, window: Window, channels_last: bool = False, count_include_pad: bool = False
) -> Tensor:
    require_dtype("x", x, FLOAT)
    op = AveragePool(window, channels_last, count_include_pad)
    return Tensor(op, [x], _pooled_shape(x, window, channels_last), FLOAT)


def patches(x: Tensor, window: Window, channels_last: bool, fill: int = 0) -> Tensor:
    batch, channels = check_window(x, window, channels_last)
    shape = (*batch, prod(window.output), channels * prod(window.kernel))
    return Tensor(Patches(window, channels_last, np.array(fill, x.dtype)), [x], shape, x.dtype)
