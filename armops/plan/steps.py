"""What a plan is made of, and its translation into C's structures."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from armops._native import ffi, lib
from armops.graph import Array
from armops.plan.views import View

# A share of work must outlast the handing over, which takes a few microseconds.
_LEAST_CYCLES_SHARED = 30_000
_STRUCTURES = {"pool_indices": "pool"}


class Grid(NamedTuple):
    """A step's work, and how threads may divide it."""

    rows: int
    columns: int
    cycles: int  # roughly
    row_grain: int = 1
    column_grain: int = 1
    splits_columns_first: bool = False


class Step(NamedTuple):
    """One kernel call. armops.h describes each kernel's parameters and operands."""

    kernel: str
    parameters: dict[str, Any]
    operands: Sequence[View | None]
    grid: Grid
    scratch_bytes: int
    label: str
    multiply_adds: int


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

    def __init__(self, steps: Sequence[Step]) -> None:
        self._parameters = [
            ffi.new(f"ao_{_STRUCTURES.get(step.kernel, step.kernel)} *", step.parameters)
            for step in steps
        ]
        self.count = len(steps)
        self.array = ffi.new("ao_step[]", list(map(_fields, steps, self._parameters)))


def _fields(step: Step, parameters: Any) -> tuple[Any, ...]:
    rows, columns, cycles, row_grain, column_grain, columns_first = step.grid
    places = [
        (0, 0) if view is None else (view.buffer.slot, view.buffer.offset + view.offset)
        for view in step.operands
    ]
    pieces = min(cycles // _LEAST_CYCLES_SHARED, 1 << 16)
    sharing = row_grain, column_grain, pieces, columns_first
    return constant_named(step.kernel), parameters, places, rows, columns, *sharing
