"""The fastest NumPy spellings that we know for each operator.

Windowed operators take a batch of one, with square kernels. 8-bit products go through float32
BLAS, which is far faster than NumPy's integer loops.
"""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Array = np.ndarray[Any, Any]


class Window(NamedTuple):
    kernel: int
    stride: int
    padding: int
    channels_last: bool

    def axes(self, x: Array) -> range:
        return range(2 - self.channels_last, x.ndim - self.channels_last)

    def index(self, cuts: tuple[slice, ...] | list[slice]) -> tuple[slice, ...]:
        return (*[slice(None)] * (2 - self.channels_last), *cuts)

    def padded(self, x: Array, fill: float = 0) -> Array:
        if not self.padding:
            return x
        axes = self.axes(x)
        shape = [n + 2 * self.padding * (axis in axes) for axis, n in enumerate(x.shape)]
        result = np.full(shape, fill, x.dtype)
        result[self.index([slice(self.padding, -self.padding)] * len(axes))] = x
        return result

    def cuts(self) -> list[slice]:
        """What each tap reads along one axis."""
        return [slice(j, j + 1 - self.kernel or None, self.stride) for j in range(self.kernel)]

    def taps(self, x: Array) -> list[Array]:
        padded = self.padded(x)
        return [padded[self.index(c)] for c in itertools.product(self.cuts(), repeat=x.ndim - 2)]

    def view(self, x: Array) -> Array:
        """The output's axes, then the kernel's."""
        rank = x.ndim - 2
        view = sliding_window_view(self.padded(x), (self.kernel,) * rank, tuple(self.axes(x)))
        return view[self.index([slice(None, None, self.stride)] * rank)]

    def per_channel(self, values: Array, x: Array) -> Array:
        return values if self.channels_last else values.reshape(-1, *[1] * (x.ndim - 2))


def panels(b: Array, width: int) -> Array:
    rows, columns = b.shape
    if columns % width:
        b = np.concatenate([b, np.zeros((rows, -columns % width), b.dtype)], 1)
    return b.reshape(rows, -1, width).swapaxes(0, 1).reshape(-1, rows * width)


def panels_of_records(b: Array) -> Array:
    """Moves 16 bytes as one item."""
    width = 16 // b.itemsize
    if b.shape[1] % width:
        return panels(b, width)
    return np.ascontiguousarray(b.view(np.complex128).T).view(b.dtype)


