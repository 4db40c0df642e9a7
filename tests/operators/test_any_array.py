"""Rules that hold for every operator: which arrays it takes, and what it does with `out`."""

import pickle

import numpy as np
import pytest
from support.catalogue import BYTE_CALLS, CALLS, FLOAT_CALLS
from support.checks import assert_matches, each_array, float32, threads, verify
from support.guard import guarded
from support.sampling import Sampler, misaligned, values_of, with_values

import armops

NOT_OPERATORS = {"Model", "ModelError", "Quantized", "TensorInfo", "load", "trace", "use_backend"}
NOT_OPERATORS |= {"backend", "backends", "get_num_threads", "set_num_threads"}
MOVES = {"interleave4x4", "transpose1xw", "transpose", "flatten", "im2col", "pad", "concatenate"}

# These rules are kept in Python, so a few operators are enough under emulation.
QUICK = {"transpose", "conv2d", "Linear", "max_pool1d", "add"}


def each_of(calls):
    slow = pytest.mark.slow
    cases = [pytest.param(c, id=c.label, marks=() if c.name in QUICK else slow) for c in calls]
    return pytest.mark.parametrize("call", cases)


every_call = each_of(CALLS)


def stepped(a):
    view = np.zeros([2 * size for size in a.shape], a.dtype)[(slice(None, None, 2),) * a.ndim]
    view[...] = a
    return view


def cropped(a):
    """As a frame sliced `[..., :3]`, or a column of a matrix."""
    return np.concatenate([a, a], -1)[..., : a.shape[-1]] if a.ndim > 1 else np.c_[a, a][:, 0]


def record_field(a):
    """Strides that are no multiple of the item's size."""
    records = np.zeros(a.shape, [("flag", np.uint8), ("value", a.dtype)])
    records["value"] = a
    return records["value"]


def read_only(a):
    return np.frombuffer(a.tobytes(), a.dtype).reshape(a.shape)


class Subclass(np.ndarray):
    pass


WRITEABLE = [
    stepped,
    cropped,
    lambda a: np.flip(guarded(np.flip(a), "end")),
    lambda a: a[..., ::-1].copy()[..., ::-1],
    lambda a: a.copy("F"),
    misaligned,
    record_field,
    lambda a: a.copy().view(Subclass),
]
READABLE = [*WRITEABLE, read_only, lambda a: a.astype(a.dtype.newbyteorder()), memoryview]


def test_the_catalogue_has_every_public_operator():
    public = {name for name in armops.__all__ if callable(getattr(armops, name))}
    assert {call.name for call in CALLS} == public - NOT_OPERATORS


@every_call
def test_any_array_gives_what_a_clean_copy_gives(call):
    expected = call()
    for disguise in READABLE:
        assert_matches(call(*each_array(call.arrays, disguise)), expected, context=str(disguise))


@every_call
def test_broadcast_arrays(call):
    views = each_array(call.arrays, lambda a: np.broadcast_to(a[..., :1], a.shape))
    assert_matches(call(*views), call(*each_array(views, lambda a: a.copy())))


@every_call
def test_an_empty_batch_on_several_threads(call):
    x, *others = call.arrays
    with threads(4):
        result = call(with_values(x, lambda values: values[:0]), *others)
    assert_matches(result, with_values(call(), lambda values: values[:0]))


@every_call
def test_results_are_fresh_and_inputs_are_untouched(call):
    arrays = each_array(call.arrays, np.copy)
    result = call(*arrays)
    kept = with_values(result, np.copy)
    for array, original in zip(arrays, call.arrays, strict=True):
        assert_matches(array, original)
        values_of(array)[...] = 1
    call(*arrays)
    assert_matches(result, kept)
    assert values_of(result).flags.carray


@every_call
def test_out_may_be_any_writeable_array(call):
    expected = call()
    for disguise in WRITEABLE:
        out = disguise(np.zeros_like(values_of(expected)))
        assert values_of(call(out=out)).__array_interface__ == out.__array_interface__
        assert_matches(np.asarray(out), values_of(expected), context=str(disguise))


@every_call
def test_out_may_overlap_the_input(call):
    expected, (x, *others) = values_of(call()), call.arrays
    for x_offset, out_offset in ((0, 0), (0, 8), (8, 0)):
        memory = bytearray(values_of(x).nbytes + expected.nbytes + 8)
        inside = np.ndarray(x.shape, x.dtype, memory, x_offset)
        inside[...] = values_of(x)
        out = np.ndarray(expected.shape, expected.dtype, memory, out_offset)
        call(with_values(x, lambda _, inside=inside: inside), *others, out=out)
        assert_matches(out, expected)


