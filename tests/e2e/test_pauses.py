"""Time for which processes are suspended, as by Ctrl-Z or a frozen container."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from service import LINK_SECRET, TIMEOUT, Gateway, integers, multiply

A = integers(600, 600)
# Longer than any of gRPC's time limits on pings and settings.
LONG_PAUSE = 75
SUSPENDED_CLIENT = """
import os, signal, sys, grpc
channel = grpc.insecure_channel(sys.argv[1])
watch = channel.unary_stream("/grpc.health.v1.Health/Watch")(b"")
next(watch)
os.kill(os.getpid(), signal.SIGSTOP)
channel.unary_unary("/grpc.health.v1.Health/Check")(b"")
sys.exit(0 if watch.is_active() else 1)
"""


@contextlib.contextmanager
def suspended(*processes):
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in processes:
            process.resume()


def test_a_pause_is_not_idle_time():
    with Gateway("--device=cpu", "--idle-exit=3s") as gateway:
        with suspended(*gateway.processes()):
            time.sleep(3.1)
        time.sleep(0.5)
        assert gateway.client.GetPool().epoch == 1


@pytest.mark.skipif(not os.environ.get("TILEWISE_TEST_SLOW"), reason="set TILEWISE_TEST_SLOW=1")
def test_pools_and_calls_outlast_a_long_pause(tmp_path):
    (tmp_path / "secret").write_text(LINK_SECRET)
    tcp = ["--link-listen=127.0.0.1:0", f"--link-secret-file={tmp_path}/secret"]
    with contextlib.ExitStack() as cleanup:
        gateways = [
            cleanup.enter_context(Gateway("--device=cpu", "--ranks=2", "--threads=1", *link))
            for link in ([], tcp, [], tcp, [])
        ]
        alone, whole, running = gateways[:2], gateways[2:4], gateways[4]
        client = subprocess.Popen([sys.executable, "-c", SUSPENDED_CLIENT, running.address])
        cleanup.enter_context(client)
        cleanup.callback(client.kill)
        os.waitpid(client.pid, os.WUNTRACED)
        jobs = []
        for gateway in gateways:
            gateway.client.upload(A, name="a")
            jobs.append(gateway.client.submit(*[multiply("a", "a")] * 20))
        processes = [gateway.processes()[0] for gateway in alone]
        with suspended(*processes, *(p for gateway in whole for p in gateway.processes())):
            time.sleep(LONG_PAUSE)
        client.send_signal(signal.SIGCONT)
        assert client.wait(TIMEOUT) == 0
        for gateway, job in zip(gateways, jobs, strict=True):
            assert not gateway.client.wait(job).error.message
            np.testing.assert_array_equal(gateway.client.download("a"), A)
            assert gateway.client.GetPool().epoch == 1, gateway.log()
