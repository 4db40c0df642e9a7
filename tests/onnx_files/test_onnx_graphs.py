"""Whole-graph matters: branches, functions, order, storage, edges and pickling."""

import pickle

import numpy as np
import pytest
from onnx_builder import (
    assert_agrees,
    assert_same,
    declare,
    floats,
    graph,
    helper,
    ints,
    load,
    model,
    node,
    onnx,
    peer,
    run,
)

import armops
from armops.formats.onnx import operator_names, operators

X = floats(2, 3)


def branch(*nodes, **weights):
    return graph(nodes, outputs={nodes[-1].output[0]: np.float32}, weights=weights)


def branching():
    """Both branches use the same names, and one holds a second If that looks at the data."""
    inner = node(
        "If",
        ["positive"],
        ["t"],
        then_branch=branch(node("Add", ["x", "w"], ["u"])),
        else_branch=branch(node("Concat", ["x", "x"], ["u"], axis=0)),
    )
    nodes = [
        node("ReduceSum", ["x"], ["sum"], keepdims=0),
        node("Greater", ["sum", "zero"], ["positive"]),
        node(
            "If",
            ["flag"],
            ["chosen"],
            then_branch=branch(inner, w=floats(3)),
            else_branch=branch(node("Mul", ["x", "w"], ["t"]), w=floats(3, seed=1)),
        ),
        node("Relu", ["chosen"], ["y"]),
    ]
    return model(nodes, {"x": X, "flag": np.array(True)}, weights={"zero": np.float32(0)})


def test_each_run_takes_its_own_branches_even_after_pickling():
    ours, theirs = pickle.loads(pickle.dumps(load(branching()))), peer(branching())
    for flag, x in [(True, X + 5), (False, X), (True, X - 5), (True, X + 4), (False, -X)]:
        feeds = {"x": x, "flag": np.array(flag)}
        assert_same(ours.run(feeds).values(), theirs.run(None, feeds))


def test_nodes_may_come_in_any_order():
    proto, feeds = branching(), {"x": X + 5, "flag": np.array(True)}
    expected = run(proto, feeds)
    proto.graph.node.reverse()
    assert_same(run(proto, feeds), expected)


def test_every_translator_pickles():
    for name in set(operator_names()) - {"If"}:
        for opset in (9, operators.NEWEST_OPSET):
            if operator := operators.find(name, opset):
                assert callable(pickle.loads(pickle.dumps(operator.translate)))


def test_functions_are_inlined_with_their_attributes():
    leak = node("LeakyRelu", ["a"], ["t"])
    leak.attribute.add(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT)
    body = [leak, node("Add", ["t", "a"], ["b"])]
    opsets = [helper.make_opsetid("", 17)]
    function = helper.make_function("local", "Leak", ["a"], ["b"], body, opsets, ["slope"])
    nodes = [
        node("Leak", ["x"], ["t"], domain="local", slope=0.5),
        node("Leak", ["t"], ["y"], domain="local"),
    ]
    assert_agrees(model(nodes, {"x": X}, functions=[function]), {"x": X})


def test_sizes_that_depend_on_the_data():
    nodes = [
        node("Greater", ["x", "zero"], ["mask"]),
        node("NonZero", ["mask"], ["found"]),
        node("Transpose", ["found"], ["points"]),
        node("GatherND", ["x", "points"], ["picked"]),
        node("Sqrt", ["picked"], ["y"]),
    ]
    proto = model(nodes, {"x": X}, weights={"zero": np.float32(0)})
    ours = load(proto)
    for x in (X, -X, np.abs(X), -np.abs(X), X * 2):
        assert_same([ours(x)], [np.sqrt(x[x > 0])])


