"""From a graph to steps that C can run: passes, lowering, then places in one workspace."""

from collections.abc import Sequence

from armops._native import Backend, settings
from armops.graph import Tensor
from armops.passes import optimize
from armops.plan.fusion import fuse
from armops.plan.lowering import lower
from armops.plan.running import LayerTime, Plan, Workspaces

__all__ = ["LayerTime", "Plan", "Workspaces", "plan_graph"]


def plan_graph(
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    backend: Backend,
    keep: object = None,
    threads: int | None = None,
    precision: str = "float32",
) -> Plan:
    """Consumes the graph. The plan holds on to `keep`, and is fastest on `threads`."""
    optimized = optimize(outputs, precision == "float16" and bool(backend.float16_table))
    steps = fuse(lower(inputs, optimized, backend), threads or settings.threads)
    results = [(tensor.shape, tensor.dtype) for tensor in outputs]
    return Plan(steps, [tensor.dtype for tensor in inputs], results, backend, keep)
