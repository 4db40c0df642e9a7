"""Saves the small model files that tests run, with their inputs and results.

32-bit ARM has no wheel of onnx, ONNX Runtime or LiteRT, so the tests that need them are recorded
where they pass, and test_recorded_runs.py repeats them there.
"""

import hashlib
import os
from pathlib import Path

import numpy as np
import pytest

MOST_BYTES = 200_000
FEW_FILES = 6


def _save(folder, test, data, inputs):
    import armops

    first, second = ([*armops.load(data).run(inputs).values()] for _ in range(2))
    arrays = [np.frombuffer(data, np.uint8), *inputs.values(), *first]
    is_random = any(a.tobytes() != b.tobytes() for a, b in zip(first, second, strict=True))
    if is_random or sum(x.nbytes for x in arrays) > MOST_BYTES:
        return
    named = {f"input{i:05}": x for i, x in enumerate(inputs.values())}
    named |= {f"output{i:05}": x for i, x in enumerate(first)}
    np.savez(folder / hashlib.sha1(data).hexdigest(), test=test, model=arrays[0], **named)


@pytest.fixture(autouse=True)
def record_runs(request):
    folder = os.environ.get("ARMOPS_TEST_RECORD")
    if not folder or "bad_files" in request.node.nodeid:  # those have sizes past 32 bits
        yield
        return
    from armops import Model, formats

    read, run, files, runs = formats.read, Model.run, {}, {}

    def reading(data):
        source = read(data)
        if isinstance(data, bytes) and len(data) <= MOST_BYTES:
            files[id(source)] = source, data
        return source

    def running(model, feeds):
        results = run(model, feeds)
        if id(model.source) in files:
            inputs = {name: x.copy() for name, x in model._named(feeds).items()}
            runs.setdefault(files[id(model.source)][1], inputs)
        return results

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(formats, "read", reading)
        patch.setattr(Model, "run", running)
        yield
    # Emulation is slow, and a test that runs many files runs similar ones.
    for data, inputs in list(runs.items())[:: 1 if len(runs) <= FEW_FILES else 3]:
        _save(Path(folder), request.node.nodeid, data, inputs)
