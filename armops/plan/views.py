"""Strided views of memory that may not exist yet. Slices and transposes of them cost nothing."""

from collections.abc import Sequence
from itertools import pairwise
from math import prod
from typing import Any, NamedTuple

import numpy as np

from armops.graph import Array
from armops.shapes import Shape, reshape_groups

ALIGNMENT = 64  # a cache line
CONSTANTS, WORKSPACE, FIRST_ARGUMENT = 0, 1, 2  # slots: see ao_run


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


class Buffer:
    """A constant's array, one of a run's arguments, or a stretch of the workspace."""

    __slots__ = ("array", "nbytes", "offset", "slot")

    def __init__(self, nbytes: int, slot: int = WORKSPACE, array: Array | None = None) -> None:
        self.nbytes, self.slot, self.array = nbytes, slot, array
        self.offset: int = 0 if array is None else array.ctypes.data


class _Exposed:
    """Hands NumPy a view of a constant, and keeps the constant alive."""

    def __init__(self, view: "View") -> None:
        self.buffer = view.buffer
        self.__array_interface__ = {
            "version": 3,
            "data": (view.buffer.offset + view.offset, True),
            "shape": view.shape,
            "strides": view.strides,
            "typestr": view.dtype.str,
        }


class View(NamedTuple):
    buffer: Buffer
    offset: int
    shape: Shape
    strides: Shape
    dtype: np.dtype[Any]

    @classmethod
    def dense(
        cls, buffer: Buffer, shape: Shape, dtype: np.dtype[Any], order: Shape | None = None
    ) -> "View":
        strides, stride = [0] * len(shape), dtype.itemsize
        for axis in reversed(order or range(len(shape))):
            strides[axis] = stride
            stride *= shape[axis]
        return cls(buffer, 0, shape, tuple(strides), dtype)

    @classmethod
    def of(cls, array: Array) -> "View":
        return cls(Buffer(0, CONSTANTS, array), 0, array.shape, array.strides, array.dtype)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def is_constant(self) -> bool:
        return self.buffer.slot == CONSTANTS

    @property
    def array(self) -> Array:
        """A constant's values."""
        return np.asarray(_Exposed(self))

    @property
    def is_dense(self) -> bool:
        expected = self.dtype.itemsize
        for size, stride in zip(self.shape[::-1], self.strides[::-1], strict=True):
            if size != 1 and stride != expected:
                return False
            expected *= size
        return True

    @property
    def row_stride(self) -> int | None:
        """The one distance between runs of the last axis, if they are contiguous and have one."""
        columns, item = self.shape[-1], self.dtype.itemsize
        if self.is_dense:
            return columns * item
        rows = self.try_reshape((self.size // columns, columns))
        return rows.strides[0] if rows and (columns == 1 or rows.strides[1] == item) else None

    @property
    def order(self) -> Shape:
        """The axes as they lie in memory, outermost first."""
        return tuple(sorted(range(len(self.shape)), key=lambda axis: -abs(self.strides[axis])))

    def is_same(self, other: "View") -> bool:
        return self[:3] == other[:3] and all(
            size == 1 or mine == theirs
            for size, mine, theirs in zip(self.shape, self.strides, other.strides, strict=True)
        )

    def restrided(self, shape: Sequence[int], strides: Sequence[int], shift: int = 0) -> "View":
        return View(self.buffer, self.offset + shift, tuple(shape), tuple(strides), self.dtype)

    def transpose(self, axes: Sequence[int]) -> "View":
        return self.restrided([self.shape[a] for a in axes], [self.strides[a] for a in axes])

    def untranspose(self, axes: Sequence[int]) -> "View":
        return self.transpose(sorted(range(len(axes)), key=axes.__getitem__))

    def move_axis(self, source: int, destination: int) -> "View":
        axes = list(range(len(self.shape)))
        axes.insert(destination % len(axes), axes.pop(source))
        return self.transpose(axes)

    def take(self, axis: int, indices: range) -> "View":
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = len(indices), strides[axis] * indices.step
        return self.restrided(shape, strides, indices.start * self.strides[axis])

    def at(self, index: int) -> "View":
        return self.restrided(self.shape[1:], self.strides[1:], index * self.strides[0])

    def broadcast(self, shape: Shape) -> "View":
        if shape == self.shape:
            return self
        kept = [0 if n == 1 else s for n, s in zip(self.shape, self.strides, strict=True)]
        return self.restrided(shape, [0] * (len(shape) - len(kept)) + kept)

    def try_reshape(self, shape: Shape) -> "View | None":
        if shape == self.shape:
            return self
        if self.is_dense or not self.size:
            return self.restrided(shape, View.dense(self.buffer, shape, self.dtype).strides)
        strides = [self.dtype.itemsize] * len(shape)
        for old, new in reshape_groups(self.shape, shape):
            for outer, inner in pairwise(old):
                if self.strides[outer] != self.strides[inner] * self.shape[inner]:
                    return None
            stride = self.strides[old[-1]]
            for axis in reversed(new):
                strides[axis] = stride
                stride *= shape[axis]
        return self.restrided(shape, strides)

    def reshape(self, *shape: int) -> "View":
        """For reshapes that cannot need a copy."""
        view = self.try_reshape(shape)
        assert view is not None
        assert view.size == self.size
        return view


def merge_axes(views: Sequence[View]) -> list[tuple[int, list[int]]]:
    """(size, each view's stride) for the fewest axes that walk views of one shape together.

    They come in the first view's memory order.
    """
    axes: list[tuple[int, list[int]]] = []
    for axis in views[0].order:
        size = views[0].shape[axis]
        if size == 1:
            continue
        strides = [view.strides[axis] for view in views]
        if axes and axes[-1][1] == [stride * size for stride in strides]:
            size *= axes.pop()[0]
        axes.append((size, strides))
    return axes
