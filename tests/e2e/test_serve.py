"""The gateway's command line."""

import os
import shutil

import numpy as np
import pytest

from service import TIMEOUT, Gateway, failure, integers, multiply


def test_flags_shape_the_pool(tmp_path):
    flags = ["--grid=3x1", "--block-size=7", "--threads=2", "--memory-limit=1500MB"]
    flags += ["--device=cpu", "--communicator=mpi", "--data-root=.", "--quiet"]
    with Gateway(*flags, cwd=tmp_path) as gateway:
        pool = gateway.client.GetPool()
        assert (pool.grid_rows, pool.grid_cols, pool.block_size) == (3, 1, 7)
        assert (pool.communicator, pool.data_root) == ("mpi", str(tmp_path.resolve()))
        assert pool.gateway_pid == gateway.process.pid
        assert [(r.rank, r.device, r.threads, r.memory_limit_bytes) for r in pool.ranks] == [
            (rank, "cpu", 2, 1_500_000_000) for rank in range(3)
        ]
        gateway.process.terminate()
        assert gateway.process.wait(TIMEOUT) == 0
        assert gateway.log() == ""


@pytest.mark.parametrize(
    ("flags", "fragment"),
    [
        (["--ranks=0"], "--ranks"),
        (["--ranks=4", "--grid=2x3"], "2x3 has 6 ranks but --ranks is 4"),
        (["--grid=2by3"], "2by3 is not a grid"),
        (["--memory-limit=lots"], "--memory-limit"),
        (["--device=tpu"], "tpu"),
        (["--data-root=absent"], "absent"),
        (["--scratch", "--state-dir=state"], "excludes"),
        (["--state-dir", ""], "the name is empty"),
        (["--listen=7410"], "HOST:PORT"),
        (["--listen=0.0.0.0:0"], "--insecure"),
        (["--address-file=absent/address"], "cannot write absent/address"),
        (["--device=cpu", "--communicator=nccl"], "the pool cannot start: rank 0: "),
    ],
)
def test_bad_flags(tmp_path, flags, fragment):
    assert fragment in failure(*flags, cwd=tmp_path)


def test_a_rank_that_cannot_start_says_why():
    message = failure("--device=cuda", "--ranks=2", env={**os.environ, "CUDA_VISIBLE_DEVICES": ""})
    assert "the pool cannot start: rank " in message


def test_a_port_in_use(gateway):
    port = gateway.address.rpartition(":")[2]
    for address in (gateway.address, f"localhost:{port}"):
        assert f"cannot listen on {gateway.address}" in failure(f"--listen={address}")


def test_a_socket_or_state_directory_in_use(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s")
    state, socket = f"--state-dir={folder}/state", f"unix:{folder}/socket"
    a = integers(3, 3)
    for _ in range(2):  # the second round starts on what a killed gateway left
        with Gateway(state, listen=socket) as gateway:
            assert gateway.address == socket
            assert f"{folder}/state is in use" in failure(state)
            assert f"{socket}: it is in use" in failure(f"--listen={socket}")
            np.testing.assert_array_equal(gateway.client.run(multiply(a, a))[0][0, 0], a @ a)
            gateway.process.kill()


@pytest.mark.parametrize(("launcher", "name"), [("local", "tilewise-launch"), ("mpirun", "mpirun")])
def test_a_missing_or_failing_launcher(tmp_path, launcher, name):
    flag, program = (
        f"--launcher={launcher}",
        shutil.copy(shutil.which("tilewise-gateway"), tmp_path),
    )
    assert "tilewise-rank: No such file" in failure(flag, program=program)
    assert f"{name} is neither in" in failure(flag, program=program, env=os.environ | {"PATH": ""})
    for script in (name, "tilewise-rank"):
        (tmp_path / script).write_text("#!/bin/sh\nexit 3\n")
        (tmp_path / script).chmod(0o755)
    assert f"{name} exited with status 3" in failure(flag, program=program)


def test_a_rank_that_fails_before_it_joins_is_named(tmp_path):
    program = shutil.copy(shutil.which("tilewise-gateway"), tmp_path)
    rank = tmp_path / "tilewise-rank"
    rank.write_text('#!/bin/sh\n[ "$PMIX_RANK" = 1 ] && exit 3\nexec sleep 600\n')
    rank.chmod(0o755)
    assert "rank 1 exited with status 3" in failure("--ranks=2", program=program)


def test_an_argument_for_the_launcher_goes_to_mpirun():
    with Gateway("--ranks=2", "--launcher-arg=-x", "--launcher-arg=MARK=1") as gateway:
        assert gateway.ranks()[1].environ()["MARK"] == "1"


def test_ranks_keep_the_drivers_cache_and_start_no_spare_threads(tmp_path):
    kept = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    with Gateway("--threads=2", env=kept | {"HOME": str(tmp_path)}) as gateway:
        variables = gateway.ranks()[0].environ()
        assert variables["CUDA_CACHE_PATH"] == f"{tmp_path}/.nv/ComputeCache"
        assert variables["OPENBLAS_NUM_THREADS"] == "1"
        assert gateway.client.GetPool().ranks[0].threads == 2


def test_a_pool_on_one_host_hides_a_pbs_job_from_mpirun(tmp_path):
    job = {"PBS_JOBID": "1", "PBS_ENVIRONMENT": "PBS_BATCH", "PBS_NODEFILE": f"{tmp_path}/absent"}
    with Gateway("--ranks=2", "--launcher=mpirun", env=os.environ | job) as gateway:
        assert not job.keys() & gateway.ranks()[1].environ().keys()


def test_a_pool_starts_inside_another_mpi_job():
    enclosing = {"PMIX_NAMESPACE": "outer", "PMIX_RANK": "5", "PMIX_MCA_gds": "absent"}
    with Gateway("--ranks=2", "--threads=1", env=os.environ | enclosing) as gateway:
        assert [rank.rank for rank in gateway.client.GetPool().ranks] == [0, 1]
