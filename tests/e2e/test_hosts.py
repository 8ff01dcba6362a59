"""A pool on three hosts. The gateway's is the first."""

import contextlib
import os
import subprocess

import numpy as np
import psutil
import pytest
from namespaces import ADDRESSES, ip, three_hosts

import tilewise as tw
from service import TIMEOUT, Gateway, eventually, integers, is_running


@pytest.fixture
def cluster():
    with three_hosts() as made:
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
    flags += [f"--hostfile={folder}/hosts", "--link-listen=host0:0"]
    flags += [f"--link-secret-file={folder}/disk/secret", "--start-timeout=30"]
    for argument in ("--prtemca", "plm_ssh_agent", cluster.remote_shell):
        flags.append(f"--launcher-arg={argument}")
    environment = os.environ | {"PRTE_MCA_plm_ssh_no_tree_spawn": "1", "TMPDIR": f"{folder}/disk"}
    passed_on = {"NCCL_DEBUG": "WARN", "LD_LIBRARY_PATH": str(folder)}
    environment |= passed_on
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
        for rank in ranks:
            variables = rank.environ()
            assert all(value in variables[name] for name, value in passed_on.items())
            assert variables["OPENBLAS_NUM_THREADS"] == "1"
    eventually(lambda: not any(map(is_running, ranks)))


def test_a_sites_own_list_of_interfaces_is_obeyed(cluster):
    folder = cluster.folder
    (folder / ".openmpi").mkdir()
    (folder / ".openmpi/mca-params.conf").write_text("btl = self,tcp\nbtl_tcp_if_include = lo\n")
    flags = ["--ranks=2", "--threads=1", "--device=cpu", "--link-listen=127.0.0.1:0"]
    flags += [f"--link-secret-file={folder}/disk/secret", "--launcher-arg=--oversubscribe"]
    options = {"program": cluster.gateway, "env": os.environ | {"HOME": str(folder)}}
    with Gateway(*flags, listen=f"unix:{folder}/socket", **options) as gateway:
        assert "mutually-exclusive" not in gateway.log()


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
