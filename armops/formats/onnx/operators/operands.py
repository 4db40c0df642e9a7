"""Inputs whose contents decide the graph's form, such as shapes and axes, as Python numbers."""

from typing import Any

from armops.formats.common.limits import MAX_PARTS
from armops.graph import Tensor


def numbers(name: str, x: Tensor | None) -> tuple[Any, ...]:
    """An input that was left out holds none."""
    if x is None or not x.size:
        return ()
    if x.size > MAX_PARTS:
        raise ValueError(f"{name} may hold up to {MAX_PARTS} numbers, got shape {x.shape}")
    return tuple(x.value.ravel().tolist())


def integers(name: str, x: Tensor | None) -> tuple[int, ...]:
    if x is not None and x.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, got {x.dtype}")
    return numbers(name, x)


def number(name: str, x: Tensor) -> Any:
    if x.size != 1:
        raise ValueError(f"{name} must be one number, got shape {x.shape}")
    return x.value.item()


def integer(name: str, x: Tensor) -> int:
    number(name, x)
    return integers(name, x)[0]


def require_rank(name: str, x: Tensor, least: int, most: int | None = None) -> None:
    if not least <= x.ndim <= (x.ndim if most is None else most):
        count = (
            f"{least} or more" if most is None else least if least == most else f"{least} to {most}"
        )
        raise ValueError(f"{name} must have {count} axes, got shape {x.shape}")
