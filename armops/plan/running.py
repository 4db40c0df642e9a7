"""A finished plan: its steps over one workspace, with a single call into C for each stretch."""

import os
import sys
import time
from collections.abc import Sequence
from itertools import starmap
from math import prod
from typing import Any, NamedTuple

import numpy as np

from armops._native import address_of, ffi, lib, settings
from armops.errors import PlanTooLargeError
from armops.graph import Array
from armops.plan.arena import place_buffers
from armops.plan.builder import aligned_bytes
from armops.plan.overwriting import overwritable
from armops.plan.steps import Chain, HostStep, NativeSteps, Step
from armops.plan.stretches import stretches
from armops.plan.views import ALIGNMENT, WORKSPACE, View, round_up
from armops.shapes import Shape

_MEMORY_BYTES = min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), sys.maxsize)

Workspace = tuple[int, Array, Any]  # its size, its bytes and their address
_NO_WORKSPACE: Workspace = (0, np.empty(0, np.uint8), ffi.NULL)


class LayerTime(NamedTuple):
    label: str
    kernel: str
    seconds: float
    multiply_adds: int


class Workspaces:
    """Working memory, kept between runs. Runs at the same time each have their own."""

    def __init__(self, keep_bytes: int = sys.maxsize) -> None:
        self.keep_bytes = keep_bytes
        self.idle: list[Workspace] = []

    def take(self, size: int) -> Workspace:
        try:
            workspace = self.idle.pop()
            if workspace[0] >= size:
                return workspace
            del workspace  # before its replacement is allocated
        except IndexError:
            pass
        _require_memory(size)
        memory = aligned_bytes(size)
        return size, memory, address_of(memory)


def _require_memory(size: int) -> None:
    """Allocating more might succeed, and the kernel then kill the process."""
    if size > _MEMORY_BYTES:
        raise PlanTooLargeError(f"this needs {size} bytes, and the machine has {_MEMORY_BYTES}")


class Plan:
    """Runs on arrays of exactly the planned shapes and types: the caller sees to that."""

    def __init__(
        self,
        steps: Sequence[Step | Chain | HostStep],
        inputs: Sequence[np.dtype[Any]],
        outputs: Sequence[tuple[Shape, np.dtype[Any]]],
        keep: object,
    ) -> None:
        self.steps, self.outputs, self._keep = steps, outputs, keep
        self.arena_bytes = place_buffers(
            [step.operands for step in steps], dict(overwritable(steps))
        )
        scratch = [step.scratch_bytes for step in steps if not isinstance(step, HostStep)]
        self.scratch_bytes = round_up(max(scratch, default=0), ALIGNMENT)
        result_bytes = sum(prod(shape) * dtype.itemsize for shape, dtype in outputs)
        _require_memory(self.working_bytes(1) + result_bytes)
        self._stretches = self._callable(steps)
        self._whole = None  # if one call can run it all, and check the inputs' alignment
        if len(self._stretches) == 1 and isinstance(self._stretches[0], NativeSteps):
            self._whole = self._stretches[0].checking([dtype.alignment for dtype in inputs])

    def _callable(self, steps: Sequence[Step | Chain | HostStep]) -> list[NativeSteps | HostStep]:
        scratch = self.arena_bytes, self.scratch_bytes
        return [x if isinstance(x, HostStep) else NativeSteps(x, scratch) for x in stretches(steps)]

    def working_bytes(self, threads: int) -> int:
        return self.arena_bytes + threads * self.scratch_bytes

    def run(
        self,
        arrays: Sequence[Array],
        workspaces: Workspaces,
        threads: int | None = None,
        outputs: list[Array] | None = None,
        times: list[LayerTime] | None = None,
    ) -> list[Array]:
        """`outputs`, if given, are contiguous, aligned and apart from the inputs.

        This is most of a small call's cost, so ordinary arrays pass through with no test in Python.
        """
        threads = threads or settings.threads
        if outputs is None:
            outputs = [*starmap(np.empty, self.outputs)]
        size = self.arena_bytes + threads * self.scratch_bytes
        workspace = workspaces.take(size) if size else _NO_WORKSPACE
        try:
            addresses = [workspace[2], *map(address_of, (*arrays, *outputs))]
        except ValueError:  # not contiguous
            addresses = []
        is_plain = self._whole is not None and addresses and times is None
        if not (is_plain and lib.ao_run(self._whole, addresses, threads)):
            clean = [x if x.flags.c_contiguous and x.flags.aligned else x.copy() for x in arrays]
            addresses = [workspace[2], *map(address_of, (*clean, *outputs))]
            self._run_stretches([workspace[1], *clean, *outputs], addresses, threads, times)
        if size and workspace[0] <= workspaces.keep_bytes:
            workspaces.idle.append(workspace)
        return outputs

    def _run_stretches(
        self, memory: list[Array], addresses: list[Any], threads: int, times: list[LayerTime] | None
    ) -> None:
        if times is None:
            _run(self._stretches, memory, addresses, threads)
            return
        for step in self.steps:
            parts = self._callable([step])
            start = time.perf_counter()
            _run(parts, memory, addresses, threads)
            seconds = time.perf_counter() - start
            times.append(LayerTime(step.label, step.kernel, seconds, step.multiply_adds))


def _as_array(view: View, memory: list[Array]) -> Array:
    if not view.size:
        return np.empty(view.shape, view.dtype)
    if view.is_constant:
        return view.array
    base, offset = memory[view.buffer.slot - WORKSPACE], view.buffer.offset + view.offset
    return np.ndarray(view.shape, view.dtype, base, offset, view.strides)


def _run(
    parts: list[NativeSteps | HostStep], memory: list[Array], addresses: list[Any], threads: int
) -> None:
    for part in parts:
        if isinstance(part, NativeSteps):
            lib.ao_run(part.plan, addresses, threads)
        else:
            out, *inputs = [_as_array(view, memory) for view in part.operands]
            out[...] = part.function(*inputs)
