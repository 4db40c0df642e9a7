"""Runs an operator's definition on arrays: plan once for each signature, then one call into C."""

import math
import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from armops import _native, graph
from armops.graph.memo import Memo
from armops.ops.operands import Operand
from armops.plan import Plan, Workspaces, plan_graph
from armops.quantization import Key, Quantization
from armops.shapes import Shape

# Takes an Operand (or None) for each array, then the options.
Definition: TypeAlias = Callable[..., Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])

_PLANS_KEPT = 256
_OVERFLOWING = 2.0**128 - 2.0**103  # the least number that float32 rounds to infinity
_NO_OPTIONS = pickle.dumps(())
_workspaces = Workspaces(keep_bytes=1 << 24)


def as_array(value: Any, dtype: DTypeLike | None = None) -> NDArray[Any]:
    if isinstance(value, np.ndarray) and hasattr(value, "mask"):  # numpy.ma is slow to import
        raise TypeError("a masked array would lose its mask: pass its .filled(value) instead")
    return np.asarray(value, dtype)


class Quantized:
    """An int8 or uint8 array whose items stand for `(values - zero_point) * scale`.

    `scale` and `zero_point` are numbers or, with `axis`, may have one for each index of that axis.
    """

    __slots__ = ("_key", "_values")

    def __init__(
        self,
        values: ArrayLike,
        scale: ArrayLike,
        zero_point: ArrayLike = 0,
        axis: int | None = None,
    ) -> None:
        self._values = as_array(values)
        if self._values.dtype not in (np.int8, np.uint8):
            raise TypeError(f"values must be int8 or uint8, got {self._values.dtype}")
        self._key = Quantization.of(self.dtype, scale, zero_point, axis, self.shape).key

    @classmethod
    def _trusted(cls, values: NDArray[Any], key: Key) -> "Quantized":
        self = cls.__new__(cls)
        self._values, self._key = values, key
        return self

    @property
    def _quantization(self) -> Quantization:
        return Quantization.from_key(self._key)

    def __repr__(self) -> str:
        return (
            f"Quantized({self.values!r}, scale={self.scale}, zero_point={self.zero_point},"
            f" axis={self.axis})"
        )

    @property
    def values(self) -> NDArray[Any]:
        return self._values

    @property
    def scale(self) -> Any:
        """A float, or an array if there is an `axis`."""
        scale = self._quantization.scale
        return float(scale) if self.axis is None else scale.copy()

    @property
    def zero_point(self) -> Any:
        """An int, or an array if there is an `axis`."""
        zero_point = self._quantization.zero_point
        return int(zero_point) if self.axis is None else zero_point.copy()

    @property
    def axis(self) -> int | None:
        return self._quantization.axis

    @property
    def shape(self) -> Shape:
        return self._values.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._values.dtype

    def dequantize(self) -> NDArray[np.float32]:
        """The float32 numbers that the values stand for."""
        real: NDArray[np.float32] = call(define_dequantize, (self,), ())
        return real


def define_dequantize(x: Operand) -> Operand:
    if x.quantization is None:
        raise TypeError(f"x must be Quantized, got a plain {x.tensor.dtype} array")
    return Operand(x.real("x"))


class Symbol(ABC):
    """Stands for an array while a function is traced."""

    @abstractmethod
    def record(self, define: Definition, operands: Sequence[Any], options: Sequence[Any]) -> Any:
        """Note the call instead of running it, and give symbols for its results."""


Value: TypeAlias = ArrayLike | Quantized | Symbol
Out: TypeAlias = NDArray[Any] | Quantized | None
Signature: TypeAlias = tuple[Shape, np.dtype[Any], Key | None]


class _Planned(NamedTuple):
    plan: Plan
    keys: list[Key | None]  # of the results' quantizations
    returns_tuple: bool
    is_swapped: bool  # some input is in the other byte order


def split(value: Any) -> tuple[NDArray[Any], Quantization | None]:
    """Any operand as an array and its quantization. A Python number is float32."""
    if isinstance(value, Quantized):
        return value._values, value._quantization
    if not isinstance(value, int | float):
        return as_array(value), None
    if _OVERFLOWING <= abs(value) < math.inf:
        raise ValueError(f"a number must be within float32's range, got {value!r}")
    return as_array(value, np.float32), None


def frozen(value: Any) -> Operand | None:
    """A constant operand that later changes to `value` cannot reach."""
    if value is None:
        return None
    array, quantization = split(value)
    return Operand(graph.constant(array.astype(native_dtype(array.dtype), "C")), quantization)


def native_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind not in "biufc" or dtype.itemsize > 16:
        raise TypeError(f"arrays must hold numbers of up to 16 bytes, got dtype {dtype}")
    return dtype.newbyteorder("=")


def _placeholder(shape: Shape, dtype: np.dtype[Any], key: Key | None) -> Operand:
    return Operand(
        graph.placeholder(shape, native_dtype(dtype)), key and Quantization.from_key(key)
    )


