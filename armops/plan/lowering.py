"""Turns each operation of the graph into steps. This is the one place where that happens."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import numpy as np

from armops._native import SCALAR, Backend, lib
from armops.graph import Tensor, maths, moves, products, quantized, resampling, windows
from armops.graph.tensor import FLOAT, HALF, INT8, INT32, UINT8, Host, evaluate, in_order
from armops.passes.layout import channels_last_order
from armops.plan import arithmetic, convolution, copying, gemm, reductions, resizing, transposed
from armops.plan import windows as sliding
from armops.plan.arithmetic import PLAIN, Scaling
from armops.plan.builder import Builder, constant
from armops.plan.placement import Placement, part_ranges
from armops.plan.products import Layer
from armops.plan.steps import HostStep, Step
from armops.plan.views import FIRST_ARGUMENT, Buffer, View
from armops.quantization import Quantization
from armops.shapes import Shape

_LEAST_USUAL_SCALE = 2.0**-100  # with steps this large, a denormal is lost in rounding anyway


def _has_denormal_steps(quantization: Quantization | None) -> bool:
    """Whether its bytes stand for floats so small that 32-bit NEON takes them for zero."""
    if quantization is None or quantization.dtype != INT8:
        return False
    return bool((quantization.scale < _LEAST_USUAL_SCALE).any())


def _hides_denormals(tensor: Tensor) -> bool:
    """Real files have such scales, so only this one operation should leave the fast back end."""
    rescaling = getattr(tensor.op, "integer", None)
    return bool(rescaling and any(map(_has_denormal_steps, (rescaling.output, *rescaling.inputs))))


class _Lowering(Builder):
    def __init__(
        self,
        backend: Backend,
        may_use_winograd: bool,
        tensors: Sequence[Tensor],
        wanted: dict[Tensor, View],
    ) -> None:
        in_float16 = any(isinstance(tensor.op, maths.Cast) for tensor in tensors)
        conversions = (getattr(tensor.op, "quantization", None) for tensor in tensors)
        if not in_float16 and any(map(_has_denormal_steps, conversions)):
            backend = SCALAR  # any float operation might meet them
        super().__init__(backend, may_use_winograd)
        self.destination = Placement(self, tensors, wanted).destination
        self.real_types = (FLOAT, HALF) if in_float16 else (FLOAT,)


def lower(
    inputs: Sequence[Tensor], outputs: Sequence[Tensor], backend: Backend, may_use_winograd: bool
) -> list[Step | HostStep]:
    arguments = [
        View.dense(Buffer(tensor.nbytes, FIRST_ARGUMENT + index), tensor.shape, tensor.dtype)
        for index, tensor in enumerate([*inputs, *outputs])
    ]
    views = dict(zip(inputs, arguments, strict=False))
    results = list(zip(outputs, arguments[len(inputs) :], strict=True))
    tensors = in_order(outputs, lambda tensor: not tensor.is_constant and tensor not in views)
    lowering = _Lowering(backend, may_use_winograd, tensors, dict(results))

    def view_of(tensor: Tensor) -> View:
        if tensor not in views:
            views[tensor] = constant(tensor.value)
        return views[tensor]

    for tensor in tensors:
        lowering.label, lowering.work_scale = tensor.label, getattr(tensor.op, "work_scale", 1)
        if tensor.size:
            builder = lowering.on(SCALAR) if _hides_denormals(tensor) else lowering
            views[tensor] = _RULES[type(tensor.op)](builder, tensor, *map(view_of, tensor.inputs))
        else:
            views[tensor] = constant(np.empty(tensor.shape, tensor.dtype))
    for tensor, result in results:
        lowering.label = tensor.label
        copying.copy(lowering, result, view_of(tensor))
    return lowering.steps


def _on_host(lowering: _Lowering, tensor: Tensor, *inputs: View) -> View:
    name = getattr(tensor.op, "name", None) or getattr(tensor.op, "kind", type(tensor.op).__name__)
    function = partial(evaluate, tensor.op, tensor.shape, tensor.dtype)
    return lowering.run_numpy(name, function, lowering.destination(tensor), *inputs)


def _reshape(lowering: _Lowering, tensor: Tensor, x: View) -> View:
    if view := x.try_reshape(tensor.shape):
        return view
    out = lowering.destination(tensor, dense=True)
    copying.copy(lowering, out.reshape(*x.shape), x)
    return out


def _join(lowering: _Lowering, tensor: Tensor, *parts: View) -> View:
    out, places = lowering.destination(tensor), part_ranges(tensor)
    if isinstance(tensor.op, moves.Pad):
        copying.pad_around(lowering, out, places[0], tensor.op.fill)
    for part, ranges in zip(parts, places, strict=True):
        copying.copy(lowering, copying.box(out, ranges), part)
    return out


def _panels(lowering: _Lowering, tensor: Tensor, x: View) -> View:
    out = lowering.destination(tensor)
    copying.pack_panels(lowering, out, x, -3)
    return out


def _scalings(tensor: Tensor) -> list[Scaling]:
    """For the result, then for each input."""
    rescaling = tensor.op.integer
    if rescaling is None:
        return [PLAIN] * (1 + len(tensor.inputs))
    return [Scaling.storing(rescaling.output), *map(Scaling.loading, rescaling.inputs)]


def _binary(lowering: _Lowering, tensor: Tensor, *inputs: View) -> View:
    op = tensor.op
    if tensor.dtype not in lowering.real_types and op.integer is None:
        return _on_host(lowering, tensor, *inputs)
    out = lowering.destination(tensor)
    return arithmetic.elementwise(lowering, out, inputs, op.kind, op.activation, _scalings(tensor))


def _activate(lowering: _Lowering, tensor: Tensor, x: View) -> View:
    if tensor.dtype not in lowering.real_types:
        return _on_host(lowering, tensor, x)
    out = lowering.destination(tensor)
    return arithmetic.elementwise(lowering, out, [x], activation=tensor.op.activation)


def _cast(lowering: _Lowering, tensor: Tensor, x: View) -> View:
    return arithmetic.elementwise(lowering, lowering.destination(tensor), [x])


def _map_bytes(lowering: _Lowering, tensor: Tensor, x: View) -> View:
    table = constant(tensor.op.table) if isinstance(tensor.op, quantized.Lookup) else None
    return arithmetic.map_bytes(lowering, lowering.destination(tensor), x, table)


def _convert(lowering: _Lowering, tensor: Tensor, x: View) -> View:
    convert = arithmetic.dequantize if tensor.dtype == FLOAT else arithmetic.quantize
    return convert(lowering, lowering.destination(tensor), x, tensor.op.quantization)


def _reduce(lowering: _Lowering, tensor: Tensor, x: View) -> View:
    kind, axes, rescaling = tensor.op
    if rescaling is not None:
        sums = lowering.allocate(tensor.shape, INT32, tensor.order)
        reductions.reduce(lowering, sums, x, "sum", axes)
        storing, loading = _scalings(tensor)
        count = x.size // tensor.size
        mean = Scaling(loading.scale * storing.scale / count, loading.zero_point * count)
        scalings = storing._replace(scale=1), mean
        return arithmetic.elementwise(
            lowering, lowering.destination(tensor), [sums], scalings=scalings
        )
    if x.size and (tensor.dtype == FLOAT or (kind in ("sum", "max") and x.dtype in (INT8, UINT8))):
        return reductions.reduce(lowering, lowering.destination(tensor), x, kind, axes)
    return _on_host(lowering, tensor, x)


def _along(lowering: _Lowering, tensor: Tensor, x: View) -> tuple[View, View, View]:
    """The result, then it and x with the operation's axis last."""
    axis = tensor.op.axis
    order = (*(other for other in tensor.order if other != axis), axis)
    out = lowering.destination(tensor, order, dense=True)
    return out, out.transpose(order), x.transpose(order)


