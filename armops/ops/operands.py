"""An operator's arguments as its definition sees them, and the rules for 8-bit results."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from armops import _arguments as check
from armops import graph
from armops.graph import Activation, Tensor, activations
from armops.graph.tensor import FLOAT, INT8, UINT8, require_dtype
from armops.quantization import Quantization


class Operand(NamedTuple):
    tensor: Tensor
    quantization: Quantization | None = None

    def real(self, name: str) -> Tensor:
        """The float32 numbers that the operand stands for."""
        if self.quantization is not None:
            return graph.dequantize(self.tensor, self.quantization)
        require_dtype(name, self.tensor, FLOAT)
        return self.tensor

    def at_unit_scale(self) -> "Operand":
        """Plain 8-bit integers stand for themselves."""
        if self.quantization is None and self.tensor.dtype in (INT8, UINT8):
            return Operand(self.tensor, Quantization.of(self.tensor.dtype, 1))
        return self

    def per_tensor(self, name: str) -> Quantization | None:
        if self.quantization is not None and self.quantization.axis is not None:
            raise ValueError(
                f"{name} must have one scale and zero point here, got one for each index of axis"
                f" {self.quantization.axis}"
            )
        return self.quantization


# The keywords out_scale, out_zero_point and out_dtype, as the caller gave them. Options are plain
# tuples because they are pickled on every call, and a class's name is slow to pickle.
Output: TypeAlias = tuple[Any, Any, Any]
DEFAULT_OUTPUT: Output = None, 0, None


def requested(output: Output, like: Operand) -> Quantization | None:
    """The result's quantization, if out_scale asks for one. Its type defaults to `like`'s."""
    scale, zero_point, dtype = output
    if scale is None:
        if check.integer("out_zero_point", zero_point) or dtype is not None:
            raise ValueError("out_zero_point and out_dtype need an out_scale, got None")
        return None
    if like.quantization is None:
        raise ValueError(f"out_scale must be None unless the input is 8-bit, got {scale!r}")
    dtype = byte_dtype("out_dtype", like.tensor.dtype if dtype is None else dtype)
    return Quantization.of(dtype, scale, zero_point, prefix="out_")


def byte_dtype(name: str, dtype: DTypeLike) -> np.dtype[Any]:
    if np.dtype(dtype) not in (INT8, UINT8):
        raise TypeError(f"{name} must be int8 or uint8, got {np.dtype(dtype)}")
    return np.dtype(dtype)


def store(output: Output, real: Tensor, like: Operand, keeps_range: bool = False) -> Operand:
    """Float for float input. An operator that `keeps_range` may keep the input's scale too."""
    quantization = requested(output, like)
    if like.quantization is None:
        return Operand(real)
    if quantization is None:
        if not keeps_range:
            raise ValueError("out_scale must be a positive number for Quantized input, got None")
        quantization = like.quantization
    return Operand(graph.quantize(real, quantization), quantization)


def is_rescaled(output: Output) -> bool:
    return output[0] is not None


def averaged(x: Operand, real: Tensor, output: Output) -> Operand:
    """Store a weighted mean of x, which may be a plain 8-bit array and then stays one."""
    result = store(output, real, x.at_unit_scale(), keeps_range=True)
    return Operand(result.tensor) if x.quantization is None and not is_rescaled(output) else result


def named_activation(name: Any, is_8_bit: bool = False) -> Activation:
    """8-bit results fuse only clamps: a float curve would not give every back end the same bits."""
    if is_8_bit:
        check.choice("for 8-bit operands, activation", name, (None, "relu", "relu6"))
    return activations.NAMED[check.choice("activation", name, activations.NAMED)]


def with_batch(x: Operand, rank: int) -> Operand:
    """x with a batch axis before its channel and `rank` spatial axes."""
    if x.tensor.ndim == rank + 2:
        return x
    return _shifted(x, graph.reshape(x.tensor, (1, *x.tensor.shape)), 1)


def without_batch(result: Operand, x: Operand, rank: int) -> Operand:
    """Undo `with_batch(x, rank)` on a result."""
    if x.tensor.ndim == rank + 2:
        return result
    return _shifted(result, graph.reshape(result.tensor, result.tensor.shape[1:]), -1)


def _shifted(x: Operand, tensor: Tensor, shift: int) -> Operand:
    quantization = x.quantization
    if quantization is not None and quantization.axis is not None:
        quantization = quantization._replace(axis=quantization.axis + shift)
    return Operand(tensor, quantization)


def require_fixed_scale(x: Operand, axes: range) -> None:
    """Refuse a scale that varies along the axes that an operator mixes or resizes."""
    if x.quantization is not None and x.quantization.axis in axes:
        raise ValueError(
            f"x may not have a scale for each index of axis {x.quantization.axis},"
            " which this operator changes"
        )


def spatial_axes(x: Tensor, rank: int, channels_last: bool) -> range:
    return range(x.ndim - rank - channels_last, x.ndim - channels_last)
