"""Whatever a file holds, the outcome is a result or a `ModelError` that says why not."""

import sys

import numpy as np
import pytest
from onnx_builder import (
    declare,
    floats,
    graph,
    helper,
    ints,
    load,
    model,
    node,
    one_node,
    onnx,
    run,
)

import armops
from armops import ModelError
from armops.formats.common.limits import MAX_NESTING

X = floats(1, 2, 6, 6)
FEEDS = {"x": X}
OWN_RESULT = graph([node("Neg", ["y"], ["t"])], outputs={"t": np.float32})


def small_network():
    nodes = [
        node("Conv", ["x", "w", "b"], ["conv"], pads=[1] * 4, strides=[1, 1], group=1),
        node("QuantizeLinear", ["conv", "scale", "zero"], ["q"]),
        node("DequantizeLinear", ["q", "scale", "zero"], ["real"]),
        node("MaxPool", ["real"], ["pool"], kernel_shape=[2, 2], strides=[2, 2]),
        node("Resize", ["pool", "", "", "sizes"], ["big"], mode="linear"),
        node("Slice", ["big", "start", "end", "axis"], ["cut"]),
        node("Gather", ["cut", "picks"], ["picked"], axis=1),
        node("Reshape", ["picked", "shape"], ["rows"]),
        node("Softmax", ["rows"], ["y"], axis=-1),
    ]
    weights = {
        "w": floats(3, 2, 3, 3),
        "b": floats(3),
        "scale": np.float32(0.1),
        "zero": np.int8(1),
    }
    weights |= {"sizes": ints(1, 3, 4, 4), "start": ints(1), "end": ints(3), "axis": ints(2)}
    return model(nodes, FEEDS, weights=weights | {"picks": ints(2, 0, 1), "shape": ints(3, -1)})


def test_one_error_names_everything_that_is_unsupported():
    body = graph([node("Det", ["state"], ["y"])], {"state": X})
    nodes = [
        node("Bernoulli", ["x"], ["a"]),
        node("Bernoulli", ["a"], ["b"]),
        node("Relu", ["b"], ["c"], colour="red"),
        node("Resize", ["c"], ["d"], mode="area", antialias=2),
        node("Loop", ["", "", "d"], ["e"], body=body),
        node("Fancy", ["e"], ["f"], domain="com.example"),
        node("MaxPool", ["f"], ["g"]),
        node("Add", ["g"], ["h"]),
        node("Neg", ["h", "h"], ["i", "j"]),
        node("Flatten", ["i"], ["y"], axis=1.5),
    ]
    with pytest.raises(ModelError) as caught:
        load(model(nodes, FEEDS, weights={"w": np.zeros(2, np.complex64)}, opset=99))
    findings = str(caught.value).partition(": ")[2].split("; ")
    assert findings[0].startswith("opset 99")
    assert set(findings[1:]) == {
        "tensors of type complex64",
        "operator Bernoulli (2 times)",
        "Relu with the attribute colour",
        "Resize with mode='area'",
        "Resize with antialias=2",
        "operator Loop",
        "operator Det",
        "operator com.example.Fancy",
        "MaxPool without the attribute kernel_shape",
        "Add without input 1",
        "Neg with 2 inputs",
        "Neg with 2 outputs",
        "Flatten with axis=1.5",
    }


@pytest.mark.parametrize(
    "bad",
    [node("\x1b[2J\n", ["x"], ["y"]), node("Neg", ["\x1b[2J\n"], ["y"]),
     node("Flatten", ["x"], ["y"], name="\x1b[2J\n", axis=9)],
)  # fmt: skip
def test_errors_hold_no_control_characters(bad):
    with pytest.raises(ModelError, match=r"\[2J") as caught:
        load(model([bad], FEEDS))
    assert str(caught.value).isprintable()


