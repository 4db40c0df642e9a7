"""Elementwise operators and reductions against LiteRT, one operator to a file."""

import numpy as np
import pytest
from litert_peer import (
    PRECISIONS,
    assert_agree,
    check,
    like,
    noise,
    ranged,
    run_armops,
    run_litert,
)
from support.tflite_writer import Graph, Operator, Tensor, holding, options, write

pytestmark = pytest.mark.slow  # many cases, of a translation that is the same on every CPU

FLOAT, SIGNED = ("float32",), ("float32", "int8")

precisions = pytest.mark.parametrize("dtype", PRECISIONS)


def fixed(dtype, scale, zero_point):
    """For operators whose output's quantization the specification fixes; as for uint8."""
    if dtype == "float32":
        return Tensor()
    return Tensor((), dtype, None, scale, zero_point + np.iinfo(dtype).min)


def each(table):
    return [(name, dtype, *rest) for name, (dtypes, *rest) in table.items() for dtype in dtypes]


# The types that LiteRT has a kernel for, and the lowest input.
UNARY = {
    "ABS": ((*SIGNED, "int32"), -3),
    "CEIL": (FLOAT, -3),
    "COS": (FLOAT, -3),
    "ELU": (SIGNED, -3),
    "EXP": (SIGNED, -3),
    "FLOOR": (FLOAT, -3),
    "HARD_SWISH": (PRECISIONS, -4),
    "LOG": (SIGNED, 0.1),
    "LOGICAL_NOT": (("bool",), -3),
    "NEG": (("float32", "int32"), -3),
    "RELU": (PRECISIONS, -3),
    "RELU6": (PRECISIONS, -3),
    "RELU_0_TO_1": (PRECISIONS, -3),
    "RELU_N1_TO_1": (PRECISIONS, -3),
    "ROUND": (FLOAT, -3),
    "RSQRT": (SIGNED, 0.1),
    "SIGN": (("float32", "int32"), -3),
    "SIN": (FLOAT, -3),
    "SQRT": (FLOAT, 0),
    "SQUARE": (FLOAT, -3),
    "ZEROS_LIKE": (("float32", "int32"), -3),
}


@pytest.mark.parametrize(("name", "dtype", "low"), each(UNARY))
def test_unary(name, dtype, low):
    check(name, [noise((3, 67), dtype, low, 7)], ranged(dtype, -3, 8), steps=1)


@precisions
def test_squashing(dtype):
    x = noise((3, 67), dtype, -7, 6)
    check("LOGISTIC", [x], fixed(dtype, 1 / 256, 0), steps=1)
    check("TANH", [x], fixed(dtype, 1 / 128, 128), steps=1)
    check("LEAKY_RELU", [x], ranged(dtype), options("LeakyRelu", alpha=0.3), steps=1)
    for approximate in (False, True):
        check("GELU", [x], ranged(dtype), options("Gelu", approximate=approximate), steps=1)


INTEGERS = ("float32", "int32")
BINARY = {
    "ADD": ((*PRECISIONS, "int32", "int64"),),
    "SUB": ((*PRECISIONS, "int32", "int64"),),
    "MUL": ((*PRECISIONS, "int32", "int64"),),
    "DIV": (INTEGERS,),
    "FLOOR_DIV": (INTEGERS,),
    "FLOOR_MOD": (INTEGERS,),
    "SQUARED_DIFFERENCE": ((*SIGNED, "int32"),),
    "PRELU": (PRECISIONS,),
}
SHAPES = [((2, 3, 4, 5), (2, 3, 4, 5)), ((2, 3, 4, 5), (5,)), ((2, 3, 4, 5), (3, 1, 1))]


@pytest.mark.parametrize(("name", "dtype"), each(BINARY))
@pytest.mark.parametrize("shapes", SHAPES)
@pytest.mark.parametrize("fed", [(0,), (0, 1)])
def test_binary(name, dtype, shapes, fed):
    a, b = noise(shapes[0], dtype, -9, 8), noise(shapes[1], dtype, 1.1, 4, seed=1)
    check(name, [a, b], ranged(dtype, -30, 33), fed=fed, steps=1)


