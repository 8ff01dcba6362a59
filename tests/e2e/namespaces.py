"""Three hosts, made of network namespaces that reach nothing but one another.

The first has the bridge. The others have their own processes, /dev/shm and files. As on many real
hosts, each has Docker's bridge, all with one address, and its own name resolves to loopback.
"""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from service import LINK_SECRET, eventually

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
            ip(f"-n {space} link add docker0 up type bridge")
            ip(f"-n {space} address add 172.17.0.1/16 dev docker0")
        hub = f"-n {self.spaces[0]}"
        ip(f"{hub} link add eth0 up type bridge")
        for host, space in list(enumerate(self.spaces))[1:]:
            ip(f"{hub} link add port{host} up master eth0 type veth peer name eth0 netns {space}")
            ip(f"-n {space} link set eth0 up")
        for space, address in zip(self.spaces, ADDRESSES, strict=True):
            ip(f"-n {space} address add {address}/24 dev eth0")

        (folder / "disk").mkdir()
        names = [f"{address} host{host}\n" for host, address in enumerate(ADDRESSES)]
        (folder / "names").write_text("127.0.0.1 localhost\n" + "".join(names))
        self.set_up = script(
            folder / "set-up",
            f"hostname $1; shift; mount -t tmpfs none /dev/shm; mount -t tmpfs none {folder}/disk\n"
            f"echo {LINK_SECRET} >{folder}/disk/secret; export TMPDIR={folder}/disk\n"
            f'sed "s/.* $(hostname)$/127.0.1.1 $(hostname)/" {folder}/names >$TMPDIR/names\n'
            'mount --bind $TMPDIR/names /etc/hosts; exec "$@"',
        )
        self.gateway = script(
            folder / "gateway",
            f"exec ip netns exec {self.spaces[0]} unshare --uts --ipc --mount "
            f'{self.set_up} host0 tilewise-gateway "$@"',
        )
        self.remote_shell = script(
            folder / "remote-shell",
            f"pid=$(cat {folder}/$1); shift\n"
            # Like ssh, it passes no variables on.
            f'exec nsenter --all --target "$pid" env -i PATH="$PATH" TMPDIR={folder}/disk '
            'HOME="$HOME" sh -c "$*"',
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


@contextlib.contextmanager
def three_hosts():
    if os.geteuid() != 0 or not all(map(shutil.which, ("ip", "unshare", "nsenter"))):
        pytest.skip("network namespaces need root, ip, unshare and nsenter")
    with tempfile.TemporaryDirectory(prefix="tw.") as folder, contextlib.ExitStack() as cleanup:
        try:
            made = Cluster(Path(folder), cleanup)
        except subprocess.CalledProcessError as error:
            pytest.skip(f"`{' '.join(error.cmd)}` is refused here: {error.stderr.strip()}")
        yield made
