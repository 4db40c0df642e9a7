"""A TFLite file as plain values, through the accessors of the `tflite` package.

Each access costs microseconds, so a field is read only when it is asked for. Weights stay views
of the file's bytes. The accessors check that they stay inside the file, but not inside a vector.
"""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import prod
from typing import Any, NamedTuple, TypeVar

import numpy as np

from armops._caching import cached_property
from armops.errors import ModelError
from armops.formats.common.limits import MAX_OPERATORS, MAX_TENSORS, enforce
from armops.formats.tflite.schema import generated, names_by_code
from armops.formats.tflite.sparse import densify
from armops.graph import Array
from armops.graph.tensor import INT8, MAX_RANK, UINT8
from armops.quantization import Quantization
from armops.shapes import Shape

_Item = TypeVar("_Item")

SCHEMA_VERSION = 3
OMITTED = -1  # the index of an optional input that is left out

_TYPE_NAMES = names_by_code("TensorType")
_OPERATOR_NAMES = names_by_code("BuiltinOperator")
_NUMPY_TYPES = "BOOL INT8 UINT8 INT16 UINT16 INT32 UINT32 INT64 UINT64 FLOAT16 FLOAT32 FLOAT64"
_DTYPES: dict[str, np.dtype[Any]] = {
    **{name: np.dtype(name.lower()) for name in [*_NUMPY_TYPES.split(), "COMPLEX64"]},
    "INT4": INT8,  # unpacked on reading
}
# Converters give an all-zero channel the scale 0. This one is as good, and can be divided by.
_NEGLIGIBLE_SCALE = np.float32(2.0**-80)


@contextmanager
def reporting_damage() -> Iterator[None]:
    """Turn whatever a malformed file makes the accessors raise into a `ModelError`."""
    try:
        yield
    except ModelError:
        raise
    except (struct.error, ArithmeticError, LookupError, TypeError, ValueError) as error:
        raise ModelError(f"the TFLite file is truncated or damaged: {error}") from error


def _text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")


def vector(accessor: Callable[[], Any]) -> Array:
    """The accessors give 0 for a vector that is absent."""
    found = accessor()
    return found if isinstance(found, np.ndarray) else np.empty(0, np.uint8)


def _shape(accessor: Callable[[], Any]) -> Shape:
    sizes = vector(accessor)
    enforce("axes in one tensor", len(sizes), MAX_RANK)
    return tuple(sizes.tolist())


def _item(what: str, accessor: Callable[[int], _Item], index: int, count: int) -> _Item:
    if not 0 <= index < count:
        raise ValueError(f"it refers to {what} {index}, and has {count}")
    return accessor(index)


class Scales(NamedTuple):
    """A tensor's quantization exactly as the file has it; the arrays may be empty."""

    scale: Array
    zero_point: Array
    axis: int


class FileTensor:
    def __init__(self, file: "File", table: Any) -> None:
        self._file, self._table = file, table
        code = table.Type()
        self.type_name: str = _TYPE_NAMES.get(code, str(code))
        self._parameters = table.Quantization()

    @property
    def name(self) -> str:
        return _text(self._table.Name())

    @cached_property
    def shape(self) -> Shape:
        """The shape at conversion, in which a size that can vary is usually 1."""
        shape = _shape(self._table.ShapeAsNumpy)
        if min(shape, default=0) < 0:
            raise ValueError(f"a tensor has shape {shape}")
        return shape

    @property
    def signature(self) -> Shape:
        """The shape with -1 for each size that can vary."""
        return _shape(self._table.ShapeSignatureAsNumpy) or self.shape

    @property
    def has_rank(self) -> bool:
        """Older files do not tell a scalar from a tensor whose shape is unknown."""
        return bool(self.shape or self._table.HasRank())

    @property
    def is_variable(self) -> bool:
        return bool(self._table.IsVariable())

    @cached_property
    def unsupported(self) -> str | None:
        """What about this tensor cannot be represented, if anything."""
        if self.type_name not in _DTYPES:
            return f"tensors of type {self.type_name}"
        if self.type_name == "INT16" and self.scales.scale.any():
            return "16-bit quantized tensors"
        if self.dtype.itemsize == 1 and self._parameters and self._parameters.DetailsType():
            return "blockwise or custom quantization"
        return None

    @property
    def dtype(self) -> np.dtype[Any]:
        return _DTYPES.get(self.type_name, np.dtype(object))

    @property
    def scales(self) -> Scales:
        table = self._parameters
        scale = vector(table.ScaleAsNumpy) if table else np.empty(0)
        if not scale.size:
            return Scales(scale, scale, 0)
        return Scales(scale, vector(table.ZeroPointAsNumpy), table.QuantizedDimension())

    @cached_property
    def quantization(self) -> Quantization | None:
        """For 8-bit tensors alone: a bias's scale follows from those of its operands."""
        if self.dtype not in (INT8, UINT8):
            return None
        scale, zero_point, axis = self.scales
        if scale.size > 1:
            scale = np.where(scale == 0, _NEGLIGIBLE_SCALE, scale)
            zeros = zero_point if zero_point.size else 0
            return Quantization.of(self.dtype, scale, zeros, axis, self.shape)
        if scale.size and scale[0]:
            return Quantization.of(self.dtype, scale, zero_point[:1] if zero_point.size else 0)
        return None

    @cached_property
    def value(self) -> Array | None:
        """The contents, if the file holds them."""
        stored = self._file.buffer(self._table.Buffer())
        size = prod(self.shape)
        if not stored.size:
            return None if size else np.empty(self.shape, self.dtype)
        if self.type_name == "INT4":  # two to a byte, the low half first
            stored = (np.stack([stored << 4, stored], 1).view(INT8) >> 4).ravel()[:size]
        sparsity = self._table.Sparsity()
        if sparsity:
            return densify(stored.view(self.dtype), self.shape, sparsity)
        needed = size * self.dtype.itemsize
        if stored.size < needed:
            raise ValueError(f"a {self.dtype} tensor of shape {self.shape} has {stored.size} bytes")
        return stored[:needed].view(self.dtype).reshape(self.shape)


