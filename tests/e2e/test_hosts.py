"""A pool on three hosts, made of network namespaces that reach nothing but one another.

The gateway's host has the bridge. The others have their own processes, /dev/shm and files.
"""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import psutil
import pytest

import tilewise as tw
from service import LINK_SECRET, TIMEOUT, Gateway, eventually, integers, is_running

ADDRESSES = ["10.0.0.1", "10.0.0.2", "10.0.0.3"]


def ip(command):
    subprocess.run(["ip", *command.split()], check=True, capture_output=True, text=True)


def script(path, text):
    path.write_text(f"#!/bin/sh\nset -e\n{text}\n")
    path.chmod(0o755)
    return path


class Cluster:
    def __init__(self, folder, cleanup):
        self.folder, self.cleanup, self.machines = folder, cleanup, {}
        self.spaces = [f"{folder.name}-{host}" for host in range(3)]
        for space in self.spaces:
            ip(f"netns add {space}")
            cleanup.callback(ip, f"netns delete {space}")
            ip(f"-n {space} link set lo up")
        hub = f"-n {self.spaces[0]}"
        ip(f"{hub} link add eth0 up type bridge")
        for host, space in list(enumerate(self.spaces))[1:]:
            ip(f"{hub} link add port{host} up master eth0 type veth peer name eth0 netns {space}")
            ip(f"-n {space} link set eth0 up")
        for space, address in zip(self.spaces, ADDRESSES, strict=True):
            ip(f"-n {space} address add {address}/24 dev eth0")

        (folder / "disk").mkdir()
        self.set_up = script(
            folder / "set-up",
            f"hostname $1; shift; mount -t tmpfs none /dev/shm; mount -t tmpfs none {folder}/disk\n"
            f"echo {LINK_SECRET} >{folder}/disk/secret; export TMPDIR={folder}/disk\n"
            'exec "$@"',
        )
        self.gateway = script(
            folder / "gateway",
            f"exec ip netns exec {self.spaces[0]} unshare --uts --ipc --mount "
            f'{self.set_up} host0 tilewise-gateway "$@"',
        )
        self.remote_shell = script(
            folder / "remote-shell",
            f'pid=$(cat {folder}/$1); shift; exec nsenter --all --target "$pid" sh -c "$*"',
        )
        for host in (1, 2):
            self.boot(host)

    def boot(self, host):
        command = f"ip netns exec {self.spaces[host]} unshare --uts --ipc --pid --kill-child"
        command += f" --mount-proc {self.set_up} host{host} sleep infinity"
        machine = self.machines[host] = self.cleanup.enter_context(psutil.Popen(command.split()))
        self.cleanup.callback(lambda: machine.poll() is None and machine.kill())
        (init,) = eventually(lambda: [p for p in machine.children() if p.name() == "sleep"], 30)
        (self.folder / ADDRESSES[host]).write_text(str(init.pid))
        ip(f"-n {self.spaces[0]} link set port{host} up")

    def lose(self, host):
        """The cable goes first, so that no connection is closed in good order."""
        ip(f"-n {self.spaces[0]} link set port{host} down")
        self.machines[host].kill()
        self.machines[host].wait()


@pytest.fixture
def cluster():
    if os.geteuid() != 0 or not all(map(shutil.which, ("ip", "unshare", "nsenter"))):
        pytest.skip("network namespaces need root, ip, unshare and nsenter")
    with tempfile.TemporaryDirectory(prefix="tw.") as folder, contextlib.ExitStack() as cleanup:
        try:
            made = Cluster(Path(folder), cleanup)
        except subprocess.CalledProcessError as error:
            pytest.skip(f"`{' '.join(error.cmd)}` is refused here: {error.stderr.strip()}")
        yield made


def check_operations(session):
    a, x = integers(400, 300), integers(300, 2, seed=1)
    resident = session.upload(a)
    np.testing.assert_array_equal((resident.T @ resident).numpy(), a.T @ a)
    np.testing.assert_allclose(session.lstsq(resident, a @ x).x.numpy(), x, atol=1e-9)
    s, y = np.random.default_rng(0).uniform(1, 2, (2, 100_000))
    history = session.lbfgs(len(s), 3)
    history.push(s, y)
    np.testing.assert_allclose(history.solve(y).numpy(), s)  # the secant equation


def test_a_pool_on_three_hosts_computes_and_outlives_the_loss_of_one(cluster):
    folder = cluster.folder
    (folder / "hosts").write_text("".join(f"{address} slots=1\n" for address in ADDRESSES))
    flags = ["--ranks=3", "--threads=1", "--device=cpu", "--block-size=32"]
    flags += [f"--hostfile={folder}/hosts", f"--link-listen={ADDRESSES[0]}:0"]
    flags += [f"--link-secret-file={folder}/disk/secret", "--start-timeout=30"]
    for argument in ("--prtemca", "plm_ssh_agent", cluster.remote_shell):
        flags.append(f"--launcher-arg={argument}")
    environment = os.environ | {"PRTE_MCA_plm_ssh_no_tree_spawn": "1", "TMPDIR": f"{folder}/disk"}
    with (
        Gateway(
            *flags, listen=f"unix:{folder}/socket", program=cluster.gateway, env=environment
        ) as gateway,
        tw.connect(gateway.address) as session,
    ):
        assert [rank.host for rank in session.status().ranks] == ["host0", "host1", "host2"]
        check_operations(session)
        cluster.lose(2)
        eventually(lambda: "was lost" in gateway.log())
        cluster.boot(2)
        eventually(lambda: (pool := session.status()).epoch > 1 and pool.ranks)
        check_operations(session)
        ranks = [p for p in psutil.process_iter() if is_rank_in(p, cluster)]
        assert len(ranks) == 3
    eventually(lambda: not any(map(is_running, ranks)))


@pytest.mark.skipif(not os.environ.get("TILEWISE_TEST_SLOW"), reason="set TILEWISE_TEST_SLOW=1")
def test_a_rank_leaves_when_its_gateways_host_vanishes(cluster):
    link, secret = f"{ADDRESSES[0]}:7411", f"--link-secret-file={cluster.folder}/disk/secret"
    flags = ["--launcher=none", f"--link-listen={link}", secret]
    with Gateway(
        *flags, listen=f"unix:{cluster.folder}/socket", program=cluster.gateway
    ) as gateway:
        command = f"exec tilewise-rank --gateway={link} {secret} --device=cpu"
        with subprocess.Popen(
            [cluster.remote_shell, ADDRESSES[1], command], stderr=subprocess.PIPE, text=True
        ) as rank:
            try:
                eventually(lambda: "ready on" in gateway.log())
                ip(f"-n {cluster.spaces[0]} link set port1 down")
                assert f"lost the gateway at {link}" in rank.communicate(timeout=TIMEOUT)[1]
                assert rank.returncode == 1
            finally:
                cluster.machines[1].kill()


def is_rank_in(process, cluster):
    with contextlib.suppress(psutil.Error):
        return process.name() == "tilewise-rank" and str(cluster.folder) in str(process.cmdline())
    return False
