"""`image.to_input` with mutated frames, inputs and options, against the scalar back end."""

from functools import partial

import numpy as np
from hardening import odd_values
from hardening.argument_mutations import defaults_of, describe_call, mutated
from hardening.fuzzing import Case, attempt
from support.checks import assert_matches, threads

import armops
from armops.quantization import Quantization


def _info(sample):
    """Any that a file could declare."""
    sides = [sample.pick(*[sample.size(40)] * 15, None, "side", 0, 2**40) for _ in range(2)]
    channels = sample.pick(*[3, 3, 1] * 4, 4, None)
    shape = sample.pick((*sides, channels), (channels, *sides))
    shape = sample.pick(*[(1, *shape)] * 12, (None, *shape), shape, shape[1:], None)
    dtype = np.dtype(sample.pick("f4", "i1", "u1", sample.pick(*odd_values.DTYPES)))
    quantization = None
    if dtype in (np.int8, np.uint8) and sample.flag():
        quantization = Quantization.of(dtype, sample.pick(0.02, 1.0), sample.zero_point(dtype))
    return armops.TensorInfo("picture", shape, dtype, quantization)


def _check(arguments):
    with threads(2):
        result = attempt(
            partial(armops.image.to_input, **arguments), (ValueError, TypeError, MemoryError)
        )
    if result is None:
        return "refused"
    info = arguments["info"]
    assert result.ndim == len(info.shape)
    if "dtype" not in arguments:
        assert result.dtype == info.dtype or result.dtype.kind == info.dtype.kind == "f"
    if not {"size", "order", "channels_last"} & set(arguments):
        sizes = zip(info.shape[-3:], result.shape[-3:], strict=True)
        assert all(wanted == got for wanted, got in sizes if isinstance(wanted, int))
    with armops.use_backend("scalar"), threads(1):
        plain = armops.image.to_input(
            **arguments | {"frame": np.array(arguments["frame"], order="C")}
        )
    # Back ends round the interpolation differently, by a fraction of the pixels' range.
    std = np.abs(np.asarray(arguments.get("std", 1), float)).min()
    error = 2e-6 * max(255 / float(std), float(np.abs(plain[np.isfinite(plain)]).max(initial=0)))
    assert_matches(result, plain, error if result.dtype.kind == "f" else max(error, 1))
    return "ran, as on scalar"


def draw(sample):
    shape = sample.size(40), sample.size(40), *sample.pick((3,), (3,), (4,), (1,), (2,), ())
    valid = {
        "frame": sample.array(shape, np.uint8),
        "fit": sample.pick("stretch", "crop", "letterbox"),
    }
    valid |= sample.pick({}, {"mean": 127.5, "std": 127.5}, {"mean": (120.0, 110.0, 99.0)})
    arguments = mutated(sample, valid, defaults_of(armops.image.prepare) | {"size": (8, 9)})
    arguments["info"] = _info(sample)
    if sample.integer(0, 30) == 0:
        arguments["info"] = sample.pick(
            None, (1, 8, 8, 3), [arguments["info"]], "picture", valid["frame"]
        )
    return Case(describe_call("to_input", arguments), partial(_check, arguments))
