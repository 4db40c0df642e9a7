"""Fuses dequantize, a float operation and quantize into integer kernels."""

from math import prod

import numpy as np

from armops import graph
from armops.graph import Activation, Array, Tensor, ZeroPoints, products
from armops.graph.activations import IDENTITY
from armops.graph.maths import MAX_SUMMED_BYTES, Activate, ArgMax, Binary, Reduce, Softmax
from armops.graph.memo import derive
from armops.graph.moves import Pad, Reshape, Transpose
from armops.graph.products import Conv, MatMul, Requantization
from armops.graph.quantized import Dequantize, FlipSign, Lookup, Quantize, Rescaling
from armops.graph.resampling import Resample
from armops.graph.tensor import FLOAT, INT8, INT32, INT32_MAX
from armops.graph.windows import AveragePool
from armops.passes.rewriting import Uses, only_selects, remade, scalar
from armops.quantization import Quantization

_EVERY_BYTE = np.arange(256, dtype=np.uint8).view(np.int8)
_REACH = 6  # how far back a search for integers goes

Stored = tuple[Tensor, Quantization]
_Searched = dict[tuple[Tensor, Activation, int], Tensor | None]


def _selected(tensor: Tensor, inputs: list[Tensor], quantization: Quantization) -> Tensor:
    op = tensor.op
    if isinstance(op, Pad):
        op = op._replace(fill=quantization._replace(axis=None).quantize(op.fill))
    return remade(tensor, op, inputs, INT8)


def _moved_axis(tensor: Tensor, axis: int) -> int | None:
    """Where a transpose or reshape takes an axis of its input, if it stays whole."""
    if isinstance(tensor.op, Transpose):
        return tensor.op.axes.index(axis)
    old, new = tensor.inputs[0].shape, tensor.shape
    same = (
        a for a, size in enumerate(new) if (size, prod(new[:a])) == (old[axis], prod(old[:axis]))
    )
    return next(same, None) if isinstance(tensor.op, Reshape) else None


def _stored(real: Tensor, reach: int = _REACH) -> Stored | None:
    """The int8 tensor that `real` is the exact dequantization of."""
    if isinstance(real.op, Dequantize):
        return (real.inputs[0], real.op.quantization) if real.inputs[0].dtype == INT8 else None
    if not reach or not only_selects(real) or len(real.inputs) > 1:
        return None
    if isinstance(real.op, Pad) and real.op.fill != 0:
        return None
    if (found := _stored(real.inputs[0], reach - 1)) is None:
        return None
    x, quantization = found
    if quantization.axis is not None:
        if (axis := _moved_axis(real, quantization.axis)) is None:
            return None
        quantization = quantization._replace(axis=axis)
    return _selected(real, [x], quantization), quantization


def _stored_per_tensor(real: Tensor) -> Stored | None:
    found = _stored(real)
    return found if found and found[1].axis is None else None


def _bias_steps(bias: Tensor, scale: Array) -> Array | None:
    """The bias in whole steps of the sums, if it is that."""
    if not bias.is_constant:
        return None
    if not isinstance(bias.op, Dequantize):
        steps = bias.value.astype(np.float64) / scale
        return steps if (steps == np.rint(steps)).all() else None
    quantization = bias.op.quantization
    steps = bias.inputs[0].value - quantization.zero_point.astype(np.float64)
    # Files store the product of the scales rounded their own way.
    ratio = quantization.scale.astype(np.float64) / scale
    whole = np.rint(ratio)
    return np.asarray(steps * whole) if (np.abs(ratio - whole) < 1e-5 * whole).all() else None


def _integer_bias(
    product: Tensor, weight: Tensor, zero_points: ZeroPoints, scale: Array
) -> Tensor | None:
    """The bias to add to the int32 sums, unless that could overflow."""
    steps = _bias_steps(product.inputs[2], scale)
    if steps is None:
        return None
    room: Array | int = products.bias_room(products.depth(product), zero_points)
    if not (np.abs(steps) <= room).all() and weight.is_constant:
        # Quantizers give a dead channel a bias at the very end of int32. Bringing that in by a
        # thousandth moves an 8-bit result by a quarter of a step at most.
        channels = np.moveaxis(weight.value, products.weight_channel_axis(product), 0)
        room = INT32_MAX - derive(products.largest_sums, zero_points, channels)
        inside = np.clip(steps, -room, room)
        steps = np.where(np.abs(steps - inside) <= np.abs(inside) / 1024, inside, steps)
    return graph.constant(steps, INT32) if (np.abs(steps) <= room).all() else None


def integer_products(tensor: Tensor, uses: Uses) -> Tensor | None:
    """A product of dequantized operands is the dequantized product of the integers."""
    if not isinstance(tensor.op, Conv | MatMul) or tensor.dtype != FLOAT or not tensor.size:
        return None
    x, weight, bias = (
        _stored_per_tensor(tensor.inputs[0]),
        _stored(tensor.inputs[1]),
        tensor.inputs[2],
    )
    if not x or not weight or weight[1].axis not in (None, products.weight_channel_axis(tensor)):
        return None
    zero_points = ZeroPoints(int(x[1].zero_point), weight[1].zero_point)
    if products.bias_room(products.depth(tensor), zero_points) < 0:
        return None
    with np.errstate(all="ignore"):
        scale = np.asarray(x[1].scale * weight[1].scale)
        steps = _integer_bias(tensor, weight[0], zero_points, scale)
    inputs = [x[0], weight[0], steps or graph.constant(np.zeros(bias.shape, INT32))]
    sums = remade(tensor, tensor.op._replace(zero_points=zero_points), inputs, INT32)
    axis = products.channel_axis(tensor)
    zeros = np.zeros_like(scale, INT32)
    real = graph.dequantize(sums, Quantization(INT32, scale, zeros, axis if scale.ndim else None))
    if steps is None:
        real = graph.add(real, graph.reshape(bias, (-1, *(1,) * (tensor.ndim - 1 - axis))))
    return real