def _arg_max(lowering: _Lowering, tensor: Tensor, x: View) -> View:
    if (
        x.dtype not in (FLOAT, INT8, UINT8)
        or tensor.dtype not in (INT32, np.int64)
        or x.shape[tensor.op.axis] > lib.AO_ARG_MAX_LENGTH  # NumPy is quick on long rows
    ):
        return _on_host(lowering, tensor, x)
    result, out, rows = _along(lowering, tensor, x)
    reductions.arg_max(lowering, out, rows)
    return result


def _softmax(lowering: _Lowering, tensor: Tensor, x: View) -> View:
    if tensor.op.integer is None:
        return reductions.softmax(lowering, lowering.destination(tensor), x, tensor.op.axis)
    result, out, rows = _along(lowering, tensor, x)
    storing, loading = _scalings(tensor)
    reductions.softmax_int8(lowering, out, rows, loading.scale, storing)
    return result


def _resample(lowering: _Lowering, tensor: Tensor, x: View) -> View:
    order, out = tensor.order, lowering.destination(tensor, dense=True)
    positions = {order.index(axis): table for axis, table in tensor.op.positions}
    views = out.transpose(order), x.transpose(order)
    resizing.resample(lowering, *views, positions, tensor.op.linear, _scalings(tensor))
    return out


def _patches(lowering: _Lowering, tensor: Tensor, x: View) -> View:
    window, channels_last, fill = tensor.op
    gather = sliding.patches_of_pixels if channels_last else sliding.patches_of_planes
    return gather(lowering, lowering.destination(tensor), x, window, int(fill))


