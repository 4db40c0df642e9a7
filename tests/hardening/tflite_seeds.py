"""A small valid TFLite model for every operator, in float and 8 bits, and some networks."""

import struct
from functools import partial

import numpy as np
from flatbuffers import flexbuffers
from support.sampling import Sampler
from support.tflite_writer import Graph, Operator, Table, Tensor, holding, ints, options

_sample = Sampler()
_STRIDES = {"stride_h": 2, "stride_w": 1}
_POOL = options("Pool2D", filter_height=3, filter_width=2, **_STRIDES)


def _noise(dtype, *shape):
    if dtype in ("int8", "uint8"):
        zero_point = 3 + 128 * (dtype == "uint8")
        return holding(_sample.array(shape, dtype), scale=0.03, zero_point=zero_point)
    return holding(_sample.floats(shape) > 0 if dtype == "bool" else _sample.floats(shape))


_floats = partial(_noise, "float32")


def _like(x):
    return Tensor((), x.dtype, None, x.scale, x.zero_point)


def _one(name, inputs, table=None, fed=0, gives=None, count=1):
    """The operand `fed` is the input, and the outputs are like it unless `gives` lists dtypes."""
    operands = [x if x is None or isinstance(x, Tensor) else holding(x) for x in inputs]
    results = [_like(operands[fed]) for _ in range(count)]
    results = [Tensor((), dtype) for dtype in gives.split()] if gives else results
    return [Graph([operands[fed]], results, [Operator(name, operands, list(results), table)])]


def _each(names, *arguments, **more):
    return [_one(name, *arguments, **more) for name in names.split()]


def _weights_and_bias(dtype, shape, axis=0):
    channels = shape[axis]
    if dtype == "float32":
        return holding(_sample.floats(shape) / 3), _floats(channels)
    weight = _noise(dtype, *shape)
    weight.scale = 0.002
    if dtype == "int8":
        weight.scale, weight.zero_point, weight.axis = np.full(channels, 0.002), 0, axis
    return weight, holding(_sample.rng.integers(-999, 999, channels, np.int32), scale=6e-5)


def _elementwise(dtype):
    x, other = _noise(dtype, 2, 3, 6), _noise(dtype, 3, 1)
    yield from _each("ABS ELU EXP HARD_SWISH LOG LOGISTIC RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1", [x])
    yield from _each("RSQRT SQRT TANH GELU LOG_SOFTMAX", [x])
    if x.scale:
        yield _one("QUANTIZE", [x])
    yield from _each("MAXIMUM MINIMUM PRELU SQUARED_DIFFERENCE", [x, other])
    yield from _each(
        "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", [x, other], gives="bool"
    )
    yield from _each(
        "SELECT SELECT_V2", [_noise("bool", 2, 3, 6), x, _noise(dtype, 2, 3, 6)], fed=1
    )
    for name in ("Add", "Sub", "Mul", "Div"):
        yield _one(name.upper(), [x, other], options(name, fused_activation_function=1))
    yield _one("LEAKY_RELU", [x], options("LeakyRelu", alpha=0.3))
    yield _one("SOFTMAX", [x], options("Softmax", beta=1.0))
    yield _one("L2_NORMALIZATION", [x], options("L2Norm"))
    yield from _each("MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD", [x, [0, 2]], options("Reducer"))
    yield from _each("ARG_MAX ARG_MIN", [x, 1], gives="int64")


def _layers(dtype):
    x = _noise(dtype, 2, 5, 6, 4)
    weights = partial(_weights_and_bias, dtype)
    yield _one("CONV_2D", [x, *weights((5, 3, 2, 4))], options("Conv2D", **_STRIDES))
    table = options("DepthwiseConv2D", fused_activation_function=3, **_STRIDES)
    for channels in (4, 8):
        yield _one("DEPTHWISE_CONV_2D", [x, *weights((1, 3, 3, channels), 3)], table)
    weight, bias = weights((3, 3, 2, 4))
    table = options("TransposeConv", **_STRIDES)
    yield _one("TRANSPOSE_CONV", [[2, 10, 6, 3], weight, x, bias], table, fed=2)
    yield _one("FULLY_CONNECTED", [x, *weights((5, 24))], options("FullyConnected"))
    yield _one("BATCH_MATMUL", [x, _noise(dtype, 5, 3, 4)], options("BatchMatMul", adj_y=True))
    yield from _each("MAX_POOL_2D AVERAGE_POOL_2D L2_POOL_2D", [x], _POOL)
    yield _one("RESIZE_BILINEAR", [x, [7, 4]], options("ResizeBilinear", align_corners=True))
    yield _one("RESIZE_NEAREST_NEIGHBOR", [x, [7, 4]], options("ResizeNearestNeighbor"))


