"""Steps for sums, extremes and softmax."""

from math import prod

import numpy as np

from armops.graph.activations import Activation
from armops.graph.tensor import FLOAT
from armops.plan.arithmetic import Scaling, elementwise, format_of
from armops.plan.builder import Builder, constant
from armops.plan.copying import copy, dense
from armops.plan.steps import Grid, constant_named
from armops.plan.views import View
from armops.plan.windows import pool
from armops.shapes import Shape, Window

_LEAST_BYTES_REDUCED = 64


def reduce_middle(
    builder: Builder, out: View, x: View, kind: str, weights: View | None = None
) -> View:
    """Dense (rows, length, inner) to dense (rows, inner)."""
    rows, length, inner = x.shape
    if kind == "max" and x.dtype.kind != "f" and (inner > 1 or length < _LEAST_BYTES_REDUCED):
        window = Window((length,), (1,), (1,), ((0, 0),), (1,))
        return pool(builder, out.restrided((rows, 1, inner), (inner, inner, 1)), x, window)
    parameters = {
        "type": constant_named(x.dtype.name),
        "kind": constant_named("sum" if kind == "mean" else kind),
        "length": length,
        "inner": inner,
        "divisor": length if kind == "mean" else 1,
    }
    grid = Grid(rows, inner, x.size * x.dtype.itemsize // 8, column_grain=64)
    builder.run("reduce", parameters, [out, x, weights], grid, 0, x.size * (weights is not None))
    return out


def reduce(builder: Builder, out: View, x: View, kind: str, axes: Shape) -> View:
    """`out` keeps the reduced axes, with size 1."""
    order = [axis for axis in x.order if x.shape[axis] != 1]
    reduced = [axis for axis in order if axis in axes]
    kept = [axis for axis in order if axis not in axes]
    place = order.index(reduced[0]) if reduced else len(kept)
    order = [*kept[:place], *reduced, *kept[place:]]
    order += [axis for axis, size in enumerate(x.shape) if size == 1]
    sizes = [prod(x.shape[axis] for axis in part) for part in (kept[:place], reduced, kept[place:])]
    result = out
    if not out.transpose(order).is_dense:
        result = builder.allocate(out.shape, out.dtype, tuple(order))
    reduce_middle(builder, result, dense(builder, x.transpose(order)).reshape(*sizes), kind)
    copy(builder, out, result)
    return out


def arg_max(builder: Builder, out: View, x: View) -> View:
    """Along a last axis of up to AO_ARG_MAX_LENGTH, into a dense `out`."""
    parameters = {
        "type": constant_named(x.dtype.name),
        "length": x.shape[-1],
        "is_wide": out.dtype == np.int64,
    }
    grid = Grid(out.size, 1, x.size * x.dtype.itemsize // 2, row_grain=64)
    builder.run("arg_max", parameters, [out, dense(builder, x)], grid)
    return out


def softmax(builder: Builder, out: View, x: View, axis: int) -> View:
    shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    largest, total, share = (builder.allocate(shape, FLOAT, out.order) for _ in range(3))
    reduce(builder, largest, x, "max", (axis,))
    powers = builder.allocate(x.shape, FLOAT, out.order)
    elementwise(builder, powers, [x, largest], "subtract", Activation("exp"))
    reduce(builder, total, powers, "sum", (axis,))
    elementwise(builder, share, [constant(1, FLOAT), total], "divide")
    return elementwise(builder, out, [powers, share], "multiply")


def softmax_int8(builder: Builder, out: View, x: View, scale: float, storing: Scaling) -> View:
    """Along the last axis, into a dense `out`."""
    length = x.shape[-1]
    table = constant(np.exp(np.arange(256) * -scale), FLOAT)
    parameters = {"length": length, "format": format_of(out, storing)}
    grid = Grid(x.size // length, 1, x.size * 8)
    builder.run("softmax_int8", parameters, [out, dense(builder, x), table], grid)
    return out
