"""armops.trace, and the networks that are written with it."""

import numpy as np
import pytest
from support.checks import assert_matches, relative
from support.sampling import noise

import armops

X, MATRIX = noise(2, 4, 6), noise(6, 6)

MOVES = {
    "int": lambda x: x[1],
    "last": lambda x: x[-1, -1, -1],
    "numpy int": lambda x: x[:, np.int8(2)],
    "steps": lambda x: x[:, ::-2, 1:5:3],
    "ellipsis": lambda x: x[..., -2],
    "new axes": lambda x: x[None, 0, ..., None, 1:],
    "empty": lambda x: x[:, 3:1],
    "reshape": lambda x: x.reshape(-1, 3).reshape((4, 12)).reshape(48),
    "transpose": lambda x: x.transpose(1, 2, 0).transpose((0, 2, 1)).transpose(),
    "itself": lambda x: x,
    "numbers": lambda x: -(2 - x) * 0.5 + 1 / (x * x + 1),
    "arrays": lambda x: (MATRIX[0] + x) * MATRIX[1] / MATRIX[2] - np.float32(3),
    "products": lambda x: MATRIX[:3, :4] @ x @ MATRIX,
}


@pytest.mark.parametrize("name", MOVES)
def test_python_operators_follow_numpy(name):
    expected = np.asarray(MOVES[name](X))
    assert_matches(armops.trace(MOVES[name], X)(X), expected, relative(expected, 1e-5))


def test_a_narrow_index_does_not_wrap():
    x = noise(200)
    assert armops.trace(lambda x: x[np.int8(127)], x)(x) == x[127]


def test_inputs_and_outputs_are_named():
    model = armops.trace(lambda left, *rest: (left + rest[0], rest[1]), X, X, MATRIX)
    assert [info.name for info in model.inputs] == ["left", "rest_0", "rest_1"]
    assert [(info.name, info.shape) for info in model.outputs] == [
        ("output_0", X.shape),
        ("output_1", MATRIX.shape),
    ]


def test_outputs_may_have_any_names_and_repeat():
    def function(x):
        doubled = x + x
        return {"constant 0": doubled, "again": doubled, "fixed": MATRIX}

    results = armops.trace(function, X).run({"x": X})
    assert list(results) == ["constant 0", "again", "fixed"]
    assert_matches(tuple(results.values()), (2 * X, 2 * X, MATRIX))
    assert not np.shares_memory(results["constant 0"], results["again"])


def test_layers_and_operators_with_two_results():
    conv, dense = armops.Conv(noise(5, 4, 3), noise(5), padding=1), armops.Linear(noise(2, 3))

    def function(x):
        maxima, indices = armops.max_pool1d(conv(x), 2, return_indices=True)
        return dense(maxima), indices

    results, expected = armops.trace(function, X)(X), function(X)
    assert_matches(results[0], expected[0], relative(expected[0], 1e-5))
    assert_matches(results[1], expected[1])


def test_weights_and_options_are_copied():
    weight, pad = noise(3, 6), [1, 1]

    def function(x):
        return armops.pad(armops.linear(x, weight), pad)

    model, expected = armops.trace(function, X), function(X[:1])
    weight[:], pad[0] = 0, 4
    assert_matches(model(X[:1]), expected, relative(expected))  # a new size, so planned afresh


def test_reading_a_shape_fixes_the_sizes():
    assert armops.trace(lambda x: x.reshape(-1, 6), X)(X[:1]).shape == (4, 6)
    with pytest.raises(ValueError, match=r"shape \(2, 4, 6\), got float32 of shape \(1, 4, 6\)"):
        armops.trace(lambda x: x.reshape(x.shape[0], -1), X)(X[:1])


def test_quantized_examples_declare_their_parameters():
    x = armops.quantize(X, 0.02, 100, dtype=np.uint8)

    def function(x):
        return armops.add(x, x, out_scale=3 * x.scale, out_zero_point=x.zero_point + 1)

    model = armops.trace(function, x)
    assert [info.quantization.zero_point for info in (*model.inputs, *model.outputs)] == [100, 101]
    assert_matches((model(x), model(x.values)), (function(x).values,) * 2)
    with pytest.raises(ValueError, match="input 'x' has"):
        model(armops.quantize(X, 0.05, 100, dtype=np.uint8))


def test_a_stand_in_that_escapes_cannot_change_its_model():
    escaped = []
    model = armops.trace(lambda x: escaped.append(x) or x + 1, X)
    escaped[0].reshape(48)  # which no other size could follow
    assert_matches(model(X[:1]), X[:1] + 1)
    with pytest.raises(ValueError, match="belongs to the one call of trace"):
        armops.trace(lambda x: x + escaped[0], X)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda x: x if x else -x, TypeError, "no values yet"),
        (lambda x: x == 0, TypeError, "no values yet"),
        (lambda x: np.asarray(x), TypeError, "no values yet"),
        (lambda x: list(x), TypeError, "no values yet"),
        (lambda x: x[[0, 1]], TypeError, "an index of a traced array"),
        (lambda x: x[True], TypeError, "an index of a traced array"),
        (lambda x: x[2], IndexError, "out of bounds"),
        (lambda x: x.reshape(5, -1), ValueError, "5"),
        (lambda x: x.scale, AttributeError, "not Quantized"),
        (lambda x: armops.relu(x, out=np.empty_like(X)), ValueError, "out must be None"),
        (lambda x: None, TypeError, "must return an array"),
        (lambda x: (), TypeError, "must return an array"),
        (lambda x: {0: x}, TypeError, "name must be a string"),
        (lambda x: {"x": -x}, ValueError, "both an input and an output"),
        (lambda x, y: x, TypeError, "'y'"),
    ],
)
def test_what_cannot_be_traced_is_refused(function, error, message):
    with pytest.raises(error, match=message):
        armops.trace(function, X)


@pytest.mark.parametrize("quantized", [False, True], ids=["float32", "int8"])
def test_mobilenet_agrees_on_every_back_end(quantized):
    model, x = armops.networks.mobilenet_v2(quantized, size=32), noise(2, 32, 32, 3)
    expected = model(x)
    assert expected.shape == (2, 1000)
    assert len(np.unique(expected)) > 20
    assert not np.array_equal(*expected)
    for backend in armops.backends():
        with armops.use_backend(backend):
            assert_matches(model(x), expected, 0 if quantized else 1e-4 * np.abs(expected).max())


@pytest.mark.slow
def test_mobilenet_has_its_published_size():
    shapes = []

    def weights(shape):
        shapes.append(shape)
        return np.zeros(shape, np.float32), np.arange(shape[0], dtype=np.float32)

    model, feeds = armops.networks.mobilenet_v2(weights=weights), {"image": noise(1, 224, 224, 3)}
    assert (len(shapes), shapes[0], shapes[-1]) == (53, (32, 3, 3, 3), (1000, 1280))
    assert model.summary(feeds).multiply_adds == 300_774_272
    np.testing.assert_array_equal(model.run(feeds)["output"][0], np.arange(1000))
    with pytest.raises(ValueError, match="seeded"):
        armops.networks.mobilenet_v2(quantized=True, weights=weights)
