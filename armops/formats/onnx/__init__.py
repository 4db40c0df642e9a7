"""ONNX files: `read` turns one into instructions for the graph, without the `onnx` package."""

from armops.formats.onnx.operators import operator_names
from armops.formats.onnx.reader import read

__all__ = ["operator_names", "read"]
