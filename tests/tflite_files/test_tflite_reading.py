"""What a file says about itself, and files that are not, or are no longer, models."""

import gzip
import io
import pickle
import sys
import tarfile
import zipfile

import numpy as np
import pytest
from litert_peer import PRECISIONS, noise, one_operator
from support.tflite_writer import (
    Graph,
    Operator,
    Table,
    Tensor,
    holding,
    options,
    small_classifier,
    write,
)

import armops
from armops import formats
from armops.compat.tflite import Interpreter
from armops.formats import files


def test_inputs_outputs_and_metadata():
    model = armops.load(small_classifier("uint8"))
    (picture,), (scores,) = model.inputs, model.outputs
    assert picture[:3] == ("picture", (None, 8, 8, 3), np.uint8)
    assert (picture.quantization.scale, picture.quantization.zero_point) == (1 / 128, 128)
    assert scores[:3] == ("scores", (None, 4), np.uint8)
    signature = {"inputs": {"image": "picture"}, "outputs": {"logits": "scores"}}
    assert model.metadata["signatures"] == {"serving_default": signature}
    assert model.metadata["entries"] == {"note": b"hi"}


def test_weights_are_views_of_the_file():
    data = small_classifier()
    whole = np.frombuffer(data, np.uint8)
    weights = formats.read(data).constants.values()
    assert len(weights) == 4
    assert all(np.shares_memory(array, whole) for array in weights)


def test_a_buffer_may_be_reused_after_loading():
    data, x = bytearray(small_classifier()), noise((1, 8, 8, 3)).data
    model, expected = armops.load(data), armops.load(bytes(data))(x)
    data[:] = bytes(len(data))
    np.testing.assert_array_equal(model(x), expected)


def test_content_decides_the_format(tmp_path):
    (tmp_path / "model.onnx").write_bytes(small_classifier())
    assert armops.load(tmp_path / "model.onnx").metadata["format"] == "tflite"


def test_tensors_may_share_a_name_or_have_none():
    a, b, y = Tensor((2,), name="x"), Tensor((2,), name="x"), Tensor((2,), name="")
    model = armops.load(write(Graph([a, b], [y, a, y], [Operator("SUB", [a, b], [y])])))
    results = model(np.float32([5, 7]), np.float32([1, 2]))
    assert [x.tolist() for x in results] == [[4, 5], [5, 7], [4, 5]]


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_models_pickle(dtype):
    model, x = armops.load(small_classifier(dtype)), noise((2, 8, 8, 3), dtype).data
    expected = model(x)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model))(x), expected)


def test_one_error_names_everything_unsupported():
    x, weight = Tensor((1, 4)), noise((4, 4))
    a, b, c, d = (Tensor((1, 4)) for _ in range(4))
    wide, words = Tensor((1, 4), "int16", scale=0.1), Tensor((1,), "string")
    dense = options("FullyConnected", weights_format=1, fused_activation_function=5)
    operators = [
        Operator("SVDF", [x], [a]),
        Operator("SVDF", [a], [b]),
        Operator("FlexErf", [b], [c]),
        Operator("FULLY_CONNECTED", [c, weight], [d], dense),
        Operator("CONV_2D", [d], [Tensor()], options("Conv2D", padding=7)),
        Operator("QUANTIZE", [d], [wide]),
        Operator("Clear\x1b[2J", [words], [Tensor()]),
    ]
    with pytest.raises(armops.ModelError) as caught:
        armops.load(write(Graph([x, words], [wide], operators)))
    for finding in (
        "operator SVDF (2 times)",
        "FlexErf (a TensorFlow operator",
        "FULLY_CONNECTED with weights_format=1",
        "FULLY_CONNECTED with fused_activation_function=5",
        "CONV_2D with padding=7",
        "CONV_2D with these 1 inputs",
        "16-bit quantized",
        "STRING",
        r"Clear\x1b[2J",
    ):
        assert finding in str(caught.value)


def test_an_option_from_a_newer_schema_is_refused():
    class Newer(Table):
        def write(self, builder):
            builder.StartObject(2)
            builder.PrependInt32Slot(1, 9, 0)
            return builder.EndObject()

    data, _ = one_operator("SOFTMAX", [noise((1, 4))], Tensor(), Newer("SoftmaxOptions"))
    with pytest.raises(armops.ModelError, match="field 1 of SoftmaxOptions"):
        armops.load(data)


def test_an_edge_tpu_model_says_so():
    data, _ = one_operator("edgetpu-custom-op", [noise((4,), "uint8")], Tensor(), b"compiled")
    with pytest.raises(armops.ModelError, match="Edge TPU"):
        armops.load(data)


def _zip(name):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, small_classifier())
    return buffer.getvalue()


def _tar():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.tflite"))
    return buffer.getvalue()


