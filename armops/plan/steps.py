"""What a plan is made of, and its translation into C's structures."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from armops._native import Backend, ffi, lib
from armops.graph import Array
from armops.graph.tensor import HALF
from armops.plan.views import View
from armops.shapes import Window, extent

# A share of work must outlast the handing over, which takes a few microseconds.
_LEAST_CYCLES_SHARED = 30_000
_ON_REALS = ("elementwise", "reduce", "gemm", "depthwise", "winograd", "pool")
_STRUCTURES = {"pool_indices": "pool"}


class Grid(NamedTuple):
    """A step's work, and how threads may divide it."""

    rows: int
    columns: int
    cycles: int  # roughly
    row_grain: int = 1
    column_grain: int = 1
    splits_columns_first: bool = False
    first_row: int = 0
    first_column: int = 0


class Lines(NamedTuple):
    """The lines of a layer's result, and which lines of its input each reads: see ao_link."""

    width: int
    height: int
    stride: int
    extent: int
    before: int

    @classmethod
    def of(cls, window: Window) -> "Lines | None":
        if len(window.kernel) != 2:
            return None
        reach = extent(window.kernel[0], window.dilation[0])
        return cls(window.output[1], window.output[0], window.stride[0], reach, window.pads[0][0])


class Step(NamedTuple):
    """One kernel call. armops.h describes each kernel's parameters and operands."""

    kernel: str
    parameters: dict[str, Any]
    operands: Sequence[View | None]
    grid: Grid
    scratch_bytes: int
    label: str
    multiply_adds: int
    lines: Lines | None  # if it can be part of a chain
    backend: Backend


class Link(NamedTuple):
    step: Step
    band: int
    ring_lines: int
    ring_offset: int
    line_bytes: int


class Chain(NamedTuple):
    """Steps that run depth first, with the results of all but the last in scratch."""

    links: Sequence[Link]
    scratch_bytes: int
    grid: Grid

    @property
    def kernel(self) -> str:
        return "+".join(link.step.kernel for link in self.links)

    @property
    def label(self) -> str:
        return " + ".join(link.step.label for link in self.links)

    @property
    def multiply_adds(self) -> int:
        return sum(link.step.multiply_adds for link in self.links)

    @property
    def operands(self) -> list[View | None]:
        ends = self.links[-1].step.operands[0], self.links[0].step.operands[1]
        return [*ends, *(view for link in self.links for view in link.step.operands[2:])]


class HostStep(NamedTuple):
    """A NumPy function. The first operand takes its result."""

    kernel: str
    function: Callable[..., Array]
    operands: Sequence[View]
    label: str
    multiply_adds: int = 0


def constant_named(name: str) -> int:
    """One of armops.h's enumerators."""
    value: int = getattr(lib, f"AO_{name.upper()}")
    return value


class NativeSteps:
    """Steps whose buffers all have their places."""

    def __init__(self, steps: Sequence[Step | Chain], scratch: tuple[int, int] = (0, 0)) -> None:
        self._parameters: list[Any] = []  # C holds only their addresses
        fields = [self._step(s) if isinstance(s, Step) else self._chain(s) for s in steps]
        self._fields = self._new("ao_step[]", fields), len(steps), *scratch
        self.plan = self.checking([])

    def checking(self, alignments: list[int]) -> Any:
        """An ao_plan that refuses inputs with less than these alignments."""
        return self._new(
            "ao_plan *", (*self._fields, len(alignments), self._new("uint8_t[]", alignments))
        )

    def _new(self, kind: str, fields: Any) -> Any:
        self._parameters.append(ffi.new(kind, fields))
        return self._parameters[-1]

    def _step(self, step: Step) -> tuple[Any, ...]:
        parameters = self._new(f"ao_{_STRUCTURES.get(step.kernel, step.kernel)} *", step.parameters)
        places = [
            (0, 0) if view is None else (view.buffer.slot, view.buffer.offset + view.offset)
            for view in step.operands
        ]
        is_half = step.kernel in _ON_REALS and any(x and x.dtype == HALF for x in step.operands[:2])
        table = step.backend.float16_table if is_half else step.backend.table
        return table, constant_named(step.kernel), parameters, places, *_grid_fields(step.grid)

    def _chain(self, chain: Chain) -> tuple[Any, ...]:
        links, input_ring = [], 0
        for step, band, *ring in chain.links:
            assert step.lines is not None
            fields = self._step(step)
            has_window = step.kernel != "gemm" or fields[2].gathers
            window = fields[2].patches.window if step.kernel == "gemm" else fields[2].window
            window.ring_lines, input_ring = input_ring, ring[0]
            links.append((fields, *step.lines, has_window, band, *ring))
        parameters = self._new("ao_chain *", (len(links), self._new("ao_link[]", links)))
        return ffi.NULL, lib.AO_CHAIN, parameters, [], *_grid_fields(chain.grid)


def _grid_fields(grid: Grid) -> tuple[int, ...]:
    pieces = min(grid.cycles // _LEAST_CYCLES_SHARED, 1 << 16)
    return grid.rows, grid.columns, pieces, *grid[3:]