@pytest.mark.parametrize(
    ("nodes", "reason"),
    [
        ([node("Neg", ["ghost"], ["y"])], "'ghost' that nothing makes"),
        ([node("Neg", ["x"], ["t"])], "'y' that nothing makes"),
        ([node("Neg", ["x"], ["y"]), node("Abs", ["x"], ["y"])], "'y' twice"),
        ([node("Neg", ["y"], ["t"]), node("Abs", ["t"], ["y"])], "cycle"),
        ([node("If", ["x"], ["y"])], "two branches"),
        ([node("If", ["x"], ["y"], then_branch=OWN_RESULT, else_branch=OWN_RESULT)], "cycle"),
        ([node("Shape", ["x"], ["y"])], "declared as float32"),
    ],
)
def test_malformed_graphs(nodes, reason):
    with pytest.raises(ModelError, match=reason):
        load(model(nodes, FEEDS))


@pytest.mark.parametrize("dims", [[5], [2**40, 2**40], [-2, -2], [1] * 99])
def test_weights_must_fill_their_shape(dims):
    proto = model([node("Neg", ["w"], ["y"])])
    proto.graph.initializer.add(name="w", data_type=1, dims=dims, raw_data=bytes(16))
    with pytest.raises(ModelError, match="tensor 'w' cannot be read"):
        load(proto)


@pytest.mark.slow
def test_every_truncation_says_so():
    proto = small_network()
    del proto.opset_import[1:]
    data = proto.SerializeToString()
    for length in range(1, len(data)):
        with pytest.raises(ModelError, match="truncated"):
            armops.load(data[:length])


def with_external_data(path, **place):
    proto = model([node("Neg", ["w"], ["y"])])
    tensor = proto.graph.initializer.add(name="w", data_type=1, dims=[4], data_location=1)
    for key, value in place.items():
        tensor.external_data.add(key=key, value=str(value))
    path.write_bytes(proto.SerializeToString())
    return path


@pytest.fixture
def folder(tmp_path):
    inside = tmp_path / "model"
    inside.mkdir()
    for path in (tmp_path / "outside.bin", inside / "inside.bin"):
        path.write_bytes(bytes(16))
    (inside / "link.bin").symlink_to(tmp_path / "outside.bin")
    (inside / "up").symlink_to(tmp_path)
    return inside


@pytest.mark.parametrize(
    "location",
    ["../outside.bin", "link.bin", "up/outside.bin", "{}/inside.bin", "../model/inside.bin", ""],
)
def test_external_data_stays_in_the_model_s_folder(folder, location):
    with pytest.raises(ModelError, match="own folder"):
        armops.load(with_external_data(folder / "m.onnx", location=location.format(folder)))


@pytest.mark.parametrize(
    ("place", "reason"),
    [
        ({"location": "absent.bin"}, "no file 'absent.bin'"),
        ({"location": "a\0b"}, "null"),
        ({"offset": 1}, "truncated"),
        ({"offset": -16}, "offset -16"),
        ({"offset": "ten"}, "'ten'"),
        ({"length": 12}, "needs 16 bytes"),
    ],
)
def test_external_data_must_be_there(folder, place, reason):
    with pytest.raises(ModelError, match=reason):
        armops.load(with_external_data(folder / "m.onnx", **{"location": "inside.bin"} | place))


def test_external_data_needs_a_path(folder):
    path = with_external_data(folder / "m.onnx", location="inside.bin")
    assert armops.load(path)().shape == (4,)
    with pytest.raises(ModelError, match="by path"):
        armops.load(path.read_bytes())


@pytest.mark.parametrize("levels", [MAX_NESTING + 1, 200])
def test_deep_nesting_is_refused(levels):
    proto = model([], {"x": X, "flag": np.array(True)})
    inner, leaf = proto.graph, graph([node("Neg", ["x"], ["y"])])
    for _ in range(levels):
        branches = inner.node.add(op_type="If", input=["flag"], output=["y"]).attribute
        branches.append(helper.make_attribute("else_branch", leaf))
        inner = branches.add(name="then_branch", type=onnx.AttributeProto.GRAPH).g
        inner.output.append(declare("y"))
    inner.node.extend(leaf.node)
    with pytest.raises(ModelError, match="nested"):
        load(proto)


def calling(name, *callees):
    links = ["a", *(f"t{index}" for index in range(len(callees) - 1)), "b"]
    body = [node(c, [links[i]], [links[i + 1]], domain="local") for i, c in enumerate(callees)]
    return helper.make_function("local", name, ["a"], ["b"], body, [])


