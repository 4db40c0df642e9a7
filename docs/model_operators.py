"""Rewrites the table in model-operators.md from the readers: python docs/model_operators.py"""

from itertools import groupby
from pathlib import Path

from armops.formats import onnx, tflite

PAGE = Path(__file__).with_name("model-operators.md")
MARK = "<!-- docs/model_operators.py writes everything below. -->\n"
MICROSOFT = "com.microsoft."


def table() -> str:
    standard = [name for name in onnx.operator_names() if not name.startswith(MICROSOFT)]
    extra = [name.removeprefix(MICROSOFT) for name in onnx.operator_names() if name not in standard]
    columns = [
        {
            letter: ", ".join(f"`{name}`" for name in group)
            for letter, group in groupby(sorted(names), lambda name: name[0])
        }
        for names in (tflite.operator_names(), standard, extra)
    ]
    counts = map(len, (tflite.operator_names(), standard, extra))
    rows = [
        "| | TFLite ({}) | ONNX ({}) | ONNX `com.microsoft` ({}) |".format(*counts),
        "|---|---|---|---|",
        *(
            f"| {letter} | {' | '.join(column.get(letter, '') for column in columns)} |"
            for letter in sorted(set().union(*columns))
        ),
    ]
    return "\n" + "\n".join(rows) + "\n"


def current_page() -> str:
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + table()


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
