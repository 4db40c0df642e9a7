"""RNN, GRU and LSTM."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from armops import graph
from armops.formats.common.layout import split, stack, unstack
from armops.formats.common.recurrent import Cell, GruCell, LstmCell, SimpleCell, dense, unroll
from armops.formats.onnx.operators.operands import require_rank
from armops.formats.onnx.operators.quantized import dequantize
from armops.formats.onnx.signatures import Floats, Table
from armops.graph import Activation, Tensor
from armops.graph.tensor import FLOAT

operator = Table()

ActivationName = Literal["Relu", "Tanh", "Sigmoid", "Softplus", "LeakyRelu", "Elu", "HardSigmoid"]

# With the defaults of its parameters, and how many of them a node can set.
_ACTIVATIONS = {
    "Relu": (graph.clamp(0.0), 0),
    "Tanh": (Activation("tanh"), 0),
    "Sigmoid": (Activation("sigmoid"), 0),
    "Softplus": (Activation("softplus"), 0),
    "LeakyRelu": (Activation("leaky_relu", 0.01), 1),
    "Elu": (Activation("elu", 1.0), 1),
    "HardSigmoid": (Activation("hardsigmoid", 0.2, 0.5), 2),
}


class _Direction(NamedTuple):
    """What a cell is made from."""

    number: int
    recurrence: Tensor
    recurrence_bias: Tensor
    activations: list[Activation]
    clip: Activation


class _Kind(NamedTuple):
    gates: int
    default_activations: tuple[ActivationName, ...]
    make_cell: Callable[[_Direction], Cell]
    cell_adds_bias: bool = False  # otherwise the recurrence's bias joins the input's


def _activations(names: Sequence[str], alphas: Floats, betas: Floats) -> list[Activation]:
    """Each function that has parameters takes the next of them."""
    alpha, beta, result = iter(alphas), iter(betas), []
    for name in names:
        activation, count = _ACTIVATIONS[name]
        if count >= 1:
            activation = activation._replace(alpha=next(alpha, activation.alpha))
        if count == 2:
            activation = activation._replace(beta=next(beta, activation.beta))
        result.append(activation)
    return result


def _or_zeros(name: str, x: Tensor | None, shape: tuple[int, ...]) -> Tensor:
    if x is None:
        return graph.broadcast(graph.constant(0, FLOAT), shape)
    if x.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {x.shape}")
    return x


def _layer(
    kind: _Kind,
    x: Tensor,
    weight: Tensor,
    recurrence: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    initial: Sequence[Tensor | None],
    *,
    direction: Literal["forward", "reverse", "bidirectional"] = "forward",
    hidden_size: int | None = None,
    layout: bool = False,
    clip: float | None = None,
    activations: tuple[ActivationName, ...] = (),
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
) -> list[Tensor]:
    """The whole sequence's outputs, then each part of the last state."""

    def swap_if_batch_first(tensor: Tensor) -> Tensor:
        return graph.move_axis(tensor, 0, 1) if layout else tensor

    require_rank("X", x, 3, 3)
    require_rank("R", recurrence, 3, 3)
    x = swap_if_batch_first(x)
    count = 2 if direction == "bidirectional" else 1
    hidden = recurrence.shape[2] if hidden_size is None else hidden_size
    rows, each = kind.gates * hidden, len(kind.default_activations)
    weights = unstack(_or_zeros("W", weight, (count, rows, x.shape[2])), 0)
    recurrences = unstack(_or_zeros("R", recurrence, (count, rows, hidden)), 0)
    biases = unstack(_or_zeros("B", bias, (count, 2 * rows)), 0)
    starts = [
        unstack(
            _or_zeros("a state", part and swap_if_batch_first(part), (count, x.shape[1], hidden)), 0
        )
        for part in initial
    ]
    names = activations or kind.default_activations * count
    if len(names) not in (each * count, each * 2):
        raise ValueError(f"there must be {each} activations for each direction, got {names}")
    functions = _activations(names, activation_alpha, activation_beta)
    limit = graph.clamp() if clip is None else graph.clamp(-clip, clip)

    sequences, states = [], []
    for index in range(count):
        input_bias, recurrence_bias = split(biases[index], 2, 0)
        if not kind.cell_adds_bias:
            input_bias = graph.add(input_bias, recurrence_bias)
        own = functions[index * each : (index + 1) * each]
        cell = kind.make_cell(_Direction(index, recurrences[index], recurrence_bias, own, limit))
        projected, state = dense(x, weights[index], input_bias), tuple(s[index] for s in starts)
        sequence, state = unroll(
            cell, projected, state, index == 1 or direction == "reverse", lengths
        )
        sequences.append(sequence)
        states.append(state)
    outputs = stack(sequences, 1)
    last = [swap_if_batch_first(stack(parts, 0)) for parts in zip(*states, strict=True)]
    return [graph.move_axis(outputs, 2, 0) if layout else outputs, *last]


