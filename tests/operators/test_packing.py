import numpy as np
import pytest
from support import reference
from support.checks import float32, verify
from support.sampling import BYTE_TYPES, MOVED_TYPES, Sampler, sampled, values_of, with_values

import armops


def draw_matrices(sample):
    shape = sample.shape(sample.pick(2, 2, 3, 4), least=sample.pick(1, 1, 1, 0))
    if sample.pick(False, False, True):
        return sample.quantized(shape)
    return sample.array(shape, sample.pick(*MOVED_TYPES))


def verify_packers(a):
    width = 16 // a.dtype.itemsize
    verify(armops.interleave4x4, (a,), with_values(a, reference.interleave4x4))
    verify(armops.transpose1xw, (a,), with_values(a, lambda b: reference.transpose1xw(b, width)))
    verify(armops.transpose, (a,), with_values(a, lambda values: values.swapaxes(-1, -2)))


def verify_sums(a):
    values = values_of(a)
    dtype = np.float32 if a.dtype == np.float32 else np.int32
    for operator, axis in ((armops.row_sums, -1), (armops.column_sums, -2)):
        within = 3e-7 * np.abs(values).sum(axis, float) if dtype == np.float32 else 0
        verify(operator, (a,), values.sum(axis, float).astype(dtype), within)


def test_interleave_example():
    expected = float32([[1, 3, 5, 7, 2, 4, 6, 8], [9, 0, 0, 0, 10, 0, 0, 0]])
    verify(armops.interleave4x4, (float32(range(1, 11)).reshape(5, 2),), expected)


def test_transpose1xw_example():
    expected = float32([[1, 2, 3, 4, 6, 7, 8, 9], [5, 0, 0, 0, 10, 0, 0, 0]])
    verify(armops.transpose1xw, (float32(range(1, 11)).reshape(2, 5),), expected)


@pytest.mark.parametrize(
    ("channels_last", "first_row"),
    [(False, [1, 2, 4, 5, 11, 12, 14, 15, 1]), (True, [1, 11, 2, 12, 4, 14, 5, 15, 1])],
)
def test_im2col_example(channels_last, first_row):
    x = float32([[[[1, 2, 3], [4, 5, 6]], [[11, 12, 13], [14, 15, 16]]]])
    x = np.moveaxis(x, 1, -1) if channels_last else x
    expected = float32([[first_row, [value + 1 for value in first_row[:-1]] + [1]]])
    verify(armops.im2col, (x, 2), expected, bias_column=True, channels_last=channels_last)


def test_a_vector_is_one_row():
    vector = float32([1, 2])
    verify(armops.interleave4x4, (vector,), float32([[1, 0, 0, 0, 2, 0, 0, 0]]))
    verify(armops.transpose1xw, (vector,), float32([[1, 2, 0, 0]]))
    verify(armops.transpose, (vector,), float32([[1], [2]]))
    verify(armops.row_sums, (vector,), float32([3]))
    verify(armops.column_sums, (vector,), vector)


@sampled
def test_packers(sample):
    verify_packers(draw_matrices(sample))


@sampled
def test_transpose1xw_of_any_width(sample):
    b, width = draw_matrices(sample), sample.size(40)
    expected = with_values(b, lambda values: reference.transpose1xw(values, width))
    verify(armops.transpose1xw, (b, width), expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64, np.complex128])
@pytest.mark.parametrize("shape", [(3, 5), (16, 16), (35, 19), (18, 67)])
def test_packers_for_each_item_size(dtype, shape):
    values = Sampler().array(shape, np.uint8).astype(dtype)
    verify_packers(values + 1j * values[::-1] if dtype == np.complex128 else values)


def test_moves_keep_the_bits_of_a_nan(backend):
    bits = np.full((9, 9), 0x7F800001, np.uint32)  # signalling
    assert (armops.transpose(bits.view(np.float32)).view(np.uint32) == bits).all()


@pytest.mark.parametrize(("axis", "moved"), [(0, 0), (1, 2), (2, 1)])
def test_transpose_takes_the_scales_along(axis, moved):
    q = Sampler().quantized((2, 3, 4), axis)
    expected = armops.Quantized(q.values.swapaxes(1, 2), q.scale, q.zero_point, moved)
    verify(armops.transpose, (q,), expected)


@sampled
def test_flatten(sample):
    x = sample.array(sample.shape(sample.integer(3, 5)), sample.pick(*MOVED_TYPES))
    verify(armops.flatten, (x,), x.reshape(*x.shape[:-3], -1))


@pytest.mark.parametrize("dtype", [np.float32, *BYTE_TYPES])
@sampled
def test_sums(dtype, sample):
    shape = sample.shape(sample.pick(2, 2, 3), 20_000, least=sample.pick(1, 1, 1, 0))
    if dtype == np.float32:
        verify_sums(sample.floats(shape))
    else:
        verify_sums(sample.pick(sample.stored, sample.quantized)(shape, dtype=dtype))


@pytest.mark.parametrize("value", [np.uint8(255), np.int8(-128), np.int8(127)])
@pytest.mark.parametrize("shape", [(2, 70_001), (1100, 35)])
def test_sums_outgrow_16_bits(value, shape):
    verify_sums(np.full(shape, value))


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.uint8, np.float64])
@sampled
def test_im2col(dtype, sample):
    (sizes, *walk), layout = sample.walk(2), sample.layout()
    shape = layout.shape(sample.size(17), sizes)
    quantized = dtype in BYTE_TYPES and sample.flag()
    x = sample.quantized(shape, dtype=dtype) if quantized else sample.array(shape, dtype)
    fill, last = x.zero_point if quantized else 0, layout.channels_last
    expected = with_values(x, lambda values: reference.im2col(values, *walk, fill, last))
    if bias_column := dtype not in BYTE_TYPES and sample.flag():
        expected = np.pad(expected, [(0, 0), (0, 0), (0, 1)], constant_values=1)
    options = {"bias_column": bias_column, "channels_last": last}
    verify(armops.im2col, (layout.arrange(x), *walk), layout.unbatched(expected), **options)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
@pytest.mark.parametrize("shape", [(701, 1030), (3, 200_001), (200_001, 3), (37, 65, 257)])
def test_matrices_that_threads_share(dtype, shape):
    a = Sampler().array(shape, dtype)
    verify_sums(a)
    verify_packers(a)
