"""Normalizations by statistics of the input itself."""

from collections.abc import Sequence

import numpy as np

from armops import graph
from armops.formats.common.elementwise import function_of, in_numpy, reciprocal_sqrt, square
from armops.graph import Tensor


def log_softmax(x: Tensor, axis: int) -> Tensor:
    """Not the logarithm of `softmax`, which is -inf wherever that underflows."""
    if not x.size:
        return x
    shifted = graph.subtract(x, graph.reduce("max", x, [axis]))
    terms = function_of("exp", shifted)
    # The largest term is 1, and would swallow the small ones if it were summed with them.
    ones = function_of("floor", terms)
    small, whole = (
        graph.reduce("sum", part, [axis]) for part in (graph.subtract(terms, ones), ones)
    )
    excess = graph.add(small, graph.subtract(whole, 1))
    return graph.subtract(shifted, in_numpy("Log1p", np.log1p, excess))


def l2_normalize(x: Tensor, axes: Sequence[int], least_norm: float) -> Tensor:
    """x / max(its Euclidean norm, `least_norm`)."""
    norm = function_of("sqrt", graph.reduce("sum", square(x), axes))
    return graph.divide(x, graph.activate(norm, graph.clamp(least_norm)))


def inverse_rms(x: Tensor, axes: Sequence[int], epsilon: float) -> Tensor:
    """1 / sqrt(mean(x^2) + epsilon)."""
    return reciprocal_sqrt(graph.add(graph.reduce("mean", square(x), axes), epsilon))


def standardize(x: Tensor, axes: Sequence[int], epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
    """(x - mean) / sqrt(variance + epsilon), with that mean and the inverse of that root."""
    mean = graph.reduce("mean", x, axes)
    centred = graph.subtract(x, mean)
    inverse_deviation = inverse_rms(centred, axes, epsilon)
    return graph.multiply(centred, inverse_deviation), mean, inverse_deviation


def scale_and_shift(x: Tensor, scale: Tensor, shift: Tensor | None) -> Tensor:
    scaled = graph.multiply(x, scale)
    return scaled if shift is None else graph.add(scaled, shift)
