"""Steps that slide a window with no weights: pools and im2col."""

from math import prod
from typing import Any

from armops._native import ffi
from armops.plan.builder import Builder
from armops.plan.copying import copy, dense, in_rows, padded
from armops.plan.steps import Grid, Lines, constant_named
from armops.plan.views import ALIGNMENT, View, round_up
from armops.shapes import VECTOR_BYTES, Shape, Window, extent

POINTER_BYTES: int = ffi.sizeof("void *")
_POOLED_LINE_BYTES = 8192


def _three(values: Shape, filler: int = 1) -> Shape:
    return (filler,) * (3 - len(values)) + values


def window_fields(window: Window, sizes: Shape, pixel_stride: int) -> dict[str, Any]:
    return {
        "input": _three(sizes),
        "output": _three(window.output),
        "kernel": _three(window.kernel),
        "stride": _three(window.stride),
        "dilation": _three(window.dilation),
        "before": _three(tuple(before for before, _ in window.pads), 0),
        "pixel_stride": pixel_stride,
    }


def patch_fields(
    window: Window, x: View, pixel_stride: int, channels: int, patch_stride: int, fill: int
) -> dict[str, Any]:
    return {
        "window": window_fields(window, x.shape[1:-1], pixel_stride),
        "tap_bytes": channels * x.dtype.itemsize,
        "patch_stride": patch_stride,
        "fill": fill & 0xFF,
    }


def patches_of_pixels(builder: Builder, out: View, x: View, window: Window, fill: int) -> View:
    """From channels-last x, into an `out` that has a `row_stride`."""
    x, pixel_stride = in_rows(builder, x)
    parameters = patch_fields(window, x, pixel_stride, x.shape[-1], out.row_stride or 0, fill)
    grid = Grid(prod(out.shape[:-1]), 1, out.size * out.dtype.itemsize // 4)
    builder.run("im2col", parameters, [out, x], grid)
    return out


def patches_of_planes(builder: Builder, out: View, x: View, window: Window, fill: int) -> View:
    """From channels-first x: a strided copy of the padded planes."""
    if window.is_padded:
        x = padded(builder, x, [(0, 0), (0, 0), *window.pads], fill)
    batch, channels = x.shape[:2]
    steps = (
        [stride * factor for stride, factor in zip(x.strides[2:], factors, strict=True)]
        for factors in (window.stride, window.dilation)
    )
    shape = (batch, *window.output, channels, *window.kernel)
    taps = x.restrided(shape, (x.strides[0], *next(steps), x.strides[1], *next(steps)))
    copy(builder, out.reshape(*shape), taps)
    return out


def pool(
    builder: Builder,
    out: View,
    x: View,
    window: Window,
    numerator: float | None = None,
    count_include_pad: bool = False,
) -> View:
    """Channels-last, into a dense `out`. With a `numerator`, an average; otherwise a maximum."""
    x = dense(builder, x)
    if len(window.kernel) == 1:  # as the lines of one image, short signals can go together
        kernel, step, dilation, sides, output = window
        window = Window(
            (1, *kernel), (1, *step), (1, *dilation), ((0, 0), *sides), (x.shape[0], *output)
        )
        out, x = out.reshape(1, *out.shape), x.reshape(1, *x.shape)
    sizes, pixel = x.shape[1:-1], x.shape[-1] * x.dtype.itemsize
    stride, reach = window.stride[-1], extent(window.kernel[-1], window.dilation[-1]) - 1
    chunk = max(_POOLED_LINE_BYTES, reach * pixel) // (stride * pixel)
    chunk = min(max(chunk, 1), window.output[-1])
    in_phases = stride > 1 and pixel < VECTOR_BYTES and chunk > 1
    width = (chunk + reach // stride) * stride if in_phases else (chunk - 1) * stride + reach + 1
    lines = max(_POOLED_LINE_BYTES // (width * pixel), 1) if in_phases or stride == 1 else 1
    taps = window.kernel[-1] + prod(window.kernel[:-1])
    line_offset, line_bytes = (
        round_up(taps * POINTER_BYTES, ALIGNMENT),
        round_up(lines * width * pixel, ALIGNMENT),
    )
    pads = window.pads if count_include_pad else [(0, 0)] * len(sizes)
    parameters = {
        "window": window_fields(window, sizes, pixel),
        "type": constant_named(x.dtype.name),
        "averages": numerator is not None,
        "numerator": numerator or 0,
        "counted_begin": _three(tuple(-before for before, _ in pads), 0),
        "counted_end": _three(tuple(n + pad[1] for n, pad in zip(sizes, pads, strict=True))),
        "chunk_pixels": chunk,
        "chunk_lines": lines,
        "line_offset": line_offset,
        "phases_offset": line_offset + line_bytes if in_phases else 0,
    }
    grid = Grid(prod(out.shape[:-1]), 1, out.size * x.dtype.itemsize * taps * stride // 8, chunk)
    builder.run(
        "pool",
        parameters,
        [out, x],
        grid,
        line_offset + line_bytes * (1 + in_phases),
        0,
        Lines.of(window),
    )
    return out


def pool_indices(builder: Builder, out: View, x: View, window: Window) -> View:
    """Channels-last floats, into a dense `out`."""
    x = dense(builder, x)
    fields = window_fields(window, x.shape[1:-1], x.shape[-1] * x.dtype.itemsize)
    parameters = {"window": fields, "type": constant_named(x.dtype.name)}
    taps = prod(window.kernel)
    grid = Grid(prod(out.shape[:-1]), 1, out.size * taps * 2)
    builder.run("pool_indices", parameters, [out, x], grid, taps * POINTER_BYTES)
    return out
