"""Padding, concatenation and resizing."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from armops import _arguments as check
from armops import graph, shapes
from armops.graph import Array
from armops.ops.calling import Out, Value, call
from armops.ops.operands import (
    DEFAULT_OUTPUT,
    Operand,
    averaged,
    is_rescaled,
    requested,
    require_fixed_scale,
    spatial_axes,
    store,
)
from armops.shapes import Shape, Sizes

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
_RESIZE_RANKS = {"nearest": None, "nearest-exact": None, "linear": 1, "bilinear": 2, "trilinear": 3}


def _pad_pairs(pad: Any, rank: int) -> list[Shape]:
    if check.is_sequence(pad) and len(pad) == rank and all(map(check.is_sequence, pad)):
        return [check.per_axis("pad", pair, 2, -(2**63)) for pair in pad]
    flat = check.integers("pad", pad)
    if len(flat) % 2 or len(flat) > 2 * rank:
        raise ValueError(f"pad must hold two ints for each of up to {rank} axes, got {pad!r}")
    pairs = [flat[start : start + 2] for start in reversed(range(0, len(flat), 2))]
    return [(0, 0)] * (rank - len(pairs)) + pairs


def _fill(x: Operand, value: float | None) -> Any:
    real = 0.0 if value is None else check.real("value", value)
    quantization, dtype = x.per_tensor("x"), x.tensor.dtype
    if quantization is not None:
        return quantization.quantize(np.array(real))
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        if not (real.is_integer() and limits.min <= (value or 0) <= limits.max):
            raise ValueError(f"value must be a whole number that {dtype} holds, got {value!r}")
    elif dtype.kind != "b" and math.isfinite(real):
        with np.errstate(over="ignore"):
            if np.isinf(np.array(real).astype(dtype)):
                raise ValueError(f"value must be a number that {dtype} holds, got {value!r}")
    return value or 0


def _pad(x: Operand, pad: Any, mode: str, value: float | None) -> Operand:
    kind = _PAD_MODES[check.choice("mode", mode, _PAD_MODES)]
    pairs, tensor = _pad_pairs(pad, x.tensor.ndim), x.tensor
    if value and mode != "constant":
        raise ValueError(f"value must be None with mode {mode!r}, got {value!r}")
    for size, pair in zip(tensor.shape, pairs, strict=True):
        limit = {"reflect": max(size - 1, 0), "circular": size}.get(mode, math.inf)
        if max(pair) > limit:
            raise ValueError(
                f"pad must be at most {limit} for an axis of {size} in mode {mode!r}, got {pair}"
            )
    if mode in ("reflect", "replicate"):  # these see the items that a negative pad then crops
        tensor = graph.pad(tensor, [[max(side, 0) for side in pair] for pair in pairs], kind)
        pairs = [tuple(min(side, 0) for side in pair) for pair in pairs]
    return Operand(graph.pad(tensor, pairs, kind, _fill(x, value)), x.quantization)


def pad(
    x: Value,
    pad: Sequence[int] | Sequence[Sequence[int]],
    mode: str = "constant",
    value: float | None = None,
    *,
    out: Out = None,
) -> Any:
    """Pad in mode "constant", "reflect", "replicate" or "circular". A negative pad crops.

    `pad` is (before, after, before, after, ...) from the last axis back, as in PyTorch, or a
    (before, after) pair for every axis from the first, as in NumPy. `value` is in real units.
    """
    return call(_pad, (x,), (pad, mode, value), out)


def _concatenate(*arguments: Any) -> Operand:
    *parts, axis, output = arguments
    if None in parts:
        raise TypeError("arrays must hold arrays, got None")
    quantizations = {part.per_tensor("each array") for part in parts}
    if not is_rescaled(output) and len(quantizations) <= 1:
        joined = graph.concat([part.tensor for part in parts], axis)
        requested(output, parts[0])
        return Operand(joined, parts[0].quantization)
    if None in quantizations and len(quantizations) > 1:
        raise TypeError("arrays must be all Quantized or all plain, got some of each")
    return store(output, graph.concat([x.real("arrays") for x in parts], axis), parts[0])


def concatenate(
    arrays: Sequence[Value],
    axis: int = 0,
    *,
    out_scale: float | None = None,
    out_zero_point: int = 0,
    out_dtype: DTypeLike | None = None,
    out: Out = None,
) -> Any:
    """Join arrays of one dtype. Quantized ones whose parameters differ need an `out_scale`."""
    options = axis, (out_scale, out_zero_point, out_dtype)
    return call(_concatenate, tuple(arrays), options, out)


def _resize_rank(x: Operand, target: Any, mode: str) -> int:
    rank = _RESIZE_RANKS[check.choice("mode", mode, _RESIZE_RANKS)]
    return rank or (len(target) if check.is_sequence(target) else max(x.tensor.ndim - 2, 1))


def _resize_targets(sizes: Shape, size: Any, scale_factor: Any) -> list[tuple[int, float | None]]:
    """Each axis's new size, and the scale that maps its coordinates if that is not their ratio."""
    if (size is None) == (scale_factor is None):
        raise ValueError(f"give one of size and scale_factor, got {size!r} and {scale_factor!r}")
    if size is not None:
        return [(length, None) for length in check.per_axis("size", size, len(sizes), 1)]
    given = scale_factor if check.is_sequence(scale_factor) else [scale_factor] * len(sizes)
    scales = [check.real("scale_factor", scale) for scale in given]
    if len(scales) != len(sizes) or not all(
        1 <= n * s < math.inf for n, s in zip(sizes, scales, strict=True)
    ):
        raise ValueError(
            f"scale_factor must be a number or {len(sizes)} that leave each of sizes {sizes}"
            f" finite and at least 1, got {scale_factor!r}"
        )
    return [(math.floor(n * scale), scale) for n, scale in zip(sizes, scales, strict=True)]


