"""The fields of onnx.proto that armops reads, declared to `protobuf`, which skips the rest."""

from typing import Any

from google.protobuf import message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto
from google.protobuf.message import DecodeError

from armops.errors import ModelError

Message = Any

# Each field is (number, type), and "*" marks a repeated one. Three kinds are declared as their
# twins on the wire. Enums are int32. Strings are bytes, since files hold text that is not UTF-8.
# Packed floats and doubles are bytes, which NumPy can view with no loop over the items.
MESSAGES: dict[str, dict[str, tuple[int, str]]] = {
    "ModelProto": {
        "ir_version": (1, "int64"),
        "producer_name": (2, "bytes"),
        "producer_version": (3, "bytes"),
        "domain": (4, "bytes"),
        "model_version": (5, "int64"),
        "doc_string": (6, "bytes"),
        "graph": (7, "GraphProto"),
        "opset_import": (8, "*OperatorSetIdProto"),
        "metadata_props": (14, "*StringStringEntryProto"),
        "functions": (25, "*FunctionProto"),
    },
    "OperatorSetIdProto": {"domain": (1, "bytes"), "version": (2, "int64")},
    "StringStringEntryProto": {"key": (1, "bytes"), "value": (2, "bytes")},
    "FunctionProto": {
        "name": (1, "bytes"),
        "input": (4, "*bytes"),
        "output": (5, "*bytes"),
        "attribute": (6, "*bytes"),
        "node": (7, "*NodeProto"),
        "opset_import": (9, "*OperatorSetIdProto"),
        "domain": (10, "bytes"),
        "attribute_proto": (11, "*AttributeProto"),
        "overload": (13, "bytes"),
    },
    "GraphProto": {
        "node": (1, "*NodeProto"),
        "name": (2, "bytes"),
        "initializer": (5, "*TensorProto"),
        "doc_string": (10, "bytes"),
        "input": (11, "*ValueInfoProto"),
        "output": (12, "*ValueInfoProto"),
        "sparse_initializer": (15, "*SparseTensorProto"),
    },
    "NodeProto": {
        "input": (1, "*bytes"),
        "output": (2, "*bytes"),
        "name": (3, "bytes"),
        "op_type": (4, "bytes"),
        "attribute": (5, "*AttributeProto"),
        "domain": (7, "bytes"),
        "overload": (8, "bytes"),
    },
    "AttributeProto": {
        "name": (1, "bytes"),
        "f": (2, "float"),
        "i": (3, "int64"),
        "s": (4, "bytes"),
        "t": (5, "TensorProto"),
        "g": (6, "GraphProto"),
        "floats": (7, "*float"),
        "ints": (8, "*int64"),
        "strings": (9, "*bytes"),
        "type": (20, "int32"),
        "ref_attr_name": (21, "bytes"),
    },
    "TensorProto": {
        "dims": (1, "*int64"),
        "data_type": (2, "int32"),
        "float_data": (4, "*bytes"),
        "int32_data": (5, "*int32"),
        "int64_data": (7, "*int64"),
        "name": (8, "bytes"),
        "raw_data": (9, "bytes"),
        "double_data": (10, "*bytes"),
        "uint64_data": (11, "*uint64"),
        "external_data": (13, "*StringStringEntryProto"),
        "data_location": (14, "int32"),
    },
    "SparseTensorProto": {"values": (1, "TensorProto")},
    "ValueInfoProto": {"name": (1, "bytes"), "type": (2, "TypeProto")},
    "TypeProto": {"tensor_type": (1, "Tensor")},
    "Tensor": {"elem_type": (1, "int32"), "shape": (2, "TensorShapeProto")},
    "TensorShapeProto": {"dim": (1, "*Dimension")},
    "Dimension": {"dim_value": (1, "int64"), "dim_param": (2, "bytes")},
}


def _declare() -> Any:
    """The class of ModelProto."""
    file = FileDescriptorProto(name="armops/onnx.proto", package="armops")
    for message_name, fields in MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, (number, spelling) in fields.items():
            kind = spelling.removeprefix("*")
            field = message.field.add(name=name, number=number)
            field.label = field.LABEL_OPTIONAL if kind == spelling else field.LABEL_REPEATED
            if kind in MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".armops.{kind}"
            else:
                field.type = getattr(FieldDescriptorProto, f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file])["armops.ModelProto"]


ModelProto = _declare()


def parse(data: bytes) -> Message:
    try:
        model = ModelProto.FromString(data)
    except (DecodeError, RecursionError) as error:
        raise ModelError(
            "the file is not a whole ONNX model: it is truncated, damaged or nested too deeply"
        ) from error
    if not model.HasField("graph") or not model.opset_import:
        lacking = "opset" if model.HasField("graph") else "graph"
        raise ModelError(f"the file has no ONNX {lacking}: it is truncated, or is not a model")
    return model


def text(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")


def entries(pairs: Message) -> dict[str, str]:
    return {text(pair.key): text(pair.value) for pair in pairs}
