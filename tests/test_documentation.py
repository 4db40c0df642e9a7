"""The manual's Python examples run, and its operator reference is complete."""

import re
import symtable
from pathlib import Path

import pytest
from support.catalogue import CALLS

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
NEEDS_A_FILE = re.compile(r"""\.(onnx|tflite|safetensors|npy|jpg|png)["']""")


def examples(page):
    """Each is padded to its place in the page, so that a traceback gives the right line."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, found.start(1)) + found[1] for found in EXAMPLE.finditer(text)
    ]


PAGES = [page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]) if examples(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    """A page's examples share their names. One that needs a user's file is only compiled, and so
    is any that uses a name which only such an example defines.
    """
    monkeypatch.chdir(tmp_path)
    names, withheld = {}, set()
    for example in examples(page):
        code = compile(example, page, "exec")
        table = symtable.symtable(example, str(page), "exec")
        defined = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_local()}
        needed = set(table.get_identifiers()) - defined - set(names)
        if NEEDS_A_FILE.search(example) or needed & withheld:
            withheld |= defined
        else:
            exec(code, names)


def test_the_reference_names_every_operator():
    reference = (ROOT / "docs/operators.md").read_text(encoding="utf-8")
    assert {call.name for call in CALLS} <= set(re.findall(r"`(\w+)[`(]", reference))
