"""Real models against LiteRT. The small ones are quick enough for emulation."""

import copy
import json

import flatbuffers
import numpy as np
import pytest
from litert_peer import assert_agree, interpreter, invoke, noise, run_armops, run_litert

import armops
from armops.cli.pictures import Preparation, picture_input

QUICK = {"vww_96_fp32", "blazeface_short_fp16w", "kws_dscnn_int8", "micro_speech_int8"}
# The mean and deviation that each takes.
FLOAT = {
    "vww_96_fp32": (0, 255),
    "blazeface_short_fp16w": (127.5, 127.5),
    "selfie_segmentation_fp16w": (0, 255),
    "yolox_nano_dynrange": (0, 1),
}
CLASSIFIERS = ["mobilenet_v2_int8", "mobilenet_v2_uint8"]
SEGMENTER, DETECTOR = "deeplabv3_mnv2_dm05_uint8", "traffic_ssd_lstm_uint8"
EIGHT_BIT = ["kws_dscnn_int8", "micro_speech_int8", *CLASSIFIERS, SEGMENTER, DETECTOR]


def models(names):
    marked = [pytest.param(n, marks=() if n in QUICK else pytest.mark.slow) for n in names]
    return pytest.mark.parametrize("name", marked)


@pytest.fixture
def data(shared, name):
    return (shared / "models" / f"{name}.tflite").read_bytes()


@pytest.fixture
def schema():
    return pytest.importorskip("ai_edge_litert.schema_py_generated")


def inputs_for(shared, name, data, picture="grace_hopper.png"):
    """A photograph where one fits, and seeded noise elsewhere."""
    source = armops.formats.read(data)
    mean, std = ((value,) for value in FLOAT[name]) if name in FLOAT else (None, None)
    how = Preparation("crop", False, mean, std)
    shapes = source.metadata["default_shapes"]
    return [
        picture_input(shared / "pictures" / picture, info, how)[0]
        if 3 in shapes[info.name]
        else noise(shapes[info.name], info.dtype.name).data
        for info in source.inputs
    ]


def pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def is_quantized(tensor):
    return tensor.quantization is not None and tensor.quantization.scale is not None


def real_values(tensor, stored):
    """In float64, apart from anything in armops."""
    parameters = tensor.quantization
    shape = [-1 if axis == parameters.quantizedDimension else 1 for axis in range(stored.ndim)]
    shape = -1 if stored.ndim == 1 else shape
    zero_point, scale = parameters.zeroPoint.reshape(shape), parameters.scale.reshape(shape)
    return (stored.astype(np.float64) - zero_point) * scale


def as_float(schema, data):
    """The same file with every quantized tensor in float32."""
    model = schema.ModelT.InitFromPackedBuf(data)
    dtypes = {
        schema.TensorType.INT8: "i1",
        schema.TensorType.UINT8: "u1",
        schema.TensorType.INT32: "i4",
    }
    for tensor in model.subgraphs[0].tensors:
        if tensor.type in dtypes and is_quantized(tensor):
            content = model.buffers[tensor.buffer].data
            if content is not None and len(content):
                stored = content.view(dtypes[tensor.type]).reshape(tensor.shape)
                tensor.buffer = len(model.buffers)
                model.buffers.append(schema.BufferT())
                model.buffers[-1].data = np.float32(real_values(tensor, stored)).ravel().view("u1")
            tensor.type, tensor.quantization = schema.TensorType.FLOAT32, None
    return pack(model)


@models(FLOAT)
def test_float_models(shared, schema, name, data):
    arrays = inputs_for(shared, name, data)
    reference = as_float(schema, data) if "dynrange" in name else data
    theirs = run_litert(reference, arrays, "AUTO")
    assert_agree(run_armops(data, arrays), theirs, tolerance=1e-4)


def single_layer(schema, model, operator):
    """A file of one operator, and the indices in `model` of its inputs."""
    whole, part, graph = model.subgraphs[0], schema.ModelT(), schema.SubGraphT()
    used = list(dict.fromkeys(i for i in [*operator.inputs, *operator.outputs] if i >= 0))
    graph.tensors = [copy.copy(whole.tensors[index]) for index in used]
    part.buffers = [schema.BufferT(), *(model.buffers[tensor.buffer] for tensor in graph.tensors)]
    for number, tensor in enumerate(graph.tensors, 1):
        tensor.buffer = number
    layer = copy.copy(operator)
    layer.inputs = [used.index(i) if i >= 0 else -1 for i in operator.inputs]
    layer.outputs = [used.index(i) for i in operator.outputs]
    layer.opcodeIndex, part.operatorCodes = 0, [model.operatorCodes[operator.opcodeIndex]]
    contents = [buffer.data for buffer in part.buffers[1:]]
    given = [i for i in dict.fromkeys(layer.inputs) if i >= 0]
    graph.inputs = [i for i in given if contents[i] is None or not len(contents[i])]
    graph.outputs, graph.operators = layer.outputs, [layer]
    part.version, part.subgraphs = model.version, [graph]
    return pack(part), [used[i] for i in graph.inputs]


