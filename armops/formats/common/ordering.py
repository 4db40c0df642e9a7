"""Operators that depend on the order of values or of positions along an axis."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from armops import _arguments as check
from armops import graph
from armops.formats.common.indexing import gather_elements
from armops.formats.common.layout import squeeze, with_size
from armops.graph import Array, Tensor

_BOXES_AT_ONCE = 64  # most searches end in the first few blocks, and never look at the rest


def _reversed_order(x: Array) -> Array:
    """Inverting the bits reverses the order of integers, where negation could overflow."""
    return np.asarray(-x if x.dtype.kind == "f" else ~x)


def arg_extreme(
    x: Tensor,
    axis: int,
    largest: bool,
    keepdims: bool = False,
    last: bool = False,
    dtype: DTypeLike = np.int64,
) -> Tensor:
    """The position of the largest or smallest value: the first of equals, unless `last`."""
    axis = check.axis("axis", axis, x.ndim)
    if not largest:
        x = graph.host("ArgMin", _reversed_order, [x], x.shape, x.dtype)
    if last:
        flipped = graph.sliced(x, {axis: slice(None, None, -1)})
        found = graph.subtract(x.shape[axis] - 1, graph.arg_max(flipped, axis, dtype))
    else:
        found = graph.arg_max(x, axis, dtype)
    return found if keepdims else squeeze(found, [axis])


def _leading_positions(x: Array, k: Array, axis: Array, largest: Array) -> Array:
    keys = _reversed_order(x) if largest else x
    return np.argsort(keys, int(axis), kind="stable").take(np.arange(int(k)), int(axis))


def top_k(
    x: Tensor, k: int, axis: int = -1, largest: bool = True, dtype: DTypeLike = np.int64
) -> tuple[Tensor, Tensor]:
    """Sorted values and their positions; of equal values, the earlier comes first."""
    axis = check.axis("axis", axis, x.ndim)
    if not 0 <= k <= x.shape[axis]:
        raise ValueError(f"k must be from 0 to {x.shape[axis]} for shape {x.shape}, got {k}")
    inputs = [x, *map(graph.constant, (k, axis, largest))]
    positions = graph.host("TopK", _leading_positions, inputs, with_size(x.shape, axis, k), dtype)
    return gather_elements(x, positions, axis), positions


def _progression(first: Array, step: Array, count: Array) -> Array:
    return np.asarray(first + step * np.arange(int(count)))


def progression(first: ArrayLike, step: ArrayLike, count: int, dtype: DTypeLike) -> Tensor:
    inputs = [graph.constant(value) for value in (first, step, count)]
    return graph.host("Range", _progression, inputs, (count,), dtype)


def _running_sum(x: Array, axis: Array) -> Array:
    return np.cumsum(x, int(axis), x.dtype)


def cumsum(x: Tensor, axis: int, exclusive: bool = False, reverse: bool = False) -> Tensor:
    axis = check.axis("axis", axis, x.ndim)
    direction = {axis: slice(None, None, -1 if reverse else 1)}
    x = graph.sliced(x, direction)
    if exclusive and x.shape[axis]:
        x = graph.pad(x, [(1, -1) if index == axis else (0, 0) for index in range(x.ndim)])
    sums = graph.host("CumSum", _running_sum, [x, graph.constant(axis)], x.shape, x.dtype)
    return graph.sliced(sums, direction)


def _clashes(first: Array, second: Array, max_overlap: float) -> Array:
    """For each box of `first`, a row that says which of `second` it overlaps too much."""
    a, b = first.T[:, :, None], np.ascontiguousarray(second.T)[:, None]
    with np.errstate(all="ignore"):
        shared = _area(np.maximum(a[:2], b[:2]), np.minimum(a[2:], b[2:]))
        overlap = shared / (_area(a[:2], a[2:]) + _area(b[:2], b[2:]) - shared)
    return np.asarray(overlap > first.dtype.type(max_overlap))  # 0 / 0 is no overlap


def _area(low: Array, high: Array) -> Array:
    height, width = np.maximum(high - low, 0)
    return np.asarray(height * width)


def non_max_suppression(boxes: Array, scores: Array, limit: int, max_overlap: float) -> Array:
    """The indices of up to `limit` boxes, best first, by greedy selection.

    Boxes are rows of (low y, low x, high y, high x). A box is dropped if its intersection over
    union with a kept one exceeds `max_overlap`; one without area overlaps nothing.
    """
    ranked = np.argsort(-scores, kind="stable")
    kept: list[int] = []
    for start in range(0, len(ranked), _BOXES_AT_ONCE):
        if len(kept) >= limit:
            break
        block = ranked[start : start + _BOXES_AT_ONCE]
        if kept:
            block = block[~_clashes(boxes[kept], boxes[block], max_overlap).any(axis=0)]
        dropped = np.zeros(len(block), np.bool_)
        for place, clashing in enumerate(_clashes(boxes[block], boxes[block], max_overlap)):
            if not dropped[place]:
                kept.append(block[place])
                dropped |= clashing
    return np.array(kept[:limit], np.int64)
