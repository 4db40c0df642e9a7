"""How armops' time and working memory grow with its input, and what it gains from threads.

    python bench/scaling.py models/

By the clock, for each model that takes one picture. A blank is a size that the model does not take.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from model_cases import model_files, prepare_case
from model_runtimes import Array
from operator_timing import seconds_each

import armops
from armops import formats

ROUNDS = 9
ROUND_SECONDS = 0.03
IDLE_SECONDS = 0.3
HEADINGS = ("Batch: time", "memory", "Pixels: time", "memory", "2 threads", "Idle CPU")


def ten_times(x: Array) -> tuple[Array, Array]:
    """The batch, then the pixels."""
    is_last = x.shape[-1] <= 4
    return np.tile(x, (10, 1, 1, 1)), np.tile(x, (1, 2, 5, 1) if is_last else (1, 1, 2, 5))


def slowdown(work: Callable[[], object], base: Callable[[], object]) -> float:
    """The median over interleaved rounds, each of which first warms the caches."""

    def turn(call: Callable[[], object]) -> float:
        return seconds_each(call, int(ROUND_SECONDS / seconds_each(call, 1)) + 1)

    return statistics.median(turn(work) / turn(base) for _ in range(ROUNDS))


def idle_share() -> float:
    time.sleep(0.01)
    before = time.process_time()
    time.sleep(IDLE_SECONDS)
    return (time.process_time() - before) / IDLE_SECONDS


def cells(path: Path, name: str, x: Array) -> list[str]:
    source = formats.read(path)._replace(resizable=True)
    model, threaded = armops.Model(source, threads=1), armops.Model(source, threads=2)
    base, found = model.summary({name: x}), []
    for large in ten_times(x):
        try:
            summary = model.summary({name: large})
        except ValueError:
            summary = base
        if summary.multiply_adds == base.multiply_adds:  # refused, or cut to the file's own size
            found += ["", ""]
            continue
        found.append(f"{slowdown(partial(model, large), partial(model, x)):.1f}x")
        found.append(f"{summary.working_bytes / base.working_bytes:.1f}x")
    found.append(f"{slowdown(partial(model, x), partial(threaded, x)):.2f}x")
    threaded(x)
    return [*found, f"{idle_share():.2%}"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("paths", nargs="+", type=Path, help="files or folders")
    paths = parser.parse_args().paths
    print("| Model | M multiply-adds |", " | ".join(HEADINGS), "|")
    print("|---" + "|--:" * (1 + len(HEADINGS)) + "|")
    for path in model_files(paths):
        case = prepare_case(path.resolve(), {})
        with np.load(case.arrays / "inputs.npz") as saved:
            names, *arrays = saved.values()
        if [x.ndim for x in arrays] == [4]:
            row = [path.name, f"{case.multiply_adds / 1e6:.0f}", *cells(path, names[0], arrays[0])]
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