@operator("RNN", outputs=2, attributes_of=[_layer])
def rnn(
    x: Tensor,
    weight: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    hidden: Tensor | None = None,
    **attributes: Any,
) -> list[Tensor]:
    def make_cell(way: _Direction) -> Cell:
        return SimpleCell(way.recurrence, way.activations[0], way.clip)

    kind = _Kind(1, ("Tanh",), make_cell)
    return _layer(kind, x, weight, recurrence, bias, lengths, [hidden], **attributes)


@operator("GRU", outputs=2, attributes_of=[_layer])
def gru(
    x: Tensor,
    weight: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    hidden: Tensor | None = None,
    *,
    linear_before_reset: bool = False,
    **attributes: Any,
) -> list[Tensor]:
    def make_cell(way: _Direction) -> Cell:
        gate, candidate = way.activations
        return GruCell(
            way.recurrence, way.recurrence_bias, linear_before_reset, gate, candidate, way.clip
        )

    kind = _Kind(3, ("Sigmoid", "Tanh"), make_cell, cell_adds_bias=True)
    return _layer(kind, x, weight, recurrence, bias, lengths, [hidden], **attributes)


@operator("LSTM", outputs=3, attributes_of=[_layer])
def lstm(
    x: Tensor,
    weight: Tensor,
    recurrence: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    hidden: Tensor | None = None,
    cell: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    input_forget: bool = False,
    **attributes: Any,
) -> list[Tensor]:
    def make_cell(way: _Direction) -> Cell:
        gate, candidate, output = way.activations
        own = peepholes and unstack(peepholes, 0)[way.number]
        return LstmCell(
            way.recurrence,
            gate,
            candidate,
            output,
            own,
            way.clip,
            forget_what_is_input=input_forget,
        )

    kind = _Kind(4, ("Sigmoid", "Tanh", "Tanh"), make_cell)
    return _layer(kind, x, weight, recurrence, bias, lengths, [hidden, cell], **attributes)


@operator("com.microsoft.DynamicQuantizeLSTM", outputs=3, attributes_of=[_layer, lstm])
def lstm_with_quantized_weights(
    x: Tensor,
    weight: Tensor,
    recurrence: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    hidden: Tensor | None,
    cell: Tensor | None,
    peepholes: Tensor | None,
    weight_scale: Tensor,
    weight_zero: Tensor,
    recurrence_scale: Tensor,
    recurrence_zero: Tensor,
    **attributes: Any,
) -> list[Tensor]:
    """Computed in float from the dequantized weights, without rounding each step's input."""

    def real(stored: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
        require_rank("weights", stored, 3, 3)
        scale, zero = (graph.reshape(p, (stored.shape[0], 1, -1)) for p in (scale, zero))
        return graph.move_axis(dequantize(stored, scale, zero), 1, 2)

    weight = real(weight, weight_scale, weight_zero)
    recurrence = real(recurrence, recurrence_scale, recurrence_zero)
    return lstm(x, weight, recurrence, bias, lengths, hidden, cell, peepholes, **attributes)
