"""The batch script and the launchers under real Slurm, with a stand-in for apptainer."""

import os
import shutil

import numpy as np
import pytest
from deployment import ROOT, run, slow
from slurm import Slurm, three_hosts, unpack_slurm

pytestmark = slow
BATCH = ["--ntasks-per-node=2", ROOT / "deploy/slurm/pool.sbatch", "tilewise.sif"]
# Multiplies, loses a rank of this node, and multiplies again.
ANALYSIS = """
tilewise multiply a.npy a.npy -o @square
tilewise status --json >status.json
kill -KILL $(pgrep --newest --exact tilewise-rank)
tilewise multiply @square a.npy -o cube.npy
"""


@pytest.fixture(scope="module")
def slurm(release, tmp_path_factory):
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        pytest.skip("needs root and apt-get")
    packages = tmp_path_factory.mktemp("slurm")
    unpack_slurm(packages)
    (packages / "apptainer").write_text('#!/bin/sh\nshift 5; exec tilewise "$@"\n')
    (packages / "apptainer").chmod(0o755)
    with three_hosts() as cluster:
        yield Slurm(cluster, packages, f"{packages}:{release}/bin")


def test_the_script_runs_a_command_on_two_nodes_and_replaces_a_lost_pool(slurm, tmp_path):
    a = np.random.default_rng(0).integers(-9, 9, (600, 600)).astype(float)
    np.save(tmp_path / "a.npy", a)
    status, output = slurm.batch(tmp_path, *BATCH, "sh", "-ec", ANALYSIS)
    assert status == 0
    np.testing.assert_array_equal(np.load(tmp_path / "cube.npy"), a @ a @ a)
    assert (tmp_path / "status.json").read_text().count('"host2"') == 2
    assert "pool 1 was lost" in output
    assert "munge" not in output
    assert list(tmp_path.glob("tilewise.*")) == []
    assert list(tmp_path.glob("tilewise-state.*/catalogue.db"))


def test_the_job_fails_with_its_command(slurm, tmp_path):
    assert slurm.batch(tmp_path, *BATCH, "sh", "-c", "exit 9")[0] == 9


@pytest.mark.parametrize(
    ("flags", "on_the_other_node"),
    [
        ("--launcher=local", 0),
        ("--launcher=mpirun", 0),
        ("--launcher=mpirun --link-listen=0.0.0.0:0 --link-secret-file=secret", 1),
        ("--launcher=srun --link-listen=0.0.0.0:0 --link-secret-file=secret", 1),
    ],
)
def test_only_a_pool_with_a_link_leaves_its_node(slurm, tmp_path, flags, on_the_other_node):
    (tmp_path / "secret").write_text("a-secret-for-tests-only")
    commands = f"""
        tilewise serve --ranks=2 --scratch --listen=127.0.0.1:0 --address-file=address {flags} &
        until [ -e address ]; do kill -0 $! || exit; sleep 0.1; done
        tilewise status --json --server=$(cat address); kill $!; wait"""
    status = run(*slurm.on(1, tmp_path), "salloc", "--nodes=2", "sh", "-c", commands, timeout=90)
    assert status.count('"host2"') == on_the_other_node