def exact_result(schema, layer, arrays):
    """The layer in float32, quantized once at the end."""
    graph = schema.ModelT.InitFromPackedBuf(layer).subgraphs[0]
    real = [real_values(graph.tensors[i], x) for i, x in zip(graph.inputs, arrays, strict=True)]
    (y,) = run_litert(as_float(schema, layer), list(map(np.float32, real)), "AUTO")
    output = graph.tensors[graph.outputs[0]].quantization
    limits = np.iinfo(arrays[0].dtype)
    stored = np.rint(y / np.float64(output.scale[0])) + output.zeroPoint[0]
    return np.clip(stored, limits.min, limits.max).astype(limits.dtype)


@models(EIGHT_BIT)
def test_each_layer_on_equal_inputs(shared, schema, name, data):
    """Within one step of LiteRT or of exact arithmetic. Detections must be equal."""
    peer = interpreter(
        data, "BUILTIN_WITHOUT_DEFAULT_DELEGATES", experimental_preserve_all_tensors=True
    )
    peer.allocate_tensors()
    invoke(peer, inputs_for(shared, name, data))
    model = schema.ModelT.InitFromPackedBuf(data)
    for operator in model.subgraphs[0].operators:
        layer, sources = single_layer(schema, model, operator)
        arrays = [peer.get_tensor(index) for index in sources]
        ours, theirs = run_armops(layer, arrays), [peer.get_tensor(i) for i in operator.outputs]
        if theirs[0].dtype == np.float32:  # LiteRT does not clear the rows past its count
            found = int(theirs[-1][0])
            for x in theirs[:-1]:
                x[:, found:] = 0
        elif np.abs(ours[0].astype(int) - theirs[0]).max() > 1 and theirs[0].itemsize == 1:
            theirs = [exact_result(schema, layer, arrays)]
        assert_agree(ours, theirs, steps=1, tolerance=0)


@models(["kws_dscnn_int8", "micro_speech_int8"])
def test_keyword_spotters_choose_the_same_word(shared, name, data):
    arrays = inputs_for(shared, name, data)
    assert run_armops(data, arrays)[0].argmax() == run_litert(data, arrays)[0].argmax()


@models(CLASSIFIERS)
def test_classifiers_choose_the_same_class(shared, name, data):
    model = armops.load(data)
    pictures = json.loads((shared / "pictures/manifest.json").read_text())["pictures"]
    for picture in [picture for picture, facts in pictures.items() if facts["imagenet_ids"]]:
        arrays = inputs_for(shared, name, data, picture)
        assert model(*arrays).argmax() == run_litert(data, arrays, "AUTO")[0].argmax(), picture


@pytest.mark.parametrize("name", ["mobilenet_v2_uint8"])
def test_one_picture_in_uint8(shared, name, data):
    """No uint8 model is small, so emulation gets a single run, without a peer."""
    (scores,) = run_armops(data, inputs_for(shared, name, data, "macaw.jpg"))
    labels = (shared / "pictures/imagenet_labels.txt").read_text().splitlines()
    assert labels[scores.argmax() - 1] == "macaw"


@models([SEGMENTER])
@pytest.mark.parametrize("picture", ["grace_hopper.png", "samoyed.png", "chickadee.png"])
def test_masks_agree(shared, name, data, picture):
    arrays = inputs_for(shared, name, data, picture)
    (ours,), (theirs,) = run_armops(data, arrays), run_litert(data, arrays, "AUTO")
    assert len(np.unique(theirs)) > 1
    assert (ours == theirs).mean() >= 0.97


@models([DETECTOR])
def test_post_processing_at_full_size(schema, name, data):
    model = schema.ModelT.InitFromPackedBuf(data)
    layer, sources = single_layer(schema, model, model.subgraphs[0].operators[-1])
    arrays = [noise(tuple(model.subgraphs[0].tensors[i].shape), "uint8").data for i in sources]
    ours = run_armops(layer, arrays)
    assert ours[-1][0] == ours[0].shape[1]
    assert_agree(ours, run_litert(layer, arrays), tolerance=0)


@models([*FLOAT, *EIGHT_BIT])
def test_every_product_runs_on_a_vector_back_end(shared, name, data):
    model, plans = armops.load(data), []
    model._program.run(model._in_order(inputs_for(shared, name, data)), None, plans)
    steps = [step for plan in plans for step in plan.steps if step.multiply_adds]
    links = [link.step for step in steps for link in getattr(step, "links", ())]
    used = {step.backend.name for step in (*steps, *links) if hasattr(step, "backend")}
    assert ("scalar" in used) == (armops.backend() == "scalar")


@models([*FLOAT, *EIGHT_BIT])
def test_nothing_heavy_runs_in_numpy(shared, name, data):
    model = armops.load(data)
    names = [info.name for info in model.inputs]
    layers = model.profile(dict(zip(names, inputs_for(shared, name, data), strict=True)))
    in_numpy = {layer.kernel for layer in layers if layer.kernel.startswith("numpy:")}
    assert in_numpy <= {"numpy:DetectionPostProcess"}
    manifest = json.loads((shared / "models/manifest.json").read_text())
    work = sum(layer.multiply_adds for layer in layers)
    assert work == pytest.approx(manifest[f"{name}.tflite"]["macs"], rel=0.02)
