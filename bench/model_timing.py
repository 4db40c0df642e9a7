"""Checks and times the jobs on standard input. `models.py` runs this, here or on a board.

    model_timing.py NOTES [--modelled] [--startup]

Times by the clock go to standard output, and on a board pisim prints them. Everything else that is
learnt about a job goes to the file NOTES, as a line of JSON.
"""

import json
import re
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from model_runtimes import RUNTIMES, Array, Feeds, Job, Opened

Work = Callable[[], object]
NAP_SECONDS, MOST_NAPS = 0.015, 30


def note(job: Job, **facts: Any) -> None:
    with open(sys.argv[1], "a") as notes:
        print(json.dumps({"name": job.name, **facts}), file=notes)


def read_arrays(job: Job, name: str) -> list[Array]:
    with np.load(Path(job.arrays, name)) as arrays:
        return list(arrays.values())


def difference(results: list[Array], expected: list[Array]) -> float:
    """The error's length over the expected values' length, with all outputs as one vector."""
    if [x.shape for x in results] != [x.shape for x in expected]:
        raise ValueError(f"outputs have shapes {[x.shape for x in results]}")
    ours, theirs = (np.concatenate(x, None, dtype=np.float64) for x in (results, expected))
    return float(np.linalg.norm(ours - theirs) / (np.linalg.norm(theirs) or 1))


def start(job: Job, measure: Callable[[Work], object]) -> Work | None:
    """Import, load and run once, under `measure`. Gives the call to time, if it is right."""
    names, *arrays = read_arrays(job, "inputs.npz")
    feeds: Feeds = dict(zip(names.tolist(), arrays, strict=True))
    started: list[tuple[Opened, list[Array]]] = []

    def first_result() -> None:
        opened = RUNTIMES[job.runtime].open(job, feeds)
        started.append((opened, opened.run()))

    try:
        measure(first_result)
        ((opened, results),) = started
        error = difference(results, read_arrays(job, "expected.npz"))
        if not error <= job.tolerance:
            raise ValueError(f"outputs differ by {error:.2g}, over {job.tolerance}")
    except Exception as fault:  # each runtime has its own kinds, and the other jobs must go on
        note(job, fault=repr(fault))
        return None
    note(job, error=error, precision=opened.precision)
    return opened.run


def clock_startup(job: Job, work: Work) -> None:
    begin = time.perf_counter()
    work()
    ms = 1000 * (time.perf_counter() - begin)
    # Not getrusage, whose peak starts from the parent's.
    (kib,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    note(job, ms=ms, resident_mb=int(kib) * 1024 / 1e6)


def wait_until_idle() -> None:
    """A runtime's threads may spin for 50 ms after a call, on cores that the next one needs."""
    for _ in range(MOST_NAPS):
        before = time.process_time()
        time.sleep(NAP_SECONDS)
        if time.process_time() - before < NAP_SECONDS / 10:
            return


def clock_runs(jobs: list[Job]) -> None:
    from operator_timing import seconds_each, time_by_clock

    def turn(work: Work, calls: int) -> float:
        """Let the last runtime's threads stop spinning, then warm the caches for this one."""
        wait_until_idle()
        work()
        return seconds_each(work, max(calls, 3))

    works = {job.name: start(job, lambda work: work()) for job in jobs}
    time_by_clock({name: work for name, work in works.items() if work}, turn)


def model_runs(jobs: list[Job], startup: bool) -> None:
    import pisim

    for job in jobs:
        print(f"  {job.name}", file=sys.stderr)
        if startup:
            start(job, partial(pisim.measure, job.name, warm_ups=0))
        elif work := start(job, lambda work: work()):
            pisim.measure(job.name, work)


def main() -> None:
    jobs = [Job(*fields) for fields in json.load(sys.stdin)]
    if "--modelled" in sys.argv:
        model_runs(jobs, "--startup" in sys.argv)
    elif "--startup" in sys.argv:
        (job,) = jobs
        start(job, partial(clock_startup, job))
    else:
        clock_runs(jobs)


if __name__ == "__main__":
    main()
