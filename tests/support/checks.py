"""Runs an operator in every way that could change its result, and compares."""

import contextlib

import numpy as np

import armops
from support import reference
from support.guard import guarded, guarded_like
from support.sampling import values_of, with_values

# Which end of each array touches a guard page, the threads, and whether `out` is given.
_RUNS = (("end", 1, False), ("start", 2, True), ("end", 3, True))


@contextlib.contextmanager
def threads(count):
    before = armops.get_num_threads()
    armops.set_num_threads(count)
    try:
        yield
    finally:
        armops.set_num_threads(before)


def each_array(value, change):
    """Apply `change` to every array in an argument or result."""
    if isinstance(value, np.ndarray | armops.Quantized):
        return with_values(value, change)
    if isinstance(value, tuple | list):
        return type(value)(each_array(item, change) for item in value)
    return value


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def assert_matches(result, expected, within=0, context=""):
    """The same type, dtype, shape and quantization, and values no more than `within` apart."""
    for got, wanted in zip(as_tuple(result), as_tuple(expected), strict=True):
        assert type(got) is type(wanted), context
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), context
        if isinstance(wanted, armops.Quantized):
            assert got.axis == wanted.axis, context
            assert np.array_equal(got.scale, wanted.scale), context
            assert np.array_equal(got.zero_point, wanted.zero_point), context
        _assert_close(values_of(got), values_of(wanted), within, context)


def _assert_close(got, wanted, within, context):
    wrong = got != wanted
    if not wrong.any():
        return
    wrong = wrong & ~(np.isnan(got) & np.isnan(wanted))
    if np.any(within):
        with np.errstate(invalid="ignore"):
            close = np.abs(got.astype(float) - wanted) <= within
        wrong = wrong & ~(close & np.isfinite(wanted))
    if wrong.any():
        first = tuple(map(int, np.unravel_index(np.argmax(wrong), got.shape)))
        raise AssertionError(
            f"{wrong.sum()} items of {got.shape} differ, first {first}:"
            f" {got[first]} is not {wanted[first]}. {context}"
        )


def describe(argument):
    if isinstance(argument, armops.Quantized):
        parameters = argument.scale, argument.zero_point, argument.axis
        return f"Quantized({describe(argument.values)}, {', '.join(map(str, parameters))})"
    if isinstance(argument, np.ndarray):
        return f"{argument.dtype}{list(argument.shape)}"
    if isinstance(argument, list):
        return f"[{', '.join(map(describe, argument))}]"
    return repr(argument)


def verify(operator, arguments, expected, within=0, **options):
    """On every back end, thread count and guard page. Integer results must all be identical."""
    call = f"{getattr(operator, '__name__', operator)}({', '.join(map(describe, arguments))})"
    first = None
    for edge, count, into in _RUNS:
        placed = each_array(arguments, lambda array, edge=edge: guarded(array, edge))
        for backend in armops.backends():
            out = None
            if into:
                out = each_array(expected, lambda array, edge=edge: guarded_like(array, edge))
            with armops.use_backend(backend), threads(count):
                result = operator(*placed, **options, out=out)
            context = f"{call} with {options} on {backend}, {count} threads, {edge} guarded"
            assert_matches(out if into else result, expected, within, context)
            first = result if first is None else first
            if as_tuple(result)[0].dtype.kind != "f":
                assert_matches(result, first, 0, f"{context} differs from the first run")
    return first


def float32(values):
    return np.asarray(values, np.float32)


def relative(expected, error=2e-6):
    """A tolerance that grows with results above 1."""
    return error * np.maximum(np.abs(expected), 1)


def stored_as(real, like, out_scale=None, out_zero_point=0, out_dtype=None):
    """The exactly rounded 8-bit result: as the keywords ask, or else with `like`'s parameters."""
    if out_scale is None:
        if isinstance(like, np.ndarray):
            return reference.saturate(real, 0, like.dtype)
        out_scale, out_zero_point = like.scale, like.zero_point
    steps = real / float(np.float32(out_scale))
    values = reference.saturate(steps, out_zero_point, out_dtype or like.dtype)
    return armops.Quantized(values, out_scale, out_zero_point)
