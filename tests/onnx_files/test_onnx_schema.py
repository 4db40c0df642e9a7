"""What armops declares about the format, against the `onnx` package."""

import subprocess
import sys
from inspect import signature
from typing import get_args

import pytest
from onnx_builder import helper, onnx

from armops.formats.onnx import dtypes, nodes, operator_names, operators, schema

NESTED = {"Tensor": onnx.TypeProto, "Dimension": onnx.TensorShapeProto}


@pytest.mark.parametrize("message", schema.MESSAGES)
def test_declared_fields_are_onnx_s_own(message):
    fields = getattr(NESTED.get(message, onnx), message).DESCRIPTOR.fields_by_name
    for name, (number, spelling) in schema.MESSAGES[message].items():
        field, kind = fields[name], spelling.removeprefix("*")
        assert (field.number, field.is_repeated) == (number, kind != spelling)
        if field.message_type:
            assert kind == field.message_type.name
        elif name in ("float_data", "double_data"):
            assert (kind, field.is_packed) == ("bytes", True)
        else:
            twins = {field.TYPE_STRING: field.TYPE_BYTES, field.TYPE_ENUM: field.TYPE_INT32}
            assert getattr(field, f"TYPE_{kind.upper()}") == twins.get(field.type, field.type)


def test_codes_are_onnx_s_own():
    for name, code in onnx.TensorProto.DataType.items():
        assert dtypes.type_name(code) in (name.lower(), str(code))
    for code, dtype in dtypes.DTYPES.items():
        assert dtype == helper.tensor_dtype_to_np_dtype(code)
    assert list(get_args(dtypes.TypeCode)) == list(dtypes.DTYPES)
    for name in ("FLOAT", "INT", "STRING", "TENSOR", "GRAPH", "FLOATS", "INTS", "STRINGS"):
        assert getattr(nodes, name) == getattr(onnx.AttributeProto, name)


def schemas():
    for name in operator_names():
        for opset in range(9, min(operators.NEWEST_OPSET, onnx.defs.onnx_opset_version()) + 1):
            if name != "If" and onnx.defs.has(name, opset):
                yield onnx.defs.get_schema(name, opset), operators.find(name, opset)


@pytest.mark.slow
def test_every_version_of_an_operator_has_its_inputs_attributes_and_defaults():
    lacking = set()
    for spec, operator in schemas():
        inputs = ["x"] * min(spec.max_input, 20)
        objections = operator.objections(inputs, ["y"], dict.fromkeys(spec.attributes))
        lacking |= {f"{spec.name} {text}" for text in objections if not text.endswith("=None")}
        for name, parameter in signature(operator.translate).parameters.items():
            attribute = spec.attributes.get(name)
            if attribute and attribute.default_value.type and spec.name != "Clip":
                default = helper.get_attribute_value(attribute.default_value)
                if isinstance(default, bytes):
                    assert parameter.default == default.decode().removeprefix("bi"), spec.name
                else:
                    assert parameter.default == pytest.approx(default), (spec.name, name)
    kinds = ("sparse_value", "value_string", "value_strings")
    assert lacking == {f"Constant with the attribute {name}" for name in kinds}


@pytest.mark.slow
def test_the_reader_never_imports_onnx():
    script = (
        "import sys, armops.formats.onnx, armops.compat.onnxruntime;"
        "armops.formats.onnx.operator_names();"
        "assert not {'onnx', 'onnxruntime'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
