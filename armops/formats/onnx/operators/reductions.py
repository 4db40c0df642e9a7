"""The Reduce family, and the other operators that look along a whole axis."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from armops import graph
from armops.formats.common import ordering
from armops.formats.common.elementwise import absolute, cast, divide, function_of, square
from armops.formats.common.layout import distinct_axes, squeeze
from armops.formats.onnx.operators.operands import integer, integers
from armops.formats.onnx.signatures import Ints, Table
from armops.graph import Array, Tensor

operator = Table()

Reduction = Callable[[Tensor, Ints], Tensor]  # keeps the axes


def _kept_shape(x: Tensor, axes: Ints) -> Ints:
    return tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))


def _plain(kind: str, x: Tensor, axes: Ints) -> Tensor:
    return cast(graph.reduce(kind, x, axes), x.dtype) if axes else x


_sum = partial(_plain, "sum")


def _mean(x: Tensor, axes: Ints) -> Tensor:
    """Over no items it is 0 / 0, which NumPy would warn of."""
    return _plain("mean", x, axes) if x.size else divide(_sum(x, axes), graph.constant(0, x.dtype))


def _extreme(kind: str, x: Tensor, axes: Ints) -> Tensor:
    """Over no items, the value that any other would beat."""
    if x.size:
        return _plain(kind, x, axes)
    if x.dtype.kind in "iu":
        low, high = np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    else:
        low, high = (False, True) if x.dtype.kind == "b" else (-math.inf, math.inf)  # type: ignore[assignment]
    beaten = graph.constant(low if kind == "max" else high, x.dtype)
    return graph.broadcast(beaten, _kept_shape(x, axes))


def _multiply_along(x: Array, axes: Array) -> Array:
    return np.asarray(np.prod(x, tuple(axes.tolist()), x.dtype, keepdims=True))


def _product(x: Tensor, axes: Ints) -> Tensor:
    inputs = [x, graph.constant(axes, np.int64)]
    return graph.host("ReduceProd", _multiply_along, inputs, _kept_shape(x, axes), x.dtype)


def _l1(x: Tensor, axes: Ints) -> Tensor:
    return _sum(absolute(x), axes)


def _sum_square(x: Tensor, axes: Ints) -> Tensor:
    return _sum(square(x), axes)


def _l2(x: Tensor, axes: Ints) -> Tensor:
    return graph.activate(_sum_square(x, axes), graph.Activation("sqrt"))


def _log_sum(x: Tensor, axes: Ints) -> Tensor:
    return function_of("log", _sum(x, axes))


def _log_sum_exp(x: Tensor, axes: Ints) -> Tensor:
    # A finite shift keeps infinite inputs from giving inf - inf.
    limit = float(np.finfo(x.dtype).max)
    shift = function_of("clamp", _extreme("max", x, axes), -limit, limit)
    return graph.add(_log_sum(function_of("exp", graph.subtract(x, shift)), axes), shift)


def _reduce(
    reduction: Reduction,
    x: Tensor,
    axes_input: Tensor | None = None,  # later opsets' place for `axes`
    *,
    axes: Ints = (),
    keepdims: bool = True,
    noop_with_empty_axes: bool = False,
) -> Tensor:
    chosen = axes + integers("axes", axes_input)
    if not chosen and not noop_with_empty_axes:
        chosen = tuple(range(x.ndim))
    chosen = tuple({distinct_axes([axis], x.ndim)[0] for axis in chosen})
    result = reduction(x, chosen)
    return result if keepdims else squeeze(result, chosen)


_REDUCTIONS: dict[str, Reduction] = {
    "ReduceL1": _l1,
    "ReduceL2": _l2,
    "ReduceLogSum": _log_sum,
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceMax": partial(_extreme, "max"),
    "ReduceMean": _mean,
    "ReduceMin": partial(_extreme, "min"),
    "ReduceProd": _product,
    "ReduceSum": _sum,
    "ReduceSumSquare": _sum_square,
}
for _name, _reduction in _REDUCTIONS.items():
    operator(_name)(partial(_reduce, _reduction))


def _arg_extreme(
    largest: bool,
    x: Tensor,
    *,
    axis: int = 0,
    keepdims: bool = True,
    select_last_index: bool = False,
) -> Tensor:
    return ordering.arg_extreme(x, axis, largest, keepdims, select_last_index)


operator("ArgMax")(partial(_arg_extreme, True))
operator("ArgMin")(partial(_arg_extreme, False))


@operator("TopK", outputs=2)
def top_k_by_attribute(x: Tensor, *, k: int, axis: int = -1) -> tuple[Tensor, Tensor]:
    return ordering.top_k(x, k, axis)


@operator("TopK", since=10, outputs=2)
def top_k(
    x: Tensor,
    k: Tensor,
    *,
    axis: int = -1,
    largest: bool = True,
    sorted: bool = True,  # if not, any order will do
) -> tuple[Tensor, Tensor]:
    return ordering.top_k(x, integer("K", k), axis, largest)


@operator("CumSum")
def cumsum(x: Tensor, axis: Tensor, *, exclusive: bool = False, reverse: bool = False) -> Tensor:
    return ordering.cumsum(x, integer("axis", axis), exclusive, reverse)
