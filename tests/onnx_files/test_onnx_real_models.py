"""Real networks, against ONNX Runtime and against their pictures' labels."""

import json
import pickle

import numpy as np
import pytest

import armops

slow = pytest.mark.slow

FLOAT_CLASSIFIERS = ["mobilenet_v2_fp32", "mobilenet_v3_small_fp32", "resnet18_fp16w"]
QUANTIZED = ["mobilenet_v2_int8_qdq", "mobilenet_v2_uint8_qop", "resnet18_int8_qdq"]
SIDES = {"yolox_nano_fp32": (416, 416), "yunet_n_fp32": (320, 320), "ppocr_v4_det_fp32": (640, 640)}
VOICE = "silero_vad_fp32"
FLOAT_PICTURE_MODELS = [*FLOAT_CLASSIFIERS, *SIDES]


def path_of(shared, name):
    return shared / "models" / f"{name}.onnx"


def prepare(shared, name, picture, sides=None):
    """A batch of one, as the model was trained."""
    pillow = pytest.importorskip("PIL.Image")
    image = pillow.open(shared / "pictures" / picture).convert("RGB")
    if name in SIDES:
        pixels = np.asarray(image.resize((sides or SIDES[name])[::-1]))[..., ::-1]
        values = pixels / 127.5 - 1 if name.startswith("ppocr") else pixels
    else:
        half = min(image.size) * (0.95 if name.startswith("resnet") else 0.875) / 2
        x, y = image.width / 2, image.height / 2
        crop = image.resize((224, 224), pillow.BICUBIC, (x - half, y - half, x + half, y + half))
        values = (np.asarray(crop) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return np.ascontiguousarray(values.transpose(2, 0, 1)[None], np.float32)


def labelled_pictures(shared):
    pictures = json.loads((shared / "pictures" / "manifest.json").read_text())["pictures"]
    return {
        name: facts["imagenet_ids"] for name, facts in pictures.items() if facts["imagenet_ids"]
    }


class Comparison:
    """Holds a float model to 1e-4 of the largest output, or to twice the peer's own spread."""

    def __init__(self, path):
        from onnx_builder import onnx, peer

        self.model = armops.load(path)
        self.peers = [peer(onnx.load(path), optimize) for optimize in (True, False)]

    def __call__(self, *inputs):
        feeds = {info.name: x for info, x in zip(self.model.inputs, inputs, strict=True)}
        results = list(self.model.run(feeds).values())
        for ours, best, plain in zip(
            results, *(p.run(None, feeds) for p in self.peers), strict=True
        ):
            tolerance = max(1e-4 * max(1, np.abs(best).max()), 2 * np.abs(best - plain).max())
            np.testing.assert_allclose(ours, best, 0, tolerance)
            assert (ours.dtype, ours.shape) == (best.dtype, best.shape)
        return results


@pytest.mark.parametrize("name", ["mobilenet_v3_small_fp32", "mobilenet_v2_int8_qdq"])
def test_a_macaw_is_recognised(shared, name):
    """Small enough for emulation, and needs no peer."""
    logits = armops.load(path_of(shared, name))(prepare(shared, name, "macaw.jpg"))
    assert logits.argmax() in labelled_pictures(shared)["macaw.jpg"]


@slow
@pytest.mark.parametrize("name", FLOAT_CLASSIFIERS + QUANTIZED)
def test_top_classes_are_the_peer_s_and_the_labels(shared, name):
    from onnx_builder import exact_peer, onnx

    ours, theirs = armops.load(path_of(shared, name)), exact_peer(onnx.load(path_of(shared, name)))
    for picture, labels in labelled_pictures(shared).items():
        x = prepare(shared, name, picture)
        assert ours(x).argmax() == theirs.run(None, {"input": x})[0].argmax(), picture
        assert ours(x).argmax() in labels, picture


@slow
@pytest.mark.parametrize("name", FLOAT_PICTURE_MODELS)
def test_float_outputs(shared, name, backend):
    compare = Comparison(path_of(shared, name))
    for picture in (
        ("grace_hopper.png", "chips_text.png") if name in SIDES else labelled_pictures(shared)
    ):
        compare(prepare(shared, name, picture))


@slow
@pytest.mark.parametrize("name", ["mobilenet_v3_small_fp32", "yunet_n_fp32", "ppocr_v4_det_fp32"])
def test_one_model_serves_changing_shapes(shared, name):
    compare, pictures = (
        Comparison(path_of(shared, name)),
        ["chips_text.png", "cat.png", "macaw.jpg"],
    )
    for batch, sides in [(1, (96, 160)), (3, (64, 32)), (2, (224, 96)), (1, (96, 160))]:
        compare(np.concatenate([prepare(shared, name, p, sides) for p in pictures[:batch]]))


def vowel(rate):
    """Harmonics of a gliding pitch under two formants, after a short silence."""
    time = np.arange(rate // 2) / rate
    pitch = np.arange(1, 25)[:, None] * (120 + 60 * time)
    strength = np.exp(-(((pitch - 700) / 200) ** 2)) + np.exp(-(((pitch - 1200) / 300) ** 2)) / 2
    wave = (strength * np.sin(2 * np.pi * pitch.cumsum(1) / rate)).sum(0) * (time > 0.1)
    return (wave / 8).astype(np.float32)


@slow
def test_voice_detector_carries_its_state_at_both_rates(shared):
    compare = Comparison(path_of(shared, VOICE))
    for rate, hop, batch in [(16000, 512, 1), (8000, 256, 1), (16000, 512, 2)]:
        audio = vowel(rate) * np.float32([[1], [0.3]])[:batch]
        state, chances = np.zeros((2, batch, 128), np.float32), []
        for start in range(0, 14 * hop, hop):
            chance, state = compare(audio[:, start : start + hop + hop // 8], state, np.array(rate))
            chances.append(chance[0, 0])
        assert np.ptp(chances) > 0.05  # the sound is enough to move the state


def integer_layers(proto):
    """For each 8-bit activation: the nodes that make it, and the 8-bit activations they read."""
    makers = {name: node for node in proto.graph.node for name in node.output}
    stored = set()
    for node in proto.graph.node:
        if node.op_type.startswith("Q") or (node.op_type == "Flatten" and node.input[0] in stored):
            stored.add(node.output[0])

    def walk(name, nodes, sources):
        for source in makers[name].input:
            if source in stored or source == "input":
                sources[source] = None
            elif source in makers:
                walk(source, nodes, sources)
        nodes.append(makers[name])
        return nodes, sources

    return {name: walk(name, [], {}) for name in makers if name in stored}


@slow
@pytest.mark.parametrize("name", QUANTIZED)
def test_each_8_bit_layer_is_within_one_step_on_equal_inputs(shared, name):
    from onnx_builder import assert_same, exact_peer, model, onnx, run

    proto = onnx.load(path_of(shared, name))
    layers = integer_layers(proto)
    assert len(layers) > 30
    weights = {
        tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in proto.graph.initializer
    }
    proto.graph.output.extend(onnx.ValueInfoProto(name=layer) for layer in layers)
    values = {"input": prepare(shared, name, "cat.png")}
    values |= dict(zip(layers, exact_peer(proto).run(list(layers), values), strict=True))
    for layer, (nodes, sources) in layers.items():
        feeds = {source: values[source] for source in sources}
        own = {n: weights[n] for node in nodes for n in node.input if n in weights}
        alone = model(nodes, feeds, {layer: values[layer].dtype}, own, opset=13)
        assert_same(run(alone, feeds), [values[layer]], steps=1)


def example_feeds(shared, name, model):
    if name == VOICE:
        inputs = vowel(16000)[None, -576:], np.zeros((2, 1, 128), np.float32), np.array(16000)
    else:
        inputs = [prepare(shared, name, "cat.png")]
    return {info.name: x for info, x in zip(model.inputs, inputs, strict=True)}


@slow
@pytest.mark.parametrize("name", [*FLOAT_PICTURE_MODELS, *QUANTIZED, VOICE])
def test_no_layer_runs_in_numpy_and_the_model_pickles(shared, name):
    model = armops.load(path_of(shared, name))
    feeds = example_feeds(shared, name, model)
    kernels = {layer.kernel for layer in model.profile(feeds)}
    choice_of_rate = {"numpy:Equal"} if name == VOICE else set()
    assert {kernel for kernel in kernels if kernel.startswith("numpy")} <= choice_of_rate
    np.testing.assert_equal(pickle.loads(pickle.dumps(model)).run(feeds), model.run(feeds))
