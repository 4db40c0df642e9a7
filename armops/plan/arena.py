"""Places buffers in one workspace, reusing the room of those that are no longer needed."""

from bisect import insort
from collections import defaultdict
from collections.abc import Mapping, Sequence

from armops.plan.views import ALIGNMENT, WORKSPACE, Buffer, View, round_up


def place_buffers(
    operands_by_step: Sequence[Sequence[View | None]], overwritable: Mapping[int, Buffer]
) -> int:
    """Set each buffer's offset, and give the workspace's size.

    The lowest gap that fits keeps the working set small, and so in cache. `overwritable` has, by
    step, an input whose place its result may take.
    """
    last_use: dict[Buffer, int] = {}
    born: dict[int, list[Buffer]] = defaultdict(list)
    for time, operands in enumerate(operands_by_step):
        for view in operands:
            if view is not None and view.buffer.slot == WORKSPACE:
                if view.buffer not in last_use:
                    born[time].append(view.buffer)
                last_use[view.buffer] = time

    live: list[tuple[int, int, int]] = []  # (start, end, last use), by address
    size = 0
    for time, buffers in born.items():
        live = [stretch for stretch in live if stretch[2] >= time]
        for buffer in buffers:
            length, start = round_up(buffer.nbytes, ALIGNMENT), 0
            x, out = overwritable.get(time), operands_by_step[time][0]
            if x and out and out.buffer is buffer and last_use[x] == time and x not in buffers:
                start = x.offset
                live.remove((start, start + length, time))
            else:
                for other_start, other_end, _ in live:
                    if other_start - start >= length:
                        break
                    start = other_end
            buffer.offset = start
            insort(live, (start, start + length, last_use[buffer]))
            size = max(size, start + length)
    return size
