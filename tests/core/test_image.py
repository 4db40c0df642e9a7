"""armops.image, against a reference that samples one pixel at a time."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.checks import threads
from support.guard import EDGES, guarded

import armops
from armops import TensorInfo, image
from armops.quantization import Quantization

FITS = ("stretch", "crop", "letterbox")
ERROR = 255e-6  # on the scale of the pixels


def noise(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def fitted(old, new, fit):
    """The size that the whole frame takes, and its top left corner."""
    if fit == "stretch":
        return new, (0, 0)
    scale = (max if fit == "crop" else min)(new[0] / old[0], new[1] / old[1])
    size = [max(round(length * scale), 1) for length in old]
    return size, [math.trunc((n - s) / 2) for n, s in zip(new, size, strict=True)]


def bilinear(pixels, y, x):
    y, x = (min(max(at, 0), n - 1) for at, n in zip((y, x), pixels.shape, strict=False))
    return sum(
        (1 - abs(y - row)) * (1 - abs(x - column)) * pixels[row, column]
        for row in {math.floor(y), math.ceil(y)}
        for column in {math.floor(x), math.ceil(x)}
    )


def reference(frame, size, fit="stretch", source="rgb", order="rgb", mean=0, std=1, fill=0):
    pixels = np.atleast_3d(frame).astype(np.float64)
    rgb = pixels[..., [0, 0, 0] if pixels.shape[2] < 3 else [source.index(c) for c in "rgb"]]
    pixels = {"rgb": rgb, "bgr": rgb[..., ::-1], "grey": rgb @ [[0.299], [0.587], [0.114]]}[order]
    (height, width), (top, left) = fitted(pixels.shape[:2], size, fit)
    result = np.full((*size, pixels.shape[2]), fill, np.float64)
    for y, x in np.ndindex(*size):
        if 0 <= y - top < height and 0 <= x - left < width:
            down, across = (y - top + 0.5) / height, (x - left + 0.5) / width
            result[y, x] = bilinear(pixels, down * len(rgb) - 0.5, across * rgb.shape[1] - 0.5)
    return ((result - mean) / std)[None]


@st.composite
def recipes(draw):
    order = draw(st.sampled_from(["rgb", "bgr", "grey"]))

    def per_channel(numbers):
        return draw(numbers if order == "grey" else numbers | st.tuples(*[numbers] * 3))

    return {
        "size": draw(st.tuples(st.integers(1, 7), st.integers(1, 70))),
        "fit": draw(st.sampled_from(FITS)),
        "source": draw(st.sampled_from(["rgb", "bgr"])),
        "order": order,
        "mean": per_channel(st.floats(0, 255)),
        "std": per_channel(st.floats(1, 255)),
        "fill": per_channel(st.integers(0, 255)),
    }


frames = st.builds(
    lambda height, width, channels: noise(height, width, *channels),
    st.integers(1, 12),
    st.integers(1, 90),
    st.sampled_from([(), (1,), (2,), (3,), (3,), (4,)]),
)


@given(frames, recipes(), st.booleans(), st.sampled_from(EDGES))
def test_floats_match_the_reference(frame, recipe, channels_last, edge):
    expected = reference(frame, **recipe)
    for backend in armops.backends():
        with armops.use_backend(backend):
            result = image.prepare(guarded(frame, edge), channels_last=channels_last, **recipe)
        assert result.dtype == np.float32
        assert result.flags.c_contiguous
        result = result if channels_last else np.moveaxis(result, 1, -1)
        assert result.shape == expected.shape
        assert np.abs((result - expected) * recipe["std"]).max() <= ERROR


@given(frames, recipes(), st.booleans(), st.sampled_from([np.int8, np.uint8]), st.integers(0, 127))
def test_bytes_are_the_floats_quantized(frame, recipe, channels_last, dtype, zero_point):
    options = recipe | {"channels_last": channels_last}
    expected = armops.quantize(image.prepare(frame, **options), 0.3, zero_point, dtype=dtype)
    options |= {"dtype": dtype, "quantization": Quantization.of(dtype, 0.3, zero_point)}
    for backend in armops.backends():
        with armops.use_backend(backend):
            result = image.prepare(frame, **options)
        np.testing.assert_array_equal(result, expected.values, strict=True)


VIEWS = {
    "without alpha": lambda x: x[..., :3],
    "alpha first": lambda x: x[..., 1:],
    "colours reversed": lambda x: x[..., 2::-1],
    "one colour": lambda x: x[..., 3],
    "upside down": lambda x: x[::-1],
    "mirrored": lambda x: x[:, ::-1],
    "all reversed": lambda x: x[::-1, ::-1, ::-1],
    "every other": lambda x: x[::2, ::-2],
    "region": lambda x: x[3:, 5:],
    "rotated": np.rot90,
    "planar": lambda x: x.reshape(4, 13, 21).transpose(1, 2, 0),
    "one row repeated": lambda x: np.broadcast_to(x[-1], x.shape),
    "one byte repeated": lambda x: np.broadcast_to(x[0, 0, 0, ...], x.shape),
}


@pytest.mark.parametrize("view", VIEWS)
def test_any_strides_give_what_a_copy_gives(view, backend):
    for edge in EDGES:
        frame = VIEWS[view](guarded(noise(13, 21, 4), edge))
        for options in (
            {"fit": "letterbox", "source": "bgr"},
            {"fit": "crop", "channels_last": False, "order": "bgr"},
            {"order": "grey"},
        ):
            expected = image.prepare(frame.copy(), (17, 29), **options)
            np.testing.assert_array_equal(image.prepare(frame, (17, 29), **options), expected)


def test_threads_give_the_same_result():
    frame, results = noise(120, 160, 3), []
    for count in (1, 2, 5):
        with threads(count):
            results.append(image.prepare(frame, (96, 96), fit="letterbox", channels_last=False))
    assert all(np.array_equal(result, results[0]) for result in results[1:])


def test_a_frame_of_the_right_size_is_unchanged(backend):
    frame = noise(9, 50, 3)
    np.testing.assert_array_equal(image.prepare(frame, (9, 50), dtype=np.uint8), frame[None])


@pytest.mark.parametrize("fit", FITS)
def test_placement_says_where_a_point_lands(fit):
    frame = np.zeros((40, 60), np.uint8)
    frame[14:20, 30:36] = 255
    brightness = image.prepare(frame, (80, 80), fit=fit, order="grey")[0, ..., 0]
    centre = [np.average(at + 0.5, weights=brightness) for at in np.indices((80, 80))]
    where = image.placement((40, 60), (80, 80), fit)
    expected = [17 * where.scale_y + where.top, 33 * where.scale_x + where.left]
    assert centre == pytest.approx(expected, abs=0.05)


def input_of(shape, dtype=np.float32, *quantization):
    parameters = Quantization.of(dtype, *quantization) if quantization else None
    return TensorInfo("picture", shape, np.dtype(dtype), parameters)


@pytest.mark.parametrize(
    ("declared", "shape"),
    [
        ((1, 4, 6, 3), (1, 4, 6, 3)),
        (("batch", 3, 4, 6), (1, 3, 4, 6)),
        ((1, 1, 4, 6), (1, 1, 4, 6)),
        ((4, 6, 1), (4, 6, 1)),
        ((1, 3, "height", None), (1, 3, 8, 10)),
    ],
)
def test_to_input_takes_the_size_and_layout(declared, shape):
    assert image.to_input(noise(8, 10, 3), input_of(declared)).shape == shape


@pytest.mark.parametrize(
    ("dtype", "quantization", "options", "expected"),
    [
        (np.uint8, (1 / 128, 128), {}, lambda x: x),
        (np.int8, (1 / 255, -128), {}, lambda x: x - 128),
        (np.int8, (0.25, 3), {"mean": 100, "std": 4}, lambda x: (x - 97).clip(-128, 127)),
        (np.int32, (), {}, lambda x: x),
        (np.int32, (), {"mean": 200}, lambda x: x - 200),
    ],
)
def test_to_input_takes_the_type(dtype, quantization, options, expected):
    frame = noise(8, 10, 3)
    result = image.to_input(frame, input_of((1, 8, 10, 3), dtype, *quantization), **options)
    wanted = expected(frame.astype(int))[None].astype(dtype)
    np.testing.assert_array_equal(result, wanted, strict=True)


def test_to_input_can_give_floats_for_an_8_bit_input():
    frame, info = noise(8, 10, 3), input_of((1, 8, 10, 3), np.int8, 0.5)
    result = image.to_input(frame, info, dtype=np.float32)
    np.testing.assert_array_equal(result, frame[None].astype(np.float32), strict=True)


@pytest.mark.parametrize("shape", [None, (1, 576), (1, 8, 8, 320)])
def test_to_input_refuses_what_is_no_picture(shape):
    with pytest.raises(ValueError, match="'picture' is not a picture"):
        image.to_input(noise(8, 10, 3), input_of(shape))


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("frame", np.zeros((4, 4, 3), np.float32), TypeError),
        ("frame", np.zeros((0, 4, 3), np.uint8), ValueError),
        ("frame", np.zeros((4, 4, 5), np.uint8), ValueError),
        ("frame", np.zeros((1, 4, 4, 3), np.uint8), ValueError),
        ("size", (0, 4), ValueError),
        ("size", (4, image.MAX_SIDE + 1), ValueError),
        ("size", (4.0, 4), TypeError),
        ("fit", "pad", ValueError),
        ("source", "grey", ValueError),
        ("order", "gray", ValueError),
        ("mean", (1, 2), ValueError),
        ("mean", "imagenet", TypeError),
        ("std", (1, 0, 1), ValueError),
        ("fill", math.nan, ValueError),
        ("channels_last", "no", TypeError),
        ("dtype", np.float64, TypeError),
        ("quantization", (0.1, 0), TypeError),
        ("quantization", Quantization.of(np.int8, 0.1), ValueError),
    ],
)
def test_a_wrong_argument_is_named(name, value, error):
    with pytest.raises(error, match=f"^{name} must"):
        image.prepare(**{"frame": noise(4, 4, 3), "size": (4, 4), name: value})
