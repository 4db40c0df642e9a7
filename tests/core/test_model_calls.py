"""What a Model accepts, and how it behaves among threads and processes."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.checks import assert_matches, threads
from support.guard import EDGES, guarded
from support.sampling import misaligned, noise

import armops

X, WEIGHT = noise(2, 8, 24, 24), noise(8, 8, 3, 3) / 8


def network(x):
    for _ in range(3):
        x = armops.conv2d(x, WEIGHT, padding=1, activation="tanh") + x
    return x


@pytest.fixture(scope="module")
def model():
    return armops.trace(network, X, threads=2)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda model: model(), TypeError, r"takes 1 inputs, \['x'\], got 0"),
        (lambda model: model(X, X), TypeError, "got 2"),
        (lambda model: model(X[0]), ValueError, r"'x' must be float32 of shape \(2, 8, 24, 24\)"),
        (lambda model: model(X.astype(np.uint8)), TypeError, "must be float32 .* got uint8"),
        (lambda model: model(X.astype(complex)), TypeError, "got complex128"),
        (lambda model: model(None), TypeError, "input 'x'"),
        (lambda model: model("cat.jpg"), TypeError, "input 'x'"),
        (lambda model: model(X[:, :5]), armops.ModelError, "conv"),
        (lambda model: model.run(X), TypeError, "takes a dict"),
        (lambda model: model.run({}), ValueError, r"inputs are \['x'\]"),
        (lambda model: model.run({"x": X, "y": X}), ValueError, "'y'"),
    ],
)
def test_wrong_inputs_are_refused_and_do_no_harm(model, call, error, message):
    expected = model(X)
    with pytest.raises(error, match=message):
        call(model)
    assert_matches(model(X), expected)


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("threads", 0, ValueError),
        ("threads", 10**6, ValueError),
        ("threads", 2.0, TypeError),
        ("precision", "int8", ValueError),
    ],
)
def test_wrong_options_are_refused(name, value, error):
    with pytest.raises(error, match=f"^{name} must"):
        armops.trace(network, X, **{name: value})


ODD_ARRAYS = {
    "float64": lambda x: x.astype(np.float64),
    "big-endian": lambda x: x.astype(">f4"),
    "Fortran": np.asfortranarray,
    "reversed": lambda x: x[::-1, ..., ::-1].copy()[::-1, ..., ::-1],
    "spaced": lambda x: x.repeat(2, -1)[..., ::2],
    "misaligned and read-only": lambda x: np.broadcast_to(misaligned(x), x.shape),
    "list": lambda x: x.tolist(),
    "memoryview": memoryview,
    **{f"guarded {edge}": lambda x, edge=edge: guarded(x, edge) for edge in EDGES},
}


@pytest.mark.parametrize("name", ODD_ARRAYS)
def test_odd_arrays_give_what_plain_ones_do(model, name):
    assert_matches(model(ODD_ARRAYS[name](X)), model(X))


def test_an_empty_batch(model):
    assert model(X[:0]).shape == (0, 8, 24, 24)


def test_results_are_the_callers_own():
    model = armops.trace(lambda x: (network(x), x, x.reshape(-1), WEIGHT), X)
    given = X.copy()
    results = model(given)
    kept = tuple(result.copy() for result in results)
    assert_matches(given, X)
    given[:] = 0
    for later in model(given):
        later[:] = 7
    assert_matches(results, kept)
    assert_matches(model(X), kept)


def test_threads_follow_the_setting_unless_given(model):
    with threads(3):
        assert (armops.trace(armops.relu, X).threads, model.threads) == (3, 2)


def test_many_python_threads_share_one_model():
    inputs = [X[:, :, : 24 - index % 3] + index for index in range(24)]
    model, other = (armops.trace(network, X, threads=2) for _ in range(2))
    with ThreadPoolExecutor(8) as pool:
        results = tuple(pool.map(model, inputs))
    assert_matches(results, tuple(map(other, inputs)))


def test_a_model_pickles(model):
    copy = pickle.loads(pickle.dumps(model))
    assert (copy.inputs, copy.outputs, copy.threads) == (model.inputs, model.outputs, 2)
    assert_matches(copy(X), model(X))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.slow
def test_other_processes_can_run_a_model(model, method):
    expected = model(X), model(-X)
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert_matches(tuple(pool.map_async(model, [X, -X]).get(timeout=120)), expected)
