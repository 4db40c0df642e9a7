"""Operators that read or write at positions given by a tensor."""

import numpy as np

from armops import _arguments as check
from armops import graph
from armops.formats.common import elementwise, indexing, layout, ordering
from armops.formats.tflite.node import Node, Reads, integers, number, operator
from armops.formats.tflite.products import real_weights
from armops.graph import Array, Tensor
from armops.graph.tensor import FLOAT, require_dtype


@operator("GATHER", reads=Reads.STORED)
def gather(node: Node, x: Tensor, indices: Tensor, *, axis: int = 0, batch_dims: int = 0) -> Tensor:
    return indexing.gather(x, indices, axis, batch_dims + indices.ndim * (batch_dims < 0))


@operator("GATHER_ND", reads=Reads.STORED)
def gather_nd(node: Node, x: Tensor, indices: Tensor) -> Tensor:
    return indexing.gather_nd(x, indices)


@operator("EMBEDDING_LOOKUP", reads=Reads.STORED)
def embedding_lookup(node: Node, indices: Tensor, table: Tensor) -> Tensor:
    if node.dtype == FLOAT:
        table = real_weights(node, 1, table, float_input=True)
    return indexing.gather(table, indices, 0)


@operator("ONE_HOT", reads=Reads.STORED)
def one_hot(
    node: Node, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor, *, axis: int = 0
) -> Tensor:
    count = check.integer("depth", number(depth), 0)
    classes = ordering.progression(0, 1, count, indices.dtype)
    chosen = elementwise.predicate("Equal", np.equal, layout.unsqueeze(indices, [-1]), classes)
    return graph.move_axis(elementwise.where(chosen, on, off), -1, axis)


def _add_at(base: Array, indices: Array, updates: Array) -> Array:
    result = base.copy()
    np.add.at(result, indexing.point_index(indices), updates)
    return result


def _set_at(base: Array, indices: Array, updates: Array) -> Array:
    result = base.copy()
    result[indexing.point_index(indices)] = updates
    return result


@operator("SCATTER_ND", reads=Reads.STORED)
def scatter_nd(node: Node, indices: Tensor, updates: Tensor, shape: Tensor) -> Tensor:
    """Updates to one position add up."""
    base = graph.broadcast(graph.constant(0, updates.dtype), integers(shape))
    updates = graph.broadcast(updates, indexing.points_shape(base, indices))
    return graph.host("ScatterND", _add_at, [base, indices, updates], base.shape, base.dtype)


@operator("SPARSE_TO_DENSE", reads=Reads.STORED)
def sparse_to_dense(
    node: Node, indices: Tensor, shape: Tensor, values: Tensor, default: Tensor
) -> Tensor:
    base = graph.broadcast(graph.reshape(default, ()), integers(shape))
    points = graph.reshape(indices, (-1, base.ndim))
    require_dtype("the values", values, base.dtype)
    values = graph.broadcast(values, indexing.points_shape(base, points))
    return graph.host("SparseToDense", _set_at, [base, points, values], base.shape, base.dtype)


def _overwrite(x: Array, update: Array, starts: Array) -> Array:
    """Starts are moved as far as it takes for the update to fit."""
    first = np.clip(starts, 0, np.subtract(x.shape, update.shape))
    result = x.copy()
    result[tuple(map(slice, first, first + update.shape))] = update
    return result


@operator("DYNAMIC_UPDATE_SLICE", reads=Reads.STORED)
def dynamic_update_slice(node: Node, x: Tensor, update: Tensor, starts: Tensor) -> Tensor:
    indexing.require_indices(starts)
    require_dtype("the update", update, x.dtype)
    fits = all(part <= whole for part, whole in zip(update.shape, x.shape, strict=True))
    if not fits or starts.shape != (x.ndim,):
        raise ValueError(f"an update of shape {update.shape} does not fit shape {x.shape}")
    return graph.host("DynamicUpdateSlice", _overwrite, [x, update, starts], x.shape, x.dtype)


@operator("WHERE", reads=Reads.STORED, on_values=True)
def where(node: Node, condition: Tensor) -> Tensor:
    return graph.constant(np.argwhere(condition.value), node.dtype)


@operator("UNIQUE", reads=Reads.STORED, on_values=True)
def unique(node: Node, x: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct values in order of first appearance, and each item's place among them."""
    values, firsts, places = np.unique(x.value.ravel(), return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    places = np.argsort(order)[places]
    return graph.constant(values[order]), graph.constant(places, node.output_dtypes[-1])
