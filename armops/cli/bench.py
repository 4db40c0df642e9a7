"""`armops bench`: latency and throughput on this machine."""

import argparse
import platform
import re
import time
from pathlib import Path
from typing import Any

import numpy as np

import armops
from armops.cli.feeds import Feeds
from armops.cli.terminal import say, say_json, say_table
from armops.graph import Array
from armops.model import Model
from armops.networks import mobilenet_v2

BUILT_IN = "built-in MobileNetV2 (seeded random weights)"
TOLERANCE = 1e-4  # relative to the largest output

_SECONDS = 2.0
_LEAST_RUNS = 3
_PROFILED_RUNS = 5

# Linux on ARM names a core only by its maker's part number.
_ARM_CORES = {
    "0xb76": "ARM1176",
    "0xc07": "Cortex-A7",
    "0xd03": "Cortex-A53",
    "0xd05": "Cortex-A55",
    "0xd08": "Cortex-A72",
    "0xd0b": "Cortex-A76",
}


def bench(options: argparse.Namespace) -> None:
    if options.model is None:
        model = Model(mobilenet_v2().source, threads=options.threads)
    else:
        model = armops.load(options.model, threads=options.threads)
    given = Feeds(model.source, options, random=True)
    outputs = given.run(model)  # plans, and warms the caches
    milliseconds = 1e3 * _time(model, given.arrays, options.runs)
    multiply_adds = model.summary(given.arrays).multiply_adds
    median = float(np.median(milliseconds))
    report: dict[str, Any] = {
        "model": options.model or BUILT_IN,
        "inputs": given.report(),
        "cpu": cpu_name(),
        "backend": armops.backend(),
        "threads": model.threads,
        "runs": len(milliseconds),
        "latency_ms": {"median": median, "min": milliseconds.min(), "max": milliseconds.max()},
        "multiply_adds": multiply_adds,
        "gmac_per_second": multiply_adds / median / 1e6,
    }
    if options.model is None:
        report["difference_from_scalar"] = _check(model, given.arrays, outputs)
    if options.profile:
        report["layers"] = _profile(model, given.arrays, options.runs or _PROFILED_RUNS)
    if options.json:
        say_json(report)
    else:
        _say_report(report, given)


def cpu_name() -> str:
    try:
        text = Path("/proc/cpuinfo").read_text(errors="replace")
    except OSError:
        text = ""
    fields = dict(re.findall(r"^(.+?)\s*: (.+)$", text, re.MULTILINE))
    core = _ARM_CORES.get(fields.get("CPU part", "")) or fields.get("model name")
    return ", ".join(filter(None, [fields.get("Model"), core, platform.machine()]))


def _time(model: Model, arrays: dict[str, Array], runs: int | None) -> Array:
    seconds: list[float] = []
    deadline = time.perf_counter() + (0 if runs else _SECONDS)
    while len(seconds) < (runs or _LEAST_RUNS) or time.perf_counter() < deadline:
        start = time.perf_counter()
        model.run(arrays)
        seconds.append(time.perf_counter() - start)
    return np.array(seconds)


def _check(model: Model, arrays: dict[str, Array], outputs: dict[str, Array]) -> float:
    with armops.use_backend("scalar"):
        ((name, expected),) = Model(model.source, threads=model.threads).run(arrays).items()
    difference = float(np.abs(outputs[name] - expected).max() / np.abs(expected).max())
    if not difference <= TOLERANCE:
        raise ValueError(
            f"the {armops.backend()} back end differs from the scalar one by {difference:.1e} of"
            " the largest output; please report this, and meanwhile set ARMOPS_BACKEND=scalar"
        )
    return difference


def _profile(model: Model, arrays: dict[str, Array], runs: int) -> list[dict[str, Any]]:
    """Each layer's median time."""
    return [
        {
            "label": times[0].label,
            "kernel": times[0].kernel,
            "ms": 1e3 * float(np.median([layer.seconds for layer in times])),
            "multiply_adds": times[0].multiply_adds,
        }
        for times in zip(*(model.profile(arrays) for _ in range(runs)), strict=True)
    ]


def _say_report(report: dict[str, Any], given: Feeds) -> None:
    latency = "{median:.3f} ms (median; {min:.3f} to {max:.3f}".format(**report["latency_ms"])
    millions = report["multiply_adds"] / 1e6
    rows = [
        ("model", report["model"]),
        *(("input", line) for line in given.lines()),
        ("CPU", report["cpu"]),
        ("back end", report["backend"]),
        ("threads", report["threads"]),
        ("latency", f"{latency} over {report['runs']} runs)"),
        ("speed", f"{report['gmac_per_second']:.2f} GMAC/s ({millions:.1f} M multiply-adds)"),
    ]
    if "difference_from_scalar" in report:
        difference = f"{report['difference_from_scalar']:.1e} of the largest output"
        rows.append(("check", f"agrees with the scalar back end to {difference}"))
    say_table(rows, "<<")
    if "layers" in report:
        say()
        _say_layers(report["layers"])


def _say_layers(layers: list[dict[str, Any]]) -> None:
    total = sum(layer["ms"] for layer in layers)
    rows = [("ms", "share", "GMAC/s", "kernel", "layer")]
    for layer in layers:
        ms, work = layer["ms"], layer["multiply_adds"]
        speed = f"{work / ms / 1e6:.2f}" if work and ms else ""
        share = f"{ms / total:.1%}" if total else ""
        rows.append((f"{ms:.3f}", share, speed, layer["kernel"], layer["label"]))
    say_table(rows, ">>><<")
