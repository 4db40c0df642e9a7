"""What all TFLite operators share: the table of translators, and the handling of 8-bit tensors.

A translator is `function(node, *inputs, **options)`. Its keyword-only parameters are the options
that it understands, and a file that sets any other is refused.
"""

import enum
from collections.abc import Callable
from inspect import CO_VARARGS
from typing import Any, NamedTuple, TypeVar

import numpy as np

from armops import graph
from armops.graph import Activation, Tensor
from armops.graph.activations import IDENTITY
from armops.graph.source import Translator
from armops.graph.tensor import FLOAT
from armops.quantization import Quantization

_Translator = TypeVar("_Translator", bound=Translator)


class Reads(enum.Enum):
    """How a translator receives quantized inputs. Its float results are quantized for it."""

    REAL = enum.auto()  # dequantized
    MOVED = enum.auto()  # dequantized as the output is, so that stored values pass unchanged
    STORED = enum.auto()  # as they are


class Operator(NamedTuple):
    translator: Translator
    reads: Reads
    on_values: bool
    inputs: str  # a regular expression over "x" for each input given and "-" for each omitted

    @property
    def options(self) -> dict[str, Any]:
        return self.translator.__kwdefaults__ or {}


OPERATORS: dict[str, Operator] = {}


def operator(
    *names: str, reads: Reads = Reads.REAL, on_values: bool = False, inputs: str = ""
) -> Callable[[_Translator], _Translator]:
    def register(translator: _Translator) -> _Translator:
        entry = Operator(translator, reads, on_values, inputs or _inputs_of(translator))
        OPERATORS.update(dict.fromkeys(names, entry))
        return translator

    return register


def _inputs_of(translator: Translator) -> str:
    code, optional = translator.__code__, len(translator.__defaults__ or ())
    required = code.co_argcount - 1 - optional
    return "x" * required + ".?" * optional + ("x*" if code.co_flags & CO_VARARGS else "-*")


class Node(NamedTuple):
    """One use of an operator, with what the file says about its tensors."""

    name: str
    options: dict[str, Any]
    activation: Activation
    input_quantizations: tuple[Quantization | None, ...]
    output_quantizations: tuple[Quantization | None, ...]
    output_dtypes: tuple[np.dtype[Any], ...]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.output_dtypes[0]

    def real(self, position: int, x: Tensor) -> Tensor:
        """The real numbers that input `position` stands for."""
        quantization = self.input_quantizations[position]
        return graph.dequantize(x, quantization) if quantization else x

    def translate(self, *inputs: Tensor | None) -> list[Tensor]:
        translator, reads, *_ = OPERATORS[self.name]
        operands = [x and self._operand(reads, position, x) for position, x in enumerate(inputs)]
        made = translator(self, *operands, **self.options)
        results = [made] if isinstance(made, Tensor) else made
        if len(results) != len(self.output_dtypes):
            raise ValueError(f"it makes {len(results)} outputs, not {len(self.output_dtypes)}")
        return [self._result(position, y) for position, y in enumerate(results)]

    def _operand(self, reads: Reads, position: int, x: Tensor) -> Tensor:
        if reads is Reads.REAL:
            return self.real(position, x)
        output = self.output_quantizations[0]
        if reads is Reads.MOVED and output and output.axis is None and x.dtype == output.dtype:
            return graph.dequantize(x, output)
        return x

    def _result(self, position: int, y: Tensor) -> Tensor:
        if self.activation != IDENTITY:
            y = _activated(y, self.activation)
        quantization, dtype = self.output_quantizations[position], self.output_dtypes[position]
        if quantization and y.dtype == FLOAT:
            return graph.quantize(y, quantization)
        if y.dtype != dtype:
            raise TypeError(f"the file declares a result of {dtype}, and its inputs give {y.dtype}")
        return y


def _activated(y: Tensor, activation: Activation) -> Tensor:
    if y.dtype.kind == "f":
        return graph.activate(y, activation)
    kind, low, high = activation
    if kind != "clamp":
        raise TypeError(f"a fused {kind} needs floats, got {y.dtype}")
    y = graph.binary("maximum", y, low)
    return y if np.isinf(high) else graph.binary("minimum", y, high)


MAX_LISTED_INTEGERS = 1 << 16


def integers(x: Tensor) -> list[int]:
    """The values of an input that holds sizes, axes or the like."""
    if x.dtype.kind not in "iu" or x.size > MAX_LISTED_INTEGERS:
        raise TypeError(f"expected a short list of integers, got {x.dtype} of shape {x.shape}")
    return list(x.value.ravel().tolist())


def number(x: Tensor) -> Any:
    if x.size != 1:
        raise ValueError(f"expected one number, got shape {x.shape}")
    return x.value.item()


def pairs(x: Tensor) -> list[tuple[int, int]]:
    flat = integers(x)
    return list(zip(flat[::2], flat[1::2], strict=True))
