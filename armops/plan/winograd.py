"""Steps for Winograd's convolution, and the choice of when it pays."""

from math import prod, sqrt

import numpy as np

from armops._native import Backend
from armops.graph import Array
from armops.graph.tensor import FLOAT
from armops.plan.arithmetic import activation_fields, as_floats, elementwise
from armops.plan.builder import Builder, constant
from armops.plan.caches import caches
from armops.plan.copying import dense, in_rows, pack_panels
from armops.plan.gemm import Rows, block_fields, choose_blocks, even_share, gemm, spread_stride
from armops.plan.products import Layer
from armops.plan.steps import Grid
from armops.plan.views import ALIGNMENT, View, round_up
from armops.plan.windows import window_fields
from armops.shapes import Window

_POINTS = {2: (0, 1, -1), 4: (0, sqrt(0.5), -sqrt(0.5), sqrt(2), -sqrt(2))}  # and infinity

# In the time of one multiply-add, about the same on the A72 and the A76.
_FETCH_COST = 6  # of one weight from memory: 5 on one core, and cores share the bandwidth
_TRANSFORM_COST = 11  # of one point of one channel


def _tiles(window: Window, tile: int) -> int:
    return prod(-(-size // tile) for size in window.output)


def _block_tiles(tiles: int, tile_bytes: int, weight_bytes: int, grain: int) -> int:
    """A block's points should stay in L2, but each block reads all the weights again."""
    level2 = caches().level2
    least = 8 * grain if weight_bytes > 2 * level2 else 3 * grain
    return even_share(tiles, max(level2 // 3 // tile_bytes, least), grain)


def choose_tile(backend: Backend, batch: int, layer: Layer, window: Window) -> int | None:
    """The tile with the least estimated time, or None for the plain GEMM."""
    groups, outputs, *_, inputs = layer.weight.shape
    if (
        (window.kernel, window.stride, window.dilation) != ((3, 3), (1, 1), (1, 1))
        or layer.zero_points is not None
        or not layer.weight.is_constant
        or groups > 1
        or inputs < backend.channel_block
        or outputs % backend.channel_block
    ):
        return None

    def cost(tile: int | None) -> int:
        if tile is None:
            return (batch * prod(window.output) + _FETCH_COST) * layer.weight.size
        tiles, points = batch * _tiles(window, tile), (tile + 2) ** 2
        products = (tiles + _FETCH_COST) * inputs * outputs
        return points * (products + tiles * (inputs + outputs) * _TRANSFORM_COST)

    return min((None, *_POINTS), key=cost)


def _weight_transform(tile: int) -> Array:
    """(points, taps), with the points in the kernel's order: x outermost."""
    finite = _POINTS[tile]
    rows = [np.array([1, p, p * p]) / prod(p - q for q in finite if q != p) for p in finite]
    rows[0] = np.abs(rows[0])  # the kernel gives the first point a positive sign
    along = np.array([*rows, [0, 0, 1]])
    return np.asarray(np.einsum("jx,iy->jiyx", along, along).reshape(-1, 9), FLOAT)


def _transformed(builder: Builder, weight: View, tile: int) -> View:
    """A point's panels are a sum of the taps' panels, so the transform is itself a GEMM."""
    _, outputs, _, _, inputs = weight.shape
    floats = weight if weight.dtype == FLOAT else as_floats(builder, weight, order=weight.order)
    taps = floats.at(0).transpose((1, 2, 3, 0))
    by_tap = builder.allocate(
        (3, 3, -(-outputs // builder.backend.panel_columns), inputs, builder.backend.panel_columns),
        FLOAT,
    )
    pack_panels(builder, by_tap, taps, 2)
    transform, count = constant(_weight_transform(tile)), by_tap.size // 9
    points = builder.allocate((transform.shape[0], count), FLOAT)
    layer = Layer(
        by_tap.reshape(1, 9, count).move_axis(1, 2), constant(0, FLOAT).broadcast((1, count))
    )
    gemm(builder, Rows(points, count * 4, 0), Rows(transform, 9 * 4, 0), transform.shape[0], layer)
    if weight.dtype == FLOAT:
        return points
    return elementwise(builder, builder.allocate(points.shape, weight.dtype), [points])


def winograd(
    builder: Builder,
    out: View,
    x: View,
    layer: Layer,
    window: Window,
    tile: int,
    residual: View | None,
) -> None:
    """Channels-last, into an `out` that has a `row_stride`."""
    backend, points, item = builder.backend, (tile + 2) ** 2, x.dtype.itemsize
    inputs, outputs, tiles = x.shape[-1], out.shape[-1], x.shape[0] * _tiles(window, tile)
    x, pixel_stride = in_rows(builder, x)
    residual, residual_stride = in_rows(builder, residual) if residual else (None, 0)
    sizes = points * (inputs + outputs) * item, points * inputs * outputs * item
    rows = _block_tiles(tiles, *sizes, backend.tile_rows)
    a_stride, out_stride = spread_stride(inputs * item), spread_stride(outputs * item)
    # An odd number of cache lines apart, the points spread over all the sets.
    inputs_stride, products_stride = (
        round_up(rows * s, 2 * ALIGNMENT) + ALIGNMENT for s in (a_stride, out_stride)
    )
    spare_offset = points * (inputs_stride + products_stride)
    blocks = choose_blocks(backend, rows, inputs, outputs, item)._replace(rows=rows)
    fields, scratch_bytes = block_fields(
        backend, blocks, inputs, spare_offset + round_up(outputs * item, ALIGNMENT)
    )
    parameters = {
        "window": window_fields(window, x.shape[1:-1], pixel_stride),
        "tile": tile,
        "channels": inputs,
        "out_stride": out.row_stride,
        "residual_stride": residual_stride,
        "inputs_stride": inputs_stride,
        "products_stride": products_stride,
        "products_offset": points * inputs_stride,
        "spare_offset": spare_offset,
        "gemm": {
            "depth": inputs,
            "columns": outputs,
            "a_stride": a_stride,
            "out_stride": out_stride,
            **fields,
        },
        "activation": activation_fields(layer.activation),
    }
    weights = builder.prepare(_transformed, layer.weight, tile)
    bias = dense(builder, layer.bias)
    zeros = constant(np.zeros(max(inputs, outputs), x.dtype))
    cycles, panels = tiles * points * inputs * outputs // 4, -(-outputs // backend.panel_columns)
    grid = Grid(tiles, panels, cycles, backend.tile_rows, 1, outputs > 8 * tiles)
    operands = [out, x, weights, bias, residual, zeros]
    builder.run("winograd", parameters, operands, grid, scratch_bytes, out.size * 9 * inputs)
