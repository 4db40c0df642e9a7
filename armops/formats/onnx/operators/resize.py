"""Resize and Upsample."""

import math
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from armops import graph
from armops.formats.common.elementwise import cast, where
from armops.formats.common.indexing import gather
from armops.formats.common.layout import distinct_axes
from armops.formats.onnx.operators.operands import integers, numbers
from armops.formats.onnx.signatures import Floats, Ints, Table
from armops.graph import Array, Tensor
from armops.graph.resampling import MAX_RESAMPLED_LENGTH
from armops.graph.tensor import FLOAT, INT8, UINT8
from armops.quantization import Quantization

operator = Table()

EarlyMode = Literal["nearest", "linear"]
Mapping = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
]

_TIE = 1e-6  # a position this near a half is one, but for rounding error
_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda positions: np.ceil(positions - 0.5 - _TIE),
    "round_prefer_ceil": lambda positions: np.floor(positions + 0.5 + _TIE),
    "floor": np.floor,
    "ceil": np.ceil,
}


class _Stretch(NamedTuple):
    """What happens to one axis. `scale` need not be the ratio of the sizes."""

    size: int
    new_size: int
    scale: float

    def positions(self, mapping: Mapping, region: Floats = (0.0, 1.0)) -> Array:
        """Rounded to float32 at each step as ONNX Runtime does, so that ties fall the same way."""
        size, new_size, scale = self.size, self.new_size, np.float32(self.scale)
        if mapping == "tf_crop_and_resize":
            start, end = region
            steps = graph.sample_positions(2, new_size, "align_corners")
            fractions = steps if new_size > 1 else steps + 0.5
            return ((start + fractions * (end - start)) * (size - 1)).astype(FLOAT)
        if mapping in ("align_corners", "asymmetric"):
            return graph.sample_positions(size, new_size, mapping, float(scale)).astype(FLOAT)
        if mapping == "pytorch_half_pixel" and new_size == 1:
            return np.zeros(1, FLOAT)
        centres = graph.sample_positions(size, new_size, "half_pixel", float(scale))
        if mapping == "half_pixel_symmetric":
            covered = np.float32(new_size) / (scale * np.float32(size))
            return (centres + np.float32(size / 2) * (np.float32(1) - covered)).astype(FLOAT)
        from_edge = (centres + 0.5).astype(FLOAT)
        return from_edge if mapping == "tf_half_pixel_for_nn" else from_edge - np.float32(0.5)


def _by_scales(sizes: Ints, scales: Floats) -> list[_Stretch]:
    if len(scales) != len(sizes) or not all(0 < scale < math.inf for scale in scales):
        raise ValueError(f"scales must be {len(sizes)} positive numbers, got {scales}")
    # In float32, as exporters reckon: 0.7 is stored as 0.69999999, yet 10 x 0.7 is 7.
    with np.errstate(over="raise"):
        lengths = np.multiply(sizes, scales, dtype=FLOAT).tolist()
    return [_Stretch(n, int(m), scale) for n, m, scale in zip(sizes, lengths, scales, strict=True)]


def _by_sizes(sizes: Ints, new_sizes: Ints, policy: str) -> list[_Stretch]:
    if len(new_sizes) != len(sizes) or min(new_sizes) < 0:
        raise ValueError(f"sizes must be {len(sizes)} numbers, none negative, got {new_sizes}")
    ratios = [new / old if old else 1.0 for old, new in zip(sizes, new_sizes, strict=True)]
    if policy == "stretch":
        return list(map(_Stretch, sizes, new_sizes, ratios))
    scale = min(ratios) if policy == "not_larger" else max(ratios)
    return [_Stretch(size, int(size * scale + 0.5), scale) for size in sizes]


def _nearest(x: Tensor, positions: dict[int, Array], roundings: dict[int, str]) -> Tensor:
    whole = {
        axis: _ROUNDINGS[roundings[axis]](table.astype(np.float64))
        for axis, table in positions.items()
    }
    if x.dtype in (FLOAT, INT8, UINT8):
        return graph.resample(x, whole, linear=False)
    for axis, table in whole.items():
        x = gather(x, graph.constant(table.clip(0, x.shape[axis] - 1), np.int64), axis)
    return x


