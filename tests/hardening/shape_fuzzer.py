"""The shape calculators, with mutated arguments, against sizes that the references count."""

import math
from functools import partial

from hardening.argument_mutations import defaults_of, describe_call, mutated
from hardening.fuzzing import Case, attempt
from hardening.operator_oracle import flag, listed, padding_pairs, per_axis, whole
from support import reference

from armops import shapes


def _sizes(shape, least=0):
    return per_axis(shape, len(listed(shape)), least) if listed(shape) else ()


def _of_matrix(last_sizes):
    """From a function of the rows and columns."""

    def calculate(shape, **options):
        *leading, rows, columns = (1,) * (len(listed(shape)) == 1) + _sizes(shape)
        return (*leading, *last_sizes(rows, columns, **options))

    return calculate


def _panels(rows, columns, width):
    return len(range(0, columns, whole(width))), whole(width) * rows


def _broadcast(a, b):
    a, b = _sizes(a), _sizes(b)
    pairs = zip((1,) * (len(b) - len(a)) + a, (1,) * (len(a) - len(b)) + b, strict=True)
    return tuple(size for (size,) in (set(pair) - {1} or {1} for pair in pairs))


def _matmul(a, b):
    a, b = _sizes(a), _sizes(b)
    assert a[-1] == b[-min(len(b), 2)]
    return _broadcast(a[:-2], b[:-2]) + a[-2:-1] + (b[-1:] if len(b) > 1 else ())


def _walk(sizes, kernel_size, stride, padding, dilation):
    rank = len(listed(sizes))
    axes = (per_axis(x, rank) if rank else () for x in (sizes, kernel_size, stride, dilation))
    *first, dilation = axes
    return *first, padding_pairs(padding, rank) if rank else [], dilation


def _window(ceil_mode=False, **options):
    _, kernel, stride, _, dilation = walk = _walk(**options)
    output = reference.output_sizes(*walk, flag(ceil_mode))
    assert 0 not in output
    return kernel, stride, dilation, tuple(reference.pads(*walk)), output


def _pool_window(kernel_size, stride, **options):
    stride = stride if stride is not None and listed(stride) else kernel_size
    return _window(kernel_size=kernel_size, stride=stride, **options)


def _transposed_window(output_padding, **options):
    sizes, kernel, stride, padding, dilation = _walk(**options)
    extra = per_axis(output_padding, len(sizes), 0)
    crops = reference.transposed_crops(sizes, kernel, stride, padding, extra, dilation)
    assert all(crops)
    # The sizes say what is cut from the end, which the crops do not.
    return kernel, stride, dilation, [crop.start for crop in crops], tuple(map(len, crops))


def _windowed(window, channels_for, input_shape, rank, channels_last, **options):
    """`channels_for` gives the result's channels from the input's."""
    shape = _sizes(input_shape)
    batch, item = shape[: -rank - 1], shape[-rank - 1 :]
    channels, sizes = (item[-1], item[:-1]) if flag(channels_last) else (item[0], item[1:])
    assert len(sizes) == rank
    channels, output = channels_for(channels), window(sizes=sizes, **options)[-1]
    return (*batch, *output, channels) if channels_last else (*batch, channels, *output)


def _conv(weight_shape, groups, **options):
    outputs, inputs, *kernel = _sizes(weight_shape, 1)
    assert outputs % whole(groups) == 0
    channels_for = {inputs * whole(groups): outputs}.__getitem__
    return _windowed(_window, channels_for, rank=len(kernel), kernel_size=kernel, **options)


def _depthwise_conv(weight_shape, **options):
    weight = _sizes(weight_shape, 1)

    def channels_for(channels):
        assert weight[0] % channels == 0
        return weight[0]

    return _windowed(_window, channels_for, rank=2, kernel_size=weight[-2:], **options)


