"""Time armops beside ONNX Runtime, LiteRT, ncnn and MNN on model files.

    python bench/models.py models/ --threads 4          # by the clock, on this machine
    python bench/models.py models/ --startup            # import, load, first result; peak memory
    python bench/models.py models/ --board pi4          # modelled, on an emulated Pi
    python bench/models.py models/ --board pi4 --rerun resnet   # the rest from earlier runs

Ratios are the peer's time over ours, so above 1 is a win. Inputs are seeded; their shapes come from
--shape, a manifest.json beside the file, or the file. Outputs are checked before anything is timed.
A board needs armops and the peers installed; ncnn and MNN also need pnnx and mnn on this machine.
Converted files and modelled figures are kept under ~/.cache/armops-bench.
"""

import argparse
import compileall
import json
import math
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from model_cases import CONVERTERS, TOLERANCES, Case, converted, model_files, prepare_case
from model_measuring import by_clock, by_model, installed_versions
from model_report import Report, Row, chart, tables
from model_runtimes import RUNTIMES, Job
from operators import PEAK_MULTIPLY_ADDS_PER_MS
from pisim.boards import BOARDS

import armops
from armops.shapes import Shape

# Peak multiply-adds over float32's: by paired 16-bit products on a Pi 4, and by SDOT on a Pi 5.
PEAK_FACTORS = {"pi4": {"8-bit": 2}, "pi5": {"8-bit": 4, "float16": 2}}


def named_shape(text: str) -> tuple[str, Shape]:
    name, sizes = text.rsplit("=", 1)
    return name, tuple(int(size) for size in sizes.split("x"))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("paths", nargs="*", type=Path, help="files or folders (default: $ARMOPS_TEST_DATA)")
    add("--only", default="", type=re.compile, metavar="PATTERN", help="models to include")
    add("--skip", default="^$", type=re.compile, metavar="PATTERN", help="models to leave out")
    add("--shape", action="append", default=[], type=named_shape, metavar="NAME=1x3x64x64")
    add("--startup", action="store_true", help="time a fresh process, with NumPy imported")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--board", choices=PEAK_FACTORS, help="model one core of it")
    where.add_argument("--threads", type=int, default=1, help="for every runtime (default: 1)")
    add("--rerun", type=re.compile, metavar="PATTERN", help="on a board: redo only these in armops")
    add("--peers-only", action="store_true", help="on a board: just fill the cache")
    add("--json", action="store_true", help="print the figures as JSON in place of the tables")
    add("--chart", type=Path, metavar="FILE.svg", help="also draw the ratios")
    options = parser.parse_args()
    if not options.paths and not os.environ.get("ARMOPS_TEST_DATA"):
        parser.error("name some model files or folders, or set ARMOPS_TEST_DATA")
    if not options.board and (options.rerun or options.peers_only):
        parser.error("--rerun and --peers-only need a --board")
    if options.threads < 1:
        parser.error(f"--threads must be at least 1, got {options.threads}")
    options.paths = options.paths or [Path(os.environ["ARMOPS_TEST_DATA"])]
    return options


def has_float16(board: str | None) -> bool:
    return "asimdhp" in (BOARDS[board].features if board else Path("/proc/cpuinfo").read_text())


def jobs_for(case: Case, precision: str, threads: int, runtimes: set[str]) -> Iterator[Job]:
    """Only ncnn and MNN have float16 arithmetic to compare with."""
    files = {"armops": case.path}
    if precision == "float32":
        files[case.peer] = case.path
    for runtime, converter in CONVERTERS.items():
        if case.picture and runtime in runtimes:
            try:
                files[runtime] = converted(case, converter)
            except ValueError as fault:
                print(fault, file=sys.stderr)
    for runtime, file in files.items():
        # A peer is timed however coarsely it rounds, unless its conversion is what is on trial.
        is_checked = runtime == "armops" or (runtime in CONVERTERS and precision == "float32")
        tolerance = max(case.tolerance, TOLERANCES[precision]) if is_checked else math.inf
        name = f"{case.arrays.name} {precision} {runtime}"
        if runtime in runtimes:
            yield Job(name, runtime, str(file), precision, threads, str(case.arrays), tolerance)


def usable_runtimes(versions: dict[str, str], host_versions: dict[str, str]) -> set[str]:
    usable = {"armops"}
    for name, runtime in RUNTIMES.items():
        can_convert = name not in CONVERTERS or CONVERTERS[name].package in host_versions
        if runtime.package in versions and can_convert:
            usable.add(name)
        elif name != "armops":
            print(f"Left out, for it or its converter is not installed: {name}", file=sys.stderr)
    return usable


def measure(cases: list[Case], options: argparse.Namespace) -> Report:
    board, startup = options.board, options.startup
    versions = installed_versions(board)
    runtimes = usable_runtimes(versions, installed_versions(None))
    if options.peers_only:
        runtimes.remove("armops")
    contests = [(case, "float32") for case in cases]
    if has_float16(board) and not startup:
        contests += [(case, "float16") for case in cases if case.picture]
    groups = [list(jobs_for(*contest, options.threads, runtimes)) for contest in contests]
    if startup:  # as pip would have done: a checkout must not be compiled while the clock runs
        compileall.compile_dir(armops.__path__[0], quiet=1)

    def is_stale(job: Job) -> bool:
        is_chosen = not options.rerun or options.rerun.search(Path(job.file).name)
        return job.runtime == "armops" and bool(is_chosen)

    if board:
        jobs = [job for group in groups for job in group]
        figures = by_model(jobs, board, versions, startup, is_stale)
    else:
        figures = by_clock(groups, startup)
    rows = []
    for (case, precision), group in zip(contests, groups, strict=True):
        arithmetic = case.arithmetic if precision == "float32" else precision
        floor_ms = None
        if board and not startup:
            peak = PEAK_MULTIPLY_ADDS_PER_MS[board] * PEAK_FACTORS[board].get(arithmetic, 1)
            floor_ms = case.multiply_adds / peak
        found = {job.runtime: figures[job.name] for job in group}
        rows.append(Row(case.path.name, arithmetic, case.multiply_adds, floor_ms, case.peer, found))
    return Report(board, options.threads, startup, versions, rows)


def main() -> None:
    options = parse_options()
    cases = []
    try:
        for path in model_files(options.paths):
            if options.only.search(path.name) and not options.skip.search(path.name):
                cases.append(prepare_case(path.resolve(), dict(options.shape)))
    except (ValueError, OSError, ImportError, armops.ModelError) as fault:
        sys.exit(f"models.py: {fault}")
    if not cases:
        sys.exit("models.py: no model matches")
    report = measure(cases, options)
    if options.json:
        print(json.dumps(report._asdict() | {"rows": [row._asdict() for row in report.rows]}))
    elif not options.peers_only:
        print(tables(report))
    if options.chart:
        options.chart.write_text(chart(report), "utf-8")
    if faults := report.faults():
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
