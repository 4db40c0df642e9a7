"""Each pass fires on the graphs that it is for, spares their near misses, and keeps results."""

import math
from typing import NamedTuple

import numpy as np
import pytest
from support.checks import assert_matches, relative
from support.graphs import run_graph
from support.sampling import noise

import armops
from armops import graph, passes, shapes
from armops._native import settings
from armops.graph import Activation
from armops.graph.tensor import in_order
from armops.passes import folding, integers, layout, patterns, resizing
from armops.plan import Workspaces, plan_graph
from armops.quantization import Quantization

X = noise(1, 8, 9, 10) * 2
PER_CHANNEL = graph.constant(np.abs(noise(8, 1, 1)) + 0.5)
BORDER = [(0, 0), (0, 0), (1, 2), (0, 1)]


def window(x, kernel, padding=0):
    return shapes.window(x.shape[2:], (kernel, kernel), 1, padding, 1, False)


def conv(x, kernel=3, padding=1, store=lambda weight: weight, bias=True):
    weight = store(graph.constant(noise(8, x.shape[1], kernel, kernel) / (3 * kernel)))
    offsets = graph.constant(noise(8)) if bias else None
    return graph.conv(x, weight, offsets, window(x, kernel, padding))


def apply(x, *activation):
    return graph.activate(x, Activation(*activation))


def rounded(x, scale=1 / 16, zero_point=3):
    """Through int8 and back. With scales that are powers of two, float32 is exact as well."""
    quantization = Quantization.of(np.int8, scale, zero_point)
    return graph.dequantize(graph.quantize(x, quantization), quantization)


def integer_conv(x, bias=False):
    return conv(rounded(x), store=lambda weight: rounded(weight, 1 / 128, 0), bias=bias)


def hardswish(x, offset=3):
    return graph.divide(graph.multiply(x, apply(graph.add(x, offset), "clamp", 0, 6)), 6)


def gelu(x, half=0.5):
    gate = graph.add(apply(graph.divide(x, math.sqrt(2)), "erf"), 1)
    return graph.multiply(graph.multiply(x, gate), half)


def last(x):
    return graph.move_axis(x, 1, 3)


def first(x):
    return graph.move_axis(x, 3, 1)


def cube(x):
    return graph.sliced(x, {2: slice(8), 3: slice(8)})


def enlarged(x, linear=True, times=2, axes=(2, 3)):
    wide = graph.concat([x, apply(x, "tanh")], 1)
    sizes = {axis: wide.shape[axis] for axis in axes}
    positions = {a: np.arange(int(n * times)) / times for a, n in sizes.items()}
    return graph.resample(wide, positions, linear)


def also(x, function):
    return [function(x), x]


class Cases(NamedTuple):
    fires: dict
    spares: dict