def test_an_output_may_be_an_input_a_weight_or_another_node_s_input():
    nodes = [node("Neg", ["x"], ["t"]), node("Exp", ["t"], ["y"])]
    outputs = {"y": np.float32, "x": np.float32, "w": np.int64, "t": np.float32}
    results = load(model(nodes, {"x": X}, outputs, {"w": ints(4, 5)})).run({"x": X})
    assert list(results) == ["y", "x", "w", "t"]
    assert_same(results.values(), [np.exp(-X), X, ints(4, 5), -X])


def test_outputs_may_be_left_out():
    nodes = [
        node("Split", ["x"], ["", "t", ""], axis=1),
        node("BatchNormalization", ["t", "one", "one", "one", "one"], ["y", "", ""], epsilon=0.0),
    ]
    proto = model(nodes, {"x": X}, weights={"one": np.float32([1])})
    assert_same(run(proto, {"x": X}), [X[:, 1:2]])


def test_half_precision_graphs_are_computed_in_float32():
    x, w = X.astype(np.float16), floats(3, 4).astype(np.float16)
    nodes = [node("MatMul", ["x", "w"], ["t"]), node("Sigmoid", ["t"], ["y"])]
    y = load(model(nodes, {"x": x}, {"y": np.float16}, {"w": w}))(x)
    assert y.dtype == np.float16
    np.testing.assert_allclose(y, 1 / (1 + np.exp(-(x.astype(float) @ w))), rtol=2**-11)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("dtype", "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8".split())  # noqa: SIM905
def test_weights_of_every_type_as_bytes_or_as_lists(dtype, raw):
    values = np.array([[-100, 0, 3], [1, 127, -1]]).astype(dtype)
    proto = model([node("Identity", ["w"], ["y"])], outputs={"y": dtype})
    code = helper.np_dtype_to_tensor_dtype(values.dtype)
    data = values.tobytes() if raw else values.ravel()
    proto.graph.initializer.append(helper.make_tensor("w", code, values.shape, data, raw))
    np.testing.assert_array_equal(run(proto, {})[0], values, strict=True)


def test_bfloat16_weights():
    proto = model([node("Cast", ["w"], ["y"], to=onnx.TensorProto.FLOAT)])
    proto.graph.initializer.add(name="w", data_type=16, dims=[2], raw_data=b"\xc0\x3f\x20\xc1")
    assert run(proto, {})[0].tolist() == [1.5, -10]


def test_external_data(tmp_path):
    weights = {"w": floats(3, 4), "b": floats(4)}
    proto = model([node("Gemm", ["x", "w", "b"], ["y"])], {"x": X}, weights=weights)
    (tmp_path / "data").mkdir()
    options = {"save_as_external_data": True, "location": "data/all.bin", "size_threshold": 0}
    onnx.save(proto, tmp_path / "model.onnx", **options)
    loaded = armops.load(tmp_path / "model.onnx")
    (tmp_path / "data" / "all.bin").unlink()
    assert_same([pickle.loads(pickle.dumps(loaded))(X)], [X @ weights["w"] + weights["b"]])


def test_edges_and_metadata():
    proto = model([node("Add", ["x", "w"], ["y"])], weights={"w": floats(3)})
    proto.graph.input.extend([declare("x", shape=["batch", None, -1, 3]), declare("w", shape=[3])])
    proto.producer_name = "a tool"
    helper.set_model_props(proto, {"names": "{0: 'cat'}"})
    loaded = load(proto)
    assert [(x.name, x.shape) for x in loaded.inputs] == [("x", ("batch", None, None, 3))]
    assert loaded.metadata["metadata_props"] == {"names": "{0: 'cat'}"}
    assert (loaded.metadata["producer_name"], loaded.metadata["graph_name"]) == ("a tool", "test")


def test_names_need_not_be_utf8():
    data = model([node("Neg", ["x"], ["????"]), node("Abs", ["????"], ["y"])], {"x": X})
    loaded = armops.load(data.SerializeToString().replace(b"????", b"\xff\xfe\xfd\xfc"))
    assert_same([loaded(X)], [np.abs(X)])
