"""Turns, deadlines and limits."""

import contextlib
import os
import signal
import subprocess
import time

import numpy as np
import pytest

import tilewise as tw
from service import (
    TIMEOUT,
    Client,
    Gateway,
    copy,
    endless_steps,
    eventually,
    integers,
    multiply,
    output_of,
    refused,
)
from tilewise.v1 import job_pb2

A = integers(2, 2)
DEADLINE_EXCEEDED = 4


@pytest.fixture
def team(tmp_path):
    """A gateway and the clients of its two users."""
    tokens = {user: user * 8 for user in ("ada", "bob")}
    (tmp_path / "tokens").write_text("\n".join(map(" ".join, tokens.items())))
    with Gateway(f"--token-file={tmp_path}/tokens", "--ranks=2", "--threads=1") as gateway:
        yield gateway, *(Client(gateway.address, token) for token in tokens.values())


@contextlib.contextmanager
def paused(client):
    """Nothing ends meanwhile, so that the queue can be looked at. Keep it well under 8 s."""
    pid = client.GetPool().ranks[0].pid
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def test_users_take_turns_however_many_sessions_one_has(team):
    _, ada, bob = team
    sessions = [ada.OpenSession().id for _ in range(8)]
    with paused(ada):
        many = [ada.submit(*[copy(A)] * 20, session_id=session) for session in sessions]
        one = bob.submit(*[copy(A)] * 30)
    # With equal turns for sessions, Bob's job would end last.
    assert bob.wait(one).end_time.ToNanoseconds() < min(
        ada.wait(job).end_time.ToNanoseconds() for job in many
    )


def test_a_queued_job_shows_its_place(team):
    _, ada, bob = team
    with paused(ada):
        running = ada.submit(copy(A), copy(A))
        first, second, third = (ada.submit(copy(A)) for _ in range(3))
        assert [job.queue_position for job in (running, first, second, third)] == [0, 1, 2, 3]
        bobs = [bob.submit(copy(A)) for _ in range(2)]
        assert [job.queue_position for job in bobs] == [1, 3]
        assert [job.queue_position for job in ada.ListJobs().jobs] == [0, 2, 4, 5]
        ada.CancelJob(job_id=first.id)
        assert ada.WaitJob(job_id=third.id, timeout={}).queue_position == 4
    ended = [bob.wait(bobs[0]), ada.wait(second), bob.wait(bobs[1]), ada.wait(third)]
    assert ended == sorted(ended, key=lambda job: job.end_time.ToNanoseconds())
    assert {job.queue_position for job in ended} == {0}


def test_a_timeout_ends_a_running_or_queued_job(client):
    identity = client.upload(np.eye(600))
    running = client.submit(*endless_steps(identity), timeout={"seconds": 2})
    queued = client.submit(copy(A), timeout={"nanos": 1000})
    patient = client.submit(copy(A), timeout={"seconds": 1000})
    for job in map(client.wait, (queued, running)):
        assert (job.state, job.error.code) == (job_pb2.JOB_STATE_FAILED, DEADLINE_EXCEEDED)
        assert client.state(output_of(job)) == "FAILED"
    assert client.wait(patient).state == job_pb2.JOB_STATE_SUCCEEDED
    with refused("INVALID_ARGUMENT", "timeout"):
        client.submit(copy(A), timeout={"seconds": -1})


def test_a_timeout_stops_a_step_at_its_next_panel():
    with Gateway("--grid=2x2", "--threads=1", "--device=cpu") as gateway:
        client = gateway.client
        column = client.upload(np.ones((4096, 1)))
        square = client.submit(multiply(column, client.upload(np.ones((1, 4096)))))
        square = output_of(client.wait(square))

        def cpu_seconds(**fields):
            before = sum(rank.cpu_times().user for rank in gateway.ranks())
            job = client.wait(client.submit(multiply(square, square), **fields))
            client.wait(client.submit(copy(A)))  # the ranks have left the step
            return job.error.code, sum(rank.cpu_times().user for rank in gateway.ranks()) - before

        with paused(client):  # so the step is on the ranks when its time runs out
            stopped = client.submit(multiply(square, square), timeout={"nanos": 200_000_000})
            assert client.wait(stopped).error.code == DEADLINE_EXCEEDED
        (code, cut), (_, whole) = cpu_seconds(timeout={"nanos": 50_000_000}), cpu_seconds()
        assert code == DEADLINE_EXCEEDED
        assert cut < 0.8 * whole
        assert client.GetPool().epoch == 1


