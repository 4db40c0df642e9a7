"""Steps for elementwise arithmetic and conversions."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from armops.graph.activations import IDENTITY, Activation
from armops.graph.tensor import FLOAT
from armops.plan.builder import Builder, constant
from armops.plan.copying import Axis, copied, dense, planes
from armops.plan.steps import Grid, constant_named
from armops.plan.views import View, merge_axes
from armops.quantization import Quantization
from armops.shapes import Shape

_SHORT_ROW = 64
_REPEATED_ROW = 256
_CHEAP_ACTIVATIONS = ("clamp", "leaky_relu", "hardsigmoid", "hardswish", "abs")


class Scaling(NamedTuple):
    """How a kernel converts stored integers: see ao_format."""

    scale: float = 1.0
    zero_point: int = 0

    @classmethod
    def loading(cls, quantization: Quantization | None) -> "Scaling":
        if quantization is None:
            return cls()
        return cls(float(quantization.scale), int(quantization.zero_point))

    @classmethod
    def storing(cls, quantization: Quantization) -> "Scaling":
        return cls(1 / float(quantization.scale), int(quantization.zero_point))


PLAIN = Scaling()


def format_of(view: View, scaling: Scaling = PLAIN) -> tuple[int, float, int]:
    return constant_named(view.dtype.name), *scaling


def activation_fields(activation: Activation) -> tuple[int, float, float]:
    kind = "identity" if activation == IDENTITY else activation.kind
    return constant_named(kind), activation.alpha, activation.beta


def activation_cycles(activation: Activation) -> int:
    """For each item, roughly."""
    return 1 if activation.kind in _CHEAP_ACTIVATIONS else 4


def _unbroadcast(view: View) -> View:
    sizes = [size if stride else 1 for size, stride in zip(view.shape, view.strides, strict=True)]
    return view.restrided(sizes, view.strides)


def _in_step(builder: Builder, out: View, inputs: Sequence[View]) -> tuple[list[View], list[Axis]]:
    """Inputs that are contiguous along the output's rows (one may be constant there), and axes."""
    views = [out, *(view.broadcast(out.shape) for view in inputs)]
    inner = next((axis for axis in reversed(out.order) if out.shape[axis] > 1), None)
    if inner is None:
        return views, [(1, [view.dtype.itemsize for view in views])]
    if not any(view.strides[inner] for view in views[1:]):
        views[1] = builder.prepare(copied, views[1], out.order)
    for index, view in enumerate(views):
        if index and view.strides[inner] not in (0, view.dtype.itemsize):
            in_order = builder.prepare(copied, _unbroadcast(view), out.order)
            views[index] = in_order.broadcast(out.shape)
    return views, merge_axes(views)


def _split_plane(axes: list[Axis], cycles: int) -> tuple[dict[str, Any], Grid]:
    rows = axes[-2] if len(axes) > 1 else (1, [0] * len(axes[-1][1]))
    return planes(axes[:-2], rows, axes[-1], cycles)


def _repeats_short_row(views: list[View], axes: list[Axis]) -> bool:
    """As a mean for each of three channels does, which would leave the vectors nearly empty."""
    if len(axes) != 2 or axes[1][0] >= _SHORT_ROW or axes[0][0] * axes[1][0] < 8 * _REPEATED_ROW:
        return False
    (_, row_strides), (columns, column_strides) = axes
    return all(
        column == view.dtype.itemsize and row in (0, columns * column)
        for view, row, column in zip(views, row_strides, column_strides, strict=True)
    )


def _as_long_rows(builder: Builder, views: list[View], axes: list[Axis]) -> Iterator[list[View]]:
    """The views with many short rows to each long one, then the rows left over."""
    (rows, row_strides), (columns, column_strides) = axes
    repeats = _REPEATED_ROW // columns
    whole, rest = divmod(rows, repeats)
    for first, count, times in ((0, whole, repeats), (rows - rest, 1, rest)):
        parts = []
        for view, row, column in zip(views, row_strides, column_strides, strict=True):
            part = view.restrided((count, times, columns), (times * row, row, column), first * row)
            parts.append(part if row else dense(builder, part.take(0, range(1))))
        yield parts


def elementwise(
    builder: Builder,
    out: View,
    inputs: Sequence[View],
    binary: str = "first",
    activation: Activation = IDENTITY,
    scalings: Sequence[Scaling] = (PLAIN,) * 3,
) -> View:
    """`out` is contiguous along its innermost axis, and `scalings` starts with its own."""
    if not out.size:
        return out
    views, axes = _in_step(builder, out, inputs)
    if _repeats_short_row(views, axes):
        for part, *operands in _as_long_rows(builder, views, axes):
            elementwise(builder, part, operands, binary, activation, scalings)
        return out
    fields, grid = _split_plane(axes, out.size * activation_cycles(activation))
    parameters = {
        "planes": fields,
        "formats": [format_of(*pair) for pair in zip(views, scalings, strict=False)],
        "binary": constant_named(binary),
        "activation": activation_fields(activation),
    }
    builder.run("elementwise", parameters, views, grid)
    return out


def as_floats(
    builder: Builder, x: View, scaling: Scaling = PLAIN, order: Shape | None = None
) -> View:
    out = builder.allocate(x.shape, FLOAT, order)
    return elementwise(builder, out, [x], scalings=[PLAIN, scaling])


def map_bytes(builder: Builder, out: View, x: View, table: View | None) -> View:
    views, axes = _in_step(builder, out, [x])
    fields, grid = _split_plane(axes, out.size // (4 if table is None else 1))
    builder.run("map_bytes", {"planes": fields}, [*views, table], grid)
    return out


def quantize(builder: Builder, out: View, x: View, quantization: Quantization) -> View:
    """A true division, as the definition has: a reciprocal would move some ties."""
    scale, zero_point = quantization.aligned(len(x.shape))
    if quantization.axis is None or (zero_point == zero_point.flat[0]).all():
        scalings = Scaling(1, int(zero_point.flat[0])), PLAIN, PLAIN
        return elementwise(builder, out, [x, constant(scale)], "divide", IDENTITY, scalings)
    # A store rounds, and takes NaN to 0, but has one zero point. So store the positive and the
    # negative steps apart, each with a byte's whole range, and add the zero points to their sum.
    halves = []
    for shift in (-128, 127):
        half = builder.allocate(x.shape, np.int8, out.order)
        scalings = Scaling(1, shift), PLAIN, PLAIN
        halves.append(
            elementwise(builder, half, [x, constant(scale)], "divide", IDENTITY, scalings)
        )
    steps = builder.allocate(x.shape, FLOAT, out.order)
    elementwise(builder, steps, halves, "add", IDENTITY, (PLAIN, Scaling(1, -128), Scaling(1, 127)))
    return elementwise(builder, out, [steps, constant(zero_point, FLOAT)], "add")


def dequantize(builder: Builder, out: View, x: View, quantization: Quantization) -> View:
    if quantization.axis is None:
        return elementwise(builder, out, [x], scalings=[PLAIN, Scaling.loading(quantization)])
    scale, zero_point = quantization.aligned(len(x.shape))
    shared = int(zero_point.flat[0])
    if (zero_point != shared).any():
        centred = builder.allocate(x.shape, FLOAT, out.order)
        x, shared = elementwise(builder, centred, [x, constant(zero_point, FLOAT)], "subtract"), 0
    scalings = PLAIN, Scaling(1, shared), PLAIN
    return elementwise(builder, out, [x, constant(scale)], "multiply", IDENTITY, scalings)
