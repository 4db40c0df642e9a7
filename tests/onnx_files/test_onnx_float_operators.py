"""Forms that the `onnx` package's cases leave out, older opsets above all, against ONNX Runtime."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from onnx_builder import check, floats, ints, one_node, run, stored

from armops import ModelError

F32 = np.float32
X = floats(2, 6, 5, 7)
POSITIVE = np.abs(floats(6)) + 0.1


def form(name, operator, *inputs, **options):
    return pytest.param(operator, inputs, options, id=f"{operator}-{name}")


FORMS = [
    form("flat", "Softmax", X, opset=9),
    form("flat from 2", "Softmax", X, opset=11, axis=-2),
    form("one axis", "Softmax", X, opset=13, axis=1),
    form("flat", "LogSoftmax", X * 100, opset=11, axis=2),
    form("attributes", "Clip", X, opset=9, min=-0.5, max=0.25),
    form("low only", "Clip", X, opset=9, min=0.0),
    form("crossed", "Clip", X, F32(1), F32(-1), opset=11),
    form("attributes", "Slice", X, opset=9, starts=[1, -4], ends=[99, -1], axes=[1, 3]),
    form("backward", "Slice", X, ints(-1, 99), ints(-(2**63), 0), ints(1, 2), ints(-2, -1)),
    form("backward from before", "Slice", X, ints(-99), ints(-99), ints(1), ints(-1)),
    form("huge step", "Slice", X, ints(0), ints(2**63 - 1), ints(3), ints(2**31 - 1)),
    form("attributes", "Pad", X, opset=9, pads=[0, 0, 1, 2, 0, 1, 3, 0], value=1.5),
    form("reflect", "Pad", X, opset=9, pads=[0, 0, 1, 2, 0, 0, 3, 0], mode="reflect"),
    form("cropping", "Pad", X, ints(0, -1, 1, 2, 0, 0, -2, 0), F32(3), fed=3),
    form("attribute", "Squeeze", floats(1, 3, 1), opset=11, axes=[-1]),
    form("all", "Squeeze", floats(1, 3, 1), opset=9),
    form("attribute", "Unsqueeze", X, opset=11, axes=[-1, 0]),
    form("attribute", "Split", X, opset=11, axis=1, split=[1, 5], dtypes=[F32] * 2),
    form("equal", "Split", X, opset=9, axis=1, dtypes=[F32] * 3),
    form("attribute", "TopK", X, opset=9, k=3, axis=2, dtypes=[F32, np.int64]),
    form("input", "TopK", X, ints(2), opset=10, dtypes=[F32, np.int64]),
    form("ratio", "Dropout", X, opset=9, ratio=0.3),
    form("old", "Scatter", floats(3, 2), ints(2, 0)[None], floats(1, 2), opset=9),
    form("old", "BatchNormalization", X, *floats(3, 6), POSITIVE, opset=7, spatial=1),
    form("of rows", "BatchNormalization", floats(4, 6), *floats(3, 6), POSITIVE, opset=9),
    form("1-D", "InstanceNormalization", floats(2, 6, 9) + 100, *floats(2, 6), opset=9),
    form("by channel", "GroupNormalization", X, *floats(2, 6), opset=21, num_groups=3),
    form("by channel", "PRelu", X, floats(6, 1, 1), opset=9),
    form("column bias", "Gemm", floats(4, 3), floats(3, 4), floats(4, 1), opset=9),
    form("scaled", "Gemm", floats(3, 4), floats(5, 3), floats(5), alpha=0.5, transA=1, transB=1),
    form("batched", "MatMul", floats(2, 1, 3, 4), floats(5, 4, 6), fed=2),
    form("integers", "MatMul", ints(1, 2, 3)[None], ints(4, 5, 6), dtypes=[np.int64]),
    form("negative", "Div", ints(-7, 7, -7, 6), ints(2, -2, -2, 3), dtypes=[np.int64]),
    form("scattered", "Gather", X, ints(4, -1, 0, 0).reshape(2, 2), axis=1),
    form("evenly spaced", "Gather", X, ints(6, 3, 0), axis=-1),
    form("nearest", "Upsample", X, opset=7, scales=[1.0, 1.0, 2.0, 3.0]),
    form("linear", "Upsample", X, np.array([1, 1, 2, 1.5], F32), opset=9, mode="linear"),
    form("nearest", "Resize", X, np.array([1, 1, 0.6, 1.7], F32), opset=10),
    form("linear", "Resize", X, np.array([1, 1, 0.6, 1.7], F32), opset=10, mode="linear"),
    form("integers", "Resize", stored(np.int32, 1, 3, 4), None, None, ints(1, 5, 9),
         dtypes=[np.int32]),
    form("bytes", "Resize", stored(np.uint8, 1, 2, 3, 4), None, None, ints(1, 2, 5, 9),
         mode="linear", dtypes=[np.uint8], steps=1),
    form("old", "RoiAlign", X, np.array([[0, 1, 4, 3], [-3, 2, 9, 2]], F32), ints(1, 0),
         opset=10, output_height=2, output_width=3),
    form("old names", "GridSample", X, floats(2, 3, 4, 2), opset=16, mode="bicubic",
         padding_mode="reflection"),
    form("attention", "Einsum", floats(2, 3, 4, 5), floats(2, 6, 4, 5),
         equation="bqhd,bkhd->bhqk", fed=2),
    form("three", "Einsum", floats(2, 3), floats(3, 4), floats(4, 2), equation="ij,jk,ki"),
    form("broadcast", "Einsum", floats(2, 1, 3, 4), floats(1, 5, 4), equation="...ij,...j->...i"),
    form("ceil", "LpPool", X, opset=18, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1, p=3),
    form("contributed", "com.microsoft.Gelu", X),
    *(
        form("attribute", f"Reduce{kind}", np.abs(X), opset=11, axes=[-1, 1], keepdims=0)
        for kind in "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare".split()  # noqa: SIM905
    ),
    *(form(f"{p}", "Pow", np.abs(X) + 1, F32(p)) for p in (-2, -1, -0.5, 0.5, 1, 2, 2.5, 3, 4)),
]  # fmt: skip


@pytest.mark.parametrize(("operator", "inputs", "options"), FORMS)
def test_form(operator, inputs, options):
    check(operator, *inputs, **options)


@st.composite
def windows(draw):
    """Spatial sizes, and the attributes of a window that fits them."""
    rank = draw(st.integers(1, 3))

    def each(low, high):
        return draw(st.lists(st.integers(low, high), min_size=rank, max_size=rank))

    kernel = each(1, 3)
    attributes = {"kernel_shape": kernel, "strides": [draw(st.integers(1, k)) for k in kernel]}
    auto_pad = draw(st.sampled_from(["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]))
    if auto_pad == "NOTSET":  # ONNX Runtime refuses SAME with dilation
        attributes["dilations"] = each(1, 2)
        attributes["pads"] = [draw(st.integers(0, k - 1)) for k in kernel * 2]
    return each(5, 8), attributes | {"auto_pad": auto_pad}


@given(windows(), st.integers(1, 3))
def test_convolutions(window, group):
    sizes, attributes = window
    x, weight = floats(2, 2 * group, *sizes), floats(2 * group, 2, *attributes["kernel_shape"])
    for operator in ("Conv", "ConvTranspose"):
        check(operator, x, weight, floats(2 * group), opset=11, group=group, **attributes)


@given(windows(), st.booleans(), st.booleans())
def test_pools(window, ceil_mode, flag):
    sizes, attributes = window
    x, attributes["ceil_mode"] = floats(2, 3, *sizes), ceil_mode
    check("MaxPool", x, storage_order=flag, dtypes=[F32, np.int64], **attributes)
    if ceil_mode and flag:  # the one combination that is refused with dilation
        attributes.pop("dilations", None)
    check("AveragePool", x, opset=19, count_include_pad=flag, **attributes)


MAPPINGS = [
    "half_pixel",
    "pytorch_half_pixel",
    "half_pixel_symmetric",
    "align_corners",
    "asymmetric",
]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
SIDES = st.tuples(st.integers(1, 20), st.integers(1, 20))
SCALES = st.tuples(*[st.sampled_from([0.3, 0.5, 0.6, 0.7, 1, 1.5, 2, 2.5, 3])] * 2)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@given(SIDES, SIDES, SCALES, st.booleans(), st.sampled_from(MAPPINGS), st.sampled_from(ROUNDINGS))
def test_resize(mode, sides, new_sides, scales, by_scales, mapping, rounding):
    scaled = np.multiply(sides, scales, dtype=F32).astype(int)
    assume(scaled.all() and (scaled != sides).any())  # ONNX Runtime copies if no size changes
    target = (np.array([1, 1, *scales], F32), None) if by_scales else (None, ints(1, 2, *new_sides))
    attributes = {"coordinate_transformation_mode": mapping, "nearest_mode": rounding}
    check("Resize", floats(1, 2, *sides), None, *target, opset=19, mode=mode, **attributes)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("lengths", [None, [5, 2, 3]])
@pytest.mark.parametrize(
    ("operator", "gates", "attributes"),
    [
        ("RNN", 1, {}),
        ("RNN", 1, {"activations": ["Relu"], "clip": 0.8}),
        ("GRU", 3, {}),
        ("GRU", 3, {"linear_before_reset": 1, "clip": 0.8}),
        ("LSTM", 4, {}),
        ("LSTM", 4, {"input_forget": 1, "clip": 0.8}),
        ("LSTM", 4, {"activations": ["HardSigmoid", "Tanh", "LeakyRelu"],
                     "activation_alpha": [0.3, 0.1], "activation_beta": [0.4]}),
    ],
)  # fmt: skip
def test_recurrent_layers(operator, gates, attributes, lengths, direction):
    ways, rows, states = 1 + (direction == "bidirectional"), gates * 4, 1 + (operator == "LSTM")
    weights = floats(ways, rows, 6), floats(ways, rows, 4) / 2, floats(ways, 2 * rows)
    inputs = [*weights, lengths and np.array(lengths, np.int32), *floats(states, ways, 3, 4)]
    inputs += [floats(ways, 12)] * (operator == "LSTM")
    attributes = {k: v * ways if isinstance(v, list) else v for k, v in attributes.items()}
    options = {"direction": direction, "hidden_size": 4, "dtypes": [F32] * (1 + states)}
    check(operator, floats(5, 3, 6), *inputs, opset=9, **options, **attributes)


@pytest.mark.parametrize("centred", [0, 1])
def test_suppression_of_many_boxes(centred):
    boxes, scores = np.abs(floats(2, 300, 4)), floats(2, 3, 300)
    limits = ints(40), F32([0.3]), F32([0.1])
    check(
        "NonMaxSuppression",
        boxes,
        scores,
        *limits,
        fed=2,
        center_point_box=centred,
        dtypes=[np.int64],
    )


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"auto_pad": "VALID"}, [1, 10, 102, 20, 203, 30, 300]),
        ({"auto_pad": "SAME_UPPER"}, [1, 10, 102, 20, 203, 30]),
        ({"auto_pad": "SAME_LOWER"}, [10, 102, 20, 203, 30, 300]),
        ({"auto_pad": "SAME_UPPER", "output_padding": [1]}, [10, 102, 20, 203, 30, 300]),
        ({"output_shape": [6]}, [10, 102, 20, 203, 30, 300]),
        ({"output_shape": [1, 1, 6], "auto_pad": "SAME_UPPER"}, [1, 10, 102, 20, 203, 30]),
        ({"output_shape": [8]}, [1, 10, 102, 20, 203, 30, 300, 0]),
    ],
)
def test_transposed_convolution_padding(attributes, expected):
    x, weight = F32([[[1, 2, 3]]]), F32([[[1, 10, 100]]])
    (y,) = run(*one_node("ConvTranspose", x, weight, strides=[2], **attributes))
    assert y.ravel().tolist() == expected


@pytest.mark.parametrize(
    ("operator", "attributes", "mean", "deviation"),
    [("RandomNormal", {"mean": 3.0, "scale": 2.0}, 3, 2),
     ("RandomUniform", {"low": -2.0, "high": 4.0}, 1, 3**0.5)],
)  # fmt: skip
def test_random_distributions(operator, attributes, mean, deviation):
    (y,) = run(*one_node(operator, shape=[100, 200], seed=1.0, **attributes))
    assert (y.mean(), y.std()) == pytest.approx((mean, deviation), abs=0.05)
    (like,) = run(*one_node(f"{operator}Like", y, seed=1.0, **attributes))
    np.testing.assert_array_equal(like, y, strict=True)


def test_same_padding_counts_dilation():
    x, weight = floats(1, 1, 16, 16), floats(1, 1, 3, 3)
    same = run(*one_node("Conv", x, weight, dilations=[2, 2], auto_pad="SAME_UPPER"))
    explicit = run(*one_node("Conv", x, weight, dilations=[2, 2], pads=[2] * 4))
    np.testing.assert_array_equal(same, explicit)


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"kernel_shape": [2, 2]}, "contradicts"),
        ({"strides": [0, 1]}, "stride"),
        ({"strides": [1]}, "strides must hold 2"),
        ({"dilations": [4, 4]}, "does not fit"),
        ({"auto_pad": "VALID", "pads": [1] * 4}, "contradicts"),
        ({"group": 4}, "groups"),
    ],
)
def test_impossible_convolutions_are_refused(attributes, reason):
    with pytest.raises(ModelError, match=reason):
        run(*one_node("Conv", X, floats(3, 6, 3, 3), **attributes))