class FileOperator(NamedTuple):
    name: str
    inputs: list[int]
    outputs: list[int]
    table: Any


class Subgraph:
    def __init__(self, file: "File", table: Any) -> None:
        self._file, self._table = file, table
        self.tensor_count: int = table.TensorsLength()
        self.inputs = _indices(table.InputsAsNumpy)
        self.outputs = _indices(table.OutputsAsNumpy)
        self._tensors: dict[int, FileTensor] = {}

    def tensor(self, index: int) -> FileTensor:
        if index not in self._tensors:
            table = _item("tensor", self._table.Tensors, index, self.tensor_count)
            self._tensors[index] = FileTensor(self._file, table)
        return self._tensors[index]

    def operators(self) -> Iterator[FileOperator]:
        count = self._table.OperatorsLength()
        for table in self._file.tables("operators", self._table.Operators, count):
            inputs, outputs = _indices(table.InputsAsNumpy), _indices(table.OutputsAsNumpy)
            self._file.count("operands", len(inputs) + len(outputs), MAX_TENSORS)
            yield FileOperator(
                self._file.operator_name(table.OpcodeIndex()), inputs, outputs, table
            )


def _indices(accessor: Callable[[], Any]) -> list[int]:
    indices = vector(accessor)
    enforce("tensors in one list", len(indices), MAX_TENSORS)
    return list(indices.tolist())


class Signature(NamedTuple):
    """An entry point: a subgraph, and its own names for that subgraph's tensors."""

    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


class File:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._table = generated("Model").GetRootAs(data)
        if (version := self._table.Version()) != SCHEMA_VERSION:
            raise ValueError(f"its schema version is {version}, not {SCHEMA_VERSION}")
        self.subgraph_count: int = self._table.SubgraphsLength()
        self._buffer_count = self._table.BuffersLength()
        self._operator_names: dict[int, str] = {}
        self._counts: dict[str, int] = {}

    def count(self, what: str, more: int, limit: int = MAX_OPERATORS) -> None:
        """Limits hold for totals, since a small file can refer to one table again and again."""
        self._counts[what] = self._counts.get(what, 0) + more
        enforce(what, self._counts[what], limit)

    def tables(self, what: str, accessor: Callable[[int], Any], count: int) -> Iterator[Any]:
        if count * 4 > len(self._data):
            raise ValueError(f"it lists {count} {what} in {len(self._data)} bytes")
        self.count(what, count)
        return map(accessor, range(count))

    def subgraph(self, index: int) -> Subgraph:
        return Subgraph(self, _item("subgraph", self._table.Subgraphs, index, self.subgraph_count))

    def operator_name(self, index: int) -> str:
        if index not in self._operator_names:
            count = self._table.OperatorCodesLength()
            table = _item("operator code", self._table.OperatorCodes, index, count)
            code = table.BuiltinCode()
            name = _OPERATOR_NAMES.get(code, f"number {code}")
            self._operator_names[index] = _text(table.CustomCode()) if name == "CUSTOM" else name
        return self._operator_names[index]

    def buffer(self, index: int) -> Array:
        if not index:  # by convention the empty buffer
            return np.empty(0, np.uint8)
        table = _item("buffer", self._table.Buffers, index, self._buffer_count)
        inside = vector(table.DataAsNumpy)
        return inside if inside.size else self.appended(table.Offset(), table.Size())

    def appended(self, offset: int, size: int) -> Array:
        """Bytes that follow the FlatBuffer. An offset of 0 or 1 means that there are none."""
        return np.frombuffer(self._data, np.uint8, *((size, offset) if offset > 1 else (0, 0)))

    @property
    def description(self) -> str:
        return _text(self._table.Description())

    def metadata(self) -> dict[str, bytes]:
        entries, count = {}, self._table.MetadataLength()
        for table in self.tables("metadata entries", self._table.Metadata, count):
            content = self.buffer(table.Buffer())
            self.count("bytes of metadata", content.size, len(self._data))
            entries[_text(table.Name())] = content.tobytes()
        return entries

    @cached_property
    def signatures(self) -> dict[str, Signature]:
        def named(accessor: Callable[[int], Any], count: int) -> dict[str, int]:
            tables = self.tables("names in signatures", accessor, count)
            return dict(sorted((_text(table.Name()), table.TensorIndex()) for table in tables))

        count = self._table.SignatureDefsLength()
        return {
            _text(table.SignatureKey()): Signature(
                table.SubgraphIndex(),
                named(table.Inputs, table.InputsLength()),
                named(table.Outputs, table.OutputsLength()),
            )
            for table in self.tables("signatures", self._table.SignatureDefs, count)
        }