def _through_floats(interpolate: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    if x.dtype in (INT8, UINT8):
        unit = Quantization.of(x.dtype, 1.0)
        return graph.quantize(interpolate(graph.dequantize(x, unit)), unit)
    return interpolate(x)


def _triangle(distance: Array) -> Array:
    return np.asarray(np.maximum(1 - distance, 0))


def cubic_weight(distance: Array, a: float) -> Array:
    """Keys's kernel, at distances that are not negative."""
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


class _Filter(NamedTuple):
    """Interpolation by any kernel: a weighted sum of the items within `radius`."""

    kernel: Callable[[Array], Array]
    radius: int
    antialias: bool
    exclude_outside: bool

    def apply(self, x: Tensor, axis: int, positions: Array, scale: float) -> Tensor:
        size, shrink = x.shape[axis], min(scale, 1.0) if self.antialias else 1.0
        reach = math.ceil(self.radius / shrink)
        if 2 * reach * max(len(positions), 1) > MAX_RESAMPLED_LENGTH:
            raise ValueError(f"a filter may have {MAX_RESAMPLED_LENGTH} weights for one axis")
        centres = positions.astype(np.float64).clip(-1, size)[:, None]
        taps = np.floor(centres) + np.arange(1 - reach, reach + 1)
        weights = self.kernel(np.abs(taps - centres) * shrink)
        if self.exclude_outside:
            weights *= (taps >= 0) & (taps < size)
        totals = weights.sum(axis=1, keepdims=True)
        weights /= np.where(totals == 0, 1, totals)
        near = gather(x, graph.constant(taps.clip(0, size - 1), np.int64), axis)
        aligned = weights.reshape(weights.shape + (1,) * (x.ndim - 1 - axis))
        return graph.reduce(
            "sum", graph.multiply(near, graph.constant(aligned, FLOAT)), [axis + 1], False
        )


def _resize_early(x: Tensor, scales: Floats, mode: EarlyMode) -> Tensor:
    stretches = _by_scales(x.shape, scales)
    positions = {
        axis: stretch.positions("asymmetric")
        for axis, stretch in enumerate(stretches)
        if stretch.scale != 1
    }
    if mode == "linear":
        return _through_floats(partial(graph.resample, positions=positions, linear=True), x)
    return _nearest(
        x, positions, {axis: "ceil" if scales[axis] < 1 else "floor" for axis in positions}
    )


@operator("Upsample", since=7)
def upsample_by_attribute(x: Tensor, *, scales: Floats, mode: EarlyMode = "nearest") -> Tensor:
    return _resize_early(x, scales, mode)


@operator("Resize")
@operator("Upsample", since=9)
def upsample(x: Tensor, scales: Tensor, *, mode: EarlyMode = "nearest") -> Tensor:
    return _resize_early(x, numbers("scales", scales), mode)


@operator("Resize", since=11)
def resize(
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    *,
    mode: Literal["nearest", "linear", "cubic"] = "nearest",
    coordinate_transformation_mode: Mapping = "half_pixel",
    nearest_mode: Literal[
        "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"
    ] = "round_prefer_floor",
    keep_aspect_ratio_policy: Literal["stretch", "not_larger", "not_smaller"] = "stretch",
    axes: Ints = (),
    antialias: bool = False,
    cubic_coeff_a: float = -0.75,
    exclude_outside: bool = False,
    extrapolation_value: float = 0.0,
) -> Tensor:
    axes = distinct_axes(axes or range(x.ndim), x.ndim)
    old_sizes, new_sizes = tuple(x.shape[axis] for axis in axes), integers("sizes", sizes)
    if new_sizes and scales and scales.size:
        raise ValueError("it must have scales or sizes, not both")
    if new_sizes:
        stretches = _by_sizes(old_sizes, new_sizes, keep_aspect_ratio_policy)
    else:
        stretches = _by_scales(old_sizes, numbers("scales", scales))
    crops = coordinate_transformation_mode == "tf_crop_and_resize"
    corners = numbers("roi", roi) if crops else (0.0,) * len(axes) + (1.0,) * len(axes)
    if len(corners) != 2 * len(axes):
        raise ValueError(f"roi must hold {2 * len(axes)} numbers, got {corners}")
    positions = {
        axis: stretch.positions(coordinate_transformation_mode, corners[index :: len(axes)])
        for index, (axis, stretch) in enumerate(zip(axes, stretches, strict=True))
        if stretch.scale != 1
        or stretch.new_size != stretch.size
        or corners[index :: len(axes)] != (0, 1)
    }

    def interpolate(real: Tensor) -> Tensor:
        if mode == "linear" and not antialias:
            return graph.resample(real, positions, linear=True)
        kernel, radius = (
            (partial(cubic_weight, a=cubic_coeff_a), 2) if mode == "cubic" else (_triangle, 1)
        )
        taps = _Filter(kernel, radius, antialias, exclude_outside)
        for axis, table in positions.items():
            real = taps.apply(real, axis, table, stretches[axes.index(axis)].scale)
        return real

    if mode == "nearest":
        result = _nearest(x, positions, dict.fromkeys(positions, nearest_mode))
    else:
        result = _through_floats(interpolate, x)
    return _fill_outside(result, x.shape, positions, extrapolation_value) if crops else result


def _fill_outside(x: Tensor, sizes: Ints, positions: dict[int, Array], fill: float) -> Tensor:
    for axis, table in positions.items():
        outside = (table < 0) | (table > sizes[axis] - 1)
        if outside.any():
            mask = graph.constant(outside.reshape((-1,) + (1,) * (x.ndim - 1 - axis)))
            x = where(mask, cast(graph.constant(fill), x.dtype), x)
    return x
