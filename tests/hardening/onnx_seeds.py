"""A small valid ONNX model for every operator, and some networks, written without `onnx`."""

from dataclasses import dataclass, field

import numpy as np
from support.sampling import Sampler

from armops.formats.onnx import nodes as kinds
from armops.formats.onnx.dtypes import DTYPES
from armops.formats.onnx.schema import ModelProto

_CODES = {dtype: code for code, dtype in DTYPES.items()}


@dataclass
class Node:
    operator: str
    inputs: list
    outputs: list
    attributes: dict = field(default_factory=dict)


@dataclass
class Graph:
    """Each dict is by name: example arrays, constant arrays, and dtypes."""

    nodes: list
    feeds: dict
    weights: dict
    outputs: dict
    opset: int = 21


def _write_tensor(tensor, array, name=""):
    tensor.name, tensor.data_type = name.encode(), _CODES[array.dtype]
    tensor.dims.extend(array.shape)
    tensor.raw_data = array.tobytes()


def _write_attribute(attribute, value):
    if isinstance(value, Graph):
        attribute.type = kinds.GRAPH
        _write_graph(attribute.g, value)
    elif isinstance(value, np.ndarray):
        attribute.type = kinds.TENSOR
        _write_tensor(attribute.t, value)
    elif isinstance(value, str):
        attribute.type, attribute.s = kinds.STRING, value.encode()
    elif isinstance(value, int):
        attribute.type, attribute.i = kinds.INT, value
    elif isinstance(value, float):
        attribute.type, attribute.f = kinds.FLOAT, value
    elif any(isinstance(item, str) for item in value):
        attribute.type = kinds.STRINGS
        attribute.strings.extend(str(item).encode() for item in value)
    elif any(isinstance(item, float) for item in value):
        attribute.type = kinds.FLOATS
        attribute.floats.extend(value)
    else:
        attribute.type = kinds.INTS
        attribute.ints.extend(value)


def _write_graph(message, graph):
    for node in graph.nodes:
        domain, _, name = node.operator.encode().rpartition(b".")
        written = message.node.add(op_type=name, domain=domain)
        written.input.extend(map(str.encode, node.inputs))
        written.output.extend(map(str.encode, node.outputs))
        for key, value in node.attributes.items():
            _write_attribute(written.attribute.add(name=key.encode()), value)
    for name, array in graph.feeds.items():
        tensor = message.input.add(name=name.encode()).type.tensor_type
        tensor.elem_type = _CODES[array.dtype]
        tensor.shape.SetInParent()
        for size in array.shape:
            tensor.shape.dim.add(dim_value=size)
    for name, array in graph.weights.items():
        _write_tensor(message.initializer.add(), array, name)
    for name, dtype in graph.outputs.items():
        message.output.add(name=name.encode()).type.tensor_type.elem_type = _CODES[np.dtype(dtype)]


def model_message(graph):
    model = ModelProto(ir_version=10)
    model.opset_import.add(version=graph.opset)
    model.opset_import.add(domain=b"com.microsoft", version=1)
    _write_graph(model.graph, graph)
    return model


def _array(value):
    """Python's own numbers are taken as int64 and float32."""
    array = np.asarray(value)
    if array.dtype.kind == "i" and not isinstance(value, np.ndarray | np.generic):
        return array.astype(np.int64)
    return array.astype(np.float32) if array.dtype == float else array


def _chain(x, *steps, gives="f4", opset=21):
    """Each step is (operator, further inputs, attributes). The input is t0, and step n makes tn."""
    graph = Graph([], {"t0": _array(x)}, {}, {f"t{len(steps)}": gives}, opset)
    for number, (operator, operands, attributes) in enumerate(steps):
        names = [f"t{number}"]
        for operand in operands:
            if isinstance(operand, str):
                names.append(operand)
            else:
                names.append(f"w{len(graph.weights)}")
                graph.weights[names[-1]] = _array(operand)
        graph.nodes.append(Node(operator, names, [f"t{number + 1}"], attributes))
    return graph


