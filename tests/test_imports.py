"""Imports point one way, through the layers that docs/architecture.md lists."""

import ast
from pathlib import Path

import pytest

import armops

# From the bottom. A part imports only from itself and from lower layers.
LAYERS = (
    "_arguments _caching errors",
    "shapes",
    "quantization",
    "graph",
    "_native formats passes",
    "plan",
    "image ops stages",
    "model",
    "tracing",
    "networks",
    "__init__",
    "cli compat",
    "__main__",
)
HEIGHTS = {part: height for height, parts in enumerate(LAYERS) for part in parts.split()}


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.slow
def test_each_part_imports_only_from_below():
    package, found = Path(armops.__path__[0]), set()
    for path in package.rglob("*.py"):
        found.add(part := path.relative_to(package).parts[0].removesuffix(".py"))
        for name in imported_names(path):
            top, *inner = name.split(".")
            other = inner[0] if inner and inner[0] in HEIGHTS else "__init__"
            if top == "armops" and other != part:
                assert HEIGHTS[other] < HEIGHTS[part], f"{path} imports {name}"
    assert found == set(HEIGHTS)
