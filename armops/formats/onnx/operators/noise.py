"""Random tensors, which speech synthesizers use. The format leaves their values open."""

from functools import partial
from typing import Any, Literal

import numpy as np

from armops import graph
from armops.formats.onnx.dtypes import DTYPES, computed_as
from armops.formats.onnx.signatures import Ints, Table
from armops.graph import Array, Tensor
from armops.graph.tensor import FLOAT

operator = Table()

FloatCode = Literal[1, 10, 11]

_shared_generator = np.random.default_rng()


def set_seed(seed: int) -> None:
    """Restart the one sequence that all nodes with no seed of their own draw from."""
    _shared_generator.bit_generator.state = np.random.default_rng(seed % 2**64).bit_generator.state


def _draw(
    distribution: str, parameters: tuple[float, float], shape: Ints, seed: float | None
) -> Array:
    generator = _shared_generator
    if seed is not None:
        generator = np.random.default_rng(int(np.float32(seed).view(np.uint32)))
    return np.asarray(getattr(generator, distribution)(*parameters, shape))


def _noise(
    distribution: str,
    parameters: tuple[float, float],
    like: Tensor,
    dtype: FloatCode | None,
    seed: float | None,
) -> Tensor:
    result = like.dtype if dtype is None else computed_as(DTYPES[dtype])
    if result.kind != "f":
        raise TypeError(f"random values must be floats, got {result}")
    _draw(distribution, parameters, (), 0.0)  # so that bad parameters are refused before a run
    draw = partial(_draw, distribution, parameters, like.shape, seed)
    noise = graph.host("Random", draw, [], like.shape, result)
    noise.is_constant = seed is not None  # having no inputs does not make it the same on each run
    return noise


@operator("RandomNormalLike")
def normal_like(
    like: Tensor,
    *,
    mean: float = 0.0,
    scale: float = 1.0,
    dtype: FloatCode | None = None,
    seed: float | None = None,
) -> Tensor:
    return _noise("normal", (mean, scale), like, dtype, seed)


@operator("RandomUniformLike")
def uniform_like(
    like: Tensor,
    *,
    low: float = 0.0,
    high: float = 1.0,
    dtype: FloatCode | None = None,
    seed: float | None = None,
) -> Tensor:
    return _noise("uniform", (low, high), like, dtype, seed)


@operator("RandomNormal", attributes_of=[normal_like])
def normal(*, shape: Ints, **attributes: Any) -> Tensor:
    return normal_like(graph.placeholder(shape, FLOAT), **attributes)


@operator("RandomUniform", attributes_of=[uniform_like])
def uniform(*, shape: Ints, **attributes: Any) -> Tensor:
    return uniform_like(graph.placeholder(shape, FLOAT), **attributes)
