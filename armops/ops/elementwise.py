"""Arithmetic, activations, softmax, and conversion to and from 8 bits."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from armops import _arguments as check
from armops import graph
from armops.graph import Activation, activations
from armops.ops.calling import Out, Value, call, define_dequantize, published
from armops.ops.operands import Operand, Output, byte_dtype, is_rescaled, named_activation, store
from armops.quantization import Quantization


def _quantize(
    x: Operand, scale: ArrayLike, zero_point: ArrayLike, axis: int | None, dtype: DTypeLike
) -> Operand:
    quantization = Quantization.of(
        byte_dtype("dtype", dtype), scale, zero_point, axis, x.tensor.shape
    )
    return Operand(graph.quantize(x.real("x"), quantization), quantization)


def quantize(
    x: Value,
    scale: ArrayLike,
    zero_point: ArrayLike = 0,
    axis: int | None = None,
    *,
    dtype: DTypeLike = np.int8,
    out: Out = None,
) -> Any:
    """`rint(x / scale) + zero_point`, saturated, as a Quantized. NaN gives the zero point."""
    name = np.dtype(dtype).char  # quicker to pickle than a type
    return call(_quantize, (x,), (scale, zero_point, axis, name), out)


def dequantize(x: Value, *, out: Out = None) -> Any:
    """The float32 numbers that a Quantized stands for."""
    return call(define_dequantize, (x,), (), out)


def _binary(a: Operand, b: Operand | None, kind: str, activation: Any, output: Output) -> Operand:
    if b is None:
        raise TypeError("b must be an array or a number, got None")
    result = graph.binary(kind, a.real("a"), b.real("b"))
    result = graph.activate(result, named_activation(activation, is_rescaled(output)))
    return store(output, result, b if a.quantization is None else a)


def _make_binary(kind: str, sign: str) -> Callable[..., Any]:
    def binary(
        a: Value,
        b: Value,
        *,
        activation: str | None = None,
        out_scale: float | None = None,
        out_zero_point: int = 0,
        out_dtype: DTypeLike | None = None,
        out: Out = None,
    ) -> Any:
        options = kind, activation, (out_scale, out_zero_point, out_dtype)
        return call(_binary, (a, b), options, out)

    doc = f"`a {sign} b`, broadcast as in NumPy. Quantized operands need an `out_scale`."
    return published(binary, kind, doc)


add = _make_binary("add", "+")
subtract = _make_binary("subtract", "-")
multiply = _make_binary("multiply", "*")
divide = _make_binary("divide", "/")


def _activate(x: Operand, fields: tuple[Any, ...], output: Output) -> Operand:
    activation = Activation(*fields)
    keeps_range = activation.kind in ("clamp", "leaky_relu")
    if not keeps_range:
        x.per_tensor("x")  # so that it is a table, with the same bits on every back end
    return store(output, graph.activate(x.real("x"), activation), x, keeps_range)


def _make_activation(name: str, formula: str) -> Callable[..., Any]:
    activation = tuple(activations.NAMED[name])

    def activate(
        x: Value,
        *,
        out_scale: float | None = None,
        out_zero_point: int = 0,
        out_dtype: DTypeLike | None = None,
        out: Out = None,
    ) -> Any:
        return call(_activate, (x,), (activation, (out_scale, out_zero_point, out_dtype)), out)

    return published(activate, name, f"`{formula}` for each item.")


relu = _make_activation("relu", "max(x, 0)")
relu6 = _make_activation("relu6", "min(max(x, 0), 6)")
sigmoid = _make_activation("sigmoid", "1 / (1 + exp(-x))")
tanh = _make_activation("tanh", "tanh(x)")
silu = _make_activation("silu", "x * sigmoid(x)")
hardsigmoid = _make_activation("hardsigmoid", "relu6(x + 3) / 6")
hardswish = _make_activation("hardswish", "x * relu6(x + 3) / 6")


def clamp(
    x: Value,
    min: float | None = None,
    max: float | None = None,
    *,
    out_scale: float | None = None,
    out_zero_point: int = 0,
    out_dtype: DTypeLike | None = None,
    out: Out = None,
) -> Any:
    """Raise items to `min`, then lower them to `max`. NaN stays NaN."""
    low = -math.inf if min is None else check.real("min", min)
    high = math.inf if max is None else check.real("max", max)
    if math.isnan(low) or math.isnan(high) or (min is None and max is None):
        raise ValueError(f"min or max must be given, and neither may be NaN, got {min} and {max}")
    options = ("clamp", low, high), (out_scale, out_zero_point, out_dtype)
    return call(_activate, (x,), options, out)


def leaky_relu(
    x: Value,
    negative_slope: float = 0.01,
    *,
    out_scale: float | None = None,
    out_zero_point: int = 0,
    out_dtype: DTypeLike | None = None,
    out: Out = None,
) -> Any:
    """`x` where it is positive, and `x * negative_slope` elsewhere."""
    activation = "leaky_relu", check.real("negative_slope", negative_slope)
    return call(_activate, (x,), (activation, (out_scale, out_zero_point, out_dtype)), out)


def gelu(
    x: Value,
    approximate: str = "none",
    *,
    out_scale: float | None = None,
    out_zero_point: int = 0,
    out_dtype: DTypeLike | None = None,
    out: Out = None,
) -> Any:
    """`x` times the normal distribution function of `x`, or its "tanh" approximation."""
    exact = check.choice("approximate", approximate, ("none", "tanh")) == "none"
    activation = ("gelu" if exact else "gelu_tanh",)
    return call(_activate, (x,), (activation, (out_scale, out_zero_point, out_dtype)), out)


def _prelu(x: Operand, weight: Operand | None, channels_last: bool, output: Output) -> Operand:
    if weight is None:
        raise TypeError("weight must be an array, got None")
    slopes, rank = weight.real("weight"), x.tensor.ndim
    last = check.flag("channels_last", channels_last)
    channels = x.tensor.shape[-1 if last else 1] if rank > 1 or (last and rank) else 1
    if slopes.ndim > 1 or slopes.size not in (1, channels):
        raise ValueError(f"weight must hold 1 or {channels} slopes, got shape {slopes.shape}")
    shape = () if slopes.size == 1 else (channels,) + (1,) * (0 if last else rank - 2)
    result = graph.binary("prelu", x.real("x"), graph.reshape(slopes, shape))
    return store(output, result, x, keeps_range=True)


def prelu(
    x: Value,
    weight: Value,
    *,
    channels_last: bool = False,
    out_scale: float | None = None,
    out_zero_point: int = 0,
    out_dtype: DTypeLike | None = None,
    out: Out = None,
) -> Any:
    """`leaky_relu` with one slope, or one for each channel: axis 1, or the last."""
    options = channels_last, (out_scale, out_zero_point, out_dtype)
    return call(_prelu, (x, weight), options, out)


def _softmax(x: Operand, dim: int, output: Output) -> Operand:
    x.per_tensor("x")
    shape = x.tensor.shape
    result = graph.softmax(graph.reshape(x.real("x"), shape or (1,)), dim)
    return store(output, graph.reshape(result, shape), x)


def softmax(
    x: Value,
    dim: int = -1,
    *,
    out_scale: float | None = None,
    out_zero_point: int = 0,
    out_dtype: DTypeLike | None = None,
    out: Out = None,
) -> Any:
    """`exp(x)`, scaled to sum to 1 along `dim`."""
    return call(_softmax, (x,), (dim, (out_scale, out_zero_point, out_dtype)), out)
