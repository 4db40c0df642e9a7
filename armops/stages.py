"""Plans a model for the shapes that it is given.

Most models are one stage. Where planning needs something that only a run can give (the condition
of an If, or how many boxes survive suppression), a stage ends, and the next is planned for what
that run found.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

import numpy as np

from armops import graph
from armops._native import Backend
from armops.errors import ModelError
from armops.graph import Array, NotConstant, Tensor
from armops.graph.memo import Memo
from armops.graph.moves import Reshape, Transpose
from armops.graph.quantized import FlipSign
from armops.graph.source import Instruction, Jump, Source
from armops.graph.tensor import Input, in_order
from armops.plan import LayerTime, Plan, Workspaces, plan_graph
from armops.shapes import Shape

STAGES_KEPT = 128
MAX_TENSOR_BYTES = 1 << 32

# For each value that a stage starts from: its shape, its type, and its bytes if planning reads it.
Signature = tuple[tuple[Shape, np.dtype[Any], bytes | None], ...]


@contextmanager
def _blaming(culprit: str) -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except (ValueError, TypeError, LookupError, ArithmeticError, MemoryError) as error:
        raise ModelError(f"{culprit}: {error}") from error


def _described(instruction: Instruction) -> str:
    return f"{instruction.operator} {instruction.label!r}"


def _translate(instruction: Instruction, inputs: Sequence[Tensor | None]) -> dict[str, Tensor]:
    with _blaming(_described(instruction)):
        result = instruction.translate(*inputs)
        results = [result] if isinstance(result, Tensor) else result
        if any(instruction.outputs[len(results) :]):
            raise ValueError(f"it has {len(results)} outputs, not {len(instruction.outputs)}")
    # The graph looks through moves and sign flips, so a result may skip an input for its source.
    moves = (Reshape, Transpose, FlipSign)
    given = in_order(filter(None, inputs), lambda tensor: isinstance(tensor.op, moves))
    earlier = {*inputs, *given, *(tensor.inputs[0] for tensor in given)}
    for tensor in in_order(results, lambda x: x not in earlier and not x.is_constant):
        tensor.label = instruction.label or instruction.operator
        if tensor.nbytes > MAX_TENSOR_BYTES:
            raise ModelError(
                f"{_described(instruction)} makes a tensor of shape {tensor.shape}, which is"
                f" {tensor.nbytes} bytes, and the limit is {MAX_TENSOR_BYTES}"
            )
    return {
        name: tensor for name, tensor in zip(instruction.outputs, results, strict=False) if name
    }


class _Tensors(dict[str, Tensor]):
    """Makes a tensor of each of the file's constants when it is first read."""

    def __init__(self, known: Mapping[str, Tensor], constants: Mapping[str, Array]) -> None:
        super().__init__(known)
        self._constants = constants

    def __missing__(self, name: str) -> Tensor:
        if name not in self._constants:
            raise ModelError(f"the model reads {name!r}, which nothing before it defines")
        self[name] = graph.constant(self._constants[name])
        return self[name]


class Stage:
    """Where a run stands, and the plan that took it there from the stage before."""

    def __init__(self, position: int, carried: Sequence[str]) -> None:
        self.position = position  # of the next instruction
        self.carried = carried  # the names of the arrays that go on
        self.constants: dict[str, Tensor] = {}
        self.awaited: set[str] = set()  # the names whose values the next stage is planned for
        self.plan: Plan | None = None
        self.inputs: list[str] = []
        self.outputs: list[str] = []
        self.interruption: Instruction | None = None  # runs on values, after the plan
        self.is_last = False


def _advance(source: Source, tensors: _Tensors, position: int) -> tuple[int, set[str]]:
    """Translate as far as possible. Gives where that is, and the values that are needed there."""
    while position < len(source.instructions):
        instruction = source.instructions[position]
        if isinstance(instruction, Jump):
            condition = tensors[instruction.unless] if instruction.unless else graph.constant(False)
            if not condition.is_constant:
                return position, {instruction.unless}
            with _blaming(f"the condition {instruction.unless!r}"):
                position = position + 1 if condition.value.item() else instruction.target
            continue
        inputs = [tensors[name] if name else None for name in instruction.inputs]
        if instruction.on_values and not all(x.is_constant for x in inputs if x):
            break
        try:
            tensors.update(_translate(instruction, inputs))
        except NotConstant as lack:
            made = in_order([lack.tensor], lambda tensor: tensor not in inputs)  # noqa: B023
            needed = {lack.tensor, *(x for tensor in made for x in tensor.inputs)}
            names = {
                n
                for n in instruction.inputs
                if n and tensors[n] in needed and not tensors[n].is_constant
            }
            if not names:
                raise ModelError(f"{_described(instruction)}: {lack}") from None
            return position, names
        position += 1
    return position, set()


