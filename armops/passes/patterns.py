"""Recognises operations that exporters spell as several."""

import math

from armops import graph
from armops.graph import Activation, Tensor
from armops.graph.maths import Activate, Binary
from armops.graph.tensor import FLOAT, INT8, UINT8
from armops.graph.windows import AveragePool, MaxPool
from armops.passes.rewriting import Uses, remade, scalar


def _is_near(value: float | None, expected: float) -> bool:
    return value is not None and math.isclose(value, expected, rel_tol=1e-6)


def _binary(tensor: Tensor) -> str | None:
    return tensor.op.kind if isinstance(tensor.op, Binary) else None


def _activation(tensor: Tensor, kind: str) -> Activation | None:
    is_kind = isinstance(tensor.op, Activate) and tensor.op.activation.kind == kind
    return tensor.op.activation if is_kind else None


def _factors(tensor: Tensor, depth: int = 3) -> tuple[list[Tensor], float]:
    """A product's variable factors, and the product of its numbers."""
    if (number := scalar(tensor)) is not None:
        return [], number
    if depth and _binary(tensor) == "multiply":
        (first, a), (second, b) = (_factors(x, depth - 1) for x in tensor.inputs)
        return first + second, a * b
    if depth and _binary(tensor) == "divide" and (divisor := scalar(tensor.inputs[1])):
        factors, number = _factors(tensor.inputs[0], depth - 1)
        return factors, number / divisor
    return [tensor], 1.0


def _less_offset(tensor: Tensor, offset: float) -> Tensor | None:
    """x, if the tensor is x + offset."""
    if _binary(tensor) == "add":
        for x, other in (tensor.inputs, tensor.inputs[::-1]):
            if _is_near(scalar(other), offset):
                return x
    return None


def _gate(x: Tensor, gate: Tensor) -> tuple[str, float] | None:
    """The activation that number * x * gate is, and that number."""
    if _activation(gate, "sigmoid") and gate.inputs[0] is x:
        return "silu", 1
    if (hard := _activation(gate, "hardsigmoid")) and gate.inputs[0] is x:
        return ("hardswish", 1) if _is_near(hard.alpha, 1 / 6) and hard.beta == 0.5 else None
    if _activation(gate, "clamp") == graph.clamp(0, 6) and _less_offset(gate.inputs[0], 3) is x:
        return "hardswish", 1 / 6
    if (erf := _less_offset(gate, 1)) and _activation(erf, "erf"):
        factors, number = _factors(erf.inputs[0], 1)
        if factors == [x] and _is_near(number, math.sqrt(0.5)):
            return "gelu", 0.5
    return None


def _gated(tensor: Tensor) -> Tensor | None:
    for depth in (1, 2):
        factors, number = _factors(tensor, depth)
        for x, gate in (factors, factors[::-1]) if len(factors) == 2 else ():
            found = _gate(x, gate)
            if found and _is_near(number, found[1]) and x.shape == tensor.shape:
                return remade(tensor, Activate(Activation(found[0])), [x])
    return None


def _bound(tensor: Tensor) -> Tensor | None:
    """A maximum or minimum with a number is a clamp."""
    for x, other in (tensor.inputs, tensor.inputs[::-1]):
        limit = scalar(other)
        if limit is not None and not math.isnan(limit) and x.shape == tensor.shape:
            clamp = (
                graph.clamp(low=limit) if tensor.op.kind == "maximum" else graph.clamp(high=limit)
            )
            return remade(tensor, Activate(clamp), [x])
    return None


def _merged_clamps(tensor: Tensor) -> Tensor | None:
    outer = _activation(tensor, "clamp")
    if outer is None or (inner := _activation(tensor.inputs[0], "clamp")) is None:
        return None
    low, high = (min(max(x, outer.alpha), outer.beta) for x in inner[1:])
    return remade(tensor, Activate(graph.clamp(low, high)), tensor.inputs[0].inputs)


def _global_pool(tensor: Tensor) -> Tensor | None:
    op, x = tensor.op, tensor.inputs[0]
    axes = range(1, x.ndim - 1) if op.channels_last else range(2, x.ndim)
    covers = (
        op.window.kernel == tuple(x.shape[axis] for axis in axes) and max(op.window.output) == 1
    )
    if not covers or op.window.is_padded or max(op.window.dilation) > 1:
        return None
    return graph.reduce("max" if isinstance(op, MaxPool) else "mean", x, axes)


def recognise(tensor: Tensor, uses: Uses) -> Tensor | None:
    if isinstance(tensor.op, MaxPool | AveragePool) and tensor.dtype in (FLOAT, INT8, UINT8):
        return _global_pool(tensor)
    if tensor.dtype != FLOAT:
        return None
    if _binary(tensor) in ("multiply", "divide"):
        return _gated(tensor)
    if _binary(tensor) in ("maximum", "minimum") and (clamp := _bound(tensor)):
        return _merged_clamps(clamp) or clamp
    return _merged_clamps(tensor)
