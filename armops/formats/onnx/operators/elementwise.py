"""Arithmetic, activations, comparisons and casts."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, Literal

import numpy as np

from armops import graph
from armops.formats.common import elementwise
from armops.formats.common.elementwise import cast, function_of, in_numpy, predicate
from armops.formats.onnx.dtypes import DTYPES, TypeCode, computed_as
from armops.formats.onnx.operators.operands import number
from armops.formats.onnx.signatures import Table
from armops.graph import Tensor
from armops.graph.tensor import FLOAT

operator = Table()


def _activation(kind: str, x: Tensor) -> Tensor:
    return function_of(kind, x)


def _arithmetic(kind: str, a: Tensor, b: Tensor) -> Tensor:
    return graph.binary(kind, a, b)


def _fold(kind: str, first: Tensor, *rest: Tensor) -> Tensor:
    return reduce(partial(graph.binary, kind), rest, first)


def _unary(name: str, function: Callable[..., Any], dtype: type | None, x: Tensor) -> Tensor:
    return in_numpy(name, function, x, dtype=dtype)


def _binary(
    name: str, function: Callable[..., Any], dtype: type | None, a: Tensor, b: Tensor
) -> Tensor:
    if a.dtype != b.dtype:
        raise TypeError(f"operands must share one dtype, got {a.dtype} and {b.dtype}")
    return in_numpy(name, function, a, b, dtype=dtype)


def _register_families() -> None:
    for name in ("Erf", "Exp", "Floor", "Log", "Round", "Sigmoid", "Softplus", "Sqrt", "Tanh"):
        operator(name)(partial(_activation, name.lower()))
    for name, kind in {"Add": "add", "Sub": "subtract", "Mul": "multiply"}.items():
        operator(name)(partial(_arithmetic, kind))
    for name, kind in {"Sum": "add", "Max": "maximum", "Min": "minimum"}.items():
        operator(name)(partial(_fold, kind))
    same_type: dict[str, np.ufunc] = {
        "Acos": np.arccos,
        "Acosh": np.arccosh,
        "Asin": np.arcsin,
        "Asinh": np.arcsinh,
        "Atan": np.arctan,
        "Atanh": np.arctanh,
        "BitwiseAnd": np.bitwise_and,
        "BitwiseNot": np.invert,
        "BitwiseOr": np.bitwise_or,
        "BitwiseXor": np.bitwise_xor,
        "Cos": np.cos,
        "Cosh": np.cosh,
        "Expm1": np.expm1,
        "Log1p": np.log1p,
        "Sign": np.sign,
        "Sin": np.sin,
        "Sinh": np.sinh,
        "Tan": np.tan,
    }
    boolean: dict[str, np.ufunc] = {
        "And": np.logical_and,
        "Equal": np.equal,
        "Greater": np.greater,
        "GreaterOrEqual": np.greater_equal,
        "IsNaN": np.isnan,
        "Less": np.less,
        "LessOrEqual": np.less_equal,
        "Not": np.logical_not,
        "Or": np.logical_or,
        "Xor": np.logical_xor,
    }
    for functions, dtype in ((same_type, None), (boolean, bool)):
        for name, function in functions.items():
            operator(name)(partial(_unary if function.nin == 1 else _binary, name, function, dtype))


_register_families()
operator("HardSwish")(partial(_activation, "hardswish"))
operator("PRelu", since=7)(partial(_arithmetic, "prelu"))
operator("Abs")(elementwise.absolute)
operator("Ceil")(elementwise.ceil)
operator("Div")(elementwise.divide)
operator("Neg")(elementwise.negate)
operator("Pow")(elementwise.power)
operator("Where")(elementwise.where)


@operator("Mean")
def mean(first: Tensor, *rest: Tensor) -> Tensor:
    return graph.divide(_fold("add", first, *rest), 1 + len(rest))


@operator("Reciprocal")
def reciprocal(x: Tensor) -> Tensor:
    return graph.divide(1, x)


@operator("Mod")
def mod(a: Tensor, b: Tensor, *, fmod: bool = False) -> Tensor:
    return _binary("Mod", np.fmod if fmod else np.mod, None, a, b)


@operator("BitShift")
def bit_shift(a: Tensor, b: Tensor, *, direction: Literal["LEFT", "RIGHT"]) -> Tensor:
    return _binary("BitShift", np.left_shift if direction == "LEFT" else np.right_shift, None, a, b)


@operator("IsInf")
def is_inf(x: Tensor, *, detect_negative: bool = True, detect_positive: bool = True) -> Tensor:
    if detect_negative and detect_positive:
        return predicate("IsInf", np.isinf, x)
    sought = -math.inf if detect_negative else math.inf if detect_positive else math.nan
    return predicate("IsInf", np.equal, x, graph.constant(sought, x.dtype))


@operator("Clip")
def clip_by_attributes(x: Tensor, *, min: float = -math.inf, max: float = math.inf) -> Tensor:
    return function_of("clamp", x, min, max)


@operator("Clip", since=11)
def clip(x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    if x.dtype == FLOAT and all(bound is None or bound.is_constant for bound in (low, high)):
        least = -math.inf if low is None else float(number("min", low))
        return function_of(
            "clamp", x, least, math.inf if high is None else float(number("max", high))
        )
    for kind, bound in (("maximum", low), ("minimum", high)):
        if bound is not None:
            x = graph.binary(kind, x, graph.reshape(bound, ()))
    return x


@operator("Relu")
def relu(x: Tensor) -> Tensor:
    return (
        graph.activate(x, graph.clamp(0.0)) if x.dtype == FLOAT else graph.binary("maximum", x, 0)
    )


@operator("LeakyRelu")
def leaky_relu(x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return function_of("leaky_relu", x, alpha)


@operator("HardSigmoid")
def hard_sigmoid(x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return function_of("hardsigmoid", x, alpha, beta)


@operator("Elu")
def elu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return function_of("elu", x, alpha)


@operator("Selu")
def selu(x: Tensor, *, alpha: float = 1.6732632, gamma: float = 1.050701) -> Tensor:
    return graph.multiply(function_of("elu", x, alpha), gamma)


@operator("Celu")
def celu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    below_zero = function_of("clamp", x, -math.inf, 0.0)
    curve = graph.subtract(function_of("exp", graph.divide(below_zero, alpha)), 1)
    return graph.add(relu(x), graph.multiply(curve, alpha))


@operator("Gelu", "com.microsoft.Gelu")
def gelu(x: Tensor, *, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    return function_of("gelu_tanh" if approximate == "tanh" else "gelu", x)


@operator("Swish")
def swish(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    if alpha == 1:
        return function_of("silu", x)
    return graph.multiply(x, function_of("sigmoid", graph.multiply(x, alpha)))


@operator("Mish")
def mish(x: Tensor) -> Tensor:
    return graph.multiply(x, function_of("tanh", function_of("softplus", x)))


@operator("Softsign")
def softsign(x: Tensor) -> Tensor:
    return graph.divide(x, graph.add(function_of("abs", x), 1))


@operator("ThresholdedRelu")
def thresholded_relu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    above = predicate("Greater", np.greater, x, graph.constant(alpha, x.dtype))
    return elementwise.where(above, x, graph.constant(0, x.dtype))


@operator("Cast")
def cast_to(
    x: Tensor,
    *,
    to: TypeCode,
    saturate: bool = True,  # this and the next concern only 8-bit floats, which `to` excludes
    round_mode: Literal["up", "down", "nearest"] = "up",
) -> Tensor:
    return cast(cast(x, DTYPES[to]), computed_as(DTYPES[to]))


@operator("CastLike")
def cast_like(
    x: Tensor,
    like: Tensor,
    *,
    saturate: bool = True,
    round_mode: Literal["up", "down", "nearest"] = "up",
) -> Tensor:
    return cast(x, like.dtype)


@operator("Dropout", outputs=2)
def dropout(
    x: Tensor,
    rate: Tensor | None = None,
    training: Tensor | None = None,
    *,
    ratio: float = 0.5,  # this and the next concern only training
    seed: int = 0,
) -> list[Tensor]:
    if training and number("training_mode", training) and (not rate or number("ratio", rate)):
        raise ValueError("it is in training mode; export the model for inference")
    return [x, graph.broadcast(graph.constant(True), x.shape)]
