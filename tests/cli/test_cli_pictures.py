"""Pictures as people save them, and their way into a model's input."""

import numpy as np
import pytest
from PIL import Image

from armops.cli.pictures import Preparation, open_picture, picture_input
from armops.graph.source import TensorInfo
from armops.quantization import Quantization

ORANGE, GREY = (255, 102, 0), (102, 102, 102)
DEFAULT = Preparation("crop", False, None, None)


def plain(colour, size=(6, 4)):
    return Image.new("RGB", size, colour)


@pytest.mark.parametrize(
    ("name", "picture", "expected"),
    [
        ("rgb.bmp", plain(ORANGE), ORANGE),
        ("grey.png", plain(GREY).convert("L"), GREY),
        ("bits.png", plain("white").convert("1"), (255, 255, 255)),
        ("palette.gif", plain(ORANGE).convert("P"), ORANGE),
        ("opaque.png", plain(ORANGE).convert("RGBA"), ORANGE),
        ("clear.png", Image.new("RGBA", (6, 4), (9, 9, 9, 0)), (255, 255, 255)),
        ("grey-alpha.png", Image.new("LA", (6, 4), (0, 153)), GREY),
        ("cmyk.jpg", plain(ORANGE).convert("CMYK"), ORANGE),
        ("sixteen.png", Image.fromarray(np.full((4, 6), 102 * 257, np.uint16)), GREY),
        ("sixteen.tif", Image.fromarray(np.full((4, 6), 102 * 257, ">u2")), GREY),
        ("float.tif", Image.fromarray(np.full((4, 6), 0.4, np.float32)), GREY),
    ],
)
def test_modes(tmp_path, name, picture, expected):
    picture.save(tmp_path / name)
    pixels = np.asarray(open_picture(tmp_path / name))
    np.testing.assert_allclose(pixels.astype(int), np.full((4, 6, 3), expected), atol=1)


def test_exif_rotation(tmp_path):
    upright = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    Image.fromarray(np.rot90(upright)).save(tmp_path / "turned.png", exif=exif)
    np.testing.assert_array_equal(open_picture(tmp_path / "turned.png"), upright)


def test_damaged_and_huge_pictures(tmp_path, monkeypatch):
    path = tmp_path / "picture.png"
    Image.effect_noise((64, 64), 50).save(path)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(ValueError, match=r"cannot read the picture .*truncated"):
        open_picture(path)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 64 * 63)
    with pytest.raises(ValueError, match="exceeds limit"):
        open_picture(path)


@pytest.fixture
def prepared(tmp_path):
    def prepare(shape, dtype=np.float32, picture=None, quantization=None, **how):
        (picture or plain(ORANGE)).save(tmp_path / "picture.png")
        info = TensorInfo("x", shape, np.dtype(dtype), quantization)
        return picture_input(tmp_path / "picture.png", info, DEFAULT._replace(**how))

    return prepare


@pytest.mark.parametrize(
    ("dtype", "how", "pixel", "words"),
    [
        ("float32", {}, [2.2489, -0.25, -1.8044], "mean 123.675,116.28,103.53"),
        ("float32", {"bgr": True}, [-1.8044, -0.25, 2.2489], "BGR"),
        ("float32", {"mean": (0,), "std": (1,)}, ORANGE, "mean 0) / std 1"),
        ("float32", {"mean": (127.5,), "std": (127.5,)}, [1, -0.2, -1], "std 127.5"),
        ("float32", {"mean": (0.5,), "std": (0.5,)}, [1, -0.2, -1], "std 127.5"),
        ("uint8", {}, ORANGE, "pixels as they are"),
        ("int32", {}, ORANGE, "pixels as they are"),
        ("int8", {}, [127, -26, -128], "pixel - 128"),
        (
            "int8",
            {"mean": (0,), "std": (255,), "quantization": Quantization.of("int8", 0.01, -50)},
            [50, -10, -50],
            "std 255",
        ),
    ],
)
def test_values(prepared, dtype, how, pixel, words):
    array, note = prepared((1, 2, 2, 3), dtype, **how)
    assert array.dtype == dtype
    np.testing.assert_allclose(array, np.full((1, 2, 2, 3), pixel), atol=1e-4)
    assert words in note


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ((1, 3, 5, 7), (1, 3, 5, 7)),
        ((None, 5, 7, 1), (1, 5, 7, 1)),
        ((3, 5, 7), (3, 5, 7)),
        (("n", 3, "h", "w"), (1, 3, 320, 640)),
    ],
)
def test_layouts(prepared, declared, expected):
    assert prepared(declared, picture=plain(ORANGE, (1000, 500)))[0].shape == expected


def test_shrinking_averages_fine_detail(prepared):
    stripes = Image.fromarray(np.tile(np.uint8([0, 0, 0, 255]), (64, 16)))
    array, _ = prepared((1, 8, 8, 3), np.uint8, stripes)
    np.testing.assert_allclose(array[0, :, 2:-2].astype(int), 64, atol=1)


def test_fits(prepared):
    wide = plain("white", (12, 4))
    wide.paste("black", (0, 0, 3, 4))

    def grey(fit):
        return prepared((1, 4, 4, 1), np.uint8, wide, fit=fit)[0].reshape(4, 4)

    assert (grey("crop") == 255).all()
    assert (grey("stretch")[:, 0] < 60).all()
    assert not grey("letterbox")[0].any()
