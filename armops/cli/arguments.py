"""The grammar of the command line."""

import argparse
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import armops
from armops.cli.bench import bench
from armops.cli.info import info
from armops.cli.run import run
from armops.cli.terminal import plain
from armops.shapes import Shape

_INPUT_HELP = "a picture, a .npy file or a number for each input, in order or as NAME=VALUE"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {plain(message)} (see {self.prog} --help)\n")


def _count(text: str) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,8}", text):
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, got {text!r}")
    return int(text)


def _per_channel(text: str) -> tuple[float, ...]:
    try:
        values = tuple(map(float, text.replace(",", " ").split()))
    except ValueError:
        values = ()
    if len(values) not in (1, 3) or not all(map(math.isfinite, values)):
        raise argparse.ArgumentTypeError(f"expected one number or three, got {text!r}")
    return values


def _named_shape(text: str) -> tuple[str, Shape]:
    name, _, sizes = text.rpartition("=")
    return name, tuple(map(_count, re.split("[,x]", sizes)))


def _joined(argv: Sequence[str]) -> list[str]:
    """Lets the numbers of --mean and --std be separate words, wherever the option stands."""
    words: list[str] = []
    for word in argv:
        continues = words and re.fullmatch(r"--(mean|std)(=.*)?", words[-1])
        if continues and re.fullmatch(r"-?\.?[0-9][-+.,0-9e]*", word):
            words[-1] += (" " if "=" in words[-1] else "=") + word
        else:
            words.append(word)
    return words


def _add_shared(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--shape",
        type=_named_shape,
        action="append",
        default=[],
        metavar="[NAME=]1,3,320,320",
        help="the shape for an input whose sizes can vary",
    )
    add("--threads", type=_count, help="default: every core that the process may use")
    add("--json", action="store_true", help="print JSON")


def _add_picture_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("preparing a picture").add_argument
    add("--mean", type=_per_channel, metavar="R,G,B", help="subtracted; default: ImageNet's")
    add("--std", type=_per_channel, metavar="R,G,B", help="then divided by; default: ImageNet's")
    add("--fit", choices=("crop", "stretch", "letterbox"), default="crop", help="default: crop")
    add("--bgr", action="store_true", help="the model takes blue first")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="armops", description="Run TFLite and ONNX models.")
    parser.add_argument("--version", action="version", version=f"armops {armops.__version__}")
    commands = parser.add_subparsers(required=True, metavar="{run,bench,info}")

    running = commands.add_parser("run", help="run a model on a picture or on arrays")
    add = running.add_argument
    add("model", help="a .tflite or .onnx file")
    add("inputs", nargs="+", metavar="input", help=_INPUT_HELP)
    add("--labels", type=Path, metavar="FILE", help="the names of the classes, one on each line")
    add("--top", type=_count, default=5, metavar="N", help="classes to print; default: 5")
    add("-o", "--output", type=Path, metavar="FILE", help="save outputs as .npz, or one as .npy")

    timing = commands.add_parser("bench", help="time a model")
    add = timing.add_argument
    add("model", nargs="?", help="default: a built-in MobileNetV2 with seeded weights")
    add("inputs", nargs="*", metavar="input", help=f"{_INPUT_HELP}; default: random")
    add("--runs", type=_count, metavar="N", help="default: as many as take two seconds")
    add("--profile", action="store_true", help="also time each layer")

    describing = commands.add_parser("info", help="describe a model")
    describing.add_argument("model", help="a .tflite or .onnx file")
    describing.add_argument("inputs", nargs="*", metavar="input", help=_INPUT_HELP)

    for subparser, command in ((running, run), (timing, bench), (describing, info)):
        _add_shared(subparser)
        _add_picture_options(subparser)
        subparser.set_defaults(command=command)
    return parser.parse_args(_joined(argv))
