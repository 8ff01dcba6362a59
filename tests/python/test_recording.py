"""When recorded operations are sent, and what becomes of them after errors, breaks and Ctrl-C."""

import concurrent.futures
import contextlib
import inspect
import os
import signal
import threading
import time

import numpy as np
import pytest
from faulty_proxy import FaultyProxy

import tilewise as tw
from tilewise.v1.job_pb2 import JOB_STATE_CANCELLED
from tilewise.v1.service_pb2 import ListJobsRequest

TURN = np.roll(np.eye(8), 1, axis=0)
equal = np.testing.assert_array_equal


def interrupt_after(seconds):
    threading.Timer(seconds, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()


def test_an_idle_program_has_its_operations_sent(s, small_block_pool, eventually):
    a = s.upload([1.0, 2])
    eventually(lambda: small_block_pool.status().matrices == 1)
    b = a + 1
    eventually(lambda: small_block_pool.status().matrices == 2)
    equal(b.numpy(), [2, 3])


def test_a_long_loop_is_few_jobs(s):
    a, x = s.upload(TURN), s.upload(np.arange(8))
    first = (a @ x).wait()._node.result.job_id
    for _ in range(3001):
        x = a @ x
    equal(x.numpy(), np.roll(np.arange(8), 3001))
    assert x._node.result.job_id - first < 300


def test_a_late_error_names_the_line_and_spares_the_other_steps(s):
    singular, b = s.upload(np.zeros((2, 2))), s.upload([1.0, 2])
    before = b + 1
    line, x = inspect.currentframe().f_lineno, s.solve(singular, b)
    derived, after = (x * 2).sum(), b * 2
    for failed in derived, x, x + 1, (x + 1) * 2:
        for use in failed.numpy, failed.wait:
            with pytest.raises(tw.InvalidArgumentError, match=rf"test_recording.py:{line}: .*sing"):
                use()
    equal(before.wait().numpy(), [2, 3])
    equal(after.wait().numpy(), [2, 4])


def test_the_services_checks_come_on_the_line_each_time(s):
    for _ in range(2):
        with pytest.raises(tw.InvalidArgumentError, match=r"^solve: .*2×3"):
            s.solve(s.ones((2, 3)) + 1, np.ones(2))
        with pytest.raises(tw.OutOfMemoryError):
            s.ones((10**6, 1)) + s.ones((1, 10**6))


def test_a_matrix_may_be_deleted_once_its_readers_are_recorded(s):
    named, unnamed = s.upload([1], "x"), s.upload([2])
    total = named + unnamed
    s.delete("x")
    doubled = unnamed * 2
    s.delete(unnamed)
    assert (float(total), float(doubled)) == (3, 4)
    with pytest.raises(tw.NotFoundError):
        float((named + 1) * 2)


def test_a_timeout_applies_from_the_line_that_sets_it(s):
    a = s.upload([1.0]) + 1
    s.job_timeout = 1e-9
    late = s.random((200, 200), layout="grid")
    with pytest.raises(tw.DeadlineExceededError):
        late.wait()
    s.job_timeout = None
    assert float(a) == 2


def test_a_plan_runs_nothing(s):
    a = s.upload(np.ones((3, 3)))
    made = []
    assert s.plan(lambda: made.append((a + 1).sum())).operation == "evaluate"
    assert s.plan(lambda: 2 * (a @ a)).operation == "multiply"
    with pytest.raises(tw.InvalidArgumentError, match="only planned"):
        float(made[0] + 1)
    assert s.status().matrices == 1


def test_each_step_runs_once_through_broken_connections(s, eventually, monkeypatch):
    monkeypatch.setenv("TILEWISE_SHARED_MEMORY", "0")
    with contextlib.closing(FaultyProxy(s.address)) as proxy, tw.connect(proxy.address) as remote:
        a, x = remote.upload(TURN), remote.upload(np.arange(8))
        proxy.budget = 9000
        for step in range(1, 601):
            x = a @ x
            if step % 40 == 0:
                equal(x.numpy(), np.roll(np.arange(8), step))
        assert proxy.faults >= 3
        proxy.budget = float("inf")
        eventually(lambda: s.status().matrices == 2)


def test_threads_may_pass_results_that_are_not_sent_yet(s):
    latest = [s.upload([0.0])]

    def count(_):
        for step in range(300):
            seen = latest[0] + 1
            latest[0] = seen * 0
            if step % 50 == 0:
                assert float(seen) == 1

    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        list(threads.map(count, range(4)))


@pytest.fixture(params=["local socket", "gRPC"])
def either_stream(request, small_block_pool, monkeypatch):
    monkeypatch.setenv("TILEWISE_SHARED_MEMORY", "0" if request.param == "gRPC" else "1")
    with tw.connect(small_block_pool.address) as session:
        yield session


@pytest.mark.usefixtures("interruptible")
def test_ctrl_c_at_any_moment_loses_and_leaks_nothing(either_stream, eventually, monkeypatch):
    # A finalizer of any library may swallow an interrupt, and pytest would keep its frames.
    monkeypatch.setattr("sys.unraisablehook", lambda _: None)
    s = either_stream
    a, state = s.upload(TURN), (s.upload(np.arange(8)), 0)
    for delay in np.linspace(0.001, 0.01, 60):
        with contextlib.suppress(KeyboardInterrupt):
            interrupt_after(delay)
            end = time.monotonic() + 2
            while time.monotonic() < end:
                state = a @ state[0] + 0, state[1] + 1
                if state[1] % 70 == 0:
                    float(state[0].sum())
    equal(state[0].numpy(), np.roll(np.arange(8), state[1]))
    eventually(lambda: s.status().matrices == 2)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize("steps", [1000, 10**9], ids=["in a wait", "behind a full queue"])
def test_ctrl_c_drops_the_steps_that_nobody_wants(start_pool, monkeypatch, steps):
    monkeypatch.setattr("tilewise._graph.graph._MAX_BATCH_OPERATIONS", 40)

    def loop(x):
        for _ in range(steps):
            x = x @ x
        x.wait()

    with start_pool(ranks=1) as s:
        a, rank = s.upload(np.eye(300)), s.status().ranks[0].pid
        os.kill(rank, signal.SIGSTOP)  # So that the steps are still queued, on any machine.
        try:
            wanted = a.sum()
            interrupt_after(0.7)
            with contextlib.suppress(KeyboardInterrupt):
                loop(a)
        finally:
            os.kill(rank, signal.SIGCONT)
        assert (float(wanted), float((a @ a).sum())) == (300, 300)
        jobs = s._client.connection.call("ListJobs", ListJobsRequest()).jobs
        assert sum(job.state == JOB_STATE_CANCELLED for job in jobs) > len(jobs) / 2


def test_a_signal_handler_cannot_hang_the_session(s, monkeypatch):
    a = s.upload([1.0])
    receive = s._client.batches.receive

    def interrupted(request, patient):
        with pytest.raises(tw.PreconditionError, match="signal handler"):
            s.status()
        return receive(request, patient)

    monkeypatch.setattr(s._client.batches, "receive", interrupted)
    assert float(a + 1) == 2
