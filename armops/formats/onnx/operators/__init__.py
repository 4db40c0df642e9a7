"""The translators, one function for each ONNX operator, in modules that each keep a `Table`."""

from collections.abc import Iterator
from functools import lru_cache
from importlib import import_module

from armops.formats.onnx.signatures import Operator, Table

NEWEST_OPSET = 29  # a later one could give an operator another meaning

# Imported in turn until an operator is found, so the commonest come first.
_MODULES = (
    "layers",
    "elementwise",
    "layout",
    "quantized",
    "reductions",
    "resize",
    "indexing",
    "normalization",
    "generators",
    "recurrent",
    "integer",
    "einsum",
    "detection",
    "warping",
    "spectra",
    "noise",
)


def _tables() -> Iterator[Table]:
    return (import_module(f"{__name__}.{module}").operator for module in _MODULES)


@lru_cache(maxsize=512)
def find(name: str, opset: int) -> Operator | None:
    versions = next((table[name] for table in _tables() if name in table), [])
    usable = [version for version in versions if version.since <= opset]
    return max(usable, key=lambda version: version.since, default=None)


def operator_names() -> list[str]:
    """Every operator that can be read; those outside ONNX's own domain start with theirs."""
    return sorted({"If"}.union(*_tables()))