def _pool_views(lowering: _Lowering, tensor: Tensor, x: View) -> tuple[View, View, View]:
    """The result, then it and x as channels-last images. A plane is an image of one channel."""
    order = channels_last_order(tensor)
    if tensor.order == order or tensor.op.channels_last:
        out = lowering.destination(tensor, order, dense=True)
        return out, out.transpose(order), x.transpose(order)
    out = lowering.destination(tensor, tuple(range(tensor.ndim)), dense=True)
    planes = prod(x.shape[:2])
    images = copying.reshaped(lowering, x, planes, *x.shape[2:], 1)
    return out, out.reshape(planes, *out.shape[2:], 1), images


def _max_pool(lowering: _Lowering, tensor: Tensor, x: View) -> View:
    result, out, images = _pool_views(lowering, tensor, x)
    if not tensor.op.indices:
        sliding.pool(lowering, out, images, tensor.op.window)
        return result
    if x.dtype.kind != "f":
        images = arithmetic.as_floats(lowering, images, Scaling(1, 128 * (x.dtype == UINT8)))
    sliding.pool_indices(lowering, out, images, tensor.op.window)
    return result


def _average_pool(lowering: _Lowering, tensor: Tensor, x: View) -> View:
    window, _, count_include_pad, rescaling = tensor.op
    result, out, images = _pool_views(lowering, tensor, x)
    if rescaling is None:
        sliding.pool(lowering, out, images, window, 1, count_include_pad)
        return result
    storing, loading = _scalings(tensor)
    steps = arithmetic.as_floats(lowering, images, loading._replace(scale=1))
    means = lowering.allocate(out.shape, FLOAT)
    sliding.pool(lowering, means, steps, window, loading.scale * storing.scale, count_include_pad)
    arithmetic.elementwise(lowering, out, [means], scalings=[storing._replace(scale=1), PLAIN])
    return result


def _layer(op: Any, weight: View, bias: View) -> Layer:
    return Layer(weight, bias, op.zero_points, op.activation, op.requantization)


def _conv(
    lowering: _Lowering, tensor: Tensor, x: View, weight: View, bias: View, *residual: View
) -> View:
    op, order = tensor.op, channels_last_order(tensor)
    grouped: Shape = (op.groups, bias.size // op.groups)
    layer = _layer(
        op,
        weight.move_axis(1, -1).reshape(*grouped, *weight.shape[2:], weight.shape[1]),
        bias.reshape(*grouped),
    )
    result = lowering.destination(tensor, order)
    out, images, *added = (view.transpose(order) for view in (result, x, *residual))
    if op.transposed:
        transposed.convolve_transposed(lowering, out, images, layer, op.window)
    else:
        convolution.convolve(lowering, out, images, layer, op.window, *added)
    return result


def _matmul(
    lowering: _Lowering, tensor: Tensor, a: View, b: View, bias: View, residual: View | None = None
) -> View:
    op, (depth, columns), groups = tensor.op, b.shape[-2:], prod(b.shape[:-2])
    rows = tensor.size // (groups * columns)
    if not depth:  # an empty sum is one product of zeros
        a = constant(op.zero_points.x if op.zero_points else 0, a.dtype).broadcast(
            (groups, rows, 1)
        )
        b, depth = constant(0, b.dtype).broadcast((groups, 1, columns)), 1
    weight = copying.reshaped(lowering, b, groups, depth, columns).move_axis(1, 2)
    layer = _layer(op, weight, bias.broadcast((groups, columns)))
    out = lowering.destination(tensor, tuple(range(tensor.ndim)), dense=groups > 1)
    a = copying.reshaped(lowering, a, groups, rows, depth)
    gemm.matmul(lowering, out.reshape(groups, rows, columns), a, layer, residual)
    return out


_RULES: dict[type, Callable[..., View]] = {
    Host: _on_host,
    moves.Reshape: _reshape,
    moves.Transpose: lambda _, tensor, x: x.transpose(tensor.op.axes),
    moves.Slice: lambda _, tensor, x: copying.box(x, tensor.op.ranges),
    moves.Broadcast: lambda _, tensor, x: x.broadcast(tensor.shape),
    moves.Concat: _join,
    moves.Pad: _join,
    moves.Panels: _panels,
    maths.Binary: _binary,
    maths.Activate: _activate,
    maths.Cast: _cast,
    maths.Reduce: _reduce,
    maths.ArgMax: _arg_max,
    maths.Softmax: _softmax,
    quantized.Quantize: _convert,
    quantized.Dequantize: _convert,
    quantized.FlipSign: _map_bytes,
    quantized.Lookup: _map_bytes,
    resampling.Resample: _resample,
    windows.Patches: _patches,
    windows.MaxPool: _max_pool,
    windows.AveragePool: _average_pool,
    products.Conv: _conv,
    products.MatMul: _matmul,
}
