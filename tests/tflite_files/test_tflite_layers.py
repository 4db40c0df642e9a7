"""Convolutions, products, pools and resizing against LiteRT, one operator to a file."""

import struct

import numpy as np
import pytest
from litert_peer import (
    PRECISIONS,
    assert_agree,
    check,
    like,
    noise,
    one_operator,
    ranged,
    run_armops,
    run_litert,
)
from support.tflite_writer import Graph, Operator, Table, Tensor, holding, ints, options, write

SAME, VALID = 0, 1
NONE, RELU, RELU_N1_TO_1, RELU6 = range(4)

precisions = pytest.mark.parametrize("dtype", PRECISIONS)
paddings = pytest.mark.parametrize("padding", [SAME, VALID])


def weights_and_bias(x, shape, axis=0):
    """As the converter writes them: int8 has a scale for each channel, and uint8 a zero point."""
    generator = np.random.default_rng(1)
    channels = shape[axis]
    if x.dtype == "float32":
        return noise(shape, low=-0.5, high=0.5), noise((channels,))
    if x.dtype == "uint8":
        weight = noise(shape, "uint8", -0.4, 0.5)
    else:
        scales = generator.uniform(0.002, 0.004, channels)
        weight = holding(generator.integers(-127, 128, shape, np.int8), scale=scales, axis=axis)
    scale = np.float32(x.scale) * np.float32(weight.scale)
    return weight, holding(generator.integers(-9000, 9000, channels, np.int32), scale=scale)


WALKS = [
    {"stride_h": 1, "stride_w": 1},
    {"stride_h": 2, "stride_w": 3, "fused_activation_function": RELU6},
    {"stride_h": 1, "stride_w": 1, "dilation_h_factor": 2, "dilation_w_factor": 3},
    {"stride_h": 2, "stride_w": 2, "fused_activation_function": RELU_N1_TO_1},
]


@precisions
@paddings
@pytest.mark.parametrize("walk", WALKS)
def test_conv_2d(dtype, padding, walk):
    x = noise((2, 10, 9, 5), dtype)
    inputs = [x, *weights_and_bias(x, (7, 3, 2, 5))]
    table = options("Conv2D", padding=padding, **walk)
    check("CONV_2D", inputs, ranged(dtype, -12, 14), table, steps=1)


@precisions
def test_grouped_conv_2d(dtype):
    x = noise((1, 6, 6, 6), dtype)
    inputs = [x, *weights_and_bias(x, (9, 3, 3, 2))]
    check("CONV_2D", inputs, ranged(dtype, -9, 9), options("Conv2D", **WALKS[0]), steps=1)


@precisions
@paddings
@pytest.mark.parametrize("walk", WALKS)
@pytest.mark.parametrize(("channels", "multiplier"), [(5, 1), (3, 2), (1, 8)])
def test_depthwise_conv_2d(dtype, padding, walk, channels, multiplier):
    x = noise((2, 10, 9, channels), dtype)
    inputs = [x, *weights_and_bias(x, (1, 3, 3, channels * multiplier), axis=3)]
    table = options("DepthwiseConv2D", padding=padding, depth_multiplier=multiplier, **walk)
    check("DEPTHWISE_CONV_2D", inputs, ranged(dtype, -8, 9), table, steps=1)


def test_weights_may_be_inputs():
    x = noise((1, 6, 6, 4))
    inputs = [x, *weights_and_bias(x, (3, 3, 3, 4))]
    check("CONV_2D", inputs, Tensor(), options("Conv2D", **WALKS[1]), fed=(0, 1, 2))


def test_a_channel_of_zeros_may_have_the_scale_zero():
    x = noise((1, 4, 4, 3), "int8")
    weight, bias = weights_and_bias(x, (4, 1, 1, 3))
    weight.data[2] = weight.scale[2] = bias.scale[2] = 0
    check("CONV_2D", [x, weight, bias], ranged("int8"), options("Conv2D", **WALKS[0]), steps=1)


