"""Model files give here what they gave on the machine that recorded them: see recording.py."""

import os
from pathlib import Path

import numpy as np
import pytest

import armops

FOLDER = os.environ.get("ARMOPS_TEST_REPLAY")
PARTS = 16


def assert_same(ours, recorded, context):
    assert (ours.shape, ours.dtype) == (recorded.shape, recorded.dtype), context
    tolerance = 0
    if recorded.dtype.kind in "fc":
        largest = np.abs(recorded[np.isfinite(recorded)]).max(initial=1)
        tolerance = max(1e-4, float(np.finfo(recorded.dtype).eps)) * float(largest)
    if tolerance:
        np.testing.assert_allclose(ours, recorded, rtol=0, atol=tolerance, err_msg=context)
    else:
        np.testing.assert_array_equal(ours, recorded, context)


def replay(path):
    with np.load(path) as saved:
        inputs, outputs = ([saved[x] for x in sorted(saved) if kind in x] for kind in ("in", "out"))
        data, context = saved["model"].tobytes(), f"{path.name}, from {saved['test']}"
    try:
        model = armops.load(data)
        results = model.run({info.name: x for info, x in zip(model.inputs, inputs, strict=True)})
    except Exception as error:
        raise AssertionError(context) from error
    for ours, recorded in zip(results.values(), outputs, strict=True):
        assert_same(ours, recorded, context)


@pytest.mark.skipif(not FOLDER, reason="set ARMOPS_TEST_REPLAY to a folder of recorded runs")
@pytest.mark.parametrize("part", range(PARTS))
def test_recorded_runs(part):
    paths = sorted(Path(FOLDER).glob("*.npz"))[part::PARTS]
    assert paths
    for path in paths:
        replay(path)
