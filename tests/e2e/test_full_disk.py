"""A state directory on a file system that really fills up."""

import contextlib
import errno
import itertools
import os
import subprocess
from pathlib import Path

import grpc
import numpy as np
import pytest
from state_dir import SWAP, A, Durable, result, swaps

from service import copy, eventually, integers, multiply, refused, tiles_of

BIG = integers(600, 600)
equal = np.testing.assert_array_equal


class SmallDisk(Durable):
    """Its state directory is a tmpfs in the namespaces of the process `holder`."""

    def __init__(self, folder, holder):
        super().__init__(folder, f"nsenter -t {holder} -U -m --preserve-credentials".split())
        self.seen = Path(f"/proc/{holder}/root{self.state}")

    def fill(self):
        """Takes every free block, as another user of the disk might."""
        with (
            (self.seen / "filler").open("ab", buffering=0) as filler,
            pytest.raises(OSError, match=os.strerror(errno.ENOSPC)),
        ):
            filler.writelines(itertools.repeat(bytes(1 << 20)))

    def fill_catalogue(self):
        """Also uses up the room inside the catalogue's own files."""
        for _ in range(2000):
            self.fill()
            self.gateway.client.OpenSession(lease={"seconds": 1000})
            if "cannot record changes" in self.gateway.log():
                return
        pytest.fail("the catalogue never filled up")

    def free(self):
        (self.seen / "filler").unlink()


@pytest.fixture
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("d")
    (folder / "state").mkdir()
    script = 'mount -t tmpfs -o size=64m tmpfs "$0" && echo mounted && exec cat'
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = ["unshare", "-rm", "sh", "-c", script, folder / "state"]
    with subprocess.Popen(command, text=True, **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip(f"cannot mount a tmpfs in a user namespace: {holder.stderr.read().strip()}")
        with contextlib.closing(SmallDisk(folder, holder.pid)) as disk:
            yield disk


def test_during_an_upload(service):
    client = service.start()
    a = client.upload(A, name="a")
    halfway, tiles = client.create(BIG, name="a"), list(tiles_of(BIG, 300, 300))
    client.send(halfway, tiles[:2])
    service.fill()
    with refused("RESOURCE_EXHAUSTED", f"cannot store matrix {halfway}", "make room"):
        client.send(halfway, tiles[2:])
    with refused("RESOURCE_EXHAUSTED"):
        client.CommitMatrix(matrix_id=halfway)
    with refused("RESOURCE_EXHAUSTED", "make room"):
        client.upload(BIG, name="a")
    equal(client.download("a"), A)
    client.DeleteMatrix(matrix={"id": halfway})
    eventually(lambda: service.files() == {a})

    service.free()
    client.upload(BIG, name="b")
    assert client.GetPool().epoch == 1
    client = service.start()
    equal(client.download("a"), A)
    equal(client.download("b"), BIG)


def test_during_a_checkpoint(service):
    client = service.start(ranks=1)
    a, swap = client.upload(A, name="a"), client.upload(SWAP)
    service.fill()
    os.truncate(filler := service.seen / "filler", filler.stat().st_size - (24 << 20))
    # That is room for the catalogue alone. The chain is too long to replay, but cannot be saved.
    last = result(client, *swaps(a, swap, 259))
    eventually(lambda: "cannot store matrix" in service.gateway.log())
    error = client.wait(client.submit(copy(last, name="a"))).error
    assert error.code == grpc.StatusCode.RESOURCE_EXHAUSTED.value[0]
    assert "cannot store matrix" in error.message
    assert service.files() == {a, swap}
    service.lose_pool()
    equal(client.download("a"), A)
    equal(client.download(last), A[::-1])

    service.free()
    following = result(client, multiply(swap, last))
    eventually(lambda: following in service.files())
    equal(service.start(ranks=1).download(following), A)


@pytest.mark.parametrize("killed", [False, True], ids=["running", "killed"])
def test_during_a_journal_write(service, killed):
    client = service.start()
    a = client.upload(A, name="a")
    unsaved = result(client, copy(a))
    successor = client.create(A, name="a")
    client.send(successor, tiles_of(-A, 300, 300))
    service.fill_catalogue()
    message = "cannot record changes", "disk is full", "make room"
    with refused("RESOURCE_EXHAUSTED", *message):
        client.submit(copy(A))
    with refused("RESOURCE_EXHAUSTED", *message):
        client.CommitMatrix(matrix_id=successor)
    equal(client.download("a"), A)
    equal(client.download(unsaved), A)

    if killed:
        service.kill()
    service.free()
    if killed:
        client = service.start()
    equal(client.download("a"), A)
    client.CommitMatrix(matrix_id=successor)
    result(client, copy(unsaved, name="b"))
    client = service.start()
    equal(client.download("a"), -A)
    equal(client.download("b"), A)


def test_deleting_a_matrix_makes_room(service):
    client = service.start()
    client.upload(A, name="a")
    client.upload(BIG, name="big")
    service.fill_catalogue()
    client.DeleteMatrix(matrix={"name": "big"})
    eventually(lambda: len(service.files()) == 1)
    equal(client.download(result(client, copy("a"))), A)
    assert [matrix.name for matrix in service.start().ListMatrices().matrices] == ["a"]


def test_at_start_up(service):
    service.start().upload(A, name="a")
    service.close()
    service.fill()
    with pytest.raises(AssertionError, match=f"catalogue.db.*{os.strerror(errno.ENOSPC)}"):
        service.start()
    service.free()
    equal(service.start().download("a"), A)
