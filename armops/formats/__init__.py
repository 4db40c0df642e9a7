"""Model files become a `Source` here. A file's content decides its format, never its name."""

import os
from pathlib import Path

from armops.formats.files import ModelFile, is_tflite, model_bytes
from armops.graph.source import Source

__all__ = ["ModelFile", "read"]


def read(path_or_bytes: ModelFile) -> Source:
    """Read a TFLite or ONNX model, or raise a `ModelError` that says what the file is instead."""
    data = model_bytes(path_or_bytes)
    # Each reader's dependencies take long to import on a small board.
    if is_tflite(data):
        from armops.formats import tflite

        return tflite.read(data)
    from armops.formats import onnx

    folder = Path(path_or_bytes).parent if isinstance(path_or_bytes, str | os.PathLike) else None
    return onnx.read(data, folder)
