"""Operators that reshape, cut, join and pad tensors, and the arithmetic of shapes."""

import math

import numpy as np

from armops import _arguments as check
from armops import graph, shapes
from armops.formats.common import layout, ordering
from armops.formats.tflite.node import Node, Reads, integers, number, operator, pairs
from armops.graph import Array, Tensor


@operator("RESHAPE", reads=Reads.MOVED)
def reshape(
    node: Node, x: Tensor, shape: Tensor | None = None, *, new_shape: Array | int = 0
) -> Tensor:
    """The shape is an input if that is a vector, and otherwise an option."""
    if shape and shape.ndim == 1:
        return graph.reshape(x, integers(shape))
    sizes = integers(graph.constant(new_shape))
    return graph.reshape(x, [] if sizes == [0] else sizes)  # early files spell a scalar so


@operator("SQUEEZE", reads=Reads.MOVED)
def squeeze(node: Node, x: Tensor, *, squeeze_dims: Array | int = 0) -> Tensor:
    axes = integers(graph.constant(squeeze_dims)) if np.ndim(squeeze_dims) else None
    return layout.squeeze(x, axes or None)


@operator("EXPAND_DIMS", reads=Reads.MOVED)
def expand_dims(node: Node, x: Tensor, axis: Tensor) -> Tensor:
    return layout.unsqueeze(x, [number(axis)])


@operator("TRANSPOSE", reads=Reads.MOVED)
def transpose(node: Node, x: Tensor, axes: Tensor) -> Tensor:
    return graph.transpose(x, integers(axes))


@operator("REVERSE_V2", reads=Reads.MOVED)
def reverse(node: Node, x: Tensor, axes: Tensor) -> Tensor:
    reversed_axes = layout.distinct_axes(integers(axes), x.ndim)
    return graph.sliced(x, dict.fromkeys(reversed_axes, slice(None, None, -1)))


@operator("BROADCAST_TO", reads=Reads.MOVED)
def broadcast_to(node: Node, x: Tensor, shape: Tensor) -> Tensor:
    return graph.broadcast(x, integers(shape))


@operator("FILL", reads=Reads.STORED)
def fill(node: Node, shape: Tensor, value: Tensor) -> Tensor:
    return graph.broadcast(graph.reshape(value, ()), integers(shape))


@operator("TILE", reads=Reads.MOVED)
def tile(node: Node, x: Tensor, repeats: Tensor) -> Tensor:
    return layout.tile(x, integers(repeats))


@operator("CONCATENATION")
def concatenation(node: Node, *parts: Tensor, axis: int = 0) -> Tensor:
    return graph.concat([graph.reshape(part, part.shape or (1,)) for part in parts], axis)


@operator("PACK")
def pack(node: Node, *parts: Tensor, axis: int = 0) -> Tensor:
    return layout.stack(parts, axis)


@operator("UNPACK", reads=Reads.MOVED)
def unpack(node: Node, x: Tensor, *, axis: int = 0) -> list[Tensor]:
    return layout.unstack(x, axis)


@operator("SPLIT", reads=Reads.MOVED)
def split(node: Node, axis: Tensor, x: Tensor) -> list[Tensor]:
    return layout.split(x, len(node.output_dtypes), number(axis))


@operator("SPLIT_V", reads=Reads.MOVED)
def split_v(node: Node, x: Tensor, sizes: Tensor, axis: Tensor) -> list[Tensor]:
    """One size may be -1, for the rest."""
    along, given = check.axis("axis", number(axis), x.ndim), integers(sizes)
    if given.count(-1) == 1:
        given[given.index(-1)] = x.shape[along] - sum(given) - 1
    return layout.split(x, given, along)


@operator("SLICE", reads=Reads.MOVED)
def slice_(node: Node, x: Tensor, begin: Tensor, size: Tensor) -> Tensor:
    starts, counts = integers(begin), integers(size)
    cuts = {}
    for axis, (length, start, count) in enumerate(zip(x.shape, starts, counts, strict=True)):
        stop = length if count == -1 else start + count
        if not 0 <= start <= stop <= length:
            raise ValueError(f"sizes {counts} from {starts} do not fit shape {x.shape}")
        cuts[axis] = slice(start, stop)
    return graph.sliced(x, cuts)


