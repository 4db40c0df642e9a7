"""One model among Python threads, across `fork`, and while the process exits."""

import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hardening.onnx_seeds import Graph, Node, model_message
from support.checks import assert_matches
from support.processes import PRELUDE, in_fresh_process, linux_only, run_python

import armops
from armops import stages

NETWORK = """
import signal, threading

weight = np.random.default_rng(0).standard_normal((32, 32, 3, 3), np.float32) / 17
x = np.random.default_rng(1).standard_normal((1, 32, 48, 48), np.float32)

def network(x, depth=3):
    for _ in range(depth):
        x = armops.conv2d(x, weight, padding=1, activation="tanh")
    return x
"""


@pytest.fixture
def restless_threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.slow
@pytest.mark.usefixtures("restless_threads")
def test_threads_share_a_model_whose_plans_keep_being_replaced(monkeypatch):
    """The rows that pass a test decide the second stage's shape. The weights are packed once."""
    rng = np.random.default_rng(0)
    weight, *batches = rng.integers(-3, 4, (41, 256, 256)).astype(np.float32)  # so sums are exact
    calls = [(x, rng.random(256) < 0.9) for x in batches * 4]
    nodes = [
        Node("Compress", ["x", "keep"], ["rows"], {"axis": 0}),
        Node("MatMul", ["rows", "w"], ["hidden"]),
        Node("MatMul", ["hidden", "w"], ["y"]),
    ]
    graph = Graph(
        nodes, dict(zip(("x", "keep"), calls[0], strict=True)), {"w": weight}, {"y": "f4"}
    )
    monkeypatch.setattr(stages, "STAGES_KEPT", 3)
    model = armops.load(model_message(graph).SerializeToString(), threads=2)
    with ThreadPoolExecutor(8) as pool:
        results = tuple(pool.map(lambda inputs: model(*inputs), calls))
    assert_matches(results, tuple(x[keep] @ weight @ weight for x, keep in calls))


@linux_only
@pytest.mark.slow  # QEMU itself cannot always start threads after a fork
@pytest.mark.parametrize(
    "work",
    [
        "model(x)",
        "model(x[:, :, : 1 + turn % 47, : 1 + turn % 13])",
        "[armops.load(data) for data in files]",
    ],
    ids=["running", "planning", "loading"],
)
def test_a_fork_while_another_thread_is_busy(work):
    code = f"""
        from hardening.onnx_seeds import Graph, Node, model_message
        from support.tflite_writer import small_classifier

        graph = Graph([Node("Relu", ["x"], ["y"])], {{"x": x}}, {{}}, {{"y": "f4"}})
        files = small_classifier("int8"), model_message(graph).SerializeToString()
        model = armops.trace(network, x)

        def work(turn):
            return {work}

        def is_sound():
            work(0)
            return np.array_equal(model(x), expected)

        def keep_busy():
            while not done:
                turns.append(work(len(turns)) is not None)

        expected, turns, done = model(x), [], False
        assert is_sound()  # and all is imported, which Python cannot do across a fork
        sys.setswitchinterval(1e-4)
        (thread := threading.Thread(target=keep_busy)).start()
        for _ in range(25):
            time.sleep(0.002)
            if not (child := os.fork()):
                signal.alarm(30)
                os._exit(0 if is_sound() and len(tasks()) >= 2 else 1)
            if status := os.waitpid(child, 0)[1]:
                break
        was_busy, done = thread.is_alive(), True
        thread.join()
        print(status, was_busy, is_sound())
    """
    words = in_fresh_process(code, PRELUDE + NETWORK, ARMOPS_NUM_THREADS="2")
    assert words == ["0", "True", "True"]


@linux_only
@pytest.mark.parametrize(
    "code",
    [
        "large_job()",
        pytest.param(
            """
            model, started = armops.trace(lambda x: network(x, 100), x), threading.Event()

            def infer():
                while True:
                    model(x.copy())
                    started.set()

            threading.Thread(target=infer, daemon=True).start()
            started.wait()
            """,
            marks=pytest.mark.slow,
        ),
    ],
    ids=["live workers", "a daemon thread in an inference"],
)
def test_a_clean_exit(code):
    code = f"{PRELUDE}{NETWORK}{textwrap.dedent(code)}\nprint(len(tasks() - at_first) >= 2)"
    # With glibc, freed arrays are then unmapped, so that a kernel which still used one would crash.
    done = run_python(code, ARMOPS_NUM_THREADS="3", MALLOC_MMAP_THRESHOLD_="4096")
    assert (done.returncode, done.stdout, done.stderr) == (0, "True\n", "")