def test_a_function_that_calls_itself_is_refused():
    with pytest.raises(ModelError, match="nested"):
        load(model([node("F", ["x"], ["y"], domain="local")], FEEDS, functions=[calling("F", "F")]))


def test_functions_that_expand_without_bound_are_refused():
    functions = [calling(f"F{level}", *[f"F{level + 1}"] * 10) for level in range(20)]
    with pytest.raises(ModelError, match="operators, and the limit is"):
        load(model([node("F0", ["x"], ["y"], domain="local")], FEEDS, functions=functions))


HUGE = 2**45


@pytest.mark.parametrize(
    ("operator", "inputs", "options"),
    [
        ("Expand", [X, ints(HUGE, 1, 1, 1, 1)], {}),
        ("Tile", [X, ints(HUGE, HUGE, 1, 1)], {}),
        ("Pad", [X, ints(0, 0, 0, HUGE, 0, 0, 0, 0)], {"mode": "reflect"}),
        ("Resize", [X, None, None, ints(1, 2, HUGE, 6)], {}),
        ("Resize", [X, None, np.float32([1, 1, 3e38, 1])], {}),
        ("Resize", [X, None, np.float32([1, 1, 1e-30, 1])], {"mode": "cubic", "antialias": 1}),
        ("MaxPool", [X], {"kernel_shape": [HUGE, 1], "pads": [HUGE, 0, 0, 0]}),
        ("ConvTranspose", [X, floats(2, 1, 1, 1)], {"strides": [HUGE, 1]}),
        ("ConstantOfShape", [ints(HUGE)], {"fed": 0}),
        ("Range", np.float32([0, HUGE, 1]), {"fed": 0}),
        ("OneHot", [ints(1), ints(HUGE), floats(2)], {}),
        ("Gather", [X, ints(HUGE)], {}),
    ],
)
def test_absurd_sizes_are_refused(operator, inputs, options):
    with pytest.raises(ModelError):
        run(*one_node(operator, *inputs, opset=19, **options))


@pytest.mark.parametrize(
    ("shape", "reason"), [([2**62, 4], "bytes"), ([0, 2**62, 4], "bytes"), ([1] * 33, "axes")]
)
def test_inputs_past_the_limits_are_refused(shape, reason):
    proto = model([node("Neg", ["x"], ["y"])])
    proto.graph.input.append(declare("x", shape=shape))
    with pytest.raises(ModelError, match=f"{reason} in one input"):
        load(proto)


@pytest.mark.parametrize(
    ("operator", "attributes"),
    [("RandomUniformLike", {"low": np.nan}), ("RandomNormalLike", {"scale": -1.0})],
)
def test_impossible_distributions_are_refused_at_load(operator, attributes):
    with pytest.raises(ModelError, match=operator):
        load(one_node(operator, X, **attributes)[0])


def test_an_endless_region_is_a_value_error():
    with pytest.raises(ValueError, match="RoiAlign cannot use these values"):
        run(*one_node("RoiAlign", X, np.float32([[0, 0, 3, np.inf]]), ints(0)))


@pytest.mark.filterwarnings("error")
def test_odd_numbers_raise_no_warnings():
    (means,) = run(*one_node("ReduceMean", floats(2, 0), axes=[1], fed=0))
    np.testing.assert_array_equal(means, np.full((2, 1), np.nan, np.float32), strict=True)
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    far = np.float32([3e38, 3e38])
    (outside,) = run(*one_node("Resize", floats(5), far, None, ints(2), **crop))
    assert outside.tolist() == [7, 7]


@pytest.mark.skipif(sys.maxsize < HUGE, reason="NumPy cannot make such an array")
def test_empty_tensors_cost_nothing_whatever_their_other_sizes():
    hollow = np.empty((0, HUGE), np.float32)
    assert run(*one_node("Trilu", hollow, fed=0))[0].shape == hollow.shape
    (y,) = run(*one_node("ScatterElements", X[0, 0], hollow.astype(np.int64), hollow))
    np.testing.assert_array_equal(y, X[0, 0])
    with pytest.raises(ModelError, match="no regions"):
        run(*one_node("RoiAlign", hollow[:, None, None], floats(1, 4), ints(0), fed=0))
