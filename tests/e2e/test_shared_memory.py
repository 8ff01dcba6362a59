"""Tiles through shared memory: who may use it, what it refuses, and that it is always freed."""

import contextlib
import mmap
import os
import resource
import secrets
import socket
import struct
import subprocess
import sys

import numpy as np
import psutil
import pytest
from test_access import STRANGER, needs_root

import tilewise as tw
from service import TIMEOUT, Client, Gateway, eventually, integers, rect, refused
from tilewise._transport import batches, channels, routes
from tilewise._transport.channel import Channel
from tilewise._transport.local_connection import LocalConnection
from tilewise.v1.local_pb2 import LocalAnswer, LocalCall, LocalSocket, LocalTile

MEMORY_BYTES = 4 << 20
A = integers(1024, 768)
TOKENS = {user: f"{user}-0123456789abcdef" for user in ("ada", "bob")}
OK, INVALID_ARGUMENT, NOT_FOUND, FAILED_PRECONDITION, OUT_OF_RANGE = 0, 3, 5, 9, 11
RESOURCE_EXHAUSTED, UNAUTHENTICATED = 8, 16


def find_socket(client, token=None):
    call = client.channel.unary_unary("/tilewise.v1.LocalService/GetLocalSocket")
    metadata = [("authorization", f"Bearer {token}")] if token else []
    return LocalSocket.FromString(call(b"", TIMEOUT, metadata))


class Local(contextlib.AbstractContextManager):
    """Speaks on the local socket with nothing but the generated messages."""

    def __init__(self, client, token=None):
        self.address = find_socket(client, token)
        self.caller = {"key": self.address.key, "authorization": token and f"Bearer {token}"}
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(f"\0tilewise-local.{self.address.id}")
        self.descriptors = []

    def __exit__(self, *_):
        self.socket.close()
        for descriptor in self.descriptors:
            os.close(descriptor)

    def send(self, message):
        """The code of the answer."""
        data = message if isinstance(message, bytes) else message.SerializeToString()
        self.socket.sendall(struct.pack("<I", len(data)) + data)
        return self.answer()

    def answer(self):
        length, descriptors, _, _ = socket.recv_fds(self.socket, 4, 1)
        self.descriptors += descriptors
        (size,) = struct.unpack("<I", length)
        return LocalAnswer.FromString(self.socket.recv(size) if size else b"").code

    def call(self, **fields):
        return self.send(LocalCall(**self.caller | fields))

    def start(self, **fields):
        assert self.call(open_memory=True) == OK
        return self.call(**fields)


def mappings(*processes):
    """How many clients' memories these processes map."""
    entries = [entry for process in processes for entry in process.memory_maps(grouped=False)]
    return sum("memfd:tilewise" in entry.path and entry.size == MEMORY_BYTES for entry in entries)


@pytest.fixture
def only_shared_memory(monkeypatch):
    monkeypatch.delattr(routes, "_GrpcioRoute")
    monkeypatch.delattr(routes, "_SocketRoute")


@pytest.mark.parametrize(
    ("tile", "code"),
    [
        ({"rect": rect(1000, 0, 25, 1)}, OUT_OF_RANGE),
        ({"rect": rect(0, 0, -1, -1)}, OUT_OF_RANGE),
        ({"rect": rect(0, 0, 1024, 257)}, INVALID_ARGUMENT),
        ({"rect": rect(0, 0, 1, 9), "offset": MEMORY_BYTES - 64}, INVALID_ARGUMENT),
        ({"rect": rect(0, 0, 1, 1), "offset": -64}, INVALID_ARGUMENT),
        ({"rect": rect(0, 0, 1, 1), "offset": 2**63 - 64}, INVALID_ARGUMENT),
        ({"rect": rect(0, 0, 1, 1), "offset": 4}, INVALID_ARGUMENT),
        ({"rect": rect(0, 0, 1, 1), "order": 9}, INVALID_ARGUMENT),
        ({"rect": rect(0, 0, 1, 8), "offset": MEMORY_BYTES - 64}, OK),
        ({"rect": rect(3, 3, 0, 0)}, OK),
    ],
)
def test_a_tile_must_lie_in_the_matrix_and_in_the_memory(client, tile, code):
    ready = client.submit({"fill": {"type": 2, "rows": 1024, "cols": 768}})
    ids = {"upload": client.create(A), "download": ready.steps[0].outputs[0].id}
    for way, matrix_id in ids.items():
        with Local(client) as local:
            assert local.start(**{way: {"matrix_id": matrix_id}}) == OK
            assert local.send(LocalTile(**tile)) == code


