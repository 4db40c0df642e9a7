"""Plans a model for the shapes that it is given.

Most models are one stage. Where planning needs something that only a run can give (the condition
of an If, or how many boxes survive suppression), a stage ends, and the next is planned for what
that run found.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from armops import graph
from armops._native import Backend, settings
from armops.graph import Array, Tensor
from armops.graph.memo import Memo
from armops.graph.source import Instruction, Source
from armops.graph.tensor import in_order
from armops.graph.translation import Translation, blaming, still_read
from armops.plan import LayerTime, Options, Plan, Workspaces, plan_graph
from armops.shapes import Shape

STAGES_KEPT = 128
_MOST_DECIDING_BYTES = 64

# A value that a stage starts from: its shape, its type, and its bytes if planning reads it.
Signature = tuple[Shape, np.dtype[Any], bytes | None]

_kind_of = attrgetter("__class__", "shape", "dtype")


class _Pause:
    """A point between stages."""

    def __init__(self, position: int, carried: Sequence[str]) -> None:
        self.position = position  # of the next instruction
        self.carried = carried  # the names of the arrays that go on
        self.constants: Mapping[str, Tensor] = {}
        self.awaited: set[str] = set()  # the arrays whose values the next stage is planned for
        self.interruption: Instruction | None = None  # runs on values before the next stage


class _Stage:
    """The plan from one pause to the next, or to the end."""

    def __init__(
        self,
        source: Source,
        memo: Memo | None,
        options: Options,
        start: _Pause,
        backend: Backend,
        *signatures: Signature,
    ) -> None:
        given = {name: _tensor(*x) for name, x in zip(start.carried, signatures, strict=True)}
        tensors = Translation(source, {**start.constants, **given})
        self.outputs = [info.name for info in source.outputs]
        self.pause: _Pause | None = None
        with (memo or Memo()).recording() as used, blaming("cannot plan the model"):
            position, awaited = tensors.advance(start.position)
            if position < len(source.instructions):
                names = sorted(still_read(source, position) & set(tensors))
                live = {name: tensors[name] for name in names}
                self.pause = _pause(source, position, awaited, live)
                variable = [name for name in names if not live[name].is_constant]
                self.outputs = [name for name in variable if live[name] is not given.get(name)]
            outputs = [tensors[name] for name in self.outputs]
            read = set(in_order(outputs, lambda tensor: not tensor.is_constant))
            self.inputs = [name for name, tensor in given.items() if tensor in read]
            inputs = [given[name] for name in self.inputs]
            self.is_random = any(not (x.inputs or x.is_constant) for x in read.difference(inputs))
            self.plan = plan_graph(inputs, outputs, backend, used if memo else None, options)


def _tensor(shape: Shape, dtype: np.dtype[Any], content: bytes | None) -> Tensor:
    if content is None:
        return graph.placeholder(shape, dtype)
    return graph.constant(np.frombuffer(content, dtype).reshape(shape))


def _pause(source: Source, position: int, awaited: set[str], live: Mapping[str, Tensor]) -> _Pause:
    step = source.instructions[position]
    interruption = step if isinstance(step, Instruction) and not awaited else None
    carried = [name for name, tensor in live.items() if not tensor.is_constant]
    if interruption:
        position += 1
        later = still_read(source, position)
        carried = [name for name in (*carried, *interruption.outputs) if name and name in later]
    pause = _Pause(position, carried)
    pause.constants = {name: tensor for name, tensor in live.items() if tensor.is_constant}
    pause.awaited, pause.interruption = awaited, interruption
    return pause


class _Shortcut(NamedTuple):
    """A model's last stage, for inputs that are sure to lead there."""

    backend: Backend
    kinds: list[tuple[type, Shape, np.dtype[Any]]]
    deciding: list[tuple[int, bytes]]  # the inputs, such as a sample rate, that chose the stage
    plan: Plan
    positions: list[int]  # of the plan's inputs among the model's


