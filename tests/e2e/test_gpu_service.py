"""Recovery and memory limits on a GPU pool. TILEWISE_TEST_DEVICE=cpu runs the same code on CPUs."""

import contextlib
import math
import os
import time

import numpy as np
import pytest
from state_dir import Durable, result

from service import Gateway, copy, eventually, integers, multiply, output_of, refused
from tilewise.v1 import job_pb2

DEVICE = os.environ.get("TILEWISE_TEST_DEVICE")
GPU = DEVICE == "cuda"
equal = np.testing.assert_array_equal

pytestmark = pytest.mark.skipif(not DEVICE, reason="set TILEWISE_TEST_DEVICE=cuda")


@pytest.fixture
def service(tmp_path_factory):
    with contextlib.closing(Durable(tmp_path_factory.mktemp("d"))) as durable:
        yield durable


def exchanges(tall, count):
    """Steps that do nothing but send half of a matrix to the other rank."""
    layouts = ("LAYOUT_WIDE", "LAYOUT_TALL")
    return [copy((i - 1, 0) if i else tall, layout=layouts[i % 2]) for i in range(count)]


def test_a_rank_killed_inside_a_collective(service):
    communicator = "nccl" if GPU else "mpi"
    client = service.start(f"--device={DEVICE}", f"--communicator={communicator}", block=256)
    assert client.GetPool().communicator == communicator
    array = integers(2048, 2048)
    tall = client.upload(array, "LAYOUT_TALL")
    report = client.wait(client.submit(*exchanges(tall, 3))).steps[-1].report
    assert report.bytes_moved == array.nbytes // 2
    if GPU:  # the ranks spend these steps inside NCCL, and not in their vote over MPI
        assert report.communication_seconds > report.seconds / 2

    victim, peer = service.gateway.ranks()
    job = client.submit(*exchanges(tall, max(12, math.ceil(1 / report.seconds))))
    eventually(lambda: client.GetJob(job_id=job.id).progress > 0)
    peer.suspend()  # so that the victim cannot leave the collective
    time.sleep(0.1)
    assert not client.GetJob(job_id=job.id).done
    victim.kill()

    assert client.wait(job).state == job_pb2.JOB_STATE_SUCCEEDED
    equal(client.download(output_of(job)), array)
    pool = client.GetPool()
    assert (pool.epoch, pool.communicator) == (2, communicator)


def test_nccl_on_one_host_listens_only_on_loopback():
    communicator = "nccl" if GPU else "mpi"
    with Gateway("--ranks=2", f"--device={DEVICE}", f"--communicator={communicator}") as gateway:
        tall = gateway.client.upload(integers(2048, 2048), "LAYOUT_TALL")
        assert not gateway.client.wait(gateway.client.submit(*exchanges(tall, 2))).error.message
        assert {address.rpartition(":")[0] for address in gateway.listeners()} == {"127.0.0.1"}


def test_a_working_set_larger_than_the_device_limit(service):
    limit = 128 << 20
    flags = [f"--device={DEVICE}", f"--memory-limit={limit}", "--host-memory-limit=192MiB"]
    client = service.start(*flags, ranks=1, block=256)
    u, x = integers(2048, 2), integers(1024, 3)
    factors = [integers(2, 1024, seed=seed) for seed in range(16)]
    # 16 MiB each. Scratch ones cannot be computed again, so each must come back as it went.
    matrices = [result(client, multiply(u, v), scratch=True) for v in factors]
    assert matrices[0] in service.files()
    assert len(service.files()) < len(matrices) - limit // (16 << 20)  # the host holds the rest
    for matrix, v in reversed(list(zip(matrices, factors, strict=True))):
        results, job = client.run(multiply(matrix, x))
        equal(results[0, 0], u @ (v @ x))
        assert 0 < job.steps[0].report.peak_memory_bytes <= limit
    equal(client.download(matrices[-1]), u @ factors[-1])
    assert client.GetPool().epoch == 1


@pytest.mark.skipif(not GPU, reason="on a CPU pool, --memory-limit counts the host's memory")
def test_a_step_beyond_the_host_limit_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", array := integers(300, 300))
    with Gateway("--device=cuda", "--host-memory-limit=1KiB", f"--data-root={tmp_path}") as gateway:
        client = gateway.client
        load = job_pb2.Step(load_npy=client.InspectFiles(pattern="a.npy"))
        peak = client.Plan(steps=[load]).steps[0].peak_host_bytes_per_rank
        with refused("RESOURCE_EXHAUSTED", "step 1 (load_npy)", f"{peak} bytes of host memory"):
            client.submit(copy(array), load)
        assert client.is_empty()
        equal(client.run(copy(array))[0][0, 0], array)
