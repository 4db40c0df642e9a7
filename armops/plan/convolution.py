"""Chooses the kernel for a convolution."""

from math import prod

from armops.plan.builder import Builder
from armops.plan.copying import in_rows, padded
from armops.plan.depthwise import depthwise
from armops.plan.gemm import Rows, gemm
from armops.plan.products import Layer
from armops.plan.views import View
from armops.plan.winograd import choose_tile, winograd
from armops.shapes import Window


def _is_mostly_border(x: View, window: Window) -> bool:
    """Patches that cross an edge are gathered one by one, which is slow for short runs."""
    pads, width = [pad for pair in window.pads for pad in pair], x.shape[-2]
    is_narrow = x.shape[-1] * x.dtype.itemsize < 16 and width < 16 * sum(window.pads[-1])
    return is_narrow and min(pads) >= 0 and max(pads) <= width


def convolve(
    builder: Builder, out: View, x: View, layer: Layer, window: Window, residual: View | None = None
) -> None:
    """Channels-last, into an `out` that has a `row_stride`. Pads may be negative."""
    groups, outputs, *_, inputs = layer.weight.shape
    is_depthwise = groups > 1 and inputs == 1
    if is_depthwise or layer.zero_points is None:  # a half-empty 8-bit tile is still the faster
        builder = builder.on(builder.backend.for_channels(groups * outputs))
    if is_depthwise:
        assert residual is None
        depthwise(builder, out, x, layer, window)
        return
    if builder.may_use_winograd and (
        tile := choose_tile(builder.backend, x.shape[0], layer, window)
    ):
        winograd(builder, out, x, layer, window, tile, residual)
        return
    if _is_mostly_border(x, window):
        x = padded(builder, x, [(0, 0), *window.pads, (0, 0)], layer.padding)
        window = window._replace(pads=((0, 0),) * len(window.pads))
    x, pixel_stride = in_rows(builder, x)
    targets = Rows(out, out.row_stride or 0, outputs * out.dtype.itemsize)
    sources = Rows(x, pixel_stride, inputs * x.dtype.itemsize)
    rows = prod(out.shape[:-1])
    gemm(builder, targets, sources, rows, layer, window, residual)
