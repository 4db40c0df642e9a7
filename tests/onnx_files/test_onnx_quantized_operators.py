"""8-bit operators against ONNX Runtime."""

import numpy as np
import pytest
from onnx_builder import (
    assert_agrees,
    assert_same,
    check,
    floats,
    load,
    model,
    node,
    one_node,
    peer,
    run,
    stored,
)

pytestmark = pytest.mark.slow

F32 = np.float32


@pytest.fixture(params=[np.uint8, np.int8])
def dtype(request):
    return request.param


def grid(dtype, scale, offset=3):
    return F32(scale), dtype(offset + 128 * (dtype == np.uint8))


def weights(*shape, channels):
    """Of 7 bits, which ONNX Runtime multiplies exactly on every processor."""
    scales = np.linspace(0.01, 0.02, channels, dtype=F32)
    return stored(np.int8, *shape) // 2, scales, np.zeros(channels, np.int8)


def check_bytes(operator, *inputs, dtype, **options):
    check(operator, *inputs, dtypes=[dtype], steps=1, **options)


@pytest.mark.parametrize("group", [1, 2, 6])
def test_convolution(dtype, group):
    x, weight = stored(dtype, 1, 6, 9, 8), weights(6, 6 // group, 3, 3, channels=6)
    inputs = (
        x,
        *grid(dtype, 0.05),
        *weight,
        *grid(dtype, 0.3, -9),
        np.arange(6, dtype=np.int32) * 99,
    )
    check_bytes("QLinearConv", *inputs, dtype=dtype, group=group, pads=[1, 0, 1, 2], strides=[2, 1])


def test_weight_zero_points_for_each_channel():
    x, weight = np.full((1, 1, 2, 2), 130, np.uint8), np.full((2, 1, 2, 2), 100, np.uint8)
    inputs = x, F32(0.05), np.uint8(128), weight, F32([0.02] * 2), np.uint8([5, 90])
    (y,) = run(*one_node("QLinearConv", *inputs, F32(0.1), np.uint8(128), dtypes=[np.uint8]))
    assert y.ravel().tolist() == [136, 129]


def test_products(dtype):
    a, result = (stored(dtype, 5, 20), *grid(dtype, 0.05)), grid(dtype, 0.3, -9)
    check_bytes("QLinearMatMul", *a, *weights(20, 7, channels=7), *result, dtype=dtype)
    b, bias = weights(7, 20, channels=7), np.arange(7, dtype=np.int32) * 999
    check_bytes("com.microsoft.QGemm", *a, *b, bias, *result, dtype=dtype, transB=1, alpha=0.5)
    check("com.microsoft.QGemm", *a, *weights(20, 7, channels=7), bias)


@pytest.mark.parametrize("operator", ["QLinearAdd", "QLinearMul"])
def test_arithmetic(dtype, operator):
    a, b = (
        (stored(dtype, 2, 3, 9), *grid(dtype, 0.05)),
        (stored(dtype, 3, 1), *grid(dtype, 0.02, -7)),
    )
    check_bytes(f"com.microsoft.{operator}", *a, *b, *grid(dtype, 0.08), dtype=dtype)


@pytest.mark.parametrize(
    ("operator", "scale", "attributes"),
    [
        ("QLinearSigmoid", 1 / 200, {}),
        ("QLinearLeakyRelu", 0.04, {"alpha": 0.2}),
        ("QLinearGlobalAveragePool", 0.01, {"channels_last": 0}),
        ("QLinearGlobalAveragePool", 0.01, {"channels_last": 1}),
        ("QLinearAveragePool", 0.03, {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1]}),
        ("QLinearAveragePool", 0.03, {"kernel_shape": [2, 2], "channels_last": 1}),
    ],
)
def test_functions_of_one_input(dtype, operator, scale, attributes):
    inputs = stored(dtype, 2, 4, 5, 6), *grid(dtype, 0.05), *grid(dtype, scale, -20)
    check_bytes(f"com.microsoft.{operator}", *inputs, dtype=dtype, **attributes)


@pytest.mark.parametrize("rule", [11, 13])
def test_softmax(dtype, rule):
    inputs = stored(dtype, 2, 4, 5), *grid(dtype, 0.02), *grid(dtype, 1 / 256, -128)
    proto, feeds = one_node("com.microsoft.QLinearSoftmax", *inputs, dtypes=[dtype], axis=1)
    proto.graph.node[0].attribute.extend(node("", [], [], opset=rule).attribute)
    assert_agrees(proto, feeds, steps=1)


