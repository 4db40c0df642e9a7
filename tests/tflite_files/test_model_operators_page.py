"""The manual's table of operators follows the code, and so do the tests."""

import runpy
from pathlib import Path

from armops.formats import tflite

HERE = Path(__file__).resolve().parent


def test_the_table_is_current():
    script = runpy.run_path(str(HERE.parents[1] / "docs/model_operators.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert page == script["current_page"](), "run python docs/model_operators.py"


def test_every_tflite_operator_is_named_in_a_test():
    text = "".join(path.read_text(encoding="utf-8") for path in HERE.glob("test_tflite_*.py"))
    assert [name for name in tflite.operator_names() if f'"{name}"' not in text] == []
