"""A finished plan: its steps over one workspace, with a single call into C for each stretch."""

import os
import sys
import time
from collections.abc import Sequence
from itertools import groupby
from math import prod
from typing import Any, NamedTuple

import numpy as np

from armops._native import Backend, ffi, lib, settings
from armops.graph import Array
from armops.plan.arena import place_buffers
from armops.plan.builder import aligned_bytes
from armops.plan.steps import Chain, HostStep, NativeSteps, Step
from armops.plan.views import ALIGNMENT, WORKSPACE, View, round_up
from armops.shapes import Shape

_CONTIGUOUS_AND_ALIGNED = 0x101
_MEMORY_BYTES = min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), sys.maxsize)
_address = ffi.from_buffer
_BYTES = ffi.typeof("char[]")


class LayerTime(NamedTuple):
    label: str
    kernel: str
    seconds: float
    multiply_adds: int


class Workspaces:
    """Working memory, kept between runs. Runs at the same time each have their own."""

    def __init__(self, keep_bytes: int = sys.maxsize) -> None:
        self.keep_bytes = keep_bytes
        self.idle: list[tuple[int, Array, Any]] = []

    def take(self, size: int) -> tuple[int, Array, Any]:
        try:
            workspace = self.idle.pop()
            if workspace[0] >= size:
                return workspace
            del workspace
        except IndexError:
            pass
        if size > sys.maxsize - ALIGNMENT:
            raise MemoryError(f"this machine cannot address {size} bytes of working memory")
        memory = aligned_bytes(size)
        return size, memory, _address(_BYTES, memory)


class Plan:
    """Runs on arrays of exactly the shapes that it was planned for: the caller sees to that."""

    def __init__(
        self,
        steps: Sequence[Step | Chain | HostStep],
        inputs: Sequence[np.dtype[Any]],
        outputs: Sequence[tuple[Shape, np.dtype[Any]]],
        backend: Backend,
        keep: object,
    ) -> None:
        self.steps, self.inputs, self.outputs = steps, inputs, outputs
        self._table, self._keep = backend.table, keep
        self.arena_bytes = place_buffers([step.operands for step in steps])
        scratch = max((step.scratch_bytes for step in steps if not isinstance(step, HostStep)), default=0)
        self.scratch_bytes = round_up(scratch, ALIGNMENT)
        needed = self.working_bytes(1) + sum(prod(shape) * dtype.itemsize for shape, dtype in outputs)
        if needed > _MEMORY_BYTES:  # allocating might succeed, and the kernel then kill the process
            raise MemoryError(f"this needs {needed} bytes, and the machine has {_MEMORY_BYTES}")
        self._stretches: list[NativeSteps | HostStep] = []
        for is_native, group in groupby(steps, lambda step: not isinstance(step, HostStep)):
            stretch: list[Any] = list(group)
            self._stretches += [NativeSteps(stretch)] if is_native else stretch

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
        """`outputs`, if given, are contiguous, aligned and apart from the inputs."""
        threads = threads or settings.threads
        if outputs is None:
            outputs = [np.empty(shape, dtype) for shape, dtype in self.outputs]
        workspace = workspaces.take(self.arena_bytes + threads * self.scratch_bytes)
        memory, addresses = [workspace[1]], [workspace[2]]
        for array, dtype in zip(arrays, self.inputs, strict=True):
            clean = array.flags.num & _CONTIGUOUS_AND_ALIGNED == _CONTIGUOUS_AND_ALIGNED
            if not clean or array.dtype != dtype:
                array = np.array(array, dtype, order="C")
            memory.append(array)
            addresses.append(_address(_BYTES, array))
        for array in outputs:
            memory.append(array)
            addresses.append(_address(_BYTES, array))
        sizes = self.arena_bytes, self.scratch_bytes, threads
        if times is not None:
            self._run_timed(memory, addresses, sizes, times)
        else:
            for stretch in self._stretches:
                if isinstance(stretch, NativeSteps):
                    lib.ao_run(self._table, stretch.array, stretch.count, addresses, *sizes)
                else:
                    _run_on_host(stretch, memory)
        if workspace[0] <= workspaces.keep_bytes:
            workspaces.idle.append(workspace)
        return outputs

    def _run_timed(
        self,
        memory: list[Array],
        addresses: list[Any],
        sizes: Sequence[int],
        times: list[LayerTime],
    ) -> None:
        for step in self.steps:
            native = NativeSteps([step]) if not isinstance(step, HostStep) else None
            start = time.perf_counter()
            if native:
                lib.ao_run(self._table, native.array, native.count, addresses, *sizes)
            elif isinstance(step, HostStep):
                _run_on_host(step, memory)
            seconds = time.perf_counter() - start
            times.append(LayerTime(step.label, step.kernel, seconds, step.multiply_adds))


def _as_array(view: View, memory: list[Array]) -> Array:
    if not view.size:
        return np.empty(view.shape, view.dtype)
    if view.is_constant:
        return view.array
    base, offset = memory[view.buffer.slot - WORKSPACE], view.buffer.offset + view.offset
    return np.ndarray(view.shape, view.dtype, base, offset, view.strides)


def _run_on_host(step: HostStep, memory: list[Array]) -> None:
    out, *inputs = (_as_array(view, memory) for view in step.operands)
    out[...] = step.function(*inputs)
