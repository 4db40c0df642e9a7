"""Follows a source's instructions, building the graph for as long as planning can see ahead."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from armops.errors import ModelError, PlanTooLargeError
from armops.graph.source import Instruction, Jump, Source
from armops.graph.tensor import NotConstant, Tensor, constant, in_order, serials

MAX_TENSOR_BYTES = 1 << 32


@contextmanager
def blaming(culprit: Instruction | str) -> Iterator[None]:
    """What goes wrong while a model's contents are followed is a fault of the model."""
    try:
        with np.errstate(all="ignore"):  # as in the kernels, overflow gives infinity in silence
            yield
    except ModelError:
        raise
    except (ValueError, TypeError, LookupError, ArithmeticError, PlanTooLargeError) as error:
        name = culprit if isinstance(culprit, str) else f"{culprit.operator} {culprit.label!r}"
        raise ModelError(f"{name}: {error}") from error


class Translation(dict[str, Tensor]):
    """Tensors by name. Each of the file's constants becomes one when it is first read."""

    def __init__(self, source: Source, known: Mapping[str, Tensor]) -> None:
        super().__init__(known)
        self._source = source

    def __missing__(self, name: str) -> Tensor:
        if name not in self._source.constants:
            raise ModelError(f"the model reads {name!r}, which nothing before it defines")
        self[name] = constant(self._source.constants[name])
        return self[name]

    def follow(self, instruction: Instruction) -> None:
        inputs, start = [self[name] if name else None for name in instruction.inputs], next(serials)
        with blaming(instruction):
            result = instruction.translate(*inputs)
            results = [result] if isinstance(result, Tensor) else result
            if any(instruction.outputs[len(results) :]):
                raise ValueError(f"it has {len(results)} outputs, not {len(instruction.outputs)}")
            for tensor in in_order(results, lambda x: x.serial > start and not x.is_constant):
                tensor.label = instruction.label or instruction.operator
                if tensor.nbytes > MAX_TENSOR_BYTES:
                    raise ValueError(
                        f"it makes a tensor of shape {tensor.shape}, which is {tensor.nbytes}"
                        f" bytes, and the limit is {MAX_TENSOR_BYTES}"
                    )
        self.update(pair for pair in zip(instruction.outputs, results, strict=False) if pair[0])

    def advance(self, position: int) -> tuple[int, set[str]]:
        """Go as far as possible. Gives where that is, and the values that planning needs there."""
        while position < len(self._source.instructions):
            step = self._source.instructions[position]
            if isinstance(step, Jump):
                if unknown := self._unknown([step.unless]):
                    return position, unknown
                with blaming(f"the condition {step.unless!r}"):
                    goes_on = step.unless and self[step.unless].value.item()
                position = position + 1 if goes_on else step.target
                continue
            if step.on_values and self._unknown(step.inputs):
                break
            try:
                self.follow(step)
            except NotConstant as lack:
                return position, self._inputs_behind(step, lack)
            position += 1
        return position, set()

    def _unknown(self, names: Sequence[str]) -> set[str]:
        return {name for name in names if name and not self[name].is_constant}

    def _inputs_behind(self, instruction: Instruction, lack: NotConstant) -> set[str]:
        unknown = self._unknown(instruction.inputs)
        inputs = {self[name] for name in unknown}
        made = in_order([lack.tensor], lambda tensor: tensor not in inputs)
        reached = {lack.tensor, *(x for tensor in made for x in tensor.inputs)}
        # The graph looks through moves, so the way back may pass an input by. Then take them all.
        if names := {name for name in unknown if self[name] in reached} or unknown:
            return names
        with blaming(instruction):
            raise ValueError(lack)


def still_read(source: Source, position: int) -> set[str]:
    """The names that the outputs, or instructions from `position` on, need."""
    names = {info.name for info in source.outputs}
    for step in source.instructions[position:]:
        names.update([step.unless] if isinstance(step, Jump) else step.inputs)
    return names
