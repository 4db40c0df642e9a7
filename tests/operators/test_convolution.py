import math
from functools import partial

import numpy as np
import pytest
from support import reference
from support.checks import float32, verify
from support.products import KINDS, Problem, draw_product
from support.sampling import Layout, Sampler, Walk, sampled

import armops
from armops import Quantized

MULTIPLY_ADDS = 1_000_000
slow = partial(pytest.param, marks=pytest.mark.slow)


def draw_conv(sample, kind, layout, walk, channels, ceil_mode=False):
    """`channels` is the number of groups, then each one's inputs and outputs."""
    groups, inputs, outputs = channels
    options = {"stride": walk.stride, "padding": walk.padding, "dilation": walk.dilation}
    options["ceil_mode"] = ceil_mode
    multiply = partial(reference.conv, groups=groups, **options)
    shapes = layout.shape(groups * inputs, walk.sizes), (groups * outputs, inputs, *walk.kernel)
    problem = Problem(multiply, *shapes, 0, 1, inputs * math.prod(walk.kernel))
    options["channels_last"] = layout.channels_last
    return draw_product(sample, kind, problem), options


def verify_conv(sample, kind, layout, walk, channels, ceil_mode=False):
    product, options = draw_conv(sample, kind, layout, walk, channels, ceil_mode)
    function = getattr(armops, f"conv{len(walk.sizes)}d")
    product.verify(function, armops.Conv, layout, groups=channels[0], **options)


