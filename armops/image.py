"""A camera frame to a model's input in one pass: resize, crop or letterbox, order and normalise."""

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
from armops.plan.arithmetic import Scaling, format_of
from armops.plan.builder import Builder, constant
from armops.plan.copying import copy
from armops.plan.steps import Grid
from armops.plan.views import FIRST_ARGUMENT, Buffer, View, round_up
from armops.quantization import Quantization
from armops.shapes import Shape, Sizes

__all__ = ["Placement", "placement", "prepare", "to_input"]

MAX_SIDE = 1 << 15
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
    if check.choice("fit", fit, ("stretch", "crop", "letterbox")) == "stretch":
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


def _samples(
    old: int, new: int, scale: float, offset: float, stride: int
) -> tuple[range, Array, Array]:
    """The outputs that the frame covers, and for each its two byte offsets and their weight."""
    covered = range(max(int(offset), 0), min(int(offset) + round(old * scale), new))
    positions = np.clip((np.array(covered) - offset + 0.5) / scale - 0.5, 0, old - 1)
    neighbours = np.stack([np.floor(positions), np.ceil(positions)], -1).astype(np.intp)
    return covered, neighbours * stride, positions - np.floor(positions)


def _channels(recipe: _Recipe, count: int) -> tuple[list[int], list[int], tuple[float, ...]]:
    """The frame's channel for each of the result's, and the terms of a weighted sum around it."""
    rgb = [0, 0, 0] if count < 3 else [0, 1, 2] if recipe.source == "rgb" else [2, 1, 0]
    if recipe.order == "grey":
        return ([0], [0], (1.0,)) if count < 3 else ([0], rgb, _LUMA)
    return rgb if recipe.order == "rgb" else rgb[::-1], [0], (1.0,)


def _in_blocks(values: Array) -> Array:
    padding = round_up(values.shape[-1], lib.AO_IMAGE_BLOCK) - values.shape[-1]
    return np.pad(values.astype(FLOAT), [(0, 0)] * (values.ndim - 1) + [(0, padding)])


