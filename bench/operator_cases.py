"""What the operator benchmark times: every public operator, with its rivals' spellings."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import operator_baselines as baseline
from operator_baselines import Array, Window

import armops

Work = Callable[[], Any]
Shape = tuple[int, ...]
SCALE, OUT_SCALE = np.float32(1 / 32), np.float32(1 / 16)
FLOAT, INT8 = "float32", "int8"


class Size(NamedTuple):
    channels: int
    planes: tuple[Shape, Shape, Shape]  # for 1, 2 and 3 spatial axes; convolutions take a quarter
    matrix: Shape
    product: Shape  # rows, depth, columns


SIZES = {
    "tiny": Size(4, ((32,), (8, 8), (4, 8, 8)), (8, 16), (4, 8, 8)),
    "usual": Size(32, ((3200,), (56, 56), (8, 20, 20)), (256, 384), (144, 256, 192)),
    "odd": Size(19, ((5003,), (67, 79), (9, 23, 27)), (251, 389), (131, 259, 197)),
    "ten-times": Size(32, ((32000,), (176, 176), (20, 40, 40)), (808, 1216), (312, 552, 416)),
}


class TorchCall(NamedTuple):
    name: str
    arguments: tuple[Any, ...]
    options: dict[str, Any]
    channels_last: bool  # the first argument's channels must be moved to axis 1, as a view


class Case(NamedTuple):
    operator: str
    detail: str
    arguments: tuple[Any, ...]
    options: dict[str, Any]
    numpy: Sequence[Work]
    torch: TorchCall | None = None
    targets: tuple[str, ...] = ()  # "4x": beat NumPy by that on average; "copy"; "peak"
    multiply_adds: int = 0

    @property
    def name(self) -> str:
        return f"{self.operator} {self.detail}"

    @property
    def is_layer(self) -> bool:
        return self.operator[0].isupper()

    def prepare(self) -> Work:
        operator = getattr(armops, self.operator)
        if self.is_layer:
            return partial(operator(*self.arguments[1:], **self.options), self.arguments[0])
        return partial(operator, *self.arguments, **self.options)


@cache
def array(shape: Shape, dtype: str = FLOAT, seed: int = 0) -> Array:
    """Floats from -4 to 4, or integers from -127 to 127."""
    rng = np.random.default_rng(seed)
    if dtype.startswith("float"):
        return np.asarray(rng.random(shape, np.float32) * 8 - 4, dtype)
    return rng.integers(-127, 128, shape, np.int8).astype(dtype)


def operand(x: Array) -> Any:
    return armops.Quantized(x, SCALE) if x.dtype == np.int8 else x


def in_torch(name: str, *arguments: Any, last: bool = False, **options: Any) -> TorchCall | None:
    is_8_bit = np.asarray(arguments[0]).dtype == np.int8
    return None if is_8_bit else TorchCall(name, arguments, options, last)


def packing(size: Size, dtype: str) -> Iterator[Case]:
    a, x = array(size.matrix, dtype), array((1, size.channels, *size.planes[1]), dtype)
    moves: dict[str, list[Work]] = {
        "interleave4x4": [lambda: baseline.panels(a.T, 4), lambda: baseline.interleave_by_rows(a)],
        "transpose1xw": [lambda: baseline.panels_of_records(a)],
        "transpose": [lambda: np.ascontiguousarray(a.T)],
    }
    for name, spellings in moves.items():
        rival = in_torch("t_copy", a) if name == "transpose" else None
        yield Case(name, dtype, (a,), {}, spellings, rival, ("4x", "copy"))
    if dtype not in (FLOAT, INT8):
        return
    yield Case("flatten", dtype, (x,), {}, [lambda: x.reshape(1, -1).copy()], None, ("copy",))
    for name, axis in (("row_sums", 1), ("column_sums", 0)):
        spellings = [partial(a.sum, axis, np.int32 if dtype == INT8 else None)]
        if dtype == FLOAT:
            spellings.append(partial(np.dot, a if axis else a.T, np.ones(a.shape[axis], dtype)))
        yield Case(name, dtype, (a,), {}, spellings, in_torch("sum", a, axis), ("4x",))


def product(
    names: tuple[str, ...],
    detail: str,
    arrays: tuple[Array, ...],
    spelling: Callable[..., Array],
    rival: TorchCall | None,
    depth: int,
    **options: Any,
) -> Iterator[Case]:
    """A function and its layer. NumPy is given 8-bit weights already as floats."""
    x, weight, *bias = arrays
    work = partial(spelling, *arrays)
    if x.dtype == np.int8:
        fixed = [values.astype(np.float32) for values in arrays[1:]]
        out_scale = SCALE * SCALE * 128 * math.sqrt(depth)

        def work() -> Array:  # type: ignore[misc]
            sums = spelling(x.astype(np.float32), *fixed)
            sums *= np.float32(SCALE * SCALE / out_scale)
            return baseline.to_int8(sums)

        options["out_scale"] = float(out_scale)
    for name in names:
        yield Case(name, detail, (operand(x), operand(weight), *bias), options, [work], rival)


def draw_bias(count: int, dtype: str) -> Array:
    return array((count,), "int32" if dtype == INT8 else dtype)


def matrix_products(size: Size, dtype: str) -> Iterator[Case]:
    m, k, n = size.product
    shapes = {"": ((m, k), (k, n)), " batched": ((4, m // 2, k // 4), (4, k // 4, n // 2))}
    if dtype == FLOAT and size == SIZES["usual"]:
        shapes[" large"] = (384, 512), (512, 384)
    for label, (left, right) in shapes.items():
        a, b = array(left, dtype), array(right, dtype, 1)
        rival = in_torch("matmul", a, b)
        for case in product(("matmul",), dtype + label, (a, b), np.matmul, rival, left[-1]):
            targets = ("peak",) if label == " large" else ()
            yield case._replace(targets=targets, multiply_adds=a.size * right[-1])
    for label, (rows, depth, outputs) in {"": (m, k, n), " one row": (1, 2 * k, 2 * n)}.items():
        x, weight = array((rows, depth), dtype), array((outputs, depth), dtype, 1)
        arrays = x, weight, draw_bias(outputs, dtype)
        rival, names = in_torch("linear", *arrays), ("linear", "Linear")
        for case in product(
            names, dtype + label, arrays, lambda x, w, b: x @ w.T + b, rival, depth
        ):
            yield case._replace(multiply_adds=x.size * outputs)


def activations(size: Size, sizes: Shape, dtype: str, last: bool) -> Array:
    return array((1, *sizes, size.channels) if last else (1, size.channels, *sizes), dtype)


def describe(dtype: str, window: Window) -> str:
    return f"{dtype} k{window.kernel} s{window.stride} {layout_name(window.channels_last)}"


def layout_name(last: bool) -> str:
    return "channels-last" if last else "channels-first"


def quartered(sizes: Shape) -> Shape:
    return (sizes[0] // 4,) if len(sizes) == 1 else (*sizes[:-2], sizes[-2] // 2, sizes[-1] // 2)


def convolutions(size: Size, dtype: str, last: bool, rank: int) -> Iterator[Case]:
    channels, whole = size.channels, size.planes[rank - 1]
    small = quartered(whole)
    # Each is the function, its layer, the input's sizes, and kernel, stride and padding.
    layers = [
        ("conv", "Conv", small if rank < 3 else quartered(small), 3, 1, 1),
        ("depthwise_conv", "Conv", whole if rank < 3 else small, 3, 1, 1),
        (
            "conv_transpose",
            "ConvTranspose",
            quartered(small),
            *((4, 2, 1) if rank < 3 else (2, 2, 0)),
        ),
    ]
    if rank == 2:
        layers += [("conv", "Conv", whole, 1, 1, 0), ("conv", "Conv", small, 3, 2, 1)]
        layers += [("depthwise_conv", "Conv", whole, k, 2, k // 2) for k in (3, 5)]
        layers += [("depthwise_conv", "Conv", small, 5, 1, 2)]
    for kind, layer, sizes, kernel, stride, padding in layers:
        window, groups = Window(kernel, stride, padding, last), channels if "depth" in kind else 1
        weight = array((channels, channels // groups, *[kernel] * rank), dtype, 1)
        arrays = activations(size, sizes, dtype, last), weight, draw_bias(channels, dtype)
        walk: dict[str, Any] = {"stride": stride, "padding": padding}
        name = f"{kind}{rank}d"
        rival = in_torch(name.removeprefix("depthwise_"), *arrays, last=last, groups=groups, **walk)
        spelling, detail = partial(getattr(baseline, kind), window=window), describe(dtype, window)
        walk["channels_last"] = last
        function, prepared = product(
            (name, layer), detail, arrays, spelling, rival, weight[0].size, **walk
        )
        yield function
        yield prepared._replace(
            detail=f"as {function.name}", options=function.options | {"groups": groups}
        )


def pools(size: Size, dtype: str, last: bool, rank: int) -> Iterator[Case]:
    x, layout = activations(size, size.planes[rank - 1], dtype, last), {"channels_last": last}
    inputs = {"": x}
    if rank == 1 and not last:
        inputs[" one channel"] = x.reshape(1, 1, -1)
    for window in (Window(2, 2, 0, last), Window(3, 2, 1, last), Window(3, 1, 1, last))[: 4 - rank]:
        for kind, (label, given) in [*(("max", i) for i in inputs.items()), ("avg", ("", x))]:
            name, detail = f"{kind}_pool{rank}d", describe(dtype, window) + label
            spelling = partial(getattr(baseline, f"{kind}_pool"), given, window)
            rival = in_torch(name, given, *window[:3], last=last)
            targets = ("4x",) if name == "max_pool1d" else ()
            yield Case(name, detail, (given, *window[:3]), layout, [spelling], rival, targets)
    window = Window(2, 2, 0, last)
    if dtype == FLOAT:
        name, indices = f"max_pool{rank}d", {"return_indices": True}
        spelling = partial(baseline.max_pool_with_indices, x, window)
        rival = in_torch(name, x, 2, last=last, return_indices=True)
        detail = f"{describe(dtype, window)} indices"
        yield Case(name, detail, (x, 2), layout | indices, [spelling], rival)
    axes, detail = tuple(window.axes(x)), f"{dtype} {layout_name(last)}"
    means: list[Work] = [
        lambda: baseline.like(x, x.mean(axes, np.float32, keepdims=True)),
        lambda: baseline.global_mean_by_blas(x, window),
    ]
    for kind, spellings in (("avg", means), ("max", [partial(x.max, axes, keepdims=True)])):
        rival = in_torch("mean" if kind == "avg" else "amax", x, axes, keepdim=True)
        yield Case(f"global_{kind}_pool{rank}d", detail, (x,), layout, spellings, rival)


def pictures(size: Size, dtype: str, last: bool) -> Iterator[Case]:
    x, detail = activations(size, size.planes[1], dtype, last), f"{dtype} {layout_name(last)}"
    small, window = activations(size, quartered(size.planes[1]), dtype, last), Window(3, 1, 1, last)
    layout, axis = {"channels_last": last}, 3 if last else 1
    spellings = [
        partial(f, small, window) for f in (baseline.im2col_by_view, baseline.im2col_by_taps)
    ]
    yield Case("im2col", detail, (small, 3, 1, 1), layout, spellings, None, ("4x", "copy"))
    for mode, double in (
        ("nearest", baseline.double_nearest),
        ("bilinear", baseline.double_linear),
    ):
        options = {"scale_factor": 2, "mode": mode}
        rival = in_torch("interpolate", small, last=last, scale_factor=2, mode=mode)
        spelling = partial(double, small, window)
        yield Case("resize", f"{detail} {mode}", (small,), layout | options, [spelling], rival)
    pad = (0, 0, 1, 1, 1, 1) if last else (1, 1, 1, 1)
    pairs = [(1, 1) if a in window.axes(x) else (0, 0) for a in range(4)]
    rival = in_torch("pad", x, pad)
    yield Case("pad", detail, (x, pad), {}, [partial(window.padded, x)], rival, ("copy",))
    rival = in_torch("pad", x, (1, 1, 1, 1), "reflect", last=last)
    spelling = partial(np.pad, x, pairs, "reflect")
    yield Case("pad", f"{detail} reflect", (x, pad, "reflect"), {}, [spelling], rival)
    parts = [x, array(x.shape, dtype, 1)]
    rival = in_torch("cat", parts, axis)
    spelling = partial(np.concatenate, parts, axis)
    yield Case("concatenate", detail, (parts, axis), {}, [spelling], rival, ("copy",))
    channel = array((size.channels,), FLOAT, 1) / 8
    slopes = window.per_channel(channel, x)
    yield mapped(
        "prelu", detail, (x,), lambda x: np.maximum(x, x * slopes), channel, **layout
    )._replace(torch=in_torch("prelu", x, channel, last=last))
    yield mapped("softmax", detail, (x,), lambda x: baseline.softmax(x, axis), axis)
    factors = window.per_channel(array((size.channels,), dtype, 1), x)
    yield mapped("multiply", f"{detail} by channel", (x, factors), np.multiply)


def mapped(
    name: str,
    detail: str,
    arrays: tuple[Array, ...],
    spelling: Callable[..., Array],
    *others: Any,
    **options: Any,
) -> Case:
    """A float function of arrays; in 8 bits NumPy converts to float32 and back."""
    if arrays[0].dtype != np.int8:
        rival = in_torch(name, *arrays, *others)
        return Case(name, detail, (*arrays, *others), options, [partial(spelling, *arrays)], rival)

    def work() -> Array:
        real = spelling(*(np.multiply(x, SCALE, dtype=np.float32) for x in arrays))
        return baseline.to_int8(np.divide(real, OUT_SCALE, out=real))

    options["out_scale"] = float(OUT_SCALE)
    return Case(name, detail, (*map(operand, arrays), *others), options, [work])


def elementwise(size: Size, dtype: str) -> Iterator[Case]:
    x = activations(size, size.planes[1], dtype, False)
    y = array(x.shape, dtype, 1)
    for name in ("add", "subtract", "multiply", "divide"):
        yield mapped(name, dtype, (x, np.where(y == 0, y + 1, y)), getattr(np, name))
    functions = baseline.ACTIVATIONS | {"clamp": lambda x: x.clip(-1, 1)}
    for name, function in functions.items():
        case = mapped(name, dtype, (x,), function, *((-1, 1) if name == "clamp" else ()))
        if dtype == INT8:
            every_byte = np.arange(256).astype(np.int8) * SCALE
            table = baseline.to_int8(function(every_byte) / OUT_SCALE)
            case = case._replace(numpy=[partial(table.take, x.view(np.uint8), mode="wrap")])
        yield case
    if dtype == INT8:
        spelling = partial(np.multiply, x, SCALE, dtype=np.float32)
        yield Case("dequantize", dtype, (operand(x),), {}, [spelling])
    else:
        yield Case("quantize", dtype, (x, float(SCALE)), {}, [lambda: baseline.to_int8(x / SCALE)])


def cases(size: Size) -> Iterator[Case]:
    for dtype in ("int16", "float64"):
        yield from packing(size, dtype)
    for dtype in (FLOAT, INT8):
        yield from packing(size, dtype)
        yield from matrix_products(size, dtype)
        yield from elementwise(size, dtype)
        for last in (False, True):
            yield from pictures(size, dtype, last)
            for rank in (1, 2, 3):
                yield from convolutions(size, dtype, last, rank)
                yield from pools(size, dtype, last, rank)
