"""Slow definitions of the operators, written from their specifications. Nothing here uses armops.

Windowed operators take (N, C, *sizes) and one kernel size, stride and dilation for each axis.
Arithmetic is in float64, which is exact for every 8-bit sum.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


ACTIVATIONS = {
    None: lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "leaky_relu": lambda x: np.where(x < 0, 0.01 * x, x),
    "sigmoid": sigmoid,
    "tanh": np.tanh,
    "silu": lambda x: x * sigmoid(x),
    "gelu": lambda x: x * np.vectorize(math.erfc, otypes=[float])(-x / math.sqrt(2)) / 2,
    "hardsigmoid": lambda x: np.clip(x + 3, 0, 6) / 6,
    "hardswish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
}


def gelu_tanh(x):
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


def softmax(x, axis):
    powers = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
    return powers / powers.sum(axis, keepdims=True)


def along(values, axis, rank):
    """One value, or one for each index of `axis`, shaped to broadcast."""
    return values if axis is None else np.reshape(values, (-1,) + (1,) * (rank - 1 - axis % rank))


def centred(q):
    """An 8-bit operand's stored values less its zero point."""
    if isinstance(q, np.ndarray):
        return q.astype(float)
    return np.asarray(q.values.astype(float) - along(q.zero_point, q.axis, q.values.ndim))


def real(x):
    """The numbers that a plain or quantized array stands for."""
    if isinstance(x, np.ndarray):
        return x.astype(float)
    return np.asarray(centred(x) * along(x.scale, x.axis, x.values.ndim))


def saturate(steps, zero_point, dtype):
    """Round ties to even, add the zero point, then clamp."""
    limits = np.iinfo(dtype)
    rounded = np.rint(np.asarray(steps, float))
    return np.asarray(np.clip(rounded + zero_point, limits.min, limits.max), dtype)