def _still_read(source: Source, position: int) -> set[str]:
    names = {info.name for info in source.outputs}
    for instruction in source.instructions[position:]:
        names.update([instruction.unless] if isinstance(instruction, Jump) else instruction.inputs)
    return names


def _next_stage(
    source: Source,
    memo: Memo | None,
    threads: int | None,
    before: Stage,
    signature: Signature,
    backend: Backend,
) -> Stage:
    tensors, placeholders = _Tensors(before.constants, source.constants), {}
    for name, (shape, dtype, content) in zip(before.carried, signature, strict=True):
        if content is None:
            tensors[name] = placeholders[name] = graph.placeholder(shape, dtype)
        else:
            tensors[name] = graph.constant(np.frombuffer(content, dtype).reshape(shape))
    with (memo or Memo()).recording() as used, _blaming("cannot plan the model"):
        position, awaited = _advance(source, tensors, before.position)
        stage = Stage(position, [])
        stage.awaited, stage.is_last = awaited, position >= len(source.instructions)
        if stage.is_last:
            stage.outputs = [info.name for info in source.outputs]
        else:
            live = {
                name: tensors[name] for name in sorted(_still_read(source, position) & set(tensors))
            }
            stage.constants = {name: x for name, x in live.items() if x.is_constant}
            carried = [name for name in live if name not in stage.constants]
            stage.outputs = [name for name in carried if live[name] is not placeholders.get(name)]
            instruction = source.instructions[position]
            if not awaited and isinstance(instruction, Instruction):
                stage.interruption, stage.position = instruction, position + 1
                carried += [name for name in instruction.outputs if name]
            later = _still_read(source, stage.position)
            stage.carried = [name for name in carried if name in later]
        outputs = [tensors[name] for name in stage.outputs]
        read = {
            x for x in in_order(outputs, lambda x: not x.is_constant) if isinstance(x.op, Input)
        }
        stage.inputs = [name for name, tensor in placeholders.items() if tensor in read]
        inputs = [placeholders[name] for name in stage.inputs]
        stage.plan = plan_graph(inputs, outputs, backend, used if memo else None, threads)
    return stage


class Program:
    """Runs a source, keeping the latest stages. All of them share one copy of the packed weights."""

    def __init__(self, source: Source, replans: bool, threads: int | None) -> None:
        """Unless the model `replans`, what its weights were derived from need not be kept."""
        self._source, self._threads = source, threads
        self._start = Stage(0, [info.name for info in source.inputs])
        self._workspaces = Workspaces()
        self._next = lru_cache(STAGES_KEPT)(
            partial(_next_stage, source, Memo() if replans else None, threads)
        )

    def plan(self, signature: Signature, backend: Backend) -> Stage:
        return self._next(self._start, signature, backend)

    def run(
        self,
        arrays: dict[str, Array],
        backend: Backend,
        times: list[LayerTime] | None = None,
        plans: list[Plan] | None = None,
    ) -> list[Array]:
        """`arrays` are the inputs, of their declared types. It gathers the later values too."""
        stage = self._start
        while True:
            signature: list[Hashable] = []
            for name in stage.carried:
                x = arrays[name]
                signature.append((x.shape, x.dtype, x.tobytes() if name in stage.awaited else None))
            stage = self._next(stage, tuple(signature), backend)
            assert stage.plan is not None
            if plans is not None:
                plans.append(stage.plan)
            inputs = [arrays[name] for name in stage.inputs]
            try:
                results = stage.plan.run(inputs, self._workspaces, self._threads, None, times)
            except (IndexError, TypeError) as error:  # NumPy met a bad index, or types it lacks
                raise ValueError(f"the model cannot run on this input: {error}") from error
            if stage.is_last:
                return results
            arrays.update(zip(stage.outputs, results, strict=True))
            if stage.interruption is not None:
                self._interrupt(stage, stage.interruption, arrays)

    def _interrupt(self, stage: Stage, instruction: Instruction, arrays: dict[str, Array]) -> None:
        known = _Tensors(stage.constants, self._source.constants)
        known.update(
            {
                n: graph.constant(arrays[n])
                for n in instruction.inputs
                if n in arrays and n not in known
            }
        )
        results = _translate(
            instruction, [known[name] if name else None for name in instruction.inputs]
        )
        with _blaming(_described(instruction)):
            arrays.update({name: tensor.value for name, tensor in results.items()})
