"""Steps that resample axes, two neighbouring ones at a time."""

from collections.abc import Sequence
from math import prod

import numpy as np

from armops.graph import Array
from armops.graph.tensor import FLOAT
from armops.plan.arithmetic import PLAIN, Scaling, format_of
from armops.plan.builder import Builder, constant
from armops.plan.copying import dense
from armops.plan.steps import Grid
from armops.plan.views import ALIGNMENT, View, round_up

_SAMPLE = np.dtype([("first", np.int32), ("second", np.int32), ("weight", np.float32)])
_LONG_PIXEL = 256


def _samples(positions: Array) -> View:
    samples = np.empty(len(positions), _SAMPLE)
    samples["first"], samples["second"] = np.floor(positions), np.ceil(positions)
    samples["weight"] = positions - samples["first"]
    return constant(samples.view(np.int32))


def _repeats(indices: Array, size: int) -> int:
    times = len(indices) // size
    return times if np.array_equal(indices, np.arange(size).repeat(times)) else 0


def resample(
    builder: Builder,
    out: View,
    x: View,
    positions: dict[int, Array],
    linear: bool,
    scalings: Sequence[Scaling] = (PLAIN, PLAIN),
) -> View:
    """Into a dense `out`. `scalings` are for the result, then for x."""
    x, pending, loading = dense(builder, x), dict(positions), scalings[1]
    while pending:
        axis = max(pending)
        across: Array | None = pending.pop(axis)
        items = prod(x.shape[axis + 1 :])
        if axis - 1 in pending:
            first, down = axis - 1, pending.pop(axis - 1)
            height, width = x.shape[first : axis + 1]
        elif items >= _LONG_PIXEL:
            first, down, across, height, width = axis, positions[axis], None, x.shape[axis], 1
        else:
            first, down, height, width = axis, np.zeros(1), 1, x.shape[axis]
        shape = (*x.shape[:first], *out.shape[first:])
        to = builder.allocate(shape, FLOAT if linear else x.dtype) if pending else out
        out_width = width if across is None else len(across)
        line_bytes = round_up(max(width, out_width) * items * 4, ALIGNMENT) if linear else 0
        parameters = {
            "linear": linear,
            "formats": [format_of(to, scalings[0]), format_of(x, loading)] if linear else [],
            "height": height,
            "width": width,
            "out_height": len(down),
            "out_width": out_width,
            "pixel_items": items,
            "item_bytes": x.dtype.itemsize,
            "scratch_line_bytes": line_bytes,
            "repeats": 0 if linear or across is None else _repeats(across, width),
        }
        operands = [to, x, _samples(down), None if across is None else _samples(across)]
        grid = Grid(prod(x.shape[:first]) * len(down), 1, to.size)
        builder.run("resize", parameters, operands, grid, 3 * line_bytes)
        x = to
    return out
