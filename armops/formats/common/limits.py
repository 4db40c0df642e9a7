"""How large a model may be. Each limit is far above any network that a small board can run."""

from armops.errors import ModelError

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
