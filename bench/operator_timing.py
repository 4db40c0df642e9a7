"""Checks and times the cases named on standard input. `operators.py` runs this, here or on a board.

The input is JSON: for each size, the cases' names and whether their rivals need timing too.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from operator_cases import SIZES, Case, TorchCall, Work, cases

ROUNDS = 15
ROUND_SECONDS = 0.002


def as_arrays(result: Any) -> list[Any]:
    parts = result if isinstance(result, tuple) else (result,)
    return [np.asarray(part.values if hasattr(part, "zero_point") else part) for part in parts]


def check(name: str, ours: Any, theirs: Any, move_channels: bool = False) -> None:
    for mine, other in zip(as_arrays(ours), as_arrays(theirs), strict=True):
        other = np.moveaxis(other, 1, -1) if move_channels else other
        if mine.shape != other.shape or mine.dtype != other.dtype:
            sys.exit(f"{name} gave {other.dtype} {other.shape}, not {mine.dtype} {mine.shape}")
        if np.array_equal(mine, other):
            continue
        allowed = 2e-4 * np.abs(other).max() if mine.dtype.kind == "f" else mine.itemsize == 1
        if not (error := np.abs(mine.astype(np.float32) - other).max()) <= allowed:
            sys.exit(f"{name} differs from armops by {error}")


def prepare_torch(call: TorchCall) -> Work:
    import torch

    def shared(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(shared, value))
        return torch.from_numpy(value) if isinstance(value, np.ndarray) else value

    x, *others = map(shared, call.arguments)
    function = getattr(torch.nn.functional, call.name, None) or getattr(torch, call.name)
    return partial(function, x.movedim(-1, 1) if call.channels_last else x, *others, **call.options)


def contenders(label: str, case: Case, with_rivals: bool, with_torch: bool) -> dict[str, Work]:
    """The calls to time, once their results agree."""
    ours = case.prepare()
    result = ours()
    spellings = case.numpy if with_rivals else case.numpy[:1]
    rivals = {f"{label}/numpy {index}": work for index, work in enumerate(spellings)}
    for name, work in rivals.items():
        check(name, result, work())
    if with_torch and case.torch:
        work = rivals[f"{label}/torch"] = prepare_torch(case.torch)
        check(f"{label}/torch", result, work(), case.torch.channels_last)
    if "copy" in case.targets:
        rivals[f"{label}/copy"] = result.copy
    return {f"{label}/armops": ours} | (rivals if with_rivals else {})


def seconds_each(work: Work, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return (time.perf_counter() - start) / calls


def time_by_clock(
    works: dict[str, Work], turn: Callable[[Work, int], float] = seconds_each
) -> None:
    """Rounds are interleaved, so that a busy spell slows every contender alike."""
    calls = {name: int(ROUND_SECONDS / seconds_each(work, 2)) + 1 for name, work in works.items()}
    rounds = [{name: turn(works[name], calls[name]) for name in works} for _ in range(ROUNDS)]
    for name in works:
        median = statistics.median(times[name] for times in rounds)
        print(json.dumps({"name": name, "ms": 1000 * median}))


def time_by_model(works: dict[str, Work]) -> None:
    import pisim

    for name, work in works.items():
        pisim.measure(name, work)


def main() -> None:
    modelled = "--modelled" in sys.argv
    with_torch = not modelled and find_spec("torch") is not None
    for size, wanted in json.load(sys.stdin).items():
        for case in cases(SIZES[size]):
            if case.name in wanted:
                works = contenders(f"{size}/{case.name}", case, wanted[case.name], with_torch)
                (time_by_model if modelled else time_by_clock)(works)


if __name__ == "__main__":
    main()
