"""Steps for the GEMM: packing its weights, and cutting it into blocks that fit the caches."""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from armops._native import Backend, lib
from armops.graph import Array
from armops.graph.memo import derive
from armops.graph.tensor import FLOAT, INT8
from armops.plan.arithmetic import elementwise
from armops.plan.builder import Builder, constant
from armops.plan.caches import caches
from armops.plan.copying import copy, dense, fill, in_rows, packed
from armops.plan.products import Layer, finishing
from armops.plan.reductions import reduce_middle
from armops.plan.steps import Grid, Lines, constant_named
from armops.plan.views import ALIGNMENT, View, round_up
from armops.plan.windows import patch_fields
from armops.shapes import Window

_SUM_BYTES = 4
_COLLIDING_STRIDE = 2048  # rows a multiple of this apart compete for the same few cache sets
_MOST_UNPACKED_ROWS = 3
_FLOAT_BLOCK_DEPTH = 256  # a panel of 16 KiB; longer sums would also round more


class Blocks(NamedTuple):
    rows: int
    depth: int
    panels: int


def even_share(total: int, most: int, grain: int) -> int:
    """The size of the fewest equal blocks, in whole grains, of about `most` or less."""
    return round_up(-(-total // -(-total // max(most, grain))), grain)


def choose_blocks(backend: Backend, rows: int, depth: int, columns: int, item: int) -> Blocks:
    """One operand stays in half of L1 while the other streams past it."""
    level1, level2 = caches()
    room, tile = level1 // 2, backend.tile_rows if item > 1 else backend.int8_tile_rows
    panels = -(-columns // backend.panel_columns)
    row_bytes = depth * item
    if row_bytes * columns <= level2 // 2 and room // row_bytes >= 4 * tile:
        return Blocks(even_share(rows, min(room // row_bytes, 24 * tile), tile), depth, panels)
    # Each block of rows reads all the weights again, perhaps from memory, so it must be tall.
    block_rows = even_share(rows, min(max(level2 // 4 // row_bytes, 16 * tile), 48 * tile), tile)
    most = room // backend.panel_columns if item == 1 else _FLOAT_BLOCK_DEPTH
    block_depth = even_share(depth, most, lib.AO_INT8_DEPTH_STEP)
    if block_depth < depth:
        panels = min(
            panels, max(level2 // 4 // (block_rows * backend.panel_columns * _SUM_BYTES), 1)
        )
    return Blocks(block_rows, block_depth, panels)


def block_fields(
    backend: Backend, blocks: Blocks, depth: int, offset: int
) -> tuple[dict[str, int], int]:
    """ao_gemm's fields for blocks whose scratch starts at `offset`, and where that scratch ends."""
    panels = blocks.panels if blocks.depth < depth else 0
    row_sums_offset = offset + panels * blocks.rows * backend.panel_columns * _SUM_BYTES
    fields = {
        "block_rows": blocks.rows,
        "block_depth": blocks.depth,
        "block_panels": blocks.panels,
        "partials_offset": offset,
        "row_sums_offset": row_sums_offset,
    }
    return fields, row_sums_offset + blocks.rows * _SUM_BYTES


def spread_stride(row_bytes: int) -> int:
    return row_bytes + ALIGNMENT * (row_bytes % (_COLLIDING_STRIDE // 4) == 0)


def pack_weights(builder: Builder, weight: View) -> View:
    """(groups, columns, *depth) as panels, in the order that the tiles read them."""
    width = builder.backend.panel_columns
    if weight.dtype != INT8:
        return packed(builder, weight.move_axis(1, -1), width)
    groups, columns, *axes = weight.shape
    depth = prod(axes)
    whole_steps = round_up(depth, lib.AO_INT8_DEPTH_STEP)
    if depth < whole_steps or not weight.is_dense:
        rows = builder.allocate((groups, columns, whole_steps), INT8)
        fill(builder, rows.take(2, range(depth, whole_steps)), 0)
        copy(builder, rows.take(2, range(depth)).reshape(*weight.shape), weight)
        weight = rows
    # The depths that one instruction multiplies move together, as one wider item.
    group = builder.backend.int8_depth_group
    shape, strides = (
        (groups, whole_steps // group, columns),
        (columns * whole_steps, group, whole_steps),
    )
    items = View(weight.buffer, weight.offset, shape, strides, np.dtype(f"i{group}"))
    return packed(builder, items, width)


def whole_panels(builder: Builder, values: View) -> View:
    """(groups, columns), with each group padded to whole panels."""
    width = builder.backend.panel_columns
    if values.shape[1] % width == 0 and values.is_dense:
        return values
    return builder.prepare(packed, values, width)


def _avoids_lowest(weight: Array) -> bool:
    return bool(weight.min() > -128)


def _products(backend: Backend, layer: Layer) -> str:
    if layer.zero_points is None:
        return "float_products"
    may_pair = backend.pairs_products and layer.weight.is_constant
    pairs = may_pair and derive(_avoids_lowest, layer.weight.array)
    return "paired_int8_products" if pairs else "int8_products"


def _shared_zero_point(layer: Layer) -> int | None:
    if layer.zero_points is None:
        return 0
    zero_points = layer.zero_points.weight
    return int(zero_points.flat[0]) if zero_points.min() == zero_points.max() else None


def _int8_operands(builder: Builder, layer: Layer) -> list[View | None]:
    assert layer.zero_points is not None
    scales = layer.requantization.multiplier if layer.requantization else None
    zero_points = layer.zero_points.weight if _shared_zero_point(layer) is None else None
    return [
        None if values is None else whole_panels(builder, constant(layer.per_channel(values)))
        for values in (scales, zero_points)
    ]


class Rows(NamedTuple):
    """Where the rows of a GEMM's operand lie, in bytes."""

    view: View
    stride: int
    group_stride: int


def _is_pointwise(window: Window, image: View) -> bool:
    return (
        {*window.kernel, *window.stride} == {1}
        and window.output == image.shape[1:-1]
        and not any(before for before, _ in window.pads)
    )


def gemm(
    builder: Builder,
    out: Rows,
    a: Rows,
    rows: int,
    layer: Layer,
    window: Window | None = None,
    residual: View | None = None,
) -> None:
    """With a `window`, a is a channels-last image and its patches are the rows."""
    backend, item = builder.backend, layer.weight.dtype.itemsize
    groups, columns = layer.bias.shape
    depth = layer.depth if item > 1 else round_up(layer.depth, lib.AO_INT8_DEPTH_STEP)
    blocks = choose_blocks(backend, rows, depth, columns, item)
    collides = (
        a.stride % _COLLIDING_STRIDE == 0 and rows > 2 and columns > 2 * backend.panel_columns
    )
    image, lines = a.view, window and Lines.of(window)
    gathers = (
        depth > layer.depth or collides or not (window is None or _is_pointwise(window, image))
    )
    if window is None:
        window = Window((1,), (1,), (1,), ((0, 0),), (rows,))
        image = a.view.restrided((1, rows, layer.depth), (0, a.stride, item))
    bias, epilogue = finishing(builder, layer, backend.int8_input_offset)
    parameters: dict[str, Any] = {
        "products": constant_named(_products(backend, layer)),
        "depth": depth,
        "columns": columns,
        "a_stride": a.stride,
        "a_group_stride": a.group_stride,
        "weight_zero_point": _shared_zero_point(layer) or 0,
        "out_stride": out.stride,
        "out_group_stride": out.group_stride,
        "epilogue": epilogue,
    }
    gathered_bytes = 0
    if gathers:
        stride, channels = spread_stride(depth * item), layer.depth // prod(window.kernel)
        parameters["gathers"] = True
        parameters["patches"] = patch_fields(
            window, image, a.stride, channels, stride, layer.padding
        )
        gathered_bytes = round_up(blocks.rows * stride, ALIGNMENT)
    fields, scratch_bytes = block_fields(backend, blocks, depth, gathered_bytes)
    if residual is not None:
        residual, parameters["residual_stride"] = in_rows(builder, residual)
    weights = builder.prepare(pack_weights, layer.weight)
    rest = [residual] if item > 1 else _int8_operands(builder, layer)
    multiply_adds = rows * layer.weight.size
    grid = Grid(
        rows,
        groups * -(-columns // backend.panel_columns),
        multiply_adds // (8 if item > 1 else 16)
        + rows * groups * columns // 2
        + layer.weight.size // 2,
        row_grain=backend.tile_rows if item > 1 else backend.int8_tile_rows,
        splits_columns_first=groups > 1 or columns > 2 * rows,
    )
    operands = [out.view, a.view, weights, whole_panels(builder, bias), *rest]
    builder.run("gemm", parameters | fields, operands, grid, scratch_bytes, multiply_adds, lines)


def _multiply_unpacked(builder: Builder, sums: View, vectors: View, matrix: View) -> bool:
    """sums[i] = matrix @ vectors[i], if the matrix can be read as it lies."""
    count, depth = matrix.shape
    if matrix.is_dense:
        stacked = matrix.reshape(count, depth, 1)
    elif matrix.transpose((1, 0)).is_dense:
        stacked = matrix.transpose((1, 0)).reshape(1, depth, count)
    else:
        return False
    vectors = dense(builder, vectors)
    for index in range(vectors.shape[0]):
        reduce_middle(builder, sums.at(index), stacked, "dot", vectors.at(index))
    return True


def matmul(builder: Builder, out: View, a: View, layer: Layer, residual: View | None) -> None:
    """(groups, M, K) by the layer's (groups, N, K), into an `out` that has a `row_stride`."""
    groups, rows, _ = a.shape
    columns = layer.bias.shape[1]
    if a.dtype == FLOAT and groups == 1 and residual is None:
        # A vector uses each weight once, so packing would cost more than the product.
        sums, weight = builder.allocate(out.shape, FLOAT), layer.weight.at(0)
        few_rows = rows <= _MOST_UNPACKED_ROWS and not weight.is_constant
        if (few_rows and _multiply_unpacked(builder, sums.at(0), a.at(0), weight)) or (
            columns == 1 and _multiply_unpacked(builder, sums.reshape(1, rows), weight, a.at(0))
        ):
            elementwise(builder, out, [sums, layer.bias], "add", layer.activation)
            return
    if a.at(0).row_stride is None:
        a = dense(builder, a)
    if residual is not None and groups > 1:
        residual = dense(builder, residual)
    targets, sources = (Rows(x, x.at(0).row_stride or 0, x.strides[0]) for x in (out, a))
    gemm(builder, targets, sources, rows, layer, None, residual)
