"""The fuzzers notice what they should, and start from every operator."""

import itertools

import pytest
from hardening import faulty_fuzzer, onnx_seeds, tflite_seeds
from hardening.fuzzing import fuzz, sampler_for
from hardening.model_checks import check_file
from hardening.tflite_fuzzer import examples_for
from support.processes import linux_only
from support.sampling import Sampler
from support.tflite_writer import write

from armops.formats import onnx, tflite

pytestmark = pytest.mark.slow


@linux_only
@pytest.mark.limits_memory
def test_every_kind_of_fault_is_reported_with_its_case():
    def kind(seed, number):
        return faulty_fuzzer.draw(sampler_for(seed, number)).description

    signs = {
        "a crash": "It crashed",
        "a hang": "It ran out of time",
        "a stray exception": "KeyError",
        "a warning": "RuntimeWarning",
        "an allocation": "ran away",
    }
    numbers = range(len(signs) + 1)
    seed = next(s for s in itertools.count() if len({kind(s, n) for n in numbers}) == len(numbers))
    outcomes, faults = fuzz(faulty_fuzzer.__name__, seed, numbers, seconds=1)
    assert (outcomes, len(faults)) == ({"ran": 1}, len(signs))
    for number, report in faults.items():
        assert report.startswith(kind(seed, number))
        assert signs[kind(seed, number)] in report


def test_every_onnx_operator_is_in_a_seed_that_runs():
    seeds = list(itertools.chain(*onnx_seeds.SEEDS))
    assert {node.operator for seed in seeds for node in seed.nodes} == set(onnx.operator_names())
    for seed in seeds:
        data = onnx_seeds.model_message(seed).SerializeToString()
        assert check_file(Sampler(), data, seed.feeds.values()) == "ran, as on scalar", seed


def test_every_tflite_operator_is_in_a_seed_that_runs():
    seeds = list(itertools.chain(*tflite_seeds.SEEDS))
    used = {step.name for graph in itertools.chain(*seeds) for step in graph.operators}
    assert used == set(tflite.operator_names())
    for seed in seeds:
        outcome = check_file(Sampler(), write(*seed), examples_for(seed[0]))
        assert outcome == "ran, as on scalar", seed
