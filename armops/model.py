"""A loaded or traced network."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from armops import _arguments as check
from armops import formats
from armops._native import settings, thread_count
from armops.graph import Array
from armops.graph.source import Instruction, Source, TensorInfo
from armops.ops.calling import Quantized, as_array, split
from armops.plan import LayerTime, Options, Plan
from armops.stages import Program


class Summary(NamedTuple):
    multiply_adds: int
    weight_bytes: int
    working_bytes: int


def _is_fixed(info: TensorInfo) -> bool:
    return info.shape is not None and all(isinstance(size, int) for size in info.shape)


def _expectation(info: TensorInfo) -> str:
    shape = "any shape" if info.shape is None else f"shape {info.shape}"
    return f"input {info.name!r} must be {info.dtype} of {shape}"


def _converted(info: TensorInfo, value: Any) -> Array:
    """Floats become the declared float. Integers change type only if no value can change."""
    if isinstance(value, Quantized) and split(value)[1] != info.quantization:
        raise ValueError(f"input {info.name!r} has {info.quantization}, got {split(value)[1]}")
    array = value.values if isinstance(value, Quantized) else as_array(value)
    kinds, is_plain = array.dtype.kind + info.dtype.kind, not hasattr(value, "dtype")
    if kinds == "ff" or array.dtype.newbyteorder("=") == info.dtype:
        return array.astype(info.dtype, copy=False)
    widens = kinds == "ii" and np.can_cast(array.dtype, info.dtype)
    if widens or (is_plain and kinds in ("ii", "iu", "if")):
        converted = array.astype(info.dtype)
        if (converted == array).all():
            return converted
    raise TypeError(f"{_expectation(info)}, got {array.dtype} of shape {array.shape}")


class Model:
    """Safe to call from several threads. It pickles, for other processes of this version."""

    def __init__(
        self, source: Source, threads: int | None = None, precision: str = "float32"
    ) -> None:
        check.choice("precision", precision, ("float32", "float16"))
        self.source = source
        self.inputs: tuple[TensorInfo, ...] = tuple(source.inputs)
        self.outputs: tuple[TensorInfo, ...] = tuple(source.outputs)
        self.metadata: Mapping[str, Any] = source.metadata
        threads = None if threads is None else thread_count("threads", threads)
        self._options = Options(threads, precision, may_use_winograd=True)
        self._input_names = dict.fromkeys(info.name for info in self.inputs).keys()
        self._output_names = [info.name for info in self.outputs]
        is_fixed = all(map(_is_fixed, self.inputs))
        may_branch = any(
            not isinstance(step, Instruction) or step.on_values for step in source.instructions
        )
        self._program = Program(
            source, replans=source.resizable or may_branch or not is_fixed, options=self._options
        )
        if is_fixed:  # so that the weights are packed, and faults found, before the first run
            signatures: list[Any] = [(info.shape, info.dtype, None) for info in self.inputs]
            self._program.plan(signatures, settings.backend)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.source, self._options.threads, self._options.precision)

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{info.name!r}: {info.dtype} {info.shape}" for info in infos)
            for infos in (self.inputs, self.outputs)
        )
        return f"<armops.Model {{{inputs}}} -> {{{outputs}}}>"

    @property
    def threads(self) -> int:
        return self._options.threads or settings.threads

    @property
    def precision(self) -> str:
        """The arithmetic of float layers: "float16" only if asked for and this CPU has it."""
        return self._options.precision if settings.backend.float16_table else "float32"

    def run(self, feeds: Mapping[str, ArrayLike | Quantized]) -> dict[str, Array]:
        """The outputs by name, in the model's order."""
        is_named = type(feeds) is dict and feeds.keys() == self._input_names
        results = is_named and self._program.repeat([*map(feeds.__getitem__, self._input_names)])
        results = results or self._program.run(self._named(feeds))
        return dict(zip(self._output_names, results, strict=True))

    def __call__(self, *inputs: ArrayLike | Quantized) -> Any:
        """The one output, or a tuple of them, for inputs in the model's order."""
        results = self._program.repeat(inputs) or self._program.run(self._in_order(inputs))
        return results[0] if len(results) == 1 else tuple(results)

    def profile(self, feeds: Mapping[str, ArrayLike | Quantized]) -> list[LayerTime]:
        """Run once, timing each step."""
        times: list[LayerTime] = []
        self._program.run(self._named(feeds), times)
        return times

    def summary(self, feeds: Mapping[str, ArrayLike | Quantized]) -> Summary:
        """Run once, and count the work and memory that it took."""
        plans: list[Plan] = []
        self._program.run(self._named(feeds), None, plans)
        steps = [step for plan in plans for step in plan.steps]
        constants = [view.buffer.array for step in steps for view in step.operands if view]
        return Summary(
            sum(step.multiply_adds for step in steps),
            sum({x.ctypes.data: x.nbytes for x in constants if x is not None}.values()),
            max(plan.working_bytes(self.threads) for plan in plans),
        )

    def _named(self, feeds: Mapping[str, Any]) -> dict[str, Array]:
        names = list(self._input_names)
        if not isinstance(feeds, Mapping):
            raise TypeError(f"run takes a dict with the inputs {names}, got {type(feeds).__name__}")
        if feeds.keys() != set(names):
            raise ValueError(f"the model's inputs are {names}, got {list(feeds)}")
        return self._in_order([feeds[name] for name in names])

    def _in_order(self, inputs: Sequence[Any]) -> dict[str, Array]:
        if len(inputs) != len(self.inputs):
            names = list(self._input_names)
            raise TypeError(f"the model takes {len(names)} inputs, {names}, got {len(inputs)}")
        return {
            info.name: self._checked(info, x) for info, x in zip(self.inputs, inputs, strict=True)
        }

    def _checked(self, info: TensorInfo, value: Any) -> Array:
        is_ready = type(value) is np.ndarray and value.dtype == info.dtype
        array: Array = value if is_ready else _converted(info, value)
        if array.shape == info.shape or info.shape is None:
            return array
        if array.ndim == len(info.shape) and (
            self.source.resizable
            or all(
                n == m for n, m in zip(info.shape, array.shape, strict=True) if isinstance(n, int)
            )
        ):
            return array
        raise ValueError(f"{_expectation(info)}, got {array.dtype} of shape {array.shape}")


def load(
    model: str | os.PathLike[str] | bytes, threads: int | None = None, precision: str = "float32"
) -> Model:
    """Open a TFLite or ONNX file, from its path or its bytes."""
    return Model(formats.read(model), threads, precision)
