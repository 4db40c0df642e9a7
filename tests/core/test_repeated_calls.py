"""A call like the one before skips the checks, and still gives what a first call would."""

import numpy as np
import pytest

import armops
from armops import graph
from armops.graph.source import Instruction, Jump, Source

FLOAT, INT = np.dtype(np.float32), np.dtype(np.int64)
X = np.arange(6, dtype=FLOAT)


def model_of(instructions, **dtypes):
    inputs = [armops.TensorInfo(name, None, dtype) for name, dtype in dtypes.items()]
    return armops.Model(Source(inputs, [armops.TensorInfo("y", None, FLOAT)], {}, instructions, {}))


def step(function, inputs, output, **more):
    return Instruction("Step", output, function, tuple(inputs.split()), (output,), **more)


def as_rows(x, rows):
    return graph.reshape(x, (int(rows.value), x.size // int(rows.value)))


def branching(condition):
    """y is x as one row if the condition holds, and otherwise as one column."""
    return [
        condition,
        Jump(4, unless="c"),
        step(lambda x: graph.reshape(x, (1, 6)), "x", "y"),
        Jump(5),
        step(lambda x: graph.reshape(x, (6, 1)), "x", "y"),
    ]


@pytest.mark.parametrize("is_computed", [False, True])
def test_an_input_that_decides_a_shape_is_read_on_every_call(is_computed):
    same = step(lambda n: graph.host("Copy", np.copy, [n], (), INT) if is_computed else n, "n", "m")
    model, rows = model_of([same, step(as_rows, "x m", "y")], x=FLOAT, n=INT), np.array(0, INT)
    for rows[...] in (2, 2, 3, 3, 2):
        assert (
            model(X, rows).shape == model.run({"n": rows, "x": X})["y"].shape == (rows, 6 // rows)
        )


def test_a_branch_on_chance_is_decided_on_every_call():
    tosses = iter([True, True, False, True])

    def toss():
        coin = graph.host("Random", lambda: np.array(next(tosses)), [], (), np.dtype(bool))
        coin.is_constant = False
        return coin

    model = model_of(branching(step(toss, "", "c")), x=FLOAT)
    assert [model(X).shape[0] for _ in range(4)] == [1, 1, 6, 1]


def test_a_branch_on_the_data_is_decided_on_every_call():
    is_positive = step(lambda x: graph.constant(x.value[0] > 0), "x", "c", on_values=True)
    model = model_of(branching(is_positive), x=FLOAT)
    assert [model(X + shift).shape[0] for shift in (1, 1, -1, 1)] == [1, 1, 6, 1]


def test_later_inputs_are_still_converted_or_refused():
    model = armops.trace(lambda x: x + 1, X)
    for x in (X, X, X.astype(">f4"), X.astype(float), X.tolist(), X.repeat(2)[::2], X):
        assert (
            model(x).tolist()
            == model.run({"x": x})[model.outputs[0].name].tolist()
            == (X + 1).tolist()
        )
    for wrong in ((X.view(np.int32),), (np.ma.masked_less(X, 2),), (X, X), ()):
        with pytest.raises(TypeError):
            model(*wrong)
    with pytest.raises(ValueError, match="inputs are"):
        model.run({"x": X, "more": X})
