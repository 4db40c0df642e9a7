"""Depth-first fusion: runs a chain of layers a few lines at a time, so that the tensors between
them are small rings of lines that stay in cache. The kernels are the ordinary ones."""

from collections import Counter
from collections.abc import Sequence

from armops._native import lib
from armops.plan.caches import caches
from armops.plan.steps import Chain, Grid, HostStep, Lines, Link, Step
from armops.plan.views import ALIGNMENT, WORKSPACE, Buffer, round_up

_LEAST_BAND_PIXELS = 48  # fewer would not repay a GEMM's pass over its weights
_MOST_REPEATED_WORK = 0.08


def _lines(step: Step) -> Lines:
    assert step.lines is not None
    return step.lines


def _out_bytes(step: Step) -> int:
    return step.operands[0].buffer.nbytes if step.operands[0] else 0


def _feeds(step: Step | HostStep, reader: Step | HostStep, uses: Counter[Buffer]) -> bool:
    """Whether `reader` alone reads all of a result that is too large to stay in cache."""
    if not (isinstance(step, Step) and isinstance(reader, Step) and step.lines and reader.lines):
        return False
    out, x = step.operands[0], reader.operands[1]
    assert out is not None
    assert x is not None
    return (
        out.buffer.slot == WORKSPACE
        and uses[out.buffer] == 2
        and out.is_same(x)
        and out.is_dense
        and out.size * out.dtype.itemsize == out.buffer.nbytes > caches().level2 // 4
    )


def _links(steps: Sequence[Step], band: int, offset: int) -> tuple[list[Link], int]:
    """The chain that makes `band` lines of its result at a time, and where its rings end."""
    links, ring = [], 0
    for step in reversed(steps):
        lines = _lines(step)
        line_bytes = _out_bytes(step) // (step.grid.rows // lines.width)
        band = max(band, -(-_LEAST_BAND_PIXELS // lines.width))
        links.append(Link(step, band, ring, offset, line_bytes))
        offset += round_up(ring * line_bytes, ALIGNMENT)
        ring, band = (band - 1) * lines.stride + lines.extent, band * lines.stride
    return links[::-1], offset


def _weight_bytes(steps: Sequence[Step]) -> int:
    weights = [step.operands[2] for step in steps if len(step.operands) > 2]
    return sum(view.size * view.dtype.itemsize for view in weights if view)


def _repeated_work(steps: Sequence[Step], threads: int) -> float:
    """Each thread makes for itself the lines that its share has in common with the next."""
    repeated, shared_lines = 0.0, 0
    for step in reversed(steps):
        lines = _lines(step)
        repeated += step.grid.cycles * shared_lines * lines.width / step.grid.rows
        shared_lines = max((shared_lines - 1) * lines.stride + lines.extent, 0)
    return repeated * (threads - 1) / max(sum(step.grid.cycles for step in steps), 1)


def _pays(steps: Sequence[Step], threads: int) -> bool:
    """Every band reads all the weights, so they must stay in cache beside the rings."""
    level2, weights, (_, rings) = caches().level2, _weight_bytes(steps), _links(steps, 1, 0)
    fits = weights <= level2 // 2 and (len(steps) <= 3 or weights + rings <= level2 // 2)
    return (
        fits
        and len(steps) <= lib.AO_MAX_LINKS
        and _repeated_work(steps, threads) <= _MOST_REPEATED_WORK
    )


def _best_cut(steps: Sequence[Step], threads: int) -> int:
    """Where to part a chain that has grown too long: the tensor there is stored whole."""
    by_size = sorted(range(len(steps) - 1, 0, -1), key=lambda cut: _out_bytes(steps[cut - 1]))
    return next(cut for cut in by_size if cut == len(steps) - 1 or _pays(steps[cut:], threads))


def _chain(steps: Sequence[Step]) -> Chain:
    band, room = 1, caches().level2 // 4
    while band < _lines(steps[-1]).height and _links(steps, band + 1, 0)[1] <= room:
        band += 1
    scratch_bytes = round_up(max(step.scratch_bytes for step in steps), ALIGNMENT)
    lines = steps[-1].grid.rows // _lines(steps[-1]).width
    grid = Grid(lines, 1, sum(step.grid.cycles for step in steps))
    return Chain(*_links(steps, band, scratch_bytes), grid)


def fuse(steps: Sequence[Step | HostStep], threads: int) -> list[Step | HostStep | Chain]:
    """`threads` only guides the choice: any number may run the result."""
    uses = Counter(view.buffer for step in steps for view in step.operands if view)
    runs: list[list[Step | HostStep]] = []
    for step in steps:
        if not (runs and _feeds(runs[-1][-1], step, uses)):
            runs.append([step])
        elif _pays(run := _kernels([*runs[-1], step]), threads):
            runs[-1].append(step)
        else:
            cut = _best_cut(run, threads)
            runs[-1:] = [*run[:cut]], [*run[cut:]]
    return [run[0] if len(run) == 1 else _chain(_kernels(run)) for run in runs]


def _kernels(steps: Sequence[Step | HostStep]) -> list[Step]:
    return [step for step in steps if isinstance(step, Step)]