@pytest.mark.parametrize("dtype", [*PRECISIONS, "int32"])
@pytest.mark.parametrize("name", ["Add", "Sub", "Mul"])
@pytest.mark.parametrize("activation", [1, 2, 3])
def test_fused_activations(dtype, name, activation):
    inputs = [noise((4, 1, 9), dtype), noise((5, 9), dtype, -4, 3)]
    table = options(name, fused_activation_function=activation)
    check(name.upper(), inputs, ranged(dtype, -8, 9), table, fed=(0, 1), steps=1)


@pytest.mark.parametrize("name", ["DIV", "FLOOR_DIV", "FLOOR_MOD"])
def test_integer_division_with_every_sign(name):
    check(name, [[7, -7, 7, -7, 6], [2, 2, -2, -2, -3]], Tensor((), "int32"), fed=(0, 1))


@pytest.mark.parametrize("dtype", [*PRECISIONS, "int32"])
@pytest.mark.parametrize("name", ["MAXIMUM", "MINIMUM"])
def test_extremes(name, dtype):
    a = noise((3, 4, 5), dtype)
    check(name, [a, noise((4, 1), dtype)], like(a), fed=(0, 1))


@pytest.mark.parametrize("exponent", [2.0, 0.5, -1.0, 1.7, [1.0, 2.0, 3.0]])
def test_pow(exponent):
    check("POW", [noise((4, 3), low=0.1), exponent], Tensor())


def test_other_binary_operators():
    a, b = noise((4, 5), "int32", -99, 99), noise((4, 5), "int32", 0, 6)
    check("BITWISE_XOR", [a, b], like(a), fed=(0, 1))
    check("RIGHT_SHIFT", [a, b], like(a), fed=(0, 1))
    x, y, z = (noise((4, 5), seed=seed) for seed in range(3))
    check("ATAN2", [x, y], Tensor(), fed=(0, 1))
    check("ADD_N", [x, y, z], Tensor(), fed=(0, 1, 2))
    for name in ("LOGICAL_AND", "LOGICAL_OR"):
        check(name, [noise((4, 5), "bool"), noise((5,), "bool")], Tensor((), "bool"), fed=(0, 1))


@pytest.mark.parametrize("dtype", [*PRECISIONS, "int32"])
@pytest.mark.parametrize(
    "name", ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]
)
def test_comparisons(name, dtype):
    a, b = noise((6, 7), dtype), noise((7,), dtype)
    a.data[0] = b.data
    check(name, [a, b], Tensor((), "bool"), fed=(0, 1))


@precisions
@pytest.mark.parametrize(
    ("name", "shape"), [("SELECT", (3, 3)), ("SELECT", (3,)), ("SELECT_V2", (3,))]
)
def test_select(dtype, name, shape):
    a, b = noise((3, 3), dtype), noise((3, 3), dtype, seed=1)
    check(name, [np.resize([True, False], shape), a, b], like(a), fed=(0, 1, 2))


@pytest.mark.parametrize("source", ["float32", "uint8", "int32", "int64", "bool"])
@pytest.mark.parametrize("target", ["float32", "uint8", "int32", "int64", "bool"])
def test_cast(source, target):
    check("CAST", [noise((5, 7), source, 0, 200)], Tensor((), target))


@pytest.mark.parametrize("source", PRECISIONS)
@pytest.mark.parametrize("target", ["int8", "uint8"])
def test_quantize(source, target):
    check("QUANTIZE", [noise((9, 33), source)], ranged(target, -2, 6), steps=1)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "float16"])
def test_dequantize(dtype):
    check("DEQUANTIZE", [noise((9, 33), dtype)], Tensor())


