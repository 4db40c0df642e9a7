"""Checks for plain arguments. Each message names the argument, its value and what is allowed."""

import numbers
import operator
from collections.abc import Collection, Sequence
from typing import Any, TypeVar

import numpy as np

_Choice = TypeVar("_Choice")


def is_sequence(value: object) -> bool:
    if type(value) in (tuple, list):
        return True
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str | bytes | memoryview)


def integer(name: str, value: Any, minimum: int | None = None) -> int:
    if type(value) is not int and (
        isinstance(value, bool | np.bool_) or is_sequence(value) or not hasattr(value, "__index__")
    ):
        raise TypeError(f"{name} must be an int, got {value!r}")
    number = operator.index(value)
    if minimum is not None and number < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {number}")
    return number


def integers(name: str, value: Any, minimum: int | None = None) -> tuple[int, ...]:
    """An int or a sequence of them, as a tuple."""
    items = value if is_sequence(value) else (value,)
    return tuple([integer(name, item, minimum) for item in items])


def per_axis(name: str, value: Any, rank: int, minimum: int) -> tuple[int, ...]:
    """One int for each of `rank` axes; a single one serves them all."""
    values = integers(name, value, minimum)
    if len(values) not in (1, rank):
        raise ValueError(f"{name} must be an int or a sequence of {rank}, got {value!r}")
    return values * (rank // len(values))


def real(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} must be within the range of a float") from None


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def choice(name: str, value: _Choice, allowed: Collection[_Choice]) -> _Choice:
    if not isinstance(value, str | None) or value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, got {value!r}")
    return value


def axis(name: str, value: Any, rank: int) -> int:
    """An axis that may count from the end, as its place from the start."""
    number = integer(name, value)
    if not -rank <= number < rank:
        raise ValueError(
            f"{name} must be from {-rank} to {rank - 1} for an array of {rank} axes, got {number}"
        )
    return number % rank
