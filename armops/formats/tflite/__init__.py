"""Reads TFLite (LiteRT) files."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from armops.formats.common.limits import enforce_on_inputs
from armops.formats.tflite import (  # noqa: F401  (importing them fills OPERATORS)
    detection,
    elementwise,
    images,
    indexing,
    moves,
    products,
    recurrent,
    reductions,
)
from armops.formats.tflite.file import File, FileTensor, Subgraph, reporting_damage
from armops.formats.tflite.node import OPERATORS
from armops.formats.tflite.program import CONTROL_OPERATORS, INNER, Program, Scope, reset_value
from armops.graph import Array, Tensor
from armops.graph.source import Source, TensorInfo

__all__ = ["operator_names", "read"]


def operator_names() -> list[str]:
    return sorted([*OPERATORS, *CONTROL_OPERATORS])


def read(
    data: bytes, subgraph: int = 0, outputs: Sequence[int] | None = None, carry_state: bool = False
) -> Source:
    """Translate one subgraph; `outputs` are tensor indices to give in place of its own.

    A Model keeps nothing between runs. So each variable of a streaming model becomes one more
    input and output of the same name, listed with its first value in `metadata["state"]`. A fused
    LSTM starts each run from zeros, unless `carry_state` treats its state in that way too.
    """
    with reporting_damage():
        file = File(data)
        program = Program(file)
        scope = Scope(program, subgraph)
        tensors = scope.subgraph
        wanted = tensors.outputs if outputs is None else outputs
        names = _public_names(tensors, [*tensors.inputs, *wanted])
        input_names, output_names = names[: len(tensors.inputs)], names[len(tensors.inputs) :]
        results = scope.walk(input_names, wanted)
        program.unsupported.raise_if_any()
        if not results:
            raise ValueError("it has no outputs")
        input_infos = list(map(_info, input_names, map(tensors.tensor, tensors.inputs)))
        output_infos = list(map(_info, output_names, map(tensors.tensor, wanted)))

        kept = {**program.variables, **(program.layer_states if carry_state else {})}
        if not carry_state:
            program.constants.update((k, reset_value(v)) for k, v in program.layer_states.items())
        state = _first_values(program, kept)
        states = [
            TensorInfo(name, value.shape, value.dtype, kept[name].quantization)
            for name, value in state.items()
        ]
        enforce_on_inputs(input_infos + states)
        deliver = partial(_deliver, [info.dtype for info in output_infos + states])
        program.emit("Output", "Output", deliver, [*results, *state], [*output_names, *state])
        shapes = [tensors.tensor(index).shape for index in tensors.inputs]
        metadata = {
            **_metadata(file),
            "default_shapes": dict(zip(input_names, shapes, strict=True)),
            "state": state,
        }
    inputs = [info._replace(shape=info.shape or ()) for info in input_infos]
    return Source(
        inputs + states, output_infos + states, program.constants, program.instructions, metadata
    )


def _deliver(dtypes: Sequence[np.dtype[Any]], *results: Tensor) -> Sequence[Tensor]:
    """Operators check their own results, but branches, loops and variables pass on any type."""
    for dtype, result in zip(dtypes, results, strict=True):
        if result.dtype != dtype:
            raise TypeError(f"it is declared as {dtype}, but the graph makes {result.dtype}")
    return results


def _public_names(subgraph: Subgraph, indices: Iterable[int]) -> list[str]:
    """The tensors' own names, which a file need not have made distinct."""
    names: dict[str, None] = {}
    for position, index in enumerate(indices):
        name = subgraph.tensor(index).name.lstrip(INNER) or f"tensor_{index}"
        while name in names:
            name += f"_{position}"
        names[name] = None
    return list(names)


def _info(name: str, tensor: FileTensor) -> TensorInfo:
    shape = tuple(None if size < 0 else size for size in tensor.signature)
    return TensorInfo(name, shape if tensor.has_rank else None, tensor.dtype, tensor.quantization)


def _first_values(program: Program, kept: dict[str, FileTensor]) -> dict[str, Array]:
    assigned = {
        name: tensor.value
        for routine in program.initializers
        for name, tensor in zip(routine.outputs, routine(), strict=True)
    }
    return {
        name: assigned[name] if name in assigned else reset_value(tensor)
        for name, tensor in kept.items()
    }


def _metadata(file: File) -> dict[str, Any]:
    def named(subgraph: int, indices: dict[str, int]) -> dict[str, str]:
        tensors = file.subgraph(subgraph)
        return {alias: tensors.tensor(index).name for alias, index in indices.items()}

    return {
        "format": "tflite",
        "description": file.description,
        "entries": file.metadata(),
        "signatures": {
            key: {"inputs": named(subgraph, inputs), "outputs": named(subgraph, outputs)}
            for key, (subgraph, inputs, outputs) in file.signatures.items()
        },
    }