def test_dequantize_with_a_scale_for_each_channel():
    x = holding(noise((2, 3, 4), "int8").data, scale=[0.1, 0.2, 0.3], zero_point=[1, 2, 3], axis=1)
    check("DEQUANTIZE", [x], Tensor())


def test_fake_quant():
    table = options("FakeQuant", min=-1.3, max=2.0, num_bits=5)
    check("FAKE_QUANT", [noise((9, 33))], Tensor(), table)


@pytest.mark.parametrize("axes", [[1, 2], [-1], [0, 3, 3], []])
@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize(
    ("name", "dtype"),
    each(
        {
            "MEAN": ((*PRECISIONS, "int32"),),
            "SUM": ((*PRECISIONS, "int32"),),
            "REDUCE_MAX": ((*PRECISIONS, "int32"),),
            "REDUCE_MIN": ((*PRECISIONS, "int32"),),
            "REDUCE_PROD": (INTEGERS,),
            "REDUCE_ANY": (("bool",),),
            "REDUCE_ALL": (("bool",),),
        }
    ),
)
def test_reductions(name, dtype, axes, keep):
    x = noise((2, 3, 4, 5), dtype)
    rescaled = {"MEAN": ranged(dtype, -3, 4), "SUM": ranged(dtype, -20, 40)}
    output = rescaled.get(name, like(x)) if axes else like(x)
    table = options("Reducer", keep_dims=keep)
    check(name, [x, holding(axes, np.int32)], output, table, steps=name in rescaled)


@precisions
@pytest.mark.parametrize(("axis", "index_type", "code"), [(-1, "int64", 4), (1, "int32", 2)])
def test_arg_max_and_min(dtype, axis, index_type, code):
    x = noise((3, 40, 21), dtype)
    check("ARG_MAX", [x, axis], Tensor((), index_type), options("ArgMax", output_type=code))
    check("ARG_MIN", [x, [axis]], Tensor((), index_type), options("ArgMin", output_type=code))


@precisions
def test_top_k(dtype):
    x = noise((3, 400), dtype)
    check("TOPK_V2", [x, 9], [like(x), Tensor((), "int32")])


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_cumsum(exclusive, reverse):
    table = options("Cumsum", exclusive=exclusive, reverse=reverse)
    check("CUMSUM", [noise((3, 4, 5)), 1], Tensor(), table)


@precisions
@pytest.mark.parametrize("beta", [1.0, 0.4])
def test_softmax(dtype, beta):
    table = options("Softmax", beta=beta)
    check("SOFTMAX", [noise((2, 3, 11), dtype)], fixed(dtype, 1 / 256, 0), table, steps=1)


@precisions
def test_normalizations(dtype):
    x = noise((2, 3, 2, 11), dtype)
    check("LOG_SOFTMAX", [x], fixed(dtype, 16 / 256, 255), steps=1)
    check("L2_NORMALIZATION", [x], fixed(dtype, 1 / 128, 128), options("L2Norm"), steps=1)


def test_local_response_normalization():
    table = options("LocalResponseNormalization", radius=2, bias=1.5, alpha=0.1, beta=0.75)
    # LiteRT's reference kernel leaves out the window's last channel; its usual one does not.
    check("LOCAL_RESPONSE_NORMALIZATION", [noise((2, 3, 4, 9))], Tensor(), table, kernels="AUTO")


@pytest.mark.parametrize("name", ["COMPLEX_ABS", "REAL", "IMAG", "CAST"])
@pytest.mark.parametrize(
    ("shape", "lengths"), [((5, 1, 25), [1, 32]), ((2, 5, 20), [4, 16]), ((3, 8), [4, 8])]
)
def test_spectra(name, shape, lengths):
    x, spectrum, y = noise(shape), Tensor((), "complex64"), Tensor()
    operators = [
        Operator("RFFT2D", [x, holding(lengths)], [spectrum]),
        Operator(name, [spectrum], [y]),
    ]
    data = write(Graph([x], [y, spectrum], operators))
    assert_agree(run_armops(data, [x.data]), run_litert(data, [x.data]))
