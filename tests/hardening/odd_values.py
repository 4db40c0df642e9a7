"""Numbers and arrays that a careless caller or a damaged file might supply."""

import math
import sys

import numpy as np
from support.guard import EDGES, guarded

_LARGE = (127, 128, 255, 256, 1000, 2**15, 2**16 + 1, 2**20, 2**24 + 1, 2**30, 2**31 - 1)
_HUGE = (2**31, 2**32 + 1, 2**45, 2**62, 2**63 - 1)
_HOLLOW = (2**16, 2**24, 2**30, 2**40)  # sizes that cost nothing beside a size of 0
_REALS = (0.0, -0.0, 0.3, 0.5, 1.0, 1.5, 2.0, -1.0, 7.0, 1e-3, 1e4, 1e-45, 1e-30, 1e30, 3e38, -3e38)
DTYPES = tuple(map(np.dtype, "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split()))  # noqa: SIM905


def integer(sample, near=1):
    """Small numbers are the likeliest to pass one check and upset a later one."""
    large = sample.pick(*_LARGE, *_HUGE)
    small = sample.integer(-4, 9)
    return sample.pick(0, -1, small, small, near + 1, near - 1, 2 * near, large, large, -large - 1)


def real(sample):
    return sample.pick(*_REALS, math.nan, math.inf, -math.inf)


def shape(sample, sizes):
    """A shape that differs a little from `sizes`."""
    sizes, axis = list(sizes), sample.integer(0, max(len(sizes) - 1, 0))
    size = sample.pick(0, 1, 1, 2, 3, 4, sample.size(33))
    resized = [*sizes[:axis], size, *sizes[axis + 1 :]]
    fewer, more = sizes[:axis] + sizes[axis + 1 :], [*sizes[:axis], 1, *sizes[axis:]]
    others = [sizes[::-1], [], [math.prod(sizes)], [1] * (32 - len(sizes)) + sizes]
    hollow = [*sizes[:axis], sample.pick(*_HOLLOW), *sizes[axis + 1 :]]
    hollow[sample.integer(0, len(hollow) - 1)] = 0
    others += [hollow] * 2
    return tuple(sample.pick(resized, resized, resized, fewer, more, sample.pick(*others)))


def room(sizes):
    """The items of a shape, were it not empty."""
    return math.prod(size or 1 for size in sizes)


def refilled(array, sizes):
    """The array's items, repeated or cut to fill another shape, unless that is too large."""
    if len(sizes) > 32 or math.prod(sizes) > 50_000 or room(sizes) > sys.maxsize // 32:
        return array
    items = array.ravel() if array.size else np.zeros(1, array.dtype)
    return np.resize(items, math.prod(sizes)).reshape(sizes)


def resizer(sample):
    """A change of sizes that, made to all operands alike, tends to leave them fitting."""
    first, second = sample.integer(1, 6), sample.integer(1, 6)
    plain = {first: sample.pick(0, 1, sample.size(17), sample.size(17))}
    changes = sample.pick(plain, plain, {first: sample.pick(*_HOLLOW), second: 0})
    return lambda x: refilled(x, [changes.get(size, size) for size in x.shape])


def cast(values, dtype):
    with np.errstate(all="ignore"):
        return np.asarray(values).astype(dtype)


def with_item(sample, array, reals=None):
    """A copy in which one item, or every one, is odd."""
    if not array.size:
        return array
    items, place = array.flatten(), sample.integer(0, array.size - 1)
    if array.dtype.kind in "iu":
        value = integer(sample, int(items[place]) % 2**31)
    else:
        value = sample.pick(*reals) if reals else real(sample)
    items[sample.pick(place, place, place, ...)] = cast(value, array.dtype)
    return items.reshape(array.shape)


def laid_out(sample, x):
    """The same values, or for a broadcast one slice of them, lying oddly in memory."""
    layouts = [
        lambda: guarded(x, sample.pick(*EDGES)),
        lambda: x.astype(x.dtype.newbyteorder()),
        lambda: np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
    ]
    if x.ndim and x.size:
        axis = sample.integer(0, x.ndim - 1)
        layouts += [
            lambda: np.asfortranarray(x),
            lambda: np.flip(guarded(np.flip(x, axis), sample.pick(*EDGES)), axis),
            lambda: x.repeat(3, axis)[(slice(None),) * axis + (slice(None, None, 3),)],
            lambda: np.broadcast_to(x[(slice(None),) * axis + (slice(1),)], x.shape),
        ]
    return sample.pick(*layouts)()
