"""Control flow, recurrent layers and variables against LiteRT."""

import pickle

import numpy as np
import pytest
from litert_peer import assert_agree, interpreter, invoke, noise, one_operator, run_litert
from support.tflite_writer import Graph, Operator, Tensor, holding, options, write

import armops
from armops.compat.tflite import Interpreter

TANH, RELU = 4, 1


def assert_streams_agree(data, arrays):
    """State lasts from one call to the next."""
    ours, theirs = Interpreter(model_content=data), interpreter(data)
    for runtime in (ours, theirs):
        runtime.allocate_tensors()
    first = invoke(theirs, arrays)
    assert_agree(invoke(ours, arrays), first)
    for _ in range(2):
        later = invoke(theirs, arrays)
        assert_agree(invoke(ours, arrays), later)
    assert not np.allclose(first[0], later[0])
    ours.reset_all_variables()
    assert_agree(invoke(ours, arrays), first)


def lstm_inputs(shape, batch, coupled=False, peepholes=False, projected=False):
    seeds, cells, outputs = iter(range(99)), 5, 4 if projected else 5

    def weights(count, *shape):
        return [noise(shape, low=-0.6, high=0.6, seed=next(seeds)) for _ in range(count)]

    def gates(count, *shape):
        return [None] * coupled + weights(count - coupled, *shape)

    return [
        noise(shape),
        *gates(4, cells, shape[-1]),
        *gates(4, cells, outputs),
        *(gates(3, cells) if peepholes else [None] * 3),
        *gates(4, cells),
        *(weights(1, outputs, cells) + weights(1, outputs) if projected else [None] * 2),
        *(Tensor((batch, size), fields={"is_variable": True}) for size in (outputs, cells)),
        *[None] * 4,
    ]