def _one(operator, *inputs, gives="f4", version=21, **attributes):
    """The first input is fed. `gives` has a dtype for each output."""
    names = ["" if x is None else f"x{index}" for index, x in enumerate(inputs)]
    given = [(name, _array(x)) for name, x in zip(names, inputs, strict=True) if name]
    outputs = {f"y{index}": dtype for index, dtype in enumerate(gives.split())}
    node = Node(operator, names, list(outputs), attributes)
    return Graph([node], dict(given[:1]), dict(given[1:]), outputs, version)


def _each(operators, *inputs, **more):
    return [_one(operator, *inputs, **more) for operator in operators.split()]


_sample = Sampler()


def _floats(*shape):
    return _sample.floats(shape)


def _bytes(*shape):
    return _sample.array(shape, np.int8)


X, MATRIX, BYTES = _floats(2, 4, 5, 6), _floats(3, 4), _bytes(2, 4, 5, 6)
GRID = 0.05, np.int8(3)
_WALK = {"strides": [2, 1], "pads": [1, 0, 1, 1]}
_POOL = {"kernel_shape": [3, 2], **_WALK}


def _elementwise():
    whole, flags = _sample.rng.integers(1, 9, (3, 4), np.int32), MATRIX > 0
    yield from _each("Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Expm1 Floor", X)
    yield from _each("HardSwish Identity Log Log1p Mish Neg Reciprocal Relu Round Sigmoid Sign", X)
    yield from _each("Sin Sinh Softplus Softsign Sqrt Tan Tanh Gelu com.microsoft.Gelu Dropout", X)
    yield from _each(
        "Celu Elu HardSigmoid LeakyRelu Selu Swish ThresholdedRelu", X, alpha=0.5, version=24
    )
    yield from _each("Add Sub Mul Div Pow PRelu Max Min Mean Sum", X, _floats(4, 1, 1))
    yield from _each("Add Div Mod Pow BitwiseAnd BitwiseOr BitwiseXor", whole, whole[0], gives="i4")
    yield from _each("Equal Greater GreaterOrEqual Less LessOrEqual", X, _floats(6), gives="?")
    yield from _each("And Or Xor", flags, flags[0], gives="?")
    yield from _each("IsInf IsNaN", X, gives="?")
    yield _one("Not", flags, gives="?")
    yield _one("BitwiseNot", whole, gives="i4")
    yield _one("BitShift", np.uint8(whole), np.uint8([2]), direction="LEFT", gives="u1")
    yield _one("Where", flags, MATRIX, 0.0)
    yield _one("Clip", X, -0.5, 0.5)
    yield _one("Clip", X, min=-0.5, max=0.5, version=9)
    yield _one("Cast", X, to=6, gives="i4")
    yield _one("CastLike", whole, 1.0)


