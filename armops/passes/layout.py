"""Chooses how each tensor lies in memory. Convolutions want channels last, and other operations
follow their inputs, so a copy to another order survives only at a model's edges."""

from armops import graph
from armops.graph import Tensor
from armops.graph.maths import Activate, Binary
from armops.graph.moves import Concat, Pad, Panels, Reshape, Transpose
from armops.graph.products import Conv, MatMul
from armops.graph.tensor import Host
from armops.graph.windows import AveragePool, MaxPool, Patches
from armops.passes.rewriting import Uses
from armops.shapes import VECTOR_BYTES, Shape, reshape_groups


def sink_transposes(tensor: Tensor, uses: Uses) -> Tensor | None:
    """Converters wrap each layer in transposes. Moved past what lies between, they meet and cancel,
    and the layers can fuse."""
    op = tensor.op
    first = next(
        (x for x in tensor.inputs if isinstance(x.op, Transpose) and not x.is_constant), None
    )
    if first is None or first.ndim != tensor.ndim:
        return None
    if isinstance(op, Transpose):
        return graph.transpose(first, op.axes)
    axes = first.op.axes
    if not isinstance(op, Activate | Binary | Pad | Concat) or not all(
        x.is_constant or (isinstance(x.op, Transpose) and x.op.axes == axes) for x in tensor.inputs
    ):
        return None
    back = [axes.index(axis) for axis in range(tensor.ndim)]
    if isinstance(op, Pad):
        op = op._replace(pads=tuple(op.pads[axis] for axis in back))
    if isinstance(op, Concat):
        op = Concat(axes[op.axis])
    inputs = [graph.reshape(x, (1,) * (tensor.ndim - x.ndim) + x.shape) for x in tensor.inputs]
    shape = tuple(tensor.shape[axis] for axis in back)
    sunk = Tensor(op, [graph.transpose(x, back) for x in inputs], shape, tensor.dtype)
    sunk.label = tensor.label
    return graph.transpose(sunk, axes)


def channels_last_order(tensor: Tensor) -> Shape:
    """For the result of a convolution or pool."""
    axes = range(tensor.ndim)
    return tuple(axes) if tensor.op.channels_last else (0, *axes[2:], 1)


def _reshaped_order(tensor: Tensor) -> Shape:
    """Axes that merge or split stay together, where the innermost of them was."""
    x = tensor.inputs[0]
    groups = reshape_groups(x.shape, tensor.shape)
    groups.sort(key=lambda group: max(map(x.order.index, group[0])))
    ones = [axis for axis, size in enumerate(tensor.shape) if size == 1]
    return (*ones, *(axis for _, new in groups for axis in new))


def _is_row_major(tensor: Tensor) -> bool:
    axes = [axis for axis in tensor.order if tensor.shape[axis] > 1]
    return axes == sorted(axes)


def _pools_planes(tensor: Tensor) -> bool:
    """Planes are pooled as they lie if their lines fill vectors, or their channels would not."""
    x = tensor.inputs[0]
    if tensor.op.channels_last or not _is_row_major(x):
        return False
    if getattr(tensor.op, "indices", False):
        return x.shape[1] == 1
    item = x.dtype.itemsize
    return tensor.shape[-1] * item >= 2 * VECTOR_BYTES or x.shape[1] * item < VECTOR_BYTES


def choose_order(tensor: Tensor, uses: Uses) -> None:
    op = tensor.op
    if isinstance(op, MatMul | Host | Panels | Patches) or not tensor.size:
        return
    if isinstance(op, Conv | MaxPool | AveragePool):
        if isinstance(op, Conv) or not _pools_planes(tensor):
            tensor.order = channels_last_order(tensor)
    elif isinstance(op, Transpose):
        tensor.order = tuple(map(op.axes.index, tensor.inputs[0].order))
    elif isinstance(op, Reshape):
        tensor.order = _reshaped_order(tensor)
    elif peers := [x for x in tensor.inputs if x.ndim == tensor.ndim and not x.is_constant]:
        tensor.order = max(peers, key=lambda x: (x.size, not _is_row_major(x))).order