@pytest.mark.parametrize(
    ("form", "settings"),
    [
        ({}, {}),
        ({}, {"time_major": True, "fused_activation_function": RELU}),
        ({"coupled": True, "peepholes": True}, {"cell_clip": 0.4}),
        ({"peepholes": True, "projected": True}, {"proj_clip": 0.5}),
    ],
)
def test_sequence_lstm(form, settings):
    inputs = lstm_inputs((2, 3, 6), 3 if settings.get("time_major") else 2, **form)
    table = options("UnidirectionalSequenceLSTM", **{"fused_activation_function": TANH, **settings})
    data, arrays = one_operator("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, Tensor(), table)
    assert_streams_agree(data, arrays)
    model = armops.load(data)
    for _ in range(2):  # a Model starts each run afresh
        assert_agree([model(*arrays)], run_litert(data, arrays))


def test_one_step_lstm():
    table = options("LSTM", fused_activation_function=TANH)
    assert_streams_agree(*one_operator("LSTM", lstm_inputs((2, 6), 2), Tensor(), table))


def test_lstm_with_layer_normalization_is_refused():
    inputs = lstm_inputs((2, 3, 6), 2)[:20] + [noise((5,), seed=seed) for seed in range(4)]
    data, _ = one_operator("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, Tensor())
    with pytest.raises(armops.ModelError, match="does not support: UNIDIRECTIONAL_SEQUENCE_LSTM"):
        armops.load(data)


def running_total():
    def handle():
        tensor = Tensor((), "resource")
        return tensor, Operator("VAR_HANDLE", [], [tensor], options("VarHandle", shared_name="sum"))

    (total, declare), (same, declare_again) = handle(), handle()
    x, before, after = noise((2, 3)), Tensor((2, 3)), Tensor((2, 3))
    operators = [
        Operator("CALL_ONCE", [], [], options("CallOnce", init_subgraph_index=1)),
        declare,
        Operator("READ_VARIABLE", [total], [before]),
        Operator("ADD", [before, x], [after], options("Add")),
        Operator("ASSIGN_VARIABLE", [total, after], []),
    ]
    start = Operator("ASSIGN_VARIABLE", [same, holding(np.ones((2, 3), np.float32))], [])
    return write(Graph([x], [after], operators), Graph([], [], [declare_again, start])), [x.data]


def test_the_interpreter_keeps_variables():
    assert_streams_agree(*running_total())


def test_a_model_takes_and_gives_its_variables():
    data, (x,) = running_total()
    model = armops.load(data)
    state = model.metadata["state"]
    for calls in (1, 2):
        results = model.run({model.inputs[0].name: x, **state})
        state = {name: results[name] for name in state}
        np.testing.assert_allclose(results[model.outputs[0].name], 1 + calls * x, atol=1e-6)


def applying(name):
    x, y = Tensor((4,)), Tensor((4,))
    return Graph([x], [y], [Operator(name, [x], [y])])


def test_if_follows_the_data():
    x, total, positive, y = Tensor((4,)), Tensor(), Tensor((), "bool"), Tensor((4,))
    branches = options("If", then_subgraph_index=1, else_subgraph_index=2)
    operators = [
        Operator("SUM", [x, holding([0])], [total], options("Reducer")),
        Operator("GREATER", [total, holding(0.0)], [positive]),
        Operator("IF", [positive, x], [y], branches),
    ]
    data = write(Graph([x], [y], operators), applying("SQUARE"), applying("NEG"))
    model = armops.load(data)
    for sign in (1, -1, 1):
        array = np.float32([1, 2, 3, -4]) * sign
        assert_agree([model(array)], run_litert(data, [array]))


def test_a_variable_assigned_before_a_branch_has_its_new_value_on_every_call():
    handle, flag = Tensor((), "resource"), Tensor((), "bool")
    x, before, after, y = (Tensor((4,)) for _ in range(4))
    branches = options("If", then_subgraph_index=1, else_subgraph_index=1)
    operators = [
        Operator("VAR_HANDLE", [], [handle], options("VarHandle", shared_name="sum")),
        Operator("READ_VARIABLE", [handle], [before]),
        Operator("ADD", [before, x], [after], options("Add")),
        Operator("ASSIGN_VARIABLE", [handle, after], []),
        Operator("IF", [flag, x], [y], branches),
    ]
    model = armops.load(write(Graph([flag, x], [y], operators), applying("NEG")))
    ones = np.ones(4, np.float32)
    for _ in range(2):
        _, total = model(np.array(True), ones, ones)
        assert total.tolist() == [2] * 4


def test_a_subgraph_that_calls_itself_is_refused():
    flag, y = Tensor((), "bool"), Tensor((), "bool")
    data = write(Graph([flag], [y], [Operator("IF", [flag, flag], [y], options("If"))]))
    with pytest.raises(armops.ModelError, match="nested subgraphs"):
        armops.load(data)


def counting_loop(limit, step=1):
    """x = tanh(x) while the count is below `limit`, which is an input if it has no data."""

    def carried():
        return [Tensor((), "int32"), Tensor((), "int32"), Tensor((4,))]

    again, tested, before, after, results = Tensor((), "bool"), *(carried() for _ in range(4))
    condition = Graph(tested, [again], [Operator("LESS", tested[:2], [again])])
    steps = [
        Operator("ADD", [before[0], holding(step)], after[:1], options("Add")),
        Operator("TANH", before[2:], after[2:]),
    ]
    body = Graph(before, [after[0], before[1], after[2]], steps)
    x = Tensor((4,))
    table = options("While", cond_subgraph_index=1, body_subgraph_index=2)
    loop = Operator("WHILE", [holding(0), limit, x], results, table)
    return write(
        Graph([x, limit][: 1 + (limit.data is None)], results[2:], [loop]), condition, body
    )


@pytest.mark.parametrize("repeats", [0, 5])
def test_while_is_unrolled(repeats):
    data, x = counting_loop(holding(repeats)), noise((4,)).data
    model = pickle.loads(pickle.dumps(armops.load(data)))
    assert_agree([model(x)], run_litert(data, [x]))


@pytest.mark.slow
def test_an_endless_loop_is_refused():
    with pytest.raises(armops.ModelError, match="may repeat at most"):
        armops.load(counting_loop(holding(1), step=0))


def test_an_input_may_say_how_often_to_loop():
    data, x = counting_loop(Tensor((), "int32")), noise((4,)).data
    model = armops.load(data)
    for repeats in np.int32([3, 1]):
        assert_agree([model(x, repeats)], run_litert(data, [x, np.asarray(repeats)]))


def test_a_result_has_its_declared_type_whatever_a_branch_gives():
    flag, x, y = Tensor((), "bool"), Tensor((4,)), Tensor((4,), "int16")
    branches = options("If", then_subgraph_index=1, else_subgraph_index=1)
    data = write(Graph([flag, x], [y], [Operator("IF", [flag, x], [y], branches)]), applying("NEG"))
    with pytest.raises(armops.ModelError, match="declared as int16, but the graph makes float32"):
        armops.load(data)(np.True_, noise((4,)).data)
