"""A camera frame to a model's input in one pass: resize, crop or letterbox, order and normalise."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from armops import _arguments as check
from armops._native import Backend, ffi, lib, settings
from armops.graph import Array
from armops.graph.source import TensorInfo
from armops.graph.tensor import FLOAT, INT8, UINT8
from armops.plan import Plan, Workspaces
from armops.plan.arithmetic import PLAIN, Scaling, format_of
from armops.plan.builder import Builder, constant
from armops.plan.copying import copy
from armops.plan.steps import Grid
from armops.plan.views import FIRST_ARGUMENT, Buffer, View, round_up
from armops.quantization import Quantization
from armops.shapes import Shape, Sizes

__all__ = ["Placement", "placement", "prepare", "to_input"]

MAX_SIDE = 1 << 15
_FITS = ("stretch", "crop", "letterbox")
_CYCLES_PER_SAMPLE = 8
_LUMA = (0.299, 0.587, 0.114)  # of red, green and blue, by ITU-R BT.601
_LINE = np.dtype(
    [("upper", np.intp), ("lower", np.intp), ("out", np.intp), ("weight", "f4"), ("plane", "u4")]
)
assert _LINE.itemsize == ffi.sizeof("ao_image_line")
_workspaces = Workspaces()


class Placement(NamedTuple):
    """The frame's point (y, x) lands at (y * scale_y + top, x * scale_x + left)."""

    scale_y: float
    scale_x: float
    top: float
    left: float


def placement(frame_size: Sizes, size: Sizes, fit: str = "stretch") -> Placement:
    """Where `prepare` puts a frame. Sizes are (height, width)."""
    old, new = check.per_axis("frame_size", frame_size, 2, 1), check.per_axis("size", size, 2, 1)
    scales = [n / o for n, o in zip(new, old, strict=True)]
    if check.choice("fit", fit, _FITS) == "stretch":
        return Placement(scales[0], scales[1], 0, 0)
    scale = max(scales) if fit == "crop" else min(scales)
    height, width = (max(round(length * scale), 1) for length in old)
    top, left = int((new[0] - height) / 2), int((new[1] - width) / 2)
    return Placement(height / old[0], width / old[1], top, left)


class _Recipe(NamedTuple):
    size: Shape
    fit: str
    source: str
    order: str
    mean: tuple[float, ...]
    std: tuple[float, ...]
    fill: tuple[float, ...]
    channels_last: bool
    dtype: np.dtype[Any]
    quantization: Quantization | None

    @property
    def affine(self) -> Array:
        """Each channel's gain, then each one's bias."""
        gains = 1 / np.array(self.std)
        return np.stack([gains, -np.array(self.mean) * gains])


class _Samples(NamedTuple):
    """How one axis of the result reads the frame."""

    covered: range  # the rest is the letterbox's border
    neighbours: Array  # for each covered output, two byte offsets
    weights: Array  # of the second neighbour


def _samples(old: int, new: int, scale: float, offset: float, stride: int) -> _Samples:
    covered = range(max(int(offset), 0), min(int(offset) + round(old * scale), new))
    positions = np.clip((np.array(covered) - offset + 0.5) / scale - 0.5, 0, old - 1)
    neighbours = np.stack([np.floor(positions), np.ceil(positions)], -1).astype(np.intp)
    return _Samples(covered, neighbours * stride, positions - np.floor(positions))


class _Colours(NamedTuple):
    """Channel c of the result is the weighted sum of the bytes at `offsets[c] + terms`."""

    offsets: Array
    terms: list[int]
    weights: tuple[float, ...]


def _colours(recipe: _Recipe, count: int, stride: int) -> _Colours:
    places = (0, 0, 0) if count < 3 else (0, 1, 2) if recipe.source == "rgb" else (2, 1, 0)
    rgb = [place * stride for place in places]
    if recipe.order != "grey":
        return _Colours(np.array(rgb if recipe.order == "rgb" else rgb[::-1], np.intp), [0], (1.0,))
    terms, weights = ([0], (1.0,)) if count < 3 else (rgb, _LUMA)
    return _Colours(np.zeros(1, np.intp), terms, weights)


def _in_blocks(values: Array) -> Array:
    padding = round_up(values.shape[-1], lib.AO_IMAGE_BLOCK) - values.shape[-1]
    return np.pad(values.astype(FLOAT), [(0, 0)] * (values.ndim - 1) + [(0, padding)])


def _lines(pixels: View, rows: _Samples, first_column: int, plane_offsets: Array) -> Array:
    """Where each of the kernel's lines reads and writes."""
    planes = np.arange(len(plane_offsets))
    lines = np.zeros((len(rows.covered), len(planes)), _LINE)
    lines["upper"] = rows.neighbours[:, :1] + plane_offsets
    lines["lower"] = rows.neighbours[:, 1:] + plane_offsets
    lines["weight"], lines["plane"] = rows.weights[:, None], planes
    down, across, deep = pixels.strides
    lines["out"] = np.array(rows.covered)[:, None] * down + first_column * across + planes * deep
    return lines


