"""Sampling a picture at computed positions."""

from itertools import product
from typing import Literal

import numpy as np

from armops import graph
from armops.formats.onnx.operators.operands import integers, require_rank
from armops.formats.onnx.operators.resize import cubic_weight
from armops.formats.onnx.signatures import Table
from armops.graph import Array, Tensor
from armops.graph.tensor import FLOAT

operator = Table()

_FAR = 2.0**30  # outside any picture, and still an exact integer


def _reflect(positions: Array, low: float, high: float) -> Array:
    span = high - low
    return (
        np.asarray(high - np.abs((positions - low) % (2 * span) - span)) if span else positions * 0
    )


def _taps(
    coordinates: Array, size: int, mode: str, padding: str, align_corners: bool
) -> list[tuple[Array, Array]]:
    """The (index, weight) pairs that coordinates from -1 to 1 read on one axis."""
    low, high = (0.0, size - 1.0) if align_corners else (-0.5, size - 0.5)
    positions = np.nan_to_num((coordinates + 1) / 2 * (high - low) + low, nan=-_FAR).clip(
        -_FAR, _FAR
    )
    if mode == "nearest":
        if padding == "reflection":
            positions = _reflect(positions, low, high)
        taps = [(np.rint(positions), np.ones_like(positions))]
    else:
        below = np.floor(positions)
        past = positions - below
        if mode == "cubic":
            taps = [
                (below + step, cubic_weight(np.abs(past - step), -0.75)) for step in (-1, 0, 1, 2)
            ]
        else:
            taps = [(below, 1 - past), (below + 1, past)]
    if padding == "zeros":
        taps = [(index, weight * ((index >= 0) & (index < size))) for index, weight in taps]
    elif padding == "reflection":
        taps = [(_reflect(index, low, high), weight) for index, weight in taps]
    return [(index.clip(0, size - 1).astype(np.intp), weight) for index, weight in taps]


def _sample(x: Array, grid: Array, mode: Array, padding: Array, align_corners: Array) -> Array:
    """Channels are last in x and the result. The grid gives the last axis's coordinate first."""
    options = str(mode), str(padding), bool(align_corners)
    axes = [_taps(grid[..., -1 - axis], size, *options) for axis, size in enumerate(x.shape[1:-1])]
    items = np.arange(len(x)).reshape((-1,) + (1,) * len(axes))
    result = np.zeros(grid.shape[:-1] + x.shape[-1:], x.dtype)
    for corner in product(*axes):
        indices, weights = zip(*corner, strict=True)
        result += x[(items, *indices)] * np.prod(weights, axis=0)[..., None]
    return result


@operator("GridSample")
def grid_sample(
    x: Tensor,
    grid: Tensor,
    *,
    mode: Literal["nearest", "linear", "cubic", "bilinear", "bicubic"] = "linear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
    align_corners: bool = False,
) -> Tensor:
    require_rank("the input", x, 3, 5)
    if grid.ndim != x.ndim or (grid.shape[0], grid.shape[-1]) != (x.shape[0], x.ndim - 2):
        raise ValueError(f"a grid of shape {grid.shape} does not fit input of shape {x.shape}")
    options = graph.constant(mode.removeprefix("bi")), graph.constant(padding_mode)
    inputs = [graph.move_axis(x, 1, -1), grid, *options, graph.constant(align_corners)]
    sampled = graph.host("GridSample", _sample, inputs, (*grid.shape[:-1], x.shape[1]), x.dtype)
    return graph.move_axis(sampled, -1, 1)


def _homogeneous_grid(sizes: Array, align_corners: Array) -> Array:
    """(*sizes, rank + 1): each position's coordinates from -1 to 1, last axis first, then a 1."""
    axes = [np.arange(1 - n, n, 2) / max(n - int(align_corners), 1) for n in sizes.tolist()]
    coordinates = np.meshgrid(*axes, indexing="ij")
    return np.stack([*coordinates[::-1], np.ones_like(coordinates[0])], -1)


@operator("AffineGrid")
def affine_grid(theta: Tensor, size: Tensor, *, align_corners: bool = False) -> Tensor:
    batch, _, *sizes = integers("size", size)
    rank = len(sizes)
    if theta.shape != (batch, rank, rank + 1) or rank not in (2, 3):
        raise ValueError(f"theta of shape {theta.shape} does not fit a batch of {batch} x {sizes}")
    inputs = [graph.constant(sizes), graph.constant(align_corners)]
    points = graph.host("AffineGrid", _homogeneous_grid, inputs, (*sizes, rank + 1), FLOAT)
    moved = graph.matmul(graph.reshape(points, (-1, rank + 1)), graph.move_axis(theta, 1, 2))
    return graph.reshape(moved, (batch, *sizes, rank))