@precisions
@paddings
@pytest.mark.parametrize(
    ("kernel", "stride", "sizes"),
    [
        ((3, 6), (2, 2), (8, 10)),  # each axis has padding of its own
        ((3, 3), (2, 2), (7, 9)),
        ((2, 2), (2, 2), (8, 6)),
        ((4, 3), (1, 3), (6, 11)),
        ((1, 1), (2, 3), (6, 7)),  # the kernel is shorter than the stride
    ],
)
def test_transpose_conv(dtype, padding, kernel, stride, sizes):
    spans = sizes if padding == SAME else np.subtract(sizes, kernel) + 1
    x = noise((2, *(-(-int(n) // s) for n, s in zip(spans, stride, strict=True)), 4), dtype)
    weight, bias = weights_and_bias(x, (3, *kernel, 4))
    table = options("TransposeConv", padding=padding, stride_h=stride[0], stride_w=stride[1])
    inputs = [[2, *sizes, 3], weight, x, bias]
    check("TRANSPOSE_CONV", inputs, ranged(dtype, -9, 9), table, fed=(2,), steps=1)


def test_transpose_conv_has_an_activation_and_needs_no_bias():
    table = options("TransposeConv", stride_h=2, stride_w=2, fused_activation_function=RELU)
    inputs = [[1, 6, 6, 3], noise((3, 3, 3, 2)), noise((1, 3, 3, 2))]
    check("TRANSPOSE_CONV", inputs, Tensor(), table, fed=(2,))


@pytest.mark.parametrize(
    ("kernel", "expected"), [([1, 10, 100], [1, 10, 102, 20, 203, 30]), ([1], [1, 0, 2, 0, 3, 0])]
)
def test_transpose_conv_crops_or_extends_the_end(kernel, expected):
    weight, x = (np.float32(values).reshape(1, 1, -1, 1) for values in (kernel, [1, 2, 3]))
    table = options("TransposeConv", padding=SAME, stride_h=1, stride_w=2)
    case = one_operator("TRANSPOSE_CONV", [[1, 1, 6, 1], weight, x], Tensor(), table, fed=(2,))
    assert run_armops(*case)[0].ravel().tolist() == expected


@pytest.mark.parametrize(("padding", "kernel", "side"), [(1, 2, 8), (1, 4, 8), (2, 3, 9)])
def test_mediapipe_transposed_convolution(padding, kernel, side):
    inputs = [noise((1, 4, 4, 5)), noise((3, kernel, kernel, 5)), noise((3,))]
    custom = struct.pack("<3i", padding, 2, 2)
    check("Convolution2DTransposeBias", inputs, Tensor((1, side, side, 3)), custom, kernels="AUTO")


@paddings
def test_conv_3d_and_its_transpose(padding):
    walk = {"stride_d": 2, "stride_h": 1, "stride_w": 3, "dilation_h_factor": 2}
    table = options("Conv3D", padding=padding, fused_activation_function=RELU, **walk)
    x, weight = noise((1, 5, 7, 8, 3)), noise((2, 3, 3, 3, 4), low=-1, high=1)
    (y,) = check("CONV_3D", [x, weight, noise((4,))], Tensor(), table)
    inputs = [list(x.shape), weight, noise(y.shape), noise((3,))]
    check("CONV_3D_TRANSPOSE", inputs, Tensor(), table, fed=(2,))


@precisions
@pytest.mark.parametrize(
    ("shape", "keep"), [((1, 12), False), ((2, 3, 12), True), ((3, 2, 2, 3), False)]
)
@pytest.mark.parametrize("biased", [False, True])
def test_fully_connected(dtype, shape, keep, biased):
    x = noise(shape, dtype)
    weight, bias = weights_and_bias(x, (7, 12))
    table = options("FullyConnected", keep_num_dims=keep, fused_activation_function=RELU)
    inputs = [x, weight, bias if biased else None]
    check("FULLY_CONNECTED", inputs, ranged(dtype, -2, 9), table, steps=1)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize("adj_x", [False, True])
@pytest.mark.parametrize("adj_y", [False, True])
@pytest.mark.parametrize("fed", [(0,), (0, 1)])
def test_batch_matmul(dtype, adj_x, adj_y, fed):
    a = noise((2, 1, 5, 4) if adj_x else (2, 1, 4, 5), dtype)
    b = noise((3, 6, 5) if adj_y else (3, 5, 6), dtype, -1, 1)
    table = options("BatchMatMul", adj_x=adj_x, adj_y=adj_y)
    check("BATCH_MATMUL", [a, b], ranged(dtype, -9, 9), table, fed, steps=1)


def _dense_layer(weight):
    inputs = [noise((2, weight.shape[1])), weight, None]
    return one_operator("FULLY_CONNECTED", inputs, Tensor(), options("FullyConnected"))


@pytest.mark.parametrize("stored_as", ["int8", "uint8", "int4"])
def test_dynamic_range_weights_act_as_their_real_values(stored_as):
    steps = np.random.default_rng(0).integers(-7, 8, (5, 6), np.int8)
    packed = steps.ravel()[::2] & 15 | steps.ravel()[1::2] << 4
    weight = Tensor(steps.shape, stored_as, packed if stored_as == "int4" else steps, scale=0.25)
    expected = run_litert(*_dense_layer(holding(np.float32(steps / 4))))
    assert_agree(run_armops(*_dense_layer(weight)), expected)
    # LiteRT also quantizes the input, which costs it accuracy; this confirms the storage.
    assert_agree(run_litert(*_dense_layer(weight)), expected, tolerance=0.02)


@pytest.mark.parametrize("block", [(1, 1), (1, 4), (2, 2)])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_sparse_weights(block, dtype):
    generator = np.random.default_rng(0)
    present = generator.random((4 // block[0], 8 // block[1])) < 0.5
    values = generator.normal(size=(present.sum(), *block)).astype(dtype)
    listed = Table(
        "DimensionMetadata",
        format=1,
        array_segments_type=1,
        array_segments=Table("Int32Vector", values=ints(0, *present.sum(1).cumsum())),
        array_indices_type=3,
        array_indices=Table("Uint8Vector", values=present.nonzero()[1].astype(np.uint8)),
    )
    blocked = [axis for axis in (0, 1) if block[axis] > 1]
    sizes = [len(present), *(block[axis] for axis in blocked)]
    rows, *inner = (Table("DimensionMetadata", dense_size=size) for size in sizes)
    sparsity = Table(
        "SparsityParameters",
        traversal_order=ints(*range(2 + len(blocked))),
        block_map=ints(*blocked),
        dim_metadata=[rows, listed, *inner],
    )
    sparse = Tensor((4, 8), dtype, values, fields={"sparsity": sparsity})
    x, dense, wide, y = noise((4, 8)), Tensor((4, 8), dtype), Tensor((4, 8)), Tensor()
    operators = [
        Operator("DENSIFY", [sparse], [dense]),
        Operator("DEQUANTIZE" if dtype == "float16" else "NEG", [dense], [wide]),
        Operator("ADD", [x, wide], [y], options("Add")),
    ]
    data = write(Graph([x], [y], operators))
    assert_agree(run_armops(data, [x.data]), run_litert(data, [x.data]))


@paddings
@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, dtype) for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D") for dtype in PRECISIONS]
    + [("L2_POOL_2D", "float32")],
)
@pytest.mark.parametrize(
    ("kernel", "stride", "activation"), [((2, 2), 2, NONE), ((3, 4), 1, RELU), ((7, 9), 3, RELU6)]
)
def test_pools(name, dtype, padding, kernel, stride, activation):
    x = noise((2, 7, 9, 5), dtype, -7, 8)
    table = options(
        "Pool2D",
        padding=padding,
        filter_height=kernel[0],
        filter_width=kernel[1],
        stride_h=stride,
        stride_w=stride + 1,
        fused_activation_function=activation,
    )
    check(name, [x], like(x), table, steps=name == "AVERAGE_POOL_2D")


def test_a_pad_of_zeros_takes_part_in_a_max_pool():
    x, padded, y = holding(np.full((1, 2, 2, 1), -1, np.float32)), Tensor(), Tensor()
    pool = options("Pool2D", padding=VALID, filter_height=2, filter_width=2, stride_h=1, stride_w=1)
    operators = [
        Operator("PAD", [x, holding([[0, 0], [1, 1], [1, 1], [0, 0]])], [padded]),
        Operator("MAX_POOL_2D", [padded], [y], pool),
    ]
    (result,) = run_armops(write(Graph([x], [y], operators)), [x.data])
    assert result.reshape(3, 3).tolist() == [[0, 0, 0], [0, -1, 0], [0, 0, 0]]


def test_uint8_weights_with_a_zero_point_for_each_channel():
    x = holding(np.full((1, 2, 2, 1), 130, np.uint8), scale=0.05, zero_point=128)
    weight = holding(np.full((2, 2, 2, 1), 100, np.uint8), scale=[0.02] * 2, zero_point=[5, 90])
    table = options("Conv2D", padding=VALID, **WALKS[0])
    case = one_operator("CONV_2D", [x, weight], Tensor((), "uint8", None, 0.1, 128), table)
    assert run_armops(*case)[0].ravel().tolist() == [136, 129]


@precisions
@pytest.mark.parametrize("size", [(10, 14), (3, 4), (1, 1), (9, 21), (13, 5)])
@pytest.mark.parametrize("mapping", [{}, {"align_corners": True}, {"half_pixel_centers": True}])
def test_resize(dtype, size, mapping):
    x = noise((2, 5, 7, 3), dtype)
    nearest = options("ResizeNearestNeighbor", **mapping)
    check("RESIZE_NEAREST_NEIGHBOR", [x, size], like(x), nearest)
    # LiteRT's int8 kernel keeps positions in ten bits, so its uint8 kernel is the reference.
    case = one_operator("RESIZE_BILINEAR", [x, size], like(x), options("ResizeBilinear", **mapping))
    if dtype != "int8":
        assert_agree(run_armops(*case), run_litert(*case), steps=1)
    else:
        unsigned = noise(x.shape, "uint8")
        table = options("ResizeBilinear", **mapping)
        (expected,) = run_litert(
            *one_operator("RESIZE_BILINEAR", [unsigned, size], like(unsigned), table)
        )
        assert_agree(run_armops(*case), [(expected ^ 128).view(np.int8)], steps=1)


@precisions
def test_space_and_depth(dtype):
    x = noise((2, 4, 6, 8), dtype)
    check("SPACE_TO_DEPTH", [x], like(x), options("SpaceToDepth", block_size=2))
    check("DEPTH_TO_SPACE", [x], like(x), options("DepthToSpace", block_size=2))


@precisions
@pytest.mark.parametrize(
    ("shape", "block", "edges"),
    [((2, 5, 6, 3), [2, 3], [[1, 0], [2, 1]]), ((2, 7, 3), [4], [[2, 3]])],
)
def test_space_and_batch(dtype, shape, block, edges):
    x = noise(shape, dtype)
    (batched,) = check("SPACE_TO_BATCH_ND", [x, block, edges], like(x))
    y = noise(batched.shape, dtype)
    check("BATCH_TO_SPACE_ND", [y, block, edges], like(y))