@operator("STRIDED_SLICE", reads=Reads.MOVED)
def strided_slice(
    node: Node,
    x: Tensor,
    begin: Tensor,
    end: Tensor,
    strides: Tensor,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    offset: bool = False,
) -> Tensor:
    """NumPy's basic indexing. Bit i of each mask says what kind of index entry i is."""
    entries = list(zip(integers(begin), integers(end), integers(strides), strict=True))
    listed = (1 << len(entries)) - 1
    if (ellipsis_mask & listed).bit_count() > 1:
        raise ValueError(f"ellipsis_mask {ellipsis_mask} has more than one bit set")
    skipped = x.ndim - (listed & ~ellipsis_mask & ~new_axis_mask).bit_count()
    if skipped < 0:
        raise ValueError(f"{len(entries)} indices are too many for shape {x.shape}")
    cuts: dict[int, slice] = {}
    shape: list[int] = []
    axis = 0
    for entry, (start, stop, step) in enumerate(entries):
        bit = 1 << entry
        if ellipsis_mask & bit:
            shape += x.shape[axis : axis + skipped]
            axis += skipped
        elif new_axis_mask & bit:
            shape.append(1)
        else:
            indices = range(x.shape[axis])
            cut = slice(None if begin_mask & bit else start, None if end_mask & bit else stop, step)
            if shrink_axis_mask & bit:
                index = indices[cut.start or 0]
                cut = slice(index, index + 1)
            else:
                if offset and cut.stop is not None:  # `end` counts from the start
                    stop += indices[cut].start
                    cut = slice(cut.start, stop, step)
                shape.append(len(indices[cut]))
            cuts[axis] = cut
            axis += 1
    return graph.reshape(graph.sliced(x, cuts), (*shape, *x.shape[axis:]))


def _pads(paddings: Tensor) -> list[tuple[int, int]]:
    pads = pairs(paddings)
    if min(map(min, pads), default=0) < 0:
        raise ValueError(f"paddings must not be negative, got {pads}")
    return pads


@operator("PAD", "PADV2", reads=Reads.MOVED)
def pad(node: Node, x: Tensor, paddings: Tensor, value: Tensor | None = None) -> Tensor:
    return graph.pad(x, _pads(paddings), fill=number(value) if value else 0)


@operator("MIRROR_PAD", reads=Reads.MOVED)
def mirror_pad(node: Node, x: Tensor, paddings: Tensor, *, mode: str = "reflect") -> Tensor:
    return graph.pad(x, _pads(paddings), mode)


@operator("SHAPE", reads=Reads.STORED)
def shape_of(node: Node, x: Tensor) -> Tensor:
    return graph.constant(x.shape, node.dtype)


@operator("RANK", reads=Reads.STORED)
def rank(node: Node, x: Tensor) -> Tensor:
    return graph.constant(x.ndim, node.dtype)


@operator("ZEROS_LIKE")
def zeros_like(node: Node, x: Tensor) -> Tensor:
    return graph.broadcast(graph.constant(0, x.dtype), x.shape)


@operator("BROADCAST_ARGS")
def broadcast_args(node: Node, a: Tensor, b: Tensor) -> Tensor:
    shape = shapes.broadcast_shape(tuple(integers(a)), tuple(integers(b)))
    return graph.constant(shape, node.dtype)


@operator("RANGE")
def range_(node: Node, start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    first, last, step = (x.dtype.type(number(x)) for x in (start, limit, delta))
    if not step or (last < first if step > 0 else last > first):
        raise ValueError(f"steps of {step} do not lead from {first} to {last}")
    if start.dtype.kind == "f":
        with np.errstate(all="ignore"):
            count = math.ceil((last - first) / step)
    else:
        count = len(range(first, last, step))
    return ordering.progression(first, step, count, start.dtype)
