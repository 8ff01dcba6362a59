"""The link to the ranks, and ranks that something else starts."""

import contextlib
import hashlib
import hmac
import os
import queue
import socket
import ssl
import subprocess
import threading
from concurrent import futures

import grpc
import numpy as np
import pytest

from service import (
    LINK_SECRET,
    TIMEOUT,
    Gateway,
    eventually,
    failure,
    integers,
    multiply,
    refused,
)

A = integers(300, 300)
LINK = "/tilewise.internal.LinkService/"


def field(number, data):
    """A short string or message, as protobuf writes it."""
    return bytes([number << 3 | 2, len(data)]) + data


def sign(secret, text):
    return hmac.new(secret.encode(), text.encode(), "sha256").hexdigest()


def link_key(secret):
    """The Ed25519 key of a TCP link, as PEM."""
    seed = hashlib.sha256(sign(secret, "tls tilewise-link").encode()).digest()
    der = bytes.fromhex("302e020100300506032b657004220420") + seed
    return ssl.DER_cert_to_PEM_cert(der).replace("CERTIFICATE", "PRIVATE KEY").encode()


def self_signed(key):
    command = ["openssl", "req", "-x509", "-key", "/dev/stdin", "-subj", "/CN=tilewise-link"]
    return subprocess.check_output(command, input=key)


def certificate_at(address):
    return ssl.get_server_certificate(tuple(address.split(":"))).encode()


def tls_channel(address, key=None, certificate=None):
    credentials = grpc.ssl_channel_credentials(certificate_at(address), key, certificate)
    name = [("grpc.ssl_target_name_override", "tilewise-link")]
    return grpc.secure_channel(address, credentials, name)


@contextlib.contextmanager
def relay(target):
    """Yields an address that leads to `target`, and the bytes that each end sends."""
    records = []

    def carry(source, sink):
        records.append(record := bytearray())
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                record += data
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                near = sockets.enter_context(server.accept()[0])
                far = sockets.enter_context(socket.create_connection(tuple(target.split(":"))))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=carry, args=ends, daemon=True).start()

    with contextlib.ExitStack() as sockets:
        server = sockets.enter_context(socket.create_server(("127.0.0.1", 0)))
        sockets.callback(server.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=accept, daemon=True).start()
        yield f"127.0.0.1:{server.getsockname()[1]}", records


class FakeRank:
    def __init__(self, address):
        self.channel = (
            grpc.insecure_channel(address)
            if address.startswith("unix")
            else tls_channel(address, link_key(LINK_SECRET), certificate_at(address))
        )
        answer = eventually(self.greet)
        self.challenge, self.gateway_proof = answer[2:66].decode(), answer[68:].decode()

    def greet(self):
        with contextlib.suppress(grpc.RpcError):  # The gateway may be between pools.
            return self.channel.unary_unary(LINK + "Greet")(field(1, b"n"), TIMEOUT)

    def proof(self, nonce, rank=0, secret=LINK_SECRET):
        return sign(secret, f"rank {rank} {self.challenge} {nonce}")

    def open(self, method, nonce, proof, *messages, rank=0):
        """The stream stays open until the gateway ends it."""
        outgoing = queue.SimpleQueue()
        for message in messages:
            outgoing.put(message)
        keys = ["tilewise-rank", "tilewise-nonce", "tilewise-proof"]
        metadata = tuple(zip(keys, [str(rank), nonce, proof], strict=True))
        stub = self.channel.stream_stream(LINK + method)
        call = stub(iter(outgoing.get, None), TIMEOUT, metadata)
        call.add_done_callback(lambda _: outgoing.put(None))
        return call


def check_product(client):
    matrix = client.upload(A)
    np.testing.assert_array_equal(client.run(multiply(matrix, matrix))[0][0, 0], A @ A)


def test_ranks_join_and_rejoin_with_the_same_command(external):
    gateway, start_ranks = external()
    ranks = start_ranks()
    check_product(gateway.client)
    assert start_ranks().wait(TIMEOUT) != 0  # one job too many, which harms nothing
    assert gateway.client.GetPool().epoch == 1
    gateway.ranks()[1].kill()
    assert ranks.wait(TIMEOUT) != 0
    ranks = start_ranks()
    eventually(lambda: (pool := gateway.client.GetPool()).epoch > 1 and pool.ranks)
    check_product(gateway.client)
    gateway.process.terminate()
    assert ranks.wait(TIMEOUT) == 0
    assert LINK_SECRET not in gateway.log()


def test_the_gateway_takes_only_fresh_proofs_for_this_pool(external):
    gateway, _ = external()
    rank = FakeRank(gateway.link)
    assert rank.gateway_proof == sign(LINK_SECRET, f"gateway {rank.challenge} n")
    wrong = ["", rank.gateway_proof, rank.proof("m"), rank.proof("n", 1), rank.proof("n", 0, "x")]
    for method in ("Control", "Data"):
        for proof in wrong:
            with refused("UNAUTHENTICATED"):
                list(rank.open(method, "n", proof))
    with refused("INVALID_ARGUMENT", "no rank 7"):
        list(rank.open("Control", "n", rank.proof("n", 7), rank=7))
    with refused("UNAUTHENTICATED"):
        list(rank.open("Control", "n", rank.proof("n", 7), rank=7))


def test_a_relay_sees_nothing_of_a_matrix(external):
    gateway, start_ranks = external()
    marked = np.frombuffer(b"a secret" * 400, float).reshape(20, 20)  # too small for shared memory
    with relay(gateway.link) as (gateway.link, records):
        start_ranks()
        matrix = gateway.client.upload(marked)
        before = sum(map(len, records))
        np.testing.assert_array_equal(gateway.client.download(matrix), marked)
        assert sum(map(len, records)) - before >= marked.nbytes
        assert not any(b"a secret" in record for record in records)


