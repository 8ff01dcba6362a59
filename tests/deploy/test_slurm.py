"""The batch script, with stand-ins for srun and apptainer."""

import os
import socket
import subprocess

import pytest
from deployment import ROOT, check_multiply

STAND_INS = {
    "apptainer": 'shift 5; exec tilewise "$@"',
    "srun": 'shift 3; exec mpirun -n "$SLURM_NTASKS" --allow-run-as-root --map-by :OVERSUBSCRIBE '
    "--bind-to none --mca pml ob1 --mca btl self,sm "
    '--prtemca prte_allowed_exit_without_sync 1 "$@"',
}
BATCH = [ROOT / "deploy/slurm/pool.sbatch", "tilewise.sif"]


def free_job_id():
    """The script derives its port from the job's id."""
    for job in range(os.getpid(), os.getpid() + 100):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", 20000 + job % 10000))
            except OSError:
                continue
            return job
    pytest.fail("no free port")


@pytest.fixture
def allocation(release, tmp_path):
    for name, text in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    return {
        "PATH": f"{tmp_path}:{release}/bin:{os.defpath}",
        "HOME": str(tmp_path),
        "SLURM_JOB_ID": str(free_job_id()),
        "SLURM_NTASKS": "2",
        "SLURM_CPUS_PER_TASK": "1",
        "SLURMD_NODENAME": "127.0.0.1",
    }


def test_the_command_runs_on_the_pool(allocation, tmp_path):
    on_a_server = ["sh", "-c", 'tilewise status && tilewise "$@"', "-"]
    check_multiply([*BATCH, *on_a_server], tmp_path, env=allocation)
    assert list(tmp_path.glob("tilewise.*")) == []
    assert (tmp_path / f"tilewise-state.{allocation['SLURM_JOB_ID']}/catalogue.db").exists()


def test_the_job_fails_with_its_command(allocation, tmp_path):
    done = subprocess.run([*BATCH, "sh", "-c", "exit 9"], cwd=tmp_path, env=allocation)
    assert done.returncode == 9
