"""Fixtures and settings for every test.

ARMOPS_TEST_DATA      a folder of real models and pictures; tests that need it skip without it
ARMOPS_TEST_EXAMPLES  examples for each property test: fewer under emulation, more to explore
ARMOPS_TEST_BACKEND   test only this back end, and stop at once unless armops chooses it by itself
ARMOPS_TEST_RECORD    a folder in which to save the model files that tests run, with their results
ARMOPS_TEST_REPLAY    such a folder, to run again
"""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from recording import record_runs  # noqa: F401

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or importing onnxruntime reaches for the network

pytest.register_assert_rewrite("support")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("ARMOPS_TEST_EXAMPLES", "60")),
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


def pytest_sessionstart():
    if expected := os.environ.get("ARMOPS_TEST_BACKEND"):
        import armops

        if armops.backend() != expected:
            raise pytest.UsageError(f"the back end must be {expected}, got {armops.backend()}")


def pytest_report_header():
    import armops

    return f"armops: {', '.join(armops.__path__)}"


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        import armops

        backends = armops.backends()[: 1 if os.environ.get("ARMOPS_TEST_BACKEND") else None]
        metafunc.parametrize("backend", backends, indirect=True)


@pytest.fixture
def backend(request):
    """Runs a test once on each back end that this CPU can use, and gives its name."""
    import armops

    with armops.use_backend(request.param):
        yield request.param


@pytest.fixture(scope="session")
def shared():
    """The folder that holds models/ and pictures/."""
    folder = os.environ.get("ARMOPS_TEST_DATA")
    if not folder:
        pytest.skip("set ARMOPS_TEST_DATA to a folder of real models and pictures")
    return Path(folder).resolve()
