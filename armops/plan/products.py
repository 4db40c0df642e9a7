"""What the GEMM and the depthwise kernel share: a layer's weights, and what follows its sums."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from armops._native import lib
from armops.graph import Array
from armops.graph.activations import IDENTITY, Activation
from armops.graph.memo import derive
from armops.graph.products import Requantization, ZeroPoints, bias_room, largest_sums
from armops.graph.tensor import INT32, INT32_MAX
from armops.plan.arithmetic import activation_fields
from armops.plan.builder import Builder, constant
from armops.plan.reductions import reduce
from armops.plan.views import View

_DEEPEST_BOUNDED = 512  # deeper sums are seldom small, and their requantization costs little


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


def _largest_sums(layer: Layer) -> Array:
    """For constant 8-bit weights, in the shape of the bias."""
    assert layer.zero_points is not None
    zero_points = layer.zero_points._replace(weight=layer.per_channel(layer.zero_points.weight))
    return derive(_largest_group_sums, zero_points, layer.weight.array)


def _largest_group_sums(zero_points: ZeroPoints, weight: Array) -> Array:
    channels = weight.reshape(-1, *weight.shape[2:])
    return largest_sums(zero_points, channels).reshape(weight.shape[:2])


def _is_bounded(layer: Layer, multiplier: Array) -> bool:
    if not (layer.weight.is_constant and layer.bias.is_constant) or layer.depth > _DEEPEST_BOUNDED:
        return False
    largest = _largest_sums(layer) + np.abs(layer.bias.array.astype(np.int64))
    return bool(largest.max() < 2**22 and (largest * layer.per_channel(multiplier)).max() < 32000)


def finishing(builder: Builder, layer: Layer, x_offset: int = 0) -> tuple[View, dict[str, Any]]:
    """The bias that the sums start from, and the ao_epilogue that ends them.

    `x_offset` is what the kernel adds to each 8-bit input.
    """
    if layer.requantization is None:
        bias = _folded_bias(builder, layer, x_offset, 0)
        return bias, {"activation": activation_fields(layer.activation)}
    multiplier, output = layer.requantization
    lowest, highest = output.limits
    if layer.activation != IDENTITY:
        lowest, highest = output.quantize(np.array(layer.activation[1:])).tolist()
    zero_point = int(output.zero_point)
    is_bounded = (
        builder.backend.has_dot_product
        and (lowest, highest, zero_point % 2) == (*output.limits, 0)
        and _is_bounded(layer, multiplier)
    )
    fields = {"zero_point": zero_point, "lowest": lowest, "highest": highest}
    bias = _folded_bias(builder, layer, x_offset, lib.AO_SUM_OFFSET * is_bounded)
    return bias, {"requantizes": True, "is_bounded": is_bounded, **fields}


def _weight_sums(builder: Builder, weight: View) -> View:
    rank = len(weight.shape)
    sums = builder.allocate((*weight.shape[:2], *(1,) * (rank - 2)), INT32)
    return reduce(builder, sums, weight, "sum", tuple(range(2, rank))).reshape(*weight.shape[:2])


def _fold(
    x_zero: int,
    terms: Array,
    room: Callable[[], Array],
    least_room: int,
    bias: Array,
    weight_sums: Array,
) -> Array:
    wide = bias.astype(np.int64)
    if np.abs(wide).max() > least_room and (excess := np.abs(wide) - room()).max() > 0:
        raise ValueError(
            f"bias must leave room in int32 for the sums, so about {least_room} either way at most,"
            f" got {bias.flat[excess.argmax()]}"
        )
    return np.asarray((wide + terms - x_zero * weight_sums.astype(np.int64)).astype(np.int32))


def _folded_bias(builder: Builder, layer: Layer, x_offset: int, sum_offset: int) -> View:
    """The bias, less x's zero point times each channel's sum of (weight - its zero point).

    That term and the kernel's sum may each wrap round; their total fits, and so is exact.
    """
    if layer.zero_points is None:
        return layer.bias
    x_zero, weight_zeros = layer.zero_points
    terms = layer.per_channel(weight_zeros).astype(np.int64) * (layer.depth * x_zero) + sum_offset
    least_room = bias_room(layer.depth, layer.zero_points)

    def room() -> Array:
        return (
            INT32_MAX - _largest_sums(layer) if layer.weight.is_constant else np.array(least_room)
        )

    fold = partial(_fold, x_zero + x_offset, terms, room, least_room)
    sums = constant(0, INT32)
    if x_zero + x_offset:
        sums = builder.prepare(_weight_sums, layer.weight)
    if layer.bias.is_constant and sums.is_constant:
        return constant(fold(layer.bias.array, sums.array))
    out = builder.allocate(layer.bias.shape, INT32)
    return builder.run_numpy("FoldZeroPoints", fold, out, layer.bias, sums)
