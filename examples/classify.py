"""Classify a picture with MobileNetV2 weights from Hugging Face: no PyTorch and no exporter.

    pip install huggingface_hub safetensors
    python examples/classify.py parrot.jpg --labels imagenet_labels.txt

armops/networks.py writes the network as a plain function of armops operators, and hands it to
`armops.trace`, which makes it a fused Model. This script supplies the weights.
"""

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import armops

Array = NDArray[np.float32]

REPOSITORY = "timm/mobilenetv2_100.ra_in1k"
MEAN, STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
BATCH_NORM_EPSILON = 1e-5


def convolutions(tensors: dict[str, Array]) -> Iterator[tuple[str, str]]:
    """The names of each convolution and its batch norm, in the order that they run."""
    yield "conv_stem", "bn1"
    # There are fewer than ten stages and blocks, so names sort as their numbers do.
    for block in sorted(set(re.findall(r"blocks\.\d\.\d", " ".join(tensors)))):
        expands = f"{block}.conv_pwl.weight" in tensors
        names = ("conv_pw", "conv_dw", "conv_pwl") if expands else ("conv_dw", "conv_pw")
        for number, name in enumerate(names, 1):
            yield f"{block}.{name}", f"{block}.bn{number}"
    yield "conv_head", "bn2"


def layers(tensors: dict[str, Array]) -> Iterator[tuple[Array, Array]]:
    """Each layer's weight and bias, with batch norm folded in."""
    for conv, norm in convolutions(tensors):
        deviation = np.sqrt(tensors[f"{norm}.running_var"] + BATCH_NORM_EPSILON)
        gain = tensors[f"{norm}.weight"] / deviation
        bias = tensors[f"{norm}.bias"] - gain * tensors[f"{norm}.running_mean"]
        yield tensors[f"{conv}.weight"] * gain[:, None, None, None], bias
    yield tensors["classifier.weight"], tensors["classifier.bias"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("picture")
    parser.add_argument("--labels", type=Path, help="ImageNet's 1000 classes, one on each line")
    options = parser.parse_args()
    names = options.labels.read_text("utf-8-sig").splitlines() if options.labels else [""] * 1000
    if len(names) != 1000:
        parser.error(f"{options.labels} must have 1000 lines, and has {len(names)}")

    remaining = layers(load_file(hf_hub_download(REPOSITORY, "model.safetensors")))
    model = armops.networks.mobilenet_v2(weights=lambda shape: next(remaining))

    picture = ImageOps.exif_transpose(Image.open(options.picture)).convert("RGB")
    # As the network was evaluated: the middle 224 pixels of a picture 256 high or wide.
    frame = np.asarray(ImageOps.fit(picture, (256, 256)))[16:-16, 16:-16]
    logits = model(armops.image.to_input(frame, model.inputs[0], mean=MEAN, std=STD))
    probabilities = armops.softmax(logits[0], -1)
    for number in np.argsort(-probabilities)[:5]:
        print(f"{probabilities[number]:6.1%}  class {number:3}  {names[number]}")


if __name__ == "__main__":
    main()
