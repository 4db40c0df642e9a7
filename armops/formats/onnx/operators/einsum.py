"""Einsum, as transposes, sums and batched matrix products."""

import re
from math import prod
from typing import NamedTuple

from armops import graph
from armops.formats.common.elementwise import cast
from armops.formats.onnx.operators.layers import matmul
from armops.formats.onnx.signatures import Table
from armops.graph import Tensor
from armops.graph.tensor import MAX_RANK

operator = Table()

# Names for the axes that "..." stands for. They match from the end, and are never letters.
_UNNAMED = "".join(map(chr, range(MAX_RANK)))


class _Term(NamedTuple):
    tensor: Tensor
    axes: str  # a letter for each

    def arranged(self, *groups: str) -> Tensor:
        """With one axis for each group of letters."""
        moved = graph.transpose(self.tensor, [self.axes.index(axis) for axis in "".join(groups)])
        sizes = dict(zip(self.axes, self.tensor.shape, strict=True))
        return graph.reshape(moved, [prod(sizes[axis] for axis in group) for group in groups])


def _spell_out(subscripts: str, unnamed: int) -> str:
    if not re.fullmatch(r"[A-Za-z]*(\.\.\.)?[A-Za-z]*", subscripts):
        raise ValueError(f"{subscripts!r} is not a term of an equation")
    return subscripts.replace("...", _UNNAMED[MAX_RANK - unnamed :])


def _term(x: Tensor, subscripts: str) -> _Term:
    axes = _spell_out(subscripts, max(x.ndim - len(subscripts.replace("...", "")), 0))
    if len(axes) != x.ndim:
        raise ValueError(f"{subscripts!r} does not fit shape {x.shape}")
    return _Term(x, axes)


def _diagonals(term: _Term) -> _Term:
    """The same term with each letter once."""
    x, axes = term
    while repeated := next((axis for axis in axes if axes.count(axis) > 1), ""):
        pair = [axes.index(repeated), axes.rindex(repeated)]
        others = [index for index in range(x.ndim) if index not in pair]
        x = graph.transpose(x, others + pair)
        *leading, size, other_size = x.shape
        if size != other_size:
            raise ValueError(f"axes named {repeated!r} have sizes {size} and {other_size}")
        x = graph.sliced(graph.reshape(x, (*leading, size * size)), {-1: slice(0, None, size + 1)})
        axes = "".join(axes[index] for index in others) + repeated
    return _Term(x, axes)


def _sum_all_but(term: _Term, needed: str) -> _Term:
    summed = [index for index, axis in enumerate(term.axes) if axis not in needed]
    if not summed:
        return term
    total = cast(graph.reduce("sum", term.tensor, summed, keepdims=False), term.tensor.dtype)
    return _Term(total, "".join(axis for axis in term.axes if axis in needed))


def _contract(a: _Term, b: _Term, needed: str, sizes: dict[str, int]) -> _Term:
    a, b = _sum_all_but(a, needed + b.axes), _sum_all_but(b, needed + a.axes)
    batch = "".join(axis for axis in a.axes if axis in b.axes and axis in needed)
    inner = "".join(axis for axis in a.axes if axis not in needed)
    rows = "".join(axis for axis in a.axes if axis not in b.axes)
    columns = "".join(axis for axis in b.axes if axis not in a.axes)
    product = matmul(a.arranged(batch, rows, inner), b.arranged(batch, inner, columns))
    axes = batch + rows + columns
    return _Term(graph.reshape(product, [sizes[axis] for axis in axes]), axes)


@operator("Einsum")
def einsum(first: Tensor, *rest: Tensor, equation: str) -> Tensor:
    left, arrow, right = equation.replace(" ", "").partition("->")
    if left.count(",") != len(rest):
        raise ValueError(f"{equation!r} does not have {1 + len(rest)} operands")
    terms = [_diagonals(term) for term in map(_term, (first, *rest), left.split(","))]
    sizes: dict[str, int] = {}
    for x, axes in terms:
        sizes |= {axis: n for axis, n in zip(axes, x.shape, strict=True) if sizes.get(axis, 1) == 1}
    terms = [_Term(graph.broadcast(x, [sizes[axis] for axis in axes]), axes) for x, axes in terms]
    if not arrow:
        right = "..." + "".join(sorted(a for a in sizes if a.isalpha() and left.count(a) == 1))
    wanted = _spell_out(right, sum(axis in _UNNAMED for axis in sizes))
    if len(set(wanted) & sizes.keys()) != len(wanted):
        raise ValueError(f"the result of {equation!r} repeats an axis, or names an unknown one")

    last_use = {axis: index for index, term in enumerate(terms) for axis in term.axes}
    result = terms[0]
    for index in range(1, len(terms)):
        later = "".join(axis for axis, last in last_use.items() if last > index)
        result = _contract(result, terms[index], wanted + later, sizes)
    return _sum_all_but(result, wanted).arranged(*wanted)
