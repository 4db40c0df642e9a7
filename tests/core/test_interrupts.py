"""Ctrl-C stops a long computation, and does no harm."""

import signal
import threading
import time

import numpy as np
import pytest

import armops
from armops.plan import stretches


def interrupted(work, has_begun):
    """Runs `work`, with Ctrl-C pressed as soon as it has begun."""

    def press():
        while not has_begun():
            time.sleep(0.001)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    # A background job of a shell inherits SIGINT as ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Thread(target=press, daemon=True).start()
        with pytest.raises(KeyboardInterrupt):
            work()
    finally:
        signal.signal(signal.SIGINT, previous)


@pytest.mark.slow
def test_a_long_operator_stops_before_its_end():
    x, weight = np.ones((1, 1024, 1024, 16), np.float32), np.ones((16, 16, 31, 31), np.float32)
    out = np.zeros((1, 994, 994, 16), np.float32)
    layer = armops.Conv(weight, channels_last=True)
    interrupted(lambda: layer(x, out=out), lambda: out[0, 0, 0, 0])
    assert out[0, -1, -1, -1] == 0
    assert (layer(x[:, :32, :32]) == 16 * 31 * 31).all()


def test_a_model_runs_again_after_it_is_stopped(monkeypatch):
    monkeypatch.setattr(stretches, "MOST_CYCLES", 10_000)
    x = np.ones((96, 96), np.float32)
    model, results = armops.trace(lambda y: (y @ x) @ x, x, threads=2), []

    def infer_for_ever():
        while True:
            results.append(model(x))

    interrupted(infer_for_ever, lambda: results)
    assert all((y == 96 * 96).all() for y in (*results, model(x)))
