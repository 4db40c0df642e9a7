"""From a graph to steps that C can run: passes, lowering, then places in one workspace."""

from collections.abc import Sequence
from typing import NamedTuple

from armops._native import Backend, settings
from armops.graph import Tensor
from armops.passes import optimize
from armops.plan.fusion import fuse
from armops.plan.lowering import lower
from armops.plan.running import LayerTime, Plan, Workspaces

__all__ = ["LayerTime", "Options", "Plan", "Workspaces", "plan_graph"]


class Options(NamedTuple):
    threads: int | None = None  # what the plan is fastest on; any number can run it
    precision: str = "float32"
    # Winograd spreads a NaN or an outlier over its tile, which a single operator must not do.
    may_use_winograd: bool = False


def plan_graph(
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    backend: Backend,
    keep: object = None,
    options: Options = Options(),  # noqa: B008
) -> Plan:
    """Consumes the graph. The plan holds on to `keep`."""
    optimized = optimize(outputs, options.precision == "float16" and bool(backend.float16_table))
    steps = lower(inputs, optimized, backend, options.may_use_winograd)
    fused = fuse(steps, options.threads or settings.threads)
    results = [(tensor.shape, tensor.dtype) for tensor in outputs]
    return Plan(fused, [tensor.dtype for tensor in inputs], results, keep)
