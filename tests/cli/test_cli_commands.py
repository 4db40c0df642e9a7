"""`armops run`, `bench` and `info`, as a user calls them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.tflite_writer import Graph, Operator, Tensor, small_classifier, write

import armops
from armops.cli import bench, main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for dtype in ("float32", "int8", "uint8"):
        Path(f"{dtype}.tflite").write_bytes(small_classifier(dtype))
    a, b = Tensor((2, 3), name="a"), Tensor((2, 3), name="b")
    y, z = Tensor((2, 3), name="file"), Tensor((2, 3), name="z\x1b[2J")
    operators = [Operator("SUB", [a, b], [y]), Operator("LOG", [b], [z])]
    Path("two.tflite").write_bytes(write(Graph([a, b], [y, z], operators)))
    operators = [Operator("SVDF", [a], [y]), Operator("Odd", [y], [z])]
    Path("odd.tflite").write_bytes(write(Graph([a], [z], operators)))
    Image.new("RGB", (30, 20), "lime").save("green.png")
    Path("labels.txt").write_text("red\ngreen\x1b]0;title\x07\nblue\nnothing\n")
    Path("short.txt").write_text("yes\nno\n")
    np.save("a.npy", np.arange(6.0).reshape(2, 3))
    np.save("objects.npy", np.array([None]))


@pytest.fixture
def command(capsys):
    def run(line, status=0):
        try:
            returned = main(line.split())
        except SystemExit as stop:
            returned = stop.code
        out, err = capsys.readouterr()
        assert returned == status, err
        assert (out + err).replace("\n", "").isprintable()
        return json.loads(out) if "--json" in line else err if status else out

    return run


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
def test_run_names_the_top_classes(command, dtype):
    said, output, best, _ = command(
        f"run {dtype}.tflite green.png --labels labels.txt --top 2"
    ).splitlines()
    assert said.startswith(f"input picture (1, 8, 8, 3) {dtype}: green.png, centre crop")
    assert ("ImageNet" in said) == (dtype == "float32")
    assert output.startswith(f"output scores (1, 4) {dtype}")
    assert best.split()[1:] == ["class", "1", r"green\x1b]0;title\x07"]


@pytest.mark.parametrize("mean", ["--mean 0 55 -1", "--mean=0,55,-1", "--mean 0, 55, -1"])
def test_mean_and_std(command, mean):
    report = command(f"run {mean} --std 100 float32.tflite green.png --json")
    assert "(pixel - mean 0,55,-1) / std 100" in report["inputs"][0]["from"]
    top = report["outputs"][0]["top"]
    assert top[0]["score"] == pytest.approx(4 * 2 * (22 / 24) ** 2)  # the blur darkens the edges
    assert sum(entry["probability"] for entry in top) == pytest.approx(1)


def test_arrays_in_and_out(command):
    assert "saved out.npz" in command("run two.tflite b=1 a.npy -o out.npz")
    with np.load("out.npz") as saved:
        assert list(saved) == ["file", "z\x1b[2J"]
        np.testing.assert_array_equal(saved["file"], np.load("a.npy") - 1)
    command("run uint8.tflite green.png -o out.npy")
    assert np.load("out.npy").argmax() == 1


def test_missing_inputs_are_declared_zeros(command):
    assert "b (2, 3) float32: not given, so zeros" in command("run two.tflite a.npy")
    assert command("run two.tflite a.npy --json")["outputs"][1]["values"] == [None] * 6


def test_a_failed_save_leaves_the_old_file(command, monkeypatch):
    def fill_the_disk(file, array):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    Path("out.npy").write_text("old")
    before = set(Path().iterdir())
    monkeypatch.setattr(np, "save", fill_the_disk)
    assert "No space left" in command("run uint8.tflite green.png -o out.npy", 1)
    assert Path("out.npy").read_text() == "old"
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "required"),
        ("run float32.tflite", 2, "required: input"),
        ("run float32.tflite green.png --threads 0", 2, "above 0"),
        ("run float32.tflite green.png --mean 1,2", 2, "one number or three"),
        ("run float32.tflite green.png --std 0", 1, "--std must be above 0"),
        ("run absent.tflite green.png", 1, "no model file absent.tflite"),
        ("run green.png float32.tflite", 1, "green.png is not a model: it is a picture"),
        ("run float32.tflite absent.png", 1, "absent.png: No such file"),
        ("run float32.tflite .", 1, "Is a directory"),
        ("run float32.tflite labels.txt", 1, "neither a picture nor a .npy"),
        ("run float32.tflite objects.npy", 1, "cannot read the array objects.npy"),
        ("run float32.tflite a.npy", 1, "8, 8, 3"),
        ("run float32.tflite green.png green.png", 1, "too many"),
        ("run float32.tflite image=green.png", 1, "no input 'image'; its inputs are 'picture'"),
        ("run float32.tflite green.png --labels short.txt", 1, "has 2 labels"),
        ("run float32.tflite green.png --labels absent.txt", 1, "absent.txt: No such file"),
        ("run float32.tflite green.png -o absent/out.npy", 1, "cannot write absent/out.npy"),
        ("run float32.tflite green.png -o green.png", 1, "must end in .npy or .npz"),
        ("run uint8.tflite 300", 1, "cannot hold 300"),
        ("run two.tflite green.png", 1, "does not take one picture"),
        ("run two.tflite a=a.npy a=a.npy", 1, "given twice"),
        ("run two.tflite a.npy -o out.npy", 1, "has 2 outputs"),
        ("bench float32.tflite --shape 1,9,9,3", 1, "8, 8, 3"),
        ("info odd.tflite", 1, "operator SVDF; operator Odd"),
    ],
)
def test_mistakes_give_one_line(command, line, status, message):
    (said,) = command(line, status).splitlines()
    assert message in said


def test_info(command):
    report = command("info int8.tflite --shape 2x8x8x3 --json")
    picture = {"name": "picture", "shape": [None, 8, 8, 3], "dtype": "int8"}
    assert report["inputs"] == [{**picture, "scale": 1 / 128, "zero_point": 0}]
    assert report["operators"] == {"CONV_2D": 1, "MEAN": 1, "FULLY_CONNECTED": 1}
    assert report["multiply_adds"] == 2 * (8 * 8 * 3 * 27 + 12)
    text = command("info int8.tflite")
    assert all(words in text for words in ("(?, 8, 8, 3)", "zero point 0", "working memory"))
    assert "SVDF" in command("info odd.tflite --json", 1)["error"]


def test_bench_a_file(command):
    report = command("bench uint8.tflite --runs 2 --threads 1 --profile --json")
    assert (report["runs"], report["threads"], report["backend"]) == (2, 1, armops.backend())
    assert sum(layer["multiply_adds"] for layer in report["layers"]) == report["multiply_adds"] > 0
    text = command("bench uint8.tflite green.png --runs 2 --profile")
    assert all(words in text for words in ("CPU", "back end", "latency", "GMAC/s", "blurred"))


@pytest.mark.slow
def test_bench_the_built_in_model(command, monkeypatch):
    text = command("bench --runs 1")
    assert "seeded random weights" in text
    assert "agrees with the scalar back end" in text
    monkeypatch.setattr(bench, "TOLERANCE", -1)
    assert "differs from the scalar" in command("bench --runs 1", 1)


def test_python_dash_m(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(armops.__file__).parents[1]), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    Path("labels.txt").write_text("rouge\nvert doré\nbleu\nrien", encoding="utf-8")
    line = "-m armops run uint8.tflite green.png --labels labels.txt"
    assert rb"vert dor\xe9" in subprocess.check_output([sys.executable, *line.split()])


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        "mobilenet_v2_fp32.onnx",
        "mobilenet_v2_int8_qdq.onnx",
        "mobilenet_v2_uint8_qop.onnx",
        "mobilenet_v3_small_fp32.onnx",
        "resnet18_fp16w.onnx",
        "resnet18_int8_qdq.onnx",
        "mobilenet_v2_int8.tflite",
        "mobilenet_v2_uint8.tflite",
    ],
)
def test_real_classifiers_are_right_by_default(command, shared, model):
    Path("data").symlink_to(shared)
    labels = "data/pictures/imagenet_labels.txt"
    names = Path(labels).read_text().splitlines()
    pictures = json.loads(Path("data/pictures/manifest.json").read_text())["pictures"]
    for picture, facts in pictures.items():
        if right := [names[number] for number in facts["imagenet_ids"]]:
            line = f"run data/models/{model} data/pictures/{picture} --labels {labels} --json"
            assert command(line)["outputs"][0]["top"][0]["label"] in right, picture


@pytest.mark.slow
def test_every_real_model_is_described(command, shared):
    Path("data").symlink_to(shared)
    for name in json.loads(Path("data/models/manifest.json").read_text()):
        inputs = "sr=16000 --shape 1,576" if "silero" in name else ""
        assert command(f"info data/models/{name} {inputs} --json")["multiply_adds"] > 0