def test_calls_out_of_order_or_malformed_are_refused(client):
    with Local(client) as local:
        assert local.call(upload={"matrix_id": client.create(A)}) == FAILED_PRECONDITION
    with Local(client) as local:
        assert local.start(open_memory=True) == FAILED_PRECONDITION
    with Local(client) as local:
        assert local.start(upload={"matrix_id": client.upload(A[:2])}) == FAILED_PRECONDITION
    with Local(client) as local:
        assert local.start(download={"matrix_id": client.create(A)}) == FAILED_PRECONDITION
    with Local(client) as local:
        assert local.send(b"\xff\xff") == INVALID_ARGUMENT
    with Local(client) as local:
        assert local.call(open_memory=True, key="") == UNAUTHENTICATED
        assert not local.descriptors


def test_the_memory_cannot_be_resized(client):
    with Local(client) as local:
        assert local.call(open_memory=True) == OK
        for size in 0, 2 * MEMORY_BYTES:
            with pytest.raises(PermissionError):
                os.ftruncate(local.descriptors[0], size)


def test_tokens_hold(tmp_path):
    (tmp_path / "tokens").write_text("".join(f"{user} {text}\n" for user, text in TOKENS.items()))
    with Gateway(f"--token-file={tmp_path}/tokens", "--device=cpu") as gateway:
        ada = Client(gateway.address, TOKENS["ada"])
        with refused("UNAUTHENTICATED"):
            find_socket(ada)
        with Local(ada, TOKENS["ada"]) as local:
            assert local.start(download={}, authorization="") == UNAUTHENTICATED
        for way, matrix_id in {"upload": ada.create(A), "download": ada.upload(A[:2])}.items():
            for user, code in ("ada", OK), ("bob", NOT_FOUND):
                with Local(ada, TOKENS[user]) as local:
                    assert local.start(**{way: {"matrix_id": matrix_id}}) == code
        ada.channel.close()


def as_stranger(code, name):
    start = f"import os, socket, sys; os.setuid({STRANGER}); s = socket.socket(socket.AF_UNIX)"
    program = f"{start}; name = '\\0tilewise-local.{name}'; {code}"
    return subprocess.Popen([sys.executable, "-uc", program], stdout=subprocess.PIPE, text=True)


@needs_root
def test_the_service_hangs_up_on_another_account(client):
    with as_stranger("s.connect(name); print(s.recv(4))", find_socket(client).id) as stranger:
        assert stranger.communicate(timeout=TIMEOUT)[0] == "b''\n"


@needs_root
def test_a_client_sends_nothing_to_another_account():
    address = LocalSocket(id=secrets.token_hex(16))
    listen = "s.bind(name); s.listen(); print(); print(s.accept()[0].recv(99))"
    with as_stranger(listen, address.id) as stranger:
        stranger.stdout.readline()
        with pytest.raises(tw.PermissionDeniedError):
            LocalConnection(address, "Bearer secret", object)
        assert stranger.stdout.readline() == "b''\n"


def test_a_socket_out_of_reach_leaves_grpc(gateway, client, monkeypatch):
    elsewhere = LocalSocket(id=secrets.token_hex(16))
    monkeypatch.setattr(
        channels, "LocalConnection", lambda _, *more: LocalConnection(elsewhere, *more)
    )
    with tw.connect(gateway.address) as session:
        np.testing.assert_array_equal(session.upload(A).numpy(), A)


