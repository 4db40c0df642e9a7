"""Whatever the passes and the planner do to a network, it gives what its layers give one by one."""

import sys

import numpy as np
import pytest
from hypothesis import settings
from random_graphs import Network
from support.checks import as_tuple, assert_matches
from support.sampling import values_of

import armops
from armops.plan import stretches
from armops.plan.caches import Caches, caches

SEEDS = range(settings().max_examples // 4 + 1)  # ARMOPS_TEST_EXAMPLES=4000 explores further
FLOAT_ERROR = 1e-4  # of the largest item

pytestmark = [
    pytest.mark.parametrize("dtype", ["float32", "int8", "uint8"]),
    pytest.mark.parametrize("channels_last", [True, False], ids=["last", "first"]),
]


def shrink_caches(patch, level2):
    """Small tensors are then cut into the blocks, bands and rings that large ones are."""
    for name, module in list(sys.modules.items()):
        if name.startswith("armops.") and vars(module).get("caches") is caches:
            patch.setattr(module, "caches", lambda: Caches(level2 // 8, level2))


def check(network, seed, level2=None):
    """Gives the kernels that ran. 8-bit results are exact."""
    threads, backends = 1 + seed % 4, armops.backends()
    backend = backends[seed % len(backends) if seed % 3 == 0 else 0]
    with pytest.MonkeyPatch.context() as patch, armops.use_backend(backend):
        if level2:
            shrink_caches(patch, level2)
        if seed % 2:  # steps are cut as very long ones are
            patch.setattr(stretches, "MOST_CYCLES", values_of(network.example).size // 2)
        model = armops.trace(network, network.example, threads=threads)
        # Leave other values in the workspace, for a kernel that reads what it has not written.
        steps = model.profile({"x": network.other_input})
        results = as_tuple(model(network.example))
    context = f"Seed {seed}, {backend}, {threads} threads, {[x.kernel for x in steps]}\n{network}"
    for result, expected in zip(results, map(values_of, network.expected), strict=True):
        within = FLOAT_ERROR * np.abs(expected).max() if network.is_float else 0
        assert_matches(result, expected, within, context)
    return [step.kernel for step in steps]


def test_small_graphs(dtype, channels_last):
    for seed in SEEDS:
        check(Network(seed, dtype, channels_last, (1, 14)), seed)


@pytest.mark.parametrize("layered", [True, False], ids=["layered", "mixed"])
def test_graphs_that_exceed_small_caches(dtype, channels_last, layered):
    for seed in SEEDS:
        network = Network(seed, dtype, channels_last, (12, 44), layered)
        check(network, seed, level2=(16 << 10) << seed % 3)


@pytest.mark.slow
def test_graphs_that_exceed_the_real_caches(dtype, channels_last):
    kernels = []
    for seed in range(len(SEEDS) // 8 + 4):
        kernels += check(Network(seed, dtype, channels_last, (90, 170), layered=True), seed)
    assert any("+" in kernel for kernel in kernels), "no chain of layers was fused"
