"""A client gives up on a frozen gateway, and waits for a busy one."""

import concurrent.futures
import contextlib
import os
import subprocess
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import tilewise as tw
from service import TIMEOUT, Gateway, eventually, integers
from tilewise._transport import connection, local_connection

A = integers(300, 300)
TRY_AGAIN = 75
slow = pytest.mark.skipif(
    not os.environ.get("TILEWISE_TEST_SLOW"), reason="set TILEWISE_TEST_SLOW=1"
)


@pytest.fixture(params=["local socket", pytest.param("gRPC", marks=slow)])
def hasty(request, monkeypatch):
    """A gateway, and a session whose limits are about a fifteenth of what they are."""
    timers = ("grpc.keepalive_time_ms", "grpc.http2.ping_timeout_ms")
    options = {key: v // 15 if key in timers else v for key, v in connection._CHANNEL_OPTIONS}
    options["grpc.min_reconnect_backoff_ms"] = 500  # This is how long connecting may take.
    monkeypatch.setattr(connection, "_CHANNEL_OPTIONS", tuple(options.items()))
    monkeypatch.setattr(connection, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(local_connection, "_SILENCE_SECONDS", 1)
    monkeypatch.setenv("TILEWISE_SHARED_MEMORY", str(int(request.param == "local socket")))
    with Gateway("--device=cpu") as gateway, tw.connect(gateway.address) as session:
        yield gateway, session


@contextlib.contextmanager
def suspended(process):
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def reaches(session):
    with contextlib.suppress(tw.UnavailableError):
        return session.status()
    return False


def test_python_gives_up_on_a_frozen_gateway_and_loses_nothing(hasty):
    gateway, session = hasty
    a = session.upload(A)
    assert float(a.sum()) == A.sum()
    with concurrent.futures.ThreadPoolExecutor() as threads, suspended(gateway.processes()[0]):
        waiting = threads.submit(lambda: float((a + 1).sum()))
        # gRPC's own ping timeout is 60 s.
        assert isinstance(waiting.exception(30), tw.UnavailableError)
    eventually(lambda: reaches(session))
    np.testing.assert_array_equal(a.numpy(), A)


@slow
def test_python_waits_for_a_busy_gateway(hasty, monkeypatch):
    gateway, session = hasty
    a = session.upload(A)
    monkeypatch.delattr(connection.Patience, "pause_or_raise")  # Not even a retry is needed.
    with concurrent.futures.ThreadPoolExecutor() as threads, suspended(gateway.ranks()[0]):
        waiting = threads.submit(lambda: float(a.sum()))
        time.sleep(6)
        assert not waiting.done()
    assert waiting.result() == A.sum()


@slow
def test_the_command_line_gives_up_on_a_gateway_that_freezes_during_a_download(tmp_path):
    with Gateway("--device=cpu") as gateway:
        gateway.client.upload(A, name="a")
        command = ["tilewise", "get", "a", "-o", tmp_path / "a.npy", "--server", gateway.address]
        with suspended(gateway.ranks()[0]), psutil.Popen(command, stderr=subprocess.PIPE) as get:
            try:
                eventually(lambda: "memfd" in Path(f"/proc/{get.pid}/maps").read_text())
                with suspended(gateway.processes()[0]):
                    assert get.wait(TIMEOUT) == TRY_AGAIN
            finally:
                with contextlib.suppress(psutil.NoSuchProcess):
                    get.kill()
