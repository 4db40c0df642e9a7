"""Expands TFLite's sparse tensors, which are stored as a tree with one level for each axis.

A level is dense, or lists the children of each parent as CSR does. A blocked axis has two levels:
the block's position, and then, after all the tensor's own axes, the position inside the block.
"""

from math import prod
from typing import Any

import numpy as np

from armops.formats.common.limits import enforce
from armops.formats.tflite.schema import generated, names_by_code
from armops.graph import Array
from armops.graph.tensor import MAX_FOLDED_BYTES
from armops.shapes import Shape

_INDEX_VECTORS = names_by_code("SparseIndexVector")


def _integers(kind: int, union: Any) -> Array:
    if union is None or not kind:
        raise ValueError("a sparse tensor lacks its indices")
    table = generated(_INDEX_VECTORS[kind])()
    table.Init(union.Bytes, union.Pos)
    return np.array(table.ValuesAsNumpy() if table.ValuesLength() else [], np.int64)


def densify(values: Array, shape: Shape, sparsity: Any) -> Array:
    enforce("bytes in one sparse tensor", prod(shape) * values.itemsize, MAX_FOLDED_BYTES)
    rank, depth = len(shape), sparsity.DimMetadataLength()
    if not rank <= depth <= 2 * rank or sparsity.BlockMapLength() != depth - rank:
        raise ValueError(f"a sparse tensor of shape {shape} has {depth} levels")
    order = [sparsity.TraversalOrder(level) for level in range(depth)]
    blocked_axes = [sparsity.BlockMap(block) for block in range(depth - rank)]
    levels = [sparsity.DimMetadata(level) for level in range(depth)]

    # The size of each expanded axis, and how far one step along it moves in the dense array.
    sizes, strides = list(shape), [prod(shape[axis + 1 :]) for axis in range(rank)]
    for block, axis in enumerate(blocked_axes):
        side = levels[order.index(rank + block)].DenseSize()
        if side < 1 or sizes[axis] % side:
            raise ValueError(f"blocks of {side} do not tile a sparse tensor of shape {shape}")
        sizes.append(side)
        strides.append(strides[axis])
        sizes[axis] //= side
        strides[axis] *= side
    if sorted(order) != list(range(depth)):
        raise ValueError(f"a sparse tensor has the traversal order {order}")

    offsets = np.zeros(1, np.int64)
    for level, axis in zip(levels, order, strict=True):
        if level.Format() == generated("DimensionType").DENSE:
            offsets = np.add.outer(offsets, np.arange(sizes[axis]) * strides[axis]).ravel()
            continue
        counts = np.diff(_integers(level.ArraySegmentsType(), level.ArraySegments()))
        indices = _integers(level.ArrayIndicesType(), level.ArrayIndices())
        inside = ((indices >= 0) & (indices < sizes[axis])).all()
        if not inside or counts.sum() != len(indices) or counts.max(initial=0) > sizes[axis]:
            raise ValueError(f"the indices of a sparse tensor do not fit its shape {shape}")
        offsets = np.repeat(offsets, counts.astype(np.intp)) + indices * strides[axis]
    dense = np.zeros(prod(shape), values.dtype)
    dense[offsets] = values.reshape(offsets.shape)
    return dense.reshape(shape)
