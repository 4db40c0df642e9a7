"""Seeded fuzzing: whatever the arguments or the file, a right result or a documented exception.

ARMOPS_TEST_EXAMPLES  scales the number of cases: 10000 takes about twenty minutes
ARMOPS_TEST_SEED      another seed, for other cases
ARMOPS_TEST_CASE      repeats only this case
"""

import os

import pytest
from hardening.fuzzing import fuzz
from hypothesis import settings

SEED = os.environ.get("ARMOPS_TEST_SEED", "0")
CASES_FOR_EACH_EXAMPLE = {"operator": 25, "shape": 15, "image": 8, "onnx": 20, "tflite": 12}


@pytest.mark.parametrize("subject", CASES_FOR_EACH_EXAMPLE)
def test_mutants_are_right_or_refused(subject):
    numbers = range(CASES_FOR_EACH_EXAMPLE[subject] * settings().max_examples)
    if only := os.environ.get("ARMOPS_TEST_CASE"):
        numbers = range(int(only), int(only) + 1)
    outcomes, faults = fuzz(f"hardening.{subject}_fuzzer", SEED, numbers)
    print(f"\n{subject}: {len(numbers)} cases, {dict(outcomes)}")
    reports = [
        f"ARMOPS_TEST_SEED={SEED} ARMOPS_TEST_CASE={n}: {text}" for n, text in faults.items()
    ]
    if reports:
        pytest.fail("\n".join(reports), pytrace=False)
    assert outcomes.total() == len(numbers)
    if len(numbers) >= 200:  # mutations that are nearly all refused, or all harmless, test little
        ran = sum(count for outcome, count in outcomes.items() if outcome.startswith("ran, as"))
        assert 0.15 < ran / len(numbers) < 0.85
