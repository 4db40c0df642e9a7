"""Recurrent layers, unrolled: one product projects every step's input, then a cell runs on each.

Weights are (gates x hidden, inputs), as every format stores them. A state is a tuple of
(batch, size) tensors, the first of which is the step's output.
"""

from typing import NamedTuple, Protocol

import numpy as np

from armops import graph
from armops.formats.common.elementwise import predicate, where
from armops.formats.common.layout import split, stack, unstack
from armops.formats.common.limits import MAX_RECURRENT_STEPS
from armops.graph import Activation, Tensor
from armops.graph.activations import IDENTITY

State = tuple[Tensor, ...]

SIGMOID = Activation("sigmoid")
TANH = Activation("tanh")


class Cell(Protocol):
    def __call__(self, projected: Tensor, state: State) -> State: ...


def dense(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return graph.matmul(x, graph.transpose(weight, (1, 0)), bias)


def _squash(x: Tensor, clip: Activation, activation: Activation) -> Tensor:
    return graph.activate(graph.activate(x, clip), activation)


class SimpleCell(NamedTuple):
    """State: (hidden,)."""

    recurrence: Tensor
    activation: Activation = TANH
    clip: Activation = IDENTITY  # applied before the activation

    def __call__(self, projected: Tensor, state: State) -> State:
        total = graph.add(dense(state[0], self.recurrence), projected)
        return (_squash(total, self.clip, self.activation),)


class GruCell(NamedTuple):
    """State: (hidden,). Gates are in the order update, reset, candidate."""

    recurrence: Tensor
    recurrence_bias: Tensor
    reset_after_product: bool
    gate: Activation = SIGMOID
    candidate: Activation = TANH
    clip: Activation = IDENTITY  # applied before `gate` and `candidate`

    def __call__(self, projected: Tensor, state: State) -> State:
        (hidden,) = state
        sizes = [2 * hidden.shape[1], hidden.shape[1]]
        gates_input, candidate_input = split(projected, sizes, 1)
        weights, biases = split(self.recurrence, sizes, 0), split(self.recurrence_bias, sizes, 0)
        gates = graph.add(dense(hidden, weights[0], biases[0]), gates_input)
        update, reset = split(_squash(gates, self.clip, self.gate), 2, 1)
        if self.reset_after_product:
            recalled = graph.multiply(dense(hidden, weights[1], biases[1]), reset)
        else:
            recalled = dense(graph.multiply(hidden, reset), weights[1], biases[1])
        candidate = _squash(graph.add(recalled, candidate_input), self.clip, self.candidate)
        return (graph.add(candidate, graph.multiply(update, graph.subtract(hidden, candidate))),)


class LstmCell(NamedTuple):
    """State: (hidden, cell). Gates are in the order input, output, forget, candidate."""

    recurrence: Tensor
    gate: Activation = SIGMOID
    candidate: Activation = TANH
    output: Activation = TANH
    peepholes: Tensor | None = None  # (3 x hidden,), in the gates' order
    clip: Activation = IDENTITY  # applied before `gate` and `candidate`
    cell_clip: Activation = IDENTITY  # applied to the new cell state
    forget_what_is_input: bool = False  # the forget gate is 1 - the input gate

    def __call__(self, projected: Tensor, state: State) -> State:
        hidden, cell = state
        total = graph.add(dense(hidden, self.recurrence), projected)
        gates, candidate = split(total, [3 * cell.shape[1], cell.shape[1]], 1)
        if self.peepholes is None:
            admit, emit, forget = split(_squash(gates, self.clip, self.gate), 3, 1)
        else:
            admit, forget = self._peeping(gates, 0, cell), self._peeping(gates, 2, cell)
        if self.forget_what_is_input:
            forget = graph.subtract(1, admit)
        admitted = graph.multiply(admit, _squash(candidate, self.clip, self.candidate))
        cell = graph.activate(graph.add(graph.multiply(forget, cell), admitted), self.cell_clip)
        if self.peepholes is not None:
            emit = self._peeping(gates, 1, cell)
        return graph.multiply(emit, graph.activate(cell, self.output)), cell

    def _peeping(self, gates: Tensor, index: int, cell: Tensor) -> Tensor:
        assert self.peepholes is not None
        seen = graph.multiply(cell, split(self.peepholes, 3, 0)[index])
        return _squash(graph.add(split(gates, 3, 1)[index], seen), self.clip, self.gate)


def unroll(
    cell: Cell,
    projected: Tensor,
    state: State,
    reverse: bool = False,
    lengths: Tensor | None = None,
) -> tuple[Tensor, State]:
    """Every step's output as (steps, batch, hidden), and the last state.

    `projected` is `dense` of the (steps, batch, inputs) sequence. Past its entry in `lengths`, an
    item of the batch keeps its state and outputs zeros.
    """
    steps, batch, _ = projected.shape
    if not 1 <= steps <= MAX_RECURRENT_STEPS:
        raise ValueError(f"a sequence must have 1 to {MAX_RECURRENT_STEPS} steps, got {steps}")
    if lengths is not None and lengths.is_constant and (lengths.value == steps).all():
        lengths = None
    order = -1 if reverse else 1
    outputs = []
    for step, x in list(enumerate(unstack(projected, 0)))[::order]:
        after = cell(x, state)
        if lengths is None:
            state, output = after, after[0]
        else:
            column = graph.reshape(lengths, (batch, 1))
            running = predicate("Less", np.less, graph.constant(step), column)
            state = tuple(where(running, new, old) for new, old in zip(after, state, strict=True))
            output = where(running, after[0], graph.constant(0, after[0].dtype))
        outputs.append(output)
    return stack(outputs[::order], 0), state
