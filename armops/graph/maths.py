"""Elementwise arithmetic and reductions. Kernels run them on float32, and NumPy on other types."""

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from armops import _arguments as check
from armops.graph.activations import IDENTITY, Activation
from armops.graph.moves import reshape
from armops.graph.quantized import Rescaling
from armops.graph.tensor import (
    FLOAT,
    INT8,
    INT32,
    INT32_MAX,
    UINT8,
    Array,
    Tensor,
    constant,
    require_dtype,
)
from armops.shapes import Shape, broadcast_shape


def _mean(x: Array, axes: Shape, keepdims: bool) -> Array:
    """NumPy's own warns where there are no items."""
    if not x.size:
        return np.asarray(x.sum(axes, keepdims=keepdims) * np.nan)
    return np.asarray(x.mean(axes, keepdims=keepdims))


_BINARY: dict[str, Callable[[Array, Array], Array]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "prelu": lambda x, slope: np.where(x > 0, x, x * slope),
}
_REDUCTIONS: dict[str, Callable[..., Array]] = {
    "sum": np.sum,
    "mean": _mean,
    "max": np.max,
    "min": np.min,
}
MAX_SUMMED_BYTES = INT32_MAX // 255  # any more could overflow int32


class Binary(NamedTuple):
    kind: str
    activation: Activation = IDENTITY
    integer: Rescaling | None = None

    def evaluate(self, a: Array, b: Array) -> Array:
        result = np.asarray(_BINARY[self.kind](a, b))
        return result if self.activation == IDENTITY else self.activation(result)


class Activate(NamedTuple):
    activation: Activation

    def evaluate(self, x: Array) -> Array:
        return self.activation(x)


class Reduce(NamedTuple):
    """Keeps the reduced axes, with size 1."""

    kind: str
    axes: Shape
    integer: Rescaling | None = None

    def evaluate(self, x: Array) -> Array:
        return _REDUCTIONS[self.kind](x, self.axes, keepdims=True)


class ArgMax(NamedTuple):
    """The first position of the largest item, or of a NaN. Keeps the axis, with size 1."""

    axis: int

    def evaluate(self, x: Array) -> Array:
        return np.asarray(np.argmax(x, self.axis, keepdims=True))


class Cast(NamedTuple):
    """Between float32 and float16, in a graph that computes in float16."""

    def evaluate(self, x: Array) -> Array:
        return x


class Softmax(NamedTuple):
    axis: int
    integer: Rescaling | None = None


def binary(kind: str, a: Tensor | float, b: Tensor | float) -> Tensor:
    """Broadcasts as NumPy does. A number takes the other operand's type."""
    dtype = next((x.dtype for x in (a, b) if isinstance(x, Tensor)), FLOAT)
    first, second = (x if isinstance(x, Tensor) else constant(x, dtype) for x in (a, b))
    require_dtype("the second operand", second, dtype)
    op = Binary(check.choice("kind", kind, _BINARY))
    return Tensor(op, [first, second], broadcast_shape(first.shape, second.shape), dtype)


def add(a: Tensor | float, b: Tensor | float) -> Tensor:
    return binary("add", a, b)


def subtract(a: Tensor | float, b: Tensor | float) -> Tensor:
    return binary("subtract", a, b)


def multiply(a: Tensor | float, b: Tensor | float) -> Tensor:
    return binary("multiply", a, b)


def divide(a: Tensor | float, b: Tensor | float) -> Tensor:
    return binary("divide", a, b)


def activate(x: Tensor, activation: Activation) -> Tensor:
    """For floats: NumPy would pass integers through float64."""
    return x if activation == IDENTITY else Tensor(Activate(activation), [x], x.shape, x.dtype)


def reduce(kind: str, x: Tensor, axes: Sequence[int], keepdims: bool = True) -> Tensor:
    """Sums of 8-bit integers are int32."""
    check.choice("kind", kind, _REDUCTIONS)
    reduced = tuple(sorted({check.axis("axes", axis, x.ndim) for axis in axes}))
    count = prod([x.shape[axis] for axis in reduced])
    widens = kind == "sum" and x.dtype in (INT8, UINT8)
    if widens and count > MAX_SUMMED_BYTES:
        raise ValueError(f"int32 holds a sum of at most {MAX_SUMMED_BYTES} bytes, got {count}")
    if not count and kind in ("max", "min"):
        raise ValueError(f"there is no {kind} over the empty axes {reduced} of shape {x.shape}")
    shape = tuple([1 if axis in reduced else size for axis, size in enumerate(x.shape)])
    result = Tensor(Reduce(kind, reduced), [x], shape, INT32 if widens else x.dtype)
    kept = [size for axis, size in enumerate(x.shape) if axis not in reduced]
    return result if keepdims else reshape(result, kept)


def arg_max(x: Tensor, axis: int, dtype: DTypeLike) -> Tensor:
    axis = check.axis("axis", axis, x.ndim)
    if not x.shape[axis]:
        raise ValueError(f"axis {axis} of shape {x.shape} is empty")
    return Tensor(ArgMax(axis), [x], (*x.shape[:axis], 1, *x.shape[axis + 1 :]), dtype)


def softmax(x: Tensor, axis: int) -> Tensor:
    require_dtype("x", x, FLOAT)
    return Tensor(Softmax(check.axis("dim", axis, x.ndim)), [x], x.shape, FLOAT)
