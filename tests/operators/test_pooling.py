from functools import partial

import numpy as np
import pytest
from support import reference
from support.checks import float32, relative, stored_as, verify
from support.sampling import BYTE_TYPES, Layout, Sampler, Walk, sampled, values_of, with_values

import armops
from armops import Quantized

NAN, INF = np.nan, np.inf
slow = partial(pytest.param, marks=pytest.mark.slow)


def verify_max_pool(x, walk, layout, ceil_mode=False, indices=True):
    """x is (N, C, *sizes), and `walk` is kernel, stride, padding and dilation."""
    maxima, positions = reference.max_pool(values_of(x), *walk, ceil_mode)
    expected = layout.arrange(with_values(x, lambda _: maxima))
    pool = getattr(armops, f"max_pool{len(walk[0])}d")
    arguments = layout.arrange(x), *walk, ceil_mode
    verify(pool, arguments, expected, channels_last=layout.channels_last)
    if indices:
        expected = expected, layout.arrange(positions)
        verify(pool, (*arguments, True), expected, channels_last=layout.channels_last)


def verify_mean(sample, pool, x, arguments, means, layout):
    if x.dtype == np.float32:
        expected, within, output = float32(means), 1e-6, {}
    else:
        output = sample.output(means, x) if sample.flag() else {}
        expected, within = stored_as(means, x, **output), 1
    arguments, expected = (layout.arrange(x), *arguments), layout.arrange(expected)
    verify(pool, arguments, expected, within, channels_last=layout.channels_last, **output)


def draw_input(sample, shape, dtype):
    if dtype in BYTE_TYPES:
        return sample.pick(sample.quantized, sample.stored)(shape, dtype=dtype)
    return sample.floats(shape, dtype)


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, *BYTE_TYPES])
@sampled
def test_max_pool(dtype, rank, sample):
    (sizes, *walk), layout = sample.walk(rank, pool=True), sample.layout()
    x = draw_input(sample, layout.shape(sample.pick(1, sample.size(35)), sizes), dtype)
    if dtype not in BYTE_TYPES and sample.flag():
        x = sample.rng.choice([-1, 1, NAN, INF, -INF], x.shape, p=[0.3, 0.1, 0.05, 0.05, 0.5])
        x = x.astype(dtype)
    verify_max_pool(x, walk, layout, sample.flag(), sample.flag())


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("dtype", [np.float32, *BYTE_TYPES])
@sampled
def test_avg_pool(dtype, rank, sample):
    (sizes, *walk, _), layout = sample.walk(rank, pool=True, dilated=False), sample.layout()
    x = draw_input(sample, layout.shape(sample.size(35), sizes), dtype)
    arguments = *walk, sample.flag(), sample.flag()
    means = reference.avg_pool(reference.real(x), *arguments)
    verify_mean(sample, getattr(armops, f"avg_pool{rank}d"), x, arguments, means, layout)


@pytest.mark.parametrize("dtype", [np.float32, *BYTE_TYPES])
@sampled
def test_global_pools(dtype, sample):
    rank, layout = sample.pick(2, 1, 3), sample.layout()
    channels, *sizes = sample.shape(rank + 1, 20_000)
    x, axes = draw_input(sample, layout.shape(channels, sizes), dtype), tuple(range(2, rank + 2))
    means = reference.real(x).mean(axes, keepdims=True)
    verify_mean(sample, getattr(armops, f"global_avg_pool{rank}d"), x, (), means, layout)
    maxima = layout.arrange(with_values(x, lambda values: values.max(axes, keepdims=True)))
    pool = getattr(armops, f"global_max_pool{rank}d")
    verify(pool, (layout.arrange(x),), maxima, channels_last=layout.channels_last)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
@pytest.mark.parametrize("channels_last", [slow(False), slow(True)])
@pytest.mark.parametrize(
    ("channels", "walk"),
    [
        (1, Walk((300_007,), (3,), (2,), 1, (1,))),
        (5, Walk((40_009,), (4,), (1,), 2, (1,))),
        (3, Walk((9001,), (700,), (13,), 300, (1,))),
        (65, Walk((75, 77), (3, 3), (2, 2), 1, (1, 1))),
        (5000, Walk((5, 4), (2, 2), (2, 2), 0, (1, 1))),
        (9, Walk((17, 33, 35), (2, 3, 2), (1, 2, 2), 1, (1, 1, 1))),
    ],
)
def test_pools_that_threads_share(dtype, channels_last, channels, walk):
    sample, layout = Sampler(), Layout(channels_last)
    x = draw_input(sample, layout.shape(channels, walk.sizes), dtype)
    verify_max_pool(x, walk[1:], layout)
    means = reference.avg_pool(reference.real(x), *walk[1:4])
    pool = getattr(armops, f"avg_pool{len(walk.sizes)}d")
    verify_mean(sample, pool, x, walk[1:4], means, layout)


