"""How stored integers stand for real numbers: real = (stored - zero_point) * scale."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from armops import _arguments as check
from armops.shapes import Shape

_STORED_RANGES = {
    np.dtype(np.int8): (-128, 127),
    np.dtype(np.uint8): (0, 255),
    np.dtype(np.int32): (-(2**31), 2**31 - 1),
}

Key = tuple[np.dtype[Any], bytes, bytes, int | None]


class Quantization(NamedTuple):
    """One scale and zero point (as 0-d arrays), or one of each for every index of `axis`."""

    dtype: np.dtype[Any]
    scale: NDArray[np.float32]
    zero_point: NDArray[np.int32]
    axis: int | None

    @classmethod
    def of(
        cls,
        dtype: DTypeLike,
        scale: ArrayLike,
        zero_point: ArrayLike = 0,
        axis: int | None = None,
        shape: Shape = (),
        prefix: str = "",
    ) -> "Quantization":
        """Check the parameters for an array of `shape`; `prefix` goes before names in errors."""
        dtype = np.dtype(dtype)
        if dtype not in _STORED_RANGES:
            raise TypeError(f"quantized {prefix}dtype must be int8, uint8 or int32, got {dtype}")
        scales = _scales(f"{prefix}scale", scale)
        zeros = _zero_points(f"{prefix}zero_point", zero_point, dtype)
        if axis is not None:
            axis = check.axis("axis", axis, len(shape))
        if scales.size == zeros.size == 1:
            return cls(dtype, scales.reshape(()), zeros.reshape(()), None)
        count = 1 if axis is None else shape[axis]
        for name, values in (("scale", scales), ("zero_point", zeros)):
            if values.size != 1 and values.shape != (count,):
                allowed = "" if axis is None else f", or {count} for axis {axis} of {shape}"
                raise ValueError(
                    f"{prefix}{name} must be one number{allowed}, got shape {values.shape}"
                    + (" and no axis" if axis is None and not prefix else "")
                )
        return cls(dtype, np.full(count, scales.ravel()), np.full(count, zeros.ravel()), axis)

    @property
    def limits(self) -> tuple[int, int]:
        return _STORED_RANGES[self.dtype]

    @classmethod
    def from_key(cls, key: Key) -> "Quantization":
        dtype, scale, zero_point, axis = key
        shape = () if axis is None else (-1,)
        scales, zeros = np.frombuffer(scale, np.float32), np.frombuffer(zero_point, np.int32)
        return cls(dtype, scales.reshape(shape), zeros.reshape(shape), axis)

    @property
    def key(self) -> Key:
        """The same parameters in a form that is quick to hash."""
        return self.dtype, self.scale.tobytes(), self.zero_point.tobytes(), self.axis

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Quantization) and self.key == other.key)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def signed(self) -> "Quantization":
        """The parameters of the same real numbers once uint8 storage has its top bit flipped."""
        if self.dtype != np.uint8:
            return self
        zero_point = np.asarray(self.zero_point - 128, np.int32)
        return self._replace(dtype=np.dtype(np.int8), zero_point=zero_point)

    def aligned(self, rank: int) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
        """Scale and zero point, shaped to broadcast against an array of `rank` axes."""
        shape = () if self.axis is None else (-1,) + (1,) * (rank - 1 - self.axis)
        return self.scale.reshape(shape), self.zero_point.reshape(shape)

    def quantize(self, real: NDArray[Any]) -> NDArray[Any]:
        """For constants, once; activations go through the kernels."""
        scale, zero_point = self.aligned(real.ndim)
        with np.errstate(all="ignore"):
            steps = np.nan_to_num(np.rint(real.astype(np.float32) / scale)).astype(np.float64)
        return np.asarray(np.clip(steps + zero_point, *self.limits), self.dtype)

    def dequantize(self, stored: NDArray[Any]) -> NDArray[np.float32]:
        """For constants, once; activations go through the kernels."""
        scale, zero_point = self.aligned(stored.ndim)
        with np.errstate(over="ignore"):
            return np.asarray((stored.astype(np.int32) - zero_point).astype(np.float32) * scale)


def _scales(name: str, scale: ArrayLike) -> NDArray[np.float32]:
    given = np.asarray(scale)
    if given.dtype.kind not in "fiu":
        raise TypeError(f"{name} must be a number or a sequence of numbers, got {scale!r}")
    with np.errstate(over="ignore"):
        scales = given.astype(np.float32)
    if not ((scales > 0) & (scales < np.inf)).all():
        raise ValueError(f"{name} must be positive and finite in float32, got {scale!r}")
    return scales


def _zero_points(name: str, zero_point: ArrayLike, dtype: np.dtype[Any]) -> NDArray[np.int32]:
    given = np.asarray(zero_point)
    if given.dtype.kind not in "iu":
        raise TypeError(f"{name} must be an int or a sequence of ints, got {zero_point!r}")
    low, high = _STORED_RANGES[dtype]
    if given.size and not low <= int(given.min()) <= int(given.max()) <= high:
        raise ValueError(f"{name} must be from {low} to {high} for {dtype}, got {zero_point!r}")
    return given.astype(np.int32)
