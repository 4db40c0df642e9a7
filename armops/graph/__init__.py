"""The one graph that operators, traced functions and model files are all translated into.

Every function here checks its arguments and returns a `Tensor` of known shape and type. Nothing is
computed until a constant's `.value` is read or the graph is planned.
"""

from armops.graph.activations import Activation, clamp
from armops.graph.maths import (
    activate,
    add,
    arg_max,
    binary,
    divide,
    multiply,
    reduce,
    softmax,
    subtract,
)
from armops.graph.moves import (
    broadcast,
    concat,
    move_axis,
    outputs_first,
    pad,
    panels,
    reshape,
    sliced,
    transpose,
)
from armops.graph.products import ZeroPoints, conv, matmul
from armops.graph.quantized import dequantize, quantize
from armops.graph.resampling import resample, sample_positions
from armops.graph.tensor import Array, NotConstant, Tensor, constant, host, placeholder
from armops.graph.windows import average_pool, max_pool, patches

__all__ = [
    "Activation",
    "Array",
    "NotConstant",
    "Tensor",
    "ZeroPoints",
    "activate",
    "add",
    "arg_max",
    "average_pool",
    "binary",
    "broadcast",
    "clamp",
    "concat",
    "constant",
    "conv",
    "dequantize",
    "divide",
    "host",
    "matmul",
    "max_pool",
    "move_axis",
    "multiply",
    "outputs_first",
    "pad",
    "panels",
    "patches",
    "placeholder",
    "quantize",
    "reduce",
    "resample",
    "reshape",
    "sample_positions",
    "sliced",
    "softmax",
    "subtract",
    "transpose",
]