@every_call
def test_a_wrong_out_is_refused_untouched(call):
    like = values_of(call())
    for out, error in (
        (np.ones((1, *like.shape), like.dtype), ValueError),
        (np.ones(like.size + 1, like.dtype), ValueError),
        (np.ones(like.shape, np.float64), TypeError),
        (read_only(np.ones_like(like)), ValueError),
        (np.ones_like(like).tolist(), TypeError),
    ):
        with pytest.raises(error, match="out must"):
            call(out=out)
        assert np.all(np.equal(out, 1))


def test_out_may_overlap_the_second_operand(backend):
    a, b = Sampler().floats((2, 40, 40))
    expected = armops.matmul(a, b)
    assert_matches(armops.matmul(a, b, out=b), expected)


def test_a_quantized_out_must_have_the_results_parameters():
    out = armops.Quantized(np.ones(2, np.int8), 0.25)
    assert armops.quantize(float32([1, 2]), 0.25, out=out) is out
    with pytest.raises(ValueError, match="Quantized out"):
        armops.quantize(float32([3, 4]), 0.5, out=out)
    assert out.values.tolist() == [4, 8]


def test_out_for_indices_is_a_pair_and_neither_is_written_if_one_is_wrong():
    x, maxima = float32([[1, 2, 3, 4]]), np.zeros((1, 2), np.float32)
    for out in (maxima, (maxima,), (maxima, np.zeros((1, 2), np.int32))):
        with pytest.raises(TypeError, match="out must"):
            armops.max_pool1d(x, 2, return_indices=True, out=out)
    assert not maxima.any()


def test_an_out_whose_items_share_memory_is_refused():
    out = np.lib.stride_tricks.as_strided(np.zeros(1, np.float32), (3,), (0,))
    with pytest.raises(ValueError, match="out must"):
        armops.relu(float32([1, 2, 3]), out=out)


@each_of(call for call in FLOAT_CALLS if call.name not in MOVES and "max_pool" not in call.name)
def test_arithmetic_refuses_float64_and_names_the_cast(call):
    for index, array in enumerate(call.arrays):
        arrays = [*call.arrays[:index], array.astype(np.float64), *call.arrays[index + 1 :]]
        with pytest.raises(TypeError, match=r"got float64.*astype\(numpy.float32\)"):
            call(*arrays)


@each_of(FLOAT_CALLS)
def test_things_that_are_not_arrays_of_numbers_are_refused(call):
    x, *others = call.arrays
    for wrong in (x.astype(object), x.astype(str), None, "text", np.ma.masked_less(x, 0)):
        with pytest.raises(TypeError):
            call(wrong, *others)


@each_of(BYTE_CALLS)
def test_a_scale_for_each_index_of_any_axis_is_right_or_refused(call):
    x, *others = call.arrays
    expected = call()
    for axis, size in enumerate(x.shape):
        spread = armops.Quantized(x.values, [x.scale] * size, x.zero_point, axis)
        try:
            result = call(spread, *others)
        except ValueError as error:
            assert "axis" in str(error)  # noqa: PT017
        else:
            within = int(isinstance(expected, armops.Quantized))
            assert_matches(values_of(result), values_of(expected), within)


def test_a_result_of_no_change_is_still_a_copy():
    x = float32([[[1, 2, 3]]])
    for unchanged in (
        armops.pad(x, (0, 0)),
        armops.concatenate([x]),
        armops.resize(x, 3),
        armops.max_pool1d(x, 1),
        armops.clamp(x, -np.inf),
    ):
        assert_matches(unchanged, x)
        assert not np.shares_memory(unchanged, x)


def test_an_array_with_many_axes():
    x = Sampler().floats((2,) * 12)
    other = x[(slice(None), slice(1)) * 6]
    verify(armops.add, (x, other), x + other)
    verify(armops.pad, (x, (1, 0) * 9), np.pad(x, [(0, 0)] * 3 + [(1, 0)] * 9))


def test_operators_pickle_by_name():
    for name in {call.name for call in CALLS}:
        assert pickle.loads(pickle.dumps(getattr(armops, name))) is getattr(armops, name)
