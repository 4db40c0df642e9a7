"""How large a model may be. Each limit is far above any network that a small board can run."""

import sys
from collections.abc import Iterable
from math import prod

from armops.errors import ModelError
from armops.graph.source import TensorInfo
from armops.graph.tensor import MAX_RANK
from armops.graph.translation import MAX_TENSOR_BYTES

MAX_FILE_BYTES = 2**31 - 1  # neither protobuf nor FlatBuffers can address more
MAX_OPERATORS = 200_000
MAX_TENSORS = 1_000_000
MAX_NESTING = 24  # graphs inside operators inside graphs
MAX_PARTS = 1 << 16  # results of one split
MAX_RECURRENT_STEPS = 1 << 14  # a plan holds every step


def enforce(what: str, count: int, limit: int) -> None:
    """`what` is a plural, such as "operators"."""
    if count > limit:
        raise ModelError(f"the model has {count} {what}, and the limit is {limit}")


def enforce_on_inputs(inputs: Iterable[TensorInfo]) -> None:
    """A size of 0 counts as 1, as NumPy counts it when it checks a shape."""
    for info in inputs:
        sizes = [size if isinstance(size, int) and size else 1 for size in info.shape or ()]
        enforce("axes in one input", len(sizes), MAX_RANK)
        size = prod(sizes) * info.dtype.itemsize
        enforce("bytes in one input", size, min(MAX_TENSOR_BYTES, sys.maxsize))
