import numpy as np
import pytest
from support import reference
from support.checks import float32, stored_as, verify
from support.sampling import MOVED_TYPES, Layout, Sampler, sampled, with_values

import armops
from armops import Quantized

NUMPY_MODES = {
    "constant": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
}
LINEAR_MODES = {1: "linear", 2: "bilinear", 3: "trilinear"}


@pytest.mark.parametrize("mode", NUMPY_MODES)
@sampled
def test_pad(mode, sample):
    x = sample.array(sample.shape(sample.integer(1, 4), 3000), sample.pick(*MOVED_TYPES))
    limits = [min({"reflect": n - 1, "circular": n}.get(mode, 5), 5) for n in x.shape]
    pairs = [tuple(sample.pick(0, sample.integer(0, most)) for _ in range(2)) for most in limits]
    value = sample.pick(None, 7) if mode == "constant" else None
    expected = np.pad(x, pairs, NUMPY_MODES[mode], **({"constant_values": value} if value else {}))
    from_the_end = [side for pair in reversed(pairs) for side in pair]
    verify(armops.pad, (x, sample.pick(pairs, from_the_end), mode, value), expected)


def test_a_negative_pad_crops():
    x = float32([[1, 2, 3], [4, 5, 6]])
    verify(armops.pad, (x, (-1, 1, 0, -1)), float32([[2, 3, 0]]))


@pytest.mark.parametrize(("value", "stored"), [(None, 100), (1.5, 103), (-np.inf, 0)])
def test_quantized_padding_is_in_real_units(value, stored):
    expected = Quantized(np.uint8([stored, 7, stored]), 0.5, 100)
    verify(armops.pad, (Quantized(np.uint8([7]), 0.5, 100), (1, 1)), expected, value=value)


def test_an_empty_array_can_be_padded_with_a_constant():
    verify(armops.pad, (np.zeros((0, 2), np.float32), (0, 0, 1, 0)), float32([[3, 3]]), value=3)


def draw_parts(sample, draw_array):
    shape = sample.shape(sample.integer(1, 4), 1500)
    axis = sample.integer(-len(shape), len(shape) - 1)
    before, after = shape[:axis], shape[axis:][1:]
    lengths = [sample.size(18, least=0) for _ in range(sample.integer(1, 4))]
    return [draw_array((*before, length, *after)) for length in lengths], axis


@sampled
def test_concatenate(sample):
    dtype = sample.pick(*MOVED_TYPES)
    parts, axis = draw_parts(sample, lambda shape: sample.array(shape, dtype))
    verify(armops.concatenate, (parts, axis), np.concatenate(parts, axis))


@sampled
def test_concatenate_rescales(sample):
    parts, axis = draw_parts(sample, sample.quantized)
    real = np.concatenate([reference.real(part) for part in parts], axis)
    output = sample.output(real, parts[0])
    verify(armops.concatenate, (parts, axis), stored_as(real, parts[0], **output), 1, **output)


def test_concatenate_keeps_shared_parameters_and_takes_an_array_twice():
    q = Sampler().quantized((2, 19))
    verify(armops.concatenate, ([q, q], 1), with_values(q, lambda values: np.tile(values, 2)))


def verify_resize(x, sizes, layout, mode, align_corners=None):
    if mode.startswith("nearest"):
        exact, within = mode == "nearest-exact", 0
        expected = with_values(x, lambda values: reference.resize_nearest(values, sizes, exact))
    else:
        real = reference.resize_linear(reference.real(x), sizes, align_corners)
        is_float = x.dtype == np.float32
        expected, within = (float32(real), 2e-6) if is_float else (stored_as(real, x), 1)
    options = {"mode": mode, "align_corners": align_corners, "channels_last": layout.channels_last}
    verify(armops.resize, (layout.arrange(x), sizes), layout.arrange(expected), within, **options)


def draw_resize(sample):
    rank, layout = sample.pick(2, 1, 2, 3), sample.layout()
    longest = (200, 25, 7)[rank - 1]
    sizes = [sample.size(longest) for _ in range(rank)]
    targets = tuple(sample.pick(2 * n, sample.size(2 * longest), n) for n in sizes)
    return layout.shape(sample.size(19), sizes), targets, layout


@sampled
def test_resize_nearest(sample):
    shape, sizes, layout = draw_resize(sample)
    x = sample.quantized(shape) if sample.flag() else sample.array(shape, sample.pick(*MOVED_TYPES))
    verify_resize(x, sizes, layout, sample.pick("nearest", "nearest-exact"))


@pytest.mark.parametrize("draw", [Sampler.floats, Sampler.quantized, Sampler.stored])
@sampled
def test_resize_linear(draw, sample):
    shape, sizes, layout = draw_resize(sample)
    verify_resize(draw(sample, shape), sizes, layout, LINEAR_MODES[len(sizes)], sample.flag())


def test_scale_factor_maps_the_coordinates():
    x = float32([[[0, 10, 20]]])
    verify(armops.resize, (x,), float32([[[0, 0, 10, 20]]]), scale_factor=1.5)
    expected = float32([[[0, 5, 35 / 3, 55 / 3]]])
    verify(armops.resize, (x,), expected, 4e-6, scale_factor=1.5, mode="linear")


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("shape", [(1, 3, 240, 321), (2, 70, 33, 41)])
def test_pictures_that_threads_share(dtype, channels_last, shape):
    x = Sampler().array(shape, dtype)
    for mode in ("nearest", "bilinear"):
        verify_resize(x, (131, 157), Layout(channels_last), mode)
    verify(armops.pad, (x, (1, 2, 3, 4)), np.pad(x, [(0, 0), (0, 0), (3, 4), (1, 2)]))
    verify(armops.concatenate, ([x, x[..., 1:]], 3), np.concatenate([x, x[..., 1:]], 3))
