"""The arrays that a model stores, in its own file or in files beside it."""

import os
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from armops.errors import ModelError
from armops.formats.common.limits import MAX_FILE_BYTES, enforce
from armops.formats.common.unsupported import printable
from armops.formats.onnx.dtypes import BFLOAT16, DTYPES, computed_as
from armops.formats.onnx.schema import Message, entries, text
from armops.graph import Array
from armops.graph.tensor import FLOAT, MAX_RANK

_STORED = {**DTYPES, BFLOAT16: np.dtype(np.uint16)}
_EXTERNAL = 1


class Weights:
    """Decodes the tensors of one model. `folder` is None for a model that came as bytes."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._external_bytes = 0

    def array(self, tensor: Message) -> Array | None:
        """None if armops lacks the tensor's type."""
        dtype = _STORED.get(tensor.data_type)
        if dtype is None:
            return None
        try:
            values = self._decode(tensor, dtype)
        except (OSError, ValueError) as error:
            reason = f"tensor '{printable(text(tensor.name))}' cannot be read: {printable(error)}"
            raise ModelError(reason) from error
        if tensor.data_type == BFLOAT16:
            return np.asarray(values.astype(np.uint32) << np.uint32(16)).view(FLOAT)
        if dtype == np.bool_:
            return np.asarray(values.view(np.uint8) != 0)
        return values.astype(computed_as(dtype), copy=False)

    def _decode(self, tensor: Message, dtype: np.dtype[Any]) -> Array:
        shape = tuple(tensor.dims)
        if len(shape) > MAX_RANK or min(shape, default=0) < 0:
            raise ValueError(f"a shape must have up to {MAX_RANK} sizes, none negative: {shape}")
        size = prod(shape) * dtype.itemsize
        if tensor.data_location == _EXTERNAL:
            data = self._external(entries(tensor.external_data), size)
        else:
            data = tensor.raw_data or _listed(tensor, dtype)
        if len(data) != size:
            raise ValueError(f"shape {shape} needs {size} bytes, and the file holds {len(data)}")
        return np.frombuffer(data, dtype).reshape(shape)

    def _external(self, place: dict[str, str], size: int) -> bytes:
        path = self._beside_model(place.get("location", ""))
        offset, length = int(place.get("offset", 0)), int(place.get("length", 0))
        if length not in (0, size):
            raise ValueError(f"its shape needs {size} bytes, and its external data has {length}")
        if not 0 <= offset <= path.stat().st_size - size:
            raise ValueError(f"{path.name} is truncated: it lacks {size} bytes at offset {offset}")
        self._external_bytes += size
        enforce("bytes of external data", self._external_bytes, MAX_FILE_BYTES)
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(size)

    def _beside_model(self, location: str) -> Path:
        if self._folder is None:
            raise ValueError(
                f"its data is in '{location}', so load the model by path, not as bytes"
            )
        folder = Path(os.path.realpath(self._folder))
        path = Path(os.path.realpath(folder / location))
        if os.path.isabs(location) or ".." in Path(location).parts or folder not in path.parents:
            raise ValueError(f"external data must lie in the model's own folder, got '{location}'")
        if not path.is_file():
            raise ValueError(f"there is no file '{location}' in the model's folder")
        return path


def _listed(tensor: Message, dtype: np.dtype[Any]) -> bytes:
    """The bytes of a tensor that is written as a list of numbers."""
    if dtype == FLOAT:
        return b"".join(tensor.float_data)
    if dtype == np.float64:
        return b"".join(tensor.double_data)
    if dtype == np.int64:
        values = np.fromiter(tensor.int64_data, np.int64)
    elif dtype in (np.uint32, np.uint64):
        values = np.fromiter(tensor.uint64_data, np.uint64)
    else:
        values = np.fromiter(tensor.int32_data, np.int32)  # float16 too, as its bits
    return values.astype(f"u{dtype.itemsize}").tobytes()
