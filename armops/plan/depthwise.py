"""Steps for depthwise convolution."""

from functools import partial
from math import prod

import numpy as np

from armops._native import lib
from armops.graph import Array
from armops.graph.memo import derive
from armops.plan.builder import Builder, constant
from armops.plan.copying import copy, dense, in_rows, pack_panels, padded, reshaped
from armops.plan.products import Layer, epilogue_fields, folded_bias
from armops.plan.steps import Grid, Lines, constant_named
from armops.plan.views import View
from armops.plan.windows import POINTER_BYTES, window_fields
from armops.shapes import Window

_BLOCK: int = lib.AO_DEPTHWISE_CHANNELS
_TABLE_ENTRIES = 512
_PIXELS = 4


def _centred(zero_points: Array, weight: Array) -> Array:
    shape = zero_points.shape + (1,) * (weight.ndim - 2)
    return np.asarray(weight.astype(np.int16) - zero_points.reshape(shape).astype(np.int16))


def _narrowest(zero_points: Array, weight: Array) -> Array:
    centred = _centred(zero_points, weight)
    return centred.astype(np.int8) if np.abs(centred).max() < 128 else centred


def _weights(builder: Builder, layer: Layer) -> View:
    """Integer weights lose their zero point here, and stay 8-bit if that lets products pair."""
    if layer.zero_points is None:
        return layer.weight
    zero_points = layer.per_channel(layer.zero_points.weight)
    if layer.weight.is_constant:
        return constant(derive(_narrowest, zero_points, layer.weight.array))
    wide = builder.allocate(layer.weight.shape, np.int16)
    return builder.run_numpy("CentreWeights", partial(_centred, zero_points), wide, layer.weight)


def _pack(builder: Builder, weight: View) -> View:
    """The kernel's last block is moved back to end at the last channel, and so are its weights."""
    groups, outputs, *kernel, _ = weight.shape
    channels = groups * outputs
    taps = reshaped(builder, weight, channels, *kernel).move_axis(-1, 1).move_axis(0, -1)
    to = builder.allocate((-(-channels // _BLOCK), *taps.shape[:-1], _BLOCK), weight.dtype)
    whole = channels // _BLOCK
    pack_panels(builder, to.take(0, range(whole)), taps.take(-1, range(whole * _BLOCK)), 0)
    if channels % _BLOCK:
        last = taps.take(-1, range(max(channels - _BLOCK, 0), channels))
        pack_panels(builder, to.take(0, range(whole, whole + 1)), last, 0)
    return to


def _a_block_wide(builder: Builder, x: View) -> View:
    missing = _BLOCK - x.shape[-1]
    return (
        x if missing <= 0 else padded(builder, x, [(0, 0)] * (len(x.shape) - 1) + [(0, missing)], 0)
    )


def _channel_values(builder: Builder, values: View) -> View:
    flat = dense(builder, values).reshape(values.size)
    return flat if flat.size >= _BLOCK else builder.prepare(_a_block_wide, flat)


def depthwise(builder: Builder, out: View, x: View, layer: Layer, window: Window) -> None:
    """Channels-last, into an `out` that has a `row_stride`."""
    groups, multiplier = layer.bias.shape
    channels = max(groups * multiplier, _BLOCK)
    if multiplier > 1:
        repeated = x.restrided((*x.shape, multiplier), (*x.strides, 0))
        x = dense(builder, repeated).reshape(*x.shape[:-1], groups * multiplier)
    x, pixel_stride = in_rows(builder, _a_block_wide(builder, x))
    result = (
        out
        if out.shape[-1] == channels
        else builder.allocate((*out.shape[:-1], channels), out.dtype)
    )
    weights = builder.prepare(_pack, _weights(builder, layer))
    products = {4: "float_products", 2: "int8_products", 1: "paired_int8_products"}
    taps = prod(window.kernel)
    chunk = max(_TABLE_ENTRIES // (taps // window.kernel[-1]) // _PIXELS, 1) * _PIXELS
    chunk = min(chunk, window.output[-1])
    parameters = {
        "products": constant_named(products[weights.dtype.itemsize]),
        "window": window_fields(window, x.shape[1:-1], pixel_stride),
        "channels": channels,
        "chunk_pixels": chunk,
        "out_stride": result.row_stride,
        "epilogue": epilogue_fields(layer),
    }
    bias = _channel_values(builder, folded_bias(builder, layer))
    padding = constant(np.full(channels, layer.padding, x.dtype))
    scales = None
    if layer.requantization:
        scales = _channel_values(
            builder, constant(layer.per_channel(layer.requantization.multiplier))
        )
    grid = Grid(prod(out.shape[:-1]), 1, result.size * (taps + 4) // 4, chunk)
    operands = [result, x, weights, bias, padding, scales]
    work = chunk * taps * POINTER_BYTES, out.size * taps, Lines.of(window)
    builder.run("depthwise", parameters, operands, grid, *work)
    copy(builder, out, result.take(-1, range(out.shape[-1])))