def _layers():
    yield _one("Conv", X, _floats(6, 2, 3, 2), _floats(6), group=2, dilations=[1, 2], **_WALK)
    yield _one("Conv", X, _floats(4, 1, 3, 3), group=4, auto_pad="SAME_UPPER")
    yield _one("Conv", X[0], _floats(3, 5, 3), strides=[2])
    yield _one("Conv", X[None], _floats(3, 2, 2, 2, 2), pads=[1] * 6)
    yield _one("ConvTranspose", X, _floats(4, 3, 3, 2), _floats(3), output_padding=[1, 0], **_WALK)
    yield _one(
        "ConvTranspose", X, _floats(4, 1, 2, 2), group=2, strides=[2, 2], output_shape=[9, 12]
    )
    yield from _each("AveragePool LpPool MaxPool", X, ceil_mode=1, **_POOL)
    yield _one("MaxPool", X, dilations=[1, 2], gives="f4 i8", **_POOL)
    yield from _each("GlobalAveragePool GlobalMaxPool MeanVarianceNormalization", X)
    yield _one("Gemm", MATRIX, _floats(5, 4), _floats(5), alpha=0.5, transB=1)
    yield _one("MatMul", X, _floats(6, 7))
    yield _one("Einsum", X, _floats(4, 6, 3), equation="...hij,hjk->...ik")
    yield from _each("Softmax LogSoftmax LpNormalization", X, axis=1)
    yield _one("Softmax", X, axis=2, version=11)
    yield _one("BatchNormalization", X, *_floats(3, 4), np.abs(_floats(4)))
    yield _one("InstanceNormalization", X, *_floats(2, 4))
    yield _one("GroupNormalization", X, *_floats(2, 4), num_groups=2)
    yield _one("LayerNormalization", X, *_floats(2, 6), axis=-1)
    yield _one("RMSNormalization", X, _floats(6), version=23)
    yield _one("LRN", X, size=3)
    for operator, rows in (("RNN", 3), ("GRU", 9), ("LSTM", 12)):
        weights = _floats(2, rows, 6) / 3, _floats(2, rows, 3) / 3, _floats(2, 2 * rows)
        state = np.int32([4, 2, 3, 4, 1]), _floats(2, 5, 3)
        yield _one(
            operator,
            X[0],
            *weights,
            *state,
            hidden_size=3,
            direction="bidirectional",
            gives="f4 f4",
        )


def _resampling():
    for mode in ("nearest", "linear", "cubic"):
        yield _one("Resize", X, None, [1, 1, 1.5, 0.5], mode=mode)
        yield _one("Resize", X, None, None, [7, 4], mode=mode, axes=[2, 3])
    region = {"coordinate_transformation_mode": "tf_crop_and_resize", "mode": "linear"}
    yield _one("Resize", MATRIX, [0, 0.2, 1, 0.9], None, [5, 5], **region)
    yield _one("Upsample", X, [1, 1, 2.0, 2], version=9)
    yield _one("GridSample", X, _floats(2, 3, 4, 2))
    yield _one("AffineGrid", _floats(2, 2, 3), [2, 1, 4, 5])
    yield _one(
        "RoiAlign", X, [[0, 1, 4, 3.0], [1, 2, 9, 2]], [1, 0], output_height=2, output_width=3
    )
    yield _one(
        "NonMaxSuppression", _floats(1, 9, 4), _floats(1, 2, 9), [4], [0.3], [0.1], gives="i8"
    )
    yield _one("DFT", _floats(2, 8, 1), 8, 1)
    yield _one("STFT", _floats(1, 32, 1), 4, _floats(8), 8)
    yield from _each("BlackmanWindow HammingWindow HannWindow", 8)


def _reductions():
    for kind in (
        "L1",
        "L2",
        "LogSum",
        "LogSumExp",
        "Max",
        "Mean",
        "Min",
        "Prod",
        "Sum",
        "SumSquare",
    ):
        yield _one(f"Reduce{kind}", np.abs(X), [1, -1], keepdims=0)
    yield _one("ReduceMean", X, axes=[2, 3], version=11)
    yield from _each("ArgMax ArgMin", X, axis=2, gives="i8")
    yield _one("TopK", X, [2], gives="f4 i8")
    yield _one("CumSum", X, 1, reverse=1)