def test_a_tcp_link_answers_only_those_who_have_its_key(external):
    gateway, _ = external()
    other = link_key("another secret")
    for channel in (
        grpc.insecure_channel(gateway.link),
        tls_channel(gateway.link),
        tls_channel(gateway.link, other, self_signed(other)),
    ):
        with channel, pytest.raises(grpc.RpcError) as caught:
            channel.unary_unary(LINK + "Greet")(field(1, b"n"), TIMEOUT)
        assert caught.value.code() == grpc.StatusCode.UNAVAILABLE
        assert "between pools" not in caught.value.details()


def test_a_launched_pool_has_a_secret_too_and_forgets_old_proofs():
    with Gateway() as gateway:
        process = gateway.ranks()[0]
        secret = process.environ()["TILEWISE_LINK_SECRET"]
        assert not any(secret in " ".join(each.cmdline()) for each in gateway.processes())
        rank = FakeRank(process.cmdline()[-1].removeprefix("--gateway="))
        with refused("ALREADY_EXISTS"):
            list(rank.open("Control", "m", rank.proof("m", secret=secret)))
        process.kill()
        eventually(lambda: (pool := gateway.client.GetPool()).epoch == 2 and pool.ranks)
        with refused("UNAUTHENTICATED"):
            list(rank.open("Control", "n", rank.proof("n", secret=secret)))


@pytest.mark.parametrize("over_tcp", [True, False])
def test_a_rank_shows_nothing_to_a_gateway_without_the_secret(tmp_path, over_tcp):
    (tmp_path / "secret").write_text(LINK_SECRET)
    seen = []

    class Impostor(grpc.GenericRpcHandler):
        def service(self, call):
            seen.append(call.method)
            return grpc.unary_unary_rpc_method_handler(lambda *_: field(1, b"c") + field(2, b"p"))

    server = grpc.server(futures.ThreadPoolExecutor(1), [Impostor()])
    if over_tcp:
        key = link_key("another secret")
        credentials = grpc.ssl_server_credentials([(key, self_signed(key))])
        address = f"127.0.0.1:{server.add_secure_port('127.0.0.1:0', credentials)}"
    else:
        address = f"unix-abstract:tilewise-test.{os.getpid()}"
        server.add_insecure_port(address)
    server.start()
    command = ["tilewise", "rank", f"--gateway={address}", "--link-secret-file=secret"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=TIMEOUT)
    server.stop(0)
    assert (done.returncode, seen) == (1, [] if over_tcp else [LINK + "Greet"])
    assert "does not have this rank's link secret" in done.stderr


@pytest.mark.parametrize(
    ("version", "fragment"),
    [(None, "rank 1 of 2 did not arrive within 5 s"), ("0.0.9", "rank 0 on h has version 0.0.9")],
)
def test_a_missing_rank_or_another_version_is_named(external, version, fragment):
    version = version or subprocess.check_output(["tilewise", "--version"], text=True).strip()
    gateway, _ = external("--start-timeout=5")
    rank = FakeRank(gateway.link)
    hello = field(1, field(1, field(3, b"h")) + b"\x10\x02" + field(3, version.encode()))
    with refused("ABORTED", fragment):
        list(rank.open("Control", "n", rank.proof("n"), hello))
    assert gateway.process.wait(TIMEOUT) == 1
    assert fragment in gateway.log()


def test_a_job_of_the_wrong_size(external):
    gateway, start_ranks = external()
    assert start_ranks(1).wait(TIMEOUT) != 0
    assert gateway.process.wait(TIMEOUT) == 1
    assert "is one of 1 but --ranks is 2" in gateway.log()


def test_srun_gets_the_rank_count_and_no_secret(tmp_path):
    (tmp_path / "secret").write_text(LINK_SECRET)
    (tmp_path / "srun").write_text(
        '#!/bin/sh\necho "$@" >called; env >>called; shift 4\n'
        'exec mpirun -n 2 --allow-run-as-root --map-by :OVERSUBSCRIBE --mca btl self,sm "$@"\n'
    )
    (tmp_path / "srun").chmod(0o755)
    flags = ["--launcher=srun", "--launcher-arg=--gpus-per-task=1", "--ranks=2", "--threads=1"]
    flags += ["--link-listen=127.0.0.1:0", "--link-secret-file=secret"]
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    with Gateway(*flags, cwd=tmp_path, env=environment) as gateway:
        check_product(gateway.client)
    called = (tmp_path / "called").read_text()
    assert called.startswith("--ntasks=2 --mpi=pmix --kill-on-bad-exit=1 --gpus-per-task=1 /")
    assert LINK_SECRET not in called


@pytest.mark.parametrize(
    ("flags", "fragment"),
    [
        (["--launcher=none"], "--link-listen"),
        (["--launcher=local", "--launcher-arg=-v"], "takes neither"),
        (["--hostfile=short"], "--link-listen"),
        (["--link-listen=127.0.0.1:0"], "--link-secret-file"),
        (["--link-listen=127.0.0.1:0", "--link-secret-file=short"], "at least 16 bytes"),
        (
            [
                "--link-listen=127.0.0.1:0",
                "--link-secret-file=short",
                "--launcher=none",
                "--threads=1",
            ],
            "--threads belongs in the command that starts the ranks",
        ),
    ],
)
def test_bad_launch_flags(tmp_path, flags, fragment):
    (tmp_path / "short").write_text("short\n")
    assert fragment in failure(*flags, cwd=tmp_path)
