"""Moves a float32 graph to float16, for `precision="float16"`.

Layers with constant weights start it, and what lies between them follows, so that casts remain only
at the edges and round operations that stay in float32.
"""

import numpy as np

from armops.graph import Array, Tensor
from armops.graph.maths import Activate, Binary, Cast, Reduce
from armops.graph.memo import derive
from armops.graph.moves import Pad
from armops.graph.products import Conv, MatMul
from armops.graph.tensor import FLOAT, HALF
from armops.passes.rewriting import Uses, only_selects, remade

_SMALLEST, _LARGEST = float(np.finfo(HALF).tiny), float(np.finfo(HALF).max)


def _is_widened(tensor: Tensor) -> bool:
    return isinstance(tensor.op, Cast) and tensor.dtype == FLOAT


def _narrowed(tensor: Tensor) -> Tensor:
    return tensor.inputs[0] if _is_widened(tensor) else remade(tensor, Cast(), [tensor], HALF)


def _fits(values: Array) -> bool:
    """Constants that are all subnormal in float16 would keep few of their digits, or none."""
    size = np.abs(values).max(initial=0)
    return bool(size == 0 or _SMALLEST <= size <= _LARGEST)


def _follows(tensor: Tensor) -> bool:
    """Whether float16 serves the operation, and would lose nothing that its inputs still have."""
    op = tensor.op
    if isinstance(op, Conv | MatMul):
        return tensor.inputs[1].is_constant and tensor.inputs[2].is_constant
    if isinstance(op, Activate | Binary) and op.activation.kind == "exp":
        return False  # overflows at 11
    if isinstance(op, Pad) and not _fits(op.fill):
        return False
    is_served = isinstance(op, Activate | Binary) or only_selects(tensor)
    return is_served and all(x.is_constant or _is_widened(x) for x in tensor.inputs)


def to_float16(tensor: Tensor, uses: Uses) -> Tensor | None:
    if tensor.dtype != FLOAT or not all(x.size for x in (tensor, *tensor.inputs)):
        return None
    if isinstance(tensor.op, Reduce):  # reads float16, but sums and gives float32
        return (
            remade(tensor, tensor.op, tensor.inputs[0].inputs)
            if _is_widened(tensor.inputs[0])
            else None
        )
    if not _follows(tensor) or not all(
        derive(_fits, x.value) for x in tensor.inputs if x.is_constant
    ):
        return None
    half = remade(tensor, tensor.op, list(map(_narrowed, tensor.inputs)), HALF)
    return remade(tensor, Cast(), [half])