def _moves(dtype):
    x, pads = _noise(dtype, 2, 4, 6, 4), [[0, 0], [1, 2], [2, 0], [0, 1]]
    yield _one("RESHAPE", [x, [4, -1]])
    yield _one("RESHAPE", [x], options("Reshape", new_shape=ints(-1, 3, 2)))
    yield _one("SQUEEZE", [_noise(dtype, 1, 3, 1)], options("Squeeze", squeeze_dims=ints(2)))
    yield from _each("EXPAND_DIMS REVERSE_V2", [x, [2]])
    yield from _each("TRANSPOSE TILE", [x, [3, 1, 2, 0]])
    yield _one("BROADCAST_TO", [x, [3, 2, 4, 6, 4]])
    yield _one("CONCATENATION", [x, _noise(dtype, 2, 4, 6, 3)], options("Concatenation", axis=3))
    yield _one("PACK", [x, x], options("Pack", axis=1))
    yield _one("UNPACK", [x], options("Unpack"), count=2)
    yield _one("SPLIT", [2, x], options("Split"), fed=1, count=3)
    yield _one("SPLIT_V", [x, [1, -1], 3], options("SplitV"), count=2)
    yield _one("SLICE", [x, [1, 0, 1, 2], [1, -1, 2, -1]])
    table = options("StridedSlice", end_mask=0b1010, shrink_axis_mask=1)
    yield _one("STRIDED_SLICE", [x, [1, 0, 5, 1], [2, 0, 0, 0], [1, 1, -1, 2]], table)
    yield _one("PAD", [x, pads])
    yield _one("PADV2", [x, pads, _noise(dtype)])
    yield _one("MIRROR_PAD", [x, pads], options("MirrorPad", mode=1))
    yield _one("SPACE_TO_DEPTH", [x], options("SpaceToDepth", block_size=2))
    yield _one("DEPTH_TO_SPACE", [x], options("DepthToSpace", block_size=2))
    yield _one("SPACE_TO_BATCH_ND", [x, [2, 3], [[1, 1], [2, 1]]])
    yield _one("BATCH_TO_SPACE_ND", [x, [2, 1], [[1, 0], [0, 1]]])
    yield _one("GATHER", [x, [[3, 0], [1, 1]]], options("Gather", axis=2, batch_dims=1))
    yield _one("GATHER_ND", [x, [[1, 3], [0, 2]]])
    yield _one("DYNAMIC_UPDATE_SLICE", [x, _noise(dtype, 1, 2, 2, 4), [1, 1, 0, 0]])
    yield _one("EMBEDDING_LOOKUP", [[1, 0, 1], x], gives="float32")


