"""Writes small TFLite files with the `tflite` package's builders."""

from dataclasses import dataclass, field

import flatbuffers
import numpy as np
import tflite

_TYPES = {name.lower(): code for name, code in vars(tflite.TensorType).items() if name.isupper()}


class Table:
    """A table of the schema. A field is a number, a string, an array, a Table or a list of them."""

    def __init__(self, kind, **fields):
        self.kind, self.fields = kind, fields

    def write(self, builder):
        values = {
            name: _write(builder, value) for name, value in self.fields.items() if value is not None
        }
        getattr(tflite, f"{self.kind}Start")(builder)
        for name, value in values.items():
            getattr(tflite, f"{self.kind}Add{name.title().replace('_', '')}")(builder, value)
        return builder.EndObject()


def _write(builder, value):
    if isinstance(value, Table):
        return value.write(builder)
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        builder.Prep(16, value.nbytes)
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        offsets = [table.write(builder) for table in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    return value


def options(kind, **fields):
    return Table(f"{kind}Options", **fields)


def ints(*values):
    return np.array(values, np.int32)


@dataclass(eq=False)
class Tensor:
    """With `data` it is a constant, unless a graph lists it as an input."""

    shape: tuple = ()
    dtype: object = "float32"
    data: np.ndarray | None = None
    scale: object = None
    zero_point: object = 0
    axis: int = 0
    name: str | None = None
    fields: dict = field(default_factory=dict)  # any others of the schema's


def holding(data, dtype=None, **more):
    """Python's own numbers are taken as int32 and float32."""
    array = np.asarray(data, dtype)
    if dtype is None and not isinstance(data, np.ndarray | np.generic):
        array = array.astype({"i": np.int32, "f": np.float32, "b": bool}[array.dtype.kind])
    return Tensor(array.shape, array.dtype, array, **more)


@dataclass
class Operator:
    """`options` is a Table, or bytes for a custom operator. An input may be None."""

    name: str
    inputs: list
    outputs: list
    options: Table | bytes | None = None


@dataclass
class Graph:
    inputs: list
    outputs: list
    operators: list


def write(*graphs, **more):
    return serialize(model_table(*graphs, **more))


def serialize(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.write(builder), b"TFL3")
    return bytes(builder.Output())


def model_table(*graphs, signatures=None, metadata=None):
    """`signatures` maps a key to (graph number, {name: input}, {name: output})."""
    buffers, codes, numberings = [Table("Buffer")], {}, []

    def buffer(content):
        buffers.append(Table("Buffer", data=np.frombuffer(content, np.uint8)))
        return len(buffers) - 1

    def subgraph(graph):
        numbers = {}
        numberings.append(numbers)

        def indices(tensors):
            return ints(*(numbers.setdefault(t, len(numbers)) if t else -1 for t in tensors))

        inputs, outputs = indices(graph.inputs), indices(graph.outputs)
        operators = [
            Table(
                "Operator",
                opcode_index=codes.setdefault(operator.name, len(codes)),
                inputs=indices(operator.inputs),
                outputs=indices(operator.outputs),
                **_option_fields(operator.options),
            )
            for operator in graph.operators
        ]
        tensors = [
            _tensor(
                t, number, 0 if t.data is None or t in graph.inputs else buffer(t.data.tobytes())
            )
            for t, number in numbers.items()
        ]
        return Table(
            "SubGraph", tensors=tensors, inputs=inputs, outputs=outputs, operators=operators
        )

    def names(number, tensors):
        return [
            Table("TensorMap", name=name, tensor_index=numberings[number][tensor])
            for name, tensor in tensors.items()
        ]

    subgraphs = list(map(subgraph, graphs))
    return Table(
        "Model",
        version=3,
        subgraphs=subgraphs,
        operator_codes=list(map(_operator_code, codes)),
        metadata=[Table("Metadata", name=k, buffer=buffer(v)) for k, v in (metadata or {}).items()],
        signature_defs=[
            Table(
                "SignatureDef",
                signature_key=key,
                subgraph_index=number,
                inputs=names(number, inputs),
                outputs=names(number, outputs),
            )
            for key, (number, inputs, outputs) in (signatures or {}).items()
        ],
        buffers=buffers,
    )


def _option_fields(given):
    if isinstance(given, Table):
        code = getattr(tflite.BuiltinOptions, given.kind)
        return {"builtin_options_type": code, "builtin_options": given}
    return {"custom_options": np.frombuffer(given, np.uint8)} if given else {}


def _operator_code(name):
    code = getattr(tflite.BuiltinOperator, name, tflite.BuiltinOperator.CUSTOM)
    return Table(
        "OperatorCode",
        builtin_code=code,
        version=2 if name == "BROADCAST_TO" else 1,  # LiteRT knows no first version of it
        deprecated_builtin_code=min(code, 127),
        custom_code=name if code == tflite.BuiltinOperator.CUSTOM else None,
    )


def _tensor(tensor, number, buffer):
    quantization = None
    if tensor.scale is not None:
        scale = np.array(tensor.scale, np.float32, ndmin=1)
        quantization = Table(
            "QuantizationParameters",
            scale=scale,
            zero_point=np.resize(np.array(tensor.zero_point, np.int64), scale.shape),
            quantized_dimension=tensor.axis,
        )
    dtype = tensor.dtype if isinstance(tensor.dtype, str) else np.dtype(tensor.dtype).name
    return Table(
        "Tensor",
        name=f"t{number}" if tensor.name is None else tensor.name,
        shape=ints(*tensor.shape),
        type=_TYPES[dtype],
        buffer=buffer,
        quantization=quantization,
        **tensor.fields,
    )


def small_classifier(dtype="float32"):
    """Convolution, mean and a dense layer. Classes 0 to 2 win for red, green and blue pictures."""

    def tensor(shape, name, scale, data=None, dtype=dtype):
        if dtype == "float32":
            return Tensor(shape, dtype, None if data is None else np.float32(data), name=name)
        zero_point = {"uint8": 128, "int8": 0, "int32": 0}[dtype]
        stored = None if data is None else (np.rint(data / scale) + zero_point).astype(dtype)
        return Tensor(shape, dtype, stored, scale, zero_point, name=name)

    classes, side = 4, 8
    x = tensor((1, side, side, 3), "picture", 1 / 128)
    x.fields["shape_signature"] = ints(-1, side, side, 3)
    blur = np.eye(3).reshape(3, 1, 1, 3) * np.full((3, 3, 1), 1 / 9)
    weight = tensor(blur.shape, "blur", 1 / 900, blur)
    bias = tensor(
        (3,), "bias", 1 / 128 / 900, np.zeros(3), dtype.replace("u", "").replace("8", "32")
    )
    blurred, colour = (
        tensor((1, side, side, 3), "blurred", 1 / 128),
        tensor((1, 3), "colour", 1 / 128),
    )
    votes = tensor((classes, 3), "votes", 1 / 25, 4 * np.eye(classes, 3))
    scores = tensor((1, classes), "scores", 1 / 25)
    scores.fields["shape_signature"] = ints(-1, classes)
    operators = [
        Operator(
            "CONV_2D", [x, weight, bias], [blurred], options("Conv2D", stride_h=1, stride_w=1)
        ),
        Operator("MEAN", [blurred, holding([1, 2])], [colour], options("Reducer")),
        Operator("FULLY_CONNECTED", [colour, votes, None], [scores], options("FullyConnected")),
    ]
    signatures = {"serving_default": (0, {"image": x}, {"logits": scores})}
    return write(Graph([x], [scores], operators), signatures=signatures, metadata={"note": b"hi"})