def _resample(
    builder: Builder, pixels: View, frame: View, rows: _Samples, columns: _Samples, recipe: _Recipe
) -> None:
    """A line is one plane's pixels or, with channels last, all the channels of each in turn."""
    colours = _colours(recipe, frame.shape[2], frame.strides[2])
    # By plane, then by item of a pixel: one of the two axes has size 1.
    offsets = colours.offsets[None] if recipe.channels_last else colours.offsets[:, None]
    planes, per_pixel = offsets.shape
    lines = _lines(pixels, rows, columns.covered.start, offsets[:, 0])
    affine = recipe.affine.reshape(2, planes, per_pixel).transpose(1, 0, 2)
    tables = (
        lines.view(np.uint8),
        columns.neighbours[:, None] + (offsets[0] - offsets[0, 0])[:, None],
        _in_blocks(columns.weights.repeat(per_pixel)),
        _in_blocks(np.tile(affine, len(columns.covered))),
    )
    quantization = recipe.quantization
    parameters = {
        "items": len(columns.covered) * per_pixel,
        "terms": len(colours.terms),
        "term_offsets": colours.terms,
        "term_weights": colours.weights,
        "format": format_of(pixels, Scaling.storing(quantization) if quantization else PLAIN),
    }
    operands = [pixels, frame, *(constant(np.ascontiguousarray(table)) for table in tables)]
    cycles = pixels.size * _CYCLES_PER_SAMPLE * len(colours.terms)
    builder.run("image", parameters, operands, Grid(lines.size, 1, cycles))


def _fill_border(builder: Builder, pixels: View, covered: list[range], recipe: _Recipe) -> None:
    gains, biases = recipe.affine
    colour = np.array(recipe.fill) * gains + biases
    quantization = recipe.quantization
    stored = constant(quantization.quantize(colour) if quantization else colour, recipe.dtype)
    for axis, inside in enumerate(covered):
        for side in (range(inside.start), range(inside.stop, recipe.size[axis])):
            if side:
                copy(builder, pixels.take(axis, side), stored)


def _require_range(recipe: _Recipe) -> None:
    for mean, std, fill in zip(recipe.mean, recipe.std, recipe.fill, strict=True):
        if (max(255, abs(fill)) + abs(mean)) / abs(std) > float(np.finfo(FLOAT).max):
            raise ValueError(
                f"mean, std and fill must keep pixels within float32, got {mean}, {std} and {fill}"
            )


@lru_cache(16)
def _plan(shape: Shape, strides: Shape, recipe: _Recipe, backend: Backend) -> Plan:
    """The plan's input is the frame's bytes, from the lowest address that it touches."""
    _require_range(recipe)
    (height, width), count = recipe.size, len(recipe.mean)
    where = placement(shape[:2], recipe.size, recipe.fit)
    rows = _samples(shape[0], height, where.scale_y, where.top, strides[0])
    columns = _samples(shape[1], width, where.scale_x, where.left, strides[1])
    frame = View(Buffer(0, FIRST_ARGUMENT), -_lowest_offset(shape, strides), shape, strides, UINT8)
    out_shape = (1, height, width, count) if recipe.channels_last else (1, count, height, width)
    out = View.dense(Buffer(0, FIRST_ARGUMENT + 1), out_shape, recipe.dtype).at(0)
    pixels = out if recipe.channels_last else out.move_axis(0, -1)
    builder = Builder(backend)
    _fill_border(builder, pixels, [rows.covered, columns.covered], recipe)
    _resample(builder, pixels, frame, rows, columns, recipe)
    return Plan(builder.steps, [UINT8], [(out_shape, recipe.dtype)], None)


def _lowest_offset(shape: Shape, strides: Shape) -> int:
    return sum((size - 1) * min(stride, 0) for size, stride in zip(shape, strides, strict=True))


def _span(frame: Array) -> Array:
    """Every byte from the frame's lowest to its highest, of which only its own will be read."""
    ascending = frame[tuple(slice(None, None, -1 if stride < 0 else 1) for stride in frame.strides)]
    length = 1 + sum(
        (n - 1) * abs(stride) for n, stride in zip(frame.shape, frame.strides, strict=True)
    )
    return np.lib.stride_tricks.as_strided(ascending, (length,), (1,), writeable=False)


