"""Walks a subgraph, and those that it calls, writing one flat list of instructions."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from armops.errors import ModelError
from armops.formats.common.limits import MAX_NESTING, enforce
from armops.formats.common.unsupported import Unsupported
from armops.formats.tflite.file import OMITTED, File, FileOperator, FileTensor, Subgraph
from armops.formats.tflite.node import OPERATORS, Node
from armops.formats.tflite.options import ACTIVATION, CHOICES, Options, read_options
from armops.formats.tflite.routines import Routine, unroll_loop
from armops.graph import Array, broadcast, constant
from armops.graph.activations import IDENTITY
from armops.graph.source import Instruction, Jump, Translator, passed_on

# The operators that shape the program itself, with their options.
CONTROL_OPERATORS = {
    "IF": ("then_subgraph_index", "else_subgraph_index"),
    "WHILE": ("cond_subgraph_index", "body_subgraph_index"),
    "CALL_ONCE": ("init_subgraph_index",),
    "VAR_HANDLE": ("container", "shared_name"),
    "READ_VARIABLE": (),
    "ASSIGN_VARIABLE": (),
}
INNER = "#"  # begins every name that the reader makes up
_VARIABLE = f"{INNER}variable/"


class Program:
    def __init__(self, file: File, outer: "Program | None" = None) -> None:
        self.file = file
        self.constants: dict[str, Array] = {}
        self.instructions: list[Instruction | Jump] = []
        self.unsupported: Unsupported = outer.unsupported if outer else Unsupported()
        self.numbers: Iterator[int] = outer.numbers if outer else count()
        self.in_loop = False
        # Tensors that outlive a run, by the name that their latest value goes by.
        self.layer_states: dict[str, FileTensor] = {}
        self.variables: dict[str, FileTensor] = {}
        self.initializers: list[Routine] = []

    def new_name(self) -> str:
        return f"{INNER}{next(self.numbers)}"

    def emit(
        self,
        operator: str,
        label: str,
        translate: Translator,
        inputs: Sequence[str],
        outputs: Sequence[str],
        on_values: bool = False,
    ) -> None:
        step = Instruction(operator, label, translate, tuple(inputs), tuple(outputs), on_values)
        self.instructions.append(step)

    def copy(
        self, sources: Sequence[str], targets: Sequence[str], operator: str = "Output"
    ) -> None:
        if len(sources) != len(targets):
            raise ValueError(f"it passes {len(sources)} tensors on as {len(targets)}")
        self.emit(operator, operator, passed_on, sources, targets)


def reset_value(tensor: FileTensor) -> Array:
    """Zeros, as a view that takes no memory."""
    zero = tensor.quantization.zero_point.flat[0] if tensor.quantization else 0
    return broadcast(constant(zero, tensor.dtype), tensor.shape).value


class Scope:
    """One use of a subgraph: the names that its tensors go by."""

    def __init__(self, program: Program, index: int, depth: int = 0) -> None:
        enforce("levels of nested subgraphs", depth, MAX_NESTING)
        self.program, self.index, self.depth = program, index, depth
        self.subgraph: Subgraph = program.file.subgraph(index)
        self._names: dict[int, str] = {OMITTED: ""}

    def walk(self, arguments: Sequence[str], outputs: Sequence[int] | None = None) -> list[str]:
        """Emit the subgraph's operators, and give the names of its outputs."""
        if len(arguments) != len(self.subgraph.inputs):
            raise ValueError(f"subgraph {self.index} is given {len(arguments)} inputs")
        for index, name in zip(self.subgraph.inputs, arguments, strict=True):
            if not name.startswith(_VARIABLE):
                self._check_type(index)
            self._names[index] = name
        for operator in self.subgraph.operators():
            self._operator(operator)
        return self._required(self.subgraph.outputs if outputs is None else outputs)

    def _check_type(self, index: int) -> None:
        if finding := self.subgraph.tensor(index).unsupported:
            self.program.unsupported.add(finding)

    def _required(self, indices: Sequence[int]) -> list[str]:
        if OMITTED in indices:
            raise ValueError("a required tensor is left out")
        return list(map(self._use, indices))

    def _use(self, index: int) -> str:
        if index not in self._names:
            tensor = self.subgraph.tensor(index)
            name = self._names[index] = self.program.new_name()
            if tensor.unsupported:
                self.program.unsupported.add(tensor.unsupported)
                return name
            if tensor.value is not None:
                self.program.constants[name] = tensor.value
            elif tensor.is_variable:
                name = self._names[index] = f"{INNER}state/{self.index}.{index}"
                self.program.layer_states[name] = tensor
            else:
                raise ValueError(f"tensor {index} is read before anything has written it")
        return self._names[index]

    def _define(self, index: int) -> str:
        self._check_type(index)
        name = self._names[index] = self.program.new_name()
        return name

    def _operator(self, operator: FileOperator) -> None:
        name = operator.name
        if name == "edgetpu-custom-op":
            raise ModelError(
                "this model is compiled for Coral's Edge TPU, and no CPU can run it;"
                " load the version from before edgetpu_compiler, without _edgetpu in its name"
            )
        if name in CONTROL_OPERATORS:
            options = self._options(operator, CONTROL_OPERATORS[name])
            self._control(operator, *(options.get(key, 0) for key in CONTROL_OPERATORS[name]))
        elif name in OPERATORS:
            self._node(operator)
        else:
            hint = " (a TensorFlow operator outside TFLite)" * name.startswith("Flex")
            self._refuse(operator, f"operator {name}{hint}")

    def _refuse(self, operator: FileOperator, finding: str) -> None:
        self.program.unsupported.add(finding)
        self._names.update((index, self.program.new_name()) for index in operator.outputs)

    def _options(self, operator: FileOperator, understood: Sequence[str]) -> Options:
        options = {}
        for key, value in read_options(self.program.file, operator).items():
            if key in understood and key not in CHOICES:
                options[key] = value
            elif key in understood and value in CHOICES[key]:
                options[key] = CHOICES[key][value]
            elif key in understood or (value.size if isinstance(value, np.ndarray) else value):
                self.program.unsupported.add(f"{operator.name} with {key}={value!r}")
        return options

    def _node(self, operator: FileOperator) -> None:
        entry = OPERATORS[operator.name]
        options = self._options(operator, [*entry.options, ACTIVATION])
        present = "".join("-" if index == OMITTED else "x" for index in operator.inputs)
        if not re.fullmatch(entry.inputs, present) or not operator.outputs:
            counts = f"{present.count('x')} inputs and {len(operator.outputs)} outputs"
            return self._refuse(operator, f"{operator.name} with these {counts}")
        given = operator.inputs[: len(present.rstrip("-"))]
        inputs = list(map(self._use, given))
        operands = [None if index == OMITTED else self.subgraph.tensor(index) for index in given]
        outputs = list(map(self._define, operator.outputs))
        results = list(map(self.subgraph.tensor, operator.outputs))
        if operator.name.endswith("LSTM"):
            outputs += inputs[-2:]
            results += map(self.subgraph.tensor, given[-2:])
        node = Node(
            operator.name,
            options,
            IDENTITY if ACTIVATION in entry.options else options.pop(ACTIVATION, IDENTITY),
            tuple([operand.quantization if operand else None for operand in operands]),
            tuple([result.quantization for result in results]),
            tuple([result.dtype for result in results]),
        )
        label = results[0].name.partition(";")[0]  # the names of fused layers follow
        return self.program.emit(
            operator.name, label, node.translate, inputs, outputs, entry.on_values
        )

    def _control(self, operator: FileOperator, *options: Any) -> None:
        program, name = self.program, operator.name
        if name == "VAR_HANDLE":
            parts = [part.decode(errors="replace") for part in options if isinstance(part, bytes)]
            (handle,) = operator.outputs
            self._names[handle] = _VARIABLE + "/".join(filter(None, parts))
            return
        inputs = self._required(operator.inputs)
        outputs = list(map(self._define, operator.outputs))
        if name == "IF":
            self._branch(inputs[0], inputs[1:], outputs, *options)
        elif name == "WHILE" and program.in_loop:
            program.unsupported.add("WHILE inside WHILE")
        elif name == "WHILE":
            condition, body = (self._routine(index, in_loop=True) for index in options)
            program.emit(name, name, partial(unroll_loop, condition, body), inputs, outputs)
        elif name == "CALL_ONCE":
            program.initializers.append(self._routine(*options, in_loop=False))
        elif not inputs[0].startswith(_VARIABLE):
            program.unsupported.add(f"{name} of a variable that no VAR_HANDLE names")
        else:
            (index,) = operator.outputs or operator.inputs[1:]
            program.variables.setdefault(inputs[0], self.subgraph.tensor(index))
            program.copy(inputs[1:] or inputs, outputs or inputs[:1], name)

    def _branch(
        self, condition: str, arguments: list[str], outputs: list[str], *branches: int
    ) -> None:
        """Each branch follows a jump to the end of that branch, taken when it must not run."""
        program, jumps = self.program, []
        for index in branches:
            jumps.append(len(program.instructions))
            program.instructions.append(Jump(0))
            program.copy(Scope(program, index, self.depth + 1).walk(arguments), outputs)
        program.instructions[jumps[0]] = Jump(jumps[1] + 1, unless=condition)
        program.instructions[jumps[1]] = Jump(len(program.instructions))

    def _routine(self, index: int, *, in_loop: bool) -> Routine:
        inner = Program(self.program.file, self.program)
        inner.in_loop = in_loop or self.program.in_loop
        scope = Scope(inner, index, self.depth + 1)
        inputs = [inner.new_name() for _ in scope.subgraph.inputs]
        outputs = scope.walk(inputs)
        if inner.layer_states or inner.initializers or (in_loop and inner.variables):
            inner.unsupported.add("state kept inside WHILE or CALL_ONCE")
        outputs = outputs if in_loop else list(inner.variables)
        return Routine(inputs, outputs, inner.constants, inner.instructions)