def _conv_transpose(weight_shape, groups, **options):
    inputs, outputs, *kernel = _sizes(weight_shape, 1)
    assert inputs % whole(groups) == 0
    channels_for = {inputs: outputs * whole(groups)}.__getitem__
    options |= {"rank": len(kernel), "kernel_size": kernel}
    return _windowed(_transposed_window, channels_for, **options)


def _pool(rank, **options):
    rank = len(listed(options["kernel_size"])) if rank is None else whole(rank)
    return _windowed(_pool_window, int, rank=rank, **options)


def _im2col(bias_column, **options):
    *batch, a, b, c = _windowed(_window, int, rank=2, **options)
    channels, positions = (c, a * b) if options["channels_last"] else (a, b * c)
    patch = channels * math.prod(per_axis(options["kernel_size"], 2)) + flag(bias_column)
    return (*batch, positions, patch)


_MATRICES = {"shape": (2, 5, 6)}
_PICTURES = {"input_shape": (2, 4, 9, 4)}
_WALK = {"sizes": (9, 8), "kernel_size": (3, 2), "stride": 2, "padding": 1}

# The definition of each calculator, and a valid call.
CALCULATORS = {
    "broadcast_shape": (_broadcast, {"a": (2, 1, 3), "b": (4, 3)}),
    "column_sums_shape": (_of_matrix(lambda _, columns: [columns]), _MATRICES),
    "conv_shape": (_conv, _PICTURES | {"weight_shape": (6, 2, 3, 3), "groups": 2}),
    "conv_transpose_shape": (
        _conv_transpose,
        _PICTURES | {"weight_shape": (4, 3, 3, 2), "stride": 2},
    ),
    "depthwise_conv_shape": (_depthwise_conv, _PICTURES | {"weight_shape": (8, 3, 3)}),
    "flatten_shape": (
        lambda shape: (*_sizes(shape)[:-3], math.prod(_sizes(shape)[-3:])),
        _MATRICES,
    ),
    "im2col_shape": (_im2col, _PICTURES | {"kernel_size": 3}),
    "interleaved_shape": (_of_matrix(lambda rows, columns: _panels(columns, rows, 4)), _MATRICES),
    "matmul_shape": (_matmul, {"a": (2, 1, 3, 4), "b": (5, 4, 6)}),
    "pool_shape": (_pool, _PICTURES | {"kernel_size": (3, 2)}),
    "pool_window": (_pool_window, _WALK),
    "resolve_padding": (lambda **walk: tuple(reference.pads(*_walk(**walk))), _WALK),
    "row_sums_shape": (_of_matrix(lambda rows, _: [rows]), _MATRICES),
    "transpose1xw_itemsize_shape": (
        _of_matrix(lambda *sizes, itemsize: _panels(*sizes, 16 // whole(itemsize))),
        _MATRICES | {"itemsize": 4},
    ),
    "transpose1xw_shape": (_of_matrix(_panels), _MATRICES),
    "transposed_shape": (_of_matrix(lambda rows, columns: [columns, rows]), _MATRICES),
    "transposed_window": (_transposed_window, _WALK),
    "window": (_window, _WALK),
}


def _is_exact(result):
    """NumPy's integers would overflow in the caller's arithmetic."""
    return all(map(_is_exact, result)) if isinstance(result, tuple) else type(result) is int


def _check(name, arguments):
    calculator = getattr(shapes, name)
    result = attempt(partial(calculator, **arguments), (ValueError, TypeError))
    if result is None:
        return "refused"
    assert _is_exact(result), result
    if name == "transposed_window":
        result = result._replace(pads=[before for before, _ in result.pads])
    try:
        expected = CALCULATORS[name][0](**defaults_of(calculator) | arguments)
    except OverflowError:  # the references count with ranges
        return "ran, too large to count"
    assert result == expected, f"{result} is not {expected}"
    return "ran, as the reference"


def draw(sample):
    name = sample.pick(*CALCULATORS)
    arguments = mutated(sample, CALCULATORS[name][1], defaults_of(getattr(shapes, name)))
    return Case(describe_call(name, arguments), partial(_check, name, arguments))
