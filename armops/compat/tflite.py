"""A stand-in for `tflite_runtime.interpreter` and `ai_edge_litert.interpreter`.

import armops.compat.tflite as tflite  # was: import tflite_runtime.interpreter as tflite
"""

import enum
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from armops import _arguments as check
from armops.errors import ModelError
from armops.formats import tflite
from armops.formats.common.limits import enforce
from armops.formats.files import is_tflite, model_bytes
from armops.formats.tflite.file import File, Signature, reporting_damage
from armops.formats.tflite.routines import Routine
from armops.graph import Array, NotConstant, placeholder
from armops.graph.translation import blaming
from armops.model import Model
from armops.shapes import Shape

Details = dict[str, Any]

__all__ = ["Interpreter", "OpResolverType", "SignatureRunner", "load_delegate"]


class OpResolverType(enum.Enum):
    """Chooses among LiteRT's sets of kernels. armops has one."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def load_delegate(library: str, options: dict[str, Any] | None = None) -> NoReturn:
    """Raises the ValueError that scripts catch in order to fall back to the CPU."""
    raise ValueError(f"Failed to load delegate from {library}: armops runs on the CPU alone")


class _Subgraph:
    """A subgraph's Model, with the arrays that stand for its input and output tensors."""

    def __init__(self, data: bytes, file: File, index: int, threads: int | None) -> None:
        self._data, self._index, self._threads = data, index, threads
        self._source = tflite.read(data, index, carry_state=True)
        self._first_state: dict[str, Array] = self._source.metadata["state"]
        self.tensors = file.subgraph(index)
        self.shapes = {i: self.tensors.tensor(i).shape for i in self.tensors.inputs}
        self.arrays: dict[int, Array] = {}
        self._models: dict[tuple[int, ...], Model] = {}
        self._last_feeds: dict[str, Array] = {}
        self._feeds_change = bool(self._first_state or self.shapes.keys() & self.tensors.outputs)
        self._was_resized = self._is_allocated = False

    def _model(self, outputs: Sequence[int]) -> Model:
        """Planned at once for the file's shapes. After a resize, one Model serves all shapes."""
        key = tuple(outputs)
        if key not in self._models:
            source = self._source
            if outputs != self.tensors.outputs:
                source = tflite.read(self._data, self._index, outputs, carry_state=True)
            inputs = [
                info._replace(
                    shape=None if self._was_resized else self._last_feeds[info.name].shape
                )
                for info in source.inputs
            ]
            self._models[key] = Model(source._replace(inputs=inputs), threads=self._threads)
        return self._models[key]

    def _output_shapes(self) -> list[Shape]:
        declared = list(map(self.tensors.tensor, self.tensors.outputs))
        if self._was_resized or not all(tensor.has_rank for tensor in declared):
            inputs, outputs, constants, instructions, *_ = self._source
            names = [info.name for info in outputs]
            routine = Routine([info.name for info in inputs], names, constants, instructions)
            arguments = [placeholder(x.shape, x.dtype) for x in self._last_feeds.values()]
            with suppress(NotConstant):  # then only invoke() can tell
                return [y.shape for y in routine(*arguments)]
        return [tensor.shape for tensor in declared]

    def _feeds(self, state: dict[str, Array]) -> dict[str, Array]:
        pairs = zip(self._source.inputs, self.tensors.inputs, strict=False)  # state follows
        held = {name: state.get(name, first) for name, first in self._first_state.items()}
        return {**{info.name: self.arrays[index] for info, index in pairs}, **held}

    def resize(self, index: int, shape: Shape) -> None:
        if shape != self.shapes[index]:
            if not self._was_resized:
                self._models.clear()
            self.shapes[index], self._was_resized, self._is_allocated = shape, True, False

    def allocate(self) -> None:
        if self._is_allocated:
            return
        self.arrays = {
            index: np.zeros(shape, self.tensors.tensor(index).dtype)
            for index, shape in self.shapes.items()
        }
        self._last_feeds = self._feeds({})
        self._model(self.tensors.outputs)
        with blaming("cannot prepare the model"):
            for index, shape in zip(self.tensors.outputs, self._output_shapes(), strict=False):
                self.arrays.setdefault(index, np.zeros(shape, self.tensors.tensor(index).dtype))
        self._is_allocated = True

    def invoke(self, state: dict[str, Array]) -> None:
        if not self._is_allocated:
            raise RuntimeError("call allocate_tensors() before invoke()")
        if self._feeds_change:
            self._last_feeds = self._feeds(state)
        results = self._model(self.tensors.outputs).run(self._last_feeds)
        self.arrays.update(zip(self.tensors.outputs, results.values(), strict=False))
        for name in self._first_state:
            state[name] = results[name]

    def _check(self, index: int) -> int:
        index = check.integer("the tensor index", index)
        if not 0 <= index < self.tensors.tensor_count:
            raise ValueError(f"tensor index {index} is not below {self.tensors.tensor_count}")
        return index

    def array(self, index: int) -> Array:
        """An inner tensor is computed on request, since kernels that are fused never store it."""
        if type(index) is not int or index not in self.arrays:
            index = self._check(index)
        if self._is_allocated and index in self.arrays:
            return self.arrays[index]
        with reporting_damage():
            constant = self.tensors.tensor(index).value
        if constant is not None:
            return constant
        if not self._is_allocated:
            raise ValueError(f"tensor {index} is unallocated; call allocate_tensors() first")
        return next(iter(self._model([index]).run(self._last_feeds).values()))

    def set(self, index: int, value: ArrayLike) -> None:
        if (index if type(index) is int else self._check(index)) not in self.shapes:
            raise ValueError(f"cannot set tensor {index}: the inputs are {self.tensors.inputs}")
        given, array = np.asarray(value), self.array(index)
        if (given.dtype.type, given.shape) != (array.dtype.type, array.shape):
            raise ValueError(
                f"Cannot set tensor: input {index}, {self.tensors.tensor(index).name!r}, takes"
                f" {array.dtype} of shape {array.shape}, got {given.dtype} of shape {given.shape}"
            )
        array[...] = given

    def details(self, index: int) -> Details:
        with reporting_damage():
            tensor = self.tensors.tensor(index)
            scales, zero_points, axis = tensor.scales
            name, shape, signature = tensor.name, tensor.shape, tensor.signature
        shape = self.shapes.get(index, self.arrays[index].shape if index in self.arrays else shape)
        enforce("items along one axis", max(shape, default=0), np.iinfo(np.int32).max)
        single = scales.size == zero_points.size == 1
        return {
            "name": name,
            "index": index,
            "shape": np.array(shape, np.int32),
            "shape_signature": np.array(signature if -1 in signature else shape, np.int32),
            "dtype": tensor.dtype.type,
            "quantization": (scales.item(), zero_points.item()) if single else (0.0, 0),
            "quantization_parameters": {
                "scales": scales.astype(np.float32),
                "zero_points": zero_points.astype(np.int32),
                "quantized_dimension": axis,
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }


class SignatureRunner:
    """Called with a keyword for each input; gives a dictionary of outputs."""

    def __init__(self, subgraph: _Subgraph, signature: Signature, state: dict[str, Array]) -> None:
        self._subgraph, self._signature, self._state = subgraph, signature, state

    def __call__(self, /, **arrays: Array) -> dict[str, Array]:
        _, inputs, outputs = self._signature
        if arrays.keys() != inputs.keys():
            raise ValueError(f"the signature's inputs are {list(inputs)}, got {list(arrays)}")
        for name, index in inputs.items():
            self._subgraph.resize(index, np.shape(arrays[name]))
        self._subgraph.allocate()
        for name, index in inputs.items():
            self._subgraph.set(index, arrays[name])
        self._subgraph.invoke(self._state)
        return {name: self._subgraph.array(index).copy() for name, index in outputs.items()}

    def get_input_details(self) -> dict[str, Details]:
        return {name: self._subgraph.details(i) for name, i in self._signature.inputs.items()}

    def get_output_details(self) -> dict[str, Details]:
        return {name: self._subgraph.details(i) for name, i in self._signature.outputs.items()}


class Interpreter:
    """LiteRT's interface. Without `num_threads` it uses every core, where LiteRT uses one.

    The other `experimental_` keywords tune LiteRT's internals, and change nothing here.
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        **experimental: bool,
    ) -> None:
        for keyword in experimental:
            if not keyword.startswith("experimental_"):
                raise TypeError(f"Interpreter() got an unexpected keyword argument {keyword!r}")
        if experimental_delegates:
            raise ValueError("armops runs on the CPU alone; leave out experimental_delegates")
        model = model_path or model_content
        if not model or (model_path and model_content):
            raise ValueError("give either model_path or model_content")
        self._data = model_bytes(model)
        if not is_tflite(self._data):
            raise ModelError("this is not a TFLite file; armops.load also reads ONNX")
        self._threads = None if num_threads in (None, -1) else num_threads
        if self._threads is not None:
            check.integer("num_threads", self._threads, 1)
        with reporting_damage():
            self._file = File(self._data)
        self._subgraphs: dict[int, _Subgraph] = {}
        self._state: dict[str, Array] = {}  # signatures share their variables
        self._main = self._subgraph(0)

    def _subgraph(self, index: int) -> _Subgraph:
        if index not in self._subgraphs:
            self._subgraphs[index] = _Subgraph(self._data, self._file, index, self._threads)
        return self._subgraphs[index]

    def num_subgraphs(self) -> int:
        return self._file.subgraph_count

    def allocate_tensors(self) -> None:
        self._main.allocate()

    def invoke(self) -> None:
        self._main.invoke(self._state)

    def reset_all_variables(self) -> None:
        self._state.clear()

    def get_input_details(self) -> list[Details]:
        return list(map(self._main.details, self._main.tensors.inputs))

    def get_output_details(self) -> list[Details]:
        return list(map(self._main.details, self._main.tensors.outputs))

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        subgraph = self._subgraph(subgraph_index)
        return list(map(subgraph.details, range(subgraph.tensors.tensor_count)))

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        self._main.set(tensor_index, value)

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Array:
        return self._subgraph(subgraph_index).array(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives the tensor's current array; writing to an input's sets it."""
        return lambda: self._main.array(tensor_index)

    def resize_tensor_input(
        self, input_index: int, tensor_size: ArrayLike, strict: bool = False
    ) -> None:
        if input_index not in self._main.shapes:
            raise ValueError(f"tensor {input_index} is not an input: {self._main.tensors.inputs}")
        shape = check.integers("tensor_size", np.array(tensor_size, np.int32), 0)
        declared = self._main.tensors.tensor(input_index).signature
        if strict and (
            len(shape) != len(declared)
            or any(fixed not in (-1, size) for fixed, size in zip(declared, shape, strict=True))
        ):
            raise RuntimeError(f"strict resizing changes only each -1 of {declared}, got {shape}")
        self._main.resize(input_index, shape)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {"inputs": list(inputs), "outputs": list(outputs)}
            for key, (_, inputs, outputs) in self._file.signatures.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        signatures = self._file.signatures
        if signature_key is None and len(signatures) == 1:
            (signature_key,) = signatures
        if signature_key not in signatures:
            raise ValueError(
                f"the model's signatures are {list(signatures)}, got {signature_key!r}"
            )
        signature = signatures[signature_key]
        return SignatureRunner(self._subgraph(signature.subgraph), signature, self._state)
