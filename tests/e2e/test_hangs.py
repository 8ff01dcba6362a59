"""Ranks that stay alive but cannot go on. faults.c breaks them."""

import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from test_gpu_service import exchanges
from test_lbfgs import ONES, create, push, version_of

from service import Gateway, eventually, integers, multiply, output_of
from tilewise.v1 import job_pb2

DEVICE = os.environ.get("TILEWISE_TEST_DEVICE", "cpu")
A = integers(300, 300)
equal = np.testing.assert_array_equal

slow = pytest.mark.skipif(
    not os.environ.get("TILEWISE_TEST_SLOW"), reason="set TILEWISE_TEST_SLOW=1"
)
needs_nccl = pytest.mark.skipif(DEVICE != "cuda", reason="set TILEWISE_TEST_DEVICE=cuda")


@pytest.fixture
def order_fault(tmp_path, monkeypatch):
    """Pools that start from here on obey the function that this gives."""
    library = tmp_path / "faults.so"
    source = Path(__file__).with_name("faults.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library, "-ldl"], check=True)
    monkeypatch.setenv("LD_PRELOAD", str(library))
    monkeypatch.setenv("FAULT_FOLDER", str(tmp_path))

    def order(rank, sockets=()):
        """Returns a function that tells whether the rank has obeyed."""
        path = tmp_path / str(rank.pid)
        path.write_text(" ".join(map(str, sockets)))
        return lambda: not path.exists()

    return order


@slow
@pytest.mark.parametrize("kind", ["cancelled push", "overdue product"])
def test_a_step_that_ignores_its_end_costs_the_pool_and_is_not_run_again(
    service, order_fault, kind
):
    client = service.start(f"--device={DEVICE}")
    a = client.upload(A)
    client.run(create(name="h"))
    hangs = order_fault(service.gateway.ranks()[1])
    if kind == "cancelled push":  # unlike other jobs, it ends only when the ranks have answered
        job = client.submit(push("h", ONES, ONES, 0))
        eventually(hangs)
        client.CancelJob(job_id=job.id)
    else:
        job = client.submit(multiply(a, a), timeout={"seconds": 1})

    equal(client.run(multiply(a, a))[0][0, 0], A @ A)
    assert client.GetPool().epoch == 2
    assert "a step that was told to stop has made no progress" in service.gateway.log()
    assert client.wait(job).error.code == (1 if kind == "cancelled push" else 4)
    assert version_of(client, "h") == 0


@needs_nccl
def test_a_broken_nccl_connection_between_live_ranks(service, order_fault):
    client = service.start("--device=cuda", "--communicator=nccl", block=256)
    assert any(name.startswith("NCCL 2.") for name in client.GetPool().ranks[1].libraries)
    array = integers(2048, 2048)
    tall = client.upload(array, "LAYOUT_TALL")
    assert not client.wait(client.submit(*exchanges(tall, 2))).error.message
    victim, peer = service.gateway.ranks()
    peer_ends = {each.laddr for each in peer.net_connections() if each.raddr}
    sockets = [each.fd for each in victim.net_connections() if each.raddr in peer_ends]
    assert sockets
    broke = order_fault(victim, sockets)

    start = time.monotonic()
    job = client.wait(client.submit(*exchanges(tall, 4)))
    seconds = time.monotonic() - start
    print(f"recovered in {seconds:.1f} s", service.gateway.log())
    assert broke()
    assert job.state == job_pb2.JOB_STATE_SUCCEEDED
    equal(client.download(output_of(job)), array)
    assert (client.GetPool().epoch, client.GetPool().communicator) == (2, "nccl")
    assert seconds < 30


@needs_nccl
@pytest.mark.usefixtures("order_fault")
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("refusal", "ncclCommInitRank failed"),
        ("never joins", "did not connect the ranks within 12 s"),
        ("loses a message", "did not connect the ranks within 12 s"),
    ],
)
def test_mpi_takes_over_when_nccl_cannot_start(fault, cause):
    variables = {"FAULT": fault, "NCCL_SOCKET_IFNAME": "lo", "NCCL_RAS_ENABLE": "0"}
    flags = ["--ranks=2", "--device=cuda", "--memory-limit=2GB", "--start-timeout=24"]
    with Gateway(*flags, "--block-size=32", env=os.environ | variables) as gateway:
        pool = gateway.client.GetPool()
        (warning,) = pool.warnings
        print(warning)
        assert "NCCL cannot start" in warning
        assert cause in warning
        assert warning in gateway.log()
        assert pool.communicator == "mpi"
        a = gateway.client.upload(A)
        equal(gateway.client.run(multiply(a, a))[0][0, 0], A @ A)
