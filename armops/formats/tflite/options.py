"""An operator's options as a dictionary, under the schema's own names."""

import re
import struct
from collections.abc import Callable
from functools import cache
from typing import Any

from flatbuffers import flexbuffers

from armops.formats.tflite.file import File, FileOperator, vector
from armops.formats.tflite.schema import generated, names_by_code
from armops.graph import Activation, Array, clamp

Options = dict[str, Any]

ACTIVATION = "fused_activation_function"
_ACTIVATIONS = {
    "NONE": clamp(),
    "RELU": clamp(0.0),
    "RELU_N1_TO_1": clamp(-1.0, 1.0),
    "RELU6": clamp(0.0, 6.0),
    "TANH": Activation("tanh"),
}
# What translators receive for each code of an enumeration.
CHOICES: dict[str, dict[int, Any]] = {
    "padding": {code: name.lower() for code, name in names_by_code("Padding").items()},
    "mode": {code: name.lower() for code, name in names_by_code("MirrorPadMode").items()},
    ACTIVATION: {
        getattr(generated("ActivationFunctionType"), name): activation
        for name, activation in _ACTIVATIONS.items()
    },
}

# Options that cannot change what armops computes.
_WITHOUT_EFFECT = {
    # They repeat what the operator's tensors say.
    *("depth_multiplier", "in_data_type", "num", "num_splits", "out_data_type", "out_type"),
    *("output_type", "quantized_bias_type", "values_count", "idx_out_type"),
    # With 8-bit weights and float inputs, armops never quantizes the inputs.
    "asymmetric_quantize_inputs",
    # For 16-bit quantized tensors, which are refused.
    "pot_scale_int16",
    # Indices out of range are always an error.
    "validate_indices",
    # Notes from the converter about the detection operator's tensors.
    *("_output_quantized", "_support_output_type_float_in_quantized_op", "_output_types"),
    "_output_shapes",
}

_TABLE_NAMES = names_by_code("BuiltinOptions")
_RETIRED_FIELDS = {"ResizeBilinearOptions": 2}  # they keep their slots, and have no accessors
_PROBED_SLOTS = 2
_MAX_CUSTOM_BYTES = 4096
_NOT_A_FIELD = re.compile(r"_|Init$|GetRootAs|.*(BufferHasIdentifier|AsNumpy|Length|IsNone)$")


def read_options(file: File, operator: FileOperator) -> Options:
    table = operator.table
    if operator.name in _CUSTOM_FORMATS:
        raw = vector(table.CustomOptionsAsNumpy)
        if not raw.size:
            raw = file.appended(table.LargeCustomOptionsOffset(), table.LargeCustomOptionsSize())
        if not 0 < raw.size <= _MAX_CUSTOM_BYTES:
            raise ValueError(f"{operator.name} has {raw.size} bytes of options")
        found = _CUSTOM_FORMATS[operator.name](raw)
    else:
        found = _builtin(table.BuiltinOptionsType(), table.BuiltinOptions())
    return {name: value for name, value in found.items() if name not in _WITHOUT_EFFECT}


@cache
def _fields(kind: type) -> list[tuple[str, Callable[[Any], Any]]]:
    """Each field's name in snake case, with its accessor."""
    members = vars(kind)
    return [
        (re.sub(r"\B([A-Z])", r"_\1", name).lower(), members.get(f"{name}AsNumpy", accessor))
        for name, accessor in members.items()
        if not _NOT_A_FIELD.match(name)
    ]


def _builtin(code: int, union: Any) -> Options:
    if not code or union is None:
        return {}
    if code not in _TABLE_NAMES:
        return {"options_type": code}
    kind = generated(_TABLE_NAMES[code])
    table, fields = kind(), _fields(kind)
    table.Init(union.Bytes, union.Pos)
    options = {name: accessor(table) for name, accessor in fields}
    # A newer schema may have added fields. They must be refused, not passed over.
    known = len(fields) + _RETIRED_FIELDS.get(kind.__name__, 0)
    for slot in range(known, known + _PROBED_SLOTS):
        if union.Offset(4 + 2 * slot):
            options["unknown_option"] = f"field {slot} of {kind.__name__}"
    return options


def _flexbuffer_map(raw: Array) -> Options:
    """Only the scalars are decoded: nested values can refer to one another without end."""
    try:
        root = flexbuffers.GetRoot(raw.tobytes()).AsMap
        if len(root) > raw.size:
            raise ValueError("its custom options are malformed")
        pairs = [(root.Keys[index].AsKey, root[index]) for index in range(len(root))]
        return {key: item.Value if item.IsNumeric or item.IsBool else "..." for key, item in pairs}
    except AssertionError as error:
        raise ValueError("its custom options are malformed") from error


def _transpose_conv_struct(raw: Array) -> Options:
    """MediaPipe stores TFLite's C struct, whose padding enumeration begins with "unknown"."""
    padding, stride_w, stride_h = struct.unpack_from("<3i", raw.tobytes())
    options = {"padding": padding - 1, "stride_w": stride_w, "stride_h": stride_h}
    return {**options, "further_options": raw[12:].tobytes().strip(b"\0")}


_CUSTOM_FORMATS: dict[str, Callable[[Array], Options]] = {
    "TFLite_Detection_PostProcess": _flexbuffer_map,
    "Convolution2DTransposeBias": _transpose_conv_struct,
}