def interleave_by_rows(a: Array) -> Array:
    result = np.zeros((-(-len(a) // 4), a.shape[1], 4), a.dtype)
    for row in range(4):
        result[: len(a[row::4]), :, row] = a[row::4]
    return result.reshape(len(result), -1)


def im2col_by_view(x: Array, window: Window) -> Array:
    view = np.moveaxis(window.view(x), *((x.ndim - 1, -1) if window.channels_last else (1, 3)))
    return view.reshape(1, -1, x.shape[-1 if window.channels_last else 1] * window.kernel**2)


def im2col_by_taps(x: Array, window: Window) -> Array:
    taps = window.taps(x)
    stacked = np.stack(taps, -2) if window.channels_last else np.stack(taps, -1)
    stacked = stacked if window.channels_last else np.moveaxis(stacked, 1, -2)
    return stacked.reshape(1, -1, stacked.shape[-1] * stacked.shape[-2])


def conv(x: Array, weight: Array, bias: Array, window: Window) -> Array:
    outputs, rank = len(weight), x.ndim - 2
    view = window.view(x)[0]
    if window.channels_last:
        rows = np.moveaxis(view, rank, -1).reshape(-1, weight[0].size)
        y = rows @ np.moveaxis(weight, 1, -1).reshape(outputs, -1).T
        y = y.reshape(1, *view.shape[:rank], outputs)
    else:
        order = 0, *range(rank + 1, 2 * rank + 1), *range(1, rank + 1)
        y = weight.reshape(outputs, -1) @ view.transpose(order).reshape(weight[0].size, -1)
        y = y.reshape(1, outputs, *view.shape[1 : rank + 1])
    y += window.per_channel(bias, x)
    return np.asarray(y)


def depthwise_conv(x: Array, weight: Array, bias: Array, window: Window) -> Array:
    taps = window.taps(x)
    y, product = np.empty_like(taps[0]), np.empty_like(taps[0])
    y[...] = window.per_channel(bias, x)
    for tap, factors in zip(taps, weight.reshape(len(weight), -1).T.copy(), strict=True):
        y += np.multiply(tap, window.per_channel(factors, x), out=product)
    return y


def conv_transpose(x: Array, weight: Array, bias: Array, window: Window) -> Array:
    kernel, stride, padding, last = window
    sizes, outputs = [x.shape[axis] for axis in window.axes(x)], weight.shape[1]
    matrices = np.ascontiguousarray(weight.reshape(len(weight), outputs, -1).T)
    full = [stride * (n - 1) + kernel for n in sizes]
    if last:
        parts = x.reshape(-1, len(weight)) @ matrices.swapaxes(1, 2)
        y = np.empty((1, *full, outputs), x.dtype)
    else:
        parts = matrices @ x.reshape(len(weight), -1)
        y = np.empty((1, outputs, *full), x.dtype)
    y[...] = window.per_channel(bias, x)
    for part, cuts in zip(parts, itertools.product(window.cuts(), repeat=len(sizes)), strict=True):
        target = y[window.index(cuts)]
        target += part.reshape(target.shape)
    return y[window.index([slice(padding, n - padding) for n in full])]


def _separable(combine: np.ufunc, x: Array, window: Window, dtype: Any) -> Array:
    for axis in window.axes(x):
        first, second, *rest = (x[(*[slice(None)] * axis, cut)] for cut in window.cuts())
        x = combine(first, second, dtype=dtype)
        for tap in rest:
            combine(x, tap, out=x)
    return x


def max_pool(x: Array, window: Window) -> Array:
    lowest = -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    return _separable(np.maximum, window.padded(x, lowest), window, x.dtype)


def max_pool_with_indices(x: Array, window: Window) -> tuple[Array, Array]:
    """For windows without padding."""
    plane = [n if axis in window.axes(x) else 1 for axis, n in enumerate(x.shape)]
    positions = window.taps(np.arange(np.prod(plane)).reshape(plane))
    (best, *taps), index = window.taps(x), positions[0]
    for tap, position in zip(taps, positions[1:], strict=True):
        best, index = np.maximum(best, tap), np.where(tap > best, position, index)
    return best, index


def avg_pool(x: Array, window: Window) -> Array:
    total = _separable(np.add, window.padded(x), window, np.result_type(x, np.int16))
    return like(x, total * np.float32(1 / window.kernel ** (x.ndim - 2)))


def global_mean_by_blas(x: Array, window: Window) -> Array:
    shape = [1 if axis in window.axes(x) else n for axis, n in enumerate(x.shape)]
    planes = x.reshape(-1, x.shape[-1]).T if window.channels_last else x.reshape(x.shape[1], -1)
    return like(x, planes @ np.full(planes.shape[1], 1 / planes.shape[1], np.float32)).reshape(
        shape
    )


def double_nearest(x: Array, window: Window) -> Array:
    for axis in reversed(window.axes(x)):
        x = x.repeat(2, axis)
    return x


def double_linear(x: Array, window: Window) -> Array:
    y = x.astype(np.float32, copy=False)
    for axis in reversed(window.axes(x)):
        near, far = (np.moveaxis(y * np.float32(share), axis, 0) for share in (0.75, 0.25))
        y = np.empty([n * (1 + (a == axis)) for a, n in enumerate(y.shape)], np.float32)
        target = np.moveaxis(y, axis, 0)
        np.add(near[1:], far[:-1], out=target[2::2])
        np.add(near[:-1], far[1:], out=target[1:-1:2])
        target[0], target[-1] = near[0] + far[0], near[-1] + far[-1]
    return like(x, y)


def like(x: Array, real: Array) -> Array:
    """A mean of x's items, in x's type."""
    return real if x.dtype.kind == "f" else np.rint(real, out=real).astype(x.dtype)


def to_int8(steps: Array) -> Array:
    return np.clip(np.rint(steps, out=steps), -128, 127, out=steps).astype(np.int8)


def softmax(x: Array, axis: int) -> Array:
    y = x - x.max(axis, keepdims=True)
    np.exp(y, out=y)
    y *= 1 / y.sum(axis, keepdims=True)
    return np.asarray(y)


def sigmoid(x: Array) -> Array:
    y = np.negative(x)
    np.exp(y, out=y)
    y += 1
    return np.asarray(np.reciprocal(y, out=y))


def hardsigmoid(x: Array) -> Array:
    y = x * np.float32(1 / 6)
    y += 0.5
    return np.asarray(np.clip(y, 0, 1, out=y))


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: x.clip(0, 6),
    "leaky_relu": lambda x: np.maximum(x, x * np.float32(0.01)),
    "sigmoid": sigmoid,
    "tanh": np.tanh,
    "silu": lambda x: x * sigmoid(x),
    "gelu": lambda x: x * sigmoid(x * (1.5957691 + 0.0713548 * x * x)),  # NumPy has no erf
    "hardsigmoid": hardsigmoid,
    "hardswish": lambda x: x * hardsigmoid(x),
}
