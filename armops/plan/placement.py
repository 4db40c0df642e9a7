"""Decides where tensors are written, so that results and concatenations need no copy."""

from collections.abc import Sequence

from armops.graph import Tensor
from armops.graph.moves import Concat, Pad, Reshape, Transpose
from armops.plan.builder import Builder
from armops.plan.copying import box
from armops.plan.views import View
from armops.shapes import Shape

_SHORTEST_STRIDED_ROW = 8


def part_ranges(tensor: Tensor) -> list[list[range]]:
    """Where each input of a Concat or Pad lies within it."""
    if isinstance(tensor.op, Pad):
        sides = zip(tensor.op.pads, tensor.inputs[0].shape, strict=True)
        return [[range(before, before + size) for (before, _), size in sides]]
    parts, start, axis = [], 0, tensor.op.axis
    for part in tensor.inputs:
        ranges = [range(size) for size in part.shape]
        ranges[axis] = range(start, start + part.shape[axis])
        start += part.shape[axis]
        parts.append(ranges)
    return parts


class Placement:
    """Works back from the outputs, noting where each tensor is wanted in the end."""

    def __init__(
        self, builder: Builder, tensors: Sequence[Tensor], wanted: dict[Tensor, View]
    ) -> None:
        self._builder, self._wanted = builder, wanted
        for tensor in reversed(tensors):
            view, op = wanted.get(tensor), tensor.op
            if isinstance(op, Concat | Pad) and tensor.size:
                wanted[tensor] = view = self.destination(tensor)
                for part, ranges in zip(tensor.inputs, part_ranges(tensor), strict=True):
                    wanted.setdefault(part, box(view, ranges))
            elif view and isinstance(op, Transpose):
                wanted.setdefault(tensor.inputs[0], view.untranspose(op.axes))
            elif (
                view
                and isinstance(op, Reshape)
                and (source := view.try_reshape(tensor.inputs[0].shape))
            ):
                wanted.setdefault(tensor.inputs[0], source)

    def destination(self, tensor: Tensor, order: Shape | None = None, dense: bool = False) -> View:
        """Memory for `tensor` that, with its axes in `order`, is dense or has a `row_stride`.

        A Concat or Pad is only promised a contiguous last axis.
        """
        order = order or tensor.order
        if view := self._wanted.get(tensor):
            ordered = view.transpose(order)
            if ordered.is_dense:
                return view
            # Copies write any strides, so one of these can lie within another.
            if isinstance(tensor.op, Concat | Pad) and ordered.strides[-1] == view.dtype.itemsize:
                return view
            if not dense and ordered.shape[-1] >= _SHORTEST_STRIDED_ROW and ordered.row_stride:
                return view
        return self._builder.allocate(tensor.shape, tensor.dtype, order)
