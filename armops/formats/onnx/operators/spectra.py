"""Fourier transforms and their windows. A signal's last axis is (real,) or (real, imaginary)."""

from functools import partial
from typing import Any

import numpy as np

from armops import _arguments as check
from armops import graph
from armops.formats.common.layout import with_size
from armops.formats.onnx.dtypes import DTYPES, TypeCode, computed_as
from armops.formats.onnx.operators.operands import integer, require_rank
from armops.formats.onnx.signatures import Floats, Table
from armops.graph import Array, Tensor

operator = Table()


def _transform(x: Array, length: Array, axis: Array, inverse: Array, onesided: Array) -> Array:
    signal = x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0]
    if inverse and onesided:
        return np.fft.irfft(signal, int(length), int(axis))[..., None]
    transform = np.fft.ifft if inverse else np.fft.rfft if onesided else np.fft.fft
    spectrum = transform(signal, int(length), int(axis))
    return np.stack([spectrum.real, spectrum.imag], -1)


@operator("DFT")
def dft_by_attribute(
    x: Tensor,
    length: Tensor | None = None,
    *,
    axis: int = 1,
    inverse: bool = False,
    onesided: bool = False,
) -> Tensor:
    axis = check.axis("axis", axis, x.ndim)
    real_input, real_output = onesided and not inverse, onesided and inverse
    if axis == x.ndim - 1 or x.shape[-1] not in ((1,) if real_input else (1, 2)):
        raise ValueError(f"cannot transform axis {axis} of a signal of shape {x.shape}")
    whole = 2 * (x.shape[axis] - 1) if real_output else x.shape[axis]
    count = check.integer("dft_length", integer("dft_length", length) if length else whole, 1)
    shape = with_size(x.shape[:-1], axis, count // 2 + 1 if real_input else count)
    inputs = [x, *map(graph.constant, (count, axis, inverse, onesided))]
    return graph.host("DFT", _transform, inputs, (*shape, 1 if real_output else 2), x.dtype)


@operator("DFT", since=20)
def dft(
    x: Tensor,
    length: Tensor | None = None,
    axis: Tensor | None = None,
    *,
    inverse: bool = False,
    onesided: bool = False,
) -> Tensor:
    along = integer("axis", axis) if axis else -2
    return dft_by_attribute(x, length, axis=along, inverse=inverse, onesided=onesided)


def _frames(signal: Array, length: Array, step: Array) -> Array:
    windows = np.lib.stride_tricks.sliding_window_view(signal, int(length), axis=1)
    return windows[:, :: int(step)].swapaxes(2, 3)


@operator("STFT")
def stft(
    signal: Tensor,
    frame_step: Tensor,
    window: Tensor | None = None,
    frame_length: Tensor | None = None,
    *,
    onesided: bool = True,
) -> Tensor:
    require_rank("the signal", signal, 2, 3)
    if signal.ndim == 2:  # as PyTorch exports a real one
        signal = graph.reshape(signal, (*signal.shape, 1))
    batch, samples, parts = signal.shape
    step = check.integer("frame_step", integer("frame_step", frame_step), 1)
    length = (
        integer("frame_length", frame_length)
        if frame_length
        else window.size
        if window
        else samples
    )
    if not 1 <= length <= samples:
        raise ValueError(f"frames of {length} do not fit a signal of {samples} samples")
    shape = (batch, (samples - length) // step + 1, length, parts)
    inputs = [signal, graph.constant(length), graph.constant(step)]
    frames = graph.host("Frames", _frames, inputs, shape, signal.dtype)
    if window:
        require_rank("the window", window, 1, 1)
        frames = graph.multiply(frames, graph.reshape(window, (length, 1)))
    return dft(frames, onesided=onesided)


def _sum_of_cosines(terms: Array, size: Array, period: Array) -> Array:
    angles = 2 * np.pi * np.arange(int(size)) / period
    return np.asarray(sum(term * np.cos(order * angles) for order, term in enumerate(terms)))


def _window(
    terms: Floats, size: Tensor, *, periodic: bool = True, output_datatype: TypeCode = 1
) -> Tensor:
    count = integer("size", size)
    inputs = [graph.constant(value) for value in (terms, count, count if periodic else count - 1)]
    return graph.host(
        "Window", _sum_of_cosines, inputs, (count,), computed_as(DTYPES[output_datatype])
    )


operator("HannWindow")(partial(_window, (0.5, -0.5)))
operator("BlackmanWindow")(partial(_window, (0.42, -0.5, 0.08)))
operator("HammingWindow")(partial(_window, (25 / 46, -21 / 46)))


@operator("HammingWindow", since=29, attributes_of=[_window])
def hamming_window(size: Tensor, *, alpha: float = 0.54, beta: float = 0.46, **form: Any) -> Tensor:
    return _window((alpha, -beta), size, **form)
