"""Turns a plain function of armops operators into a Model, by noting the calls that it makes."""

import copy
import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

from armops import _arguments as check
from armops import graph
from armops.graph import Array, Tensor
from armops.graph.source import Instruction, Source, TensorInfo, passed_on
from armops.model import Model
from armops.ops import elementwise, products
from armops.ops.calling import Definition, Symbol, Value, call, frozen, native_dtype, split
from armops.ops.operands import Operand
from armops.quantization import Quantization
from armops.shapes import Shape


def _replay(
    define: Definition,
    quantizations: Sequence[Quantization | None],
    options: Sequence[Any],
    *tensors: Tensor | None,
) -> list[Tensor]:
    operands = [x and Operand(x, q) for x, q in zip(tensors, quantizations, strict=True)]
    result = define(*operands, *options)
    return [result.tensor] if isinstance(result, Operand) else [x.tensor for x in result]


class _Recording:
    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self.constants: dict[str, Array] = {}
        self.reads_shapes = False

    def named(self, value: Any) -> tuple[str, Operand | None]:
        if isinstance(value, Traced):
            if value.recording is not self:
                raise ValueError("a traced array belongs to the one call of trace that made it")
            return value.name, value.operand
        operand = frozen(value)
        if operand is None:
            return "", None
        name = f"constant {len(self.constants)}"
        self.constants[name] = operand.tensor.value
        return name, operand

    def add(self, define: Definition, values: Sequence[Any], options: Sequence[Any]) -> Any:
        names, operands = zip(*map(self.named, values), strict=True)
        options = copy.deepcopy(options)
        result = define(*operands, *options)
        results = [result] if isinstance(result, Operand) else result
        operator = define.__name__.removeprefix("define").strip("_")
        label = f"{operator} {len(self.instructions)}"
        traced = [Traced(self, f"{label}:{index}", x) for index, x in enumerate(results)]
        replay = partial(_replay, define, [x and x.quantization for x in operands], options)
        self.instructions.append(
            Instruction(operator, label, replay, names, tuple(x.name for x in traced))
        )
        return traced[0] if isinstance(result, Operand) else tuple(traced)


def _reshape(x: Operand, shape: Shape) -> Operand:
    return Operand(graph.reshape(x.tensor, shape), x.per_tensor("x"))


def _permute(x: Operand, axes: Shape) -> Operand:
    return Operand(graph.transpose(x.tensor, axes or range(x.tensor.ndim)[::-1]), x.per_tensor("x"))


def _as_slice(part: Any) -> slice:
    if isinstance(part, slice):
        return part
    index = check.integer("an index of a traced array, unless a slice, ... or None,", part)
    return slice(index, index + 1 or None)


def _index(x: Operand, key: tuple[Any, ...]) -> Operand:
    parts = [part for part in key if part is not None]
    gap = next((place for place, part in enumerate(parts) if part is ...), len(parts))
    cuts = {
        place if place < gap else place - len(parts): _as_slice(part)
        for place, part in enumerate(parts)
        if part is not ...
    }
    shape = np.broadcast_to(0, x.tensor.shape)[key].shape
    return _reshape(Operand(graph.sliced(x.tensor, cuts), x.quantization), shape)


def _spread(name: str, arguments: tuple[Any, ...]) -> Shape:
    """As in NumPy, ints may come one by one or as a sequence."""
    return check.integers(name, arguments[0] if len(arguments) == 1 else arguments)


def _operator(
    function: Callable[..., Any], reflected: bool = False
) -> Callable[["Traced", Any], Any]:
    def apply(self: "Traced", other: Any) -> Any:
        return function(other, self) if reflected else function(self, other)

    return apply


