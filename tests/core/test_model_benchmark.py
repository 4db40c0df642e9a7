"""bench/models.py times what is right, refuses what is wrong, and reports both ways."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import armops

onnx = pytest.importorskip("onnx")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("onnxruntime"), reason="needs onnxruntime"),
]

SCRIPT = Path(__file__).resolve().parents[2] / "bench/models.py"


@pytest.fixture
def benchmark(tmp_path, monkeypatch):
    """Runs the command on a folder that holds one model, whose input's width can vary."""
    text = """<ir_version: 8, opset_import: ["": 13]>
        g (float[n, width] x) => (float[n, width] y) { y = Tanh(x) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "a|<b>.onnx")
    monkeypatch.setenv("PYTHONPATH", str(Path(armops.__path__[0]).parent), prepend=os.pathsep)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return lambda *options: subprocess.run(
        [sys.executable, SCRIPT, tmp_path, *options], capture_output=True, text=True
    )


def test_a_table_and_a_chart(benchmark, tmp_path):
    done = benchmark("--shape", "x=2x64", "--chart", tmp_path / "chart.svg")
    assert done.returncode == 0, done.stderr
    assert "| a??b?.onnx | ONNX Runtime |" in done.stdout
    assert "a??b?.onnx" in ElementTree.parse(tmp_path / "chart.svg").getroot().itertext()


def test_a_size_that_can_vary_must_be_given(benchmark):
    done = benchmark()
    assert done.returncode == 1
    assert "input 'x' has shape ('n', 'width'): give it a --shape" in done.stderr


def test_a_wrong_result_is_not_timed(benchmark, tmp_path):
    options = "--shape", "x=2x64", "--json"
    assert json.loads(benchmark(*options).stdout)["rows"][0]["figures"]["armops"]["ms"] > 0
    (expected,) = tmp_path.rglob("expected.npz")
    np.savez(expected, np.ones((2, 64), np.float32))
    done = benchmark(*options)
    assert done.returncode == 1
    assert "in armops: ValueError('outputs differ" in done.stderr
    assert "ms" not in json.loads(done.stdout)["rows"][0]["figures"]["armops"]
