"""Gives each of a model's inputs an array: from the command line, or else made up."""

import argparse
import re
from pathlib import Path
from typing import TypeVar

import numpy as np

from armops.cli.terminal import shape_text
from armops.graph import Array
from armops.graph.source import Source, TensorInfo
from armops.model import Model
from armops.shapes import Shape

_Value = TypeVar("_Value")

_USUAL_PICTURE_SIDE = 224


class Feeds:
    """Inputs that `options` does not give are zeros, or seeded noise if `random`."""

    def __init__(self, source: Source, options: argparse.Namespace, random: bool = False) -> None:
        names = [info.name for info in source.inputs]
        texts = _assign([_split_name(text, names) for text in options.inputs], names)
        shapes = _assign(options.shape, names)
        self.arrays: dict[str, Array] = {}
        self._origins: dict[str, str] = {}
        self.has_guessed_sizes = False
        for declared in source.inputs:
            info = declared._replace(shape=shapes.get(declared.name, declared.shape))
            if info.name in texts:
                array, origin = _given(texts[info.name], source, info, options)
            else:
                array, origin = _made_up(source, info, random)
                self.has_guessed_sizes |= array.shape != info.shape
            self.arrays[info.name], self._origins[info.name] = array, origin

    def run(self, model: Model) -> dict[str, Array]:
        try:
            return model.run(self.arrays)
        except ValueError as error:
            if not self.has_guessed_sizes:
                raise
            shapes = ", ".join(shape_text(x.shape) for x in self.arrays.values())
            raise ValueError(f"{error}; inputs of {shapes} were a guess, so try --shape") from error

    def report(self) -> list[dict[str, object]]:
        return [
            {"name": name, "shape": x.shape, "dtype": str(x.dtype), "from": self._origins[name]}
            for name, x in self.arrays.items()
        ]

    def lines(self) -> list[str]:
        return [
            f"{name} {shape_text(x.shape)} {x.dtype}: {self._origins[name]}"
            for name, x in self.arrays.items()
        ]


def _split_name(text: str, names: list[str]) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    return (name, value) if equals and (name in names or not Path(text).exists()) else ("", text)


def _assign(pairs: list[tuple[str, _Value]], names: list[str]) -> dict[str, _Value]:
    """Values without a name go to the remaining inputs in order."""
    listed = ", ".join(map(repr, names)) or "none"
    if len(pairs) > len(names):
        raise ValueError(f"{len(pairs)} values are too many; the model's inputs are {listed}")
    taken = {name for name, _ in pairs}
    remaining = (name for name in names if name not in taken)
    assigned: dict[str, _Value] = {}
    for name, value in pairs:
        if name and name not in names:
            raise ValueError(f"the model has no input {name!r}; its inputs are {listed}")
        if name in assigned:
            raise ValueError(f"input {name!r} is given twice")
        assigned[name or next(remaining)] = value
    return assigned


def _given(
    text: str, source: Source, info: TensorInfo, options: argparse.Namespace
) -> tuple[Array, str]:
    path = Path(text)
    if re.fullmatch(r"-?[0-9]+(\.[0-9]*)?", text) and not path.exists():
        return _filled(text, _usual_shape(source, info), info), text
    with path.open("rb") as file:
        if file.peek(len(np.lib.format.MAGIC_PREFIX)).startswith(np.lib.format.MAGIC_PREFIX):
            try:
                return np.load(file, allow_pickle=False), text
            except Exception as error:  # the header is Python syntax, and can fail as that
                raise ValueError(f"cannot read the array {text}: {error}") from error
    from armops.cli.pictures import Preparation, picture_input  # Pillow is slow to import

    how = Preparation(options.fit, options.bgr, options.mean, options.std)
    array, note = picture_input(path, info, how)
    return array, f"{text}, {note}"


def _filled(text: str, shape: Shape, info: TensorInfo) -> Array:
    number = float(text) if "." in text else int(text)
    with np.errstate(all="ignore"):
        item = np.array(number).astype(info.dtype) if abs(number) < 2**63 else None
    if item is None or (info.dtype.kind != "f" and item.item() != number):
        raise ValueError(f"input {info.name!r} is {info.dtype}, which cannot hold {text}")
    return np.full(shape, item)


def _usual_shape(source: Source, info: TensorInfo) -> Shape:
    """A size that can vary is the file's own default, a picture's usual side, or 1."""
    if info.shape is None:
        raise ValueError(f"input {info.name!r} takes {shape_text(None)}; choose one with --shape")
    defaults = [1] * len(info.shape)
    if len(defaults) == 4 and 3 in (info.shape[1], info.shape[3]):
        defaults[1:] = [_USUAL_PICTURE_SIDE] * 3
    stored = source.metadata.get("default_shapes", {}).get(info.name, ())
    if len(stored) == len(defaults):
        defaults = [n if n > 1 else d for n, d in zip(stored, defaults, strict=True)]
    return tuple(n if isinstance(n, int) else d for n, d in zip(info.shape, defaults, strict=True))


def _made_up(source: Source, info: TensorInfo, random: bool) -> tuple[Array, str]:
    if info.name in source.metadata.get("state", ()):
        return source.metadata["state"][info.name], "its first value"
    shape, generator = _usual_shape(source, info), np.random.default_rng(0)
    if random and info.dtype.kind == "f":
        return generator.random(shape, np.float32).astype(info.dtype), "random"
    if random and info.dtype in (np.int8, np.uint8):
        return generator.integers(0, 256, shape, np.uint8).view(info.dtype), "random"
    # Wider integers are indices or sizes, which noise would put out of range.
    zeros = np.zeros(shape, info.dtype)
    return info.quantization.quantize(zeros) if info.quantization else zeros, "not given, so zeros"
