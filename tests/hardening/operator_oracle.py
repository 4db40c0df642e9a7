"""What any call of an operator should give, by `support.reference`.

Each definition takes the operator's arguments by name. It raises `Beyond` for a call that the
references cannot judge, and any other exception for arguments that have no meaning.
"""

import math
import numbers
import operator
import re
from functools import partial
from typing import NamedTuple

import numpy as np
from hardening.odd_values import room
from support import reference
from support.sampling import values_of

from armops import Quantized

_MOST_TAPS, _MOST_ITEMS = 300, 300_000


class Beyond(Exception):
    """Too large for the references, or outside the range in which float32 is like float64."""


class Real(NamedTuple):
    """Computed numbers. Definitions give a plain array where they expect exactly those items."""

    values: np.ndarray
    error: object  # that rounding to float32 can cause


def whole(value):
    assert not isinstance(value, bool | np.bool_), f"{value!r} is not an int"
    return operator.index(value)


def flag(value):
    assert isinstance(value, bool | np.bool_), f"{value!r} is not a flag"
    return bool(value)


def _is_sequence(value):
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def listed(value):
    return list(value) if _is_sequence(value) else [value]


def per_axis(value, rank, least=1):
    values = list(map(whole, listed(value)))
    assert len(values) in (1, rank), f"{value!r} is not for {rank} axes"
    assert all(n >= least for n in values), f"{value!r} is below {least}"
    return tuple(values * (rank // len(values)))


def padding_pairs(padding, rank):
    if isinstance(padding, str):
        return padding
    pairs = [per_axis(item, 2, 0) for item in listed(padding)]
    return pairs * rank if len(pairs) == 1 else pairs


def _number(value):
    assert isinstance(value, numbers.Real), f"{value!r} is not a number"
    if 1e15 < abs(value) < math.inf or 0 < abs(value) < 1e-15:
        raise Beyond
    return float(value)


def _operand(x):
    if room(getattr(x, "shape", ())) > _MOST_ITEMS:
        raise Beyond
    if not isinstance(x, Quantized):
        return np.asarray(x, np.float32 if isinstance(x, int | float) else None)
    for scale in np.ravel(x.scale):
        _number(scale)
    return x


def _real(x):
    return reference.real(_operand(x))


def _largest(x):
    return np.abs(x[np.isfinite(x)]).max(initial=0)


def _rounded(values, size=1):
    return Real(np.asarray(values), 2e-6 * np.maximum(np.abs(values), size))


def _affordable(kernel, *shapes):
    if math.prod(kernel) > _MOST_TAPS or max(map(room, shapes)) > _MOST_ITEMS:
        raise Beyond


def _planar(function, x, rank, channels_last):
    """Apply a function of (N, C, *sizes) to any layout."""
    batch = x if x.ndim == rank + 2 else x[None]
    assert batch.ndim == rank + 2
    y = function(np.moveaxis(batch, -1, 1) if flag(channels_last) else batch)
    y = np.moveaxis(y, 1, -1) if channels_last else y
    return y if x.ndim == rank + 2 else y[0]


def _walk(x, kernel, stride, padding, dilation, ceil_mode=False):
    rank = x.ndim - 2
    kernel, stride, dilation = (per_axis(value, rank) for value in (kernel, stride, dilation))
    walk = kernel, stride, padding_pairs(padding, rank), dilation
    sizes = reference.output_sizes(x.shape[2:], *walk, flag(ceil_mode))
    _affordable(kernel, (len(x), x.shape[1], *sizes))
    return walk


def _product(multiply, x, weight, bias, channel_axis, activation, out_scale, **_):
    x, weight = _operand(x), _operand(weight)

    def biased(sums, bias):
        return sums if bias is None else sums + reference.along(bias, channel_axis, sums.ndim)

    bias = None if bias is None else values_of(_operand(bias)).astype(float)
    centred = reference.centred(x), reference.centred(weight)
    if x.dtype.kind != "f" and out_scale is None:
        return np.asarray(biased(multiply(*centred), bias), np.int32)
    real = reference.real(x), reference.real(weight)
    if bias is not None and x.dtype.kind != "f":
        scale = getattr(x, "scale", 1) * np.ravel(getattr(weight, "scale", 1))
        is_by_input = getattr(weight, "axis", None) == 0
        bias = bias * (
            scale.repeat(len(bias) // len(scale)) if is_by_input else np.resize(scale, len(bias))
        )
    size = biased(multiply(*map(np.abs, real)), None if bias is None else np.abs(bias))
    sums = np.asarray(biased(multiply(*real), bias))
    return _rounded(reference.ACTIVATIONS[activation](sums), np.nan_to_num(size) + 1)


def _matmul(a, b, **options):
    return _product(np.matmul, a, b, None, -1, **options)


def _linear(**options):
    return _product(lambda x, weight: x @ weight.T, channel_axis=-1, **options)


def _convolution(convolve, channels_last, rank=None, **options):
    rank = rank or len(_operand(options["weight"]).shape) - 2

    def multiply(x, weight):
        return _planar(partial(convolve, weight=weight), x, rank, channels_last)

    return _product(multiply, channel_axis=-1 if channels_last else -rank - 1, **options)


def _conv(stride, padding, dilation, ceil_mode, groups=None, **options):
    def convolve(x, weight):
        weight = weight if weight.ndim == x.ndim else weight[:, None]
        _, *walk = _walk(x, weight.shape[2:], stride, padding, dilation, ceil_mode)
        count = x.shape[1] if groups is None else whole(groups)
        return reference.conv(x, weight, *walk, count, ceil_mode)

    return _convolution(convolve, **options)


def _conv_transpose(stride, padding, output_padding, groups, dilation, **options):
    def convolve(x, weight):
        rank, kernel = x.ndim - 2, weight.shape[2:]
        steps, gaps = per_axis(stride, rank), per_axis(dilation, rank)
        room = (n * s + k * d for n, s, k, d in zip(x.shape[2:], steps, kernel, gaps, strict=True))
        _affordable(kernel, (len(x), x.shape[1], *room))
        if not np.isfinite(weight).all():  # whether they meet the zeros past an edge is left open
            raise Beyond
        pads, extra = padding_pairs(padding, rank), per_axis(output_padding, rank, 0)
        return reference.conv_transpose(x, weight, steps, pads, extra, whole(groups), gaps)

    return _convolution(convolve, **options)


def _pool_walk(x, kernel_size, stride, *rest):
    return _walk(
        x, kernel_size, stride if stride is not None and listed(stride) else kernel_size, *rest
    )


def _max_pool(
    x, kernel_size, stride, padding, dilation, ceil_mode, return_indices, rank, channels_last
):
    def pool(x, part):
        walk = _pool_walk(x, kernel_size, stride, padding, dilation, ceil_mode)
        return reference.max_pool(x, *walk, ceil_mode)[part]

    x, parts = values_of(_operand(x)), range(1 + flag(return_indices))
    return tuple(_planar(partial(pool, part=part), x, rank, channels_last) for part in parts)


def _avg_pool(
    x, kernel_size, stride, padding, ceil_mode, count_include_pad, rank, channels_last, **_
):
    def pool(x):
        *walk, _ = _pool_walk(x, kernel_size, stride, padding, 1, ceil_mode)
        return reference.avg_pool(x, *walk, ceil_mode, flag(count_include_pad))

    return _rounded(_planar(pool, _real(x), rank, channels_last), _largest(_real(x)))


def _over_planes(reduce, x, rank, channels_last):
    over = partial(reduce, axis=tuple(range(2, rank + 2)), keepdims=True)
    return _planar(over, x, rank, channels_last)


def _global_avg_pool(x, rank, channels_last, **_):
    return _rounded(_over_planes(np.mean, _real(x), rank, channels_last), _largest(_real(x)))


def _binary(function, a, b, activation, **_):
    a, b = _real(a), _real(b)
    result = np.asarray(function(a, b))
    result = np.where(np.abs(result) > np.finfo(np.float32).max, result * np.inf, result)
    size = np.abs(a) + np.abs(b) if function in (np.add, np.subtract) else 0
    return _rounded(reference.ACTIVATIONS[activation](result), np.nan_to_num(size) + 1)


def _activation(name, x, approximate="none", **_):
    function = {"none": reference.ACTIVATIONS[name], "tanh": reference.gelu_tanh}[approximate]
    return _rounded(function(_real(x)))


def _clamp(x, min, max, **_):
    low, high = -np.inf if min is None else _number(min), np.inf if max is None else _number(max)
    return _rounded(np.minimum(np.maximum(_real(x), low), high))


def _leaky(x, slopes):
    return _rounded(np.where(x < 0, x * slopes, x))


def _prelu(x, weight, channels_last, **_):
    x, slopes, axis = _real(x), _real(weight), -1 if flag(channels_last) else 1
    return _leaky(x, slopes.item() if slopes.size == 1 else reference.along(slopes, axis, x.ndim))


def _softmax(x, dim, **_):
    x = _real(x)
    result = reference.softmax(np.atleast_1d(x), whole(dim)).reshape(x.shape)
    return _rounded(result, max(_largest(x), 1))


def _matrix(x):
    return np.atleast_2d(values_of(_operand(x)))


def _sums(x, axis):
    if x.dtype.kind != "f":
        return x.sum(axis, dtype=np.int32)
    return _rounded(x.astype(float).sum(axis), np.nan_to_num(np.abs(x).sum(axis)))


def _transpose1xw(b, width):
    b = _matrix(b)
    width = 16 // b.itemsize if width is None else whole(width)
    _affordable((), (width, b.size))
    return reference.transpose1xw(b, width)


def _flatten(x):
    x = values_of(_operand(x))
    return x.reshape(*x.shape[:-3], math.prod(x.shape[-3:]))


def _im2col(x, kernel_size, stride, padding, dilation, bias_column, channels_last):
    values = values_of(_operand(x))
    batch = values if values.ndim == 4 else values[None]
    batch = np.moveaxis(batch, -1, 1) if flag(channels_last) else batch
    walk = _walk(batch, kernel_size, stride, padding, dilation)
    rows = reference.im2col(batch, *walk, getattr(x, "zero_point", 0), channels_last)
    rows = np.pad(rows, [(0, 0), (0, 0), (0, int(flag(bias_column)))], constant_values=1)
    return rows if values.ndim == 4 else rows[0]


def _pad(x, pad, mode, value):
    values, sides = values_of(_operand(x)), listed(pad)
    if len(sides) == values.ndim and all(map(_is_sequence, sides)):
        pairs = [per_axis(pair, 2, -math.inf) for pair in sides]
    else:
        pairs = list(zip(map(whole, sides[::2]), map(whole, sides[1::2]), strict=True))[::-1]
        pairs = [(0, 0)] * (values.ndim - len(pairs)) + pairs
    fill = 0 if value is None else _number(value)
    if isinstance(x, Quantized):
        steps = np.nan_to_num(np.float32(fill) / np.float32(x.scale))
        fill = reference.saturate(steps, x.zero_point, x.dtype)
    elif values.dtype.kind in "iu":
        fill = int(value or 0)
    _affordable((), [n + abs(a) + abs(b) for n, (a, b) in zip(values.shape, pairs, strict=True)])

    def cropped(y):
        kept = zip(y.shape, pairs, strict=True)
        return y[(..., *(slice(max(-a, 0), max(n + min(b, 0), 0)) for n, (a, b) in kept))]

    def grown(y, **how):
        return np.pad(y, np.maximum(pairs, 0), **how) if pairs else y

    if mode == "circular":
        return grown(cropped(values), mode="wrap")
    if mode == "constant":
        return cropped(grown(values, constant_values=np.array(fill).astype(values.dtype)))
    return cropped(grown(values, mode={"reflect": "reflect", "replicate": "edge"}[mode]))


def _concatenate(arrays, axis, out_scale, **_):
    parts = list(map(_operand, arrays))
    if out_scale is None:
        return np.concatenate(list(map(values_of, parts)), whole(axis))
    return _rounded(np.concatenate(list(map(reference.real, parts)), whole(axis)))


def _resize(x, size, scale_factor, mode, align_corners, channels_last):
    x, target = _operand(x), scale_factor if size is None else size
    rank = {"linear": 1, "bilinear": 2, "trilinear": 3}.get(mode)
    is_linear = rank is not None
    if not is_linear:
        rank = len(target) if _is_sequence(target) else max(len(x.shape) - 2, 1)

    def resize(x):
        sizes = size
        if size is None:
            factors = np.resize(list(map(_number, listed(scale_factor))), rank)
            if (factors % 1).any():  # coordinates then follow the factor, and not the sizes
                raise Beyond
            sizes = [n * int(factor) for n, factor in zip(x.shape[2:], factors, strict=True)]
        sizes = per_axis(sizes, rank)
        _affordable((), (len(x), x.shape[1], *map(max, sizes, x.shape[2:])))
        if not is_linear:
            return reference.resize_nearest(x, sizes, mode == "nearest-exact")
        if not np.isfinite(x).all():  # the reference multiplies every item, most of them by 0
            raise Beyond
        return reference.resize_linear(x, sizes, align_corners is not None and flag(align_corners))

    if not is_linear:
        return _planar(resize, values_of(x), rank, channels_last)
    return _rounded(_planar(resize, _real(x), rank, channels_last), _largest(_real(x)))


_DEFINITIONS = {
    **{name: partial(_activation, name) for name in reference.ACTIVATIONS},
    **{n: partial(_binary, getattr(np, n)) for n in ("add", "subtract", "multiply", "divide")},
    **dict.fromkeys(("conv", "depthwise_conv", "Conv"), _conv),
    **dict.fromkeys(("conv_transpose", "ConvTranspose"), _conv_transpose),
    **dict.fromkeys(("linear", "Linear"), _linear),
    "avg_pool": _avg_pool,
    "clamp": _clamp,
    "column_sums": lambda b: _sums(_matrix(b), -2),
    "concatenate": _concatenate,
    "dequantize": lambda x: _rounded(_real(x)),
    "flatten": _flatten,
    "global_avg_pool": _global_avg_pool,
    "global_max_pool": lambda x, **how: _over_planes(np.max, values_of(_operand(x)), **how),
    "im2col": _im2col,
    "interleave4x4": lambda a: reference.interleave4x4(_matrix(a)),
    "leaky_relu": lambda x, negative_slope, **_: _leaky(_real(x), _number(negative_slope)),
    "matmul": _matmul,
    "max_pool": _max_pool,
    "pad": _pad,
    "prelu": _prelu,
    "quantize": lambda x, **_: _rounded(_real(x)),
    "resize": _resize,
    "row_sums": lambda a: _sums(_matrix(a), -1),
    "softmax": _softmax,
    "transpose": lambda a: _matrix(a).swapaxes(-1, -2),
    "transpose1xw": _transpose1xw,
}


def expected(name, arguments):
    """A `Real` or an array for each of the call's results."""
    family, rank = re.fullmatch(r"(.*?)(?:([123])d)?", name).groups()
    with np.errstate(all="ignore"):
        result = _DEFINITIONS[family](**arguments, **({"rank": int(rank)} if rank else {}))
    return result if type(result) is tuple else (result,)
