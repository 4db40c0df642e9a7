"""A `cached_property` that takes no lock.

Before Python 3.12 the standard one locks a whole class. If the process forks while another thread
holds that lock, the child waits for ever when it next reads such a property.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

_Value = TypeVar("_Value")


class cached_property(Generic[_Value]):
    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type | None = None) -> _Value:
        if instance is None:  # as `help` and `inspect` ask
            return cast(_Value, self)
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
