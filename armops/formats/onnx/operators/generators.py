"""Operators that make a tensor from a few numbers. None takes memory until its value is needed."""

import math
from typing import Literal

import numpy as np

from armops import graph
from armops.formats.common import ordering
from armops.formats.onnx.dtypes import DTYPES, TypeCode, computed_as
from armops.formats.onnx.operators.operands import integers, number, require_rank
from armops.formats.onnx.signatures import Table
from armops.graph import Array, Tensor
from armops.graph.tensor import FLOAT

operator = Table()


@operator("ConstantOfShape")
def constant_of_shape(shape: Tensor, *, value: Array | None = None) -> Tensor:
    fill = graph.constant(0, FLOAT) if value is None else graph.reshape(graph.constant(value), ())
    return graph.broadcast(fill, integers("the shape", shape))


@operator("Range")
def progression(
    start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: Literal[1] = 1
) -> Tensor:
    first, step = number("start", start), number("delta", delta)
    if not step:
        raise ValueError("delta must not be 0")
    span = number("limit", limit) - first
    count = max(math.ceil(span / step) if start.dtype.kind == "f" else -(-span // step), 0)
    return ordering.progression(first, step, count, start.dtype)


def _eye(shape: Array, diagonal: Array) -> Array:
    return np.eye(int(shape[0]), int(shape[1]), int(diagonal), np.bool_)


@operator("EyeLike")
def eye_like(x: Tensor, *, dtype: TypeCode | None = None, k: int = 0) -> Tensor:
    require_rank("the input", x, 2, 2)
    result = x.dtype if dtype is None else computed_as(DTYPES[dtype])
    return graph.host(
        "EyeLike", _eye, [graph.constant(x.shape), graph.constant(k)], x.shape, result
    )
