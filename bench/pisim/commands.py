"""Run Python on an emulated Raspberry Pi, and model how long marked calls would take there."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from boards import BOARDS, Timing
from cost import Region, read_trace, schedule
from machine import board_python, build_plugin


def trace(board: str, timing: Timing, arguments: list[str]) -> tuple[list[Region], int]:
    """What the script measured, and its exit status."""
    python = board_python(board)
    with tempfile.NamedTemporaryFile() as out:
        caches = ",".join(f"cache={kib}:{ways}" for kib, ways in timing.caches)
        settings = {
            "PISIM_PLUGIN": f"{build_plugin()},out={out.name},{caches}",
            "PYTHONHASHSEED": "0",
            # This core's memset has no DC ZVA, which would go untraced.
            "GLIBC_TUNABLES": "glibc.cpu.name=emag",
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
        }
        done = subprocess.run([python, *arguments], env=os.environ | settings, stdout=sys.stderr)
        return read_trace(Path(out.name)), done.returncode


def show(region: Region, timing: Timing, hottest: int, assembly: bool) -> None:
    total = region.summary(timing)
    cycles = total["ms"] * timing.ghz * 1e6
    print(
        f"{region.name:<44}{total['ms']:10.4f} ms{total['instructions'] / 1e6:10.3f} M instr"
        f"{64 * (total['dram_reads'] + total['dram_writes']) / 1e6:9.2f} MB DRAM"
        f"{total['issue_cycles'] / cycles:6.0%} issuing"
    )
    for block in sorted(region.blocks, key=lambda block: -block.cycles(timing))[:hottest]:
        print(
            f"  {block.cycles(timing) / cycles:6.1%} {block.runs:>9} x {len(block.code):>3} instr,"
            f" issue {block.issue_cycles:6.1f}, all {block.cycles(timing) / block.runs:7.1f} cycles"
            f"  {region.locate(block)}"
        )
        if assembly:
            print("".join(f"{'':12}{line}\n" for line in block.assembly))


def main() -> None:
    parser = argparse.ArgumentParser(prog="pisim", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    plain = commands.add_parser("python", help="run the board's Python")
    plain.add_argument("board", choices=BOARDS)
    timed = commands.add_parser("time", help="model each pisim.measure() of a script")
    timed.add_argument("--json", action="store_true", help="print one JSON object a measurement")
    timed.add_argument("--hot", type=int, default=0, metavar="N", help="list the N dearest blocks")
    timed.add_argument("--asm", action="store_true", help="with --hot: show their instructions")
    timed.add_argument("board", choices=[name for name in BOARDS if BOARDS[name].timing])
    for command in (plain, timed):
        command.add_argument("arguments", nargs=argparse.REMAINDER, help="passed to Python")
    options = parser.parse_args()

    timing = BOARDS[options.board].timing
    if options.command == "python" or timing is None:
        python = board_python(options.board)
        os.execv(python, [python, *options.arguments])
    regions, status = trace(options.board, timing, options.arguments)
    for region in regions:
        schedule(region, timing)
        total = region.summary(timing)
        if region.other_threads_instructions > 0.01 * total["instructions"]:
            sys.exit(f"pisim: {region.name} ran on several threads; only one core is modelled")
        if options.json:
            print(json.dumps({"name": region.name, "board": options.board, **total}))
        else:
            show(region, timing, options.hot, options.asm)
    if status:
        sys.exit(f"pisim: the script ended with status {status}")
    if not regions:
        sys.exit("pisim: nothing was measured")
