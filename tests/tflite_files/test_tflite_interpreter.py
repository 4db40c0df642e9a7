"""Scripts of the kinds that people write, run with both armops' Interpreter and LiteRT's."""

import numpy as np
import pytest
from litert_peer import PRECISIONS, noise
from support.tflite_writer import Graph, Operator, Tensor, options, small_classifier, write

import armops.compat.tflite


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(theirs, dict):
        assert list(ours) == list(theirs)
        assert_same(list(ours.values()), list(theirs.values()))
    elif isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(theirs, np.ndarray):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        tolerance = 1 if theirs.itemsize == 1 else 1e-5
        np.testing.assert_allclose(ours.astype(float), theirs, rtol=0, atol=tolerance)
    else:
        assert ours == theirs


@pytest.fixture
def compare():
    """Runs a script, which yields what it sees, against each module."""
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    return lambda script: assert_same(list(script(armops.compat.tflite)), list(script(litert)))


def refusal(function, *arguments, **keywords):
    with pytest.raises((RuntimeError, ValueError)) as caught:
        function(*arguments, **keywords)
    return "ValueError" if isinstance(caught.value, ValueError) else "RuntimeError"


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_the_usual_script(compare, dtype, tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(small_classifier(dtype))

    def script(tflite):
        interpreter = tflite.Interpreter(model_path=str(path), num_threads=2)
        yield interpreter.get_input_details()
        interpreter.allocate_tensors()
        (picture,), (scores,) = interpreter.get_input_details(), interpreter.get_output_details()
        yield picture, scores
        interpreter.set_tensor(picture["index"], noise((1, 8, 8, 3), dtype).data)
        interpreter.invoke()
        first = interpreter.get_tensor(scores["index"])

        interpreter.tensor(picture["index"])()[0][:, :] = noise((8, 8, 3), dtype, seed=1).data
        yield interpreter.get_tensor(picture["index"])
        interpreter.invoke()
        yield first, interpreter.tensor(scores["index"])().copy()

        interpreter.resize_tensor_input(picture["index"], [3, 8, 8, 3], strict=True)
        interpreter.allocate_tensors()
        yield interpreter.get_input_details(), interpreter.get_output_details()
        interpreter.resize_tensor_input(picture["index"], (2, 5, 6, 3))
        interpreter.allocate_tensors()
        interpreter.set_tensor(picture["index"], noise((2, 5, 6, 3), dtype).data)
        interpreter.invoke()
        yield interpreter.get_tensor(scores["index"])

    compare(script)


def test_mistakes_raise_the_same_types(compare, tmp_path):
    def script(tflite):
        yield refusal(tflite.Interpreter)
        yield refusal(tflite.Interpreter, str(tmp_path / "absent.tflite"))
        yield refusal(tflite.Interpreter, model_content=b"<html>Not found</html>")
        yield refusal(tflite.Interpreter, model_content=small_classifier(), num_threads=0)
        interpreter = tflite.Interpreter(model_content=small_classifier())
        x = np.zeros((1, 8, 8, 3), np.float32)
        yield refusal(interpreter.invoke)
        yield refusal(interpreter.set_tensor, 0, x)
        interpreter.allocate_tensors()
        yield refusal(interpreter.set_tensor, 0, x.astype(np.float64))
        yield refusal(interpreter.set_tensor, 0, x[0])
        yield refusal(interpreter.get_tensor, 999)
        yield refusal(interpreter.resize_tensor_input, 0, [1, 9, 9, 3], strict=True)
        interpreter.resize_tensor_input(0, [2, 8, 8, 3])
        yield refusal(interpreter.invoke)
        yield refusal(interpreter.get_signature_runner, "other")
        yield refusal(interpreter.get_signature_runner(), picture=x)

    compare(script)


def test_inner_tensors_and_weights(compare):
    def script(tflite):
        interpreter = tflite.Interpreter(
            model_content=small_classifier(),
            experimental_op_resolver_type=tflite.OpResolverType.BUILTIN_REF,
            experimental_preserve_all_tensors=True,
        )
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, noise((1, 8, 8, 3)).data)
        interpreter.invoke()
        for details in interpreter.get_tensor_details()[:8]:  # LiteRT's scratch tensors follow
            yield details, interpreter.get_tensor(details["index"])

    compare(script)


def test_signatures(compare):
    a, b, difference, x, y = (Tensor((1, 3)) for _ in range(5))
    data = write(
        Graph([a, b], [difference], [Operator("SUB", [a, b], [difference], options("Sub"))]),
        Graph([x], [y], [Operator("SQUARE", [x], [y])]),
        signatures={
            "compare": (0, {"new": a, "base": b}, {"change": difference}),
            "square": (1, {"x": x}, {"y": y}),
        },
    )

    def script(tflite):
        interpreter = tflite.Interpreter(model_content=data)
        yield interpreter.get_signature_list(), interpreter.num_subgraphs()
        yield refusal(interpreter.get_signature_runner)
        runner = interpreter.get_signature_runner("compare")
        yield runner.get_input_details(), runner.get_output_details()
        yield runner(base=noise((4, 3)).data, new=noise((4, 3), seed=1).data)
        yield interpreter.get_signature_runner("square")(x=noise((2, 3)).data)

    compare(script)


@pytest.mark.slow
def test_details_of_real_models(compare, shared):
    def script(tflite):
        for path in sorted(shared.glob("models/*.tflite")):
            interpreter = tflite.Interpreter(model_path=path)
            interpreter.allocate_tensors()
            yield interpreter.get_input_details(), interpreter.get_output_details()
            yield interpreter.get_signature_list()

    compare(script)


def test_delegates_are_refused():
    with pytest.raises(ValueError, match=r"libedgetpu\.so\.1: armops runs on the CPU"):
        armops.compat.tflite.load_delegate("libedgetpu.so.1")
    with pytest.raises(ValueError, match="experimental_delegates"):
        armops.compat.tflite.Interpreter(None, small_classifier(), [object()])
