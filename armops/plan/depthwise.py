"""Steps for depthwise convolution."""

from functools import partial
from math import prod

import numpy as np

from armops._native import Backend
from armops.graph import Array
from armops.graph.memo import derive
from armops.plan.builder import Builder, constant
from armops.plan.copying import copy, dense, in_rows, pack_panels, padded, reshaped
from armops.plan.products import Layer, finishing
from armops.plan.steps import Grid, Lines, constant_named
from armops.plan.views import View, round_up
from armops.plan.windows import POINTER_BYTES, window_fields
from armops.shapes import Window

_TABLE_ENTRIES = 512
_PIXELS = 4


def _centred(zero_points: Array, weight: Array) -> Array:
    shape = zero_points.shape + (1,) * (weight.ndim - 2)
    return np.asarray(weight.astype(np.int16) - zero_points.reshape(shape).astype(np.int16))


def _for_dot_products(centred: Array) -> tuple[str, Array]:
    """(groups, outputs, quads x parts, columns, 1), where an item is four lines of a column."""
    groups, outputs, *_, columns, _ = centred.shape
    lines = centred.reshape(groups, outputs, -1, columns).swapaxes(2, 3)
    first = np.clip(lines, -128, 127)
    parts = [first] if (first == lines).all() else [first, lines - first]
    quads = np.zeros((len(parts), *lines.shape[:3], round_up(lines.shape[3], 4)), np.int8)
    quads[..., : lines.shape[3]] = parts
    items = quads.view(np.int32).transpose(1, 2, 4, 0, 3).reshape(groups, outputs, -1, columns, 1)
    return "dot_products" if len(parts) == 1 else "split_dot_products", items


def _fastest_form(backend: Backend, zero_points: Array, weight: Array) -> tuple[str, Array]:
    centred = _centred(zero_points, weight)
    if backend.has_dot_product and prod(weight.shape[2:-2]) >= 2 and centred.max() < 255:
        return _for_dot_products(centred)
    if backend.pairs_products and np.abs(centred).max() < 128:
        return "paired_int8_products", centred.astype(np.int8)
    return "int8_products", centred


def _weights(builder: Builder, layer: Layer) -> tuple[str, View]:
    """The ao_products, and weights for it. Integer ones lose their zero point here."""
    if layer.zero_points is None:
        return "float_products", layer.weight
    zero_points = layer.per_channel(layer.zero_points.weight)
    if layer.weight.is_constant:
        products, weights = derive(_fastest_form, builder.backend, zero_points, layer.weight.array)
        return products, constant(weights)
    wide = builder.allocate(layer.weight.shape, np.int16)
    builder.run_numpy("CentreWeights", partial(_centred, zero_points), wide, layer.weight)
    return "int8_products", wide


def _pack(builder: Builder, weight: View) -> View:
    """The kernel's last block is moved back to end at the last channel, and so are its weights."""
    groups, outputs, *kernel, _ = weight.shape
    channels, block = groups * outputs, builder.backend.channel_block
    taps = reshaped(builder, weight, channels, *kernel).move_axis(-1, 1).move_axis(0, -1)
    to = builder.allocate((-(-channels // block), *taps.shape[:-1], block), weight.dtype)
    whole = channels // block
    pack_panels(builder, to.take(0, range(whole)), taps.take(-1, range(whole * block)), 0)
    if channels % block:
        last = taps.take(-1, range(max(channels - block, 0), channels))
        pack_panels(builder, to.take(0, range(whole, whole + 1)), last, 0)
    return to


def _a_block_wide(builder: Builder, x: View) -> View:
    missing = builder.backend.channel_block - x.shape[-1]
    return (
        x if missing <= 0 else padded(builder, x, [(0, 0)] * (len(x.shape) - 1) + [(0, missing)], 0)
    )


def _channel_values(builder: Builder, values: View) -> View:
    flat = dense(builder, values).reshape(values.size)
    is_wide = flat.size >= builder.backend.channel_block
    return flat if is_wide else builder.prepare(_a_block_wide, flat)


def depthwise(builder: Builder, out: View, x: View, layer: Layer, window: Window) -> None:
    """Channels-last, into an `out` that has a `row_stride`."""
    groups, multiplier = layer.bias.shape
    channels = max(groups * multiplier, builder.backend.channel_block)
    if multiplier > 1:
        repeated = x.restrided((*x.shape, multiplier), (*x.strides, 0))
        x = dense(builder, repeated).reshape(*x.shape[:-1], groups * multiplier)
    x, pixel_stride = in_rows(builder, _a_block_wide(builder, x))
    result = (
        out
        if out.shape[-1] == channels
        else builder.allocate((*out.shape[:-1], channels), out.dtype)
    )
    products, weights = _weights(builder, layer)
    bias, epilogue = finishing(builder, layer)
    taps = prod(window.kernel)
    chunk = max(_TABLE_ENTRIES // (taps // window.kernel[-1]) // _PIXELS, 1) * _PIXELS
    chunk = min(chunk, window.output[-1])
    parameters = {
        "products": constant_named(products),
        "window": window_fields(window, x.shape[1:-1], pixel_stride),
        "channels": channels,
        "chunk_pixels": chunk,
        "out_stride": result.row_stride,
        "epilogue": epilogue,
    }
    bias = _channel_values(builder, bias)
    padding = constant(np.full(channels, layer.padding, x.dtype))
    scales = None
    if layer.requantization:
        scales = _channel_values(
            builder, constant(layer.per_channel(layer.requantization.multiplier))
        )
    grid = Grid(prod(out.shape[:-1]), 1, result.size * (taps + 4) // 4, chunk)
    operands = [result, x, builder.prepare(_pack, weights), bias, padding, scales]
    work = chunk * taps * POINTER_BYTES, out.size * taps, Lines.of(window)
    builder.run("depthwise", parameters, operands, grid, *work)
    copy(builder, out, result.take(-1, range(out.shape[-1])))
