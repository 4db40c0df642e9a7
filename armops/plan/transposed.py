"""Turns a transposed convolution into ordinary ones, one for each kind of stride phase."""

from collections.abc import Iterator
from itertools import product
from math import gcd, prod
from typing import NamedTuple

from armops.graph import Array
from armops.plan.builder import Builder, constant
from armops.plan.convolution import convolve
from armops.plan.copying import copy, in_rows, reshaped
from armops.plan.products import Layer
from armops.plan.views import View
from armops.shapes import Window

_MOST_PHASES = 4096


class _Phases(NamedTuple):
    """Along one axis: `width` neighbouring phases that read the same inputs with different taps.

    Phase p makes the outputs `first + p + i * stride` from the taps `taps[t] + p`, for i below
    `length`. Some of those outputs may be cropped.
    """

    width: int
    taps: range
    first: int
    dilation: int
    before: int
    length: int

    def kept(self, phase: int, stride: int, size: int) -> range:
        """The i whose outputs are not cropped."""
        start = self.first + phase
        return range(max(-(start // stride), 0), min(-((start - size) // stride), self.length))


def _phases(kernel: int, stride: int, dilation: int, crop: int, size: int) -> Iterator[_Phases]:
    """Tap j reaches the uncropped outputs that are j * dilation modulo the stride."""
    period = stride // gcd(stride, dilation)
    starts = range(min(period, kernel))
    if dilation == 1:  # neighbouring phases with as many taps make one wider product
        starts = range(0, len(starts), kernel % stride or stride)[:2]
    for tap, next_tap in zip(starts, [*starts[1:], min(period, kernel)], strict=True):
        count, taps = next_tap - tap, range(tap, kernel, period)
        offset = tap * dilation - crop  # of the output that input 0 reaches by this tap
        begin, end = -((offset + count - 1) // stride), -((offset - size) // stride)
        spacing = period * dilation // stride
        if begin < end:
            before = (len(taps) - 1) * spacing - begin
            yield _Phases(count, taps[::-1], offset + begin * stride, spacing, before, end - begin)


def _phase_layer(builder: Builder, layer: Layer, axes: tuple[_Phases, ...]) -> Layer:
    """A layer whose outputs in each group are (*phases, the group's channels)."""
    weight = layer.weight
    groups, outputs = layer.bias.shape
    tap_strides, counts = weight.strides[2:-1], [axis.width for axis in axes]
    for index, axis in enumerate(axes):
        weight = weight.take(2 + index, axis.taps)
    # The next phase's taps are the next ones along.
    strides = weight.strides[0], *tap_strides, *weight.strides[1:]
    by_phase, phases = weight.restrided((groups, *counts, *weight.shape[1:]), strides), prod(counts)
    weight = reshaped(builder, by_phase, groups, phases * outputs, *weight.shape[2:])

    def for_each_phase(values: View) -> View:
        repeated = values.reshape(groups, 1, outputs).broadcast((groups, phases, outputs))
        return reshaped(builder, repeated, groups, phases * outputs)

    def constants(values: Array) -> Array:
        return for_each_phase(constant(layer.per_channel(values))).array

    zero_points, requantization = layer.zero_points, layer.requantization
    return Layer(
        weight,
        for_each_phase(layer.bias),
        zero_points and zero_points._replace(weight=constants(zero_points.weight)),
        layer.activation,
        requantization and requantization._replace(multiplier=constants(requantization.multiplier)),
    )


def _fill_with_bias(builder: Builder, out: View, x: View, layer: Layer) -> None:
    """Outputs that no tap reaches are the convolution of one pixel of padding."""
    ones = (1,) * (len(x.shape) - 2)
    groups, outputs = layer.bias.shape
    pixel = builder.allocate((1, *ones, groups * outputs), out.dtype)
    padding = constant(layer.padding, x.dtype).broadcast((1, *ones, groups))
    weight = constant(0, x.dtype).broadcast((groups, outputs, *ones, 1))
    window = Window(ones, ones, ones, ((0, 0),) * len(ones), ones)
    convolve(builder, pixel, padding, layer._replace(weight=weight), window)
    copy(builder, out, pixel)


def _scatter(
    builder: Builder, out: View, sums: View, axes: tuple[_Phases, ...], window: Window
) -> None:
    """From (N, *lengths, *phases, groups, channels) to (N, *sizes, groups, channels)."""
    rank = len(axes)
    pieces = []
    for axis, stride, size in zip(axes, window.stride, window.output, strict=True):
        runs: dict[range, list[int]] = {}  # cropping leaves up to three kinds of phase
        for phase in range(axis.width):
            runs.setdefault(axis.kept(phase, stride, size), []).append(phase)
        pieces.append([(kept, range(run[0], run[-1] + 1)) for kept, run in runs.items() if kept])
    for piece in product(*pieces):
        source, shift = sums, 0
        for index, (kept, phases) in enumerate(piece):
            source = source.take(1 + index, kept).take(1 + rank + index, phases)
            start = axes[index].first + phases.start + kept.start * window.stride[index]
            shift += start * out.strides[1 + index]
        pixel_strides = out.strides[1:-2]
        steps = [stride * times for stride, times in zip(pixel_strides, window.stride, strict=True)]
        strides = (out.strides[0], *steps, *pixel_strides, *out.strides[-2:])
        copy(builder, out.restrided(source.shape, strides, shift), source)


def convolve_transposed(builder: Builder, out: View, x: View, layer: Layer, window: Window) -> None:
    """Each phase of the stride is a convolution with its own taps, so no zeros are inserted."""
    x, _ = in_rows(builder, x)
    groups, outputs = layer.bias.shape
    walks = list(zip(window.kernel, window.stride, window.dilation, strict=True))
    if any(min(k, s // gcd(s, d)) < s for k, s, d in walks):
        _fill_with_bias(builder, out, x, layer)
    by_axis = [
        list(_phases(*walk, crop, size))
        for walk, (crop, _), size in zip(walks, window.pads, window.output, strict=True)
    ]
    if (count := prod(map(len, by_axis))) > _MOST_PHASES:
        raise ValueError(
            f"stride {window.stride} with dilation {window.dilation} makes {count} kinds of output"
            f" position, and the limit is {_MOST_PHASES}"
        )
    grouped = out.reshape(*out.shape[:-1], groups, outputs)
    for axes in product(*by_axis):
        counts, taps, _, dilation, before, lengths = zip(*axes, strict=True)
        pads = tuple((pad, 0) for pad in before)
        walk = Window(tuple(map(len, taps)), (1,) * len(axes), dilation, pads, lengths)
        sums = builder.allocate((x.shape[0], *lengths, groups * prod(counts) * outputs), out.dtype)
        convolve(builder, sums, x, _phase_layer(builder, layer, axes), walk)
        split = sums.reshape(*sums.shape[:-1], groups, *counts, outputs)
        _scatter(builder, grouped, split.move_axis(1 + len(axes), -2), axes, window)
