"""Collects the steps of a plan, and runs at once those that only prepare constants."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from armops._native import Backend, ffi, lib
from armops.graph import Array
from armops.graph.memo import derive
from armops.plan.steps import Grid, HostStep, Lines, NativeSteps, Step
from armops.plan.views import ALIGNMENT, Buffer, View
from armops.shapes import Shape


def aligned_bytes(count: int) -> Array:
    """Uninitialised memory that starts on a cache line."""
    spare = np.empty(count + ALIGNMENT, np.uint8)
    start = -spare.ctypes.data % ALIGNMENT
    return spare[start : start + count]


def constant(values: ArrayLike, dtype: DTypeLike | None = None) -> View:
    array = np.asarray(values, dtype)
    return View.of(array if array.flags.aligned else derive(np.copy, array))


class Builder:
    def __init__(self, backend: Backend, may_use_winograd: bool = False) -> None:
        self.backend, self.may_use_winograd = backend, may_use_winograd
        self.steps: list[Step | HostStep] = []
        self.label, self.work_scale = "", 1.0

    def on(self, backend: Backend) -> "Builder":
        """Adds to the same steps, but for another back end."""
        if backend is self.backend:
            return self
        other = object.__new__(type(self))
        vars(other).update(vars(self), backend=backend)
        return other

    def allocate(self, shape: Shape, dtype: DTypeLike, order: Shape | None = None) -> View:
        dtype = np.dtype(dtype)
        return View.dense(self._buffer(prod(shape) * dtype.itemsize), shape, dtype, order)

    def _buffer(self, nbytes: int) -> Buffer:
        return Buffer(nbytes)

    def _add(self, step: Step | HostStep) -> None:
        self.steps.append(step)

    def run(
        self,
        kernel: str,
        parameters: dict[str, Any],
        operands: Sequence[View | None],
        grid: Grid,
        scratch_bytes: int = 0,
        multiply_adds: int = 0,
        lines: Lines | None = None,
    ) -> None:
        if grid.rows and grid.columns:
            described = self.label, round(multiply_adds * self.work_scale), lines, self.backend
            self._add(Step(kernel, parameters, operands, grid, scratch_bytes, *described))

    def run_numpy(
        self, name: str, function: Callable[..., Array], out: View, *inputs: View
    ) -> View:
        self._add(HostStep(f"numpy:{name}", function, [out, *inputs], self.label))
        return out

    def prepare(self, function: Callable[..., View], source: View, *options: Any) -> View:
        """`function(builder, source, *options)`: once for a constant, or else on every run."""
        if not source.is_constant:
            return function(self, source, *options)
        return derive(_prepare_now, function, self.backend, source.array, *options)


def _prepare_now(
    function: Callable[..., View], backend: Backend, source: Array, *options: Any
) -> View:
    return function(_ImmediateBuilder(backend), View.of(source), *options)


class _ImmediateBuilder(Builder):
    """Its buffers exist, and its kernels run as they are added."""

    def _buffer(self, nbytes: int) -> Buffer:
        return View.of(aligned_bytes(nbytes)).buffer

    def _add(self, step: Step | HostStep) -> None:
        assert isinstance(step, Step)
        native, scratch = NativeSteps([step]), np.empty(step.scratch_bytes, np.uint8)
        lib.ao_run(native.plan, [ffi.from_buffer(scratch)], 1)

    def prepare(self, function: Callable[..., View], source: View, *options: Any) -> View:
        return function(self, source, *options)