def test_a_killed_client_leaves_no_memory(gateway, client):
    program = f"""
import os, sys, numpy as np, tilewise as tw
session = tw.connect("{gateway.address}", lease=1)
session.upload(np.ones((1024, 1024)))
if os.fork() == 0:  # It outlives its parent, but must not keep the connections open.
    sys.stdin.read()
    os._exit(0)
print(flush=True)
while True:
    session.upload(np.ones((1024, 1024))).numpy()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as user:
        user.stdout.readline()
        assert all(mappings(rank) for rank in gateway.ranks())
        user.kill()
        eventually(lambda: not mappings(*gateway.processes()))
    eventually(client.is_empty)


def test_idle_channels_are_freed(gateway, client, monkeypatch):
    with tw.connect(gateway.address) as session:
        a = session.upload(A)
        assert mappings(psutil.Process())
        monkeypatch.setattr(channels, "IDLE_SECONDS", 0)
        eventually(lambda: not mappings(psutil.Process(), *gateway.processes()))
        np.testing.assert_array_equal(a.numpy(), A)


@pytest.mark.usefixtures("only_shared_memory")
def test_the_gateway_relays_for_a_rank_that_cannot_map_the_memory():
    with Gateway("--ranks=2", "--threads=1") as gateway, tw.connect(gateway.address) as session:
        rank = gateway.ranks()[1]
        _, most = rank.rlimit(resource.RLIMIT_NOFILE)
        rank.rlimit(resource.RLIMIT_NOFILE, (rank.num_fds() // 2, most))
        np.testing.assert_array_equal(session.upload(A).numpy(), A)
        assert not mappings(rank)


def test_an_answered_tile_survives_and_a_killed_service_leaves_no_memory(service, monkeypatch):
    client = service.start()
    matrix_id = client.create(A[:256])
    with Local(client) as local:
        assert local.start(upload={"matrix_id": matrix_id}) == OK
        with mmap.mmap(local.descriptors[0], 0) as memory:
            memory.write(A[:256].tobytes())
        assert local.send(LocalTile(rect=rect(0, 0, 256, 768))) == OK
        monkeypatch.setattr(channels, "IDLE_SECONDS", np.inf)
        session = tw.connect(service.address)
        a = session.upload(A)
        service.kill()
    eventually(lambda: not mappings(psutil.Process()))
    client = service.start()
    client.CommitMatrix(matrix_id=matrix_id)
    np.testing.assert_array_equal(client.download(matrix_id), A[:256])
    with session:
        np.testing.assert_array_equal(a.numpy(), A)


def test_transfers_go_on_after_the_loss_of_the_pool_or_the_gateway(service, monkeypatch):
    service.start()
    big, slot, faults = integers(2048, 1024), Channel._slot, []

    def slot_after_a_fault(channel, number, *more):
        if number == 1 and faults:
            with contextlib.suppress(IndexError):
                faults.pop()()
        return slot(channel, number, *more)

    monkeypatch.setattr(Channel, "_slot", slot_after_a_fault)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    with tw.connect(service.address) as session:
        for fault in service.lose_pool, service.start:
            faults.append(fault)
            a = session.upload(big)
            assert not faults
            faults.append(fault)
            np.testing.assert_array_equal(a.numpy(), big)
            assert not faults


@pytest.mark.parametrize("restarted", [False, True])
def test_only_a_service_that_still_runs_can_refuse_a_channel(monkeypatch, restarted):
    tried = []

    def fail(address, *_):
        tried.append(address)
        raise ConnectionResetError

    monkeypatch.setattr(channels, "LocalConnection", fail)
    local = channels.Channels(lambda: len(tried) if restarted else 0, "")
    assert [local.take(), local.take()] == [None, None]
    assert tried == ([0, 1] if restarted else [0])


def test_bools_and_whole_numbers_travel_and_outlast_a_restart(service):
    service.start()
    with tw.connect(service.address) as session:
        positive = session.upload(A) > 0
        counts = positive * (2**60 + 1)
        named = [positive.persist("positive"), counts.persist("counts")]
        unnamed = [(named[1] - 1).wait(), (named[0] == 0).wait()]
        expected = [A > 0, (A > 0) * (2**60 + 1), (A > 0) * (2**60 + 1) - 1, A <= 0]
        for fault in service.lose_pool, service.start:
            fault()
            for matrix, values in zip([*named, *unnamed], expected, strict=True):
                np.testing.assert_array_equal(matrix.numpy(), values, strict=True)
                np.testing.assert_array_equal(matrix.T[1:].numpy(), values.T[1:], strict=True)


def test_batches_pass_by_grpc_and_go_on_after_a_restart(service, monkeypatch):
    service.start()
    with tw.connect(service.address) as session:
        with monkeypatch.context() as patch:
            patch.delattr(batches, "BatchStream")
            x = session.upload(A[:4]) + 1
            assert float(x.sum()) == (A[:4] + 1).sum()
        service.start()
        assert float((2 * x).sum()) == 2 * (A[:4] + 1).sum()


def test_an_overlong_batch_is_refused(client):
    with Local(client) as local:
        assert local.call(run_batches=True) == OK
        local.socket.sendall(struct.pack("<I", 2**32 - 1))
        assert local.answer() == RESOURCE_EXHAUSTED
