"""A model before its input shapes are known: a list of instructions that each extend the graph."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from armops.graph.tensor import Array, Tensor
from armops.quantization import Quantization

Translator = Callable[..., Tensor | Sequence[Tensor]]


def passed_on(*tensors: Tensor) -> Sequence[Tensor]:
    """The translator of an instruction that only gives tensors other names."""
    return tensors


class TensorInfo(NamedTuple):
    """One of a model's inputs or outputs. A size that can vary is its name, or None."""

    name: str
    shape: tuple[int | str | None, ...] | None  # None if even the rank is unknown
    dtype: np.dtype[Any]
    quantization: Quantization | None = None


class Instruction(NamedTuple):
    """`translate` takes a tensor for each input (None for the name "") and gives the outputs.

    It may read any tensor's `.value`. Where only a run can give that, the model is run up to this
    instruction, and the rest is planned for the value found. Set `on_values` where the outputs'
    shapes depend on data that differs from run to run: the inputs then always arrive as constants,
    and the outputs must be constants too.

    Models pickle, so `translate` is a module's function or a `functools.partial` of one.
    """

    operator: str
    label: str
    translate: Translator
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    on_values: bool = False


class Jump(NamedTuple):
    """Go forward to instruction `target`, unless the one-item tensor named `unless` is true."""

    target: int
    unless: str = ""


class Source(NamedTuple):
    inputs: Sequence[TensorInfo]
    outputs: Sequence[TensorInfo]
    constants: Mapping[str, Array]
    instructions: Sequence[Instruction | Jump]
    metadata: Mapping[str, Any]
    resizable: bool = False  # whether inputs may have other sizes than those declared
