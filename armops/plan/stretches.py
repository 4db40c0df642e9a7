"""Groups steps into calls to C. Python acts on Ctrl-C only between calls, so none is long."""

from collections.abc import Iterator, Sequence

from armops.plan.steps import Chain, Grid, HostStep, Step

MOST_CYCLES = 1 << 29  # about a second on one core of a Pi 4
_TALL_GRAINS = 256  # in fewer rows, each thread's share would not repay its pass over the weights


def _parts(grid: Grid) -> list[Grid]:
    rows, columns = -(-grid.rows // grid.row_grain), -(-grid.columns // grid.column_grain)
    if grid.cycles <= MOST_CYCLES or rows == columns == 1:
        return [grid]
    grid = grid._replace(cycles=grid.cycles // 2)
    if rows >= _TALL_GRAINS or columns == 1:
        half = rows // 2 * grid.row_grain
        first = grid._replace(rows=half)
        second = grid._replace(rows=grid.rows - half, first_row=grid.first_row + half)
    else:
        half = columns // 2 * grid.column_grain
        first = grid._replace(columns=half)
        second = grid._replace(columns=grid.columns - half, first_column=grid.first_column + half)
    return _parts(first) + _parts(second)


def stretches(steps: Sequence[Step | Chain | HostStep]) -> Iterator[list[Step | Chain] | HostStep]:
    stretch: list[Step | Chain] = []
    cycles = 0
    for step in steps:
        if isinstance(step, HostStep):
            yield from (stretch, step) if stretch else (step,)
            stretch, cycles = [], 0
            continue
        for grid in _parts(step.grid):
            if stretch and cycles + grid.cycles > MOST_CYCLES:
                yield stretch
                stretch, cycles = [], 0
            stretch.append(step if grid is step.grid else step._replace(grid=grid))
            cycles += grid.cycles
    if stretch:
        yield stretch
