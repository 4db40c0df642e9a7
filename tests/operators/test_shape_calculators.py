import math

import numpy as np
import pytest
from support import reference
from support.sampling import PADDING_NAMES, sampled

from armops import shapes

HUGE = 2**70 + 1  # beyond float64's integers and every C type


@pytest.mark.parametrize(
    ("calculator", "arguments", "expected"),
    [
        (shapes.interleaved_shape, [(5, 2)], (2, 8)),
        (shapes.interleaved_shape, [(1, 1, 8, 3)], (1, 1, 2, 12)),
        (shapes.interleaved_shape, [(7,)], (1, 28)),
        (shapes.interleaved_shape, [(0, 3)], (0, 12)),
        (shapes.interleaved_shape, [(HUGE, 1)], (2**68 + 1, 4)),
        (shapes.transpose1xw_shape, [(3, 17)], (2, 48)),
        (shapes.transpose1xw_shape, [(2, 2, 5), 4], (2, 2, 8)),
        (shapes.transpose1xw_shape, [(33,)], (3, 16)),
        (shapes.transpose1xw_shape, [(1, 2**24 + 1)], (2**20 + 1, 16)),
        (shapes.transpose1xw_itemsize_shape, [(2, 5), 1], (1, 32)),
        (shapes.transpose1xw_itemsize_shape, [(2, 9), 2], (2, 16)),
        (shapes.transpose1xw_itemsize_shape, [(2, 5), 4], (2, 8)),
        (shapes.transpose1xw_itemsize_shape, [(1, 2, 5), 8], (1, 3, 4)),
        (shapes.column_sums_shape, [(1, 3, 5)], (1, 5)),
        (shapes.column_sums_shape, [(5,)], (5,)),
        (shapes.row_sums_shape, [(1, 3, 5)], (1, 3)),
        (shapes.row_sums_shape, [(5,)], (1,)),
        (shapes.flatten_shape, [(2, 3, 4)], (24,)),
        (shapes.flatten_shape, [(1, 7, 2, 3, 4)], (1, 7, 24)),
        (shapes.flatten_shape, [(HUGE, 2, 3)], (6 * HUGE,)),
        (shapes.transposed_shape, [(1, 3, 5)], (1, 5, 3)),
        (shapes.transposed_shape, [(5,)], (5, 1)),
        (shapes.depthwise_conv_shape, [(3, 8, 9), (3, 3, 3), 2, ((0, 1), (2, 0))], (3, 4, 5)),
        (shapes.depthwise_conv_shape, [(5, 1, 3, 8, 9), (6, 1, 3, 3)], (5, 1, 6, 6, 7)),
        (shapes.conv_shape, [(1, 1, HUGE), (1, 1, 3), 2], (1, 1, 2**69)),
        (shapes.conv_shape, [(1, 1, 2**24 + 1), (1, 1, 1)], (1, 1, 2**24 + 1)),
        (shapes.conv_transpose_shape, [(1, 1, HUGE), (1, 1, 3), 2], (1, 1, 2 * HUGE + 1)),
        (shapes.conv_transpose_shape, [(2, 3, 3, 3, 3), (2, 5, 1, 2, 3, 4)], (5, 3, 4, 5, 6)),
        (shapes.pool_shape, [(1, 2, 3, 6, 5), (3, 3, 3), 3, 1, 1, True], (1, 2, 2, 3, 2)),
        (shapes.pool_shape, [(1, 23, 23), (2, 2), 2, 0, 1, True], (1, 12, 12)),
        (shapes.pool_shape, [(1, 16), 32, 32, 0, 1, True], (1, 1)),
        (shapes.im2col_shape, [(2, 3, 5, 6), (2, 3)], (2, 16, 18)),
        (shapes.resolve_padding, ["same_upper", (16, 16), 3, 1, 2], ((2, 2), (2, 2))),
        (shapes.resolve_padding, ["same", (6,), 3, 2], ((0, 1),)),
        (shapes.resolve_padding, ["same_lower", (6,), 3, 2], ((1, 0),)),
        (shapes.resolve_padding, ["same", (6,), 1, 4], ((0, 0),)),
        (shapes.resolve_padding, [(1, (2, 3)), (6, 6), 3], ((1, 1), (2, 3))),
    ],
)
def test_examples(calculator, arguments, expected):
    assert calculator(*arguments) == expected


def test_depthwise_shape_rounds_up_under_ceil_mode():
    assert shapes.depthwise_conv_shape((3, 8, 8), (3, 3, 3), 2, ceil_mode=True) == (3, 4, 4)


def test_numpy_integers_do_not_overflow():
    shape = shapes.flatten_shape(np.array([100, 100, 100], np.int8))
    assert shape == (10**6,)
    assert type(shape[0]) is int


@pytest.mark.parametrize(
    ("padding", "length"),
    {"valid": 7, "valid_longest": 8, "same_upper": 6, "same_lower": 6}.items(),
)
def test_named_transposed_lengths(padding, length):
    assert shapes.conv_transpose_shape((1, 3), (1, 1, 3), 2, padding) == (1, length)