def _moves():
    places = [[2, 0, 1, 0], [1, 1, 0, 2]]
    yield from _each("Shape Size NonZero", MATRIX, gives="i8")
    yield from _each("Flatten Transpose Squeeze Trilu EyeLike", MATRIX)
    yield from _each("DepthToSpace SpaceToDepth", X[:, :, :4], blocksize=2)
    yield _one("Transpose", BYTES, perm=[0, 2, 3, 1], gives="i1")
    yield _one("Reshape", X, [0, -1, 3])
    yield _one("Unsqueeze", X, [1, -1])
    yield _one("Squeeze", X[:1], [0])
    yield _one("Expand", MATRIX, [2, 1, 4])
    yield _one("Tile", MATRIX, [2, 3])
    yield _one("Concat", X, X[:, :2], X, axis=1)
    yield _one("Split", X, [1, 3], axis=1, gives="f4 f4")
    yield _one("Split", X, axis=2, num_outputs=2, gives="f4 f4")
    yield _one("Slice", X, [1, 5], [4, 0], [1, 3], [2, -1])
    yield _one("Slice", X, starts=[1], ends=[3], axes=[2], version=9)
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield _one("Pad", X, [0, 0, 1, 2, 0, 1, -1, 1], 0.5, mode=mode)
    yield _one("Gather", X, places, axis=2)
    yield _one("GatherElements", MATRIX, places)
    yield _one("GatherND", X, [[1, 2], [0, 3]])
    yield _one("Scatter", MATRIX, places, _floats(2, 4), version=9)
    yield _one("ScatterElements", MATRIX, places, _floats(2, 4), reduction="add")
    yield _one("ScatterND", MATRIX, [[2], [0]], _floats(2, 4))
    yield _one("Compress", MATRIX, [True, False, True], axis=0)
    yield _one("OneHot", places, 3, [0.0, 1])


def _generators():
    yield _one("Constant", value=MATRIX)
    yield _one("Constant", value_ints=[1, 2], gives="i8")
    yield _one("ConstantOfShape", [2, 3], value=np.float32([2]))
    yield _one("Range", 1.0, 5.0, 0.5)
    yield _one("Range", 9, 0, -2, gives="i8")
    yield from _each("RandomNormal RandomUniform", shape=[2, 3], seed=1.0)
    yield from _each("RandomNormalLike RandomUniformLike", MATRIX)


def _quantized():
    def microsoft(operator, *inputs, gives="i1", **attributes):
        return _one(f"com.microsoft.{operator}", *inputs, gives=gives, **attributes)

    def weights(*shape):
        return _bytes(*shape), np.linspace(0.002, 0.004, 4), np.zeros(4, np.int8)

    x, rows, bias = (BYTES, *GRID), (_bytes(3, 6), *GRID), np.int32([900, -70, 0, 5000])
    yield from _each("QuantizeLinear com.microsoft.QuantizeLinear", X, *GRID, gives="i1")
    yield from _each("DequantizeLinear com.microsoft.DequantizeLinear", *weights(2, 4, 3), axis=1)
    yield _one("DequantizeLinear", _bytes(2, 4), np.abs(_floats(2, 2)), axis=1, block_size=2)
    yield _one("DynamicQuantizeLinear", X, gives="u1 f4 u1")
    yield _one("QLinearConv", *x, *weights(4, 4, 3, 2), *GRID, bias, gives="i1", **_WALK)
    yield _one("QLinearConv", *x, *weights(4, 1, 3, 3), *GRID, gives="i1", group=4)
    yield _one("QLinearMatMul", *x, *weights(6, 4), *GRID, gives="i1")
    yield _one("ConvInteger", BYTES, _bytes(3, 4, 2, 2), np.int8(3), np.int8(1), gives="i4")
    yield _one("MatMulInteger", BYTES, _bytes(6, 4), np.int8(3), _bytes(4), gives="i4")
    yield microsoft("QGemm", *rows, *weights(4, 6), bias, *GRID, transB=1)
    for operator in ("QLinearAdd", "QLinearMul"):
        yield microsoft(operator, *x, _bytes(6), *GRID, *GRID)
    for operator in ("QLinearSigmoid", "QLinearLeakyRelu", "QLinearGlobalAveragePool"):
        yield microsoft(operator, *x, *GRID)
    yield microsoft("QLinearAveragePool", *x, *GRID, **_POOL)
    yield microsoft("QLinearSoftmax", *x, 1 / 256, np.int8(-128), axis=1, opset=13)
    yield microsoft("QLinearReduceMean", *x, *GRID, axes=[2], keepdims=0)
    yield microsoft("QLinearConcat", *GRID, *x, BYTES, 0.02, np.int8(0), axis=1)
    yield microsoft("QLinearWhere", X > 0, *x, *x, *GRID)
    matrix, scales, zeros = weights(6, 4)
    yield microsoft("DynamicQuantizeMatMul", X, matrix, scales, zeros, _floats(4), gives="f4")
    yield microsoft(
        "MatMulIntegerToFloat", BYTES, matrix, 0.1, scales, np.int8(3), zeros, gives="f4"
    )
    gates, grids = (matrix[None], _bytes(1, 1, 4)), (scales[None], zeros[None]) * 2
    yield microsoft(
        "DynamicQuantizeLSTM", X[0], *gates, *[None] * 5, *grids, hidden_size=1, gives="f4"
    )


