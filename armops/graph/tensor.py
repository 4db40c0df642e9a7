"""The graph's one kind of node: a tensor of known shape, with the operation that makes it."""

import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from armops.graph.memo import derive
from armops.shapes import Shape

Array = NDArray[Any]

FLOAT = np.dtype(np.float32)
HALF = np.dtype(np.float16)
INT8 = np.dtype(np.int8)
UINT8 = np.dtype(np.uint8)
INT32 = np.dtype(np.int32)

INT32_MAX = 2**31 - 1
MAX_RANK = 32  # NumPy 1's limit
MAX_FOLDED_BYTES = 1 << 30

serials = count()  # tensors are numbered as they are made


class Input(NamedTuple):
    """Supplied on each run."""


class Constant(NamedTuple):
    """Known before any run."""


class Host(NamedTuple):
    """A rare or cheap operation, left to NumPy between runs of kernels."""

    name: str
    function: Callable[..., ArrayLike]

    def evaluate(self, *values: Array) -> ArrayLike:
        return self.function(*values)


class Tensor:
    """An `op` is a named tuple of attributes. One that has an `evaluate` method can be folded.

    Constants fold on demand, so that passes still see, say, the integers behind dequantized
    weights.
    """

    __slots__ = (
        "_value",
        "dtype",
        "inputs",
        "is_constant",
        "label",
        "op",
        "order",
        "serial",
        "shape",
    )

    def __init__(self, op: Any, inputs: Sequence["Tensor"], shape: Shape, dtype: DTypeLike) -> None:
        self.serial = next(serials)
        self.op = op
        self.read_from(inputs)
        self.shape = shape
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.order: Shape = tuple(range(len(shape)))  # axes as they lie in memory, outermost first
        self.label: str = inputs[0].label if inputs else ""  # its layer's name in the model
        self._value: Array | None = None
        if len(shape) > MAX_RANK or min(shape, default=0) < 0:
            raise ValueError(f"a shape must have up to {MAX_RANK} sizes, none negative: {shape}")
        if prod([size or 1 for size in shape]) * self.dtype.itemsize > sys.maxsize:
            raise ValueError(f"an array of shape {shape} is too large for this machine to address")

    def read_from(self, inputs: Sequence["Tensor"]) -> None:
        """Set the inputs, which decide whether this is a constant."""
        self.inputs: list[Tensor] = list(inputs)
        self.is_constant: bool = hasattr(self.op, "evaluate") and all(x.is_constant for x in inputs)

    def __repr__(self) -> str:
        return f"<{type(self.op).__name__} {self.dtype} {self.shape}>"

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def value(self) -> Array:
        """A constant's array. For any other tensor this raises `NotConstant`."""
        if not self.is_constant:
            raise NotConstant(self)
        if self._value is None:
            for tensor in in_order([self], lambda tensor: tensor._value is None):
                tensor._fold()
        assert self._value is not None
        return self._value

    def _fold(self) -> None:
        if self.nbytes > MAX_FOLDED_BYTES:
            raise ValueError(
                f"a computed constant of shape {self.shape} exceeds {MAX_FOLDED_BYTES} bytes"
            )
        self._value = derive(
            evaluate, self.op, self.shape, self.dtype, *(x.value for x in self.inputs)
        )


class NotConstant(Exception):
    """Planning needs the contents of a tensor that only a run can give."""

    def __init__(self, tensor: Tensor) -> None:
        super().__init__(f"the value of {tensor} is not known before the run")
        self.tensor = tensor


def evaluate(op: Any, shape: Shape, dtype: np.dtype[Any], *values: Array) -> Array:
    """Run `op` in NumPy. Kernels trust the declared shape, so any other is an error."""
    if 0 in shape:  # its other sizes may be huge, and NumPy may build tables for them
        return np.empty(shape, dtype)
    name = getattr(op, "name", type(op).__name__)
    try:
        with np.errstate(all="ignore"):
            result = np.asarray(op.evaluate(*values)).astype(dtype, copy=False)
    except ArithmeticError as error:  # such as an infinity where a count is needed
        raise ValueError(f"{name} cannot use these values: {error}") from error
    if result.shape != shape:
        raise ValueError(f"{name} gave shape {result.shape} where {shape} was planned")
    return result


def placeholder(shape: Shape, dtype: DTypeLike) -> Tensor:
    return Tensor(Input(), (), shape, dtype)


def constant(value: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """The array is not copied, and must not change afterwards."""
    array = np.asarray(value, dtype)
    tensor = Tensor(Constant(), (), array.shape, array.dtype)
    tensor.is_constant, tensor._value = True, array
    return tensor


def host(
    name: str,
    function: Callable[..., ArrayLike],
    inputs: Sequence[Tensor],
    shape: Shape,
    dtype: DTypeLike,
) -> Tensor:
    """`function(*arrays)`, which must leave its arguments as they are."""
    return Tensor(Host(name, function), inputs, shape, dtype)


def in_order(
    outputs: Iterable[Tensor], wanted: Callable[[Tensor], bool] = lambda tensor: True
) -> list[Tensor]:
    """The tensors that `outputs` need, each after its inputs, as far back as they are `wanted`."""
    ordered, seen = [], set()
    stack = [(tensor, False) for tensor in reversed(list(outputs))]
    while stack:
        tensor, inputs_done = stack.pop()
        if inputs_done:
            ordered.append(tensor)
        elif tensor not in seen and wanted(tensor):
            seen.add(tensor)
            stack.append((tensor, True))
            stack += [(source, False) for source in reversed(tensor.inputs)]
    return ordered


def require_dtype(name: str, tensor: Tensor, *allowed: DTypeLike) -> None:
    if tensor.dtype not in allowed:
        names = " or ".join(str(np.dtype(dtype)) for dtype in allowed)
        cast = f"; convert it with .astype(numpy.{np.dtype(allowed[0])})"
        raise TypeError(f"{name} must be {names}, got {tensor.dtype}{cast}")
