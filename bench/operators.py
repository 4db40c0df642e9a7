"""Time every public operator beside NumPy, a plain copy and, by the clock, PyTorch.

    python bench/operators.py                            # this machine, every size
    python bench/operators.py --board pi4 --size usual   # modelled, on an emulated Pi
    python bench/operators.py --size tiny 'Conv|Linear'

Ratios are the rival's time over ours, so above 1 is a win. A board needs armops installed.
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from operator_cases import SIZES, Case, cases

HERE = Path(__file__).resolve().parent
PISIM = HERE / "pisim/pisim"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "armops-bench"
PEAK_MULTIPLY_ADDS_PER_MS = {"pi4": 4 * 1.8e6, "pi5": 8 * 2.4e6}  # float32 lanes times the clock
THREAD_VARIABLES = ("ARMOPS_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
# Otherwise glibc returns large blocks to the kernel, and page faults swamp whoever draws them.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(1 << 25), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}

Times = dict[str, dict[str, float]]  # "size/case" to each contender's milliseconds


class Row(NamedTuple):
    size: str
    case: Case
    ms: dict[str, float]

    def ratio(self, rival: str) -> float:
        return self.ms[rival] / self.ms["armops"]


def rivals_file(board: str) -> Path:
    """Where the rivals' modelled times are kept, for this NumPy, these cases and this model."""
    query = [str(PISIM), "python", board, "-c", "import numpy; print(numpy.__version__)"]
    version = subprocess.check_output(query, text=True).strip()
    sources = [*HERE.glob("operator_*.py"), *PISIM.parent.glob("*.py"), PISIM.parent / "trace.c"]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()
    return CACHE / f"operators-{board}-numpy-{version}-{digest[:12]}.json"


def run_timer(request: dict[str, dict[str, bool]], board: str | None, threads: int) -> Times:
    timer = str(HERE / "operator_timing.py")
    command = [sys.executable, timer]
    if board:
        command = [str(PISIM), "time", "--json", board, timer, "--modelled"]
    environment = os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads)) | KEEP_FREED_MEMORY
    done = subprocess.run(
        command, input=json.dumps(request), stdout=subprocess.PIPE, text=True, env=environment
    )
    if done.returncode:
        sys.exit(done.returncode)
    times: Times = defaultdict(dict)
    for record in map(json.loads, done.stdout.splitlines()):
        label, contender = record["name"].rsplit("/", 1)
        contender = contender.split()[0]  # the best of NumPy's spellings
        times[label][contender] = min(record["ms"], times[label].get(contender, record["ms"]))
    return times


def measure(chosen: dict[str, list[Case]], board: str | None, threads: int) -> list[Row]:
    path = rivals_file(board) if board else None
    known: Times = json.loads(path.read_text()) if path and path.exists() else {}
    request = {
        size: {case.name: f"{size}/{case.name}" not in known for case in group}
        for size, group in chosen.items()
    }
    for label, times in run_timer(request, board, threads).items():
        known[label] = known.get(label, {}) | times
    if path:
        CACHE.mkdir(parents=True, exist_ok=True)
        fresh = path.with_suffix(f".{os.getpid()}")
        fresh.write_text(json.dumps(known))
        fresh.replace(path)
    rows = [
        Row(size, c, known[f"{size}/{c.name}"]) for size, group in chosen.items() for c in group
    ]
    return sorted(rows, key=lambda row: row.ratio("numpy"))


def print_table(rows: list[Row]) -> None:
    rivals = [name for name in ("numpy", "copy", "torch") if any(name in row.ms for row in rows)]
    print(f"{'':62}{'size':10}{'armops ms':>10}" + "".join(f"{name:>9}" for name in rivals))
    for row in rows:
        ratios = (f"{row.ratio(name):8.2f}x" if name in row.ms else " " * 9 for name in rivals)
        print(f"{row.case.name:62}{row.size:10}{row.ms['armops']:10.4f}{''.join(ratios)}".rstrip())


def print_target(title: str, rows: list[Row], rival: str, least: float) -> None:
    if rows := [row for row in rows if rival in row.ms]:
        worst = min(rows, key=lambda row: row.ratio(rival))
        print(
            f"{title}: {sum(row.ratio(rival) >= least for row in rows)} of {len(rows)};"
            f" mean {geometric_mean(row.ratio(rival) for row in rows):.2f}x,"
            f" worst {worst.ratio(rival):.2f}x ({worst.case.name})"
        )


def print_targets(rows: list[Row], board: str | None) -> None:
    usual = [row for row in rows if row.size == "usual"]
    print_target("Usual size, no slower than NumPy", usual, "numpy", 1)
    print_target("Usual size, no slower than PyTorch", usual, "torch", 1)
    fourfold = [row for row in usual if "4x" in row.case.targets]
    print_target("Packing, sums, im2col and max_pool1d at 4x NumPy", fourfold, "numpy", 4)
    print_target("Moves within 1.5 times a copy's time", usual, "copy", 1 / 1.5)
    layers = [row for row in rows if row.size == "tiny" and row.case.is_layer]
    print_target("Tiny layers, no slower than PyTorch", layers, "torch", 1)
    for row in rows:
        if "peak" in row.case.targets:
            rate = row.case.multiply_adds / row.ms["armops"]
            share = f", {rate / PEAK_MULTIPLY_ADDS_PER_MS[board]:.0%} of peak" if board else ""
            print(f"{row.case.name}: {rate / 1e6:.2f} GMAC/s{share}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pattern", nargs="?", default="", type=re.compile, help="cases to run")
    parser.add_argument("--size", action="append", choices=SIZES, help="may be repeated")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--board", choices=PEAK_MULTIPLY_ADDS_PER_MS, help="model one core of it")
    where.add_argument("--threads", type=int, default=1, help="for every library (default: 1)")
    options = parser.parse_args()

    chosen = {
        size: [case for case in cases(SIZES[size]) if options.pattern.search(case.name)]
        for size in options.size or SIZES
    }
    if not any(chosen.values()):
        parser.error(f"no case matches {options.pattern.pattern!r}")
    rows = measure(chosen, options.board, options.threads)
    print(f"Modelled, {options.board}" if options.board else f"Measured, threads={options.threads}")
    print_table(rows)
    print()
    print_targets(rows, options.board)


if __name__ == "__main__":
    main()
