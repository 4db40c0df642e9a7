"""MobileNetV2, written with armops operators. `armops bench` runs it with seeded weights."""

from collections.abc import Callable
from typing import Any

import numpy as np

from armops.graph import Array
from armops.model import Model
from armops.ops.calling import Quantized
from armops.ops.elementwise import add, quantize
from armops.ops.packing import flatten
from armops.ops.pooling import global_avg_pool2d
from armops.ops.products import conv2d, linear
from armops.shapes import Shape
from armops.tracing import trace

# Gives each layer's weight and bias in turn, with batch norm folded in, from the weight's shape.
Weights = Callable[[Shape], tuple[Array, Array]]

# (expansion, channels, blocks, the first block's stride), from Sandler et al., 2018.
_STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)

# Seeded weights keep activations near unit size, so these ranges need no calibration.
_AFTER_RELU6 = {"out_scale": 6 / 255, "out_zero_point": -128}
_SIGNED = {"out_scale": 16 / 127, "out_zero_point": 0}
_LOGITS: dict[str, Any] = {"out_scale": 6 / 127, "out_zero_point": 0}


def _seeded(seed: int) -> Weights:
    generator = np.random.default_rng(seed)

    def weights(shape: Shape) -> tuple[Array, Array]:
        deviation = float(np.prod(shape[1:])) ** -0.5 * 1.2
        weight = generator.standard_normal(shape, np.float32) * deviation
        return weight, generator.standard_normal(shape[0], np.float32) * 0.1

    return weights


class _Layers:
    """Each layer in float32 or, if `quantized`, in int8 with a weight scale for each channel."""

    def __init__(self, weights: Weights, quantized: bool) -> None:
        self._weights, self._quantized = weights, quantized

    def output(self, activation: str | None = None) -> dict[str, Any]:
        scaling = (_AFTER_RELU6 if activation else _SIGNED) if self._quantized else {}
        return {"activation": activation, **scaling}

    def parameters(self, x: Any, shape: Shape) -> tuple[Array | Quantized, Array]:
        weight, bias = self._weights(shape)
        if not self._quantized:
            return weight, bias
        scales = np.abs(weight).reshape(shape[0], -1).max(axis=1) / 127
        return quantize(weight, scales, axis=0), np.rint(bias / (scales * x.scale)).astype(np.int32)

    def conv(self, x: Any, shape: Shape, stride: int = 1, activation: str | None = "relu6") -> Any:
        groups = shape[0] if shape[1] == 1 else 1
        options = self.output(activation) | {"groups": groups, "channels_last": True}
        return conv2d(x, *self.parameters(x, shape), stride, shape[-1] // 2, **options)


def mobilenet_v2(
    quantized: bool = False, seed: int = 0, size: int = 224, weights: Weights | None = None
) -> Model:
    """From float32 (N, size, size, 3) to 1000 logits. Weights are seeded unless they are given."""
    if quantized and weights is not None:
        raise ValueError("the int8 network's ranges suit only its seeded weights")
    layers = _Layers(weights or _seeded(seed), quantized)

    def network(image: Any) -> Any:
        x = quantize(image, 4 / 127) if quantized else image
        x, channels = layers.conv(x, (32, 3, 3, 3), 2), 32
        for expansion, outputs, blocks, first_stride in _STAGES:
            for stride in (first_stride, *(1,) * (blocks - 1)):
                wide = channels * expansion
                y = layers.conv(x, (wide, channels, 1, 1)) if expansion > 1 else x
                y = layers.conv(y, (wide, 1, 3, 3), stride)
                y = layers.conv(y, (outputs, wide, 1, 1), activation=None)
                x = add(x, y, **layers.output()) if stride == 1 and channels == outputs else y
                channels = outputs
        x = flatten(global_avg_pool2d(layers.conv(x, (1280, channels, 1, 1)), channels_last=True))
        logits = linear(x, *layers.parameters(x, (1000, 1280)), **(_LOGITS if quantized else {}))
        return logits.dequantize() if quantized else logits

    return trace(network, np.empty((1, size, size, 3), np.float32))
