"""A graph's nodes as plain tuples, each after those whose results it reads."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from armops.errors import ModelError
from armops.formats.onnx.schema import Message, text

FLOAT, INT, STRING, TENSOR, GRAPH, FLOATS, INTS, STRINGS = range(1, 9)  # an attribute's types


class Node(NamedTuple):
    """Tensors' names stay as the file's bytes; an empty one stands for a tensor left out."""

    domain: str
    operator: str  # after its domain, if it has one
    overload: bytes
    label: str
    inputs: list[bytes]
    outputs: list[bytes]
    attributes: list[Message]


def domain_name(raw: bytes) -> str:
    return "" if raw == b"ai.onnx" else text(raw)


def qualified(domain: str, name: bytes) -> str:
    return f"{domain}.{text(name)}" if domain else text(name)


def _node(message: Message) -> Node:
    domain, outputs = domain_name(message.domain), message.output[:]
    operator = qualified(domain, message.op_type)
    label = text(message.name or next(iter(outputs), b""))
    return Node(
        domain, operator, message.overload, label, message.input[:], outputs, message.attribute[:]
    )


def subgraphs(attributes: Sequence[Message]) -> list[Message]:
    return [attribute.g for attribute in attributes if attribute.type == GRAPH]


def _captured(attributes: Sequence[Message]) -> Iterator[bytes]:
    """The outer tensors that a node's subgraphs read."""
    for graph in subgraphs(attributes):
        read = {value.name for value in graph.output}
        own = {value.name for value in (*graph.input, *graph.initializer)}
        for node in graph.node:
            read.update(node.input, _captured(node.attribute))
            own.update(node.output)
        yield from sorted(read - own)


def ordered_nodes(messages: Sequence[Message]) -> list[Node]:
    """The format asks for this order, but tools that edit models often append their nodes."""
    nodes = [_node(message) for message in messages]
    makers = {name: index for index, node in enumerate(nodes) for name in node.outputs if name}
    needs = {
        index: [
            makers[name] for name in (*node.inputs, *_captured(node.attributes)) if name in makers
        ]
        for index, node in enumerate(nodes)
    }
    if all(need < index for index, needed in needs.items() for need in needed):
        return nodes
    from graphlib import CycleError, TopologicalSorter

    try:
        return [nodes[index] for index in TopologicalSorter(needs).static_order()]
    except CycleError:
        raise ModelError("the model's graph has a cycle: a node needs its own result") from None
