"""Rearrangements made of the graph's reshapes, transposes, slices and concatenations."""

from collections.abc import Sequence
from itertools import accumulate
from math import prod

from armops import _arguments as check
from armops import graph
from armops.formats.common.limits import MAX_PARTS
from armops.graph import Tensor
from armops.shapes import Shape


def distinct_axes(axes: Sequence[int], rank: int) -> Shape:
    """Counted from the front, in the order given."""
    found = tuple([check.axis("axes", axis, rank) for axis in axes])
    if len(set(found)) != len(found):
        raise ValueError(f"axes must not repeat, got {tuple(axes)}")
    return found


def with_size(shape: Shape, axis: int, *sizes: int) -> Shape:
    """`shape` with `sizes` in place of the size of `axis`, which is not negative."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def squeeze(x: Tensor, axes: Sequence[int] | None = None) -> Tensor:
    """Without `axes`, every axis of size 1 goes."""
    if axes is None:
        return graph.reshape(x, [size for size in x.shape if size != 1])
    dropped = {check.axis("axes", axis, x.ndim) for axis in axes}
    if any(x.shape[axis] != 1 for axis in dropped):
        raise ValueError(f"axes {tuple(axes)} of shape {x.shape} must have size 1")
    return graph.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in dropped])


def unsqueeze(x: Tensor, axes: Sequence[int]) -> Tensor:
    """`axes` are positions in the result."""
    shape = list(x.shape)
    for axis in sorted(distinct_axes(axes, x.ndim + len(axes))):
        shape.insert(axis, 1)
    return graph.reshape(x, shape)


def split(x: Tensor, parts: int | Sequence[int], axis: int) -> list[Tensor]:
    """Into a number of equal parts, or into parts of the given sizes."""
    axis = check.axis("axis", axis, x.ndim)
    count = parts if isinstance(parts, int) else len(parts)
    if not 1 <= count <= MAX_PARTS:
        raise ValueError(f"a split must have 1 to {MAX_PARTS} parts, got {count}")
    sizes = [x.shape[axis] // count] * count if isinstance(parts, int) else parts
    if min(sizes) < 0 or sum(sizes) != x.shape[axis]:
        raise ValueError(f"cannot split axis {axis} of shape {x.shape} into {parts}")
    return [
        graph.sliced(x, {axis: slice(end - size, end)})
        for size, end in zip(sizes, accumulate(sizes), strict=True)
    ]


def stack(parts: Sequence[Tensor], axis: int) -> Tensor:
    return graph.concat([unsqueeze(part, [axis]) for part in parts], axis)


def unstack(x: Tensor, axis: int) -> list[Tensor]:
    count = x.shape[check.axis("axis", axis, x.ndim)]
    return [squeeze(part, [axis]) for part in split(x, count, axis)]


def tile(x: Tensor, repeats: Sequence[int]) -> Tensor:
    if len(repeats) != x.ndim or min(repeats, default=0) < 0:
        raise ValueError(f"repeats must hold a count for each axis of {x.shape}, got {repeats}")
    spaced = [n for size in x.shape for n in (1, size)]
    repeated = [n for pair in zip(repeats, x.shape, strict=True) for n in pair]
    tiled = graph.broadcast(graph.reshape(x, spaced), repeated)
    return graph.reshape(tiled, [n * size for n, size in zip(repeats, x.shape, strict=True)])


def _image_sizes(x: Tensor, block: int, channels_last: bool) -> tuple[int, int, int, int]:
    """Batch, channels, height and width."""
    check.integer("the block size", block, 1)
    if x.ndim != 4:
        raise ValueError(f"input must have 4 axes, got shape {x.shape}")
    n, a, b, c = x.shape
    return (n, c, a, b) if channels_last else (n, a, b, c)


def _regroup(x: Tensor, sizes: dict[str, int], source: str, target: str) -> Tensor:
    """Patterns are words, one for each axis, whose letters name that axis's factors."""
    before, after = source.replace(" ", ""), target.replace(" ", "")
    factors = graph.reshape(x, [sizes[letter] for letter in before])
    moved = graph.transpose(factors, [before.index(letter) for letter in after])
    return graph.reshape(moved, [prod(sizes[letter] for letter in word) for word in target.split()])


def _block_patterns(channels_last: bool, channels_outermost: bool) -> tuple[str, str]:
    """An image with its blocks (i, j) in the channels, and with them in space."""
    depth = "cij" if channels_outermost else "ijc"
    return (f"n h w {depth}", "n hi wj c") if channels_last else (f"n {depth} h w", "n c hi wj")


def depth_to_space(
    x: Tensor, block: int, channels_last: bool = False, channels_outermost: bool = False
) -> Tensor:
    """Channels run (row, column, channel), or (channel, row, column) if `channels_outermost`."""
    n, c, h, w = _image_sizes(x, block, channels_last)
    if c % block**2:
        raise ValueError(f"{c} channels do not fill blocks of {block} x {block}")
    sizes = {"n": n, "c": c // block**2, "h": h, "w": w, "i": block, "j": block}
    deep, wide = _block_patterns(channels_last, channels_outermost)
    return _regroup(x, sizes, deep, wide)


def space_to_depth(
    x: Tensor, block: int, channels_last: bool = False, channels_outermost: bool = False
) -> Tensor:
    """The inverse of `depth_to_space`."""
    n, c, h, w = _image_sizes(x, block, channels_last)
    if h % block or w % block:
        raise ValueError(f"blocks of {block} x {block} do not tile {h} x {w}")
    sizes = {"n": n, "c": c, "h": h // block, "w": w // block, "i": block, "j": block}
    deep, wide = _block_patterns(channels_last, channels_outermost)
    return _regroup(x, sizes, wide, deep)
