"""Cases that go wrong on purpose, each in its own way, to test the harness itself."""

import os
import resource
import time
from functools import partial

import numpy as np
from hardening.fuzzing import Case, attempt


def _crash():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.abort()


_CASES = (
    Case("a crash", _crash),
    Case("a hang", partial(time.sleep, 600)),
    Case("a stray exception", partial(attempt, {}.popitem, ValueError)),
    Case("a warning", partial(attempt, lambda: np.float32(1) / np.float32(0), ValueError)),
    Case("an allocation", partial(attempt, lambda: np.empty(2**31 - 1, np.uint8), MemoryError)),
    Case("a sound case", lambda: "ran"),
)


def draw(sample):
    return sample.pick(*_CASES)
