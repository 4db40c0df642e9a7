"""The fused LSTM. Its state arrives as two inputs, and leaves as two extra outputs."""

from functools import partial

from armops import graph
from armops.formats.common.layout import squeeze, unsqueeze
from armops.formats.common.recurrent import TANH, LstmCell, State, dense, unroll
from armops.formats.tflite.node import Node, Reads, operator
from armops.formats.tflite.products import real_weights
from armops.graph import Activation, Tensor, clamp
from armops.graph.activations import IDENTITY

# x; input weights; recurrent weights; peepholes; biases; projection; state. Layer normalization
# would follow.
_INPUTS = "x" ".xxx" ".xxx" "(---|.xx)" ".xxx" "(--|x.)" "xx" "-*"  # fmt: skip


def _gates(admit: Tensor | None, *others: Tensor | None) -> Tensor:
    """TFLite's (input, forget, candidate, output) as one tensor in the cell's order.

    A missing input gate is one minus the forget gate, and 1 - sigmoid(z) is sigmoid(-z).
    """
    forget, *candidate, emit = [gate for gate in others if gate]
    return graph.concat([admit or graph.multiply(forget, -1), emit, forget, *candidate], 0)


def _clip(limit: float) -> Activation:
    return clamp(-limit, limit) if limit > 0 else IDENTITY


def _projecting(
    cell: LstmCell, weight: Tensor, bias: Tensor | None, clip: Activation, x: Tensor, state: State
) -> State:
    hidden, memory = cell(x, state)
    return graph.activate(dense(hidden, weight, bias), clip), memory


@operator("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", reads=Reads.STORED, inputs=_INPUTS)
def lstm(
    node: Node,
    x: Tensor,
    *rest: Tensor | None,
    fused_activation_function: Activation = TANH,
    cell_clip: float = 0.0,
    proj_clip: float = 0.0,
    time_major: bool = False,
) -> list[Tensor]:
    given = [x, *(w and real_weights(node, i, w, True) for i, w in enumerate(rest, 1))]
    projection, projection_bias, hidden, memory = given[16:20]
    assert hidden is not None
    assert memory is not None
    cell = LstmCell(
        recurrence=_gates(*given[5:9]),
        candidate=fused_activation_function,
        output=fused_activation_function,
        peepholes=given[10] and _gates(*given[9:12]),
        cell_clip=_clip(cell_clip),
    )
    step = projection and partial(_projecting, cell, projection, projection_bias, _clip(proj_clip))

    is_sequence = node.name != "LSTM"
    axes = (0, 1, 2) if time_major or not is_sequence else (1, 0, 2)
    sequence = graph.transpose(x if is_sequence else unsqueeze(x, [0]), axes)
    projected = dense(sequence, _gates(*given[1:5]), _gates(*given[12:16]))
    state = tuple(graph.reshape(part, (sequence.shape[1], -1)) for part in (hidden, memory))
    outputs, last = unroll(step or cell, projected, state)
    y = graph.transpose(outputs, axes) if is_sequence else squeeze(outputs, [0])
    return [y, graph.reshape(last[0], hidden.shape), graph.reshape(last[1], memory.shape)]
