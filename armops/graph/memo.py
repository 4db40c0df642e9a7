"""Remembers what was derived from weights, so that every plan of a model shares one copy."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np

_Result = TypeVar("_Result")

# Small arrays are rebuilt by each planning, so only their contents can identify them.
_COMPARED_BY_CONTENT_BYTES = 1 << 14


class _Entry:
    def __init__(self, arguments: tuple[Any, ...], result: Any) -> None:
        self.arguments = arguments  # while these live, no other array can take their addresses
        self.result = result


_recording: ContextVar[tuple["Memo", list[object]] | None] = ContextVar("memo", default=None)


class Memo:
    """An entry lasts as long as some plan that used it."""

    def __init__(self) -> None:
        self.entries: WeakValueDictionary[object, _Entry] = WeakValueDictionary()

    @contextmanager
    def recording(self) -> Iterator[list[object]]:
        """Serve `derive` within the block. Keep the yielded list to keep what it used."""
        used: list[object] = []
        token = _recording.set((self, used))
        try:
            yield used
        finally:
            _recording.reset(token)


def _identity(value: Any) -> object:
    if isinstance(value, np.ndarray):
        if value.nbytes <= _COMPARED_BY_CONTENT_BYTES:
            return value.dtype, value.shape, value.tobytes()
        return value.dtype, value.shape, value.strides, value.ctypes.data
    if isinstance(value, tuple):
        return type(value), *map(_identity, value)
    return value


def derive(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """`function(*arguments)`, computed once for a model. Arrays must never change."""
    recording = _recording.get()
    if recording is None:
        return function(*arguments)
    memo, used = recording
    key = function, _identity(arguments)
    entry = memo.entries.get(key)
    if entry is None:
        entry = memo.entries[key] = _Entry(arguments, function(*arguments))
    used.append(entry)
    result: _Result = entry.result
    return result
