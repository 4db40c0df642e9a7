"""Conversions between floats and stored integers.

A graph spells 8-bit arithmetic as dequantize, the float operation, quantize; a pass then fuses
each such run into an integer kernel. Those kernels take int8 alone, so uint8 has its top bit
flipped on the way in and out, and flips that meet cancel.
"""

from typing import NamedTuple

import numpy as np

from armops.graph.tensor import FLOAT, INT8, UINT8, Array, Tensor, require_dtype
from armops.quantization import Quantization


class Quantize(NamedTuple):
    quantization: Quantization

    def evaluate(self, x: Array) -> Array:
        return self.quantization.quantize(x)


class Dequantize(NamedTuple):
    quantization: Quantization

    def evaluate(self, x: Array) -> Array:
        return self.quantization.dequantize(x)


class FlipSign(NamedTuple):
    """uint8 to int8 by subtracting 128, or back."""

    def evaluate(self, x: Array) -> Array:
        flipped = np.asarray(x.view(np.uint8) ^ np.uint8(0x80))
        return flipped.view(np.int8) if x.dtype == UINT8 else flipped


class Lookup(NamedTuple):
    """Any function of one byte: entry i is the result for the byte whose bits are i."""

    table: Array

    def evaluate(self, x: Array) -> Array:
        return np.asarray(self.table[x.view(np.uint8)])


class Rescaling(NamedTuple):
    """Marks a float operation that reads and writes integers, converting them in its kernel."""

    inputs: tuple[Quantization | None, ...]
    output: Quantization


def flip_sign(x: Tensor) -> Tensor:
    if isinstance(x.op, FlipSign):
        return x.inputs[0]
    return Tensor(FlipSign(), [x], x.shape, INT8 if x.dtype == UINT8 else UINT8)


def as_signed(x: Tensor) -> Tensor:
    return flip_sign(x) if x.dtype == UINT8 else x


def _check_axis(x: Tensor, quantization: Quantization) -> None:
    axis, count = quantization.axis, quantization.scale.size
    if axis is not None and x.shape[axis : axis + 1] != (count,):
        raise ValueError(f"{count} scales do not fit axis {axis} of shape {x.shape}")


def quantize(x: Tensor, quantization: Quantization) -> Tensor:
    """To int8 or uint8."""
    require_dtype("x", x, FLOAT)
    if quantization.dtype not in (INT8, UINT8):
        raise TypeError(f"can quantize to int8 or uint8, got {quantization.dtype}")
    _check_axis(x, quantization)
    signed = Tensor(Quantize(quantization.signed()), [x], x.shape, INT8)
    return flip_sign(signed) if quantization.dtype == UINT8 else signed


def dequantize(x: Tensor, quantization: Quantization) -> Tensor:
    """From int8, uint8 or int32."""
    require_dtype("the quantized array", x, quantization.dtype)
    _check_axis(x, quantization)
    return Tensor(Dequantize(quantization.signed()), [as_signed(x)], x.shape, FLOAT)
