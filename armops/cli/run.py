"""`armops run`: one inference, with its top classes or a summary of each output."""

import argparse
import math
from typing import Any

import numpy as np

import armops
from armops.cli import saving
from armops.cli.feeds import Feeds
from armops.cli.labels import Labels
from armops.cli.terminal import say, say_json, say_table, shape_text
from armops.graph import Array
from armops.graph.source import TensorInfo

_MOST_VALUES_SHOWN = 8


def run(options: argparse.Namespace) -> None:
    labels = Labels(options.labels) if options.labels else None
    model = armops.load(options.model, threads=options.threads)
    if options.output:
        saving.check_destination(options.output, len(model.outputs))
    given = Feeds(model.source, options)
    outputs = given.run(model)

    reports = []
    for info in model.outputs:
        stored = outputs[info.name]
        real = _real_values(stored, info)
        report = {"name": info.name, "shape": stored.shape, "dtype": str(stored.dtype)}
        if real.size > 1 and real.size in real.shape and real.dtype.kind == "f":
            names = labels.for_classes(real.size) if labels else None
            if names or len(outputs) == 1:
                report["top"] = _top_classes(real.ravel(), names, options.top)
        reports.append({**report, **_statistics(real)})
    if labels and not any("label" in best for report in reports for best in report.get("top", ())):
        shapes = ", ".join(shape_text(array.shape) for array in outputs.values())
        raise ValueError(
            f"{labels.path} has {len(labels)} labels, but no output is a list of that many scores:"
            f" the model gives {shapes}"
        )
    if options.output:
        saving.save(options.output, outputs)

    if options.json:
        say_json({"inputs": given.report(), "outputs": reports})
        return
    for line in given.lines():
        say(f"input {line}")
    for report in reports:
        _say_output(report)
    if options.output:
        say(f"saved {options.output}")


def _real_values(stored: Array, info: TensorInfo) -> Array:
    if info.quantization:
        return info.quantization.dequantize(stored)
    return np.abs(stored) if stored.dtype.kind == "c" else stored


def _number(value: Any) -> float | None:
    """JSON has no NaN or infinity."""
    return value.item() if math.isfinite(value) else None


def _statistics(real: Array) -> dict[str, Any]:
    if real.size <= _MOST_VALUES_SHOWN:
        return {"values": list(map(_number, real.flat))}
    with np.errstate(all="ignore"):
        found = real.min(), real.mean(dtype=np.float64), real.max()
    return dict(zip(("min", "mean", "max"), map(_number, found), strict=True))


def _top_classes(scores: Array, names: list[str] | None, count: int) -> list[dict[str, Any]]:
    """Scores outside 0 to 1 are taken for logits."""
    probabilities = scores
    if not ((scores >= 0) & (scores <= 1)).all():
        with np.errstate(all="ignore"):
            weights = np.exp(scores.astype(np.float64) - scores.max())
            probabilities = weights / weights.sum()
    return [
        {
            "index": index,
            **({"label": names[index]} if names else {}),
            "score": _number(scores[index]),
            "probability": _number(probabilities[index]),
        }
        for index in np.argsort(-scores, kind="stable")[:count].tolist()
    ]


def _text(number: float | None, style: str = ".4g") -> str:
    return "not finite" if number is None else format(number, style)


def _say_output(report: dict[str, Any]) -> None:
    if "values" in report:
        summary = ", ".join(map(_text, report["values"])) or "empty"
    else:
        summary = ", ".join(f"{key} {_text(report[key])}" for key in ("min", "mean", "max"))
    say(f"output {report['name']} {shape_text(report['shape'])} {report['dtype']}: {summary}")
    rows = [
        (_text(best["probability"], ".1%"), f"class {best['index']}", best.get("label", ""))
        for best in report.get("top", ())
    ]
    say_table(rows, "><<", indent="  ")
