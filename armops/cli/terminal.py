"""Printing. Names and labels come from files, so nothing reaches the terminal unescaped."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from armops.formats.common.unsupported import printable


def plain(text: str) -> str:
    """One line without control characters, however long."""
    return text if text.isprintable() else "".join(map(printable, text))


def say(text: str = "") -> None:
    print(plain(text))


def say_json(report: dict[str, Any]) -> None:
    print(json.dumps(report, indent=2, allow_nan=False))


def say_table(rows: Iterable[Sequence[object]], align: str, indent: str = "") -> None:
    """`align` has a "<" or ">" for each column."""
    cells = [[plain(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (f"{c:{side}{width}}" for c, side, width in zip(row, align, widths, strict=True))
        print(indent + "  ".join(padded).rstrip())


def shape_text(shape: Sequence[int | str | None] | None) -> str:
    if shape is None:
        return "any shape"
    return f"({', '.join('?' if size is None else str(size) for size in shape)})"
