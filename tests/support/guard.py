"""Arrays that touch an unreadable page, so that a stray access by a kernel is a crash."""

import ctypes
import mmap

import numpy as np

EDGES = ("start", "end")
_PROT_NONE = 0
_SPARE = 0xA5

_mprotect = ctypes.CDLL(None, use_errno=True).mprotect
_mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def guarded(array, edge):
    """A contiguous copy whose first or last byte lies against a guard page."""
    array = np.asarray(array)
    page = mmap.PAGESIZE
    room = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    memory.fill(_SPARE)
    for offset in (0, page + room):
        if _mprotect(memory.ctypes.data + offset, page, _PROT_NONE):
            raise OSError(ctypes.get_errno(), "cannot protect a page")
    start = {"start": page, "end": page + room - array.nbytes}[edge]
    copy = np.ndarray(array.shape, array.dtype, memory, start)
    copy[...] = array
    return copy


def guarded_like(array, edge):
    """Room for a result, every byte of it different from `array`'s."""
    inverted = ~np.frombuffer(array.tobytes(), np.uint8)
    return guarded(inverted.view(array.dtype).reshape(array.shape), edge)