def test_mean():
    x = stored(np.int8, 2, 4, 5)
    inputs = x, F32(0.5), np.int8(3), F32(0.5), np.int8(3)
    mean = one_node(
        "com.microsoft.QLinearReduceMean", *inputs, dtypes=[np.int8], axes=[2], keepdims=0
    )
    assert_same(run(*mean), [np.rint(x.mean(2)).astype(np.int8)])


def test_concatenation_and_choice(dtype):
    a, b = (
        (stored(dtype, 2, 9), *grid(dtype, 0.05)),
        (stored(dtype, 2, 9, seed=1), *grid(dtype, 0.02)),
    )
    result = grid(dtype, 0.04, -7)
    check_bytes("com.microsoft.QLinearConcat", *result, *a, *b, dtype=dtype, axis=1, fed=3)
    check_bytes("com.microsoft.QLinearWhere", floats(2, 9) > 0, *a, *b, *result, dtype=dtype)


@pytest.mark.parametrize("fed", [1, 3, 4])
def test_integer_products_are_exact(dtype, fed):
    a, b = stored(dtype, 2, 5, 20), stored(dtype, 20, 7)
    a_zero, b_zero = dtype(101), stored(dtype, 7)
    (y,) = run(*one_node("MatMulInteger", a, b, a_zero, b_zero, fed=fed, dtypes=[np.int32]))
    np.testing.assert_array_equal(y, (a.astype(int) - int(a_zero)) @ (b.astype(int) - b_zero))


@pytest.mark.parametrize(
    ("operator", "x", "weight", "attributes"),
    [
        ("MatMulInteger", floats(2, 5, 20), stored(np.uint8, 20, 7), {}),
        ("ConvInteger", floats(1, 4, 6, 7), stored(np.uint8, 6, 2, 3, 3),
         {"group": 2, "pads": [1, 0, 2, 1]}),
    ],
)  # fmt: skip
def test_dynamic_quantization_follows_each_run_s_range(operator, x, weight, attributes):
    nodes = [
        node("DynamicQuantizeLinear", ["x"], ["q", "scale", "zero"]),
        node(operator, ["q", "w", "zero", "w_zero"], ["y"], **attributes),
    ]
    outputs = {"y": np.int32, "scale": F32}
    proto = model(nodes, {"x": x}, outputs, {"w": weight, "w_zero": np.uint8(117)})
    ours, theirs = load(proto), peer(proto)
    for shifted in (x, x + 1, x * 3 - 2, np.abs(x), x * 0):
        assert_same(ours(shifted), theirs.run(None, {"x": shifted}))


def test_fused_dynamic_products():
    b, scales, zeros = weights(20, 7, channels=7)
    check("com.microsoft.DynamicQuantizeMatMul", floats(2, 5, 20), b, scales, zeros, floats(7))
    inputs = stored(np.uint8, 5, 20), b, F32([0.1]), scales, np.uint8([99]), zeros
    check("com.microsoft.MatMulIntegerToFloat", *inputs)


def test_lstm_with_quantized_weights_equals_that_of_the_real_weights():
    x, w, r = floats(5, 2, 6), stored(np.int8, 1, 6, 16), stored(np.int8, 1, 4, 16)
    scales, zeros = np.linspace(0.002, 0.01, 16, dtype=F32)[None], np.zeros((1, 16), np.int8)
    inputs = x, w, r, *[None] * 5, scales, zeros, scales, zeros
    ours = run(*one_node("com.microsoft.DynamicQuantizeLSTM", *inputs, hidden_size=4))
    proto, feeds = one_node(
        "LSTM", x, *((q * scales).swapaxes(1, 2) for q in (w, r)), hidden_size=4
    )
    assert_same(ours, peer(proto).run(None, feeds))


def test_rows_of_a_quantized_table(dtype):
    nodes = [node("DequantizeLinear", ["w", "s", "z"], ["t"]), node("Gather", ["t", "x"], ["y"])]
    feeds, (scale, zero) = {"x": np.array([[4, -1, 0]])}, grid(dtype, 0.1)
    table = {"w": stored(dtype, 9, 5), "s": scale, "z": zero}
    assert_agrees(model(nodes, feeds, weights=table), feeds)


def test_a_scale_of_zero_gives_zeros():
    check("DequantizeLinear", stored(np.int8, 2, 3), F32([0.5, 0, 2]), np.int8([1, 2, 3]))
