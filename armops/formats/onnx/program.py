"""Flattens a model's graph, with its branches and functions, into one list of instructions."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from armops.errors import ModelError
from armops.formats.common.limits import MAX_TENSORS, enforce
from armops.formats.common.unsupported import Unsupported, printable
from armops.formats.onnx import nodes
from armops.formats.onnx.dtypes import type_name
from armops.formats.onnx.nesting import check_extent, functions_of
from armops.formats.onnx.nodes import Node, domain_name, ordered_nodes, subgraphs
from armops.formats.onnx.operators import find
from armops.formats.onnx.schema import Message, text
from armops.formats.onnx.weights import Weights
from armops.graph import Array
from armops.graph.source import Instruction, Jump, passed_on

_PLAIN_ATTRIBUTES: dict[int, Callable[[Message], object]] = {
    nodes.FLOAT: lambda attribute: attribute.f,
    nodes.INT: lambda attribute: attribute.i,
    nodes.STRING: lambda attribute: text(attribute.s),
    nodes.FLOATS: lambda attribute: tuple(attribute.floats),
    nodes.INTS: lambda attribute: tuple(attribute.ints),
    nodes.STRINGS: lambda attribute: tuple(map(text, attribute.strings)),
}


class Scope(NamedTuple):
    """What the nodes of one graph or function body can refer to."""

    own: dict[bytes, str]  # from a tensor's name in the file to its name in the program
    outer: "Scope | None"
    opsets: Mapping[str, int]
    arguments: Mapping[bytes, Message]  # the attributes that a function was called with

    def resolve(self, name: bytes) -> str:
        if name in self.own:
            return self.own[name]
        if self.outer:
            return self.outer.resolve(name)
        if name:
            raise ModelError(
                f"the model reads a tensor '{printable(text(name))}' that nothing makes"
            )
        return ""

    def bind(self, name: bytes, unique: str) -> None:
        if name in self.own:
            raise ModelError(f"the model makes the tensor '{printable(text(name))}' twice")
        if name:
            self.own[name] = unique


def opsets_of(owner: Message) -> dict[str, int]:
    return {domain_name(opset.domain): opset.version for opset in owner.opset_import}


class Program:
    """Every tensor gets a name of its own here, since graphs and functions may reuse the file's."""

    def __init__(self, model: Message, folder: Path | None, reserved: set[str]) -> None:
        self.instructions: list[Instruction | Jump] = []
        self.constants: dict[str, Array] = {}
        self.unsupported = Unsupported()
        self._weights = Weights(folder)
        self._functions = functions_of(model)
        check_extent(model.graph, self._functions)
        self._names = set(reserved)

    def define(self, name: bytes, scope: Scope) -> str:
        unique = text(name)
        while unique and unique in self._names:
            unique += f"#{len(self._names)}"
        self._names.add(unique)
        scope.bind(name, unique)
        return unique

    def add_graph(self, graph: Message, scope: Scope) -> list[str]:
        """Gives the names of its outputs."""
        enforce("tensors", len(self._names) + len(graph.initializer), MAX_TENSORS)
        for tensor in graph.initializer:
            self.constants[self.define(tensor.name, scope)] = self._array(tensor)
        for sparse in graph.sparse_initializer:
            self.unsupported.add("sparse weights")
            self.define(sparse.values.name, scope)
        self._add_nodes(graph.node, scope)
        return _results([value.name for value in graph.output], scope)

    def _add_nodes(self, messages: Sequence[Message], scope: Scope) -> None:
        for node in ordered_nodes(messages):
            enforce("tensors", len(self._names) + len(node.outputs), MAX_TENSORS)
            inputs = tuple([scope.resolve(name) for name in node.inputs])
            attributes = _resolve_references(node, scope)
            function = self._functions.get((node.operator, node.overload))
            if function:
                self._add_call(function, node, inputs, attributes, scope)
            elif node.operator == "If":
                self._add_branches(node, inputs, attributes, scope)
            else:
                self._add_operator(node, inputs, attributes, scope)

    def _define_outputs(self, node: Node, scope: Scope) -> tuple[str, ...]:
        return tuple([self.define(name, scope) for name in node.outputs])

    def _add_operator(
        self, node: Node, inputs: tuple[str, ...], attributes: dict[bytes, Message], scope: Scope
    ) -> None:
        operator = find(node.operator, scope.opsets.get(node.domain, 0))
        if operator is None:
            self._add_unsupported(node, scope)
            return
        outputs = self._define_outputs(node, scope)
        values = {text(name): self._value(attribute) for name, attribute in attributes.items()}
        objections = list(operator.objections(inputs, outputs, values))
        for objection in objections:
            self.unsupported.add(f"{node.operator} {objection}")
        if objections or not outputs:
            return
        if node.operator == "Constant" and "value" in values:  # some files hold hundreds
            self.constants[outputs[0]] = values["value"]
            return
        translate = operator.bind(len(outputs), values)
        self.instructions.append(
            Instruction(node.operator, node.label, translate, inputs, outputs, operator.on_values)
        )

    def _add_unsupported(self, node: Node, scope: Scope) -> None:
        """Its subgraphs are walked too, so that the report is complete."""
        self.unsupported.add(f"operator {node.operator}")
        for graph in subgraphs(node.attributes):
            inner = _inside(scope)
            stored = {tensor.name for tensor in graph.initializer}
            for name in {value.name for value in graph.input} - stored:
                self.define(name, inner)
            self.add_graph(graph, inner)
        self._define_outputs(node, scope)

    def _add_branches(
        self, node: Node, inputs: tuple[str, ...], attributes: dict[bytes, Message], scope: Scope
    ) -> None:
        for name in attributes.keys() - {b"then_branch", b"else_branch"}:
            self.unsupported.add(f"If with the attribute {text(name)}")
        own = {attribute.name: attribute for attribute in node.attributes}
        branches = subgraphs(
            [own[name] for name in (b"then_branch", b"else_branch") if name in own]
        )
        counts = [(len(branch.input), len(branch.output)) for branch in branches]
        if len(inputs) != 1 or not inputs[0] or counts != [(0, len(node.outputs))] * 2:
            raise ModelError(
                f"If '{printable(node.label)}' must have one condition, and two branches that each"
                " make all of its outputs"
            )
        outputs = self._define_outputs(node, scope)
        test, between = [
            self._add_branch(branch, node.label, outputs, scope) for branch in branches
        ]
        self.instructions[test] = Jump(between + 1, unless=inputs[0])
        self.instructions[between] = Jump(len(self.instructions))

    def _add_branch(
        self, graph: Message, label: str, outputs: tuple[str, ...], scope: Scope
    ) -> int:
        """Gives the place that is kept before it for a jump."""
        start = len(self.instructions)
        self.instructions.append(Jump(start + 1))
        results = tuple(self.add_graph(graph, _inside(scope)))
        self.instructions.append(Instruction("If", label, passed_on, results, outputs))
        return start

    def _add_call(
        self,
        function: Message,
        node: Node,
        inputs: tuple[str, ...],
        attributes: dict[bytes, Message],
        scope: Scope,
    ) -> None:
        if len(inputs) > len(function.input) or len(node.outputs) > len(function.output):
            raise ModelError(
                f"the call of {printable(node.operator)} has too many inputs or outputs"
            )
        defaults = {attribute.name: attribute for attribute in function.attribute_proto}
        for name in attributes.keys() - {*function.attribute, *defaults}:
            self.unsupported.add(f"{node.operator} with the attribute {text(name)}")
        given = dict.fromkeys(function.input, "") | dict(zip(function.input, inputs, strict=False))
        opsets = {**scope.opsets, **opsets_of(function)}
        body = Scope(given, None, opsets, defaults | attributes)
        self._add_nodes(function.node, body)
        results = _results(function.output[: len(node.outputs)], body)
        for name, result in zip(node.outputs, results, strict=True):
            scope.bind(name, result)

    def _value(self, attribute: Message) -> Any:
        """No parameter allows the `...` that stands for a graph, a sparse tensor or a type."""
        if attribute.type == nodes.TENSOR:
            return self._array(attribute.t)
        decode = _PLAIN_ATTRIBUTES.get(attribute.type)
        return decode(attribute) if decode else ...

    def _array(self, tensor: Message) -> Array:
        array = self._weights.array(tensor)
        if array is None:
            self.unsupported.add(f"tensors of type {type_name(tensor.data_type)}")
            return np.zeros(0)
        return array


def _inside(scope: Scope) -> Scope:
    return scope._replace(own={}, outer=scope)


def _results(names: Sequence[bytes], scope: Scope) -> list[str]:
    results = [scope.resolve(name) for name in names]
    if not all(results):
        raise ModelError("one of the model's graphs or functions has an output with no name")
    return results


def _resolve_references(node: Node, scope: Scope) -> dict[bytes, Message]:
    """In a function, an attribute may stand for one of the call's, which may be absent."""
    attributes = {}
    for attribute in node.attributes:
        reference = attribute.ref_attr_name
        if not reference:
            attributes[attribute.name] = attribute
        elif reference in scope.arguments:
            attributes[attribute.name] = scope.arguments[reference]
    return attributes