def _rare():
    x, flags, whole = _floats(3, 4), _noise("bool", 3, 4), [[7, -7, 3], [2, 9, 1]]
    yield from _each("CEIL COS FLOOR NEG ROUND SIGN SIN SQUARE ZEROS_LIKE", [x])
    yield from _each("ADD_N ATAN2 FLOOR_DIV FLOOR_MOD POW", [x, _floats(3, 4)])
    yield from _each("ADD DIV FLOOR_MOD BITWISE_XOR RIGHT_SHIFT", [whole, [1, 2, 3]])
    yield from _each("LOGICAL_AND LOGICAL_OR", [flags, _noise("bool", 4)])
    yield from _each("REDUCE_ALL REDUCE_ANY", [flags, [1]], options("Reducer"))
    yield from _each("CAST RANK SHAPE", [x], gives="int32")
    yield _one("LOGICAL_NOT", [flags])
    yield _one("WHERE", [flags], gives="int64")
    yield _one("UNIQUE", [[5, 2, 5, 9]], gives="int32 int32")
    yield _one("TOPK_V2", [x, 2], gives="float32 int32")
    yield _one("CUMSUM", [x, 1], options("Cumsum", reverse=True))
    yield _one("ONE_HOT", [whole, 4, 2.0, -1.0], options("OneHot", axis=-1), gives="float32")
    yield _one("SCATTER_ND", [[[1], [3], [1]], x, [5, 4]], fed=1)
    yield _one("SPARSE_TO_DENSE", [[[0, 1], [2, 0]], [3, 2], [5.0, 6.0], -1.0], fed=2)
    yield _one("BROADCAST_ARGS", [[3, 1, 2], [4, 1]])
    yield _one("FILL", [[2, 3], 1.5], fed=1)
    yield _one("RANGE", [0, 7, 2])
    yield _one("DEQUANTIZE", [_noise("int8", 3, 4)], gives="float32")
    yield _one("FAKE_QUANT", [x], options("FakeQuant", min=-1.3, max=2.0, num_bits=5))


def _special():
    x, volume = _floats(1, 4, 5, 3), _floats(1, 3, 4, 4, 3)
    table = options("LocalResponseNormalization", radius=2, bias=1.5, alpha=0.1, beta=0.75)
    yield _one("LOCAL_RESPONSE_NORMALIZATION", [x], table)
    yield _one(
        "Convolution2DTransposeBias",
        [x, _floats(2, 2, 2, 3), _floats(2)],
        struct.pack("<3i", 1, 2, 2),
    )
    table, weight = options("Conv3D", stride_d=1, **_STRIDES), _floats(2, 2, 2, 3, 3)
    yield _one("CONV_3D", [volume, weight, _floats(3)], table)
    yield _one("CONV_3D_TRANSPOSE", [[1, 3, 8, 4, 3], weight, volume], table, fed=2)
    for stored, packed in (("int8", 12), ("int4", 6)):
        weight = Tensor((4, 3), stored, _sample.array(packed, np.int8), scale=0.25)
        yield _one("FULLY_CONNECTED", [x, weight, None], options("FullyConnected"))
    boxes = [_floats(9, 4), _floats(9), 5, 0.4, 0.1]
    yield _one("NON_MAX_SUPPRESSION_V4", boxes, gives="int32 int32")
    yield _one("NON_MAX_SUPPRESSION_V5", [*boxes, 0.3], gives="int32 float32 int32")
    settings = {"max_detections": 4, "max_classes_per_detection": 1, "num_classes": 2}
    settings |= {"nms_score_threshold": 0.3, "nms_iou_threshold": 0.4, "detections_per_class": 3}
    settings |= {f"{side}_scale": 5.0 for side in "yxhw"}
    for regular in (False, True):
        custom = bytes(flexbuffers.Dumps(settings | {"use_regular_nms": regular}))
        operands = [_floats(1, 9, 4), _floats(1, 9, 3), _floats(9, 4)]
        yield _one("TFLite_Detection_PostProcess", operands, custom, count=4)
    for name, kind, shape in (
        ("LSTM", "LSTM", (2, 3)),
        ("UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM", (2, 3, 3)),
    ):
        shapes = [shape, *[(4, 3)] * 4, *[(4, 2)] * 4, *[(4,)] * 7, (2, 4), (2,)]
        states = [Tensor((2, size), fields={"is_variable": True}) for size in (2, 4)]
        table = options(kind, fused_activation_function=4)
        yield _one(name, [*(_floats(*shape) for shape in shapes), *states], table)
    for name in ("COMPLEX_ABS", "REAL", "IMAG"):
        spectrum, y = Tensor((), "complex64"), Tensor()
        steps = [
            Operator("RFFT2D", [x, holding([4, 4])], [spectrum]),
            Operator(name, [spectrum], [y]),
        ]
        yield [Graph([x], [y], steps)]


