"""Random calls, valid and not, must give PyTorch's result or be refused as PyTorch refuses them."""

import random
from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
from support.checks import as_tuple, assert_matches, each_array, relative
from support.sampling import Sampler

import armops

torch = pytest.importorskip("torch")
functional = torch.nn.functional

CALLS = 300
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]


class Trial(NamedTuple):
    arguments: tuple
    options: dict
    extension: bool = False  # a documented case that armops takes and PyTorch may not
    limit: bool = False  # armops may refuse where PyTorch gives an empty result


def rarely(sample, usual, *wrong):
    return sample.pick(*wrong) if sample.integer(0, 39) == 0 else usual


def sizes(sample, rank, least, most):
    """An int or one for each axis; now and then too small, or too many."""
    each = tuple(sample.integer(least, most) for _ in range(rank))
    return rarely(sample, sample.pick(each, each[0]), least - 1, (*each, least), -1)


def draw_input(sample, rank, channels):
    spatial = [sample.integer(1, (40, 14, 8)[rank - 1]) for _ in range(rank)]
    batch = rarely(sample, sample.pick((1,), (2,), ()), (0,), (1, 1))
    return sample.floats((*batch, channels, *spatial))


def draw_conv(sample, rank, transposed):
    groups, inputs, outputs = sample.pick(1, 1, 2, 3), sample.integer(1, 5), sample.integer(1, 5)
    x = draw_input(sample, rank, groups * inputs + rarely(sample, 0, 1))
    channels = (groups * inputs, outputs) if transposed else (groups * outputs, inputs)
    weight = sample.floats((*channels, *(sample.integer(1, 4) for _ in range(rank))))
    bias = sample.pick(None, sample.floats(groups * outputs + rarely(sample, 0, 1)))
    options = {"stride": sizes(sample, rank, 1, 3), "padding": sizes(sample, rank, 0, 3)}
    options |= {"dilation": sizes(sample, rank, 1, 2), "groups": rarely(sample, groups, 0, 4)}
    if transposed:
        options["output_padding"] = sample.pick(0, sizes(sample, rank, 0, 1))
    else:
        options["padding"] = sample.pick(*[options["padding"]] * 4, "same", "valid")
    strided_same = options["padding"] == "same" and np.max(options["stride"]) > 1
    return Trial((x, weight, bias), options, extension=strided_same, limit=transposed)


def draw_pool(sample, rank, maximum):
    x = draw_input(sample, rank, rarely(sample, sample.integer(1, 5), 0))
    options = {"kernel_size": sizes(sample, rank, 1, 4), "ceil_mode": sample.flag()}
    options["padding"] = sample.pick(0, sizes(sample, rank, 0, 1), sizes(sample, rank, 0, 2))
    if sample.flag():
        options["stride"] = sizes(sample, rank, 1, 4)
    if not maximum:
        options["count_include_pad"] = sample.flag()
        short = rank == 3 and min(x.shape[-3:]) < np.max(options["kernel_size"])
        return Trial((x,), options, extension=short)
    options |= {"dilation": sample.pick(1, sizes(sample, rank, 1, 3))}
    x = np.round(x).astype(sample.pick(np.float32, np.float64))
    x[sample.rng.random(x.shape) < 0.1] = sample.pick(np.nan, -np.inf, 0)
    return Trial((x,), options | {"return_indices": sample.flag()})


def small_shape(sample, least_rank=0, most_rank=4):
    rank = sample.integer(least_rank, most_rank)
    return tuple(rarely(sample, sample.integer(1, 6), 0) for _ in range(rank))


def draw_binary(sample):
    shape = small_shape(sample)
    other = [sample.pick(n, n, n, 1, 1, 2) for n in shape[sample.integer(0, len(shape)) :]]
    return Trial(tuple(map(sample.floats, sample.pick((shape, other), (other, shape)))), {})


def draw_matmul(sample):
    a, b = small_shape(sample), list(small_shape(sample))
    if a and b:
        b[-min(len(b), 2)] = rarely(sample, a[-1], 7)
    return Trial((sample.floats(a), sample.floats(b)), {})


def draw_linear(sample):
    x, outputs = sample.floats(small_shape(sample, 1)), sample.integer(2, 20)
    weight = sample.floats((outputs, x.shape[-1] + sample.pick(0, 0, 0, 0, 1)))
    return Trial((x, weight, sample.pick(None, sample.floats(outputs + rarely(sample, 0, 1)))), {})


def draw_unary(sample, **choices):
    options = {name: sample.pick(*values) for name, values in choices.items()}
    return Trial((np.asarray(4 * sample.floats(small_shape(sample))),), options)


def draw_softmax(sample):
    return Trial((sample.floats(small_shape(sample)),), {"dim": sample.integer(-3, 2)})


def draw_prelu(sample):
    shape = small_shape(sample)
    count = sample.pick(1, 3, *shape[1:2] * 3)
    return Trial((sample.floats(shape), sample.floats(count)), {})


