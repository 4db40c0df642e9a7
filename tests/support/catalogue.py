"""A small valid call of every public operator and layer, for rules that they all obey."""

from functools import partial
from typing import NamedTuple

import numpy as np

import armops
from support.sampling import Sampler

_RESCALED = {"out_scale": 0.5, "out_zero_point": 3}
ACTIVATIONS = ("relu", "relu6", "leaky_relu", "sigmoid", "tanh", "silu", "gelu")
ACTIVATIONS += ("hardsigmoid", "hardswish")


class Call(NamedTuple):
    """The first array's first axis is a batch."""

    name: str
    operator: object
    arrays: tuple

    def __call__(self, *arrays, **options):
        return self.operator(*(arrays or self.arrays), **options)

    @property
    def label(self):
        return f"{self.name}-{self.arrays[0].dtype}"


def _through_layer(layer):
    return lambda x, *fixed, out=None, **options: layer(*fixed, **options)(x, out=out)


def _calls(draw, bias, output):
    def call(name, *arrays, **options):
        operator = getattr(armops, name)
        operator = _through_layer(operator) if isinstance(operator, type) else operator
        return Call(name, partial(operator, **options), arrays)

    matrices = draw((2, 5, 6))
    for name in ("interleave4x4", "transpose1xw", "transpose", "row_sums", "column_sums"):
        yield call(name, matrices)
    yield call("flatten", draw((2, 3, 4, 5)))
    yield call("im2col", draw((2, 3, 4, 5)), kernel_size=2, padding=1)
    yield call("matmul", matrices, draw((6, 4)), **output)
    for name in ("linear", "Linear"):
        yield call(name, matrices, draw((4, 6)), bias, **output)
    for rank in (1, 2, 3):
        x, kernel = draw((2, 4, *(5, 4, 3)[:rank])), (2,) * rank
        dense = x, draw((4, 4, *kernel)), bias
        yield call(f"conv{rank}d", *dense, padding="same", **output)
        yield call(f"conv_transpose{rank}d", *dense, stride=2, **output)
        yield call(f"depthwise_conv{rank}d", x, draw((4, *kernel)), bias, padding="same", **output)
        yield call(f"max_pool{rank}d", x, kernel_size=3, stride=1, padding=1)
        yield call(f"avg_pool{rank}d", x, kernel_size=3, stride=1, padding=1)
        yield call(f"global_avg_pool{rank}d", x)
        yield call(f"global_max_pool{rank}d", x)
        if rank == 2:
            yield call("Conv", *dense, padding="same", **output)
            yield call("ConvTranspose", *dense, stride=2, **output)
            yield call("resize", x, scale_factor=2, mode="bilinear")
    for name in ("add", "subtract", "multiply", "divide"):
        yield call(name, matrices, draw((5, 6)), **output)
    for name in (*ACTIVATIONS, "softmax"):
        yield call(name, matrices, **output)
    yield call("clamp", matrices, min=-0.5, max=0.5)
    yield call("prelu", matrices, draw((5,)))
    yield call("pad", matrices, pad=(1, 2, 1, 0))
    yield call("dequantize", matrices) if output else call("quantize", matrices, scale=0.01)
    yield Call("concatenate", lambda x, **out: armops.concatenate([x, x], 1, **out), (matrices,))


_sample = Sampler()
FLOAT_CALLS = list(_calls(_sample.floats, _sample.floats(4), {}))
BYTE_CALLS = list(_calls(_sample.quantized, np.int32([900, -70, 0, 5000]), _RESCALED))
CALLS = FLOAT_CALLS + BYTE_CALLS
