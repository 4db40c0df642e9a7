"""Rewrites of the graph that leave its results as they are, to within rounding.

Two more need no pass: constants fold when their values are read, and dead nodes are never reached
from the outputs.
"""

from collections.abc import Sequence

from armops.graph import Tensor
from armops.passes import folding, integers, layout, patterns, precision, resizing
from armops.passes.rewriting import Rule, rewrite

PASSES: tuple[Rule, ...] = (
    layout.sink_transposes,
    patterns.recognise,
    integers.integer_products,
    integers.integer_results,
    folding.fold_into_weights,
    resizing.convolve_before_enlarging,
    folding.fuse_epilogue,
    layout.choose_order,
)


def optimize(outputs: Sequence[Tensor], in_float16: bool = False) -> list[Tensor]:
    rules = list(PASSES)
    if in_float16:
        rules.insert(-1, precision.to_float16)  # once layers are whole, and before their layout
    return rewrite(outputs, rules)
