"""Gets each model ready to be timed: seeded inputs, the outputs to expect, and converted files."""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import numpy as np
from model_runtimes import RUNTIMES, Array, Feeds, Job
from operators import CACHE

import armops
from armops import formats
from armops.graph.source import Instruction, Source
from armops.shapes import Shape

SAME_FILE_RUNTIMES = {".onnx": "onnxruntime", ".tflite": "litert"}
QUANTIZERS = {"QuantizeLinear", "DynamicQuantizeLinear", "QUANTIZE"}
SAMPLE_RATES = {"sr": 16000, "sample_rate": 16000}  # inputs that no random number suits

# For `model_timing.difference`. Rounding in 8 bits grows through a network, so that even one
# runtime's kernels disagree: that limit only tells a right network from a broken one.
TOLERANCES = {"float32": 1e-3, "float16": 0.05, "8-bit": 0.25}


class Case(NamedTuple):
    path: Path
    arrays: Path  # named after the model's content and its inputs
    multiply_adds: int
    arithmetic: str  # "float32" or "8-bit"
    tolerance: float
    peer: str
    picture: Shape | None  # the input of a float ONNX classifier, which the converters can take


def digest(*parts: bytes | str) -> str:
    pieces = (part.encode() if isinstance(part, str) else part for part in parts)
    return hashlib.sha256(b"\0".join(pieces)).hexdigest()[:16]


def cached_folder(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder appears whole or not at all."""
    folder = CACHE / name
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            (fresh := Path(scratch, name)).mkdir()
            fill(fresh)
            if not folder.exists():  # another run may have been quicker
                fresh.rename(folder)
    return folder


def model_files(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        folder = path / "models" if (path / "models").is_dir() else path
        if folder.is_dir():
            yield from sorted(x for x in folder.iterdir() if x.suffix in SAME_FILE_RUNTIMES)
        elif path.suffix in SAME_FILE_RUNTIMES:
            yield path
        else:
            raise ValueError(f"{path} is not a folder, an .onnx file or a .tflite file")


def seeded_input(info: armops.TensorInfo, shape: Shape | None) -> Array:
    if shape is None:
        if info.shape is None or not all(isinstance(size, int) for size in info.shape[1:]):
            raise ValueError(f"input {info.name!r} has shape {info.shape}: give it a --shape")
        shape = tuple(size if isinstance(size, int) else 1 for size in info.shape)
    generator = np.random.default_rng(0)
    if info.name in SAMPLE_RATES:
        return np.full(shape, SAMPLE_RATES[info.name], info.dtype)
    if info.dtype.kind == "f":
        return generator.uniform(-1, 1, shape).astype(info.dtype)
    # Wider integers are often indices or masks.
    return generator.integers(0, 256 if info.dtype.itemsize == 1 else 2, shape).astype(info.dtype)


def arithmetic_of(source: Source) -> str:
    operators = {step.operator for step in source.instructions if isinstance(step, Instruction)}
    is_integer = operators & QUANTIZERS or any(info.quantization for info in source.inputs)
    return "8-bit" if is_integer else "float32"


def prepare_case(path: Path, given_shapes: dict[str, Shape]) -> Case:
    manifest = path.with_name("manifest.json")
    entry = json.loads(manifest.read_text()).get(path.name, {}) if manifest.exists() else {}
    shapes = {x["name"]: tuple(x["shape"]) for x in entry.get("inputs", ())} | given_shapes
    source, peer = formats.read(path), SAME_FILE_RUNTIMES[path.suffix]
    feeds: Feeds = {info.name: seeded_input(info, shapes.get(info.name)) for info in source.inputs}

    def save_arrays(folder: Path) -> None:
        expected = RUNTIMES[peer].open(Job("", peer, str(path), "exact", 1), feeds).run()
        np.savez(folder / "expected.npz", *expected)
        np.savez(folder / "inputs.npz", np.array(list(feeds)), *feeds.values())

    inputs = (part for x in feeds.values() for part in (str(x.shape), x.tobytes()))
    arrays = cached_folder(f"{path.stem}-{digest(path.read_bytes(), *inputs)}", save_arrays)
    arithmetic = arithmetic_of(source)
    # LiteRT rounds float activations to 8 bits too, where the weights have 8.
    has_bytes = any(x.dtype.kind in "iu" and x.itemsize == 1 for x in source.constants.values())
    sizes = [x.shape for x in feeds.values()]
    is_classifier = (
        (peer, arithmetic, has_bytes) == ("onnxruntime", "float32", False)
        and [(len(shape), shape[:1]) for shape in sizes] == [(4, (1,))]
        and [len(info.shape or ()) for info in source.outputs] == [2]
    )
    return Case(
        path,
        arrays,
        entry.get("macs") or armops.Model(source).summary(feeds).multiply_adds,
        arithmetic,
        TOLERANCES["8-bit" if has_bytes else arithmetic],
        peer,
        sizes[0] if is_classifier else None,
    )


class Converter(NamedTuple):
    package: str
    command: Callable[[Shape], list[str]]  # converts model.onnx in the working folder
    results: tuple[str, ...]  # the first is what the runtime opens


def pnnx_command(shape: Shape) -> list[str]:
    program = metadata.distribution("pnnx").locate_file("pnnx/pnnx")
    return [str(program), "model.onnx", f"inputshape=[{','.join(map(str, shape))}]", "fp16=0"]


def mnnconvert_command(shape: Shape) -> list[str]:
    # The converter itself: the mnnconvert script around it installs a logger and reports home.
    program = "import sys, _tools; _tools.mnnconvert(sys.argv)"
    options = ["-f", "ONNX", "--modelFile", "model.onnx", "--MNNModel", "model.mnn"]
    return [sys.executable, "-c", program, *options]


CONVERTERS = {
    "ncnn": Converter("pnnx", pnnx_command, ("model.ncnn.param", "model.ncnn.bin")),
    "mnn": Converter("mnn", mnnconvert_command, ("model.mnn",)),
}


def converted(case: Case, converter: Converter) -> Path:
    def convert(folder: Path) -> None:
        assert case.picture is not None
        shutil.copy(case.path, folder / "model.onnx")
        command = converter.command(case.picture)
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode or not all((folder / name).exists() for name in converter.results):
            log = (done.stdout + done.stderr)[-300:]
            raise ValueError(f"{converter.package} cannot convert {case.path.name}: {log!r}")
        for path in folder.iterdir():
            if path.name not in converter.results:
                path.unlink()

    name = f"{case.arrays.name}-{converter.package}-{metadata.version(converter.package)}"
    return cached_folder(name, convert) / converter.results[0]
