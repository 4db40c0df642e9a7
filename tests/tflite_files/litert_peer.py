"""Runs one file in armops and in LiteRT, and compares."""

import numpy as np
import pytest
from support.tflite_writer import Graph, Operator, Tensor, holding, write

import armops

PRECISIONS = ("float32", "int8", "uint8")


def interpreter(data, kernels="BUILTIN_REF", **more):
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    resolver = litert.OpResolverType[kernels]
    return litert.Interpreter(model_content=data, experimental_op_resolver_type=resolver, **more)


def invoke(peer, arrays):
    """Works with any object that has LiteRT's interface."""
    for details, array in zip(peer.get_input_details(), arrays, strict=True):
        peer.set_tensor(details["index"], array)
    peer.invoke()
    return [peer.get_tensor(details["index"]) for details in peer.get_output_details()]


def run_litert(data, arrays, kernels="BUILTIN_REF"):
    peer = interpreter(data, kernels)
    for details, array in zip(peer.get_input_details(), arrays, strict=True):
        if tuple(details["shape"]) != array.shape:  # on ARM, resizing a scalar crashes LiteRT
            peer.resize_tensor_input(details["index"], array.shape)
    peer.allocate_tensors()
    return invoke(peer, arrays)


def run_armops(data, arrays):
    model = armops.load(data)
    feeds = {info.name: array for info, array in zip(model.inputs, arrays, strict=True)}
    return list(model.run(feeds).values())


def assert_agree(ours, theirs, steps=0, tolerance=1e-5):
    """`steps` is how far 8-bit results may be apart."""
    for got, expected in zip(ours, theirs, strict=True):
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
        if expected.dtype.kind in "fc":
            largest = np.abs(expected[np.isfinite(expected)]).max(initial=1)
            np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * largest)
        elif expected.dtype in (np.int8, np.uint8):
            np.testing.assert_allclose(got.astype(int), expected, rtol=0, atol=steps)
        else:
            np.testing.assert_array_equal(got, expected)


def ranged(dtype, low=-4.0, high=4.0, shape=()):
    """A tensor without data that can hold `low` to `high`."""
    if dtype not in ("int8", "uint8"):
        return Tensor(shape, dtype)
    scale = (high - min(low, 0)) / 255
    return Tensor(shape, dtype, None, scale, round(-min(low, 0) / scale) + np.iinfo(dtype).min)


def noise(shape, dtype="float32", low=-3.0, high=5.0, seed=0):
    tensor = ranged(dtype, low, high, shape)
    real = np.random.default_rng([seed, *shape]).uniform(low, high, shape)
    if tensor.scale:
        limits = np.iinfo(dtype)
        real = np.clip(np.rint(real / tensor.scale) + tensor.zero_point, limits.min, limits.max)
    tensor.data = np.asarray(real > (low + high) / 2 if dtype == "bool" else real).astype(dtype)
    return tensor


def like(x, shape=()):
    return Tensor(shape, x.dtype, None, x.scale, x.zero_point)


def one_operator(name, inputs, outputs, options=None, fed=(0,)):
    """The file, and its inputs' arrays. Operands that `fed` does not list are constants."""
    operands = [x if x is None or isinstance(x, Tensor) else holding(x) for x in inputs]
    results = outputs if isinstance(outputs, list) else [outputs]
    given = [operands[position] for position in fed]
    graph = Graph(given, results, [Operator(name, operands, results, options)])
    return write(graph), [x.data for x in given]


def check(name, inputs, outputs, options=None, fed=(0,), steps=0, kernels="BUILTIN_REF"):
    data, arrays = one_operator(name, inputs, outputs, options, fed)
    theirs = run_litert(data, arrays, kernels)
    assert_agree(run_armops(data, arrays), theirs, steps)
    return theirs
