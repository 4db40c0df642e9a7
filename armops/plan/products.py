"""What the GEMM and the depthwise kernel share: a layer's weights, and what follows its sums."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from armops.graph import Array
from armops.graph.activations import IDENTITY, Activation
from armops.graph.products import Requantization, ZeroPoints, largest_product
from armops.graph.tensor import INT32
from armops.plan.arithmetic import activation_fields, reduce
from armops.plan.builder import Builder, constant
from armops.plan.views import View


class Layer(NamedTuple):
    weight: View  # (groups, outputs of a group, *kernel, inputs of a group)
    bias: View  # (groups, outputs of a group)
    zero_points: ZeroPoints | None = None
    activation: Activation = IDENTITY
    requantization: Requantization | None = None

    @property
    def depth(self) -> int:
        return self.weight.size // self.bias.size

    @property
    def padding(self) -> int:
        """The stored value of 0."""
        return self.zero_points.x if self.zero_points else 0

    def per_channel(self, values: Array) -> Array:
        """One value, or one for each output channel, in the shape of the bias."""
        if values.size == self.bias.size:
            return values.reshape(self.bias.shape)
        groups, outputs = self.bias.shape
        return np.tile(values.reshape(1, -1), (groups, outputs // values.size))


def epilogue_fields(layer: Layer) -> dict[str, Any]:
    if layer.requantization is None:
        return {"activation": activation_fields(layer.activation)}
    output = layer.requantization.output
    lowest, highest = output.quantize(np.array(layer.activation[1:])).tolist()
    zero_point = int(output.zero_point)
    return {"requantizes": True, "zero_point": zero_point, "lowest": lowest, "highest": highest}


def _weight_sums(builder: Builder, weight: View) -> View:
    rank = len(weight.shape)
    sums = builder.allocate((*weight.shape[:2], *(1,) * (rank - 2)), INT32)
    return reduce(builder, sums, weight, "sum", tuple(range(2, rank))).reshape(*weight.shape[:2])


def _fold(x_zero: int, zero_sums: Array, room: int, bias: Array, weight_sums: Array) -> Array:
    wide = bias.astype(np.int64)
    if np.abs(wide).max() > room:
        raise ValueError(
            f"bias must be from {-room} to {room} for these sums to fit in int32,"
            f" got {bias.flat[np.abs(wide).argmax()]}"
        )
    return np.asarray((wide - x_zero * (weight_sums - zero_sums)).astype(np.int32))


def folded_bias(builder: Builder, layer: Layer) -> View:
    """The bias, less x's zero point times each channel's sum of (weight - its zero point).

    That term and the kernel's sum may each wrap round; their total fits, and so is exact.
    """
    if layer.zero_points is None:
        return layer.bias
    zero_sums = layer.per_channel(layer.zero_points.weight).astype(np.int64) * layer.depth
    room = 2**31 - 1 - layer.depth * largest_product(layer.zero_points)
    fold = partial(_fold, layer.zero_points.x, zero_sums, room)
    sums = constant(0, INT32)
    if layer.zero_points.x:
        sums = builder.prepare(_weight_sums, layer.weight)
    if layer.bias.is_constant and sums.is_constant:
        return constant(fold(layer.bias.array, sums.array))
    out = builder.allocate(layer.bias.shape, INT32)
    return builder.run_numpy("FoldZeroPoints", fold, out, layer.bias, sums)
