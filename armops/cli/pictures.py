"""Turns a picture file into a model's input, and says how."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from armops import image
from armops.cli.terminal import shape_text
from armops.graph import Array
from armops.graph.source import TensorInfo

IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)

# For a model that takes any size. Most such networks halve the picture five times.
_LONGEST_FREE_SIDE = 640
_FREE_SIDE_STEP = 32

_FITS = {"crop": "centre crop", "stretch": "stretched", "letterbox": "letterboxed"}


class Preparation(NamedTuple):
    """`mean` and `std` are in the order of the model's channels."""

    fit: str
    bgr: bool
    mean: tuple[float, ...] | None
    std: tuple[float, ...] | None


def open_picture(path: Path) -> Image.Image:
    """Upright 8-bit RGB as a viewer would show it, on white where it is transparent."""
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        try:
            picture = _eight_bit(ImageOps.exif_transpose(Image.open(file)))
            if picture.mode.endswith(("A", "a")) or "transparency" in picture.info:
                white = Image.new("RGBA", picture.size, "white")
                picture = Image.alpha_composite(white, picture.convert("RGBA"))
            return picture.convert("RGB")
        except UnidentifiedImageError:
            raise ValueError(f"{path} is neither a picture nor a .npy file") from None
        except Exception as error:  # each of Pillow's decoders has errors of its own
            raise ValueError(f"cannot read the picture {path}: {error}") from error


def _eight_bit(picture: Image.Image) -> Image.Image:
    """Pillow's own conversion clips wider samples instead of scaling them."""
    if not picture.mode.startswith(("I", "F")):
        return picture
    samples = np.nan_to_num(np.asarray(picture, np.float32))
    ranges = (1, 255, 65535) if picture.mode == "F" else (65535,)
    white = next((top for top in ranges if samples.max() <= top), samples.max())
    return Image.fromarray(np.rint(np.maximum(samples, 0) * (255 / white)).astype(np.uint8))


def _free_sides(picture: Image.Image) -> list[int]:
    steps = min(1, _LONGEST_FREE_SIDE / max(picture.size)) / _FREE_SIDE_STEP
    return [max(round(side * steps), 1) * _FREE_SIDE_STEP for side in picture.size[::-1]]


def _layout(info: TensorInfo) -> tuple[bool, int, list[int | str | None]]:
    """Whether channels are last, how many there are, and the height and width."""
    shape = info.shape or ()
    if len(shape) == 3 or (len(shape) == 4 and (shape[0] == 1 or not isinstance(shape[0], int))):
        for channels in (3, 1):
            if shape[-1] == channels:
                return True, channels, list(shape[-3:-1])
            if shape[-3] == channels:
                return False, channels, list(shape[-2:])
    raise ValueError(
        f"input {info.name!r} of shape {shape_text(info.shape)} does not take one picture;"
        " give it a .npy file"
    )


def _resized(picture: Image.Image, height: int, width: int, fit: str) -> Array:
    """Pillow's filter averages all the pixels that it shrinks, as in most models' training."""
    size, bicubic = (width, height), Image.Resampling.BICUBIC
    if fit == "stretch":
        return np.asarray(picture.resize(size, bicubic))
    return np.asarray((ImageOps.fit if fit == "crop" else ImageOps.pad)(picture, size, bicubic))


def _normalization(how: Preparation, channels: int) -> tuple[Array, Array]:
    """On the scale of 0 to 255. Fractions can only be meant for pixels from 0 to 1."""
    given = [*(how.mean or ()), *(how.std or ())]
    scale = 255 if all(abs(n) <= 1 for n in given) and any(n % 1 for n in given) else 1
    if how.std and min(how.std) <= 0:
        raise ValueError(f"--std must be above 0, got {_numbers(np.array(how.std))}")
    if any(len(values or ()) > channels for values in (how.mean, how.std)):
        raise ValueError("the model takes a grey picture, so --mean and --std are one number each")

    def chosen(values: tuple[float, ...] | None, imagenet: tuple[float, ...]) -> Array:
        if values:
            return np.array([value * scale for value in values])
        in_order = np.array(imagenet[:: -1 if how.bgr else 1])
        return in_order if channels == 3 else in_order.mean(keepdims=True)

    return chosen(how.mean, IMAGENET_MEAN), chosen(how.std, IMAGENET_STD)


def _numbers(values: Array) -> str:
    return ",".join(f"{value:g}" for value in values)


def picture_input(path: Path, info: TensorInfo, how: Preparation) -> tuple[Array, str]:
    """The array for `info`, and a phrase that tells what was done."""
    picture = open_picture(path)
    channels_last, channels, sides = _layout(info)
    height, width = (
        side if isinstance(side, int) else free
        for side, free in zip(sides, _free_sides(picture), strict=True)
    )
    order = "grey" if channels == 1 else "bgr" if how.bgr else "rgb"
    options: dict[str, Any] = {"order": order, "channels_last": channels_last}
    customised = bool(how.mean or how.std)
    if info.dtype.kind == "f" or (customised and info.quantization):
        mean, std = _normalization(how, channels)
        options.update(mean=mean, std=std)
        values = f"(pixel - mean {_numbers(mean)}) / std {_numbers(std)}"
        values += "" if customised else " (ImageNet's; --mean and --std change them)"
    elif customised:
        raise ValueError(f"input {info.name!r} takes {info.dtype} pixels, so drop --mean and --std")
    else:
        values = "pixel - 128" if info.dtype == np.int8 else "pixels as they are"
    array = image.to_input(_resized(picture, height, width, how.fit), info, **options)
    colours = order.upper() if channels == 3 else order
    return array, f"{_FITS[how.fit]}, {width}x{height} {colours}, {values}"
