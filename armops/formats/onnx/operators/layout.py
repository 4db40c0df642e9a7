"""Operators that rearrange a tensor, or report its shape."""

from collections.abc import Sequence
from math import prod
from typing import Any, Literal

import numpy as np

from armops import graph
from armops.formats.common import layout
from armops.formats.onnx.operators.operands import integers, number
from armops.formats.onnx.signatures import Floats, Ints, Table
from armops.graph import Array, Tensor
from armops.graph.tensor import FLOAT
from armops.shapes import broadcast_shape

operator = Table()

BlockOrder = Literal["DCR", "CRD"]
PadMode = Literal["constant", "reflect", "edge", "wrap"]


@operator("Identity")
def identity(x: Tensor) -> Tensor:
    return x


@operator("Constant")
def constant(
    *,
    value: Array | None = None,
    value_float: float | None = None,
    value_floats: Floats | None = None,
    value_int: int | None = None,
    value_ints: Ints | None = None,
) -> Tensor:
    forms: list[tuple[Any, Any]] = [(value, None), (value_float, FLOAT), (value_floats, FLOAT)]
    forms += [(value_int, np.int64), (value_ints, np.int64)]
    given = [graph.constant(form, dtype) for form, dtype in forms if form is not None]
    if len(given) != 1:
        raise ValueError(f"it must have one value, got {len(given)}")
    return given[0]