def _per_channel(name: str, value: ArrayLike, count: int) -> tuple[float, ...]:
    given: Any = value if check.is_sequence(value) else [value]
    numbers = tuple(check.real(name, number) for number in given)
    if len(numbers) not in (1, count) or not all(map(math.isfinite, numbers)):
        raise ValueError(f"{name} must be one finite number or {count}, got {value!r}")
    return numbers * (count // len(numbers))


def _pixels(frame: ArrayLike) -> Array:
    pixels = np.asarray(frame)
    if pixels.dtype != UINT8:
        raise TypeError(f"frame must be uint8, got {pixels.dtype}")
    if pixels.ndim not in (2, 3) or not pixels.size or pixels.shape[2:] > (4,):
        raise ValueError(f"frame must be (H, W) or (H, W, 1 to 4), not empty, got {pixels.shape}")
    return np.atleast_3d(pixels)


def _storage(dtype: np.dtype[Any], quantization: Quantization | None) -> Quantization | None:
    if dtype not in (FLOAT, INT8, UINT8):
        raise TypeError(f"dtype must be float32, int8 or uint8, got {dtype}")
    if quantization is None:
        return None if dtype == FLOAT else Quantization.of(dtype, 1)
    if not isinstance(quantization, Quantization):
        raise TypeError(f"quantization must be an input's .quantization, got {quantization!r}")
    if quantization.dtype != dtype or quantization.axis is not None:
        raise ValueError(f"quantization must have one scale and dtype {dtype}, got {quantization}")
    return quantization


def prepare(
    frame: ArrayLike,
    size: Sizes,
    *,
    fit: str = "stretch",
    source: str = "rgb",
    order: str = "rgb",
    mean: ArrayLike = 0.0,
    std: ArrayLike = 1.0,
    fill: ArrayLike = 0,
    channels_last: bool = True,
    dtype: DTypeLike = np.float32,
    quantization: Quantization | None = None,
) -> Array:
    """A batch of one picture of `size` (height, width), holding `(pixel - mean) / std`.

    `frame` is uint8 with any strides: grey (H, W), or (H, W, C) with its colours in the order
    `source`; a second or fourth channel is ignored. `fit` is "stretch", a centre "crop", or a
    centred "letterbox" on the colour `fill`. `mean`, `std` and `fill` are on the scale of 0 to 255,
    in the result's `order`: "rgb", "bgr" or "grey". An 8-bit `dtype` is rounded and saturated,
    through `quantization` if there is one.
    """
    pixels, dtype = _pixels(frame), np.dtype(dtype)
    count = 1 if check.choice("order", order, ("rgb", "bgr", "grey")) == "grey" else 3
    recipe = _Recipe(
        check.per_axis("size", size, 2, 1),
        check.choice("fit", fit, _FITS),
        check.choice("source", source, ("rgb", "bgr")),
        order,
        _per_channel("mean", mean, count),
        _per_channel("std", std, count),
        _per_channel("fill", fill, count),
        check.flag("channels_last", channels_last),
        dtype,
        _storage(dtype, quantization),
    )
    if 0 in recipe.std:
        raise ValueError(f"std must not be 0, got {std!r}")
    if max(recipe.size) > MAX_SIDE:
        raise ValueError(f"size must be at most {MAX_SIDE} on each side, got {recipe.size}")
    plan = _plan(pixels.shape, pixels.strides, recipe, settings.backend)
    return plan.run([_span(pixels)], _workspaces)[0]


def _saturated(real: Array, dtype: np.dtype[Any]) -> Array:
    limits = np.iinfo(dtype)
    highest = np.floor(np.nextafter(float(limits.max + 1), 0))  # float64 may not hold the maximum
    return np.asarray(np.rint(real, dtype=np.float64).clip(limits.min, highest), dtype)


def to_input(frame: ArrayLike, info: TensorInfo, **options: Any) -> Array:
    """`prepare`, with the size, layout and type of one of a model's `inputs`.

    An 8-bit input takes the pixels as they are (less 128 for int8), which is what nearly every such
    model expects. Given a `mean` or `std`, the result goes through the input's quantization
    instead. Where the model's size can vary, it is the frame's unless `size` is given.
    """
    if not isinstance(info, TensorInfo):
        raise TypeError(f"info must be one of a model's inputs, got {type(info).__name__}")
    if info.dtype.kind not in "iuf":
        raise TypeError(f"input {info.name!r} is not a picture: it has dtype {info.dtype}")
    shape = info.shape or ()
    if len(shape) not in (3, 4) or not {shape[-1], shape[-3]} & {1, 3}:
        raise ValueError(
            f"input {info.name!r} is not a picture of 1 or 3 channels: it has shape {info.shape}"
        )
    channels_last = options.setdefault("channels_last", shape[-1] in (1, 3))
    sides, count = (shape[-3:-1], shape[-1]) if channels_last else (shape[-2:], shape[-3])
    own = np.shape(frame)[:2]
    size = options.pop(
        "size", [n if isinstance(n, int) else m for n, m in zip(sides, own, strict=False)]
    )
    options.setdefault("order", "grey" if count == 1 else "rgb")
    if info.dtype in (INT8, UINT8) and options.setdefault("dtype", info.dtype) == info.dtype:
        raw = Quantization.of(info.dtype, 1, np.iinfo(info.dtype).min)
        is_normalised = "mean" in options or "std" in options
        options.setdefault("quantization", info.quantization if is_normalised else raw)
    batch = prepare(frame, size, **options)
    if info.dtype.kind in "iu" and "dtype" not in options:  # MoveNet takes its pixels as int32
        batch = _saturated(batch, info.dtype)
    return batch if len(shape) == 4 else batch.reshape(batch.shape[1:])