def draw_pad(sample):
    x, mode = sample.floats(small_shape(sample, 1, 5)), sample.pick(*PAD_MODES)
    axes = max(sample.pick(x.ndim - 1, x.ndim - 2, sample.integer(1, 3)), 1)
    pad = [sample.pick(0, 1, 2, 1, 4, -1) for _ in range(2 * axes + rarely(sample, 0, 1))]
    value = sample.pick(None, 2.5) if mode == "constant" else rarely(sample, None, 2.5)
    any_axes = mode != "constant" and (axes > 3 or x.ndim - axes not in (1, 2))
    cropped = zip(reversed(x.shape), pad[::2], pad[1::2], strict=False)
    empty = not x.size or any(n + min(a, 0) + min(b, 0) <= 0 for n, a, b in cropped)
    return Trial((x, pad, mode, value), {}, extension=any_axes or empty, limit=True)


def draw_concatenate(sample):
    shape, axis = small_shape(sample, 1), sample.integer(-2, 2)
    shapes = [list(shape) for _ in range(sample.integer(1, 3))]
    shapes[-1][sample.pick(axis, axis, axis, 0) % len(shape)] += sample.integer(0, 3)
    return Trial(([sample.floats(shape) for shape in shapes], axis), {})


def draw_resize(sample):
    rank = sample.integer(1, 3)
    x = sample.floats((sample.integer(1, 2), 3, *(sample.integer(1, 12) for _ in range(rank))))
    linear = ("linear", "bilinear", "trilinear")[rank - 1]
    options = {"mode": sample.pick("nearest", "nearest-exact", linear, linear)}
    aligned = sample.pick(None, False, True)
    options["align_corners"] = aligned if options["mode"] == linear else rarely(sample, None, True)
    if sample.flag():
        options["size"] = sizes(sample, rank, 1, 25)
    else:
        # PyTorch ignores a factor that rounds to the same or double size, on small pictures only.
        uneven = () if (rank, options["mode"]) == (2, "nearest") else (1.1, 1.5, 2.3)
        factors = tuple(sample.pick(2, 0.5, 3.5, 3, 0.7, 1.0, *uneven) for _ in range(rank))
        options["scale_factor"] = sample.pick(factors, factors[0])
    one_more_axis = np.size(options.get("size", 0)) > rank
    return Trial((x,), options, extension=one_more_axis)


PAD_MODES = ("constant", "reflect", "replicate", "circular")
OPERATORS = {
    "add": (torch.add, draw_binary),
    "subtract": (torch.subtract, draw_binary),
    "multiply": (torch.multiply, draw_binary),
    "divide": (torch.divide, draw_binary),
    "matmul": (torch.matmul, draw_matmul),
    "linear": (functional.linear, draw_linear),
    "softmax": (functional.softmax, draw_softmax),
    "prelu": (functional.prelu, draw_prelu),
    "pad": (functional.pad, draw_pad),
    "concatenate": (torch.concatenate, draw_concatenate),
    "resize": (functional.interpolate, draw_resize),
    "gelu": (functional.gelu, partial(draw_unary, approximate=("none", "tanh", "fast"))),
    "leaky_relu": (functional.leaky_relu, partial(draw_unary, negative_slope=(0.01, 0, -2, 3))),
    "clamp": (torch.clamp, partial(draw_unary, min=(None, -1, 2), max=(None, 1, 0.5))),
}
for name in ("relu", "relu6", "sigmoid", "tanh", "silu", "hardsigmoid", "hardswish"):
    OPERATORS[name] = getattr(functional, name), draw_unary
for rank in (1, 2, 3):
    for name, draw in (
        (f"conv{rank}d", partial(draw_conv, rank=rank, transposed=False)),
        (f"conv_transpose{rank}d", partial(draw_conv, rank=rank, transposed=True)),
        (f"max_pool{rank}d", partial(draw_pool, rank=rank, maximum=True)),
        (f"avg_pool{rank}d", partial(draw_pool, rank=rank, maximum=False)),
    ):
        OPERATORS[name] = getattr(functional, name), draw


def attempt(function, arguments, options, refusals):
    try:
        return as_tuple(function(*arguments, **options))
    except refusals:
        return None


def compare(name, trial):
    """How the call ended, unless the two libraries disagree."""
    arguments, options = trial.arguments, trial.options
    context = f"{name}{each_array(arguments, np.shape)} with {options}"
    tensors = each_array(arguments, torch.from_numpy)
    theirs = attempt(OPERATORS[name][0], tensors, options, Exception)
    ours = attempt(getattr(armops, name), arguments, options, (ValueError, TypeError))
    if ours is None:
        assert theirs is None or (trial.limit and not theirs[0].numel()), (
            f"only armops refuses {context}"
        )
        return "refused"
    if theirs is None:
        assert trial.extension, f"only PyTorch refuses {context}"
        return "extended"
    expected = [tensor.numpy() for tensor in theirs]
    within = 0 if "max_pool" in name else relative(expected[0], 2e-5)
    assert_matches(ours, tuple(expected), within, context)
    return "agreed"


@pytest.mark.parametrize("name", OPERATORS)
def test_agrees_with_pytorch(name):
    sample, backends = Sampler(random.Random(name)), armops.backends()
    outcomes = Counter()
    for index in range(CALLS):
        with armops.use_backend(backends[index % len(backends)]):
            outcomes[compare(name, OPERATORS[name][1](sample))] += 1
    assert outcomes["agreed"] > CALLS / 5, outcomes
