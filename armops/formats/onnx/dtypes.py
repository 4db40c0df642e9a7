"""ONNX's element types. Half-precision values are widened, and computed with as float32."""

from typing import Any, Literal

import numpy as np

from armops.graph.tensor import FLOAT

# In the order of their codes, and as ONNX spells them in "tensor(float)".
_NAMES = """
    undefined float uint8 int8 uint16 int16 int32 int64 string bool float16 double uint32 uint64
    complex64 complex128 bfloat16 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz uint4 int4
    float4e2m1 float8e8m0 uint2 int2 float6e2m3 float6e3m2
""".split()  # noqa: SIM905

TypeCode = Literal[1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13]
DTYPES: dict[int, np.dtype[Any]] = {
    1: FLOAT,
    **{code: np.dtype(_NAMES[code]) for code in (2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13)},
}
BFLOAT16 = 16  # NumPy has no such type, so only weights can have it


def type_name(code: int) -> str:
    return _NAMES[code] if 0 <= code < len(_NAMES) else str(code)


def dtype_name(dtype: np.dtype[Any]) -> str:
    return next(_NAMES[code] for code, known in DTYPES.items() if known == dtype)


def computed_as(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return FLOAT if dtype == np.float16 else dtype
