"""A model's edges: its inputs, outputs and metadata, round the program that `program` builds."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from armops.errors import ModelError
from armops.formats.common.elementwise import cast
from armops.formats.common.limits import MAX_FILE_BYTES, MAX_TENSORS, enforce, enforce_on_inputs
from armops.formats.common.unsupported import Unsupported
from armops.formats.onnx.dtypes import DTYPES, computed_as, type_name
from armops.formats.onnx.operators import NEWEST_OPSET
from armops.formats.onnx.program import Program, Scope, opsets_of
from armops.formats.onnx.schema import Message, entries, parse, text
from armops.graph import Tensor
from armops.graph.source import Instruction, Source, TensorInfo
from armops.graph.tensor import FLOAT


def read(data: bytes, folder: Path | None = None) -> Source:
    """`folder` is where the file lies, and the only place that external data may come from."""
    enforce("bytes", len(data), MAX_FILE_BYTES)
    model = parse(data)
    graph = model.graph
    enforce("tensors", len(graph.input) + len(graph.output) + len(graph.initializer), MAX_TENSORS)
    if not graph.output:
        raise ModelError("the model has no outputs")
    stored = {tensor.name for tensor in graph.initializer}
    fed = [value for value in graph.input if value.name not in stored]
    if not all(value.name for value in fed):
        raise ModelError("the model has an input with no name")

    program = Program(model, folder, {text(value.name) for value in (*fed, *graph.output)})
    scope = Scope({}, None, opsets_of(model), {})
    if scope.opsets.get("", 0) > NEWEST_OPSET:
        program.unsupported.add(f"opset {scope.opsets['']} (the newest known is {NEWEST_OPSET})")
    inputs = [_describe(value, program.unsupported) for value in fed]
    enforce_on_inputs(inputs)
    for value, (name, _, dtype, _) in zip(fed, inputs, strict=True):
        if computed_as(dtype) == dtype:
            scope.bind(value.name, name)
        else:
            widen, wide = partial(cast, dtype=computed_as(dtype)), program.define(value.name, scope)
            program.instructions.append(Instruction("Cast", name, widen, (name,), (wide,)))

    results = program.add_graph(graph, scope)
    outputs = [_describe(value, program.unsupported) for value in graph.output]
    program.unsupported.raise_if_any()
    for result, (name, _, dtype, _) in zip(results, outputs, strict=True):
        deliver = partial(_deliver, dtype=dtype)
        program.instructions.append(Instruction("Output", name, deliver, (result,), (name,)))
    return Source(inputs, outputs, program.constants, program.instructions, _metadata(model))


def _deliver(x: Tensor, dtype: np.dtype[Any]) -> Tensor:
    if x.dtype != computed_as(dtype):
        raise TypeError(f"it is declared as {dtype}, but the graph makes {x.dtype}")
    return cast(x, dtype)


def _describe(value: Message, unsupported: Unsupported) -> TensorInfo:
    tensor = value.type.tensor_type
    if not value.type.HasField("tensor_type"):
        unsupported.add("inputs or outputs that are not declared as tensors")
    elif tensor.elem_type not in DTYPES:
        unsupported.add(f"inputs or outputs of type {type_name(tensor.elem_type)}")
    shape = tuple(map(_size, tensor.shape.dim)) if tensor.HasField("shape") else None
    return TensorInfo(text(value.name), shape, DTYPES.get(tensor.elem_type, FLOAT))


def _size(dimension: Message) -> int | str | None:
    """Some exporters write -1 for a size that can vary."""
    if dimension.HasField("dim_value") and dimension.dim_value >= 0:
        return int(dimension.dim_value)
    return text(dimension.dim_param) or None


def _metadata(model: Message) -> dict[str, Any]:
    return {
        "format": "onnx",
        "ir_version": model.ir_version,
        "opsets": opsets_of(model),
        "producer_name": text(model.producer_name),
        "producer_version": text(model.producer_version),
        "domain": text(model.domain),
        "model_version": model.model_version,
        "description": text(model.doc_string),
        "graph_name": text(model.graph.name),
        "graph_description": text(model.graph.doc_string),
        "metadata_props": entries(model.metadata_props),
    }