def _network(dtype):
    x = _noise(dtype, 1, 9, 9, 8)
    t, weights = [_like(x) for _ in range(8)], partial(_weights_and_bias, dtype)
    walk = {"stride_h": 1, "stride_w": 1, "fused_activation_function": 3}
    depthwise = options("DepthwiseConv2D", padding=1, **walk)
    steps = [
        Operator("CONV_2D", [x, *weights((8, 3, 3, 8))], [t[0]], options("Conv2D", **walk)),
        Operator("PAD", [t[0], holding([[0, 0], [1, 1], [1, 1], [0, 0]])], [t[1]]),
        Operator("DEPTHWISE_CONV_2D", [t[1], *weights((1, 3, 3, 8), 3)], [t[2]], depthwise),
        Operator("ADD", [t[2], x], [t[3]], options("Add")),
        Operator("CONCATENATION", [t[3], t[0]], [t[4]], options("Concatenation", axis=3)),
        Operator("MAX_POOL_2D", [t[4]], [t[5]], _POOL),
        Operator("MEAN", [t[5], holding([1, 2])], [t[6]], options("Reducer")),
        Operator("FULLY_CONNECTED", [t[6], *weights((5, 16))], [t[7]], options("FullyConnected")),
    ]
    x.fields["shape_signature"] = ints(-1, 9, 9, 8)
    yield [Graph([x], [t[7]], steps)]


def _sparse():
    listed = Table(
        "DimensionMetadata",
        format=1,
        array_segments_type=1,
        array_segments=Table("Int32Vector", values=ints(0, 1, 3)),
        array_indices_type=1,
        array_indices=Table("Int32Vector", values=ints(1, 0, 1)),
    )
    rows, block = (Table("DimensionMetadata", dense_size=2) for _ in range(2))
    sparsity = Table(
        "SparsityParameters",
        traversal_order=ints(0, 1, 2),
        block_map=ints(1),
        dim_metadata=[rows, listed, block],
    )
    sparse = Tensor((2, 4), "float32", _sample.floats(6), fields={"sparsity": sparsity})
    x, dense, y = _floats(2, 4), Tensor((2, 4)), Tensor()
    return [
        Graph([x], [y], [Operator("DENSIFY", [sparse], [dense]), Operator("ADD", [x, dense], [y])])
    ]


def _control():
    x, y, flag = _floats(4), Tensor((4,)), holding(True)
    branches = options("If", then_subgraph_index=1, else_subgraph_index=2)
    choice = Graph([flag, x], [y], [Operator("IF", [flag, x], [y], branches)])
    yield [choice, *_one("SQUARE", [_floats(4)]), *_one("NEG", [_floats(4)])]

    tested, before, after, results = ([Tensor((), "int32"), Tensor((4,))] for _ in range(4))
    again, table = (
        Tensor((), "bool"),
        options("While", cond_subgraph_index=1, body_subgraph_index=2),
    )
    steps = [
        Operator("ADD", [before[0], holding(1)], after[:1]),
        Operator("TANH", before[1:], after[1:]),
    ]
    yield [
        Graph([x], results[1:], [Operator("WHILE", [holding(0), x], results, table)]),
        Graph(tested, [again], [Operator("LESS", [tested[0], holding(3)], [again])]),
        Graph(before, after, steps),
    ]

    handle, old = Tensor((), "resource"), Tensor((4,))
    declare = Operator("VAR_HANDLE", [], [handle], options("VarHandle", shared_name="sum"))
    steps = [
        Operator("CALL_ONCE", [], [], options("CallOnce", init_subgraph_index=1)),
        declare,
        Operator("READ_VARIABLE", [handle], [old]),
        Operator("ADD", [old, x], [y]),
        Operator("ASSIGN_VARIABLE", [handle, y], []),
    ]
    start = Operator("ASSIGN_VARIABLE", [handle, _floats(4)], [])
    yield [Graph([x], [y], steps), Graph([], [], [declare, start])]


def _in_each_precision(group):
    return [seed for dtype in ("float32", "int8", "uint8") for seed in group(dtype)]


# In groups, so that the small ones get their turn. A seed is a list of subgraphs.
SEEDS = [
    *map(_in_each_precision, (_elementwise, _layers, _moves)),
    list(_rare()),
    list(_special()),
    [*_in_each_precision(_network), _sparse(), *_control()],
]
