"""Operations that rearrange items of any type without changing them."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from armops import _arguments as check
from armops import shapes
from armops.graph.tensor import Array, Tensor, constant
from armops.shapes import Pads, Shape, broadcast_shape

PAD_MODES = ("constant", "reflect", "symmetric", "edge", "wrap")


class Reshape(NamedTuple):
    shape: Shape

    def evaluate(self, x: Array) -> Array:
        return x.reshape(self.shape)


class Transpose(NamedTuple):
    axes: Shape

    def evaluate(self, x: Array) -> Array:
        return x.transpose(self.axes)


class Slice(NamedTuple):
    ranges: tuple[range, ...]  # the indices kept, for every axis

    def evaluate(self, x: Array) -> Array:
        return x[tuple(slice(r.start, None if r.stop < 0 else r.stop, r.step) for r in self.ranges)]


class Broadcast(NamedTuple):
    shape: Shape

    def evaluate(self, x: Array) -> Array:
        return np.broadcast_to(x, self.shape)


class Concat(NamedTuple):
    axis: int

    def evaluate(self, *parts: Array) -> Array:
        return np.concatenate(parts, self.axis)


class Pad(NamedTuple):
    pads: Pads
    fill: Array  # 0-d, of the tensor's type

    def evaluate(self, x: Array) -> Array:
        return np.pad(x, self.pads, constant_values=self.fill)


class Panels(NamedTuple):
    """(..., depth, n) to (..., ceil(n / width), depth, width), with a ragged tail of zeros."""

    width: int


def reshape(x: Tensor, shape: Sequence[int]) -> Tensor:
    """One size may be -1."""
    sizes = check.integers("shape", shape, -1)
    if sizes.count(-1) == 1 and (known := -prod(sizes)):
        sizes = tuple([x.size // known if size == -1 else size for size in sizes])
    if -1 in sizes or prod(sizes) != x.size:
        raise ValueError(f"cannot reshape {x.shape} to {tuple(shape)}")
    if isinstance(x.op, Reshape):
        x = x.inputs[0]
    return x if sizes == x.shape else Tensor(Reshape(sizes), [x], sizes, x.dtype)


def transpose(x: Tensor, axes: Sequence[int]) -> Tensor:
    order = tuple([check.axis("axes", axis, x.ndim) for axis in axes])
    if sorted(order) != list(range(x.ndim)):
        raise ValueError(f"axes must name each axis of shape {x.shape} once, got {tuple(axes)}")
    if isinstance(x.op, Transpose):
        order, x = tuple([x.op.axes[axis] for axis in order]), x.inputs[0]
    if order == tuple(range(x.ndim)):
        return x
    return Tensor(Transpose(order), [x], tuple([x.shape[axis] for axis in order]), x.dtype)


def move_axis(x: Tensor, source: int, destination: int) -> Tensor:
    axes = list(range(x.ndim))
    axes.insert(
        check.axis("axis", destination, x.ndim), axes.pop(check.axis("axis", source, x.ndim))
    )
    return transpose(x, axes)


def sliced(x: Tensor, slices: dict[int, slice]) -> Tensor:
    """Python's slicing, on the axes that `slices` names."""
    ranges = [range(size) for size in x.shape]
    for axis, cut in slices.items():
        axis = check.axis("axis", axis, x.ndim)
        kept = ranges[axis][cut]
        # One index or none has no stride, and a huge step must not become one.
        ranges[axis] = kept if len(kept) > 1 else range(kept[0], kept[0] + 1) if kept else range(0)
    if ranges == [range(size) for size in x.shape]:
        return x
    return Tensor(Slice(tuple(ranges)), [x], tuple(map(len, ranges)), x.dtype)


