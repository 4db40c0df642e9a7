"""Gets a model's bytes, and recognises the other things that people save under a model's name."""

import os
import re
import stat

from armops.errors import ModelError
from armops.formats.common.limits import MAX_FILE_BYTES, enforce
from armops.formats.common.unsupported import printable

ModelFile = str | os.PathLike[str] | bytes | bytearray | memoryview

_SHORTEST_MODEL_BYTES = 8
_EXAMINED_BYTES = 512
_ONNX_START = b"\x08"  # the tag of its first field, which no signature below begins with

_UNPACK = "unpack it and load the .tflite or .onnx file inside"
_EXPORT = "export the model to TFLite or ONNX"
_IMPOSTORS = {
    rb"version https://git-lfs": "a Git LFS pointer; fetch the model itself with `git lfs pull`",
    rb"(\xef\xbb\xbf)?\s*<[!?a-zA-Z]": "a web page; download the model by its raw or download link",
    rb"PK\x03\x04.{26}[^/]*/data\.pkl|\x80[\x02-\x05]": f"a PyTorch or pickle file; {_EXPORT}",
    rb"PK(\x03\x04|\x05\x06)|\0{1,4}PK\x03\x04": f"a zip archive; {_UNPACK}",
    rb"\x1f\x8b|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": f"a compressed archive; {_UNPACK}",
    rb".{257}ustar": f"a tar archive; {_UNPACK}",
    rb"\x89HDF": f"a Keras HDF5 file; {_EXPORT}",
    rb'GGUF|.{4}\0{4}\{"': f"a GGUF or safetensors file of weights; {_EXPORT}",
    rb".{4}ORTM": "in ONNX Runtime's own .ort format; load the .onnx file that it was made from",
    rb"\x89PNG|\xff\xd8\xff": "a picture",
}


class ModelNotFoundError(ModelError, FileNotFoundError):
    """Caught both by code that expects a missing file and by code that expects a bad model."""


def is_tflite(data: bytes) -> bool:
    return data[4:8] == b"TFL3"


def model_bytes(path_or_bytes: ModelFile) -> bytes:
    """The content of something that may be a model. Mutable buffers are copied."""
    if isinstance(path_or_bytes, str | os.PathLike):
        subject = printable(os.fsdecode(path_or_bytes))
        data = _read_file(path_or_bytes, subject)
    elif isinstance(path_or_bytes, bytes | bytearray | memoryview):
        enforce("bytes", memoryview(path_or_bytes).nbytes, MAX_FILE_BYTES)
        subject, data = "the data", bytes(path_or_bytes)
    else:
        raise TypeError(f"a model must be a path or bytes, got {type(path_or_bytes).__name__}")
    impostor = _recognise(data[:_EXAMINED_BYTES])
    if impostor:
        raise ModelError(f"{subject} is not a model: it is {impostor}")
    return data


def _read_file(path: str | os.PathLike[str], subject: str) -> bytes:
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            raise ModelError(f"{subject} is a folder; name a .tflite or .onnx file")
        if not stat.S_ISREG(status.st_mode):  # a pipe or a device might never end
            raise ModelError(f"{subject} is not a regular file")
        enforce("bytes", status.st_size, MAX_FILE_BYTES)
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        raise ModelNotFoundError(f"there is no model file {subject}") from None
    except OSError as error:
        raise ModelError(f"cannot read {subject}: {error.strerror}") from error


def _recognise(start: bytes) -> str | None:
    """What a file that begins so is, if it cannot be a model."""
    if not start:
        return "empty"
    if len(start) < _SHORTEST_MODEL_BYTES:
        return f"truncated, with only {len(start)} bytes"
    if is_tflite(start) or start.startswith(_ONNX_START):
        return None
    for signature, description in _IMPOSTORS.items():
        if re.match(signature, start, re.DOTALL):
            return description
    if re.fullmatch(rb"[\t\n\r -~]+", start):
        return f"text that begins {start[:60].decode()!r}"
    return None
