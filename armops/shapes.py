"""Every shape calculation in armops, in Python integers and NumPy's axis order.

The operators allocate their outputs from these functions, so a shape found here is the shape that
a call returns, and arguments refused here are refused there.
"""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from armops import _arguments as check

Shape = tuple[int, ...]
Pads = tuple[tuple[int, int], ...]
Sizes = int | Sequence[int]
Padding = int | str | Sequence[int | Sequence[int]]

PADDING_NAMES = ("valid", "same", "same_upper", "same_lower")
VECTOR_BYTES = 16


class Window(NamedTuple):
    """A kernel's walk over the spatial axes, with every argument resolved to numbers."""

    kernel: Shape
    stride: Shape
    dilation: Shape
    pads: Pads
    output: Shape

    @property
    def is_padded(self) -> bool:
        return any(map(any, self.pads))


def _ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def _shape(name: str, shape: Sizes, least_rank: int) -> Shape:
    sizes = check.integers(name, shape, 0)
    if len(sizes) < least_rank:
        raise ValueError(f"{name} must have {least_rank} or more axes, got shape {sizes}")
    return sizes


def _matrix(shape: Sizes) -> tuple[Shape, int, int]:
    """Leading sizes, rows and columns. A vector is one row."""
    sizes = _shape("the matrix", shape, 1)
    return sizes[:-2], sizes[-2] if len(sizes) > 1 else 1, sizes[-1]


def interleaved_shape(shape: Sizes) -> Shape:
    """(..., M, K) to (..., ceil(M / 4), 4 K): the result of `interleave4x4`."""
    leading, rows, columns = _matrix(shape)
    return (*leading, _ceil_div(rows, 4), 4 * columns)


def transpose1xw_shape(shape: Sizes, width: int = 16) -> Shape:
    """(..., K, N) to (..., ceil(N / width), width K): the result of `transpose1xw`."""
    leading, rows, columns = _matrix(shape)
    width = check.integer("width", width, 1)
    return (*leading, _ceil_div(columns, width), width * rows)


