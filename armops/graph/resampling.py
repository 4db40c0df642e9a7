"""Resizing. Every coordinate convention comes down to a table of positions for each axis."""

from typing import NamedTuple

import numpy as np

from armops import _arguments as check
from armops.graph.quantized import Rescaling
from armops.graph.tensor import FLOAT, Array, Tensor, require_dtype

MAX_RESAMPLED_LENGTH = 1 << 24


class Resample(NamedTuple):
    """Where each output index reads, for some axes: whole indices, or points to interpolate."""

    positions: tuple[tuple[int, Array], ...]
    linear: bool
    integer: Rescaling | None = None


def sample_positions(size: int, new_size: int, mapping: str, scale: float | None = None) -> Array:
    """Where each of `new_size` samples lies among `size`; `scale` defaults to their ratio."""
    check.choice("the coordinate mapping", mapping, ("half_pixel", "align_corners", "asymmetric"))
    if new_size > MAX_RESAMPLED_LENGTH:
        raise ValueError(f"a resized axis may be {MAX_RESAMPLED_LENGTH} long, got {new_size}")
    index = np.arange(new_size, dtype=np.float64)
    if mapping == "align_corners":
        return index * (size - 1) / max(new_size - 1, 1)
    shift = 0.5 if mapping == "half_pixel" else 0.0
    if scale is None:
        return (index + shift) * size / max(new_size, 1) - shift
    return (index + shift) / scale - shift


def resample(x: Tensor, positions: dict[int, Array], linear: bool) -> Tensor:
    """Positions outside an axis read its edge. Unless `linear`, they are whole numbers."""
    if linear:
        require_dtype("x", x, FLOAT)
    shape, tables = list(x.shape), {}
    for axis, table in positions.items():
        axis = check.axis("axis", axis, x.ndim)
        size = x.shape[axis]
        if table.size and not 0 < size < 2**31:
            raise ValueError(f"cannot resample axis {axis} of shape {x.shape}")
        if table.ndim != 1 or np.isnan(table).any():
            raise ValueError(f"axis {axis} has no defined positions to sample")
        clipped = np.clip(table, 0, size - 1).astype(np.float64 if linear else np.int32)
        if len(clipped) != size or (clipped != np.arange(size)).any():
            shape[axis], tables[axis] = len(clipped), clipped
    if not tables:
        return x
    op = Resample(tuple((axis, tables[axis]) for axis in sorted(tables)), linear)
    return Tensor(op, [x], tuple(shape), x.dtype)
