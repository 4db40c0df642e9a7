"""Copies between views, and the layouts that are made of them."""

from collections.abc import Sequence
from math import prod
from typing import Any

from armops.plan.builder import Builder, constant
from armops.plan.steps import Grid
from armops.plan.views import View, merge_axes
from armops.shapes import Shape

Axis = tuple[int, list[int]]

_LONG_RUN_BYTES = 128
_SMALL_PLANE_ITEMS = 48
_COLUMN_GRAIN = 64


def planes(
    outer: Sequence[Axis], rows: Axis, columns: Axis, cycles: int
) -> tuple[dict[str, Any], Grid]:
    """An ao_planes, and its grid."""
    fields = {
        "outer_axes": len(outer),
        "outer_sizes": [size for size, _ in outer],
        "outer_strides": list(zip(*(strides for _, strides in outer), strict=True)),
        "plane_rows": rows[0],
        "row_strides": rows[1],
        "column_strides": columns[1],
    }
    all_rows = prod(size for size, _ in outer) * rows[0]
    return fields, Grid(all_rows, columns[0], cycles, 16 if all_rows > 256 else 1, _COLUMN_GRAIN)


def copy(builder: Builder, to: View, source: View) -> None:
    """`source` broadcasts to the shape of `to`."""
    if not to.size or to.is_same(source):
        return
    item = to.dtype.itemsize
    axes = merge_axes([to, source.broadcast(to.shape)])
    if len(axes) > 2 and axes[-1][1] == [item, item] and axes[-1][0] * item < _LONG_RUN_BYTES:
        item *= axes.pop()[0]  # a short run moves as one item, which leaves two axes for the plane
    columns = axes.pop() if axes else (1, [item, item])
    rows: Axis = (1, [0, 0])
    if axes:
        contiguous = [index for index, (_, strides) in enumerate(axes) if strides[1] == item]
        chosen = contiguous[-1] if contiguous and columns[1][1] != item else -1
        if axes[chosen][0] * columns[0] < _SMALL_PLANE_ITEMS:
            # The innermost of the long axes, whose rows lie closest together.
            chosen = max(range(len(axes)), key=lambda i: (min(axes[i][0], _SMALL_PLANE_ITEMS), i))
        rows = axes.pop(chosen)
    fields, grid = planes(axes, rows, columns, to.size * to.dtype.itemsize // 4)
    builder.run("copy", {"planes": fields, "item_bytes": item}, [to, source], grid)


def fill(builder: Builder, to: View, value: Any) -> None:
    if to.size:
        copy(builder, to, constant(value, to.dtype))


def copied(builder: Builder, source: View, order: Shape | None = None) -> View:
    to = builder.allocate(source.shape, source.dtype, order)
    copy(builder, to, source)
    return to


def dense(builder: Builder, source: View) -> View:
    return source if source.is_dense else builder.prepare(copied, source)


def in_rows(builder: Builder, source: View) -> tuple[View, int]:
    """`source` with a `row_stride`, and that stride."""
    if (stride := source.row_stride) is None:
        source, stride = dense(builder, source), source.shape[-1] * source.dtype.itemsize
    return source, stride


def reshaped(builder: Builder, source: View, *shape: int) -> View:
    return source.try_reshape(shape) or dense(builder, source).reshape(*shape)


def pack_panels(builder: Builder, to: View, source: View, panel_axis: int) -> None:
    """Cut the last axis of `source` into panels, which `to` stacks along `panel_axis`.

    This is interleave4x4, transpose1xW and the packing of every kernel's weights.
    """
    *others, count = source.shape
    width = to.shape[-1]
    whole, rest = divmod(count, width)
    to = to.move_axis(panel_axis, -2)
    panels = source.take(-1, range(whole * width)).reshape(*others, whole, width)
    copy(builder, to.take(-2, range(whole)), panels)
    if rest:
        last = to.take(-2, range(whole, whole + 1))
        fill(builder, last, 0)
        tail = source.take(-1, range(whole * width, count)).reshape(*others, 1, rest)
        copy(builder, last.take(-1, range(rest)), tail)


def packed(builder: Builder, source: View, width: int) -> View:
    """(groups, ..., n) as (groups, panels, ..., width)."""
    groups, *depth, count = source.shape
    to = builder.allocate((groups, -(-count // width), *depth, width), source.dtype)
    pack_panels(builder, to, source, 1)
    return to


def pad_around(builder: Builder, to: View, inside: Sequence[range], value: Any) -> None:
    """Fill all of `to` but the box `inside`."""
    for axis in to.order:
        kept = inside[axis]
        fill(builder, to.take(axis, range(kept.start)), value)
        fill(builder, to.take(axis, range(kept.stop, to.shape[axis])), value)
        to = to.take(axis, kept)


def box(view: View, ranges: Sequence[range]) -> View:
    for axis, indices in enumerate(ranges):
        view = view.take(axis, indices)
    return view


def padded(builder: Builder, source: View, pads: Sequence[tuple[int, int]], value: Any) -> View:
    shape = tuple(size + sum(pad) for size, pad in zip(source.shape, pads, strict=True))
    inside = [range(pad[0], pad[0] + size) for size, pad in zip(source.shape, pads, strict=True)]
    to = builder.allocate(shape, source.dtype)
    pad_around(builder, to, inside, value)
    copy(builder, box(to, inside), source)
    return to
