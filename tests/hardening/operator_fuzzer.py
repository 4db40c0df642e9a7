"""Every public operator and layer, on the catalogue's calls with their arguments mutated."""

import inspect
from functools import partial

import numpy as np
from hardening import operator_oracle
from hardening.argument_mutations import defaults_of, describe_call, mutated
from hardening.fuzzing import Case, attempt
from hardening.operator_oracle import Beyond, Real
from support import reference
from support.catalogue import CALLS
from support.checks import as_tuple, assert_matches, each_array, threads
from support.sampling import values_of

import armops

DOCUMENTED = ValueError, TypeError, MemoryError


def _valid_arguments(call):
    if call.name == "concatenate":
        return {"arrays": [*call.arrays] * 2, "axis": 1}
    function = getattr(armops, call.name)
    names = ["x"] * isinstance(function, type) + list(inspect.signature(function).parameters)
    return dict(zip(names, call.arrays, strict=False)) | call.operator.keywords


def _call(name, out=None, **arguments):
    function = getattr(armops, name)
    if isinstance(function, type):
        x = arguments.pop("x")
        return function(**arguments)(x, out=out)
    return function(**arguments, out=out)


def _clean(x):
    return x.astype(x.dtype.newbyteorder("="), "C")


def _assert_within_a_step(result, real):
    """Of any number that rounding could have made of the real one. NaN is stored as 0."""
    scale, zero_point = (
        reference.along(
            getattr(result, name, unit), getattr(result, "axis", None), real.values.ndim
        )
        for name, unit in (("scale", 1), ("zero_point", 0))
    )
    with np.errstate(all="ignore"):
        error = np.where(np.isfinite(real.values), real.error, 0)
        low, high = (
            reference.saturate(
                np.nan_to_num((real.values + side * error) / scale + side), zero_point, result.dtype
            )
            for side in (-1, 1)
        )
    stored = values_of(result)
    assert stored.shape == low.shape
    assert_matches(stored, np.asarray(np.clip(stored, low, high)))


def _assert_right(result, expected):
    if not isinstance(expected, Real):
        assert_matches(values_of(result), _clean(np.asarray(expected)))
    elif result.dtype.kind == "f":
        with np.errstate(over="ignore"):
            assert_matches(result, np.asarray(expected.values, np.float32), expected.error)
    else:
        _assert_within_a_step(result, expected)


def _assert_as_on_scalar(name, arguments, results, has_reference):
    """8-bit results are the same bits everywhere, whatever a reference allows."""
    with armops.use_backend("scalar"), threads(1):
        plain = as_tuple(_call(name, **arguments))
    for result, wanted in zip(results, plain, strict=True):
        if wanted.dtype.kind != "f":
            assert_matches(result, wanted)
        elif not has_reference:
            assert_matches(
                result, wanted, 1e-5 * np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
            )


def _check(name, arguments):
    clean = {key: each_array(value, _clean) for key, value in arguments.items() if key != "out"}
    with threads(2):
        results = attempt(partial(_call, name, **arguments), DOCUMENTED)
    if results is None:
        return "refused"
    results = as_tuple(results)
    if arguments.get("out") is not None:
        for result, out in zip(results, as_tuple(arguments["out"]), strict=True):
            assert values_of(result) is values_of(out)
    try:
        defaults = defaults_of(getattr(armops, name))
        defaults.pop("out", None)
        expected = operator_oracle.expected(name, defaults | clean)
    except Beyond:
        expected = None
    _assert_as_on_scalar(name, clean, results, expected is not None)
    if expected is None:
        return "ran, as on scalar"
    for result, wanted in zip(results, expected, strict=True):
        _assert_right(result, wanted)
    return "ran, as the reference"


def draw(sample):
    call = sample.pick(*CALLS)
    arguments = _valid_arguments(call)
    if sample.integer(0, 7) == 0:
        arguments["out"] = each_array(call(), np.ones_like)
    arguments = mutated(sample, arguments, defaults_of(getattr(armops, call.name)))
    return Case(describe_call(call.name, arguments), partial(_check, call.name, arguments))
