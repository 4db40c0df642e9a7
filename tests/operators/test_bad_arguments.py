"""A message names the argument, its value and what is allowed."""

import numpy as np
import pytest

import armops
from armops import Quantized


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def endless(*shape, dtype=np.float32):
    """A huge array that takes no memory."""
    return np.broadcast_to(np.ones((), dtype), shape)


LINE, IMAGE, WEIGHT = ones(2, 8), ones(1, 4, 6, 6), ones(6, 4, 3, 3)
BYTES = ones(1, 4, 6, 6, dtype=np.int8)
Q_IMAGE, Q_WEIGHT = Quantized(BYTES, 0.5), Quantized(WEIGHT.astype(np.int8), 0.5)

WRONG_VALUES = [
    (lambda: armops.max_pool1d(ones(8), 2), r"2 axes, or 3 with a batch, got shape \(8,\)"),
    (lambda: armops.max_pool1d(IMAGE, 2), r"got shape \(1, 4, 6, 6\)"),
    (lambda: armops.max_pool1d(ones(1, 0, 8), 2), r"batch size may be 0, got shape \(1, 0, 8\)"),
    (lambda: armops.max_pool1d(ones(0, 8), 2), r"batch size may be 0, got shape \(0, 8\)"),
    (lambda: armops.max_pool1d(ones(1, 2, 0), 2), "batch size may be 0"),
    (lambda: armops.max_pool1d(LINE, (2, 2)), r"kernel_size .* sequence of 1, got \(2, 2\)"),
    (lambda: armops.max_pool1d(LINE, []), r"kernel_size .* got \[\]"),
    (lambda: armops.max_pool1d(LINE, 2, (1, 1)), r"stride .* sequence of 1, got \(1, 1\)"),
    (lambda: armops.max_pool1d(LINE, 2, 1, (1, 1)), r"padding .* sequence of 1 .* got \(1, 1\)"),
    (lambda: armops.max_pool1d(LINE, 2, 1, 0, (1, 1)), r"dilation .* got \(1, 1\)"),
    (lambda: armops.max_pool1d(LINE, 0), "kernel_size must be at least 1, got 0"),
    (lambda: armops.max_pool1d(LINE, 2, 0), "stride must be at least 1, got 0"),
    (lambda: armops.max_pool1d(LINE, 2, 1, -1), "padding must be at least 0, got -1"),
    (lambda: armops.max_pool1d(LINE, 3, 1, 2), r"padding must be at most half .*\(3,\), got 2"),
    (lambda: armops.max_pool1d(LINE, 2, 1, 0, 0), "dilation must be at least 1, got 0"),
    (lambda: armops.max_pool1d(LINE, 9), "output length must be at least 1, got 0"),
    (lambda: armops.max_pool1d(ones(1, 4), 3, 2, 0, 2), "output length must be at least 1"),
    (lambda: armops.avg_pool2d(ones(1, 2, 2), 3), r"kernel_size \(3, 3\) .* input size \(2, 2\)"),
    (lambda: armops.conv1d(ones(1, 4), ones(1, 1, 3), None, 2, 0, 2), "output length"),
    (lambda: armops.conv1d(ones(1, 2), ones(1, 1, 3), stride=2), "output length"),
    (lambda: armops.conv2d(ones(4, 2, 2), WEIGHT), r"does not fit input size \(2, 2\)"),
    (lambda: armops.conv2d(IMAGE, WEIGHT, stride=0), "stride must be at least 1, got 0"),
    (lambda: armops.conv2d(IMAGE, WEIGHT, stride=()), r"stride .* got \(\)"),
    (lambda: armops.conv2d(IMAGE, WEIGHT, padding=(1, 1, 1, 1)), r"padding .* pair for each axis"),
    (lambda: armops.conv2d(IMAGE, WEIGHT, padding="SAME"), "padding .* 'same'.* got 'SAME'"),
    (lambda: armops.conv2d(IMAGE, WEIGHT, groups=0), "groups must be at least 1, got 0"),
    (lambda: armops.conv2d(IMAGE, WEIGHT, groups=4), "groups must divide .* got 4"),
    (lambda: armops.conv2d(IMAGE, WEIGHT, channels_last=True), "4 channels .* got 6"),
    (lambda: armops.conv2d(IMAGE, WEIGHT[0]), r"weight must have 4 axes, got shape \(4, 3, 3\)"),
    (lambda: armops.conv2d(IMAGE, WEIGHT[:0]), "weight must not be empty"),
    (lambda: armops.conv2d(IMAGE, WEIGHT, ones(5)), r"bias must have shape \(6,\), got \(5,\)"),
    (lambda: armops.conv2d(IMAGE, WEIGHT, activation="ReLU"), "activation .*'relu'.* got 'ReLU'"),
    (lambda: armops.conv2d(IMAGE, WEIGHT, out_scale=1), "out_scale must be None .* got 1"),
    (lambda: armops.conv2d(Q_IMAGE, Q_WEIGHT, out_zero_point=3), "need an out_scale"),
    (lambda: armops.conv2d(Q_IMAGE, Q_WEIGHT, activation="relu"), "needs an out_scale"),
    (lambda: armops.conv2d(Q_IMAGE, Q_WEIGHT, activation="silu", out_scale=1), "8-bit.*'silu'"),
    (lambda: armops.conv2d(Q_IMAGE, Q_WEIGHT, out_scale=0), "out_scale must be positive.* got 0"),
    (lambda: armops.add(Q_IMAGE, Q_IMAGE, out_scale=1, out_zero_point=128), "-128 to 127.* 128"),
    (lambda: armops.add(Q_IMAGE, Q_IMAGE), "out_scale must be a positive number"),
    (lambda: armops.add(ones(2, 3), ones(2)), r"\(2, 3\) and \(2,\) do not broadcast"),
    (lambda: armops.depthwise_conv2d(IMAGE, ones(6, 3, 3)), r"C = 4 .* got shape \(6, 3, 3\)"),
    (lambda: armops.conv_transpose1d(LINE, ones(2, 1, 3), None, 2, 0, 2), "output_padding .*2"),
    (lambda: armops.conv_transpose1d(LINE, ones(2, 1, 3), padding=5), "at least 1"),
    (lambda: armops.conv_transpose1d(LINE, ones(3, 1, 3)), "3 channels .* got 2"),
    (lambda: armops.matmul(LINE, LINE), r"shapes \(2, 8\) and \(2, 8\)"),
    (lambda: armops.matmul(ones(), LINE), r"a must have 1 or more axes, got shape \(\)"),
    (lambda: armops.linear(LINE, ones(8, 3)), r"weight \(8, 3\) and x \(2, 8\)"),
    (lambda: armops.transpose1xw(LINE, 0), "width must be at least 1, got 0"),
    (lambda: armops.im2col(BYTES, 2, bias_column=True), "bias_column must be False for int8"),
    (lambda: armops.softmax(LINE, 2), "dim must be from -2 to 1 .* got 2"),
    (lambda: armops.gelu(LINE, "fast"), "approximate .*'tanh', got 'fast'"),
    (lambda: armops.clamp(LINE), "min or max must be given"),
    (lambda: armops.prelu(LINE, ones(3)), r"weight must hold 1 or 8 slopes, got shape \(3,\)"),
    (lambda: armops.pad(LINE, (1, 1, 1)), r"pad must hold two ints .* got \(1, 1, 1\)"),
    (lambda: armops.pad(LINE, (8, 0), "reflect"), r"at most 7 .* got \(8, 0\)"),
    (lambda: armops.pad(LINE, (-5, -5)), "crop more than"),
    (lambda: armops.pad(BYTES, (1, 1), value=200), "value .* int8 holds, got 200"),
    (lambda: armops.concatenate([]), "at least one array"),
    (lambda: armops.concatenate([LINE, LINE.T]), r"only on axis 0, got \(2, 8\) and \(8, 2\)"),
    (lambda: armops.resize(IMAGE), "one of size and scale_factor"),
    (lambda: armops.resize(IMAGE, 0), "size must be at least 1, got 0"),
    (lambda: armops.resize(IMAGE, scale_factor=np.nan), "scale_factor .* got nan"),
    (lambda: armops.resize(IMAGE, 3, mode="bicubic"), "mode .*'bilinear'.* got 'bicubic'"),
    (lambda: armops.quantize(LINE, -1), "scale must be positive .* got -1"),
    (lambda: armops.quantize(LINE, 1e-60), "scale must be positive .* float32"),
    (lambda: armops.quantize(LINE, [1, 2]), "scale must be one number.* no axis"),
    (lambda: Quantized(BYTES, [1, 2], axis=1), r"or 4 for axis 1 .* got shape \(2,\)"),
    (lambda: Quantized(BYTES, 1, 128), "zero_point must be from -128 to 127 for int8, got 128"),
    (lambda: armops.Conv(WEIGHT, stride=0), "stride must be at least 1, got 0"),
    (lambda: armops.Conv(WEIGHT, ones(5)), "bias must have shape"),
    (lambda: armops.Conv(LINE), "weight must have 3 or 4 or 5 axes"),
    (lambda: armops.Conv(WEIGHT)(ones(1, 3, 6, 6)), "4 channels .* got 3"),
    (lambda: armops.ConvTranspose(WEIGHT, output_padding=1), "output_padding must be below"),
    (lambda: armops.Linear(LINE, activation="swish"), "activation .* got 'swish'"),
]
WRONG_TYPES = [
    (lambda: armops.max_pool1d(LINE, 2.0), "kernel_size must be an int, got 2.0"),
    (lambda: armops.max_pool1d(LINE, True), "kernel_size must be an int, got True"),
    (lambda: armops.max_pool1d(LINE, None), "kernel_size must be an int, got None"),
    (lambda: armops.max_pool1d(LINE, 2, ceil_mode="no"), "ceil_mode .* False, got 'no'"),
    (lambda: armops.max_pool1d(LINE.astype(np.int32), 2), "x must be float32 or .* got int32"),
    (lambda: armops.conv2d(IMAGE, None), "weight must be an array, got None"),
    (lambda: armops.conv2d(IMAGE, Q_WEIGHT), "weight must be float32, got int8"),
    (lambda: armops.conv2d(Q_IMAGE, WEIGHT), "weight must be int8 or uint8, got float32"),
    (lambda: armops.conv2d(Q_IMAGE, Q_WEIGHT, ones(6)), "bias must be int32, got float32"),
    (lambda: armops.conv2d(Q_IMAGE, Q_WEIGHT, Quantized(BYTES[0, 0, 0], 1)), "bias must be int32"),
    (lambda: armops.conv2d(IMAGE, WEIGHT, stride=lambda: 1), "must be"),
    (lambda: armops.matmul(LINE.astype(np.int32), LINE.T), "a must be float32 .* got int32"),
    (lambda: armops.matmul(LINE, LINE.T.astype(float)), "b must be float32, got float64"),
    (lambda: armops.add(BYTES, BYTES), "a must be float32, got int8"),
    (lambda: armops.relu(Q_IMAGE, out_scale=1, out_dtype=np.int32), "out_dtype .* got int32"),
    (lambda: armops.leaky_relu(LINE, "0.1"), "negative_slope must be a number, got '0.1'"),
    (lambda: armops.concatenate([IMAGE, BYTES]), "one dtype, got float32 and int8"),
    (lambda: armops.concatenate([Q_IMAGE, BYTES]), "all Quantized or all plain"),
    (lambda: armops.dequantize(BYTES), "x must be Quantized, got a plain int8 array"),
    (lambda: armops.quantize(LINE, 1, 0.5), "zero_point must be an int .* got 0.5"),
    (lambda: armops.quantize(LINE, 1, dtype=np.int16), "int8 or uint8, got int16"),
    (lambda: Quantized(IMAGE, 1), "values must be int8 or uint8, got float32"),
    (lambda: armops.Conv(WEIGHT.astype(float)), "weight must be float32, got float64"),
]
TOO_LARGE = [
    lambda: armops.conv2d(IMAGE, WEIGHT, padding=2**20),
    lambda: armops.conv2d(IMAGE, WEIGHT, padding=2**29 - 8),
    lambda: armops.conv2d(IMAGE, WEIGHT, padding=2**31),
    lambda: armops.conv2d(IMAGE, WEIGHT, padding=2**64),
    lambda: armops.conv2d(IMAGE, WEIGHT, stride=2**32 + 1),
    lambda: armops.conv2d(IMAGE, WEIGHT, padding="same", dilation=2**32 + 1),
    lambda: armops.conv_transpose2d(IMAGE, ones(4, 4, 3, 3), stride=2**20),
    lambda: armops.conv_transpose2d(IMAGE, ones(4, 4, 3, 3), stride=2**62),
    lambda: armops.max_pool2d(IMAGE, 2**33, padding=2**32),
    lambda: armops.max_pool1d(LINE, 2**28, padding=2**27),
    lambda: armops.avg_pool2d(IMAGE, 2**14, padding="same"),
    lambda: armops.im2col(IMAGE, 2**12, padding=2**12),
    lambda: armops.transpose1xw(LINE, 2**45),
    lambda: armops.transpose1xw(LINE, 2**64 + 4),
    lambda: armops.pad(IMAGE, (2**22,) * 4),
    lambda: armops.pad(IMAGE, (2**22,) * 4, "replicate"),
    lambda: armops.pad(LINE, (2**63, 2**63)),
    lambda: armops.resize(IMAGE, 2**22),
    lambda: armops.resize(IMAGE, scale_factor=1e30, mode="bilinear"),
    lambda: armops.matmul(endless(2**23, 1), endless(1, 2**23)),
    lambda: armops.add(endless(2**23, 1), endless(2**23)),
    lambda: armops.relu(endless(2**23, 2**23)),
    lambda: armops.row_sums(endless(2**24, dtype=np.uint8)),
]


