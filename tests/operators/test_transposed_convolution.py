import math
from functools import partial

import numpy as np
import pytest
from support import reference
from support.checks import float32, verify
from support.products import KINDS, Problem, draw_product
from support.sampling import Layout, Sampler, Walk, sampled

import armops


def verify_transposed(sample, kind, layout, walk, extra, channels):
    groups, inputs, outputs = channels
    options = {"stride": walk.stride, "padding": walk.padding, "dilation": walk.dilation}
    options |= {"output_padding": extra, "groups": groups}
    shapes = layout.shape(groups * inputs, walk.sizes), (groups * inputs, outputs, *walk.kernel)
    axis = 0 if inputs == outputs == 1 else 1
    multiply = partial(reference.conv_transpose, **options)
    problem = Problem(multiply, *shapes, axis, 1, inputs * math.prod(walk.kernel))
    function = getattr(armops, f"conv_transpose{len(walk.sizes)}d")
    draw_product(sample, kind, problem).verify(
        function, armops.ConvTranspose, layout, channels_last=layout.channels_last, **options
    )


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("kind", KINDS)
@sampled
def test_conv_transpose(kind, rank, sample):
    _, kernel, stride, padding, dilation = sample.walk(rank)
    sizes = tuple(sample.size((70, 13, 4)[rank - 1]) for _ in range(rank))
    extra = tuple(sample.integer(0, max(pair) - 1) for pair in zip(stride, dilation, strict=True))
    kept = reference.transposed_crops(sizes, kernel, stride, padding, extra, dilation)
    if not all(kept) or sample.pick(False, False, False, True):
        padding, extra = "valid_longest", (0,) * rank
    dense = sample.pick(1, 1, 2, 3), sample.size(18), sample.size(18)
    channels = sample.pick(dense, dense, (sample.size(18), 1, sample.pick(1, 2)))
    walk = Walk(sizes, kernel, stride, padding, dilation)
    verify_transposed(sample, kind, sample.layout(), walk, extra, channels)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(
    ("walk", "channels"),
    [
        (Walk((41, 39), (2, 2), (2, 2), 0, (1, 1)), (1, 48, 24)),
        (Walk((23, 25), (4, 4), (2, 2), 1, (1, 1)), (1, 140, 35)),
        (Walk((40, 41), (4, 4), (2, 2), 1, (1, 1)), (50, 1, 1)),
        (Walk((3001,), (16,), (8,), 4, (1,)), (1, 20, 10)),
    ],
)
def test_layers_that_threads_share(kind, channels_last, walk, channels):
    extra = (0,) * len(walk.sizes)
    verify_transposed(Sampler(), kind, Layout(channels_last, 2), walk, extra, channels)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [1, 10, 102, 20, 203, 30, 300]),
        ({"padding": "valid"}, [1, 10, 102, 20, 203, 30, 300]),
        ({"padding": "valid_longest"}, [1, 10, 102, 20, 203, 30, 300, 0]),
        ({"output_padding": 1}, [1, 10, 102, 20, 203, 30, 300, 0]),
        ({"padding": "same_upper"}, [1, 10, 102, 20, 203, 30]),
        ({"padding": "same_lower"}, [10, 102, 20, 203, 30, 300]),
        ({"padding": "same_upper", "output_padding": 1}, [10, 102, 20, 203, 30, 300]),
        ({"padding": [(2, 1)]}, [102, 20, 203, 30]),
    ],
)
def test_examples(options, expected):
    x, weight = float32([[1, 2, 3]]), float32([[[1, 10, 100]]])
    verify(armops.conv_transpose1d, (x, weight), float32([expected]), stride=2, **options)


@pytest.mark.parametrize("padding", ["same_upper", "same_lower"])
def test_same_makes_up_a_shortfall_at_the_end(padding):
    arguments = float32([[1, 2, 3]]), float32([[[1]]]), float32([0.5])
    expected = float32([[1, 0, 2, 0, 3, 0]]) + 0.5
    verify(armops.conv_transpose1d, arguments, expected, stride=2, padding=padding)


def test_same_is_worked_out_for_each_axis():
    walk = Walk((4, 5), (3, 6), (2, 2), "same", (1, 1))
    verify_transposed(Sampler(), "float32", Layout(True), walk, (0, 0), (1, 2, 3))


def test_no_inserted_zero_is_multiplied():
    x, weight = float32([[1, 2, 3]]), float32([[[1, np.inf]]])
    expected = float32([[1, np.inf, 2, np.inf, 3, np.inf]])
    verify(armops.conv_transpose1d, (x, weight), expected, stride=2)
