import copy
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.checks import assert_matches, threads
from support.sampling import Sampler, values_of

import armops

# The layer, its function, the weight's shape, an input's shape for a given size, and options.
LAYERS = [
    (armops.Linear, armops.linear, (6, 70), lambda n: (n, 70), {}),
    (armops.Conv, armops.conv2d, (6, 5, 3, 3), lambda n: (5, n, n + 1), {"padding": "same"}),
    (armops.Conv, armops.conv1d, (6, 1, 3), lambda n: (2, 6, n + 2), {"groups": 6}),
    (
        armops.ConvTranspose,
        armops.conv_transpose2d,
        (5, 6, 3, 3),
        lambda n: (5, n, 2),
        {"stride": 2},
    ),
]


class Fixture:
    def __init__(self, kind, function, weight_shape, shape, options, quantized):
        sample = Sampler()
        draw = sample.quantized if quantized else sample.floats
        self.fixed = draw(weight_shape), np.arange(6, dtype=np.int32 if quantized else np.float32)
        options = options | {"activation": "relu"} | ({"out_scale": 2} if quantized else {})
        self.layer = kind(*self.fixed, **options)
        self.inputs = [draw(shape(size)) for size in (9, 1, 23, 9)]
        self.expected = [function(x, *self.fixed, **options) for x in self.inputs]
        self.within = 0 if quantized else 1e-4

    def check(self, layer):
        results = [layer(x) for x in self.inputs]
        assert_matches(tuple(results), tuple(self.expected), self.within)


@pytest.fixture(params=[(*layer, quantized) for layer in LAYERS for quantized in (False, True)])
def prepared(request):
    return Fixture(*request.param)


def test_a_layer_takes_any_input_size(prepared, backend):
    prepared.check(prepared.layer)


def test_a_layer_keeps_its_own_weights(prepared):
    for array in prepared.fixed:
        values_of(array)[...] = 0
    prepared.check(prepared.layer)


def test_a_used_layer_pickles_and_copies(prepared):
    prepared.check(prepared.layer)
    for twin in (pickle.loads(pickle.dumps(prepared.layer)), copy.deepcopy(prepared.layer)):
        assert type(twin) is type(prepared.layer)
        prepared.check(twin)


def test_a_layer_is_safe_to_call_from_several_threads(prepared):
    with threads(2), ThreadPoolExecutor(4) as pool:
        list(pool.map(prepared.check, [prepared.layer] * 16))


def test_functions_are_safe_to_call_from_several_threads():
    sample = Sampler()
    calls = [(sample.floats((8, 20, 20)), sample.floats((16, 8, 3, 3))) for _ in range(4)]
    expected = [armops.conv2d(*call) for call in calls]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda call: armops.conv2d(*call), calls * 10)
    assert_matches(tuple(results), tuple(expected * 10))


def test_a_function_sees_weights_that_changed_in_place():
    x, weight = np.ones((2, 3), np.float32), np.ones((4, 3), np.float32)
    armops.linear(x, weight)
    weight *= 2
    assert (armops.linear(x, weight) == 6).all()


def test_a_layer_keeps_its_own_options():
    stride = [2]
    layer = armops.Conv(np.ones((1, 1, 1), np.float32), stride=stride)
    stride[0] = 1
    for twin in (layer, pickle.loads(pickle.dumps(layer))):
        assert twin(np.ones((1, 6), np.float32)).shape == (1, 3)


def allocated_by(work):
    """The most bytes that `work` holds at once. The C code allocates none of its own."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float32, np.int8])
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(("channels", "kernel"), [(3, 7), (16, 5), (32, 3)])
def test_scratch_does_not_grow_with_the_im2col_matrix(dtype, channels_last, channels, kernel):
    """The im2col matrix is at least nine times the input; a change of layout may copy it once."""
    x = np.ones((1, 640, 640, channels) if channels_last else (1, channels, 640, 640), dtype)
    layer = armops.Conv(np.ones((2, channels, kernel, kernel), dtype), channels_last=channels_last)
    result_bytes = 640 * 640 * 2 * 4
    allowed = result_bytes + 2**20 if channels_last else 2 * result_bytes + x.nbytes + 2**20
    with threads(2):
        assert allocated_by(lambda: layer(x)) < allowed


def test_weights_are_packed_once():
    weight = np.ones((512, 512, 1), np.float32)
    layer = armops.Conv(weight, channels_last=True)
    for length in (1, 5, 30):
        x = np.ones((length, 512), np.float32)
        assert allocated_by(lambda x=x: layer(x)) < weight.nbytes / 2