@operator("Shape")
def shape_of(x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return graph.constant(x.shape[start:end], np.int64)


@operator("Size")
def size_of(x: Tensor) -> Tensor:
    return graph.constant(x.size, np.int64)


@operator("Reshape")
def reshape(x: Tensor, shape: Tensor, *, allowzero: bool = False) -> Tensor:
    sizes = integers("shape", shape)
    if not allowzero:
        if 0 in sizes[x.ndim :]:
            raise ValueError(f"shape {sizes} copies a size that shape {x.shape} lacks")
        sizes = tuple([size or x.shape[axis] for axis, size in enumerate(sizes)])
    return graph.reshape(x, sizes)


@operator("Flatten")
def flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    if abs(axis) > x.ndim:
        raise ValueError(f"axis must be from {-x.ndim} to {x.ndim}, got {axis}")
    return graph.reshape(x, (prod(x.shape[:axis]), prod(x.shape[axis:])))


@operator("Squeeze")
def squeeze_by_attribute(x: Tensor, *, axes: Ints = ()) -> Tensor:
    return layout.squeeze(x, axes or None)


@operator("Squeeze", since=13)
def squeeze(x: Tensor, axes: Tensor | None = None) -> Tensor:
    return layout.squeeze(x, integers("axes", axes) or None)


@operator("Unsqueeze")
def unsqueeze_by_attribute(x: Tensor, *, axes: Ints) -> Tensor:
    return layout.unsqueeze(x, axes)


@operator("Unsqueeze", since=13)
def unsqueeze(x: Tensor, axes: Tensor) -> Tensor:
    return layout.unsqueeze(x, integers("axes", axes))


@operator("Transpose")
def transpose(x: Tensor, *, perm: Ints = ()) -> Tensor:
    return graph.transpose(x, perm or range(x.ndim)[::-1])


@operator("Expand")
def expand(x: Tensor, shape: Tensor) -> Tensor:
    return graph.broadcast(x, broadcast_shape(x.shape, integers("shape", shape)))


@operator("Tile")
def tile(x: Tensor, repeats: Tensor) -> Tensor:
    return layout.tile(x, integers("repeats", repeats))


@operator("Concat")
def concat(first: Tensor, *rest: Tensor, axis: int) -> Tensor:
    return graph.concat([first, *rest], axis)


@operator("Split", outputs=None)
def split_by_attribute(x: Tensor, *, outputs: int, axis: int = 0, split: Ints = ()) -> list[Tensor]:
    if len(split) not in (0, outputs):
        raise ValueError(f"sizes {split} do not make {outputs} outputs")
    return layout.split(x, split or outputs, axis)


@operator("Split", since=13, outputs=None)
def split(
    x: Tensor,
    sizes: Tensor | None = None,
    *,
    outputs: int,
    axis: int = 0,
    num_outputs: int | None = None,
) -> list[Tensor]:
    parts = integers("split", sizes)
    if num_outputs is not None:
        if parts or num_outputs != outputs:
            raise ValueError(f"num_outputs {num_outputs} contradicts the node's sizes or outputs")
        length = x.shape[layout.distinct_axes([axis], x.ndim)[0]]
        each = -(-length // outputs)
        parts = tuple(min(each, max(length - index * each, 0)) for index in range(outputs))
    return split_by_attribute(x, outputs=outputs, axis=axis, split=parts)


def _slice(x: Tensor, starts: Ints, ends: Ints, axes: Ints, steps: Ints) -> Tensor:
    axes = layout.distinct_axes(axes or range(len(starts)), x.ndim)
    steps = steps or (1,) * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(steps):
        raise ValueError(
            f"starts, ends, axes and steps differ in length: {starts, ends, axes, steps}"
        )
    # Going backward from before the start, ONNX still takes the first item and Python does not.
    cuts = {
        axis: slice(max(start, -x.shape[axis]), end, step)
        for axis, start, end, step in zip(axes, starts, ends, steps, strict=True)
    }
    return graph.sliced(x, cuts)


@operator("Slice")
def slice_by_attributes(x: Tensor, *, starts: Ints, ends: Ints, axes: Ints = ()) -> Tensor:
    return _slice(x, starts, ends, axes, ())


@operator("Slice", since=10)
def slice_by_inputs(
    x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None = None, steps: Tensor | None = None
) -> Tensor:
    bounds = integers("starts", starts), integers("ends", ends)
    return _slice(x, *bounds, integers("axes", axes), integers("steps", steps))


def _pairs(x: Tensor, pads: Ints, axes: Ints) -> list[tuple[int, int]]:
    axes = layout.distinct_axes(axes or range(x.ndim), x.ndim)
    if len(pads) != 2 * len(axes):
        raise ValueError(f"pads must hold {2 * len(axes)} numbers, got {pads}")
    pairs = {axis: (pads[index], pads[len(axes) + index]) for index, axis in enumerate(axes)}
    return [pairs.get(axis, (0, 0)) for axis in range(x.ndim)]


def pad_with(x: Tensor, pairs: Sequence[tuple[int, int]], fill: Tensor) -> Tensor:
    """`fill` may differ from run to run. No pad is negative."""
    if fill.is_constant:
        return graph.pad(x, pairs, fill=number("the padding value", fill))
    for axis, pair in enumerate(pairs):
        before, after = (
            [graph.broadcast(graph.reshape(fill, ()), layout.with_size(x.shape, axis, size))]
            if size
            else []
            for size in pair
        )
        x = graph.concat([*before, x, *after], axis)
    return x


@operator("Pad")
def pad_by_attributes(
    x: Tensor, *, pads: Ints, mode: PadMode = "constant", value: float = 0.0
) -> Tensor:
    return graph.pad(x, _pairs(x, pads, ()), mode, value)


@operator("Pad", since=11)
def pad(
    x: Tensor,
    pads: Tensor,
    fill: Tensor | None = None,
    axes: Tensor | None = None,
    *,
    mode: PadMode = "constant",
) -> Tensor:
    pairs = _pairs(x, integers("pads", pads), integers("axes", axes))
    if mode != "constant":
        return graph.pad(x, pairs, mode)
    # Cropping comes second, since it may reach into the padding at the other end.
    added = [(max(before, 0), max(after, 0)) for before, after in pairs]
    padded = pad_with(x, added, fill if fill and fill.size else graph.constant(0, x.dtype))
    return graph.pad(padded, [(min(before, 0), min(after, 0)) for before, after in pairs])


@operator("DepthToSpace")
def depth_to_space(x: Tensor, *, blocksize: int, mode: BlockOrder = "DCR") -> Tensor:
    return layout.depth_to_space(x, blocksize, channels_outermost=mode == "CRD")


@operator("SpaceToDepth")
def space_to_depth(x: Tensor, *, blocksize: int, mode: BlockOrder = "DCR") -> Tensor:
    return layout.space_to_depth(x, blocksize, channels_outermost=mode == "CRD")