def transpose1xw_itemsize_shape(shape: Sizes, itemsize: int) -> Shape:
    """`transpose1xw_shape` at the default width: as many items as fill 16 bytes."""
    itemsize = check.integer("itemsize", itemsize, 1)
    if VECTOR_BYTES % itemsize:
        raise ValueError(f"itemsize must be 1, 2, 4, 8 or 16, got {itemsize}")
    return transpose1xw_shape(shape, VECTOR_BYTES // itemsize)


def column_sums_shape(shape: Sizes) -> Shape:
    """(..., K, N) to (..., N)."""
    leading, _, columns = _matrix(shape)
    return (*leading, columns)


def row_sums_shape(shape: Sizes) -> Shape:
    """(..., M, K) to (..., M)."""
    leading, rows, _ = _matrix(shape)
    return (*leading, rows)


def flatten_shape(shape: Sizes) -> Shape:
    """(..., C, H, W) to (..., C H W): the flattening before a dense layer."""
    sizes = _shape("input", shape, 1)
    return (*sizes[:-3], prod(sizes[-3:]))


def transposed_shape(shape: Sizes) -> Shape:
    """(..., R, C) to (..., C, R)."""
    leading, rows, columns = _matrix(shape)
    return (*leading, columns, rows)


def matmul_shape(a: Sizes, b: Sizes) -> Shape:
    """NumPy's rule: leading axes broadcast, and a vector's missing axis stays missing."""
    a, b = _shape("a", a, 1), _shape("b", b, 1)
    if a[-1] != b[-2:][0]:
        raise ValueError(f"cannot multiply shapes {a} and {b}: {a[-1]} must equal {b[-2:][0]}")
    return (*broadcast_shape(a[:-2], b[:-2]), *a[-2:-1], *b[1:][-1:])


def broadcast_shape(a: Sizes, b: Sizes) -> Shape:
    """The shape of an elementwise result."""
    a, b = _shape("a", a, 0), _shape("b", b, 0)
    if a == b:
        return a
    pairs = list(zip((1,) * (len(b) - len(a)) + a, (1,) * (len(a) - len(b)) + b, strict=True))
    if any(m != n and 1 not in (m, n) for m, n in pairs):
        raise ValueError(f"shapes {a} and {b} do not broadcast: sizes must be equal or 1")
    return tuple([n if m == 1 else m for m, n in pairs])


def extent(kernel: int, dilation: int) -> int:
    """The length that a dilated kernel spans."""
    return dilation * (kernel - 1) + 1


def _split(total: int, name: str) -> tuple[int, int]:
    half = total // 2
    return (total - half, half) if name == "same_lower" else (half, total - half)


def _explicit_pads(padding: Any, rank: int) -> Pads:
    items = padding if check.is_sequence(padding) else (padding,)
    sides = [check.integers("padding", item, 0) for item in items]
    if len(sides) not in (1, rank) or any(len(side) not in (1, 2) for side in sides):
        raise ValueError(
            f"padding must be an int, a name, or a sequence of {rank} with an int or a"
            f" (before, after) pair for each axis, got {padding!r}"
        )
    return tuple([(side[0], side[-1]) for side in sides]) * (rank // len(sides))


def _walk(sizes: Sizes, kernel_size: Sizes, stride: Sizes, dilation: Sizes) -> list[Shape]:
    sizes = check.integers("each spatial size of the input", sizes, 1)
    named = (("kernel_size", kernel_size), ("stride", stride), ("dilation", dilation))
    return [sizes, *(check.per_axis(name, value, len(sizes), 1) for name, value in named)]


def resolve_padding(
    padding: Padding, sizes: Sizes, kernel_size: Sizes, stride: Sizes = 1, dilation: Sizes = 1
) -> Pads:
    """Any spelling of padding as (before, after) for each of the spatial `sizes`.

    "valid" pads nothing. "same" and "same_upper" make the output ceil(size / stride) long with the
    odd pad at the end; "same_lower" puts it at the start.
    """
    return _resolve(padding, *_walk(sizes, kernel_size, stride, dilation))


def _resolve(padding: Padding, sizes: Shape, kernel: Shape, stride: Shape, dilation: Shape) -> Pads:
    if not isinstance(padding, str):
        return _explicit_pads(padding, len(sizes))
    if check.choice("padding", padding, PADDING_NAMES) == "valid":
        return ((0, 0),) * len(sizes)
    return tuple(
        _split(max((_ceil_div(n, s) - 1) * s + extent(k, d) - n, 0), padding)
        for n, k, s, d in zip(sizes, kernel, stride, dilation, strict=True)
    )


def window(
    sizes: Sizes,
    kernel_size: Sizes,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
) -> Window:
    """The walk of a convolution or pool over the spatial `sizes`."""
    sizes, kernel, stride, dilation = _walk(sizes, kernel_size, stride, dilation)
    pads = _resolve(padding, sizes, kernel, stride, dilation)
    ceil_mode = check.flag("ceil_mode", ceil_mode)
    output = []
    for n, k, s, d, (before, after) in zip(sizes, kernel, stride, dilation, pads, strict=True):
        room = n + before + after - extent(k, d)
        length = (_ceil_div(room, s) if ceil_mode else room // s) + 1
        if ceil_mode and (length - 1) * s >= n + before:
            length -= 1  # the last window would start past the data
        if length < 1:
            raise ValueError(
                f"the output length must be at least 1, got {length}: kernel_size {kernel} with"
                f" dilation {dilation} does not fit input size {sizes} with padding {pads}"
            )
        output.append(length)
    return Window(kernel, stride, dilation, pads, tuple(output))


def pool_window(
    sizes: Sizes,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
) -> Window:
    """`window` under PyTorch's rules for pools: stride defaults to the kernel, pads are limited."""
    if stride is None or (check.is_sequence(stride) and not check.integers("stride", stride)):
        stride = kernel_size
    walk = window(sizes, kernel_size, stride, padding, dilation, ceil_mode)
    too_wide = any(max(pad) > k // 2 for pad, k in zip(walk.pads, walk.kernel, strict=True))
    if too_wide and not isinstance(padding, str):
        raise ValueError(
            f"padding must be at most half of kernel_size {walk.kernel}, got {padding!r}"
        )
    return walk


def transposed_window(
    sizes: Sizes,
    kernel_size: Sizes,
    stride: Sizes = 1,
    padding: Padding = 0,
    output_padding: Sizes = 0,
    dilation: Sizes = 1,
) -> Window:
    """The walk of a transposed convolution: `y[i * stride + j * dilation - before] += x[i] w[j]`.

    "valid" crops nothing, "valid_longest" adds stride - 1 at the end, and the "same" names give
    size * stride.
    """
    sizes, kernel, stride, dilation = _walk(sizes, kernel_size, stride, dilation)
    extra = check.per_axis("output_padding", output_padding, len(sizes), 0)
    if any(e >= max(s, d) for e, s, d in zip(extra, stride, dilation, strict=True)):
        raise ValueError(
            f"output_padding must be below stride {stride} or dilation {dilation}, got {extra}"
        )
    names = (*PADDING_NAMES, "valid_longest")
    name = check.choice("padding", padding, names) if isinstance(padding, str) else ""
    if name == "valid_longest":
        if any(extra):
            raise ValueError(f"output_padding must be 0 with padding {name!r}, got {extra}")
        extra = tuple(s - 1 for s in stride)
    full = [
        s * (n - 1) + extent(k, d) + e
        for n, k, s, d, e in zip(sizes, kernel, stride, dilation, extra, strict=True)
    ]
    if name.startswith("same"):
        output = tuple(n * s for n, s in zip(sizes, stride, strict=True))
        pads = tuple(_split(max(f - o, 0), name) for f, o in zip(full, output, strict=True))
    else:
        pads = _explicit_pads(0 if name else padding, len(sizes))
        output = tuple(f - sum(pad) for f, pad in zip(full, pads, strict=True))
    if min(output) < 1:
        raise ValueError(
            f"the output size must be at least 1, got {output}: padding {pads} crops all of"
            f" {tuple(full)}"
        )
    return Window(kernel, stride, dilation, pads, output)


def split_axes(shape: Sizes, rank: int, channels_last: bool = False) -> tuple[Shape, int, Shape]:
    """An input's batch sizes (none or one), its channels, and its `rank` spatial sizes."""
    sizes = _shape("input", shape, 0)
    channels_last = check.flag("channels_last", channels_last)
    if rank < 1 or len(sizes) not in (rank + 1, rank + 2):
        raise ValueError(
            f"input must have {rank + 1} axes, or {rank + 2} with a batch, got shape {sizes}"
        )
    batch, item = sizes[: -rank - 1], sizes[-rank - 1 :]
    if 0 in item:
        raise ValueError(f"only the input's batch size may be 0, got shape {sizes}")
    return (batch, item[-1], item[:-1]) if channels_last else (batch, item[0], item[1:])


def join_axes(batch: Shape, channels: int, sizes: Shape, channels_last: bool = False) -> Shape:
    """The inverse of `split_axes`."""
    return (*batch, *sizes, channels) if channels_last else (*batch, channels, *sizes)


def _weight(shape: Sizes, groups: int) -> Shape:
    sizes = _shape("weight", shape, 3)
    if 0 in sizes:
        raise ValueError(f"weight must not be empty, got shape {sizes}")
    if sizes[0] % check.integer("groups", groups, 1):
        raise ValueError(f"groups must divide the first size of weight {sizes}, got {groups}")
    return sizes


def _match_channels(channels: int, expected: int, weight: Shape, groups: int) -> None:
    if channels != expected:
        raise ValueError(
            f"input must have {expected} channels for weight {weight} with groups={groups},"
            f" got {channels}"
        )


def conv_output_channels(channels: int, weight_shape: Sizes, groups: int = 1) -> int:
    """The channels that weights (Cout, Cin / groups, *kernel) make from `channels`."""
    weight = _weight(weight_shape, groups)
    _match_channels(channels, weight[1] * int(groups), weight, groups)
    return weight[0]


def conv_transpose_output_channels(channels: int, weight_shape: Sizes, groups: int = 1) -> int:
    """The channels that weights (Cin, Cout / groups, *kernel) make from `channels`."""
    weight = _weight(weight_shape, groups)
    _match_channels(channels, weight[0], weight, groups)
    return weight[1] * int(groups)


def conv_shape(
    input_shape: Sizes,
    weight_shape: Sizes,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    *,
    ceil_mode: bool = False,
    channels_last: bool = False,
) -> Shape:
    """The result of a convolution with weights (Cout, Cin / groups, *kernel), of any rank."""
    kernel = _weight(weight_shape, groups)[2:]
    batch, channels, sizes = split_axes(input_shape, len(kernel), channels_last)
    channels = conv_output_channels(channels, weight_shape, groups)
    walk = window(sizes, kernel, stride, padding, dilation, ceil_mode)
    return join_axes(batch, channels, walk.output, channels_last)


def depthwise_conv_shape(
    input_shape: Sizes,
    weight_shape: Sizes,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    *,
    ceil_mode: bool = False,
    channels_last: bool = False,
) -> Shape:
    """(..., C, H, W) to (..., C m, Ho, Wo) for weights (C m, kh, kw) or (C m, 1, kh, kw)."""
    sizes = _shape("input", input_shape, 3)
    _, channels, _ = split_axes(sizes[-3:], 2, channels_last)
    weight = depthwise_weight_shape(weight_shape, channels, 2)
    options = {"ceil_mode": ceil_mode, "channels_last": channels_last}
    return sizes[:-3] + conv_shape(
        sizes[-3:], weight, stride, padding, dilation, channels, **options
    )


def depthwise_weight_shape(weight_shape: Sizes, channels: int, rank: int) -> Shape:
    """Depthwise weights, with or without their axis of 1, as (C m, 1, *kernel)."""
    sizes = _shape("weight", weight_shape, 1)
    if sizes[1:-rank] not in ((), (1,)) or len(sizes) <= rank or sizes[0] % channels:
        raise ValueError(
            f"weight must be (C m, *kernel) or (C m, 1, *kernel) with C = {channels} and"
            f" {rank} kernel axes, got shape {sizes}"
        )
    return (sizes[0], 1, *sizes[-rank:])


def conv_transpose_shape(
    input_shape: Sizes,
    weight_shape: Sizes,
    stride: Sizes = 1,
    padding: Padding = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
    *,
    channels_last: bool = False,
) -> Shape:
    """The result of a transposed convolution with weights (Cin, Cout / groups, *kernel)."""
    kernel = _weight(weight_shape, groups)[2:]
    batch, channels, sizes = split_axes(input_shape, len(kernel), channels_last)
    channels = conv_transpose_output_channels(channels, weight_shape, groups)
    walk = transposed_window(sizes, kernel, stride, padding, output_padding, dilation)
    return join_axes(batch, channels, walk.output, channels_last)


def pool_shape(
    input_shape: Sizes,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    *,
    rank: int | None = None,
    channels_last: bool = False,
) -> Shape:
    """The result of a pool over `rank` axes: by default, as many as `kernel_size` has."""
    if rank is None:
        rank = max(len(check.integers("kernel_size", kernel_size)), 1)
    batch, channels, sizes = split_axes(input_shape, check.integer("rank", rank, 1), channels_last)
    walk = pool_window(sizes, kernel_size, stride, padding, dilation, ceil_mode)
    return join_axes(batch, channels, walk.output, channels_last)


def im2col_shape(
    input_shape: Sizes,
    kernel_size: Sizes,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    *,
    bias_column: bool = False,
    channels_last: bool = False,
) -> Shape:
    """(N, positions, patch): one row for each position of a 2-D kernel."""
    batch, channels, sizes = split_axes(input_shape, 2, channels_last)
    walk = window(sizes, kernel_size, stride, padding, dilation)
    patch = channels * prod(walk.kernel) + check.flag("bias_column", bias_column)
    return (*batch, prod(walk.output), patch)


def reshape_groups(old: Shape, new: Shape) -> list[tuple[list[int], list[int]]]:
    """The smallest sets of axes that a reshape turns into each other. Sizes of 1 are left out."""
    olds, news = ([axis for axis, size in enumerate(shape) if size != 1] for shape in (old, new))
    groups = []
    while olds:
        sources, targets = [olds.pop()], [news.pop()]
        have, need = old[sources[0]], new[targets[0]]
        while have != need:
            if have < need:
                sources.insert(0, olds.pop())
                have *= old[sources[0]]
            else:
                targets.insert(0, news.pop())
                need *= new[targets[0]]
        groups.append((sources, targets))
    return groups[::-1]