@pytest.mark.parametrize(("call", "message"), WRONG_VALUES)
def test_a_wrong_value(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(("call", "message"), WRONG_TYPES)
def test_a_wrong_type(call, message):
    with pytest.raises(TypeError, match=message):
        call()


@pytest.mark.parametrize("call", TOO_LARGE)
def test_a_size_that_overflows_or_cannot_be_allocated(call):
    with pytest.raises((ValueError, MemoryError)):
        call()
    assert armops.relu(LINE).sum() == LINE.size


def test_an_earlier_valid_call_does_not_excuse_an_equal_value_of_the_wrong_type():
    armops.max_pool1d(LINE, 1)
    for kernel_size in (1.0, True):
        with pytest.raises(TypeError, match="kernel_size"):
            armops.max_pool1d(LINE, kernel_size)


@pytest.mark.parametrize(
    "two", [np.int8(2), np.uint64(2), np.array(2), np.array([2, 2]), [2], (2, 2)]
)
def test_sizes_may_be_numpy_integers_or_sequences(two):
    assert armops.max_pool2d(IMAGE, two, two).shape == (1, 4, 3, 3)


def test_huge_steps_with_a_small_result(backend):
    x = np.arange(8, dtype=np.float32)[None]
    assert armops.max_pool1d(x, 2, 2**29).tolist() == [[1]]
    assert armops.conv1d(x, ones(1, 1, 3), padding="same", dilation=2**28).tolist() == x.tolist()
    assert armops.max_pool1d(x, 2**16, 2**16, 2**15).tolist() == [[7]]