@lru_cache(16)
def _plan(shape: Shape, strides: Shape, recipe: _Recipe, backend: Backend) -> Plan:
    """The plan's input is the frame's bytes, from the lowest address that it touches."""
    where = placement(shape[:2], recipe.size, recipe.fit)
    rows, above, down = _samples(shape[0], recipe.size[0], where.scale_y, where.top, strides[0])
    columns, beside, across = _samples(
        shape[1], recipe.size[1], where.scale_x, where.left, strides[1]
    )
    picked, terms, weights = _channels(recipe, shape[2])
    count, offsets = len(picked), np.array(picked, np.intp) * strides[2]
    gains = 1 / np.array(recipe.std)
    biases = -np.array(recipe.mean) * gains
    out_shape = (1, *recipe.size, count) if recipe.channels_last else (1, count, *recipe.size)
    out = View.dense(Buffer(0, FIRST_ARGUMENT + 1), out_shape, recipe.dtype)
    pixels = out.at(0) if recipe.channels_last else out.at(0).move_axis(0, -1)

    # A line of the result is one plane's pixels, or all the channels of its pixels in turn.
    planes, per_pixel = (1, count) if recipe.channels_last else (count, 1)
    lines = np.zeros((len(rows), planes), _LINE)
    lines["upper"], lines["lower"] = above[:, :1], above[:, 1:]
    lines["weight"], lines["plane"] = down[:, None], np.arange(planes)
    lines["out"] = np.array(rows)[:, None] * pixels.strides[0] + columns.start * pixels.strides[1]
    lines["out"] += np.arange(planes) * pixels.strides[2]
    items = beside[:, None] + offsets[:per_pixel, None] * recipe.channels_last
    if not recipe.channels_last:
        lines["upper"] += offsets
        lines["lower"] += offsets
    affine = np.stack([gains, biases]).reshape(2, planes, per_pixel).transpose(1, 0, 2)
    tables = (
        lines.view(np.uint8),
        items,
        _in_blocks(across.repeat(per_pixel)),
        _in_blocks(np.tile(affine, len(columns))),
    )

    builder, quantization = Builder(backend), recipe.quantization
    if (len(rows), len(columns)) != recipe.size:
        border = np.array(recipe.fill) * gains + biases
        stored = constant(
            border if quantization is None else quantization.quantize(border), recipe.dtype
        )
        for axis, covered in enumerate((rows, columns)):
            copy(builder, pixels.take(axis, range(covered.start)), stored)
            copy(builder, pixels.take(axis, range(covered.stop, recipe.size[axis])), stored)
    parameters = {
        "items": len(columns) * per_pixel,
        "terms": len(terms),
        "term_offsets": [term * strides[2] for term in terms],
        "term_weights": weights,
        "format": format_of(
            out, Scaling() if quantization is None else Scaling.storing(quantization)
        ),
    }
    frame = View(Buffer(0, FIRST_ARGUMENT), -_lowest_offset(shape, strides), shape, strides, UINT8)
    operands = [out, frame, *(constant(np.ascontiguousarray(table)) for table in tables)]
    builder.run("image", parameters, operands, Grid(lines.size, 1, out.size * 8 * len(terms)))
    return Plan(builder.steps, [UINT8], [(out_shape, recipe.dtype)], backend, None)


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
    if (
        len(numbers) not in (1, count)
        or not np.isfinite(numbers).all()
        or (name == "std" and 0 in numbers)
    ):
        kind = "finite and not 0" if name == "std" else "finite"
        raise ValueError(f"{name} must be 1 or {count} numbers, {kind}, got {value!r}")
    return numbers * (count // len(numbers))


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
    pixels = np.asarray(frame)
    if pixels.dtype != UINT8:
        raise TypeError(f"frame must be uint8, got {pixels.dtype}")
    if pixels.ndim not in (2, 3) or not pixels.size or pixels.shape[2:] > (4,):
        raise ValueError(f"frame must be (H, W) or (H, W, 1 to 4), not empty, got {pixels.shape}")
    pixels = np.atleast_3d(pixels)
    dtype = np.dtype(dtype)
    if dtype not in (FLOAT, INT8, UINT8):
        raise TypeError(f"dtype must be float32, int8 or uint8, got {dtype}")
    if quantization is None and dtype != FLOAT:
        quantization = Quantization.of(dtype, 1)
    if quantization is not None and (quantization.dtype != dtype or quantization.axis is not None):
        raise ValueError(f"quantization must have one scale and dtype {dtype}, got {quantization}")
    count = 1 if check.choice("order", order, ("rgb", "bgr", "grey")) == "grey" else 3
    recipe = _Recipe(
        check.per_axis("size", size, 2, 1),
        check.choice("fit", fit, ("stretch", "crop", "letterbox")),
        check.choice("source", source, ("rgb", "bgr")),
        order,
        _per_channel("mean", mean, count),
        _per_channel("std", std, count),
        _per_channel("fill", fill, count),
        check.flag("channels_last", channels_last),
        dtype,
        quantization,
    )
    if max(recipe.size) > MAX_SIDE:
        raise ValueError(f"size must be at most {MAX_SIDE} on each side, got {recipe.size}")
    plan = _plan(pixels.shape, pixels.strides, recipe, settings.backend)
    return plan.run([_span(pixels)], _workspaces)[0]


def to_input(frame: ArrayLike, info: TensorInfo, **options: Any) -> Array:
    """`prepare`, with the size, layout and type of one of a model's `inputs`.

    An 8-bit input takes the pixels as they are (less 128 for int8), which is what nearly every such
    model expects. Given a `mean` or `std`, the result goes through the input's quantization
    instead. Where the model's size can vary, it is the frame's unless `size` is given.
    """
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
    if info.dtype.kind != "f":
        options.setdefault("dtype", info.dtype if info.dtype == INT8 else UINT8)
        if "mean" in options or "std" in options:
            options.setdefault("quantization", info.quantization)
        elif info.dtype == INT8:
            options.setdefault("quantization", Quantization.of(INT8, 1, -128))
    batch = prepare(frame, size, **options)
    if info.dtype.kind in "iu":
        batch = batch.astype(info.dtype, copy=False)  # MoveNet takes its pixels as int32
    return batch if len(shape) == 4 else batch.reshape(batch.shape[1:])