def square(size, kernel, stride=1):
    return Walk((size, size + 1), (kernel,) * 2, (stride,) * 2, kernel // 2, (1, 1))


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("kind", KINDS)
@sampled
def test_conv(kind, rank, sample):
    walk, groups, inputs = sample.walk(rank), sample.pick(1, 1, 2, 3), sample.size(35)
    work = groups * inputs * math.prod(walk.sizes + walk.kernel) // math.prod(walk.stride)
    outputs = sample.size(min(max(MULTIPLY_ADDS // max(work, 1), 2), 50))
    verify_conv(sample, kind, sample.layout(), walk, (groups, inputs, outputs), sample.flag())


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("kind", KINDS)
@sampled
def test_depthwise_conv(kind, rank, sample):
    walk, layout = sample.walk(rank), sample.layout()
    channels = sample.size(35), 1, sample.pick(1, 1, 2, 3)
    product, options = draw_conv(sample, kind, layout, walk, channels, sample.flag())
    if kind == "float32" and sample.flag():
        product = product._replace(weight=product.weight[:, 0])
    layer = (
        partial(armops.Conv, groups=channels[0]) if len(product.weight.shape) > rank + 1 else None
    )
    product.verify(getattr(armops, f"depthwise_conv{rank}d"), layer, layout, **options)


@pytest.mark.parametrize("kind", ["float32", "requantized"])
@pytest.mark.parametrize("channels", [slow(n) if n % 8 > 1 else n for n in range(1, 18)])
def test_few_channels_at_a_guard_page(kind, channels):
    sample, layout = Sampler(), Layout(channels_last=True)
    verify_conv(sample, kind, layout, square(3, 1), (1, channels, channels))
    verify_conv(sample, kind, layout, square(4, 3), (1, channels, 3))
    verify_conv(sample, kind, layout, square(4, 3), (channels, 1, 1))


@pytest.mark.parametrize("kind", ["float32", "requantized"])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("kernel", [3, 5])
def test_tuned_depthwise_kernels(kind, kernel, stride):
    verify_conv(Sampler(), kind, Layout(True), square(14, kernel, stride), (43, 1, 1))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("channels_last", [slow(False), True])
@pytest.mark.parametrize(
    ("walk", "channels"),
    [
        (square(9, 3), (1, 33, 25)),
        slow(square(37, 3), (1, 64, 64)),
        slow(square(14, 3), (1, 130, 150)),
        slow(square(57, 1), (1, 24, 144)),
        slow(square(7, 1), (1, 960, 161)),
        slow(square(29, 1, 2), (1, 64, 128)),
        slow(square(150, 3, 2), (1, 3, 32)),
        slow(square(97, 7, 2), (1, 3, 20)),
        slow(square(75, 3), (96, 1, 1)),
        slow(square(28, 5, 2), (241, 1, 1)),
        slow(square(30, 3), (8, 12, 20)),
        slow(Walk((20_011,), (9,), (2,), "same", (3,)), (1, 2, 18)),
        slow(Walk((20_011,), (5,), (1,), "same", (1,)), (7, 1, 1)),
        slow(Walk((3000,), (400,), (160,), 0, (1,)), (1, 1, 40)),
        slow(Walk((11, 19, 21), (3, 3, 3), (1, 1, 1), 1, (1, 1, 1)), (1, 9, 18)),
    ],
)
def test_layers_that_threads_share(kind, channels_last, walk, channels):
    verify_conv(Sampler(), kind, Layout(channels_last, 2), walk, channels)


def test_depth_multiplier_keeps_a_channels_outputs_together():
    x, weight = float32([1, 10, 100]).reshape(3, 1, 1), float32(range(1, 7)).reshape(6, 1, 1)
    verify(armops.depthwise_conv2d, (x, weight), float32([1, 2, 30, 40, 500, 600]).reshape(6, 1, 1))


def test_same_padding_allows_for_dilation():
    x, weight = np.ones((1, 16, 16), np.float32), np.ones((1, 1, 3, 3), np.float32)
    taps = float32([2, 2, *[3] * 12, 2, 2])
    verify(armops.conv2d, (x, weight), np.outer(taps, taps)[None], padding="same_upper", dilation=2)


@pytest.mark.parametrize("groups", [1, 5])
@pytest.mark.parametrize("fill", [np.uint8(128), np.uint8(255), np.uint8(0), np.int8(-77)])
def test_padding_is_the_zero_point(fill, groups):
    x = Quantized(np.full((5, 4, 4), fill), 0.1, int(fill))
    weight = Quantized(Sampler().array((5, 5 // groups, 3, 3), np.uint8), 0.1, 9)
    verify(armops.conv2d, (x, weight), np.zeros((5, 4, 4), np.int32), padding=1, groups=groups)


def test_each_output_channel_has_its_own_zero_point():
    x = Quantized(np.full((1, 1, 2, 2), 130, np.uint8), 0.05, 128)
    weight = Quantized(np.full((2, 1, 2, 2), 100, np.uint8), 0.02, [5, 90], axis=0)
    expected = Quantized(np.uint8([136, 129]).reshape(1, 2, 1, 1), 0.1, 128)
    verify(armops.conv2d, (x, weight), expected, out_scale=0.1, out_zero_point=128)


@pytest.mark.parametrize("groups", [1, 17])
@pytest.mark.parametrize("kernel", [3, 5])
def test_products_of_minus_128_do_not_overflow(kernel, groups):
    x = np.full((17, 9, 9), -128, np.int8)
    weight = np.full((17, 17 // groups, kernel, kernel), -128, np.int8)
    expected = np.full((17, 10 - kernel, 10 - kernel), 16384 * weight[0].size, np.int32)
    verify(armops.conv2d, (x, weight), expected, groups=groups)
    verify(armops.Conv(weight, groups=groups), (x,), expected)


@pytest.mark.parametrize("channels", [(1, 3, 8), (1, 32, 32), (9, 1, 1)])
@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_a_special_value_reaches_only_the_windows_that_hold_it(channels, special):
    groups, inputs, outputs = channels
    x = np.ones((1, groups * inputs, 16, 16), np.float32)
    x[0, -1, 5, 6] = special
    weight = np.ones((groups * outputs, inputs, 3, 3), np.float32)
    expected = float32(reference.conv(x, weight, (1, 1), 1, (1, 1), groups))
    verify(armops.conv2d, (x, weight), expected, 1e-3, padding=1, groups=groups)