CASES = {
    layout.sink_transposes: Cases(
        {
            "activation": lambda x: first(apply(last(conv(x)), "tanh")),
            "bias": lambda x: first(graph.add(last(conv(x)), graph.constant(noise(8)))),
            "residual": lambda x: first(graph.add(last(conv(x)), last(x))),
            "padding": lambda x: conv(first(graph.pad(last(x), BORDER[1:] + BORDER[:1]))),
            "concatenation": lambda x: first(graph.concat([last(x), last(conv(x))], 3)),
        },
        {
            "unlike transposes": lambda x: graph.add(
                last(y := cube(x)), graph.transpose(y, (0, 1, 3, 2))
            )
        },
    ),
    patterns.recognise: Cases(
        {
            "silu": lambda x: graph.multiply(apply(x, "sigmoid"), x),
            "hard-swish": hardswish,
            "hard-sigmoid gate": lambda x: graph.multiply(x, apply(x, "hardsigmoid", 1 / 6, 0.5)),
            "gelu": gelu,
            "bounds": lambda x: graph.binary("minimum", graph.binary("maximum", x, -1), 2),
            "clamps apart": lambda x: apply(apply(x, "clamp", -2, -1), "clamp", 1, 2),
            "whole average": lambda x: graph.average_pool(x, shapes.pool_window((9, 10), (9, 10))),
        },
        {
            "another's gate": lambda x: graph.multiply(x, apply(graph.add(x, 1), "sigmoid")),
            "another offset": lambda x: hardswish(x, 2),
            "another factor": lambda x: gelu(x, 0.6),
            "bound of NaN": lambda x: graph.binary("maximum", x, math.nan),
        },
    ),
    integers.integer_products: Cases(
        {
            "convolution": integer_conv,
            "float bias": lambda x: integer_conv(x, bias=True),
            "matmul": lambda x: graph.matmul(rounded(x), rounded(graph.constant(noise(10, 7)))),
        },
        {"float weights": lambda x: conv(rounded(x))},
    ),
    integers.integer_results: Cases(
        {
            "requantization": lambda x: rounded(apply(integer_conv(x), "clamp", 0, 6)),
            "table": lambda x: rounded(hardswish(rounded(x)), 0.037),
            "sum": lambda x: rounded(graph.add(rounded(x), rounded(x, 1 / 4)), 1 / 8),
            "max pool": lambda x: rounded(graph.max_pool(rounded(x), window(x, 2))),
            "average pool": lambda x: rounded(graph.average_pool(rounded(x), window(x, 2))),
            "arg max": lambda x: graph.arg_max(rounded(x, 1), 1, np.int64),
            "padding": lambda x: rounded(graph.pad(rounded(x), BORDER, fill=1.5)),
        },
        {"float input": lambda x: rounded(apply(x, "tanh"))},
    ),
    folding.fold_into_weights: Cases(
        {
            "batch norm": lambda x: graph.add(graph.multiply(conv(x), PER_CHANNEL), PER_CHANNEL),
            "division": lambda x: graph.divide(conv(x), PER_CHANNEL),
            "dense bias": lambda x: graph.subtract(
                graph.matmul(x, graph.constant(noise(10, 7))), 2
            ),
            "input scale": lambda x: conv(graph.divide(x, 3)),
            "input shift": lambda x: conv(graph.subtract(x, 2), kernel=1, padding=0),
            "padding": lambda x: conv(graph.pad(x, BORDER)),
        },
        {
            "shift before padding": lambda x: conv(graph.subtract(x, 2)),
            "padding of ones": lambda x: conv(graph.pad(x, BORDER, fill=1)),
            "padded max pool": lambda x: graph.max_pool(p := graph.pad(x, BORDER), window(p, 2)),
            "scale by row": lambda x: graph.multiply(conv(x, 2, 0), graph.constant(noise(8, 1))),
            "constant first": lambda x: graph.subtract(PER_CHANNEL, conv(x)),
            "infinite scale": lambda x: graph.multiply(conv(x), math.inf),
            "read twice": lambda x: also(conv(x), lambda y: graph.multiply(y, 2)),
        },
    ),
    resizing.convolve_before_enlarging: Cases(
        {
            "bilinear": lambda x: apply(conv(enlarged(x), 1, 0), "clamp", 0, 6),
            "nearest": lambda x: conv(enlarged(x, linear=False, times=3), 1, 0),
        },
        {
            "3x3": lambda x: conv(enlarged(x)),
            "padded": lambda x: conv(enlarged(x), 1, 1),
            "shrunk": lambda x: conv(enlarged(x, times=0.5), 1, 0),
            "channels resized": lambda x: conv(enlarged(x, axes=(1, 2)), 1, 0),
            "read twice": lambda x: also(enlarged(x), lambda y: conv(y, 1, 0)),
        },
    ),
    folding.fuse_epilogue: Cases(
        {
            "activation": lambda x: apply(conv(x), "silu"),
            "residual": lambda x: apply(graph.add(x, conv(x)), "clamp", 0, 6),
            "after a sum": lambda x: apply(graph.add(x, PER_CHANNEL), "tanh"),
        },
        {
            "broadcast residual": lambda x: graph.add(conv(x), graph.reduce("mean", x, [2, 3])),
            "read twice": lambda x: also(conv(x), lambda y: apply(y, "tanh")),
        },
    ),
    layout.choose_order: Cases(
        {
            "between convolutions": lambda x: conv(graph.max_pool(conv(x), window(x, 2))),
            "transposes": lambda x: graph.softmax(last(conv(x)), 3),
        },
        {"elementwise": lambda x: apply(x, "tanh")},
    ),
}
PASSES = passes.PASSES


def outcome(build, rules, monkeypatch):
    """A description of the graph after `rules`, and its results."""
    monkeypatch.setattr(passes, "PASSES", rules)

    def built():
        result = build(x := graph.placeholder(X.shape, X.dtype))
        return [x], result if isinstance(result, list) else [result]

    tensors = in_order(passes.optimize(built()[1]), lambda tensor: not tensor.is_constant)
    results = plan_graph(*built(), settings.backend).run([X], Workspaces())
    return [(type(x.op), x.dtype, x.order) for x in tensors], tuple(results)


def each(kind):
    return [
        pytest.param(rule, build, id=f"{rule.__name__}: {name}")
        for rule, cases in CASES.items()
        for name, build in getattr(cases, kind).items()
    ]


def test_every_pass_has_cases():
    assert set(CASES) == set(PASSES)


@pytest.mark.parametrize(("rule", "build"), each("fires"))
def test_a_pass_fires_and_keeps_the_results(rule, build, monkeypatch, backend):
    others = tuple(other for other in PASSES if other is not rule)
    after, results = outcome(build, PASSES, monkeypatch)
    before, expected = outcome(build, others, monkeypatch)
    assert after != before
    assert_matches(results, expected, relative(expected[0], 1e-5))


@pytest.mark.parametrize(("rule", "build"), each("spares"))
def test_a_pass_spares_a_near_miss(rule, build, monkeypatch):
    others = tuple(other for other in PASSES if other is not rule)
    after, results = outcome(build, PASSES, monkeypatch)
    before, expected = outcome(build, others, monkeypatch)
    assert after == before
    assert_matches(results, expected)


@pytest.mark.parametrize(("rule", "build"), each("fires"))
def test_a_pass_takes_an_empty_batch(rule, build):
    assert_matches(run_graph(build, X[:0])[0], run_graph(build, X)[0][:0])


def test_constants_fold_once():
    calls = []

    def square(value):
        calls.append(value)
        return value * value

    x = graph.placeholder(X.shape, X.dtype)
    squares = graph.host("square", square, [graph.add(PER_CHANNEL, 1)], (8, 1, 1), X.dtype)
    plan = plan_graph([x], [graph.multiply(x, squares)], settings.backend)
    for _ in range(2):
        assert_matches(plan.run([X], Workspaces())[0], X * (PER_CHANNEL.value + 1) ** 2)
    assert (len(plan.steps), len(calls)) == (1, 1)


def test_dead_nodes_do_not_run():
    def function(x):
        armops.conv2d(x, noise(8, 8, 3, 3))
        return armops.relu(x)

    model = armops.trace(function, X)
    assert len(model.profile({"x": X})) == 1
    assert_matches(model(X), np.maximum(X, 0))
