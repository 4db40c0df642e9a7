"""Operators on each item by itself: activations, arithmetic, comparisons and conversions."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from armops import graph
from armops.formats.common import elementwise as maths
from armops.formats.common.elementwise import function_of, in_numpy
from armops.formats.tflite.node import Node, Reads, operator
from armops.graph import Array, Tensor
from armops.graph.tensor import FLOAT, require_dtype


def _clamped(low: float, high: float, x: Tensor) -> Tensor:
    return function_of("clamp", x, low, high)


def _floor_divide(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype == FLOAT:
        return function_of("floor", graph.divide(a, b))
    return in_numpy("FloorDiv", np.floor_divide, a, b)


_UNARY: dict[str, Callable[[Tensor], Tensor]] = {
    "ABS": maths.absolute,
    "CEIL": maths.ceil,
    "COS": partial(in_numpy, "Cos", np.cos),
    "ELU": partial(function_of, "elu", alpha=1.0),
    "EXP": partial(function_of, "exp"),
    "FLOOR": partial(function_of, "floor"),
    "HARD_SWISH": partial(function_of, "hardswish"),
    "LOG": partial(function_of, "log"),
    "LOGICAL_NOT": partial(maths.predicate, "Not", np.logical_not),
    "LOGISTIC": partial(function_of, "sigmoid"),
    "NEG": maths.negate,
    "RELU": partial(_clamped, 0.0, np.inf),
    "RELU6": partial(_clamped, 0.0, 6.0),
    "RELU_0_TO_1": partial(_clamped, 0.0, 1.0),
    "RELU_N1_TO_1": partial(_clamped, -1.0, 1.0),
    "ROUND": partial(function_of, "round"),
    "RSQRT": maths.reciprocal_sqrt,
    "SIGN": partial(in_numpy, "Sign", np.sign),
    "SIN": partial(in_numpy, "Sin", np.sin),
    "SQRT": partial(function_of, "sqrt"),
    "SQUARE": maths.square,
    "TANH": partial(function_of, "tanh"),
}

_BINARY: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "ADD": graph.add,
    "ATAN2": partial(in_numpy, "Atan2", np.arctan2),
    "BITWISE_XOR": partial(in_numpy, "BitwiseXor", np.bitwise_xor),
    "DIV": maths.divide,
    "FLOOR_DIV": _floor_divide,
    "FLOOR_MOD": partial(in_numpy, "FloorMod", np.mod),
    "MAXIMUM": partial(graph.binary, "maximum"),
    "MINIMUM": partial(graph.binary, "minimum"),
    "MUL": graph.multiply,
    "POW": maths.power,
    "PRELU": partial(graph.binary, "prelu"),
    "RIGHT_SHIFT": partial(in_numpy, "RightShift", np.right_shift),
    "SQUARED_DIFFERENCE": lambda a, b: maths.square(graph.subtract(a, b)),
    "SUB": graph.subtract,
    "EQUAL": partial(maths.predicate, "Equal", np.equal),
    "GREATER": partial(maths.predicate, "Greater", np.greater),
    "GREATER_EQUAL": partial(maths.predicate, "GreaterEqual", np.greater_equal),
    "LESS": partial(maths.predicate, "Less", np.less),
    "LESS_EQUAL": partial(maths.predicate, "LessEqual", np.less_equal),
    "LOGICAL_AND": partial(maths.predicate, "And", np.logical_and),
    "LOGICAL_OR": partial(maths.predicate, "Or", np.logical_or),
    "NOT_EQUAL": partial(maths.predicate, "NotEqual", np.not_equal),
}

_PARTS_OF_COMPLEX: dict[str, Callable[[Array], Any]] = {
    "COMPLEX_ABS": np.abs,
    "IMAG": np.imag,
    "REAL": np.real,
}


@operator(*_UNARY)
def unary(node: Node, x: Tensor) -> Tensor:
    return _UNARY[node.name](x)


@operator(*_BINARY)
def binary(node: Node, a: Tensor, b: Tensor) -> Tensor:
    require_dtype("the second operand", b, a.dtype)
    return _BINARY[node.name](a, b)


@operator("ADD_N")
def add_n(node: Node, first: Tensor, *rest: Tensor) -> Tensor:
    return reduce(graph.add, rest, first)


@operator("LEAKY_RELU")
def leaky_relu(node: Node, x: Tensor, *, alpha: float = 0.0) -> Tensor:
    return function_of("leaky_relu", x, alpha)


@operator("GELU")
def gelu(node: Node, x: Tensor, *, approximate: bool = False) -> Tensor:
    return function_of("gelu_tanh" if approximate else "gelu", x)


@operator("SELECT", "SELECT_V2", reads=Reads.STORED)
def select(node: Node, condition: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor:
    if node.name == "SELECT" and condition.ndim == 1 and if_true.ndim > 1:  # it chooses rows
        condition = graph.reshape(condition, (-1,) + (1,) * (if_true.ndim - 1))
    return maths.where(condition, if_true, if_false)


@operator("CAST", reads=Reads.STORED)
def cast(node: Node, x: Tensor) -> Tensor:
    if x.dtype.kind == "c" and node.dtype.kind != "c":
        x = in_numpy("Real", np.real, x, dtype=FLOAT)
    return maths.cast(x, node.dtype)


@operator("QUANTIZE", "DEQUANTIZE")
def convert(node: Node, x: Tensor) -> Tensor:
    """The node dequantizes and quantizes, which leaves only float16 to widen."""
    if x.dtype.kind != "f":
        raise TypeError(f"its {x.dtype} input has no scale")
    return maths.cast(x, FLOAT)


@operator("DENSIFY", reads=Reads.STORED)
def densify(node: Node, x: Tensor) -> Tensor:
    """Sparse tensors are expanded as the file is read."""
    return x


@operator("FAKE_QUANT")
def fake_quant(
    node: Node, x: Tensor, *, min: float = 0.0, max: float = 0.0, num_bits: int = 0
) -> Tensor:
    """Rounds to a grid of 2^num_bits levels, shifted so that one of them is exactly zero."""
    if not (2 <= num_bits <= 16 and min < max):
        raise ValueError(f"there is no grid of {num_bits} bits from {min} to {max}")
    steps = 2**num_bits - 1
    scale = (max - min) / steps
    zero = float(np.clip(np.floor(0.5 - min / scale), 0, steps))
    level = function_of("floor", graph.add(graph.divide(x, scale), 0.5))
    return graph.multiply(_clamped(-zero, steps - zero, level), scale)


@operator(*_PARTS_OF_COMPLEX)
def part_of_complex(node: Node, x: Tensor) -> Tensor:
    return in_numpy(node.name.title(), _PARTS_OF_COMPLEX[node.name], x, dtype=FLOAT)
