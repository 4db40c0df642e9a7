"""Runs a fuzzer's cases in a child process, under limits on memory and time.

A fuzzer is a module of this package with `draw(sample)`, which gives a `Case`. Each case has a
seed of its own, so any one can be repeated alone.
"""

import faulthandler
import importlib
import json
import os
import random
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from support.memory import cap_address_space
from support.processes import run_python
from support.sampling import Sampler

import armops.formats.common.limits
import armops.graph.tensor
import armops.plan.running

# armops is told that the machine is this small. So it must itself refuse what is larger, and an
# allocation that reaches the cap is one that none of its checks foresaw.
_MACHINE_BYTES = 16 << 20
_CAP_BYTES = 1 << 30
_LOOP_STEPS = 200  # an endless loop takes seconds to reach the real limit
_MOST_FAULTS = 20


class Case(NamedTuple):
    description: str
    check: Callable[[], str]  # gives the outcome's name, or raises


class Findings(NamedTuple):
    outcomes: Counter
    faults: dict  # a report for each case that failed, by its number


def attempt(function, documented):
    """The function's result, or None if it raises one of the `documented` exceptions."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            return function()
    except documented as error:
        cause = error
        while cause.__cause__:
            cause = cause.__cause__
        if isinstance(cause, MemoryError) and "the machine has" not in str(cause):
            raise AssertionError("an allocation ran away") from error
        return None


def _limit_resources():
    armops.formats.common.limits.MAX_RECURRENT_STEPS = _LOOP_STEPS
    armops.plan.running._MEMORY_BYTES = armops.graph.tensor.MAX_FOLDED_BYTES = _MACHINE_BYTES
    # Sanitizers reserve terabytes of addresses, and macOS does not enforce the limit.
    if sys.platform == "linux" and not {"ASAN_OPTIONS", "TSAN_OPTIONS"} & set(os.environ):
        cap_address_space(_CAP_BYTES)


def sampler_for(seed, number):
    return Sampler(random.Random(f"{seed}/{number}"))


def _tell(*message):
    print(json.dumps(message), flush=True)


def serve(fuzzer, seed, numbers, seconds):
    """The child's side. It names each case before it starts, in case it never ends."""
    _limit_resources()  # first, since the readers copy the limits as they are imported
    draw = importlib.import_module(fuzzer).draw
    seconds = seconds or max(20, 40 * time.process_time())  # the imports show an emulator's pace
    faulthandler.enable()
    faulthandler.register(signal.SIGALRM, chain=True)
    faults = 0
    for number in numbers:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        case = draw(sampler_for(seed, number))
        _tell(number, "began", case.description)
        try:
            _tell(number, "ended", case.check())
        except Exception:
            _tell(number, "failed", traceback.format_exc(-6))
            if (faults := faults + 1) == _MOST_FAULTS:
                break
    signal.setitimer(signal.ITIMER_REAL, 0)


def fuzz(fuzzer, seed, numbers, seconds=None):
    """Run a range of cases, with a new child after each one that kills its own."""
    outcomes, faults = Counter(), {}
    while numbers and len(faults) < _MOST_FAULTS:
        code = f"from hardening.fuzzing import serve; serve{fuzzer, seed, numbers, seconds}"
        child, running = run_python(code, timeout=None), None
        for number, event, text in map(json.loads, child.stdout.splitlines()):
            if event == "ended":
                outcomes[text] += 1
            elif event == "failed":
                faults[number] = f"{running}\n{text}"
            running = text if event == "began" else None
        if child.returncode == 0:
            break
        assert running, f"the child died outside any case:\n{child.stderr}"
        ending = "ran out of time" if child.returncode == -signal.SIGALRM else "crashed"
        faults[number] = f"{running}\nIt {ending} ({child.returncode}):\n{child.stderr}"
        numbers = range(number + 1, numbers.stop)
    return Findings(outcomes, faults)
