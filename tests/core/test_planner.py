"""What a plan costs: memory, calls into C, copies and packing."""

import gc
import weakref
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.checks import as_tuple, assert_matches, relative
from support.sampling import noise

import armops
from armops import stages
from armops.plan import running
from armops.plan.arena import place_buffers
from armops.plan.caches import caches
from armops.plan.views import ALIGNMENT, WORKSPACE, Buffer, View

X, WEIGHT = noise(1, 12, 12, 16), noise(16, 16, 3, 3) / 12


def conv(x):
    return armops.conv2d(x, WEIGHT, padding=1, activation="tanh", channels_last=True)


def deep(layers):
    def function(x):
        for _ in range(layers):
            x = conv(x)
        return x

    return armops.trace(function, X)


def kernels(function):
    model, expected = armops.trace(function, X), function(X)
    assert_matches(model(X), expected, relative(expected, 1e-4))
    return [step.kernel for step in model.profile({"x": X})]


@pytest.fixture
def plans(monkeypatch):
    """Weak references to the plans that models make."""
    made, plan_graph = [], stages.plan_graph

    def noting(*arguments):
        made.append(weakref.ref(plan := plan_graph(*arguments)))
        return plan

    monkeypatch.setattr(stages, "plan_graph", noting)
    return made


@given(st.lists(st.tuples(st.integers(1, 999), st.integers(0, 9), st.integers(0, 9)), max_size=20))
def test_buffers_that_live_together_lie_apart(lives):
    steps, spans = [[] for _ in range(10)], {}
    for size, *times in lives:
        view = View.dense(Buffer(size, WORKSPACE), (size,), np.dtype(np.uint8))
        spans[view.buffer] = range(min(times), max(times) + 1)
        for time in times:
            steps[time].append(view)
    total = place_buffers(steps, {})
    assert all(buffer.offset % ALIGNMENT == 0 for buffer in spans)
    for time in range(10):
        live = sorted((x.offset, x.offset + x.nbytes) for x in spans if time in spans[x])
        edges = [0, *(edge for stretch in live for edge in stretch), total]
        assert edges == sorted(edges)


def test_depth_needs_no_more_working_memory():
    shallow, deeper = (deep(layers).summary({"x": X}).working_bytes for layers in (4, 20))
    assert deeper == shallow


def test_a_long_chain_is_parted_at_a_narrow_tensor():
    def function(x):
        for _ in range(4):
            wide = armops.conv2d(x, noise(64, 16, 1, 1), activation="relu", channels_last=True)
            same = armops.conv2d(wide, noise(64, 64, 1, 1), activation="relu", channels_last=True)
            x = armops.conv2d(same, noise(16, 64, 1, 1), activation="tanh", channels_last=True)
        return x

    x = noise(1, caches().level2 // (64 * 64 * 2), 64, 16)
    model = armops.trace(function, x, threads=1)
    lengths = [len(step.kernel.split("+")) for step in model.profile({"x": x})]
    assert len(lengths) > 1
    assert all(length % 3 == 0 for length in lengths)


def test_a_result_takes_the_place_of_an_input_that_is_not_read_again():
    def function(x, rereads):
        y = conv(x)
        z = armops.multiply(y, x)
        return (conv(z), armops.max_pool2d(y, 12, channels_last=True))[: 1 + rereads]

    sizes = []
    for rereads in (False, True):
        model = armops.trace(partial(function, rereads=rereads), X)
        sizes.append(model.summary({"x": X}).working_bytes)
        assert_matches(as_tuple(model(X)), function(X, rereads), 1e-4)
    assert sizes[1] - sizes[0] >= X.nbytes


def test_an_inference_is_one_call_in_the_same_workspace(monkeypatch):
    model, lib, workspaces = deep(6), running.lib, []

    class Counting:
        def ao_run(self, plan, buffers, threads):
            workspaces.append(buffers[0])
            return lib.ao_run(plan, buffers, threads)

    monkeypatch.setattr(running, "lib", Counting())
    assert_matches(model(X), model(X))
    first, second = workspaces
    assert first is second


@pytest.mark.parametrize("axis", [1, 3])
def test_concatenation_copies_nothing(axis):
    def function(x):
        return armops.concatenate([y := conv(x), armops.sigmoid(y)], axis)

    assert len(kernels(function)) == len(kernels(conv)) + 1
    assert "copy" not in kernels(function)


def test_moves_that_cancel_cost_nothing():
    def function(x):
        y = conv(x).transpose(0, 3, 1, 2).reshape(16, 144)
        return conv(y.reshape(1, 16, 12, 12).transpose(0, 2, 3, 1))

    assert kernels(function) == 2 * kernels(conv)


def test_channels_first_is_transposed_only_at_the_edges():
    def function(x):
        x = x.transpose(0, 3, 1, 2) + 1
        for _ in range(3):
            x = armops.max_pool2d(armops.conv2d(x, WEIGHT, padding=1), 3, 1, 1)
        return x

    assert "copy" not in kernels(function)[:-1]


def test_weights_are_packed_once_for_every_input_shape(plans):
    weight = noise(96, 96, 1, 1)
    model = armops.trace(lambda x: armops.conv2d(x, weight, channels_last=True), noise(1, 4, 4, 96))
    for side in (4, 9, 20, 9):
        model(noise(1, side, side, 96))
    operands = [view for plan in plans for step in plan().steps for view in step.operands if view]
    packed = [x.buffer.array for x in operands if x.is_constant]
    addresses = [array.ctypes.data for array in packed if array.nbytes >= weight.nbytes]
    assert len(plans) == len(addresses) == 3
    assert len(set(addresses)) == 1


def test_only_the_latest_plans_are_kept(plans, monkeypatch):
    monkeypatch.setattr(stages, "STAGES_KEPT", 4)
    model = armops.trace(armops.relu, noise(1))
    for size in range(1, 12):
        model(noise(size))
    gc.collect()
    assert [plan() is not None for plan in plans] == [False] * 7 + [True] * 4
    assert_matches(model(noise(2)), np.maximum(noise(2), 0))
