"""Operators that read or write by index, or select by a mask."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from armops import _arguments as check
from armops import graph
from armops.formats.common import indexing
from armops.formats.common.elementwise import cast
from armops.formats.onnx.operators.operands import integer, require_rank
from armops.formats.onnx.signatures import Table
from armops.graph import Array, Tensor
from armops.graph.quantized import Dequantize
from armops.graph.tensor import require_dtype

operator = Table()

Combination = Literal["none", "add", "mul", "max", "min", "mean"]
_COMBINE = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


@operator("Gather")
def gather(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    if isinstance(x.op, Dequantize) and x.op.quantization.axis is None and not indices.is_constant:
        # A table of embeddings stays in bytes, and only the chosen rows become floats.
        return graph.dequantize(indexing.gather(x.inputs[0], indices, axis), x.op.quantization)
    return indexing.gather(x, indices, axis)


@operator("GatherElements")
def gather_elements(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return indexing.gather_elements(x, indices, axis)


@operator("GatherND")
def gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    return indexing.gather_nd(x, indices, batch_dims)


def _updated(x: Array, index: tuple[Array, ...], updates: Array, combination: Array) -> Array:
    result = x.copy()
    if combination == "none":
        result[index] = updates
    elif combination == "mean":
        is_float = x.dtype.kind == "f"
        sums, counts = x.astype(np.float64 if is_float else object), np.ones(x.shape, np.int64)
        np.add.at(sums, index, updates.astype(sums.dtype))  # Python's integers cannot overflow
        np.add.at(counts, index, 1)
        return np.asarray(sums / counts if is_float else sums // counts)
    else:
        _COMBINE[str(combination)].at(result, index, updates)
    return result


def _update_elements(x: Array, indices: Array, updates: Array, axis: Array, how: Array) -> Array:
    return _updated(x, indexing.element_index(indices, int(axis)), updates, how)


def _update_points(x: Array, indices: Array, updates: Array, how: Array) -> Array:
    return _updated(x, indexing.point_index(indices), updates, how)


def _require_updates(updates: Tensor, x: Tensor, shape: tuple[int, ...]) -> None:
    require_dtype("updates", updates, x.dtype)
    if updates.shape != shape:
        raise ValueError(f"updates must have shape {shape}, got {updates.shape}")


def _scattered(name: str, update: Callable[..., Array], *inputs: Tensor) -> Tensor:
    x, updates = inputs[0], inputs[2]
    if not updates.size:  # their other sizes may be huge, and indexing builds tables for them
        return x
    return graph.host(name, update, inputs, x.shape, x.dtype)


@operator("Scatter", "ScatterElements")
def scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: Combination = "none"
) -> Tensor:
    _require_updates(updates, x, indices.shape)
    options = [indexing.elements_axis(x, indices, axis), graph.constant(reduction)]
    return _scattered("ScatterElements", _update_elements, x, indices, updates, *options)


@operator("ScatterND")
def scatter_nd(
    x: Tensor, indices: Tensor, updates: Tensor, *, reduction: Combination = "none"
) -> Tensor:
    _require_updates(updates, x, indexing.points_shape(x, indices))
    return _scattered("ScatterND", _update_points, x, indices, updates, graph.constant(reduction))


def _one_hot(indices: Array, depth: Array, values: Array) -> Array:
    wrapped = np.where(indices < 0, indices + depth, indices)
    return np.asarray(np.where(wrapped[..., None] == np.arange(int(depth)), values[1], values[0]))


@operator("OneHot")
def one_hot(indices: Tensor, depth: Tensor, values: Tensor, *, axis: int = -1) -> Tensor:
    classes = check.integer("depth", integer("depth", cast(depth, np.int64)), 1)
    inputs = [cast(indices, np.int64), graph.constant(classes), graph.reshape(values, (2,))]
    hot = graph.host("OneHot", _one_hot, inputs, (*indices.shape, classes), values.dtype)
    return graph.move_axis(hot, -1, axis)


def _triangle(x: Array, diagonal: Array, upper: Array) -> Array:
    return np.asarray((np.triu if upper else np.tril)(x, int(diagonal)))


@operator("Trilu")
def trilu(x: Tensor, k: Tensor | None = None, *, upper: bool = True) -> Tensor:
    require_rank("the input", x, 2)
    diagonal = max(-x.shape[-2], min(integer("k", k) if k else 0, x.shape[-1]))
    inputs = [x, graph.constant(diagonal), graph.constant(upper)]
    return graph.host("Trilu", _triangle, inputs, x.shape, x.dtype)


@operator("NonZero", on_values=True)
def non_zero(x: Tensor) -> Tensor:
    return graph.constant(np.argwhere(x.value).T, np.int64)


@operator("Compress", on_values=True)
def compress(x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    return graph.constant(np.compress(condition.value, x.value, axis))
