"""Runs jobs through `model_timing.py`, by the clock or on a board, and keeps modelled figures."""

import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from model_cases import digest
from model_runtimes import RUNTIMES, Job
from operators import CACHE, HERE, PISIM, THREAD_VARIABLES
from pisim.boards import BOARDS

STARTUP_ROUNDS = 5
CACHE_LINE_BYTES = 64

# ms, error and precision, or a fault; dram_mb from a board; resident_mb from a startup elsewhere.
Figure = dict[str, Any]
Figures = dict[str, Figure]  # by the job's name


def installed_versions(board: str | None) -> dict[str, str]:
    """The version of each package there, by its name in lower case."""
    python = [str(PISIM), "python", board] if board else [sys.executable]
    query = (
        "import importlib.metadata as m, json;"
        f"names = {[runtime.package for runtime in RUNTIMES.values()] + ['pnnx']};"
        "print(json.dumps({n: d.version for n in names for d in m.distributions(name=n)}))"
    )
    return dict(json.loads(subprocess.check_output([*python, "-c", query])))


def run_timer(jobs: list[Job], board: str | None, startup: bool) -> Figures:
    python = [str(PISIM), "time", "--json", board] if board else [sys.executable]
    flags = ["--modelled"] * bool(board) + ["--startup"] * startup
    threads = dict.fromkeys(THREAD_VARIABLES, str(jobs[0].threads))
    threads["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's BLAS is no contender, and its threads spin
    with tempfile.NamedTemporaryFile("r") as notes:
        done = subprocess.run(
            [*python, str(HERE / "model_timing.py"), notes.name, *flags],
            input=json.dumps(jobs),
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | threads,
        )
        lines = [*done.stdout.splitlines(), *notes]
    figures: Figures = defaultdict(dict)
    for line in lines:
        if line.startswith('{"name"'):  # peers print too
            record = json.loads(line)
            figures[record.pop("name")] |= record
    for job in jobs:
        figure = figures[job.name]
        if "fault" in figure or not {"ms", "error"} <= figure.keys():
            figures[job.name] = {"fault": figure.get("fault", f"exit status {done.returncode}")}
        elif board:
            figure["dram_mb"] = (
                (figure["dram_reads"] + figure["dram_writes"]) * CACHE_LINE_BYTES / 1e6
            )
    return dict(figures)


def by_clock(groups: list[list[Job]], startup: bool) -> Figures:
    """Each group is one model's jobs, which take turns."""
    figures: Figures = {}
    for jobs in groups:
        print(f"  {jobs[0].name}", file=sys.stderr)
        if not startup:
            figures |= run_timer(jobs, None, False)
            continue
        rounds = [[run_timer([job], None, True) for job in jobs] for _ in range(STARTUP_ROUNDS)]
        for job, tries in zip(jobs, zip(*rounds, strict=True), strict=True):
            ordered = sorted((x[job.name] for x in tries), key=lambda x: x.get("ms", 0))
            figures[job.name] = ordered[len(ordered) // 2 if "ms" in ordered[0] else 0]
    return figures


def by_model(
    jobs: list[Job],
    board: str,
    versions: dict[str, str],
    startup: bool,
    is_stale: Callable[[Job], bool],
) -> Figures:
    """Emulates the stale jobs and those never run. Figures from earlier runs are marked `kept`."""

    def place(job: Job) -> Path:
        version = versions.get(RUNTIMES[job.runtime].package, "")
        converted = "" if job.runtime in ("armops", "onnxruntime", "litert") else job.file
        facts = (job.arrays, converted, job.precision, repr(BOARDS[board].timing))
        kind = "startup" if startup else "run"
        return CACHE / f"models-{board}/{job.runtime}-{version}-{kind}-{digest(*facts)}.json"

    figures: Figures = {}
    batches: dict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        if place(job).exists() and not is_stale(job):
            figures[job.name] = json.loads(place(job).read_text()) | {"kept": True}
        else:  # a runtime's models share a process, unless its import is to be timed
            batches[job.name if startup else job.runtime].append(job)
    for batch in batches.values():
        figures |= run_timer(batch, board, startup)
        for job in batch:
            place(job).parent.mkdir(exist_ok=True)
            place(job).unlink(missing_ok=True)
            if "ms" in figures[job.name]:
                fresh = place(job).with_suffix(f".{os.getpid()}")
                fresh.write_text(json.dumps(figures[job.name]))
                fresh.replace(place(job))
    return figures