def _shortcut(
    inputs: Mapping[str, Array], backend: Backend, stages: Sequence[_Stage]
) -> _Shortcut | None:
    *earlier, last = stages
    pauses = [stage.pause for stage in earlier if stage.pause]
    deciding = {name for stage in earlier for name in stage.inputs}
    deciding.update(*(pause.awaited & inputs.keys() for pause in pauses))
    # A TFLite variable keeps its input's name when a stage assigns to it.
    as_given = set(inputs).difference(*(stage.outputs for stage in earlier))
    if (
        not as_given >= deciding.union(last.inputs)
        or any(inputs[name].nbytes > _MOST_DECIDING_BYTES for name in deciding)
        or any(stage.is_random for stage in earlier)
        or any(pause.interruption for pause in pauses)
    ):
        return None
    position = list(inputs).index
    values = [(position(name), inputs[name].tobytes()) for name in deciding]
    kinds = [*map(_kind_of, inputs.values())]
    return _Shortcut(backend, kinds, values, last.plan, [*map(position, last.inputs)])


class Program:
    """Runs a source, keeping the latest stages. They share one copy of the packed weights."""

    def __init__(self, source: Source, replans: bool, options: Options) -> None:
        """Unless the model `replans`, what its weights were derived from need not be kept."""
        self._source, self._threads = source, options.threads
        self._start = _Pause(0, [info.name for info in source.inputs])
        self._workspaces = Workspaces()
        memo = Memo() if replans else None
        self._stage = lru_cache(STAGES_KEPT)(partial(_Stage, source, memo, options))
        self._latest: _Shortcut | None = None

    def plan(self, signatures: Sequence[Signature], backend: Backend) -> None:
        self._stage(self._start, backend, *signatures)

    def repeat(self, values: Sequence[Any]) -> list[Array] | None:
        """Run unchecked inputs, if they are like the latest that `run` had. Small models would
        otherwise spend much of their time in Python."""
        if (latest := self._latest) is None:  # read once, as another thread may replace it
            return None
        backend, kinds, deciding, plan, positions = latest
        try:
            if [*map(_kind_of, values)] != kinds or backend is not settings.backend:
                return None
        except AttributeError:
            return None
        for position, content in deciding:
            if values[position].tobytes() != content:
                return None
        return self._run_plan(plan, [*map(values.__getitem__, positions)], None)

    def run(
        self,
        inputs: Mapping[str, Array],
        times: list[LayerTime] | None = None,
        plans: list[Plan] | None = None,
    ) -> list[Array]:
        """The inputs are in the model's order, and of their declared types."""
        pause, backend, arrays, stages = self._start, settings.backend, dict(inputs), []
        while True:
            signatures = []
            for name in pause.carried:
                x = arrays[name]
                signatures.append(
                    (x.shape, x.dtype, x.tobytes() if name in pause.awaited else None)
                )
            stages.append(stage := self._stage(pause, backend, *signatures))
            if plans is not None:
                plans.append(stage.plan)
            results = self._run_plan(stage.plan, [arrays[name] for name in stage.inputs], times)
            if stage.pause is None:
                self._latest = _shortcut(inputs, backend, stages)
                return results
            pause = stage.pause
            arrays.update(zip(stage.outputs, results, strict=True))
            if pause.interruption is not None:
                arrays.update(self._interrupt(pause, pause.interruption, arrays))

    def _run_plan(
        self, plan: Plan, arrays: list[Array], times: list[LayerTime] | None
    ) -> list[Array]:
        try:
            return plan.run(arrays, self._workspaces, self._threads, None, times)
        except (IndexError, TypeError) as error:  # NumPy met a bad index, or types it lacks
            raise ValueError(f"the model cannot run on this input: {error}") from error

    def _interrupt(
        self, pause: _Pause, instruction: Instruction, arrays: Mapping[str, Array]
    ) -> dict[str, Array]:
        found = {name: graph.constant(arrays[name]) for name in arrays.keys() & instruction.inputs}
        tensors = Translation(self._source, {**found, **pause.constants})
        tensors.follow(instruction)
        with blaming(instruction):
            return {name: tensors[name].value for name in instruction.outputs if name}