class Traced(Symbol):
    """What a traced function gets in place of an array."""

    __array_ufunc__ = None  # so that `array + traced` comes here

    def __init__(self, recording: _Recording, name: str, operand: Operand) -> None:
        self.recording, self.name, self.operand = recording, name, operand

    def record(self, define: Definition, operands: Sequence[Any], options: Sequence[Any]) -> Any:
        return self.recording.add(define, operands, options)

    @property
    def shape(self) -> Shape:
        """Reading this fixes the model's input shapes at the example's."""
        self.recording.reads_shapes = True
        return self.operand.tensor.shape

    @property
    def ndim(self) -> int:
        return self.operand.tensor.ndim

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.operand.tensor.dtype

    @property
    def scale(self) -> float:
        return float(self._quantization().scale)

    @property
    def zero_point(self) -> int:
        return int(self._quantization().zero_point)

    def _quantization(self) -> Quantization:
        if (quantization := self.operand.per_tensor("the traced array")) is None:
            raise AttributeError(f"this traced array is plain {self.dtype}, not Quantized")
        return quantization

    def reshape(self, *shape: Any) -> Any:
        return call(_reshape, (self,), (_spread("shape", shape),))

    def transpose(self, *axes: Any) -> Any:
        return call(_permute, (self,), (_spread("axes", axes),))

    def dequantize(self) -> Any:
        return elementwise.dequantize(self)

    def __getitem__(self, key: Any) -> Any:
        return call(_index, (self,), (key if isinstance(key, tuple) else (key,),))

    def __neg__(self) -> Any:
        return elementwise.multiply(self, -1)

    __add__, __radd__ = _operator(elementwise.add), _operator(elementwise.add, True)
    __sub__, __rsub__ = _operator(elementwise.subtract), _operator(elementwise.subtract, True)
    __mul__, __rmul__ = _operator(elementwise.multiply), _operator(elementwise.multiply, True)
    __truediv__ = _operator(elementwise.divide)
    __rtruediv__ = _operator(elementwise.divide, True)
    __matmul__, __rmatmul__ = _operator(products.matmul), _operator(products.matmul, True)

    def _has_no_values(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("a traced array has no values yet: pass it only to armops operators")

    __array__ = __bool__ = __float__ = __iter__ = __eq__ = _has_no_values


def _info(name: str, operand: Operand) -> TensorInfo:
    return TensorInfo(name, operand.tensor.shape, operand.tensor.dtype, operand.quantization)


def _input_names(function: Callable[..., Any], examples: Sequence[Any]) -> list[str]:
    """The function's own names for its arguments."""
    signature = inspect.signature(function)
    names = []
    for name, given in signature.bind(*examples).arguments.items():
        many = signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL
        names += [f"{name}_{index}" for index in range(len(given))] if many else [name]
    return names


def _by_name(result: Any, inputs: Sequence[Traced]) -> Mapping[str, Any]:
    if isinstance(result, tuple | list):
        result = {f"output_{index}": value for index, value in enumerate(result)}
    outputs = result if isinstance(result, Mapping) else {"output": result}
    if not outputs or any(value is None for value in outputs.values()):
        raise TypeError("a traced function must return an array, or a tuple or dict of them")
    for name in outputs:
        if not isinstance(name, str) or not name:
            raise TypeError(f"an output's name must be a string that is not empty, got {name!r}")
        if any(name == x.name for x in inputs):
            raise ValueError(f"{name!r} names both an input and an output")
    return outputs


def trace(
    function: Callable[..., Any],
    *examples: Value,
    threads: int | None = None,
    precision: str = "float32",
) -> Model:
    """Call `function` once on stand-ins for the examples, and make a Model of what it did.

    The function may use armops operators and layers, `+ - * / @`, indexing, `reshape` and
    `transpose`, and return an array, or a tuple or dict of them. Its weights are copied. Unless it
    reads a `.shape`, the model also takes inputs of other sizes.
    """
    recording, inputs = _Recording(), []
    for name, example in zip(_input_names(function, examples), examples, strict=True):
        array, quantization = split(example)
        operand = Operand(graph.placeholder(array.shape, native_dtype(array.dtype)), quantization)
        inputs.append(Traced(recording, name, operand))
    outputs = _by_name(function(*inputs), inputs)
    names, operands = zip(*map(recording.named, outputs.values()), strict=True)
    deliver = Instruction("output", "output", passed_on, names, tuple(outputs))
    source = Source(
        [_info(x.name, x.operand) for x in inputs],
        list(map(_info, outputs, operands)),
        recording.constants,
        [*recording.instructions, deliver],
        metadata={},
        resizable=not recording.reads_shapes,
    )
    return Model(source, threads, precision)
