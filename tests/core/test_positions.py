"""Operations that give or take positions."""

import numpy as np
import pytest
from support.checks import assert_matches
from support.graphs import run_graph

from armops import graph
from armops.formats.common import indexing


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"])
@pytest.mark.parametrize("index_dtype", ["int32", "int64"])
@pytest.mark.parametrize("shape", [(1, 1), (131, 2), (70, 21), (2, 19, 9, 8), (5, 256)])
def test_arg_max_finds_the_first_largest_or_nan(shape, dtype, index_dtype, backend):
    random = np.random.default_rng(shape)
    x = (random.integers(-4, 4, shape) * 32).astype(dtype)  # with many ties
    x[0, -1] = 127
    if dtype == "float32":
        x.flat[random.integers(x.size, size=9)] = [np.nan, -np.inf, np.inf] * 3
    found, kernels = run_graph(lambda y: graph.arg_max(y, 1, index_dtype), x)
    assert_matches(found, x.argmax(1, keepdims=True).astype(index_dtype))
    assert "arg_max" in kernels


@pytest.mark.parametrize("index", [np.int64(2**32), np.int64(-(2**32)), np.uint64(2**64 - 1)])
@pytest.mark.parametrize(
    "take",
    [
        lambda x, indices: indexing.gather(x, indices, 1),
        lambda x, indices: indexing.gather(x, indices, 1, batch_axes=1),
        lambda x, indices: indexing.gather_elements(x, indices, 1),
        indexing.gather_nd,
    ],
)
def test_a_wide_index_does_not_wrap_into_range(take, index):
    with pytest.raises(IndexError):
        run_graph(take, np.ones((1, 4), np.float32), np.full((1, 1), index))