def _networks():
    """What the passes fuse, and plans of several stages."""
    same, picture = {"pads": [1] * 4}, _floats(1, 8, 12, 12)
    yield _chain(
        picture,
        ("Conv", [_floats(8, 8, 3, 3) / 8, _floats(8)], same),
        ("BatchNormalization", [*_floats(3, 8), np.abs(_floats(8)) + 0.5], {}),
        ("Clip", [0.0, 6.0], {}),
        ("Pad", [[0, 0, 1, 1] * 2], {}),
        ("Conv", [_floats(8, 1, 3, 3) / 3], {"group": 8}),
        ("Conv", [_floats(8, 8, 1, 1) / 3], {}),
        ("Add", ["t0"], {}),
        ("Sigmoid", [], {}),
        ("Mul", ["t7"], {}),
        ("Concat", ["t3"], {"axis": 1}),
        ("MaxPool", [], _POOL),
        ("Resize", ["", "", [1, 16, 4, 4]], {"mode": "linear"}),
        ("Slice", [[1], [3], [2]], {}),
        ("Gather", [[2, 0, 1]], {"axis": 1}),
        ("Reshape", [[3, -1]], {}),
        ("Softmax", [], {}),
    )
    requantize = [("QuantizeLinear", GRID, {}), ("DequantizeLinear", GRID, {})]
    for groups in (1, 8):
        network = _chain(
            _bytes(1, 8, 9, 9),
            requantize[1],
            ("Conv", ["kernel"], {"group": groups, **same}),
            ("Relu", [], {}),
            *requantize,
            ("Add", ["t1"], {}),
            *requantize,
            ("MaxPool", [], _POOL),
            requantize[0],
            gives="i1",
        )
        network.weights |= {"q": _bytes(8, 8 // groups, 3, 3), "s": np.full(8, 0.002, np.float32)}
        network.nodes.insert(0, Node("DequantizeLinear", ["q", "s"], ["kernel"], {"axis": 0}))
        yield network
    yield _chain(X, ("Shape", [], {}), ("Mul", [[1, 1, 2, 1]], {}), ("ConstantOfShape", [], {}))
    yield _chain(
        X, ("Relu", [], {}), ("NonZero", [], {}), ("Cast", [], {"to": 1}), ("Sqrt", [], {})
    )
    branches = {
        f"{side}_branch": Graph([Node(operator, ["t0"], [side])], {}, {}, {side: "f4"})
        for side, operator in (("then", "Neg"), ("else", "Relu"))
    }
    yield _chain(X, ("ReduceMax", [], {}), ("Greater", [0.0], {}), ("If", [], branches))


_GROUPS = (
    _elementwise,
    _layers,
    _resampling,
    _reductions,
    _moves,
    _generators,
    _quantized,
    _networks,
)
SEEDS = [list(group()) for group in _GROUPS]  # in groups, so that the small ones get their turn
