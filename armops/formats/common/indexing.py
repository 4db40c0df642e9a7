"""Selection by index. A negative index counts from the end, and one out of range is an error."""

from math import prod

import numpy as np

from armops import _arguments as check
from armops import graph
from armops.formats.common.layout import with_size
from armops.graph import Array, Tensor
from armops.graph.tensor import FLOAT, INT8, UINT8
from armops.shapes import Shape


def require_indices(indices: Tensor) -> None:
    if indices.dtype.kind not in "iu":
        raise TypeError(f"indices must be integers, got {indices.dtype}")


def _shared_batch(x: Tensor, indices: Tensor, batch_axes: int) -> Shape:
    batch = x.shape[:batch_axes]
    if batch_axes < 0 or len(batch) != batch_axes or indices.shape[:batch_axes] != batch:
        raise ValueError(f"shapes {x.shape} and {indices.shape} must share {batch_axes} batch axes")
    return batch


def _positions(indices: Array) -> Array:
    """NumPy's own cast would wrap an index that is too wide, perhaps into range."""
    if not np.can_cast(indices.dtype, np.intp):
        limits = np.iinfo(np.intp)
        low, high = np.array([limits.min * (indices.dtype.kind == "i"), limits.max], indices.dtype)
        indices = indices.clip(low, high)
    return np.asarray(indices, np.intp)


def _take(x: Array, indices: Array, axis: Array) -> Array:
    return np.take(x, _positions(indices), int(axis))


def _take_in_batches(x: Array, indices: Array) -> Array:
    """(batch, outer, n, inner) at (batch, count)."""
    return x[np.arange(len(x))[:, None], :, _positions(indices)].transpose(0, 2, 1, 3)


def gather(x: Tensor, indices: Tensor, axis: int, batch_axes: int = 0) -> Tensor:
    """NumPy's `take`, done separately for each item of the first `batch_axes` axes."""
    require_indices(indices)
    axis = check.axis("axis", axis, x.ndim)
    batch = _shared_batch(x, indices, batch_axes)
    if batch_axes > axis:
        raise ValueError(f"axis {axis} must follow the {batch_axes} batch axes")
    shape = with_size(x.shape, axis, *indices.shape[batch_axes:])
    if batch_axes:
        outer, inner = prod(x.shape[batch_axes:axis]), prod(x.shape[axis + 1 :])
        count = prod(indices.shape[batch_axes:])
        rows = graph.reshape(x, (prod(batch), outer, x.shape[axis], inner))
        picks = graph.reshape(indices, (prod(batch), count))
        sizes = with_size(rows.shape, 2, count)
        taken = graph.host("Gather", _take_in_batches, [rows, picks], sizes, x.dtype)
        return graph.reshape(taken, shape)
    if indices.is_constant and indices.size and not x.is_constant:
        known = _gather_known(x, _positions(indices.value.ravel()), axis)
        if known:
            return graph.reshape(known, shape)
    return graph.host("Gather", _take, [x, indices, graph.constant(axis)], shape, x.dtype)


def _gather_known(x: Tensor, indices: Array, axis: int) -> Tensor | None:
    """Without leaving the kernels, if they can: evenly spaced indices are a free slice."""
    size = x.shape[axis]
    if not -size <= int(indices.min()) <= int(indices.max()) < size:
        raise IndexError(f"indices must be from {-size} to {size - 1} on axis {axis} of {x.shape}")
    indices = indices % size
    first = int(indices[0])
    step = int(indices[1]) - first if len(indices) > 1 else 1
    if step and (np.diff(indices) == step).all():
        stop = first + step * len(indices)
        return graph.sliced(x, {axis: slice(first, None if stop < 0 else stop, step)})
    if x.dtype in (FLOAT, INT8, UINT8):
        return graph.resample(x, {axis: indices}, linear=False)
    return None


def point_index(indices: Array, batch_axes: int = 0) -> tuple[Array, ...]:
    """NumPy's index for the points whose coordinates lie along the last axis of `indices`."""
    grid = np.indices(indices.shape[:-1], sparse=True)
    return (*grid[:batch_axes], *np.moveaxis(_positions(indices), -1, 0))


def _take_points(x: Array, indices: Array, batch_axes: Array) -> Array:
    return np.asarray(x[point_index(indices, int(batch_axes))])


def points_shape(x: Tensor, indices: Tensor, batch_axes: int = 0) -> Shape:
    """The shape of what `gather_nd` selects."""
    require_indices(indices)
    _shared_batch(x, indices, batch_axes)
    if indices.ndim <= batch_axes or not 1 <= indices.shape[-1] <= x.ndim - batch_axes:
        raise ValueError(f"indices of shape {indices.shape} do not name points in shape {x.shape}")
    return indices.shape[:-1] + x.shape[batch_axes + indices.shape[-1] :]


def gather_nd(x: Tensor, indices: Tensor, batch_axes: int = 0) -> Tensor:
    """The last axis of `indices` holds coordinates on the axes of x that follow the batch."""
    shape = points_shape(x, indices, batch_axes)
    inputs = [x, indices, graph.constant(batch_axes)]
    return graph.host("GatherND", _take_points, inputs, shape, x.dtype)


def element_index(indices: Array, axis: int) -> tuple[Array, ...]:
    """NumPy's index for each item's own position, but with `indices` on `axis`."""
    grid = np.indices(indices.shape, sparse=True)
    return (*grid[:axis], _positions(indices), *grid[axis + 1 :])


def _take_elements(x: Array, indices: Array, axis: Array) -> Array:
    return x[element_index(indices, int(axis))]


def elements_axis(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """`axis` as a constant, once `indices` are seen to suit `element_index`."""
    require_indices(indices)
    if indices.ndim != x.ndim:
        raise ValueError(f"indices must have the rank of shape {x.shape}, got {indices.shape}")
    return graph.constant(check.axis("axis", axis, x.ndim))


def gather_elements(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    inputs = [x, indices, elements_axis(x, indices, axis)]
    return graph.host("GatherElements", _take_elements, inputs, indices.shape, x.dtype)
