"""Measures a model before it is flattened: a small file of functions can stand for a vast graph."""

from collections.abc import Mapping
from functools import cache

from armops.formats.common.limits import MAX_NESTING, MAX_OPERATORS, enforce
from armops.formats.onnx.nodes import domain_name, qualified, subgraphs
from armops.formats.onnx.schema import Message

FunctionKey = tuple[str, bytes]  # the qualified name and the overload


def _key(domain: bytes, name: bytes, overload: bytes) -> FunctionKey:
    return qualified(domain_name(domain), name), overload


def functions_of(model: Message) -> dict[FunctionKey, Message]:
    return {_key(f.domain, f.name, f.overload): f for f in model.functions}


def check_extent(graph: Message, functions: Mapping[FunctionKey, Message]) -> None:
    """Refuses a graph that has too many operators or levels once its calls are written out."""

    @cache
    def in_function(key: FunctionKey, depth: int) -> int:
        return in_body(functions[key], depth)

    def in_body(body: Message, depth: int) -> int:
        enforce("levels of nested graphs and functions", depth, MAX_NESTING)
        count = len(body.node)
        for node in body.node:
            for inner in subgraphs(node.attribute):
                count += in_body(inner, depth + 1)
            if functions and (key := _key(node.domain, node.op_type, node.overload)) in functions:
                count += in_function(key, depth + 1)
            enforce("operators", count, MAX_OPERATORS)
        return count

    in_body(graph, 0)
