"""Plans and runs a graph that is spelled as a file's reader would spell it."""

from armops import graph
from armops._native import settings
from armops.plan import Workspaces, plan_graph


def run_graph(build, *arrays):
    """What `build` makes of a tensor for each array, and the kernels that made it."""
    inputs = [graph.placeholder(x.shape, x.dtype) for x in arrays]
    plan = plan_graph(inputs, [build(*inputs)], settings.backend)
    return plan.run(arrays, Workspaces())[0], [step.kernel for step in plan.steps]
