"""Folds padding, batch norm, scales, biases, residuals and activations into their neighbours."""

import numpy as np

from armops import graph
from armops.graph import Array, Tensor
from armops.graph.activations import IDENTITY
from armops.graph.maths import Activate, Binary
from armops.graph.moves import Pad
from armops.graph.products import Conv, MatMul, channel_axis, spatial_sizes, weight_channel_axis
from armops.graph.tensor import FLOAT
from armops.passes.rewriting import Uses, remade

_AFFINE = ("add", "subtract", "multiply", "divide")
_LARGEST_GAIN = 2.0**40  # folded weights stay far from float32's overflow and underflow
_LARGEST_INPUT_SHIFT = 256  # sums of unshifted inputs round at the shift's size


def _is_open_product(tensor: Tensor, uses: Uses) -> bool:
    """Float sums that nothing else reads, with nothing applied to them yet."""
    return (
        isinstance(tensor.op, Conv | MatMul)
        and tensor.dtype == FLOAT
        and tensor.op.activation == IDENTITY
        and len(tensor.inputs) == 3
        and uses[tensor] == 1
    )


def _affine(tensor: Tensor) -> tuple[Tensor, str, Tensor] | None:
    """(x, kind, constant), if the tensor is x scaled or shifted by moderate constants."""
    if not isinstance(tensor.op, Binary) or tensor.op.kind not in _AFFINE or tensor.dtype != FLOAT:
        return None
    kind, (x, other) = tensor.op.kind, tensor.inputs
    if x.is_constant and kind in ("add", "multiply"):
        x, other = other, x
    if not other.is_constant or x.shape != tensor.shape or other.size not in (1, *x.shape):
        return None
    return (x, kind, other) if other.size and _is_moderate(kind, other.value) else None


def _is_moderate(kind: str, values: Array) -> bool:
    if not np.isfinite(values).all() or (kind == "divide" and not values.all()):
        return False
    # Judged by the largest gain, as batch norm all but silences some channels.
    size = np.abs(values).min() if kind == "divide" else np.abs(values).max()
    return kind in ("add", "subtract") or bool(1 / _LARGEST_GAIN <= size <= _LARGEST_GAIN)


def _fold_after(tensor: Tensor, uses: Uses) -> Tensor | None:
    found = _affine(tensor)
    if found is None or not _is_open_product(found[0], uses):
        return None
    product, kind, other = found
    x, weight, bias = product.inputs
    after_channels = product.ndim - 1 - channel_axis(product)
    if other.size > 1 and other.shape[-1 - after_channels :] != (
        other.size,
        *(1,) * after_channels,
    ):
        return None
    values = graph.reshape(other, (-1,))
    if kind in ("multiply", "divide"):
        if not weight.is_constant:
            return None
        after_channels = weight.ndim - 1 - weight_channel_axis(product)
        weight = graph.binary(kind, weight, graph.reshape(values, (-1, *(1,) * after_channels)))
    return remade(product, product.op, [x, weight, graph.binary(kind, bias, values)])


def _fold_before(conv: Tensor, uses: Uses) -> Tensor | None:
    """One number, applied to a convolution's whole input. A shift would not reach the padding."""
    x, weight, bias = conv.inputs
    found = _affine(x)
    if (
        found is None
        or found[2].size > 1
        or uses[x] > 1
        or not (weight.is_constant and bias.is_constant)
    ):
        return None
    source, kind, number = found[0], found[1], graph.reshape(found[2], ())
    if kind in ("multiply", "divide"):
        return remade(conv, conv.op, [source, graph.binary(kind, weight, number), bias])
    if (
        conv.op.window.output != spatial_sizes(conv, x)
        or max(conv.op.window.kernel) > 1
        or conv.op.window.is_padded
        or abs(number.value) > _LARGEST_INPUT_SHIFT
    ):
        return None
    gains = graph.reduce("sum", weight, range(1, weight.ndim), keepdims=False)
    return remade(
        conv, conv.op, [source, weight, graph.binary(kind, bias, graph.multiply(gains, number))]
    )


def _fold_padding(conv: Tensor) -> Tensor | None:
    """Only into a convolution: a max pool's own padding is not zeros."""
    op, (x, *others) = conv.op, conv.inputs
    if not isinstance(x.op, Pad) or x.op.fill != (op.zero_points.x if op.zero_points else 0):
        return None
    pads = list(x.op.pads)
    if any(pads.pop(-1 if op.channels_last else 1)) or any(pads.pop(0)) or not x.inputs[0].size:
        return None
    total = tuple((a + c, b + d) for (a, b), (c, d) in zip(pads, op.window.pads, strict=True))
    window = op.window._replace(pads=total)
    return remade(conv, op._replace(window=window), [x.inputs[0], *others])


def fold_into_weights(tensor: Tensor, uses: Uses) -> Tensor | None:
    if not isinstance(tensor.op, Conv):
        return _fold_after(tensor, uses)
    if tensor.op.transposed:
        return None
    folded = tensor
    while better := _fold_padding(folded) or _fold_before(folded, uses):
        folded = better
    return None if folded is tensor else folded


def _takes_residual(product: Tensor, uses: Uses) -> bool:
    """The GEMM adds one as it stores; depthwise and transposed convolutions do not end there."""
    if not _is_open_product(product, uses):
        return False
    op = product.op
    return isinstance(op, MatMul) or not (
        op.transposed or (op.groups > 1 and product.inputs[1].shape[1] == 1)
    )


def fuse_epilogue(tensor: Tensor, uses: Uses) -> Tensor | None:
    op = tensor.op
    if isinstance(op, Binary) and op.kind == "add" and tensor.dtype == FLOAT:
        for product, other in (tensor.inputs[::-1], tensor.inputs):
            if product.shape == other.shape and _takes_residual(product, uses):
                return remade(product, product.op, [*product.inputs, other])
    if isinstance(op, Activate) and tensor.dtype == FLOAT:
        x = tensor.inputs[0]
        if (
            isinstance(x.op, Conv | MatMul | Binary)
            and x.op.activation == IDENTITY
            and uses[x] == 1
        ):
            return remade(x, x.op._replace(activation=op.activation), x.inputs)
    return None
