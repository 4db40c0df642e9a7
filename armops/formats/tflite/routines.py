"""Subgraphs that are expanded in place while planning: a WHILE's two, and an initializer."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from armops import graph
from armops.formats.common.limits import MAX_OPERATORS, MAX_RECURRENT_STEPS
from armops.formats.tflite.node import number
from armops.graph import Array, Tensor
from armops.graph.source import Instruction, Jump


class Routine(NamedTuple):
    inputs: Sequence[str]
    outputs: Sequence[str]
    constants: Mapping[str, Array]
    instructions: Sequence[Instruction | Jump]

    def __call__(self, *arguments: Tensor) -> list[Tensor]:
        tensors = {name: graph.constant(value) for name, value in self.constants.items()}
        tensors.update(zip(self.inputs, arguments, strict=True))
        position = 0
        while position < len(self.instructions):
            step = self.instructions[position]
            position += 1
            if isinstance(step, Instruction):
                made = step.translate(*(tensors[name] if name else None for name in step.inputs))
                results = [made] if isinstance(made, Tensor) else made
                tensors.update(zip(step.outputs, results, strict=True))
            elif not (step.unless and number(tensors[step.unless])):
                position = step.target
        return [tensors[name] for name in self.outputs]


def unroll_loop(condition: Routine, body: Routine, *carried: Tensor) -> Sequence[Tensor]:
    """Converters emit loops that count the steps of a sequence, which planning can follow."""
    size = 1 + len(condition.instructions) + len(body.instructions)
    limit = min(MAX_RECURRENT_STEPS, MAX_OPERATORS // size)
    for _ in range(limit + 1):
        (again,) = condition(*carried)
        if not number(again):
            return carried
        carried = tuple(body(*carried))
    raise ValueError(f"a loop of {size} operators may repeat at most {limit} times")
