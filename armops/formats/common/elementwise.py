"""Elementwise operators beyond the graph's own: in kernels where they can be, else in NumPy."""

from collections.abc import Callable
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from armops import graph
from armops.graph import Activation, Array, Tensor
from armops.graph.tensor import FLOAT, INT8, INT32, UINT8
from armops.quantization import Quantization
from armops.shapes import broadcast_shape

BOOL = np.dtype(np.bool_)


def in_numpy(
    name: str, function: Callable[..., ArrayLike], *operands: Tensor, dtype: DTypeLike | None = None
) -> Tensor:
    """A broadcasting function such as `np.sin`; `dtype` defaults to the first operand's."""
    shape = reduce(broadcast_shape, [x.shape for x in operands])
    return graph.host(
        name, function, operands, shape, operands[0].dtype if dtype is None else dtype
    )


def predicate(name: str, function: Callable[..., ArrayLike], *operands: Tensor) -> Tensor:
    """A comparison or a logical function, such as `np.less` or `np.logical_not`."""
    return in_numpy(name, function, *operands, dtype=BOOL)


def where(condition: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor:
    if if_true.dtype != if_false.dtype:
        raise TypeError(f"choices must share one dtype, got {if_true.dtype} and {if_false.dtype}")
    return in_numpy("Where", np.where, condition, if_true, if_false, dtype=if_true.dtype)


def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """As C converts: floats are truncated, integers wrap, and all but zero is true."""
    if dtype == FLOAT and x.dtype in (INT8, UINT8, INT32) and not x.is_constant:
        return graph.dequantize(x, Quantization.of(x.dtype, 1.0))
    return x if x.dtype == dtype else in_numpy("Cast", np.asarray, x, dtype=dtype)


def function_of(kind: str, x: Tensor, alpha: float = 0.0, beta: float = 0.0) -> Tensor:
    """One of the graph's activations, for floats."""
    if x.dtype.kind != "f":
        raise TypeError(f"{kind} needs floats, got {x.dtype}")
    return graph.activate(x, Activation(kind, alpha, beta))


def negate(x: Tensor) -> Tensor:
    return graph.multiply(x, -1) if x.dtype == FLOAT else in_numpy("Neg", np.negative, x)


def absolute(x: Tensor) -> Tensor:
    return function_of("abs", x) if x.dtype == FLOAT else in_numpy("Abs", np.abs, x)


def ceil(x: Tensor) -> Tensor:
    return negate(function_of("floor", negate(x)))


def square(x: Tensor) -> Tensor:
    return graph.multiply(x, x)


def reciprocal_sqrt(x: Tensor) -> Tensor:
    return graph.divide(1, function_of("sqrt", x))


_POWERS: dict[float, Callable[[Tensor], Tensor]] = {
    -2: lambda x: graph.divide(1, square(x)),
    -1: lambda x: graph.divide(1, x),
    -0.5: reciprocal_sqrt,
    0.5: lambda x: function_of("sqrt", x),
    1: lambda x: x,
    2: square,
    3: lambda x: graph.multiply(square(x), x),
    4: lambda x: square(square(x)),
}


def power(x: Tensor, exponent: Tensor) -> Tensor:
    """The result has x's type."""
    if x.dtype == FLOAT and exponent.is_constant and exponent.size == 1:
        compose = _POWERS.get(exponent.value.item())
        if compose:
            return graph.broadcast(compose(x), broadcast_shape(x.shape, exponent.shape))
    return in_numpy("Pow", np.power, x, exponent)


def _truncated_quotient(a: Array, b: Array) -> Array:
    return np.asarray((a - np.fmod(a, b)) // b)


def divide(a: Tensor, b: Tensor) -> Tensor:
    """Quotients of integers are rounded toward zero."""
    if a.dtype.kind == "f":
        return graph.divide(a, b)
    return in_numpy("Div", _truncated_quotient, a, b)