def test_the_first_maximum_wins_but_the_last_nan():
    expected = float32([[3, NAN, NAN, NAN]]), np.int64([[1, 3, 3, 5]])
    x = float32([[1, 3, 3, NAN, 2, NAN]])
    verify(armops.max_pool1d, (x, 3, 1), expected, return_indices=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(("kernel", "stride"), [(2, 2), (3, 1), (3, 2), (4, 3), (37, 1)])
def test_nan_in_each_lane_and_tail_position(dtype, channels_last, kernel, stride):
    x = Sampler().floats((1, 37, 37), dtype)
    np.fill_diagonal(x[0], NAN)
    verify_max_pool(x, ((kernel,), (stride,), 0, (1,)), Layout(channels_last))


@pytest.mark.parametrize("lowest", [np.float32(-INF), -INF, np.int8(-128), np.uint8(0)])
@pytest.mark.parametrize("channels_last", [False, True])
def test_a_window_of_the_lowest_value_gives_its_first_real_position(lowest, channels_last):
    x = np.full((1, 5, 4, 19), lowest)
    verify_max_pool(x, ((3, 3), (1, 2), 1, (1, 2)), Layout(channels_last))


def test_an_empty_window_is_minus_infinity():
    expected = float32([[-INF]]), np.int64([[1]])
    verify(armops.max_pool1d, (float32([[7]]), 2, 1, 1, 2), expected[0])
    verify(armops.max_pool1d, (float32([[7]]), 2, 1, 1, 2), expected, return_indices=True)


@pytest.mark.parametrize("length", [1, 2, 3])
@pytest.mark.parametrize("kernel", [5, 9])
def test_taps_that_miss_a_short_input(length, kernel):
    x = -np.arange(1, length + 1, dtype=np.float32).reshape(1, 1, -1)
    verify_max_pool(x, ((kernel,), (1,), kernel // 2, (1,)), Layout())


@pytest.mark.parametrize("width", range(2, 34))
def test_int8_max_pool_at_every_width(width):
    x = Sampler().array((1, 3, 4, width), np.int8)
    verify_max_pool(x, ((2, 2), (2, 2), 0, (1, 1)), Layout(), indices=False)
    verify_max_pool(x[:, :, 0], ((2,), (2,), 0, (1,)), Layout(), indices=False)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_ceil_mode_uses_real_elements_only(dtype):
    x = -1 - Sampler().array((1, 2, 23, 23), np.uint8).astype(np.float32)
    x = x if dtype == np.float32 else (x + 256).astype(dtype)
    assert armops.max_pool2d(x, 2, 2, ceil_mode=True).shape == (1, 2, 12, 12)
    verify_max_pool(x, ((2, 2), (2, 2), 0, (1, 1)), Layout(), ceil_mode=True)


def test_ceil_mode_drops_a_window_that_starts_past_the_data():
    x = Sampler().floats((1, 2, 3, 6, 5))
    assert armops.max_pool3d(x, 3, 3, 1, ceil_mode=True).shape == (1, 2, 2, 3, 2)
    verify_max_pool(x, ((3, 3, 3), (3, 3, 3), 1, (1, 1, 1)), Layout(), ceil_mode=True)


@pytest.mark.parametrize("dtype", BYTE_TYPES)
def test_8_bit_average_of_a_window_longer_than_the_input(dtype):
    x = Quantized(np.arange(0, 32, 2, dtype)[None], 0.5, 3)
    expected = Quantized(np.array([[15]], dtype), 0.5, 3)
    verify(armops.avg_pool1d, (x, 32, 32), expected, ceil_mode=True)


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("value", [np.uint8(255), np.int8(-128), np.float32(0.1)])
def test_long_averages_lose_nothing(value, channels_last):
    x = Layout(channels_last).arrange(np.full((1, 2, 300, 300), value))
    expected = Layout(channels_last).arrange(np.full((1, 2, 1, 1), value))
    within = relative(expected) if x.dtype == np.float32 else 0
    verify(armops.global_avg_pool2d, (x,), expected, within, channels_last=channels_last)


@pytest.mark.parametrize("stride", [None, (), []])
def test_no_stride_means_the_kernel_size(stride):
    verify(armops.max_pool1d, (float32([[1, 2, 3, 4, 5]]), [2], stride), float32([[2, 4]]))


def test_scales_for_each_channel_pass_through_a_max_pool():
    x = Sampler().quantized((3, 8), axis=0)
    expected = with_values(x, lambda values: values.reshape(3, 4, 2).max(2))
    verify(armops.max_pool1d, (x, 2), expected)


def test_scales_for_each_channel_pass_through_an_average():
    x = Sampler().quantized((3, 9), axis=0)
    means = np.rint(x.values.reshape(3, 3, 3).mean(2)).astype(x.dtype)
    verify(armops.avg_pool1d, (x, 3), with_values(x, lambda _: means))