def interleave4x4(a):
    *leading, rows, columns = a.shape
    out = np.zeros((*leading, math.ceil(rows / 4), 4 * columns), a.dtype)
    for m in range(rows):
        out[..., m // 4, 4 * np.arange(columns) + m % 4] = a[..., m, :]
    return out


def transpose1xw(b, width):
    *leading, rows, columns = b.shape
    out = np.zeros((*leading, math.ceil(columns / width), width * rows), b.dtype)
    for c in range(columns):
        out[..., c // width, width * np.arange(rows) + c % width] = b[..., c]
    return out


def _halves(total, name):
    small, large = total // 2, total - total // 2
    return (large, small) if name == "same_lower" else (small, large)


def _pairs(padding, rank):
    items = [padding] * rank if isinstance(padding, int) else padding
    return [(item, item) if isinstance(item, int) else tuple(item) for item in items]


def pads(sizes, kernel, stride, padding, dilation):
    """(before, after) for each axis. The "same" names pad just enough for ceil(n / s) windows."""
    if padding == "valid" or not isinstance(padding, str):
        return _pairs(0 if padding == "valid" else padding, len(sizes))
    result = []
    for n, k, s, d in zip(sizes, kernel, stride, dilation, strict=True):
        last_read = range(0, n, s)[-1] + d * (k - 1)
        result.append(_halves(max(last_read - (n - 1), 0), padding))
    return result


def output_sizes(sizes, kernel, stride, padding, dilation, ceil_mode=False):
    """Found by counting the windows that fit."""
    result = []
    pairs = pads(sizes, kernel, stride, padding, dilation)
    for n, k, s, d, (before, after) in zip(sizes, kernel, stride, dilation, pairs, strict=True):
        overhang = s - 1 if ceil_mode else 0
        starts = range(-before, n + after + overhang - d * (k - 1), s)
        result.append(len(starts) - bool(ceil_mode and starts and starts[-1] >= n))
    return tuple(result)


class Tap(NamedTuple):
    """What one element of the kernel reads at every output position."""

    offset: tuple
    values: np.ndarray  # meaningless where not `in_data`
    in_data: np.ndarray
    past_start: np.ndarray
    in_padded: np.ndarray
    position: np.ndarray  # in the flattened plane


def taps(x, kernel, stride, padding, dilation, ceil_mode=False):
    sizes = x.shape[2:]
    pairs = pads(sizes, kernel, stride, padding, dilation)
    outputs = np.indices(output_sizes(sizes, kernel, stride, padding, dilation, ceil_mode))
    planes = x.reshape(*x.shape[:2], math.prod(sizes))
    for offset in itertools.product(*map(range, kernel)):
        in_data, past_start, in_padded, position = True, True, True, 0
        for axis, (n, (before, after)) in enumerate(zip(sizes, pairs, strict=True)):
            read = outputs[axis] * stride[axis] + offset[axis] * dilation[axis] - before
            in_data &= (read >= 0) & (read < n)
            past_start &= read >= 0
            in_padded &= read < n + after
            position = position * n + read
        yield Tap(
            offset, planes[:, :, position * in_data], in_data, past_start, in_padded, position
        )


def im2col(x, kernel, stride, padding, dilation, fill, channels_last):
    columns = [
        np.where(tap.in_data, tap.values, np.array(fill, x.dtype))
        for tap in taps(x, kernel, stride, padding, dilation)
    ]
    batch, channels, *sizes = columns[0].shape
    patches = np.stack(columns, -1).transpose((0, 2, 3, 4, 1) if channels_last else (0, 2, 3, 1, 4))
    return patches.reshape(batch, math.prod(sizes), channels * len(columns))


def _mix(x, weight, groups):
    """(N, Cin, *sizes) by (groups, Cout / groups, Cin / groups)."""
    batch, channels, *sizes = x.shape
    mixed = weight @ x.reshape(batch, groups, channels // groups, math.prod(sizes))
    return mixed.reshape(batch, groups * weight.shape[1], *sizes)


def conv(x, weight, stride, padding, dilation, groups=1, ceil_mode=False):
    grouped = weight.reshape(groups, -1, *weight.shape[1:])
    return sum(
        _mix(np.where(tap.in_data, tap.values, 0), grouped[(..., *tap.offset)], groups)
        for tap in taps(x, weight.shape[2:], stride, padding, dilation, ceil_mode)
    )


def transposed_crops(sizes, kernel, stride, padding, output_padding, dilation):
    """The part of the uncropped result that is kept, for each axis."""
    crops = []
    pairs = _pairs(0 if isinstance(padding, str) else padding, len(sizes))
    axes = zip(sizes, kernel, stride, dilation, output_padding, pairs, strict=True)
    for n, k, s, d, extra, (before, after) in axes:
        full = s * (n - 1) + d * (k - 1) + 1 + extra
        if padding == "valid_longest":
            crops.append(range(n * s + d * (k - 1)))
        elif padding in ("same", "same_upper", "same_lower"):
            before, _ = _halves(max(full - n * s, 0), padding)
            crops.append(range(before, before + n * s))
        else:
            crops.append(range(before, full - after))
    return crops


def conv_transpose(x, weight, stride, padding, output_padding, groups, dilation):
    sizes, kernel = x.shape[2:], weight.shape[2:]
    crops = transposed_crops(sizes, kernel, stride, padding, output_padding, dilation)
    room = [n * s + k * d + d for n, s, k, d in zip(sizes, stride, kernel, dilation, strict=True)]
    y = np.zeros((len(x), groups * weight.shape[1], *room))
    grouped = weight.reshape(groups, -1, *weight.shape[1:]).swapaxes(1, 2)
    for offset in itertools.product(*map(range, kernel)):
        axes = zip(sizes, stride, offset, dilation, strict=True)
        written = [slice(j * d, j * d + n * s, s) for n, s, j, d in axes]
        y[(..., *written)] += _mix(x, grouped[(..., *offset)], groups)
    return y[(..., *np.ix_(*crops))]


def max_pool(x, kernel, stride, padding, dilation, ceil_mode=False):
    """The maxima and their positions. A window of only padding gives the first tap past it."""
    best = np.array(-np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min, x.dtype)
    index, found, started = 0, np.False_, np.False_
    for tap in taps(x, kernel, stride, padding, dilation, ceil_mode):
        wins = tap.in_data & ((tap.values > best) | np.isnan(tap.values) | ~found)
        best = np.where(wins, tap.values, best)
        index = np.where(wins | (tap.past_start & ~started), tap.position, index)
        found, started = found | tap.in_data, started | tap.past_start
    return best, index.astype(np.int64)


def avg_pool(x, kernel, stride, padding, ceil_mode=False, count_include_pad=True):
    total, count = 0, 0
    for tap in taps(x, kernel, stride, padding, (1,) * len(kernel), ceil_mode):
        total = total + np.where(tap.in_data, tap.values, 0)
        count = count + (tap.in_padded if count_include_pad else tap.in_data)
    return total / count


def resize_nearest(x, sizes, exact):
    """Coordinates are float32, as in PyTorch."""
    for axis, size in enumerate(sizes, 2):
        step = np.float32(x.shape[axis]) / np.float32(size)
        reads = [int(np.float32(i + 0.5 * exact) * step) for i in range(size)]
        x = x.take(reads, axis, mode="clip")
    return x


def resize_linear(x, sizes, align_corners):
    for axis, size in enumerate(sizes, 2):
        n = x.shape[axis]
        centres = (np.arange(size) + 0.5) * n / size - 0.5
        points = np.linspace(0, n - 1, size) if align_corners else np.clip(centres, 0, n - 1)
        weights = np.maximum(1 - abs(np.arange(n)[:, None] - points), 0)
        x = np.moveaxis(np.moveaxis(x, axis, -1) @ weights, -1, axis)
    return x
