"""What armops does to its process: imports, the environment, and the pool of threads."""

import os
import sys
import threading

import numpy as np
import pytest
from support.checks import assert_matches, threads
from support.processes import in_fresh_process, linux_only

import armops


def test_importing_and_computing_need_only_numpy_and_cffi():
    code = """
        import sys, numpy
        before = set(sys.modules)
        import armops
        armops.trace(armops.relu, numpy.ones(4, "f"))(numpy.ones(4, "f"))
        print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
    """
    allowed = {"armops", "_armops", "_cffi_backend", "numpy"}
    assert {"armops"} <= set(in_fresh_process(code, prelude="")) <= allowed


def test_the_environment_chooses_the_back_end_and_threads():
    code = "import armops; print(armops.backend(), armops.get_num_threads())"
    words = in_fresh_process(code, "", ARMOPS_BACKEND="scalar", ARMOPS_NUM_THREADS="3")
    assert words == ["scalar", "3"]


@linux_only
def test_the_defaults_are_the_best_back_end_and_the_usable_cores():
    code = """
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(armops.backend(), armops.get_num_threads())
    """
    assert in_fresh_process(code) == [armops.backends()[0], "1"]


@pytest.mark.parametrize(
    ("name", "value"),
    [("ARMOPS_BACKEND", "cuda"), *(("ARMOPS_NUM_THREADS", x) for x in ("0", "-2", "1.5", "9999"))],
)
def test_a_wrong_variable_is_named_on_first_use(name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    monkeypatch.setattr(armops._native.settings, "__dict__", {})  # as yet unread
    with pytest.raises(ValueError, match=f"{name} must .*{value}") as caught:
        armops.relu(np.ones(4, np.float32))
    if name == "ARMOPS_BACKEND":
        assert all(backend in str(caught.value) for backend in armops.backends())


def test_use_backend_puts_the_back_end_back():
    before = armops.backend()
    with pytest.raises(ZeroDivisionError), armops.use_backend("scalar"):
        1 / (armops.backend() != "scalar")
    with pytest.raises(ValueError, match=r"'scalar'.*got 'cuda'"), armops.use_backend("cuda"):
        pass
    assert armops.backend() == before


@linux_only
def test_workers_start_on_first_need_and_are_reused():
    code = """
        armops.relu(np.ones(1000, np.float32))
        print(len(tasks() - at_first))
        for _ in range(2):
            large_job()
            print(len(tasks() - at_first))
    """
    assert in_fresh_process(code, ARMOPS_NUM_THREADS="3") == ["0", "2", "2"]


@linux_only
def test_idle_workers_sleep_and_are_not_woken_for_small_jobs():
    code = """
        def status():
            lines = [open(f"/proc/self/task/{task}/status").readlines() for task in workers]
            return [x for own in lines for x in own if x.startswith("State") or "ctxt" in x]

        large_job()
        workers, last = tasks() - at_first, None
        while last != (last := status()) or "running" in str(last):
            time.sleep(0.05)
        for _ in range(100):
            armops.relu(np.ones(1000, np.float32))
            time.sleep(0.001)
        print(len(workers), status() == last)
    """
    assert in_fresh_process(code, ARMOPS_NUM_THREADS="3") == ["2", "True"]


@linux_only
@pytest.mark.slow  # QEMU itself cannot always start threads after a fork
def test_the_child_of_a_fork_starts_its_own_workers():
    code = """
        large_job()
        if child := os.fork():
            large_job()
            print(os.waitpid(child, 0)[1])
        else:
            large_job()
            print(len(tasks()), flush=True)
            os._exit(0)
    """
    assert in_fresh_process(code, ARMOPS_NUM_THREADS="3") == ["3", "0"]


def test_more_threads_than_cores():
    x = np.random.default_rng(0).integers(-128, 128, (200, 200), np.int8)
    with threads(min(8 * os.cpu_count(), 64)):
        for _ in range(5):
            assert_matches(armops.matmul(x, x), x.astype(np.int32) @ x)


@pytest.mark.slow
def test_python_threads_run_during_an_inference():
    """With no forced switches, this thread can only move while the other is within C."""
    x = np.ones((400, 400), np.float32)
    model = armops.trace(lambda y: y @ x, x, threads=1)
    moved, calls = threading.Event(), []

    def infer():
        while not moved.is_set() and len(calls) < 2000:
            calls.append(model(x)[0, 0])

    interval, worker = sys.getswitchinterval(), threading.Thread(target=infer)
    sys.setswitchinterval(1000)
    try:
        worker.start()
        moved.set()
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert 0 < len(calls) < 2000
