"""What was acknowledged waits for a pool that cannot start."""

import concurrent.futures
import shutil
import subprocess

import numpy as np
import pytest

import tilewise as tw
from service import TIMEOUT, Gateway, copy, eventually, failure, health, integers, refused
from tilewise.v1 import job_pb2

A = integers(4, 4)


class Installation:
    """A gateway of its own, whose ranks cannot start while their program is away."""

    def __init__(self, folder):
        self.program = shutil.copy(shutil.which("tilewise-gateway"), folder)
        self.flags = ["--device=cpu", "--threads=1", f"--state-dir={folder}/state"]
        self.rank = folder / "tilewise-rank"
        self.mend()

    def mend(self):
        self.rank.symlink_to(shutil.which("tilewise-rank"))

    def start(self):
        return Gateway(*self.flags, program=self.program)


@pytest.fixture
def installation(tmp_path):
    return Installation(tmp_path)


def test_jobs_and_sessions_wait_however_many_starts_fail(installation):
    with (
        concurrent.futures.ThreadPoolExecutor() as threads,
        installation.start() as gateway,
        tw.connect(gateway.address) as session,
    ):
        client, (rank,) = gateway.client, gateway.ranks()
        a = session.upload(A)
        rank.suspend()
        kept, cancelled = (client.submit(copy(A, name=name), request_id=name) for name in "kc")
        fetch = threads.submit((a + 1).numpy)
        eventually(lambda: client.GetPool().active_jobs == 3)
        overdue = client.submit(copy(A), timeout={"seconds": 1})
        silent = client.OpenSession(lease={"seconds": 1}).id
        installation.rank.unlink()
        rank.kill()

        # The pauses before four starts come to more than the lease.
        eventually(lambda: client.GetPool().failed_starts >= 4)
        with refused("UNAVAILABLE", "cannot restart", "tilewise-rank"):
            client.run(copy(A))
        assert client.submit(copy(A, name="k"), request_id="k").id == kept.id
        assert client.CancelJob(job_id=cancelled.id).state == job_pb2.JOB_STATE_CANCELLED
        assert "timeout" in client.wait(overdue).error.message
        command = ["tilewise", "status", f"--server={gateway.address}"]
        status = subprocess.check_output(command, text=True, timeout=TIMEOUT)
        assert "failed starts" in status
        assert "tilewise-rank" in status.partition("last failure")[2]
        assert not fetch.done()

        installation.mend()
        assert client.wait(kept).state == job_pb2.JOB_STATE_SUCCEEDED
        client.RenewSession(session_id=silent)
        np.testing.assert_array_equal(client.download("k"), A)
        np.testing.assert_array_equal(fetch.result(TIMEOUT), A + 1)
        assert client.GetPool().failed_starts == 0


def test_a_first_start_that_fails_ends_only_a_service_without_jobs(installation):
    with installation.start() as gateway:
        gateway.ranks()[0].suspend()
        job = gateway.client.submit(copy(A, name="a"))
        overdue = gateway.client.submit(copy(A), timeout={"seconds": 1})
        gateway.process.kill()
    installation.rank.unlink()
    with installation.start() as gateway:
        client = gateway.client
        eventually(lambda: "holds unfinished jobs" in gateway.log())
        assert "timeout" in client.wait(overdue).error.message
        assert health(client, "readiness") == "NOT_SERVING"
        assert "ready on" not in gateway.log()
        installation.mend()
        assert client.wait(job).state == job_pb2.JOB_STATE_SUCCEEDED
        np.testing.assert_array_equal(client.download("a"), A)
        eventually(lambda: "ready on" in gateway.log())
    installation.rank.unlink()
    assert "the pool cannot start" in failure(*installation.flags, program=installation.program)
