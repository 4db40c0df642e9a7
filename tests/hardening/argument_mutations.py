"""Changes the arguments of a valid call, some to other valid ones and most to wrong ones."""

import inspect
import math
from fractions import Fraction

import numpy as np
from hardening import odd_values
from support.catalogue import ACTIVATIONS
from support.checks import describe, each_array
from support.sampling import PADDING_NAMES, values_of

from armops import Quantized

_MODES = "constant reflect replicate circular nearest nearest-exact linear bilinear trilinear"
_BYTE_TYPES = (np.int8, np.uint8, "uint8", np.float32, np.int32, ">f4")
_NAMES = {
    "activation": ACTIVATIONS,
    "approximate": ("none", "tanh"),
    "dtype": _BYTE_TYPES,
    "fit": ("stretch", "crop", "letterbox"),
    "mode": _MODES.split(),
    "order": ("rgb", "bgr", "grey"),
    "out_dtype": _BYTE_TYPES,
    "padding": (*PADDING_NAMES, "valid_longest"),
    "source": ("rgb", "bgr"),
}
_STRANGERS = (
    *(
        None,
        True,
        False,
        "",
        "3",
        "same",
        b"\1",
        1j,
        2.0,
        ...,
        {},
        {1: 2},
        {2},
        int,
        Fraction(3, 2),
    ),
    *((), [[]], [None], (1, "a"), [[1, 2], [3]], [[[1]]], range(1, 3), 2**64, -(2**64), 10**400),
    *(np.True_, np.float16(2), np.float64(1e300), np.array(2), np.array(2.5), np.array([1, 2])),
    *(np.array(["1"]), np.array([None]), np.zeros(0), np.ma.array(np.ones(2, np.float32))),
)
# Sums of these are the same in any order, which those of huge numbers are not.
_ODD_ITEMS = (math.nan, math.inf, -math.inf, 0.0, 1e-40)


def _is_array(value):
    return isinstance(value, np.ndarray | Quantized) and value.dtype.kind in "biuf"


def _number(sample, near=1):
    whole = odd_values.integer(sample, near)
    narrow = odd_values.cast(whole, sample.pick("i1", "u1", "i2", "i4", "i8", "u8"))[()]
    return sample.pick(whole, whole, sample.integer(1, 4), narrow, odd_values.real(sample))


def _quantized(sample, values):
    """Raises where `Quantized` refuses the parameters."""
    axis = sample.pick(None, sample.integer(-values.ndim - 1, values.ndim))
    count = values.shape[axis] if axis is not None and -values.ndim <= axis < values.ndim else None
    count = count and min(count, 1000)
    scale = sample.pick(0.02, odd_values.real(sample), sample.rng.uniform(0.01, 0.1, count))
    zero_point = sample.pick(0, _number(sample), sample.zero_point(np.int8, count))
    return Quantized(values, scale, zero_point, axis)


def _array(sample, x):
    values = values_of(x)
    if values.dtype.itemsize == 1 and sample.integer(0, 2) == 0:
        return _quantized(sample, values) if sample.integer(0, 3) else values
    change = sample.pick(
        *[lambda x: odd_values.laid_out(sample, x)] * 3,
        *[lambda x: odd_values.refilled(x, odd_values.shape(sample, x.shape))] * 2,
        lambda x: odd_values.with_item(sample, x, _ODD_ITEMS),
        lambda x: odd_values.cast(x, sample.pick(*odd_values.DTYPES, "c8", "c16", "g", "M8[s]")),
        lambda x: x.tolist() if x.size and sample.flag() else memoryview(x),
    )
    return each_array(x, change)


def _sequence(sample, items):
    items, place = list(items), sample.integer(0, len(items) - 1)
    changed = [*items[:place], _changed(sample, None, items[place]), *items[place + 1 :]]
    return sample.pick(changed, tuple(changed), changed, items[1:], items + items[-1:], items[::-1])


def _changed(sample, name, value):
    if sample.integer(0, 6) == 0:
        return sample.pick(*_STRANGERS)
    if _is_array(value):
        return _array(sample, value)
    if isinstance(value, list | tuple) and value:
        return _sequence(sample, value)
    if isinstance(value, bool) or name == "align_corners":
        return not value
    if name in _NAMES and (name != "padding" or sample.flag()):
        return sample.pick(*_NAMES[name])
    if isinstance(value, float):
        return sample.pick(odd_values.real(sample), odd_values.real(sample), _number(sample))
    several = [
        sample.pick(sample.integer(1, 3), (sample.integer(0, 2), 1), _number(sample))
        for _ in range(sample.integer(1, 3))
    ]
    near = value % 2**31 if isinstance(value, int) else 1
    return sample.pick(_number(sample, near), _number(sample, near), sample.integer(1, 4), several)


def mutated(sample, arguments, defaults):
    """`arguments` by name, with a few changed. `defaults` are the others that may be given."""
    arguments = dict(arguments)
    if sample.integer(0, 2) == 0:
        resized = odd_values.resizer(sample)
        for name, value in arguments.items():
            arguments[name] = each_array(value, resized)
    for _ in range(sample.pick(1, 1, 1, 2, 2, 3)):
        name = sample.pick(*arguments, *arguments, *defaults)
        try:
            arguments[name] = _changed(sample, name, (defaults | arguments)[name])
        except (TypeError, ValueError):  # no Quantized can be made of it
            continue
    return arguments


def defaults_of(function):
    parameters = inspect.signature(function).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty}


def describe_call(name, arguments):
    return f"{name}({', '.join(f'{key}={describe(value)}' for key, value in arguments.items())})"
