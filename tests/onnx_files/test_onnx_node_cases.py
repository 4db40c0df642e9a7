"""The `onnx` package's own cases, for every operator that armops claims."""

import re
import warnings
from collections import defaultdict

import numpy as np
import pytest
from onnx_builder import onnx, run

from armops import ModelError
from armops.formats.onnx import operator_names

pytestmark = pytest.mark.slow

SEVERAL = "several operators"
STANDARD_OPERATORS = [name for name in operator_names() if not re.match(r"com\.|Random", name)]

# Every case that one of these finds must be refused, and no other may be.
REFUSED = {
    "types that NumPy lacks": r"(?i)bfloat16|bf16|float(4|8|6e)|e[45]m[23]|int[24]",
    "strings, sequences and optionals": r"_equal_string|_identity_(sequence|opt)",
    "training": r"_batchnorm_.*training_mode|_training_dropout(_default)?(_mask)?$",
    "softmax in float64": r"_flexattention_double|_attention_local_window_gqa_rank4_mask",
    "a divisor that ONNX and ONNX Runtime differ on": r"_dilations_large.*pad_is_1.*is_True",
    "a maximum of interpolation's terms, not of samples": r"_roialign_mode_max",
}

# Operators written out as their function bodies, which cannot keep the operator's own tolerance:
# log(1 + tiny) is 0 there, and one case expects rounding to float16 after every step.
ABSOLUTE_TOLERANCES = {
    r"_logsoftmax_small_log_probability.*_expanded": 2**-24,
    r"_attention_4d_causal_fp16_expanded": 2**-11,
}


def refusal_expected(case):
    return any(re.search(pattern, case.name) for pattern in REFUSED.values())


def operators_in(graph):
    for node in graph.node:
        yield f"{node.domain}.{node.op_type}" if node.domain else node.op_type
        for attribute in node.attribute:
            yield from operators_in(attribute.g)


@pytest.fixture(scope="module")
def cases():
    """By operator, leaving out those that use one that is not claimed."""
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        every = load_model_tests(kind="node")
    grouped = defaultdict(list)
    for case in every:
        nodes = case.model.graph.node
        if set(operators_in(case.model.graph)) <= set(STANDARD_OPERATORS):
            grouped[nodes[0].op_type if len(nodes) == 1 else SEVERAL].append(case)
    return grouped


def as_array(value):
    is_proto = isinstance(value, onnx.TensorProto)
    return onnx.numpy_helper.to_array(value) if is_proto else value


def with_weights(model, feeds):
    """As in a real model, where all inputs but the first are stored in the file."""
    frozen = onnx.ModelProto()
    frozen.CopyFrom(model)
    for name, value in list(feeds.items())[1:]:
        frozen.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return frozen, dict(list(feeds.items())[:1])


def check_case(case):
    looser = [
        atol for pattern, atol in ABSOLUTE_TOLERANCES.items() if re.search(pattern, case.name)
    ]
    for inputs, outputs in case.data_sets:
        names = [value.name for value in case.model.graph.input]
        feeds = dict(zip(names, map(as_array, inputs), strict=False))
        if refusal_expected(case):
            with pytest.raises(ModelError):
                run(case.model, feeds)
            continue
        for results in (run(case.model, feeds), run(*with_weights(case.model, feeds))):
            for ours, theirs in zip(results, map(as_array, outputs), strict=True):
                assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
                if theirs.dtype.kind == "f":
                    np.testing.assert_allclose(ours, theirs, case.rtol, max([case.atol, *looser]))
                else:
                    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("operator", [*STANDARD_OPERATORS, SEVERAL])
def test_cases_pass_or_are_refused(cases, operator):
    assert any(not refusal_expected(case) for case in cases[operator])
    failures = []
    for case in cases[operator]:
        try:
            check_case(case)
        except (Exception, pytest.fail.Exception) as error:
            failures.append(f"{case.name}: {type(error).__name__}: {error}")
    assert not failures, "\n".join(failures)
