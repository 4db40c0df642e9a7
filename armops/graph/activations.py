"""The functions of one variable that the kernels know, and their definitions in NumPy."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from armops.graph.tensor import Array

_erf = np.vectorize(math.erf, otypes=[np.float64])


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


_DEFINITIONS: dict[str, Callable[[Array, float, float], Array]] = {
    "clamp": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "leaky_relu": lambda x, slope, _: np.where(x > 0, x, x * slope),
    "elu": lambda x, alpha, _: np.where(x > 0, x, alpha * np.expm1(x)),
    "hardsigmoid": lambda x, slope, offset: np.clip(x * slope + offset, 0, 1),
    "hardswish": lambda x, *_: x * np.clip(x / 6 + 0.5, 0, 1),
    "sigmoid": lambda x, *_: _sigmoid(x),
    "silu": lambda x, *_: x * _sigmoid(x),
    "tanh": lambda x, *_: np.tanh(x),
    "gelu": lambda x, *_: 0.5 * x * (1 + _erf(x / math.sqrt(2))),
    "gelu_tanh": lambda x, *_: x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)),
    "softplus": lambda x, *_: np.logaddexp(x, 0),
    "erf": lambda x, *_: _erf(x),
    "exp": lambda x, *_: np.exp(x),
    "log": lambda x, *_: np.log(x),
    "sqrt": lambda x, *_: np.sqrt(x),
    "abs": lambda x, *_: np.abs(x),
    "round": lambda x, *_: np.rint(x),
    "floor": lambda x, *_: np.floor(x),
}


class Activation(NamedTuple):
    """`alpha` and `beta` are a clamp's bounds, or the slope and offset of kinds that have them."""

    kind: str
    alpha: float = 0.0
    beta: float = 0.0

    def __call__(self, x: Array) -> Array:
        """In float64, so that tables made from it are the same on every machine."""
        return _DEFINITIONS[self.kind](x.astype(np.float64), self.alpha, self.beta)


def clamp(low: float = -math.inf, high: float = math.inf) -> Activation:
    return Activation("clamp", low, high)


IDENTITY = clamp()

# What `activation=` accepts.
NAMED: dict[str | None, Activation] = {
    None: IDENTITY,
    "relu": clamp(0.0),
    "relu6": clamp(0.0, 6.0),
    "leaky_relu": Activation("leaky_relu", 0.01),
    "hardsigmoid": Activation("hardsigmoid", 1 / 6, 0.5),
    **{kind: Activation(kind) for kind in ("hardswish", "sigmoid", "silu", "tanh", "gelu")},
}
