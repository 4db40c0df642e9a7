"""Opens a model file in each runtime, at the settings that make that runtime fastest.

Each opener imports its runtime itself, so that the import can be timed. The call that it gives
back does what a user's loop must: NumPy arrays in, and fresh NumPy arrays out, in the file's order.
"""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Array = np.ndarray[Any, Any]
Feeds = dict[str, Array]


class Job(NamedTuple):
    """One runtime on one model."""

    name: str
    runtime: str
    file: str
    precision: str  # "float32", "float16", or "exact" for the outputs that all are checked against
    threads: int
    arrays: str = ""  # the folder that holds inputs.npz and expected.npz
    tolerance: float = 0.0


class Opened(NamedTuple):
    run: Callable[[], list[Array]]
    precision: str  # what is in use, which may be more than the job asked for


def open_armops(job: Job, feeds: Feeds) -> Opened:
    import armops

    model = armops.load(job.file, job.threads, job.precision)
    return Opened(lambda: list(model.run(feeds).values()), model.precision)


def open_onnxruntime(job: Job, feeds: Feeds) -> Opened:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or its import starts a thread that reports home
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = job.threads, 3
    if job.precision == "exact":  # for x86 without VNNI, where its fastest 8-bit sums saturate
        options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(job.file, options, ["CPUExecutionProvider"])
    return Opened(lambda: session.run(None, feeds), "float32")


def open_litert(job: Job, feeds: Feeds) -> Opened:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(job.file, num_threads=job.threads)  # with XNNPACK
    inputs = []
    for detail in interpreter.get_input_details():
        inputs.append((detail["index"], array := feeds[detail["name"]]))
        if array.shape != tuple(detail["shape"]):
            interpreter.resize_tensor_input(detail["index"], array.shape)
    interpreter.allocate_tensors()
    outputs = [detail["index"] for detail in interpreter.get_output_details()]

    def run() -> list[Array]:
        for index, array in inputs:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return Opened(run, "float32")


def open_ncnn(job: Job, feeds: Feeds) -> Opened:
    import ncnn

    net, half = ncnn.Net(), job.precision == "float16"
    net.opt.num_threads = job.threads
    net.opt.use_vulkan_compute = net.opt.use_bf16_storage = False
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = half
    if net.load_param(job.file) or net.load_model(job.file.removesuffix("param") + "bin"):
        raise ValueError(f"ncnn cannot load {job.file}")
    (batch,) = feeds.values()

    def run() -> list[Array]:
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(batch[0]))
            return [np.array(extractor.extract("out0")[1])[None]]

    return Opened(run, job.precision)


def open_mnn(job: Job, feeds: Feeds) -> Opened:
    import MNN

    interpreter = MNN.Interpreter(job.file)
    precision = "low" if job.precision == "float16" else "high"
    session = interpreter.createSession({"numThread": job.threads, "precision": precision})
    (batch,) = feeds.values()
    entry = interpreter.getSessionInput(session)
    interpreter.resizeTensor(entry, batch.shape)
    interpreter.resizeSession(session)
    result = interpreter.getSessionOutput(session)
    float32, channels_first = MNN.Halide_Type_Float, MNN.Tensor_DimensionType_Caffe
    given = MNN.Tensor(batch.shape, float32, batch, channels_first)
    taken = MNN.Tensor(result.getShape(), float32, channels_first)

    def run() -> list[Array]:
        entry.copyFrom(given)
        interpreter.runSession(session)
        result.copyToHostTensor(taken)
        return [taken.getNumpyData().copy()]

    return Opened(run, job.precision)


class Runtime(NamedTuple):
    title: str
    package: str
    open: Callable[[Job, Feeds], Opened]


RUNTIMES = {
    "armops": Runtime("armops", "armops", open_armops),
    "onnxruntime": Runtime("ONNX Runtime", "onnxruntime", open_onnxruntime),
    "litert": Runtime("LiteRT", "ai-edge-litert", open_litert),
    "ncnn": Runtime("ncnn", "ncnn", open_ncnn),
    "mnn": Runtime("MNN", "mnn", open_mnn),
}