def test_the_clients_set_timeouts(gateway, client, tmp_path):
    client.upload(A, name="a")
    command = ["tilewise", "multiply", "@a", "@a", "-o", "@b", f"--server={gateway.address}"]
    done = subprocess.run([*command, "--job-timeout=1ns"], capture_output=True, timeout=TIMEOUT)
    assert (done.returncode, b"timeout" in done.stderr) == (75, True)
    with tw.connect(gateway.address) as session:
        session.job_timeout = 1e-9
        with pytest.raises(tw.DeadlineExceededError):
            session.multiply(A, A).numpy()
        session.job_timeout = None
        np.testing.assert_array_equal(session.multiply(A, A).numpy(), A @ A)


def test_the_request_rate():
    with Gateway("--max-request-rate=2") as gateway:
        session = gateway.client.OpenSession().id
        with refused("RESOURCE_EXHAUSTED", "limit of 2 calls a second"):
            for _ in range(1000):
                gateway.client.GetPool()
        gateway.client.RenewSession(session_id=session)
        time.sleep(1)
        gateway.client.GetPool()


def test_one_user_cannot_take_every_call(external, tmp_path):
    (tmp_path / "tokens").write_text("\n".join(f"{user} {user * 8}" for user in ("ada", "bob")))
    gateway, _ = external(f"--token-file={tmp_path}/tokens", "--start-timeout=1000")
    ada, bob = (Client(gateway.address, user * 8) for user in ("ada", "bob"))
    # Each of these waits for a pool, which never comes.
    waits = [ada.stubs["Plan"].future(ada.request("Plan"), TIMEOUT) for _ in range(769)]
    (extra,) = eventually(lambda: [wait for wait in waits if wait.done()])
    with refused("RESOURCE_EXHAUSTED", "ada is at the limit of 768 calls"):
        extra.result()
    bob.GetPool()
    with refused("NOT_FOUND"):
        ada.CancelJob(job_id=1)


def in_batches(client, method, requests):
    stub, responses = client.stubs[method], []
    for first in range(0, len(requests), 100):
        batch = [stub.future(request, TIMEOUT) for request in requests[first : first + 100]]
        responses += [call.result() for call in batch]
    return responses


def test_the_limit_on_sessions(team):
    _, ada, bob = team
    request = ada.request("OpenSession", lease={"seconds": 1000})
    sessions = in_batches(ada, "OpenSession", [request] * 10_000)
    with refused("RESOURCE_EXHAUSTED", "limit of 10000 open sessions"):
        ada.OpenSession()
    bob.OpenSession()
    ada.CloseSession(session_id=sessions[0].id)
    ada.OpenSession()


on_request = pytest.mark.skipif(
    not os.environ.get("TILEWISE_TEST_LARGE"), reason="set TILEWISE_TEST_LARGE=1"
)


@on_request
def test_the_limit_on_the_queue(team):
    _, ada, bob = team
    # Its last output is what every other job waits for.
    endless = ada.submit(*endless_steps(ada.upload(np.eye(1500))))
    step = copy(output_of(endless))
    step.copy.a.window.rows = step.copy.a.window.cols = 1
    sessions = [ada.OpenSession(lease={"seconds": 1000}).id for _ in range(128)]
    requests = [ada.request("Submit", steps=[step], session_id=s) for s in sessions] * 256
    in_batches(ada, "Submit", requests[1:])
    with refused("RESOURCE_EXHAUSTED", "limit of 32768 unfinished jobs"):
        ada.submit(copy(A))
    np.testing.assert_array_equal(bob.run(copy(A))[0][0, 0], A)
