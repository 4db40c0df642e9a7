"""What must hold for any file: it is refused, or it runs as it does on the scalar back end."""

import numpy as np
from hardening import odd_values
from hardening.fuzzing import attempt
from support.checks import assert_matches, threads
from support.guard import guarded

import armops
from armops.formats.onnx.operators import noise


def damaged(sample, data):
    """A few bytes, or aligned words, changed; or some cut out or repeated."""
    data = bytearray(data)
    for _ in range(sample.pick(1, 1, 2, 3)):
        at, other = (sample.integer(0, max(len(data) - 1, 0)) for _ in range(2))
        byte = bytes([sample.pick(0, 1, 2, 3, 9, 127, 128, 255, sample.integer(0, 255))])
        word = odd_values.cast(odd_values.integer(sample), "<i4").tobytes()
        aligned, stretch = slice(at - at % 4, at - at % 4 + 4), slice(at, at + sample.size(16))
        place, replacement = sample.pick(
            *[(slice(at, at + 1), byte)] * 5,
            *[(aligned, word)] * 2,
            (aligned, data[other - other % 4 :][:4]),
            (stretch, sample.pick(b"", data[stretch] * 2)),
        )
        data[place] = replacement
    return bytes(data)


def _feed(sample, info, example):
    """The example's items, in the shape and type that the file now declares. None if too many."""
    declared = example.shape if info.shape is None else info.shape
    usual = example.shape if len(declared) == example.ndim else (1,) * len(declared)
    shape = [
        size if isinstance(size, int) else sample.pick(other, other, sample.integer(0, 5))
        for size, other in zip(declared, usual, strict=True)
    ]
    x = odd_values.refilled(example, shape)
    return guarded(odd_values.cast(x, info.dtype), "end") if list(x.shape) == shape else None


def _run(model, feeds):
    noise.set_seed(0)
    return attempt(lambda: model.run(feeds), (ValueError, MemoryError))


def _tolerance(wanted):
    if wanted.dtype.kind not in "fc":
        return int(wanted.dtype in (np.int8, np.uint8))  # a float layer may round the other way
    largest = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=1))
    return largest * max(1e-4, float(np.finfo(wanted.dtype).eps))


def _is_near_overflow(x):
    """Sums of such numbers depend on their order, in which back ends differ."""
    return x.dtype.kind == "f" and (np.abs(x[np.isfinite(x)], dtype=float) > 1e29).any()


def check_file(sample, data, examples):
    """`examples` are arrays for the inputs that the file had before it was changed."""
    with threads(2):
        model = attempt(lambda: armops.load(data), armops.ModelError)
        if model is None:
            return "refused at load"
        examples = [*examples, *[np.ones(1)] * len(model.inputs)]
        feeds = {
            info.name: _feed(sample, info, example)
            for info, example in zip(model.inputs, examples, strict=False)
        }
        if any(x is None for x in feeds.values()):
            return "loaded, inputs too large"
        before = tuple(x.copy() for x in feeds.values())
        results = _run(model, feeds)
        repeated = results and _run(model, feeds)
    assert_matches(tuple(feeds.values()), before, context="an input was changed")
    if results is None:
        return "refused at run"
    assert {x.name: x.dtype for x in model.outputs} == {k: y.dtype for k, y in results.items()}
    assert_matches(tuple(repeated.values()), tuple(results.values()), context="on a second call")
    with armops.use_backend("scalar"), threads(1):
        noise.set_seed(0)
        expected = model.run(feeds)
    for name, wanted in expected.items():
        assert results[name].shape == wanted.shape, f"output {name!r}"
    try:
        for name, wanted in expected.items():
            assert_matches(results[name], wanted, _tolerance(wanted), f"output {name!r}")
    except AssertionError:
        if not any(map(_is_near_overflow, (*before, *model.source.constants.values()))):
            raise
        return "ran, too near overflow to compare"
    return "ran, as on scalar"
