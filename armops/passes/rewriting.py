"""Applies a rule to each tensor of a graph, inputs first."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from armops.graph import Tensor
from armops.graph.maths import Reduce
from armops.graph.moves import Broadcast, Concat, Pad, Reshape, Slice, Transpose
from armops.graph.resampling import Resample
from armops.graph.tensor import in_order
from armops.graph.windows import MaxPool

Uses = Mapping[Tensor, int]
# Gives a tensor of the same shape and type to stand in for the one it is shown, or None.
Rule = Callable[[Tensor, Uses], Tensor | None]


def rewrite(outputs: Sequence[Tensor], rules: Sequence[Rule]) -> list[Tensor]:
    """Each rule in turn, over the whole graph."""
    results, is_listed = list(outputs), False
    for rule in rules:
        if not is_listed:
            tensors = in_order(results, lambda tensor: not tensor.is_constant)
            uses = Counter([source for tensor in tensors for source in tensor.inputs] + results)
        replaced = _apply(rule, tensors, uses)
        results, is_listed = [replaced.get(tensor, tensor) for tensor in results], not replaced
    return results


def _apply(rule: Rule, tensors: Sequence[Tensor], uses: Counter[Tensor]) -> dict[Tensor, Tensor]:
    replaced: dict[Tensor, Tensor] = {}
    for tensor in tensors:
        if replaced:
            tensor.read_from([replaced.get(source, source) for source in tensor.inputs])
        if tensor.inputs and not tensor.is_constant and (better := rule(tensor, uses)) is not None:
            replaced[tensor] = better
            uses[better] += uses[tensor]
    return replaced


def remade(tensor: Tensor, op: Any, inputs: Sequence[Tensor], dtype: Any = None) -> Tensor:
    """A tensor with the shape and label of `tensor`."""
    result = Tensor(op, inputs, tensor.shape, tensor.dtype if dtype is None else dtype)
    result.label = tensor.label
    return result


def scalar(tensor: Tensor) -> float | None:
    """The value of a constant of one item."""
    return float(tensor.value.item()) if tensor.is_constant and tensor.size == 1 else None


def only_selects(tensor: Tensor) -> bool:
    """Whether each result is one of the inputs' items, so rounding can go before or after."""
    op = tensor.op
    return (
        isinstance(op, Reshape | Transpose | Slice | Broadcast | Concat | Pad)
        or (isinstance(op, MaxPool) and not op.indices)
        or (isinstance(op, Reduce) and op.kind == "max")
        or (isinstance(op, Resample) and not op.linear)
    )
