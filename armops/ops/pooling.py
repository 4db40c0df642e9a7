"""Max, average and global pools."""

from collections.abc import Callable
from typing import Any

from numpy.typing import DTypeLike

from armops import _arguments as check
from armops import graph, shapes
from armops.ops.calling import Out, Value, call, published
from armops.ops.operands import (
    Operand,
    Output,
    averaged,
    require_fixed_scale,
    spatial_axes,
    with_batch,
    without_batch,
)
from armops.shapes import Padding, Shape, Sizes


def _sizes(x: Operand, rank: int, channels_last: bool) -> Shape:
    _, _, sizes = shapes.split_axes(x.tensor.shape, rank, channels_last)
    require_fixed_scale(x, spatial_axes(x.tensor, rank, channels_last))
    return sizes


def _max_pool(
    x: Operand, rank: int, walk: tuple[Any, ...], return_indices: bool, channels_last: bool
) -> Operand | tuple[Operand, Operand]:
    window = shapes.pool_window(_sizes(x, rank, channels_last), *walk)
    batch = with_batch(x, rank)
    maxima = Operand(graph.max_pool(batch.tensor, window, channels_last), batch.quantization)
    if not check.flag("return_indices", return_indices):
        return without_batch(maxima, x, rank)
    indices = Operand(graph.max_pool(batch.tensor, window, channels_last, indices=True))
    return without_batch(maxima, x, rank), without_batch(indices, x, rank)


def _avg_pool(
    x: Operand,
    rank: int,
    walk: tuple[Any, ...],
    count_include_pad: bool,
    channels_last: bool,
    output: Output,
) -> Operand:
    window = shapes.pool_window(_sizes(x, rank, channels_last), *walk)
    batch = with_batch(x, rank)
    counts_pad = check.flag("count_include_pad", count_include_pad)
    means = graph.average_pool(batch.at_unit_scale().real("x"), window, channels_last, counts_pad)
    return without_batch(averaged(batch, means, output), x, rank)


def _global_avg_pool(x: Operand, rank: int, channels_last: bool, output: Output) -> Operand:
    _sizes(x, rank, channels_last)
    axes = spatial_axes(x.tensor, rank, channels_last)
    return averaged(x, graph.reduce("mean", x.at_unit_scale().real("x"), axes), output)


def _global_max_pool(x: Operand, rank: int, channels_last: bool) -> Any:
    return _max_pool(x, rank, (_sizes(x, rank, channels_last),), False, channels_last)


def _make_max_pool(rank: int) -> Callable[..., Any]:
    def max_pool(
        x: Value,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        dilation: Sizes = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
        *,
        channels_last: bool = False,
        out: Out | tuple[Out, Out] = None,
    ) -> Any:
        walk = kernel_size, stride, padding, dilation, ceil_mode
        return call(_max_pool, (x,), (rank, walk, return_indices, channels_last), out)

    doc = f"""{rank}-D max pool of float32, float64 or 8-bit values.

    Padding takes no part, and a NaN in a window gives NaN. `return_indices` adds the int64
    positions of the maxima in each unpadded, flattened plane.
    """
    return published(max_pool, f"max_pool{rank}d", doc)


def _make_avg_pool(rank: int) -> Callable[..., Any]:
    def avg_pool(
        x: Value,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        *,
        channels_last: bool = False,
        out_scale: float | None = None,
        out_zero_point: int = 0,
        out_dtype: DTypeLike | None = None,
        out: Out = None,
    ) -> Any:
        walk = kernel_size, stride, padding, 1, ceil_mode
        output = out_scale, out_zero_point, out_dtype
        return call(_avg_pool, (x,), (rank, walk, count_include_pad, channels_last, output), out)

    doc = f"{rank}-D average pool. An 8-bit result keeps the input's scale unless given another."
    return published(avg_pool, f"avg_pool{rank}d", doc)


def _make_global_avg_pool(rank: int) -> Callable[..., Any]:
    def global_avg_pool(
        x: Value,
        *,
        channels_last: bool = False,
        out_scale: float | None = None,
        out_zero_point: int = 0,
        out_dtype: DTypeLike | None = None,
        out: Out = None,
    ) -> Any:
        output = out_scale, out_zero_point, out_dtype
        return call(_global_avg_pool, (x,), (rank, channels_last, output), out)

    doc = f"The mean over {rank} spatial axes, which stay with size 1."
    return published(global_avg_pool, f"global_avg_pool{rank}d", doc)


def _make_global_max_pool(rank: int) -> Callable[..., Any]:
    def global_max_pool(x: Value, *, channels_last: bool = False, out: Out = None) -> Any:
        return call(_global_max_pool, (x,), (rank, channels_last), out)

    doc = f"The maximum over {rank} spatial axes, which stay with size 1."
    return published(global_max_pool, f"global_max_pool{rank}d", doc)


max_pool1d, max_pool2d, max_pool3d = map(_make_max_pool, (1, 2, 3))
avg_pool1d, avg_pool2d, avg_pool3d = map(_make_avg_pool, (1, 2, 3))
global_avg_pool1d, global_avg_pool2d, global_avg_pool3d = map(_make_global_avg_pool, (1, 2, 3))
global_max_pool1d, global_max_pool2d, global_max_pool3d = map(_make_global_max_pool, (1, 2, 3))