IMPOSTORS = {
    "empty": b"",
    "truncated": b"\x1c\0\0\0TF",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12\n",
    "web page": b"\n\n\n<!DOCTYPE html>\n<html lang='en'>\xe2\x80\x94",
    "text that begins '404: Not Found'": b"404: Not Found",
    "zip archive": _zip("model.tflite"),
    "PyTorch": _zip("archive/data.pkl"),
    "compressed archive": gzip.compress(small_classifier()),
    "tar archive": _tar(),
    "Keras": b"\x89HDF\r\n\x1a\n\0\0",
    "picture": b"\x89PNG\r\n\x1a\n\0\0",
}


@pytest.mark.parametrize("message", IMPOSTORS)
def test_other_things_under_a_models_name(message, tmp_path):
    path = tmp_path / "model.tflite"
    path.write_bytes(IMPOSTORS[message])
    for model in (path, str(path), IMPOSTORS[message]):
        with pytest.raises(armops.ModelError, match=f"is not a model: it is .*{message}"):
            armops.load(model)


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(armops.ModelError, match="is a folder"):
        armops.load(tmp_path)
    for kind in (armops.ModelError, FileNotFoundError):
        with pytest.raises(kind, match=r"no model file .*absent\.tflite"):
            armops.load(tmp_path / "absent.tflite")
    with pytest.raises(TypeError, match="path or bytes, got int"):
        armops.load(3)


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.tflite", "wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)
    with pytest.raises(armops.ModelError, match=f"the limit is {files.MAX_FILE_BYTES}"):
        armops.load(file.name)


def test_a_file_cut_anywhere_says_that_it_is_truncated():
    data = small_classifier("int8")
    for length in range(1, len(data) - 16, 7):  # the last bytes are a name and padding
        with pytest.raises(armops.ModelError, match="truncated"):
            armops.load(data[:length])


@pytest.mark.parametrize(
    ("operand", "message"),
    [
        (Tensor((4,)), "read before anything has written it"),
        (Tensor((4,), data=np.zeros(3, np.float32)), r"shape \(4,\) has 12 bytes"),
        (Tensor((-4,), data=np.zeros(4, np.float32)), r"shape \(-4,\)"),
        (holding(np.zeros(4, np.int8), scale=-1.0), "scale must be positive"),
        (holding(np.zeros(4, np.int8), scale=[1.0, 2.0]), "or 4 for axis 0"),
        (holding([1.0, 2.0, 3.0]), "do not broadcast"),
        (holding([1, 2, 3, 4]), "must be float32"),
    ],
)
def test_inconsistent_files(operand, message):
    with pytest.raises(armops.ModelError, match=message):
        armops.load(one_operator("ADD", [noise((4,)), operand], Tensor())[0])


def test_operands_that_numpy_would_choke_on_are_refused():
    shift = one_operator("RIGHT_SHIFT", [noise((4,), "int32"), noise((4,))], Tensor((), "int32"))
    spectrum = one_operator("RFFT2D", [noise((1, 4)), [1, 2**30]], Tensor((), "complex64"))
    for (data, _), message in ((shift, "must be int32"), (spectrum, "a transform may have")):
        with pytest.raises(armops.ModelError, match=message):
            armops.load(data)


def test_an_input_past_the_limit_is_refused():
    data, _ = one_operator("NEG", [Tensor((2**30,) * 3)], Tensor())
    with pytest.raises(armops.ModelError, match="bytes in one input"):
        armops.load(data)


@pytest.mark.skipif(sys.maxsize < 2**32, reason="such a shape is refused sooner")
def test_the_interpreter_refuses_a_shape_that_its_details_cannot_hold():
    data, _ = one_operator("TILE", [noise((4, 2)), [2**30, 0]], Tensor())
    interpreter = Interpreter(model_content=data)
    interpreter.allocate_tensors()
    with pytest.raises(armops.ModelError, match="items along one axis"):
        interpreter.get_output_details()


def test_the_interpreter_blames_the_model_for_a_size_that_it_cannot_take():
    interpreter = Interpreter(model_content=small_classifier())
    interpreter.resize_tensor_input(0, [1, 8, 8, 2])
    with pytest.raises(armops.ModelError, match="cannot prepare"):
        interpreter.allocate_tensors()


@pytest.mark.parametrize(
    ("name", "operands"),
    [
        ("DYNAMIC_UPDATE_SLICE", [noise((4,)), noise((2,), "complex64"), [1]]),
        ("SPARSE_TO_DENSE", [[1, 3], [5], noise((2,), "complex64"), 0.0]),
    ],
)
def test_values_of_another_type_are_not_written_into_a_tensor(name, operands):
    with pytest.raises(armops.ModelError, match="must be float32, got complex64"):
        armops.load(one_operator(name, operands, Tensor())[0])
