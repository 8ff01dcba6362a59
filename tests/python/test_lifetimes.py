"""When matrices, sessions and private pools end."""

import concurrent.futures
import contextlib
import gc
import os
import signal
import socket
import subprocess
import sys
import time
import types

import numpy as np
import psutil
import pytest
from faulty_proxy import FaultyProxy

import tilewise as tw
from tilewise._transport.connection import Patience


def start_client(code, *arguments):
    return subprocess.Popen(
        [sys.executable, "-c", f"import sys, tilewise as tw\n{code}", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def processes_of(gateway_pid):
    gateway = psutil.Process(gateway_pid)
    return [gateway, *gateway.children(recursive=True)]


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_matrix_goes_with_its_last_view(s, small_block_pool, eventually):
    view = s.upload(np.eye(8), layout="grid").T[2:]
    eventually(lambda: s.status().matrices == 1)
    assert view.numpy().sum() == 6
    del view
    # Asks through another session, so that no call of this one can carry the release.
    eventually(lambda: small_block_pool.status().matrices == 0, seconds=10)


def test_dropped_memory_serves_the_very_next_call(start_pool):
    A = np.ones((2048, 2560))
    with start_pool(ranks=1, memory_limit=3 * A.nbytes // 2) as s:
        for _ in range(3):
            assert float(s.upload(A)[-1, -1]) == 1


def test_the_lease_is_renewed_in_the_background(s, monkeypatch):
    monkeypatch.setattr(
        "tilewise._transport.lease.this_process", lambda: None
    )  # As from another host.
    with tw.connect(s.address, lease=2) as brief:
        a = brief.upload([4])
        time.sleep(3)
        assert float(a) == 4


def test_a_suspended_client_carries_on(s, eventually):
    code = """
s = tw.connect(sys.argv[1], lease=1)
a = s.upload([3])
print("ready", flush=True)
input()
print(float(a @ a))"""
    proxy = FaultyProxy(s.address)
    with contextlib.closing(proxy), start_client(code, proxy.address) as client:
        assert client.stdout.readline() == "ready\n"
        client.send_signal(signal.SIGSTOP)
        try:
            proxy.cut()
            time.sleep(2.5)
        finally:
            client.send_signal(signal.SIGCONT)
        assert client.communicate("\n") == ("9.0\n", "")
    eventually(lambda: s.status().matrices == 0)


def test_a_suspension_does_not_use_up_the_retries(s, monkeypatch):
    now = 0
    clock = types.SimpleNamespace(monotonic=lambda: now, sleep=lambda _: None)
    monkeypatch.setattr("tilewise._transport.connection.time", clock)
    patience, error = Patience(s._client.connection), tw.UnavailableError()
    patience.pause_or_raise(error)
    for now in range(3600, 3605):  # noqa: B007
        patience.pause_or_raise(error)
    now += 1
    with pytest.raises(tw.UnavailableError):
        patience.pause_or_raise(error)


def test_a_killed_client_loses_its_unnamed_matrices(s, eventually):
    code = """
s = tw.connect(sys.argv[1], lease=2)
held = s.upload([1]), s.upload([2], name="named")
print("ready", flush=True)
input()"""
    with start_client(code, s.address) as client:
        assert client.stdout.readline() == "ready\n"
        eventually(lambda: s.status().matrices == 2)
        client.kill()
    eventually(lambda: s.status().matrices == 1)
    assert float(s.matrix("named")) == 2


def test_a_client_that_exits_frees_its_matrices_quietly(s, eventually):
    with start_client("a = tw.connect(sys.argv[1]).upload([1]); b = a @ a", s.address) as client:
        assert client.communicate() == ("", "")
    assert client.returncode == 0
    eventually(lambda: s.status().matrices == 0, seconds=10)


def test_a_closed_session_says_so(s):
    a = s.upload([1])
    s.close()
    s.close()
    for use in a.numpy, lambda: a @ a, lambda: s.upload([1]):
        with pytest.raises(tw.PreconditionError, match="closed"):
            use()


def test_threads_share_a_session(s, eventually):
    double = s.upload(2 * np.eye(6), layout="grid")

    def power(start):
        x = np.full(6, start)
        for _ in range(40):
            x = double @ x
        return float(x[0])

    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        assert list(threads.map(power, range(8))) == [start * 2.0**40 for start in range(8)]
    eventually(lambda: s.status().matrices == 1)


def test_ten_thousand_rounds_leave_memory_flat(bulk, eventually):
    n = 512  # A leaked vector a round would come to 32 MiB.
    a, x = bulk.upload(np.roll(np.eye(n), 1, axis=0)), bulk.upload(np.arange(n))
    processes = [psutil.Process(), *processes_of(bulk.status().gateway_pid)]
    memory = []
    for rounds in 2_000, 8_000:
        for done in range(1, rounds + 1):
            x = a @ x
            if done % 1_000 == 0:  # A queue that is deeper than before would count as growth.
                x.wait()
        eventually(lambda: bulk.status().matrices == 2)
        memory.append(np.array([process.memory_info().rss for process in processes]))
    np.testing.assert_array_equal(x.numpy(), np.roll(np.arange(n), 10_000))
    assert (memory[1] - memory[0]).max() < 8 << 20


def test_ctrl_c_cancels_the_step_and_spares_the_pool(start_pool):
    code = """
import os, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
s = tw.connect(sys.argv[1])
a = s.upload([[2]], layout="grid")
print("ready", flush=True)
input()
product = a @ a @ a
try:
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    product.wait()
except KeyboardInterrupt:
    print("interrupted", flush=True)
input()
try:
    product.wait()
except tw.CancelledError:
    print("cancelled", float(a @ a), flush=True)"""
    with start_pool(ranks=1) as pool, start_client(code, pool.address) as client:
        rank = pool.status().ranks[0].pid
        assert client.stdout.readline() == "ready\n"
        os.kill(rank, signal.SIGSTOP)  # So that the job is still waiting, on any machine.
        try:
            print(file=client.stdin, flush=True)
            assert client.stdout.readline() == "interrupted\n"
        finally:
            os.kill(rank, signal.SIGCONT)
        assert client.communicate("\n") == ("cancelled 4.0\n", "")


@pytest.mark.parametrize("ending", ["close", "drop"])
def test_a_private_pool_leaves_nothing(start_pool, eventually, ending):
    s = start_pool(grid=(2, 1), block_size=8)
    status, folder = s.status(), os.path.dirname(s.address.removeprefix("unix:"))
    assert (status.grid_rows, status.grid_cols, status.block_size) == (2, 1, 8)
    processes = processes_of(status.gateway_pid)
    if ending == "close":
        s.close()
        assert is_gone(processes[0])
    else:
        a = s.upload([3])
        del s
        gc.collect()
        assert float(a) == 3
        del a
    eventually(lambda: all(map(is_gone, processes)) and not os.path.exists(folder))


def test_a_private_pool_ends_with_its_killed_owner(eventually, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("t")))
    code = "s = tw.local(1, device='cpu'); print(s.status().gateway_pid, flush=True); input()"
    with start_client(code) as client:
        processes = processes_of(int(client.stdout.readline()))
        client.kill()
    eventually(lambda: all(map(is_gone, processes)))


def test_a_pool_that_cannot_start_says_why(start_pool):
    with pytest.raises(tw.UnavailableError, match=r"did not start.*grid"):
        start_pool(ranks=3, grid=(2, 2))


def test_a_missing_service_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setenv("TILEWISE_HOME", str(tmp_path))
    with pytest.raises(tw.UnavailableError, match=r"no .*bin/tilewise-gateway"):
        tw.local()
    monkeypatch.delenv("TILEWISE_HOME")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(tw.UnavailableError, match=r"not on PATH.*TILEWISE_HOME"):
        tw.local()


def test_the_address_comes_from_the_environment(s, monkeypatch):
    monkeypatch.setenv("TILEWISE_SERVER", s.address)
    with tw.connect() as other:
        assert other.address == s.address
    monkeypatch.delenv("TILEWISE_SERVER")
    with pytest.raises(tw.InvalidArgumentError, match="TILEWISE_SERVER"):
        tw.connect()


@pytest.mark.parametrize("silent", [False, True])
def test_no_server_is_an_error_that_names_the_address(monkeypatch, silent):
    monkeypatch.setattr("tilewise._transport.lease._CALL_SECONDS", 0.5)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        if silent:
            reserved.listen()
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(tw.UnavailableError, match=address):
            tw.connect(address)
