"""Pools, resizing, and exchanges between space and the other axes."""

from math import prod

import numpy as np

from armops import graph, shapes
from armops.formats.common import layout
from armops.formats.common.elementwise import function_of, square
from armops.formats.tflite.node import Node, Reads, integers, operator, pairs
from armops.graph import Array, Tensor


@operator("AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D", reads=Reads.MOVED)
def pool_2d(
    node: Node,
    x: Tensor,
    *,
    padding: str = "same",
    stride_h: int = 0,
    stride_w: int = 0,
    filter_height: int = 0,
    filter_width: int = 0,
) -> Tensor:
    kernel, stride = (filter_height, filter_width), (stride_h, stride_w)
    window = shapes.window(x.shape[1:-1], kernel, stride, padding)
    if node.name == "MAX_POOL_2D":
        return graph.max_pool(x, window, channels_last=True)
    if node.name == "AVERAGE_POOL_2D":
        return graph.average_pool(x, window, channels_last=True)
    return function_of("sqrt", graph.average_pool(square(x), window, channels_last=True))


def _new_sizes(x: Tensor, size: Tensor) -> dict[int, int]:
    sizes = integers(size)
    if x.ndim != 4 or len(sizes) != 2 or min(sizes) < 1:
        raise ValueError(f"cannot resize shape {x.shape} to a height and width of {sizes}")
    return dict(enumerate(sizes, 1))


@operator("RESIZE_BILINEAR", reads=Reads.MOVED)
def resize_bilinear(
    node: Node,
    x: Tensor,
    size: Tensor,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Tensor:
    if align_corners and half_pixel_centers:
        raise ValueError("align_corners and half_pixel_centers exclude each other")
    mapping = "align_corners" if align_corners else "asymmetric"
    mapping = "half_pixel" if half_pixel_centers else mapping
    positions = {
        axis: graph.sample_positions(x.shape[axis], new_size, mapping)
        for axis, new_size in _new_sizes(x, size).items()
    }
    return graph.resample(x, positions, linear=True)


def _nearest_indices(size: int, new_size: int, align_corners: bool, centres: bool) -> Array:
    """In float32 as TFLite has it, since rounding decides the ties."""
    ends = int(align_corners and new_size > 1)
    scale = np.float32(size - ends) / np.float32(new_size - ends)
    index = graph.sample_positions(new_size, new_size, "asymmetric").astype(np.float32)
    position = (index + np.float32(0.5 * centres)) * scale
    return np.asarray(np.floor(position.astype(np.float64) + 0.5 * align_corners))


@operator("RESIZE_NEAREST_NEIGHBOR", reads=Reads.MOVED)
def resize_nearest_neighbor(
    node: Node,
    x: Tensor,
    size: Tensor,
    *,
    align_corners: bool = False,
    half_pixel_centers: bool = False,
) -> Tensor:
    positions = {
        axis: _nearest_indices(x.shape[axis], new_size, align_corners, half_pixel_centers)
        for axis, new_size in _new_sizes(x, size).items()
    }
    return graph.resample(x, positions, linear=False)


@operator("DEPTH_TO_SPACE", reads=Reads.MOVED)
def depth_to_space(node: Node, x: Tensor, *, block_size: int = 0) -> Tensor:
    return layout.depth_to_space(x, block_size, channels_last=True)


@operator("SPACE_TO_DEPTH", reads=Reads.MOVED)
def space_to_depth(node: Node, x: Tensor, *, block_size: int = 0) -> Tensor:
    return layout.space_to_depth(x, block_size, channels_last=True)


def _block_axes(x: Tensor, block: list[int], edges: list[tuple[int, int]]) -> list[int]:
    """Takes (batch, size, block, size, block, ..., rest) to (*blocks, batch, *sizes, rest)."""
    rank = len(block)
    if x.ndim != rank + 2 or len(edges) != rank or min(block) < 1 or min(map(min, edges)) < 0:
        raise ValueError(f"blocks of {block} with edges {edges} do not suit shape {x.shape}")
    return [*range(2, 2 * rank + 1, 2), 0, *range(1, 2 * rank + 2, 2)]


@operator("SPACE_TO_BATCH_ND", reads=Reads.MOVED)
def space_to_batch(node: Node, x: Tensor, block_shape: Tensor, paddings: Tensor) -> Tensor:
    block, pads = integers(block_shape), pairs(paddings)
    axes = _block_axes(x, block, pads)
    x = graph.pad(x, [(0, 0), *pads, (0, 0)])
    batch, *sizes, channels = x.shape
    counts = [size // side for size, side in zip(sizes, block, strict=True)]
    factors = [n for pair in zip(counts, block, strict=True) for n in pair]
    moved = graph.transpose(graph.reshape(x, (batch, *factors, channels)), axes)
    return graph.reshape(moved, (batch * prod(block), *counts, channels))


@operator("BATCH_TO_SPACE_ND", reads=Reads.MOVED)
def batch_to_space(node: Node, x: Tensor, block_shape: Tensor, crops: Tensor) -> Tensor:
    block, cuts = integers(block_shape), pairs(crops)
    axes = np.argsort(_block_axes(x, block, cuts)).tolist()
    batch, (_, *counts, channels) = x.shape[0] // prod(block), x.shape
    moved = graph.transpose(graph.reshape(x, (*block, batch, *counts, channels)), axes)
    sizes = [count * side for count, side in zip(counts, block, strict=True)]
    whole = graph.reshape(moved, (batch, *sizes, channels))
    return graph.pad(whole, [(0, 0), *((-before, -after) for before, after in cuts), (0, 0)])
