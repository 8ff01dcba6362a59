"""A pause of the client or of the gateway ends no session."""

import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np

from service import eventually, integers, ref, refused

A = integers(4, 4)
SHORT = {"seconds": 1}


def identify(pid):
    return {
        "boot_id": Path("/proc/sys/kernel/random/boot_id").read_text().strip(),
        "pid_namespace": os.stat(f"/proc/{pid}/ns/pid").st_ino,
        "pid": pid,
        "start_ticks": int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[19]),
    }


def unnamed(client):
    return {matrix.id for matrix in client.ListMatrices(include_unnamed=True).matrices}


def test_a_lease_lasts_as_long_as_its_process(service):
    client = service.start(ranks=1)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        try:
            process.send_signal(signal.SIGSTOP)
            real = identify(process.pid)
            # The same number on another host, in another container, and from an earlier process.
            others = [{"boot_id": "other"}, {"pid_namespace": 1}, {"start_ticks": 1}]
            mine, *_ = (
                client.upload(A, session_id=client.OpenSession(lease=SHORT, process=real | o).id)
                for o in [{}, *others]
            )
            client = service.start(ranks=1)
            eventually(lambda: unnamed(client) <= {mine})
            time.sleep(1.5)
            np.testing.assert_array_equal(client.download(mine), A)
        finally:
            process.kill()
        eventually(lambda: not unnamed(client))  # even though nobody has reaped it


def test_a_stopped_gateway_does_not_count_the_time(service):
    client = service.start(ranks=1)
    brief = client.upload(A, name="brief", ttl={"seconds": 2})
    session = client.OpenSession(lease={"seconds": 3}).id
    service.gateway.process.send_signal(signal.SIGSTOP)
    time.sleep(3.5)
    service.gateway.process.send_signal(signal.SIGCONT)
    # A time to live does run on, so this shows that the gateway has looked at the clock.
    eventually(lambda: not unnamed(client))
    client.RenewSession(session_id=session)
    with refused("NOT_FOUND"):
        client.GetMatrix(matrix=ref(brief))
