"""TFLite files, changed at three levels: the graph, the fields of its tables, and its bytes."""

import copy
from functools import cache, partial

import numpy as np
import tflite
from hardening import odd_values
from hardening.fuzzing import Case, attempt
from hardening.model_checks import check_file, damaged
from hardening.tflite_seeds import SEEDS
from support.tflite_writer import Table, Tensor, ints, model_table, serialize

from armops import ModelError
from armops.compat.tflite import Interpreter
from armops.formats.tflite import operator_names


def _tensors(graph):
    operands = [x for operator in graph.operators for x in (*operator.inputs, *operator.outputs)]
    return list(dict.fromkeys(x for x in (*graph.inputs, *operands, *graph.outputs) if x))


def _hold(tensor, array):
    if max(array.shape, default=0) < 2**31:  # the schema's sizes are int32
        tensor.shape, tensor.dtype, tensor.data = array.shape, array.dtype, array


def _change_array(sample, graph):
    tensor = sample.pick(
        *[x for x in _tensors(graph) if x.data is not None] or [Tensor(data=ints())]
    )
    x = tensor.data
    reshaped = odd_values.refilled(x, odd_values.shape(sample, x.shape))
    _hold(tensor, sample.pick(reshaped, odd_values.with_item(sample, x)))


def _change_every_size(sample, graph):
    resized = odd_values.resizer(sample)
    for tensor in _tensors(graph):
        if tensor.data is not None:
            _hold(tensor, resized(tensor.data))
        if np.ndim(tensor.scale):
            tensor.scale = resized(tensor.scale)


def _change_types(sample, graph):
    chosen, new = sample.pick(*_tensors(graph)), sample.pick(*odd_values.DTYPES, np.dtype("c8"))
    alike = [x for x in _tensors(graph) if str(x.dtype) == str(chosen.dtype)]
    for tensor in sample.pick([chosen], alike):
        tensor.dtype = new
        if tensor.data is not None:
            _hold(tensor, odd_values.cast(tensor.data.real, new))


def _change_quantization(sample, graph):
    tensor = sample.pick(*[x for x in _tensors(graph) if x.scale is not None] or _tensors(graph))
    axis = sample.integer(-1, len(tensor.shape))
    count = tensor.shape[axis] % 1000 if axis < len(tensor.shape) > 0 else 2
    tensor.scale, tensor.zero_point, tensor.axis = sample.pick(
        (sample.pick(None, odd_values.real(sample)), tensor.zero_point, tensor.axis),
        (tensor.scale, odd_values.integer(sample), tensor.axis),
        (sample.rng.uniform(0.01, 0.05, count), sample.rng.integers(0, 9, count + 1), axis),
    )


def _swap_fed_and_constant(sample, graph):
    tensor = sample.pick(*_tensors(graph))
    if tensor in graph.inputs:
        graph.inputs.remove(tensor)
    elif tensor.data is not None:
        graph.inputs.append(tensor)


@cache
def _field_names(kind):
    adders = [name for name in dir(tflite) if name.startswith(f"{kind}Add")]
    words = [
        "".join(f"_{c}" if c.isupper() else c for c in name[len(kind) + 3 :]) for name in adders
    ]
    return [word[1:].lower() for word in words]


def _change_field(sample, table):
    """Leaves the table as it was if the schema cannot hold the new value."""
    name = sample.pick(*table.fields, *_field_names(table.kind), "nothing")
    old = table.fields.get(name)
    if isinstance(old, np.ndarray):
        new = sample.pick(odd_values.with_item(sample, old), old[1:], np.tile(old, 2))
    elif isinstance(old, list):
        new = sample.pick(old[1:], old + old[-1:], old[::-1])
    elif isinstance(old, Table | str):
        new = None
    else:
        new = sample.pick(odd_values.integer(sample), sample.integer(0, 4), odd_values.real(sample))
    try:
        serialize(Table(table.kind, **{name: new}))
    except Exception:  # the builder has no one kind for this
        return "nothing"
    table.fields[name] = new
    return f"{table.kind}.{name}"


def _change_options(sample, graph):
    operator = sample.pick(*graph.operators)
    if isinstance(operator.options, Table):
        _change_field(sample, operator.options)
    elif operator.options:
        operator.options = damaged(sample, operator.options)


def _rewire(sample, graph):
    operator = sample.pick(*graph.operators)
    side = sample.pick(operator.inputs, operator.inputs, operator.outputs, graph.outputs)
    place, tensor = sample.integer(0, len(side)), sample.pick(None, *_tensors(graph))
    side[place : place + 1] = sample.pick([tensor], [tensor], [])


def _change_operator(sample, graph):
    sample.pick(*graph.operators).name = sample.pick(*operator_names())


_GRAPH_CHANGES = (
    *[_change_array] * 5,
    *[_change_options] * 3,
    *[_change_every_size, _change_types, _change_quantization, _swap_fed_and_constant] * 2,
    *(_rewire, _change_operator),
)


def _tables(table):
    yield table
    for value in table.fields.values():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, Table):
                yield from _tables(item)


def _shown(x, graph):
    if x is None:
        return "None"
    is_short = x.data is not None and odd_values.room(x.data.shape) <= 8
    content = f"({x.data.tolist()})" if is_short else list(x.shape)
    scale = (
        "" if x.scale is None else f" by {x.scale if np.ndim(x.scale) == 0 else f'axis {x.axis}'}"
    )
    return f"{'fed ' * (x in graph.inputs)}{x.dtype}{content}{scale}"


def _description(graph):
    calls = []
    for operator in graph.operators:
        sides = operator.inputs, operator.outputs
        inputs, outputs = (", ".join(_shown(x, graph) for x in side) for side in sides)
        calls.append(
            f"{operator.name}({inputs}, {getattr(operator.options, 'fields', '')}) -> {outputs}"
        )
    return "; ".join(calls)


def examples_for(graph):
    return [np.ones(1) if x.data is None else x.data.real for x in graph.inputs]


def _interpret(data):
    interpreter = Interpreter(model_content=data, num_threads=1)
    shapes = [details["shape"].tolist() for details in interpreter.get_input_details()]
    if sum(map(odd_values.room, shapes)) < 50_000:
        interpreter.allocate_tensors()
        attempt(interpreter.invoke, ValueError)
    interpreter.get_output_details()
    interpreter.get_tensor_details()


def _check(sample, data, examples):
    """The Interpreter reads parts of a file that `load` has no use for."""
    attempt(partial(_interpret, data), ModelError)
    return check_file(sample, data, examples)


def draw(sample):
    graphs = copy.deepcopy(sample.pick(*sample.pick(*SEEDS)))
    level = sample.pick("graph", "graph", "graph", "graph", "fields", "bytes")
    for _ in range(sample.pick(1, 1, 2, 2, 3, 4) if level == "graph" else 0):
        sample.pick(*_GRAPH_CHANGES)(sample, sample.pick(*graphs))
    main = graphs[0]
    signatures = {"main": (0, {"x": main.inputs[0]}, {})} if main.inputs else None
    model = model_table(*graphs, signatures=signatures, metadata={"note": b"hi"})
    description = "; ".join(map(_description, graphs))
    for _ in range(sample.integer(1, 3) if level == "fields" else 0):
        description += f", with {_change_field(sample, sample.pick(*_tables(model)))} changed"
    data = serialize(model)
    if level == "bytes":
        data, description = damaged(sample, data), f"{description}, with bytes changed"
    return Case(description, partial(_check, sample, data, examples_for(main)))
