"""What a service with no credentials shows to other accounts and other hosts."""

import ipaddress
import json
import os
import secrets
import socket
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
import pytest

from service import METHODS, TIMEOUT, Client, Gateway, failure, integers, multiply

STRANGER = 54321
SERVICE = "/tilewise.v1.TilewiseService/"
HEALTH = "/grpc.health.v1.Health/Check"
REFLECTION = [
    f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"
    for version in ("v1", "v1alpha")
]
# It gives up root only after its imports, which another account may not be able to read.
STOCK_CLIENT = f"""
import json, os, sys, grpc, grpc._channel
os.setuid({STRANGER})
channel, outcomes = grpc.insecure_channel(sys.argv[1]), []
for method in sys.argv[2:]:
    try:
        outcomes.append(["OK", channel.unary_unary(method)(b"", {TIMEOUT}).hex()])
    except grpc.RpcError as error:
        outcomes.append([error.code().name, error.details()])
print(json.dumps(outcomes))
"""
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="a second account needs root")


def as_stranger(address, *methods):
    """Each call's status, and its answer or error."""
    command = [sys.executable, "-c", STOCK_CLIENT, address, *methods]
    return json.loads(subprocess.check_output(command, timeout=TIMEOUT))


def check_only_health_is_open(address):
    methods = [*(SERVICE + name for name in METHODS), *REFLECTION]
    health, *others = as_stranger(address, HEALTH, *methods)
    assert health == ["OK", "0801"]  # SERVING
    assert [code for code, _ in others] == ["PERMISSION_DENIED"] * len(methods)
    assert all("only for the account that started it, uid 0" in text for _, text in others)


def has_ipv6():
    return any(entry.address == "::1" for entry in psutil.net_if_addrs()["lo"])


@needs_root
def test_another_account_gets_only_health_over_ipv4(gateway):
    check_only_health_is_open(gateway.address)


@needs_root
@pytest.mark.parametrize("kind", ["ipv6", "unix", "abstract"])
def test_another_account_gets_only_health_at_other_addresses(kind):
    if kind == "ipv6" and not has_ipv6():
        pytest.skip("this host has no IPv6")
    with tempfile.TemporaryDirectory(prefix="tw.", dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        listen = {
            "ipv6": "[::1]:0",
            "unix": f"unix:{folder}/socket",
            "abstract": f"unix-abstract:tilewise-test.{secrets.token_hex(8)}",
        }[kind]
        with Gateway("--device=cpu", listen=listen, umask=0) as gateway:
            assert len(gateway.client.GetPool().ranks) == 1
            check_only_health_is_open(gateway.address)


@needs_root
def test_credentials_or_insecure_let_another_account_in(tmp_path):
    (tmp_path / "tokens").write_text("ada ada-0123456789abcdef\n")
    for flag, code in [("--insecure", "OK"), ("--token-file=tokens", "UNAUTHENTICATED")]:
        with Gateway("--device=cpu", flag, cwd=tmp_path) as gateway:
            assert as_stranger(gateway.address, SERVICE + "GetPool")[0][0] == code


@needs_root
def test_another_account_cannot_reach_the_link(gateway):
    link = gateway.ranks()[0].cmdline()[-1].removeprefix("--gateway=")
    assert as_stranger(link, "/tilewise.internal.LinkService/Greet")[0][0] == "UNAVAILABLE"


def test_a_connection_that_ends_at_once_harms_nothing(gateway):
    host, port = gateway.address.split(":")
    for _ in range(20):
        socket.create_connection((host, port)).close()
    client = Client(gateway.address)
    with client.channel:
        assert client.GetPool().epoch == 1


def test_a_pool_on_one_host_listens_on_no_outside_interface(gateway, client):
    a = integers(300, 300)
    matrix = client.upload(a)
    np.testing.assert_array_equal(client.run(multiply(matrix, matrix))[0][0, 0], a @ a)
    assert gateway.address in gateway.listeners()
    for address in gateway.listeners():
        assert ipaddress.ip_address(address.rpartition(":")[0]).is_loopback, address


def test_the_ranks_files_and_job_name_are_private(gateway):
    variables = gateway.ranks()[0].environ()
    folder = Path(variables["TMPDIR"])
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    for process in gateway.processes():
        assert variables["PMIX_NAMESPACE"] not in " ".join(process.cmdline())
        assert not [entry for entry in process.memory_maps() if entry.path.startswith("/dev/shm")]


def test_a_state_directory_is_closed_to_other_accounts(tmp_path):
    tmp_path.chmod(0o755)
    with Gateway("--device=cpu", f"--state-dir={tmp_path}"):
        assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o700


def test_a_shared_state_directory_keeps_its_mode_but_shows_nothing(tmp_path):
    tmp_path.chmod(0o1777)
    with Gateway("--device=cpu", f"--state-dir={tmp_path}", umask=0) as gateway:
        gateway.client.upload(integers(3, 3), name="a")
        assert {entry.stat().st_mode & 0o077 for entry in tmp_path.rglob("*")} == {0}
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o1777


@needs_root
@pytest.mark.parametrize("name", ["matrices", "catalogue.db-wal"])
def test_another_accounts_entry_in_a_state_directory_is_refused(tmp_path, name):
    (tmp_path / name).symlink_to(tmp_path)
    os.lchown(tmp_path / name, STRANGER, STRANGER)
    message = failure(f"--state-dir={tmp_path}")
    assert f"{name} must be private to this account, uid 0, but uid {STRANGER} owns it" in message
