"""ONNX files, changed at three levels: the graph, the fields of its messages, and its bytes."""

import copy
import typing
from functools import partial

import numpy as np
from hardening import odd_values
from hardening.fuzzing import Case
from hardening.model_checks import check_file, damaged
from hardening.onnx_seeds import SEEDS, Graph, model_message
from support.checks import describe

from armops.formats.onnx import operator_names, operators, schema
from armops.graph import Array


def _change_array(sample, graph):
    holders = [(group, name) for group in (graph.feeds, graph.weights) for name in group]
    if not holders:
        return
    group, name = sample.pick(*holders)
    x = group[name]
    group[name] = sample.pick(
        odd_values.refilled(x, odd_values.shape(sample, x.shape)),
        odd_values.with_item(sample, x),
        odd_values.with_item(sample, x),
        odd_values.cast(x, sample.pick(*odd_values.DTYPES)),
    )


def _change_every_size(sample, graph):
    resized = odd_values.resizer(sample)
    for group in (graph.feeds, graph.weights):
        group.update({name: resized(x) for name, x in group.items()})


def _change_every_type(sample, graph):
    old = np.dtype(sample.pick("f4", "i8", *graph.outputs.values()))
    new = sample.pick(*odd_values.DTYPES)
    for group in (graph.feeds, graph.weights):
        group.update({k: odd_values.cast(x, new) for k, x in group.items() if x.dtype == old})
    graph.outputs.update({name: new for name, dtype in graph.outputs.items() if dtype == old})


def _swap_fed_and_constant(sample, graph):
    source, target = sample.pick((graph.feeds, graph.weights), (graph.weights, graph.feeds))
    if source:
        name = sample.pick(*source)
        target[name] = source.pop(name)


def _value_of_type(sample, annotation):
    """The translators' annotations say which values get past the first check."""
    options = typing.get_args(annotation)
    if typing.get_origin(annotation) is typing.Literal:
        return sample.pick(*options)
    if typing.get_origin(annotation) is tuple:
        return [_value_of_type(sample, options[0]) for _ in range(sample.pick(0, 1, 2, 2, 3, 4))]
    if annotation in (bool, int, float, str):
        whole, words = odd_values.integer(sample), sample.pick("", "Relu", "Tanh", "ij->i", "ii")
        values = {
            bool: sample.integer(0, 1),
            int: whole,
            float: odd_values.real(sample),
            str: words,
        }
        return values[annotation]
    return np.float32([1]) if annotation == Array else _value_of_type(sample, options[0])


def _changed_value(sample, value):
    if isinstance(value, list) and value:
        place = sample.integer(0, len(value) - 1)
        changed = [*value[:place], _changed_value(sample, value[place]), *value[place + 1 :]]
        return sample.pick(changed, changed, changed, value[1:], value * 2, value[::-1])
    if isinstance(value, str):
        place = sample.integer(0, len(value))
        return value[:place] + sample.pick("", ",", "...", "->", *value) + value[place + 1 :]
    if isinstance(value, np.ndarray):
        return odd_values.refilled(value, odd_values.shape(sample, value.shape))
    if isinstance(value, int):
        return odd_values.integer(sample, value % 2**31)
    return odd_values.real(sample)


def _change_attribute(sample, graph):
    node = sample.pick(*graph.nodes)
    operator = operators.find(node.operator, graph.opset)
    known = operator._keywords if operator else {}
    if node.attributes and sample.flag():
        name = sample.pick(*node.attributes)
        value = node.attributes.pop(name)
        if sample.integer(0, 5):
            node.attributes[name] = _changed_value(sample, value)
    elif known:
        name = sample.pick(*known)
        node.attributes[name] = _value_of_type(sample, known[name].annotation)


def _rewire(sample, graph):
    node = sample.pick(*graph.nodes)
    names = ["", *graph.feeds, *graph.weights, *(x for n in graph.nodes for x in n.outputs)]
    side = sample.pick(node.inputs, node.inputs, node.inputs, node.outputs)
    place = sample.integer(0, len(side))
    side[place : place + 1] = sample.pick([sample.pick(*names)], [sample.pick(*names)], [])


def _change_operator(sample, graph):
    if sample.flag():
        graph.opset = sample.integer(1, operators.NEWEST_OPSET)
    else:
        sample.pick(*graph.nodes).operator = sample.pick(*operator_names())


_GRAPH_CHANGES = (
    *[_change_array, _change_attribute] * 4,
    *[_change_every_size, _change_every_type, _swap_fed_and_constant] * 2,
    *(_rewire, _change_operator),
)


def _fields(message):
    """Every field that this message, or one within it, could have."""
    for name, (_, kind) in schema.MESSAGES[message.DESCRIPTOR.name].items():
        yield message, name, kind
        if kind in schema.MESSAGES and message.HasField(name):
            yield from _fields(getattr(message, name))
        elif kind[1:] in schema.MESSAGES:
            for item in getattr(message, name):
                yield from _fields(item)


def _change_field(sample, model):
    message, name, kind = sample.pick(*_fields(model.graph))
    whole = odd_values.integer(sample)
    values = {
        "int32": sample.integer(-1, 17),
        "int64": whole,
        "uint64": whole % 2**64,
        "float": odd_values.real(sample),
        "bytes": sample.pick(b"", b"x0", b"y0", b"size", b"\xff\0\0\0"),
    }
    if sample.integer(0, 3) == 0:
        message.ClearField(name)
    elif kind in values:
        setattr(message, name, values[kind])
    elif kind[1:] in values:
        items = getattr(message, name)
        del items[sample.integer(0, len(items)) :]
        items.append(values[kind[1:]])
    elif kind.startswith("*"):
        items = getattr(message, name)
        items.extend(items[-1:]) if items else items.add()
    else:
        getattr(message, name).SetInParent()
    return f"{message.DESCRIPTOR.name}.{name}"


def _shown(value):
    if isinstance(value, np.ndarray) and odd_values.room(value.shape) <= 8:
        return f"{value.dtype}({value.tolist()})"
    return "a graph" if isinstance(value, Graph) else describe(value)


def _description(graph):
    arrays = {name: _shown(x) for name, x in graph.weights.items()}
    arrays |= {name: f"fed {_shown(x)}" for name, x in graph.feeds.items()}
    calls = []
    for node in graph.nodes:
        given = [arrays.get(name, repr(name)) for name in node.inputs]
        given += [f"{name}={_shown(value)}" for name, value in node.attributes.items()]
        calls.append(f"{node.operator}({', '.join(given)})")
    return f"{' '.join(calls)} in opset {graph.opset}"


def draw(sample):
    graph = copy.deepcopy(sample.pick(*sample.pick(*SEEDS)))
    level = sample.pick("graph", "graph", "graph", "graph", "fields", "bytes")
    for _ in range(sample.pick(1, 1, 2, 2, 3, 4) if level == "graph" else 0):
        sample.pick(*_GRAPH_CHANGES)(sample, graph)
    model, description = model_message(graph), _description(graph)
    for _ in range(sample.integer(1, 3) if level == "fields" else 0):
        description += f", with {_change_field(sample, model)} changed"
    data = model.SerializeToString()
    if level == "bytes":
        data, description = damaged(sample, data), f"{description}, with bytes changed"
    return Case(description, partial(check_file, sample, data, graph.feeds.values()))
