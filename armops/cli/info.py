"""`armops info`: what a model takes, gives, contains and costs."""

import argparse
from collections import Counter
from typing import Any

from armops import formats
from armops.cli.feeds import Feeds
from armops.cli.terminal import say, say_json, say_table, shape_text
from armops.graph.source import Instruction, Source, TensorInfo
from armops.model import Model


def info(options: argparse.Namespace) -> None:
    """Prints as much as can be found out, and then fails if the model cannot run."""
    report: dict[str, Any] = {"model": options.model}
    try:
        _examine(options, report)
    except ValueError as error:
        report["error"] = str(error)
        raise
    finally:
        if options.json:
            say_json(report)
        elif "inputs" in report:
            _say_report(report)


def _examine(options: argparse.Namespace, report: dict[str, Any]) -> None:
    source = formats.read(options.model)
    report["inputs"] = list(map(_tensor, source.inputs))
    report["outputs"] = list(map(_tensor, source.outputs))
    report["operators"] = _operator_counts(source)
    model = Model(source, threads=options.threads)
    given = Feeds(source, options)
    report["counted_for"] = {name: array.shape for name, array in given.arrays.items()}
    try:
        outputs = given.run(model)
    except ValueError as error:
        if not given.has_guessed_sizes:
            raise
        report["not_counted"] = str(error)  # the model itself may be sound
    else:
        report.update(model.summary(given.arrays)._asdict())
        for entry in report["outputs"]:
            entry["shape"] = entry["shape"] or outputs[entry["name"]].shape  # files may not say


def _tensor(info: TensorInfo) -> dict[str, Any]:
    entry = {"name": info.name, "shape": info.shape, "dtype": str(info.dtype)}
    if info.quantization:
        _, scale, zero_point, _ = info.quantization
        return {**entry, "scale": scale.tolist(), "zero_point": zero_point.tolist()}
    return entry


def _operator_counts(source: Source) -> dict[str, int]:
    """An If is a conditional jump, and the readers add an "Output" of their own."""
    steps = [step for step in source.instructions if isinstance(step, Instruction) or step.unless]
    counts = Counter(step.operator if isinstance(step, Instruction) else "If" for step in steps)
    del counts["Output"]
    return dict(counts.most_common())


def _tensor_row(entry: dict[str, Any]) -> tuple[str, ...]:
    scale = entry.get("scale")
    quantization = "a scale for each channel" if scale else ""
    if isinstance(scale, float):
        quantization = f"scale {scale:.6g}, zero point {entry['zero_point']}"
    return entry["name"], shape_text(entry["shape"]), entry["dtype"], quantization


def _say_report(report: dict[str, Any]) -> None:
    for side in ("inputs", "outputs"):
        say(side)
        say_table(map(_tensor_row, report[side]), "<<<<", indent="  ")
    say("operators")
    say_table(report["operators"].items(), "<>", indent="  ")
    if "counted_for" in report:
        say(f"cost for {', '.join(map(shape_text, report['counted_for'].values()))}")
    if "not_counted" in report:
        say(f"  unknown: {report['not_counted']}")
    if "multiply_adds" in report:
        rows = [
            ("multiply-adds", f"{report['multiply_adds'] / 1e6:.2f} M"),
            ("weights", f"{report['weight_bytes'] / 1e6:.2f} MB"),
            ("working memory", f"{report['working_bytes'] / 1e6:.2f} MB"),
        ]
        say_table(rows, "<>", indent="  ")
        say("unsupported: nothing")
