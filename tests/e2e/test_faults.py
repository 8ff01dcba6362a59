"""Processes that die or stop."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import grpc
import numpy as np
import pytest

from service import (
    Client,
    Gateway,
    copy,
    endless_steps,
    eventually,
    integers,
    is_running,
    multiply,
    output_of,
    refused,
    tile,
)
from tilewise.v1 import job_pb2, pool_pb2

A = integers(40, 40)
FAULTS = {
    "killed rank": (lambda rank: rank.kill(), "rank"),
    "stopped rank": (lambda rank: rank.suspend(), "rank 1 sent no heartbeat"),
    "killed launcher": (lambda rank: rank.parent().kill(), "pool was lost"),
}


@pytest.mark.parametrize(("fault", "cause"), FAULTS.values(), ids=FAULTS)
def test_the_pool_fails_as_a_unit_and_restarts(fault, cause):
    with Gateway("--ranks=2", "--threads=1") as gateway:
        client = gateway.client
        old_processes = gateway.processes()[1:]
        client.upload(A, name="a")
        unfinished = client.create(A)
        running = client.submit(*endless_steps(client.upload(np.eye(600))))
        dependant = client.submit(copy(output_of(running)))
        needs_a = client.submit(copy("a"))
        independent = client.submit(multiply(A, A))
        fault(gateway.ranks()[1])

        for job in (running, dependant):
            error = client.wait(job).error
            assert error.code == grpc.StatusCode.UNAVAILABLE.value[0]
            assert cause in error.message
        assert client.wait(needs_a).error.code == grpc.StatusCode.DATA_LOSS.value[0]
        assert client.state("a") == "FAILED"
        with refused("DATA_LOSS", '"a" was lost'):
            client.download("a")
        with refused("DATA_LOSS", "step 0 (copy)"):
            client.submit(copy("a"))
        with refused("DATA_LOSS"):
            client.send(unfinished, [tile(A, 0, 0, 1, 1)])

        np.testing.assert_array_equal(client.download(output_of(independent)), A @ A)
        pool = client.GetPool()
        assert (pool.epoch, pool.state) == (2, pool_pb2.POOL_STATE_READY)
        eventually(lambda: client.GetPool().reserved_bytes_per_rank == A.nbytes)
        assert not any(map(is_running, old_processes))
        client.upload(-A, name="a")
        np.testing.assert_array_equal(client.download("a"), -A)


def test_a_transfer_that_waits_on_a_rank_ends_with_the_pool():
    with Gateway("--ranks=2", "--threads=1") as gateway:
        matrix = gateway.client.upload(integers(600, 600))
        rank = gateway.ranks()[1]
        rank.suspend()
        download = gateway.client.DownloadTiles(matrix={"id": matrix})
        rank.kill()
        with refused("DATA_LOSS", "lost with the pool"):
            list(download)


@pytest.mark.parametrize("launcher", ["local", "mpirun"])
def test_a_pool_outlives_the_cleaning_of_its_temporary_folder(tmp_path_factory, launcher):
    temporary = tmp_path_factory.mktemp("t")
    flags = ["--ranks=2", "--threads=1", f"--launcher={launcher}"]
    environment = os.environ | {"TMPDIR": str(temporary)}
    with Gateway(*flags, listen=f"unix:{temporary}/socket", env=environment) as gateway:
        client = gateway.client
        matrix = client.upload(integers(300, 300))
        shutil.rmtree(temporary)
        assert client.run(multiply(matrix, matrix))[1].state == job_pb2.JOB_STATE_SUCCEEDED
        gateway.ranks()[1].kill()
        eventually(lambda: (pool := client.GetPool()).epoch == 2 and pool.ranks, 60)
        eventually((temporary / "socket").exists)
        newcomer = Client(gateway.address)
        with newcomer.channel:
            np.testing.assert_array_equal(newcomer.run(multiply(A, A))[0][0, 0], A @ A)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL, "stdin"])
def test_ending_a_busy_gateway_leaves_no_process(how):
    with Gateway("--ranks=2", "--threads=1", "--exit-with-stdin", stdin=subprocess.PIPE) as gateway:
        processes = gateway.processes()
        assert len(processes) == 4
        call = gateway.client.Run(job={"steps": endless_steps(gateway.client.upload(np.eye(600)))})
        next(call)
        rank = gateway.ranks()[0]
        scratch = Path(rank.environ()["TMPDIR"])
        rank.suspend()
        if how != "stdin":
            gateway.process.send_signal(how)
            gateway.process.wait()
        gateway.process.stdin.close()
        with refused("UNAVAILABLE"):
            list(call)
        if how == signal.SIGKILL:
            eventually(lambda: not any(map(is_running, processes)))
            Gateway().close()  # clears away what the killed one could not
        else:
            assert gateway.process.wait() == 0
        assert not any(map(is_running, processes))
        assert not scratch.exists()