def _requantized(real: Tensor, output: Quantization, clamp: Activation) -> Tensor | None:
    sums, quantization = real.inputs[0], real.op.quantization
    product = sums.inputs[0] if isinstance(sums.op, Reshape) else sums
    if not isinstance(product.op, Conv | MatMul) or quantization.zero_point.any():
        return None
    if quantization.axis is not None:
        axis: int | None = products.channel_axis(product)
        if quantization.axis != (axis if product is sums else _moved_axis(sums, axis or 0)):
            return None
    with np.errstate(over="ignore", under="ignore"):
        multiplier = np.nan_to_num(np.asarray(quantization.scale / output.scale))
    op = product.op._replace(activation=clamp, requantization=Requantization(multiplier, output))
    return graph.reshape(remade(product, op, product.inputs, INT8), real.shape)


def _tabulated(real: Tensor, reach: int = _REACH) -> tuple[Tensor, Array] | None:
    """If `real` is a function of one int8 tensor: that tensor, and the value for every byte."""
    op = real.op
    if isinstance(op, Dequantize) and (found := _stored_per_tensor(real)):
        x, values = found[0], found[1].dequantize(_EVERY_BYTE)
        return (
            (x.inputs[0], values[x.op.table.view(np.uint8)])
            if isinstance(x.op, Lookup)
            else (x, values)
        )
    if not reach or real.is_constant or not isinstance(op, Activate | Binary):
        return None
    sources, arguments = set(), []
    for operand in real.inputs:
        if (number := scalar(operand)) is not None:
            arguments.append(np.array(number, FLOAT))
        elif operand.shape == real.shape and (table := _tabulated(operand, reach - 1)):
            sources.add(table[0])
            arguments.append(table[1])
        else:
            return None
    with np.errstate(all="ignore"):
        return (sources.pop(), op.evaluate(*arguments).astype(FLOAT)) if len(sources) == 1 else None


def _looked_up(x: Tensor, values: Array, output: Quantization, clamp: Activation) -> Tensor:
    table = output.quantize(clamp(values))
    return x if (table == _EVERY_BYTE).all() else remade(x, Lookup(table), [x])


def _averages(real: Tensor) -> bool:
    op = real.op
    if isinstance(op, Reduce):
        return op.kind == "mean" and 0 < real.inputs[0].size <= real.size * MAX_SUMMED_BYTES
    return isinstance(op, AveragePool | Softmax) or (isinstance(op, Resample) and op.linear)


def _rescaled(real: Tensor, output: Quantization, clamp: Activation) -> Tensor | None:
    """The operation, with its kernel converting the integers as it loads and stores them."""
    found = [_stored_per_tensor(x) for x in real.inputs]
    if not any(found) or output.scale < np.finfo(FLOAT).tiny:  # kernels multiply by 1 / scale
        return None
    inputs = [stored[0] if stored else x for stored, x in zip(found, real.inputs, strict=True)]
    op = real.op._replace(integer=Rescaling(tuple(x and x[1] for x in found), output))
    if isinstance(op, Binary):
        saturates = output.quantize(np.array(clamp[1:])).tolist() == [-128, 127]
        return remade(real, op if saturates else op._replace(activation=clamp), inputs, INT8)
    return _looked_up(remade(real, op, inputs, INT8), output.dequantize(_EVERY_BYTE), output, clamp)


def _quantized(
    real: Tensor, output: Quantization, clamp: Activation, reach: int, searched: _Searched
) -> Tensor | None:
    """quantize(clamp(real)), if integer kernels can make it."""
    op = real.op
    if real.is_constant:
        return graph.quantize(graph.activate(real, clamp), output)
    if table := _tabulated(real):
        return _looked_up(*table, output, clamp)
    if isinstance(op, Dequantize):
        return _requantized(real, output, clamp)
    if isinstance(op, Binary) or _averages(real):
        return _rescaled(real, output, clamp)
    if not reach:
        return None
    if isinstance(op, Activate) and op.activation.kind == "clamp" and clamp == IDENTITY:
        return _quantized(real.inputs[0], output, op.activation, reach - 1, searched)
    if only_selects(real) and (clamp == IDENTITY or not isinstance(op, Pad)):
        for x in real.inputs:  # concatenations can lead to one tensor by a great many paths
            if (x, clamp, reach) not in searched:
                searched[x, clamp, reach] = _quantized(x, output, clamp, reach - 1, searched)
        inputs = [searched[x, clamp, reach] for x in real.inputs]
        if all(inputs):
            return _selected(real, [x for x in inputs if x], output)
    return None


def _ranked(x: Tensor) -> Tensor | None:
    """The 8-bit tensor whose items are in the same order as those of x."""
    if isinstance(x.op, FlipSign):
        return x.inputs[0]
    found = _stored_per_tensor(x)
    return found[0] if found and np.isfinite(found[1].dequantize(_EVERY_BYTE)).all() else None


def integer_results(tensor: Tensor, uses: Uses) -> Tensor | None:
    if isinstance(tensor.op, ArgMax) and (ranked := _ranked(tensor.inputs[0])):
        return remade(tensor, tensor.op, [ranked])
    if isinstance(tensor.op, Quantize) and tensor.op.quantization.axis is None:
        return _quantized(tensor.inputs[0], tensor.op.quantization, IDENTITY, _REACH, {})
    return None