def _nearest(size: int, new_size: int, scale: float | None, shift: float) -> Array:
    """In float32, as PyTorch does: the rounding decides which neighbour a tie reads."""
    index = graph.sample_positions(new_size, new_size, "asymmetric", 1).astype(np.float32)
    step = np.float32(size) / np.float32(new_size) if scale is None else np.float32(1 / scale)
    return np.asarray(np.floor((index + np.float32(shift)) * step))


def _resize(
    x: Operand,
    size: Any,
    scale_factor: Any,
    mode: str,
    align_corners: bool | None,
    channels_last: bool,
) -> Operand:
    rank = _resize_rank(x, scale_factor if size is None else size, mode)
    _, _, sizes = shapes.split_axes(x.tensor.shape, rank, channels_last)
    axes = spatial_axes(x.tensor, rank, channels_last)
    require_fixed_scale(x, axes)
    targets = zip(axes, sizes, _resize_targets(sizes, size, scale_factor), strict=True)
    if mode.startswith("nearest"):
        if align_corners is not None:
            raise ValueError(f"align_corners must be None with mode {mode!r}, got {align_corners}")
        shift = 0.5 if mode == "nearest-exact" else 0.0
        indices = {axis: _nearest(old, new, scale, shift) for axis, old, (new, scale) in targets}
        return Operand(graph.resample(x.tensor, indices, linear=False), x.quantization)
    aligned = align_corners is not None and check.flag("align_corners", align_corners)
    mapping = "align_corners" if aligned else "half_pixel"
    positions = {
        axis: graph.sample_positions(old, new, mapping, scale)
        for axis, old, (new, scale) in targets
        if new != old
    }
    return averaged(x, graph.resample(x.at_unit_scale().real("x"), positions, True), DEFAULT_OUTPUT)


def resize(
    x: Value,
    size: Sizes | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    *,
    channels_last: bool = False,
    out: Out = None,
) -> Any:
    """Resize the spatial axes, as PyTorch's `interpolate` does.

    `mode` is "nearest", "nearest-exact", "linear", "bilinear" or "trilinear".
    """
    return call(_resize, (x,), (size, scale_factor, mode, align_corners, channels_last), out)
