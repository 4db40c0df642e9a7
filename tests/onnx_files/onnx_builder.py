"""Small ONNX models for tests, and ONNX Runtime's answers to them."""

import numpy as np
import pytest

import armops

onnx = pytest.importorskip("onnx")
helper = onnx.helper
node = helper.make_node


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def stored(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng([seed, *shape]).integers(
        limits.min, limits.max, shape, dtype, True
    )


def ints(*values):
    return np.array(values, np.int64)


def declare(name, dtype=np.float32, shape=None):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
    )


def graph(nodes, feeds=None, outputs=None, weights=None):
    """`feeds` are example arrays; `outputs` maps names to dtypes, by default {"y": float32}."""
    inputs = [declare(name, x.dtype, x.shape) for name, x in (feeds or {}).items()]
    results = [declare(name, dtype) for name, dtype in (outputs or {"y": np.float32}).items()]
    tensors = [
        onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in (weights or {}).items()
    ]
    return helper.make_graph(nodes, "test", inputs, results, tensors)


def model(nodes, feeds=None, outputs=None, weights=None, opset=17, functions=()):
    opsets = [
        helper.make_opsetid(*pair) for pair in (("", opset), ("com.microsoft", 1), ("local", 1))
    ]
    body = graph(nodes, feeds, outputs, weights)
    return helper.make_model(body, opset_imports=opsets, functions=functions, ir_version=10)


def one_node(operator, *inputs, opset=17, fed=1, dtypes=(np.float32,), **attributes):
    """A model and its feeds: the first `fed` inputs are fed, and the rest are weights or None."""
    domain, _, name = operator.rpartition(".")
    names = ["" if x is None else f"x{index}" for index, x in enumerate(inputs)]
    given = [(n, np.asarray(x)) for n, x in zip(names, inputs, strict=True) if n]
    outputs = {f"y{index}": dtype for index, dtype in enumerate(dtypes)}
    only = node(name, names, list(outputs), domain=domain, **attributes)
    return model([only], dict(given[:fed]), outputs, dict(given[fed:]), opset), dict(given[:fed])


def load(proto):
    return armops.load(proto.SerializeToString())


def run(proto, feeds):
    return list(load(proto).run(feeds).values())


def peer(proto, optimize=False):
    onnxruntime = pytest.importorskip("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    # Its 8-bit products saturate in 16 bits on x86 without VNNI, unless it rewrites the weights.
    options.add_session_config_entry("session.x64quantprecision", "1")
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(proto.SerializeToString(), options)


def exact_peer(proto):
    """Unoptimized, it runs QDQ in floats. QOperator needs the rewrite, which is an optimization."""
    return peer(proto, optimize=any(node.op_type == "QLinearConv" for node in proto.graph.node))


def assert_same(actual, expected, steps=0):
    """Floats within 1e-4 of the largest (or of 1), and integers within `steps`."""
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        largest = np.abs(theirs[np.isfinite(theirs)].astype(float)).max(initial=1)
        tolerance = 1e-4 * largest if theirs.dtype.kind == "f" else steps
        np.testing.assert_allclose(ours.astype(float), theirs.astype(float), 0, tolerance)


def assert_agrees(proto, feeds, steps=0):
    assert_same(run(proto, feeds), peer(proto).run(None, feeds), steps)


def check(operator, *inputs, steps=0, **options):
    assert_agrees(*one_node(operator, *inputs, **options), steps)