def _plan(
    fixed: Sequence[Operand | None],
    memo: Memo,
    define: Definition,
    pickled_options: bytes,
    backend: _native.Backend,
    *signatures: Signature | None,
) -> _Planned:
    operands = [signature and _placeholder(*signature) for signature in signatures]
    if operands and operands[0] is None:
        raise TypeError("the input must be an array, got None")
    with memo.recording() as used:
        result = define(*operands, *fixed, *pickle.loads(pickled_options))
        results = [result] if isinstance(result, Operand) else result
        inputs = [operand.tensor for operand in operands if operand]
        plan = plan_graph(inputs, [result.tensor for result in results], backend, used)
    keys = [x.quantization and x.quantization.key for x in results]
    is_swapped = not all(signature[1].isnative for signature in signatures if signature)
    return _Planned(plan, keys, results is result, is_swapped)


def pickled(options: Sequence[Any]) -> bytes:
    """Options as a key that, unlike a tuple, takes lists and tells 1 from 1.0 and True."""
    try:
        return pickle.dumps(options)
    except (TypeError, AttributeError, pickle.PicklingError):
        raise TypeError(f"options must be numbers, names or sequences, got {options!r}") from None


class Caller:
    """Keeps the latest plans. The `fixed` operands follow each call's, and are packed once."""

    def __init__(self, fixed: Sequence[Operand | None] = ()) -> None:
        self._fixed = fixed
        self.plan = lru_cache(_PLANS_KEPT)(partial(_plan, fixed, Memo()))

    def run(
        self, define: Definition, operands: Sequence[Any], options: Any, out: Any = None
    ) -> Any:
        """Run `define` on arrays or, if an operand is being traced, record it."""
        arrays = []
        signatures: list[Signature | None] = []
        for operand in operands:
            if type(operand) is np.ndarray:
                arrays.append(operand)
                signatures.append((operand.shape, operand.dtype, None))
            elif operand is None:
                signatures.append(None)
            elif isinstance(operand, Quantized):
                arrays.append(values := operand._values)
                signatures.append((values.shape, values.dtype, operand._key))
            elif isinstance(operand, Symbol):
                return self._record(operand, define, operands, options, out)
            else:
                arrays.append(values := split(operand)[0])
                signatures.append((values.shape, values.dtype, None))
        if type(options) is not bytes:
            options = pickled(options) if options else _NO_OPTIONS
        planned = self.plan(define, options, _native.settings.backend, *signatures)
        plan, keys, returns_tuple, is_swapped = planned
        if is_swapped:
            arrays = [array.astype(native_dtype(array.dtype), copy=False) for array in arrays]
        results = plan.run(arrays, _workspaces) if out is None else _run_into(planned, arrays, out)
        if returns_tuple:
            return tuple(map(_with_key, results, keys))
        return results[0] if keys[0] is None else _with_key(results[0], keys[0])

    def _record(
        self, symbol: Symbol, define: Definition, operands: Sequence[Any], options: Any, out: Any
    ) -> Any:
        if out is not None:
            raise ValueError("out must be None in a traced function")
        fixed = [x and stored(x.tensor.value, x.quantization) for x in self._fixed]
        plain = pickle.loads(options) if type(options) is bytes else options
        return symbol.record(define, [*operands, *fixed], plain)


def _with_key(values: Any, key: Key | None) -> Any:
    return (
        values if key is None or isinstance(values, Quantized) else Quantized._trusted(values, key)
    )


def stored(values: NDArray[Any], quantization: Quantization | None) -> Any:
    """The inverse of `split`."""
    return _with_key(values, quantization and quantization.key)


def _run_into(planned: _Planned, arrays: list[NDArray[Any]], out: Any) -> list[Any]:
    plan, keys, returns_tuple, _ = planned
    quantizations = [key and Quantization.from_key(key) for key in keys]
    if returns_tuple and not (isinstance(out, tuple) and len(out) == len(quantizations)):
        raise TypeError(f"out must be a tuple of {len(quantizations)} arrays, got {type(out)}")
    given = list(out) if returns_tuple else [out]
    targets = [
        _checked_out(target, shape, dtype, quantization)
        for target, (shape, dtype), quantization in zip(
            given, plan.outputs, quantizations, strict=True
        )
    ]
    if returns_tuple and np.may_share_memory(targets[0], targets[1]):
        raise ValueError("the arrays in out must not overlap each other")
    if all(
        target.flags.carray and not any(np.may_share_memory(target, array) for array in arrays)
        for target in targets
    ):
        plan.run(arrays, _workspaces, outputs=targets)
    else:
        for target, result in zip(targets, plan.run(arrays, _workspaces), strict=True):
            target[...] = result
    return given


def _checked_out(
    out: Any, shape: Shape, dtype: np.dtype[Any], quantization: Quantization | None
) -> NDArray[Any]:
    if not isinstance(out, np.ndarray | Quantized):
        raise TypeError(f"out must be a NumPy array or Quantized, got {type(out).__name__}")
    array, own = split(out)
    if array.dtype != dtype:
        raise TypeError(f"out must have dtype {dtype}, got {array.dtype}")
    if array.shape != shape:
        raise ValueError(f"out must have shape {shape}, got {array.shape}")
    if own is not None and own != quantization:
        raise ValueError(f"a Quantized out must have the result's {quantization}, got {own}")
    if not array.flags.writeable:
        raise ValueError("out must be writeable, got a read-only array")
    if array.size and any(n > 1 and not step for n, step in zip(shape, array.strides, strict=True)):
        raise ValueError(f"out must not be broadcast, got strides {array.strides}")
    return array


call = Caller().run


def published(function: _Function, name: str, doc: str) -> _Function:
    """Name one of a family of operators, for `help` and for pickling."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function