def draw_window(sample, rank):
    """Any window, whether it fits or not."""
    sizes, kernel, stride, dilation = (
        tuple(sample.integer(1, most) for _ in range(rank)) for most in (20, 5, 4, 3)
    )
    pairs = tuple((sample.integer(0, 4), sample.integer(0, 4)) for _ in range(rank))
    return sizes, kernel, stride, sample.pick(pairs, 1, pairs, *PADDING_NAMES), dilation


def assert_shape_or_error(calculate, layout, channels, sizes):
    if min(sizes) < 1:
        with pytest.raises(ValueError, match="at least 1"):
            calculate()
    else:
        assert calculate() == arranged(layout, channels, sizes)


def arranged(layout, channels, sizes):
    return layout.arrange(np.broadcast_to(0, layout.shape(channels, sizes))).shape


@sampled
def test_conv_shape_counts_the_windows(sample):
    sizes, kernel, *walk = draw_window(sample, sample.integer(1, 3))
    layout, ceil_mode = sample.layout(), sample.flag()
    assert shapes.resolve_padding(walk[1], sizes, kernel, walk[0], walk[2]) == tuple(
        reference.pads(sizes, kernel, *walk)
    )
    options = {"ceil_mode": ceil_mode, "channels_last": layout.channels_last}
    assert_shape_or_error(
        lambda: shapes.conv_shape(arranged(layout, 4, sizes), (6, 2, *kernel), *walk, 2, **options),
        layout,
        6,
        reference.output_sizes(sizes, kernel, *walk, ceil_mode),
    )


@sampled
def test_pool_and_im2col_shapes_count_the_windows(sample):
    sizes, kernel, *walk = sample.walk(2, pool=True)
    layout, ceil_mode = sample.layout(), sample.flag()
    x, last = arranged(layout, 3, sizes), layout.channels_last
    pooled = reference.output_sizes(sizes, kernel, *walk, ceil_mode)
    assert shapes.pool_shape(x, kernel, *walk, ceil_mode, channels_last=last) == arranged(
        layout, 3, pooled
    )
    positions = math.prod(reference.output_sizes(sizes, kernel, *walk))
    shape = shapes.im2col_shape(x, kernel, *walk, bias_column=True, channels_last=last)
    assert shape == (*x[:-3], positions, 3 * math.prod(kernel) + 1)


@sampled
def test_transposed_shape_of_any_rank(sample):
    sizes, kernel, stride, padding, dilation = draw_window(sample, sample.integer(1, 4))
    extra = tuple(sample.integer(0, max(pair) - 1) for pair in zip(stride, dilation, strict=True))
    if not any(extra):
        padding = sample.pick(padding, "valid_longest")
    layout = sample.layout()
    arguments = arranged(layout, 4, sizes), (4, 3, *kernel), stride, padding, extra, 2, dilation
    assert_shape_or_error(
        lambda: shapes.conv_transpose_shape(*arguments, channels_last=layout.channels_last),
        layout,
        6,
        tuple(
            map(len, reference.transposed_crops(sizes, kernel, stride, padding, extra, dilation))
        ),
    )


@sampled
def test_matmul_shape_is_numpys(sample):
    a, b = ([sample.integer(0, 2) for _ in range(sample.integer(1, 4))] for _ in range(2))
    try:
        expected = (np.zeros(a) @ np.zeros(b)).shape
    except ValueError:
        with pytest.raises(ValueError, match="shapes"):
            shapes.matmul_shape(a, b)
    else:
        assert shapes.matmul_shape(a, b) == expected


@pytest.mark.parametrize(
    ("calculator", "arguments", "error", "message"),
    [
        (shapes.conv_shape, [(1, 2), (1, 1, 3), 2], ValueError, "at least 1, got 0"),
        (shapes.conv_shape, [(1, 4), (1, 1, 3), 2, 0, 2], ValueError, "at least 1, got 0"),
        (shapes.conv_shape, [(1, -4), (1, 1, 3)], ValueError, "got -4"),
        (shapes.conv_shape, [(1, 4.0), (1, 1, 3)], TypeError, "got 4.0"),
        (shapes.interleaved_shape, [()], ValueError, r"got shape \(\)"),
        (shapes.transpose1xw_shape, [(2, 2), 0], ValueError, "width must be at least 1, got 0"),
        (shapes.transpose1xw_itemsize_shape, [(2, 2), 3], ValueError, "itemsize .* got 3"),
        (shapes.pool_shape, [(1, 4), ()], ValueError, r"kernel_size .* got \(\)"),
        (shapes.depthwise_conv_shape, [(3, 8, 8), (4, 3, 3)], ValueError, "C = 3"),
        (shapes.resolve_padding, ["full", (4,), 3], ValueError, "'same_lower', got 'full'"),
    ],
)
def test_refusals(calculator, arguments, error, message):
    with pytest.raises(error, match=message):
        calculator(*arguments)
