"""Runs code in a new Python process, for what would harm or depend on the tests' own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import armops

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")

PRELUDE = """
import os, time
import numpy as np
import armops

def tasks():
    return set(os.listdir("/proc/self/task"))

def large_job():
    ones = np.ones((160, 160), np.float32)
    assert (armops.matmul(ones, ones) == 160).all()

at_first = tasks()
"""


def run_python(code, timeout=300, **environment):
    """The finished process. It imports the armops that is under test, and can import tests/."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("ARMOPS_")}
    home, tests = Path(armops.__path__[0]).parent, Path(__file__).resolve().parents[1]
    command = [sys.executable, "-c", f"import sys; sys.path.append({str(tests)!r})\n{code}"]
    return subprocess.run(
        command,
        cwd=home,
        env=inherited | environment,
        capture_output=True,
        text=True,
        timeout=timeout,
    )


def in_fresh_process(code, prelude=PRELUDE, **environment):
    """The words that it prints."""
    done = run_python(prelude + textwrap.dedent(code), **environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()
