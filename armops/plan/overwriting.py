"""Lets a step write over an input that nothing reads later, which is then already in cache."""

from collections.abc import Iterator, Sequence

from armops.plan.steps import Chain, HostStep, Step
from armops.plan.views import WORKSPACE, Buffer

# The operands of which a kernel has read each item by the time that it writes there.
_READ_IN_STEP = {"elementwise": (1, 2), "gemm": (4,), "winograd": (4,)}


def overwritable(steps: Sequence[Step | Chain | HostStep]) -> Iterator[tuple[int, Buffer]]:
    """Each step whose result may take an input's place, if that is the input's last use."""
    for time, step in enumerate(steps):
        if not isinstance(step, Step) or not (out := step.operands[0]):
            continue
        for index in _READ_IN_STEP.get(step.kernel, ()):
            x = step.operands[index] if index < len(step.operands) else None
            if (
                x
                and x.buffer.slot == WORKSPACE
                and (x.dtype, x.buffer.nbytes) == (out.dtype, out.buffer.nbytes)
                and x._replace(buffer=out.buffer).is_same(out)
                and sum(bool(y and y.buffer is x.buffer) for y in step.operands) == 1
            ):
                yield time, x.buffer
                break
