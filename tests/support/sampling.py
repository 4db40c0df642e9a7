"""Draws shapes, options and arrays for operator tests."""

import math
import random
from typing import NamedTuple

import numpy as np
from hypothesis import given, strategies

from armops import Quantized

# Either side of the vector widths, the GEMM's tiles and its blocks of depth.
_EDGES = sorted(
    {n + side for n in (4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512) for side in (-1, 0, 1)}
    | {n + side for n in (1024, 2048, 4096, 8192) for side in (-1, 0, 1)}
)
_LONGEST_AXIS = {1: 300, 2: 35, 3: 9}
PADDING_NAMES = ("valid", "same", "same_upper", "same_lower")
BYTE_TYPES = (np.int8, np.uint8)
MOVED_TYPES = (np.float32, np.int8, np.uint8, np.int16, np.float16, np.int32, np.float64, np.int64)


def noise(*shape):
    """Normal float32 values, the same ones for the same shape."""
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def misaligned(x):
    """A writeable copy at an odd address."""
    return np.ndarray(x.shape, x.dtype, bytearray(b"\0" + x.tobytes()), 1)


def with_values(x, change):
    """Apply `change` to an array, or to the values of a Quantized."""
    if isinstance(x, Quantized):
        return Quantized(change(x.values), x.scale, x.zero_point, x.axis)
    return change(x)


def values_of(x):
    return x.values if isinstance(x, Quantized) else x


class Layout(NamedTuple):
    channels_last: bool = False
    batch: int | None = 1  # None leaves the axis out

    def shape(self, channels, sizes):
        """As the references take it."""
        return (1 if self.batch is None else self.batch, channels, *sizes)

    def unbatched(self, x):
        return with_values(x, lambda values: values[0]) if self.batch is None else x

    def arrange(self, x):
        """From the references' (N, C, *sizes) to this layout."""
        if self.channels_last:
            x = with_values(x, lambda values: np.moveaxis(values, 1, -1))
        return self.unbatched(x)


class Walk(NamedTuple):
    sizes: tuple
    kernel: tuple
    stride: tuple
    padding: object
    dilation: tuple


class Sampler:
    """Choices come from `choices`, which Hypothesis can shrink; array contents from a seed."""

    def __init__(self, choices=None):
        choices = choices or random.Random(0)
        self.integer = choices.randint
        self.rng = np.random.default_rng(self.integer(0, 2**16))

    def pick(self, *options):
        return options[self.integer(0, len(options) - 1)]

    def flag(self):
        return self.pick(False, True)

    def size(self, limit, least=1):
        edges = [n for n in _EDGES if least <= n <= limit]
        return self.pick(*edges) if edges and self.flag() else self.integer(least, limit)

    def shape(self, rank, items=6000, least=1):
        """Up to about `items` in all, with any axis the long one."""
        sizes = []
        for remaining in reversed(range(rank)):
            room = max(items // math.prod(size or 1 for size in sizes) // 3**remaining, 3)
            sizes.append(self.size(self.pick(min(room, 9), min(room, 70), room), least))
        turn = self.integer(0, rank)
        return (*sizes[turn:], *sizes[:turn])

    def layout(self):
        return Layout(self.flag(), self.pick(1, None, 2, 1, None, 3, 1, 2, 0))

    def walk(self, rank, *, pool=False, dilated=True):
        """A window that fits. Half are square and undilated, as the tuned kernels are."""
        if self.flag():
            kernel = (self.pick(3, 1, 2, 5 if rank < 3 else 3),) * rank
            stride, dilation = (self.pick(1, 2),) * rank, (1,) * rank
        else:
            kernel = tuple(self.integer(1, (12, 5, 3)[rank - 1]) for _ in range(rank))
            stride = tuple(self.integer(1, 4) for _ in range(rank))
            dilation = tuple(self.integer(1, 3 if dilated else 1) for _ in range(rank))
        widest = [k // 2 if pool else k + 1 for k in kernel]
        pairs = tuple((self.integer(0, most), self.integer(0, most)) for most in widest)
        halves = tuple(k // 2 for k in kernel)
        padding = self.pick(halves, pairs, 0, self.pick(*PADDING_NAMES))
        sizes = []
        for axis, (k, d) in enumerate(zip(kernel, dilation, strict=True)):
            padded = {halves: 2 * halves[axis], pairs: sum(pairs[axis])}.get(padding, 0)
            least = 1 if "same" in str(padding) else max(d * (k - 1) + 1 - padded, 1)
            sizes.append(self.size(max(_LONGEST_AXIS[rank], least), least))
        return Walk(tuple(sizes), kernel, stride, padding, dilation)

    def floats(self, shape, dtype=np.float32):
        return np.asarray(self.rng.standard_normal(shape), dtype)

    def array(self, shape, dtype):
        """Normal floats, or integers over the type's whole range."""
        if np.dtype(dtype).kind == "f":
            return self.floats(shape, dtype)
        limits = np.iinfo(dtype)
        return np.asarray(self.rng.integers(limits.min, limits.max, shape, dtype, endpoint=True))

    def stored(self, shape, dtype=None):
        """Any bytes, or only the extremes, or all but the lowest: kernels may depend on which."""
        values = self.array(shape, dtype or self.pick(*BYTE_TYPES))
        low, high = np.iinfo(values.dtype).min, np.iinfo(values.dtype).max
        kind = self.pick("any", "any", "extremes", "no lowest")
        if kind == "extremes":
            return np.where(values & 1, low, high).astype(values.dtype)
        return np.asarray(values.clip(low + (kind == "no lowest"), high), values.dtype)

    def zero_point(self, dtype, count=None):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        if count is not None and self.flag():
            return self.rng.integers(low, high + 1, count)
        return self.pick(low + 128, low, high, self.integer(low + 100, high - 100), low + 3)

    def quantized(self, shape, axis=None, dtype=None):
        values = self.stored(shape, dtype)
        scale, count = self.pick(1 / 32, 0.0173, 0.05, 1 / 128), None
        if axis is not None:
            count = shape[axis]
            scale *= self.rng.choice([0.5, 0.71, 1, 1.3, 2], count)
        return Quantized(values, scale, self.zero_point(values.dtype, count), axis)

    def output(self, real, like):
        """Keywords for an 8-bit result whose range is about that of `real`."""
        scale = float(np.abs(real[np.isfinite(real)]).max(initial=1e-3)) / self.pick(100, 170, 300)
        if self.flag():
            scale = 2.0 ** round(math.log2(scale))  # so that there are ties
        dtype = self.pick(None, *BYTE_TYPES)
        zero_point = self.zero_point(dtype or like.dtype)
        return {"out_scale": scale, "out_zero_point": zero_point, "out_dtype": dtype}


sampled = given(sample=strategies.randoms(use_true_random=False).map(Sampler))