def broadcast(x: Tensor, shape: Sequence[int]) -> Tensor:
    sizes = check.integers("shape", shape, 0)
    if broadcast_shape(x.shape, sizes) != sizes:
        raise ValueError(f"cannot broadcast {x.shape} to {sizes}")
    return x if sizes == x.shape else Tensor(Broadcast(sizes), [x], sizes, x.dtype)


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    if not parts:
        raise ValueError("there must be at least one array to concatenate, got none")
    first = parts[0]
    axis = check.axis("axis", axis, first.ndim)
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for part in parts:
        if part.dtype != first.dtype:
            raise TypeError(f"arrays must share one dtype, got {first.dtype} and {part.dtype}")
        if (part.ndim, part.shape[:axis], part.shape[axis + 1 :]) != (first.ndim, before, after):
            raise ValueError(
                f"shapes may differ only on axis {axis}, got {first.shape} and {part.shape}"
            )
    shape = (*before, sum(part.shape[axis] for part in parts), *after)
    return first if len(parts) == 1 else Tensor(Concat(axis), parts, shape, first.dtype)


def pad(x: Tensor, pads: Sequence[Sequence[int]], mode: str = "constant", fill: Any = 0) -> Tensor:
    """NumPy's modes, with (before, after) for every axis. A negative pad crops."""
    check.choice("mode", mode, PAD_MODES)
    pairs = [check.integers("pads", pair) for pair in pads]
    if len(pairs) != x.ndim or any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"pads must hold a pair for each axis of shape {x.shape}, got {pairs}")
    crops = [(max(-before, 0), max(-after, 0)) for before, after in pairs]
    if any(sum(crop) > size for crop, size in zip(crops, x.shape, strict=True)):
        raise ValueError(f"pads {pairs} crop more than shape {x.shape} holds")
    x = sliced(x, {axis: slice(a, x.shape[axis] - b) for axis, (a, b) in enumerate(crops)})
    added = tuple((max(before, 0), max(after, 0)) for before, after in pairs)
    if not any(map(any, added)):
        return x
    shape = tuple(size + sum(pair) for size, pair in zip(x.shape, added, strict=True))
    padded = Tensor(Pad(added, constant(fill, x.dtype).value.reshape(())), [x], shape, x.dtype)
    if mode == "constant" or not padded.size:
        return padded
    for axis in reversed(range(x.ndim)):
        if any(added[axis]):
            x = _extend(x, axis, *added[axis], mode)
    return x


def _extend(x: Tensor, axis: int, before: int, after: int, mode: str) -> Tensor:
    size = x.shape[axis]
    if not size:
        raise ValueError(f"mode {mode!r} cannot extend the empty axis {axis} of shape {x.shape}")

    def cut(tensor: Tensor, *bounds: int | None) -> Tensor:
        return sliced(tensor, {axis: slice(*bounds)})

    def resized(length: int) -> Shape:
        return (*x.shape[:axis], length, *x.shape[axis + 1 :])

    if mode == "edge" or size == 1:
        ends = broadcast(cut(x, 0, 1), resized(before)), broadcast(cut(x, -1, None), resized(after))
        return concat([ends[0], x, ends[1]], axis)
    if mode == "wrap":
        mirror = cut(x, 0, 0)
    else:
        mirror = cut(x, -2, 0, -1) if mode == "reflect" else cut(x, None, None, -1)
    # Outside the data lies one period over and over: x, then its mirror image.
    if max(before, after) <= mirror.shape[axis]:
        return concat([cut(mirror, mirror.shape[axis] - before, None), x, cut(mirror, after)], axis)
    period = concat([x, mirror], axis)
    length = period.shape[axis]
    start = -before % length
    repeats = -(-(start + before + size + after) // length)
    head, tail = period.shape[:axis], period.shape[axis:]
    tiled = broadcast(reshape(period, (*head, 1, *tail)), (*head, repeats, *tail))
    return cut(reshape(tiled, resized(repeats * length)), start, start + before + size + after)


def panels(x: Tensor, width: int) -> Tensor:
    *leading, depth, count = x.shape
    return Tensor(Panels(width), [x], (*leading, -(-count // width), depth, width), x.dtype)


def outputs_first(weight: Tensor, groups: int) -> Tensor:
    """A transposed convolution's (Cin, Cout / groups, *k) weights as (Cout, Cin / groups, *k)."""
    inputs, outputs, *kernel = weight.shape
    shapes.conv_transpose_output_channels(inputs, weight.shape, groups)
    if groups == 1:
        return move_axis(weight, 1, 0)
    grouped = reshape(weight, (groups, inputs // groups, outputs, *kernel))
    return reshape(move_axis(grouped, 2, 1), (groups * outputs, inputs // groups, *kernel))
