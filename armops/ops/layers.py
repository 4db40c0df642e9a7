"""Operators that hold their weights, packed once."""

import copy
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from armops import _arguments as check
from armops import _native, shapes
from armops.ops import products
from armops.ops.calling import (
    Caller,
    Definition,
    Out,
    Signature,
    Value,
    frozen,
    pickled,
    split,
    stored,
)
from armops.ops.operands import Output
from armops.quantization import Quantization
from armops.shapes import Padding, Shape, Sizes


class _Layer:
    """Keeps its own copy of the weights. Safe to call from several threads."""

    def __init__(
        self,
        define: Definition,
        weight: Value,
        bias: Value | None,
        options: tuple[Any, ...],
        example: Shape,
    ) -> None:
        fixed = frozen(weight), frozen(bias)
        weight_copy, bias_copy = (x and stored(x.tensor.value, x.quantization) for x in fixed)
        self._define, self._options, self._caller = define, pickled(options), Caller(fixed)
        self._state = define, weight_copy, bias_copy, copy.deepcopy(options), example
        # Planning for an example checks every argument now, and packs the weights.
        signature = _example(example, split(weight)[0].dtype, options[-1])
        self._caller.plan(define, self._options, _native.settings.backend, signature)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (type(self), self._state)

    def __call__(self, x: Value, *, out: Out = None) -> Any:
        return self._caller.run(self._define, (x,), self._options, out)


def _example(shape: Shape, weight_dtype: np.dtype[Any], output: Output) -> Signature:
    """An input that suits the weights, and whose type can hold the result's zero point."""
    if weight_dtype.itemsize > 1:
        return shape, np.dtype(np.float32), None
    _, zero_point, _ = output
    if check.integer("out_zero_point", zero_point) > 127:
        return shape, np.dtype(np.uint8), Quantization.of(np.uint8, 1, 128).key
    return shape, np.dtype(np.int8), None


def _restore(kind: type[_Layer], state: tuple[Any, ...]) -> _Layer:
    layer = kind.__new__(kind)
    _Layer.__init__(layer, *state)
    return layer


def _weight_shape(weight: Value, ranks: range) -> Shape:
    shape: Shape = split(weight)[0].shape
    if len(shape) not in ranks:
        allowed = " or ".join(map(str, ranks))
        raise ValueError(f"weight must have {allowed} axes, got shape {shape}")
    return shape


class Linear(_Layer):
    """`linear` with fixed weights: `layer(x)`."""

    def __init__(
        self,
        weight: Value,
        bias: Value | None = None,
        *,
        activation: str | None = None,
        out_scale: float | None = None,
        out_zero_point: int = 0,
        out_dtype: DTypeLike | None = None,
    ) -> None:
        _, inputs = _weight_shape(weight, range(2, 3))
        options = activation, (out_scale, out_zero_point, out_dtype)
        super().__init__(products.define_linear, weight, bias, options, (1, inputs))


class Conv(_Layer):
    """`conv1d`, `conv2d` or `conv3d`, by the weight's rank, with fixed weights: `layer(x)`."""

    def __init__(
        self,
        weight: Value,
        bias: Value | None = None,
        stride: Sizes = 1,
        padding: Padding = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        *,
        activation: str | None = None,
        ceil_mode: bool = False,
        channels_last: bool = False,
        out_scale: float | None = None,
        out_zero_point: int = 0,
        out_dtype: DTypeLike | None = None,
    ) -> None:
        _, inputs, *kernel = _weight_shape(weight, range(3, 6))
        rank, output = len(kernel), (out_scale, out_zero_point, out_dtype)
        sizes = tuple(map(shapes.extent, kernel, check.per_axis("dilation", dilation, rank, 1)))
        channels = inputs * check.integer("groups", groups, 1)
        walk = rank, stride, padding, dilation, groups, ceil_mode
        options = *walk, channels_last, activation, output
        example = shapes.join_axes((1,), channels, sizes, channels_last)
        super().__init__(products.define_conv, weight, bias, options, example)


class ConvTranspose(_Layer):
    """`conv_transpose1d`, `2d` or `3d`, by the weight's rank, with fixed weights: `layer(x)`."""

    def __init__(
        self,
        weight: Value,
        bias: Value | None = None,
        stride: Sizes = 1,
        padding: Padding = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        dilation: Sizes = 1,
        *,
        activation: str | None = None,
        channels_last: bool = False,
        out_scale: float | None = None,
        out_zero_point: int = 0,
        out_dtype: DTypeLike | None = None,
    ) -> None:
        channels, _, *kernel = _weight_shape(weight, range(3, 6))
        rank, output = len(kernel), (out_scale, out_zero_point, out_dtype)
        pads = shapes.resolve_padding(0 if isinstance(padding, str) else padding, (1,) * rank, 1)
        sizes = tuple(sum(pad) + 2 for pad in pads)  # enough to outlast the cropping
        walk = rank, stride, padding, output_padding, groups, dilation
        options = *walk, channels_last, activation, output
        example = shapes.join_axes((1,), channels, sizes, channels_last)
        super().__init__(products.define_conv_transpose, weight, bias, options, example)
