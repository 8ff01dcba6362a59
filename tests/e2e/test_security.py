"""Tokens, namespaces, quotas and TLS."""

import json
import os
import signal
import ssl
import subprocess

import grpc
import numpy as np
import pytest
from credentials import TLS, TOKENS, write_tokens
from google.protobuf import descriptor

import tilewise as tw
from service import (
    METHODS,
    TIMEOUT,
    Client,
    Gateway,
    copy,
    eventually,
    failure,
    health,
    integers,
    multiply,
    output_of,
    refused,
    tile,
)
from tilewise._transport import routes
from tilewise._transport.endpoint import Endpoint, Tls

A = integers(4, 4)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    (folder / "data").mkdir()
    text = "\ufeff# the team\r\n\r\nada\t{ada}  # no quota\r\n bob, {bob}\ncy {cy} 1 MiB"
    flags = [f"--token-file={write_tokens(folder, text.format(**TOKENS))}", "--log-format=json"]
    with Gateway("--ranks=2", "--threads=1", f"--data-root={folder}/data", *flags) as gateway:
        gateway.data = folder / "data"
        yield gateway
        for process in gateway.processes():
            assert "0123456789abcdef" not in " ".join(process.cmdline())
        assert "0123456789abcdef" not in gateway.log()


@pytest.fixture
def users(shared):
    clients = [Client(shared.address, token) for token in TOKENS.values()]
    yield clients
    for client in clients:
        for matrix in client.ListMatrices(include_unnamed=True).matrices:
            client.DeleteMatrix(matrix={"id": matrix.id})
        client.channel.close()


@pytest.mark.parametrize("method", METHODS)
def test_every_call_needs_a_known_token(shared, method):
    for token in (None, "wrong-0123456789abcdef", TOKENS["ada"][:-1], TOKENS["ada"] + "0"):
        client = Client(shared.address, token)
        with client.channel, refused("UNAUTHENTICATED", "token"):
            client.call(method)


def test_health_needs_no_token_but_reflection_does(shared):
    assert {health(shared.client, name) for name in ("", "liveness", "readiness")} == {"SERVING"}
    for version in ("v1", "v1alpha"):
        path = f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"
        reflect, list_services = shared.client.channel.stream_stream(path), b"\x3a\x00"
        with refused("CANCELLED"):
            list(reflect(iter([list_services]), TIMEOUT))
        metadata = [("authorization", f"bearer {TOKENS['ada']}")]
        assert b"TilewiseService" in next(reflect(iter([list_services]), TIMEOUT, metadata))


def id_fields(message, path=()):
    """The paths to a request's 64-bit ids. Operands are resolved in one place, so one stands in."""
    for field in message.fields:
        if message.name == "Step" and field.name != "copy":
            continue
        if field.name == "process":  # its numbers are the kernel's
            continue
        if field.message_type:
            yield from id_fields(field.message_type, (*path, field.name))
        elif field.type == descriptor.FieldDescriptor.TYPE_UINT64 and field.name != "generation":
            yield (*path, field.name)


def set_field(message, path, value):
    field = getattr(message, path[0])
    if len(path) > 1:
        set_field(field[0] if hasattr(field, "add") else field, path[1:], value)
    elif hasattr(field, "append"):
        field.append(value)
    else:
        setattr(message, path[0], value)


def valid_request(method, session, matrix):
    """What a request needs so that its ids are looked at."""
    job = {"steps": [copy(A)]}
    return {
        "RenewSession": {"session_id": session},
        "CloseSession": {"session_id": session},
        "CreateMatrix": {"spec": {"type": "ELEMENT_TYPE_FLOAT64", "rows": 1, "cols": 1}},
        "PersistMatrix": {"name": "mine", "matrix": {"id": matrix}},
        "Plan": job,
        "Submit": job,
        "Run": {"job": job},
    }.get(method, {})


@pytest.mark.parametrize(
    ("method", "path"),
    [(name, path) for name, method in METHODS.items() for path in id_fields(method.input_type)],
    ids=lambda value: value if isinstance(value, str) else ".".join(value),
)
def test_anothers_ids_are_as_unknown_ones(users, method, path):
    ada, bob, _ = users
    session, bobs_matrix = ada.OpenSession().id, bob.upload(A, name="first")
    job = ada.wait(ada.submit(copy(A)))
    ready, loose, uploading = ada.upload(A, session_id=session), output_of(job), ada.create(A)

    def outcome(number):
        request = bob.request(method, **valid_request(method, bob.OpenSession().id, bobs_matrix))
        set_field(request, path, number)
        try:
            bob.call(method, request)
        except grpc.RpcError as error:
            return error.code().name, error.details().replace(str(number), "ID")
        return "OK", ""

    unknown = outcome(12345)
    assert unknown[0] == ("OK" if path[-1] in ("release", "settled_jobs") else "NOT_FOUND"), unknown
    adas = {"session_id": [session], "job_id": [job.id], "settled_jobs": [job.id]}
    for number in adas.get(path[-1], [ready, loose, uploading]):
        assert outcome(number) == unknown
    ada.RenewSession(session_id=session)
    ada.send(uploading, [tile(A, 0, 0, 4, 4)])
    for matrix in (ready, loose, ada.CommitMatrix(matrix_id=uploading).id):
        np.testing.assert_array_equal(ada.download(matrix), A)


def test_a_release_in_anothers_session_frees_nothing(users):
    ada, bob, _ = users
    session = ada.OpenSession().id
    matrix = ada.upload(A, session_id=session)
    with refused("NOT_FOUND", "session"):
        bob.submit(copy(A), session_id=session, release=[matrix])
    assert ada.state(matrix) == "READY"


def test_names_request_ids_lists_and_counters_are_per_user(users):
    ada, bob, cy = users
    before = cy.GetPool()
    ada.upload(A, name="x")
    bob.upload(2 * A, name="x")
    jobs = [user.wait(user.submit(multiply("x", "x"), request_id="r")) for user in (ada, bob)]
    for user, job, scale in zip((ada, bob), jobs, (1, 4), strict=True):
        np.testing.assert_array_equal(user.download(output_of(job)), scale * A @ A)
        assert len(user.ListMatrices(include_unnamed=True).matrices) == user.GetPool().matrices == 2
        assert [j.id for j in user.ListJobs().jobs if j.request_id == "r"] == [job.id]
    with refused("NOT_FOUND"):
        cy.submit(copy("x"))
    assert not cy.ListMatrices(include_unnamed=True).matrices
    after = cy.GetPool()
    assert (after.matrices, after.reserved_bytes_per_rank) == (0, 0)
    assert after.bytes_uploaded == before.bytes_uploaded
    assert after.bytes_downloaded == before.bytes_downloaded


def test_a_quota_binds_only_its_user(users):
    ada, _, cy = users
    big = np.ones((256, 256))  # replicated: half the quota on each rank
    first, _ = cy.upload(big), cy.upload(big)
    with refused("RESOURCE_EXHAUSTED", "cy holds 1048576 of a quota of 1048576"):
        cy.create(A)
    with refused("RESOURCE_EXHAUSTED", "the job needs", "quota"):
        cy.submit(copy(first))
    for _ in range(3):
        ada.upload(big)
    cy.DeleteMatrix(matrix={"id": first})
    cy.upload(A)


def test_each_user_has_a_folder_of_the_data_root(shared, users):
    ada, bob, _ = users
    assert ada.GetPool().data_root == str(shared.data / "ada")
    save = {"save_npy": {"a": {"id": ada.upload(A)}, "path": "a.npy"}}
    assert not ada.wait(ada.submit(save)).error.message
    np.testing.assert_array_equal(np.load(shared.data / "ada/a.npy"), A)
    (shared.data / "bob/link").symlink_to("../ada")
    load, bobs = ada.InspectFiles(pattern="a.npy"), bob.upload(2 * A)
    with refused("NOT_FOUND"):
        bob.InspectFiles(pattern="a.npy")
    for path in ("../ada/a.npy", "link/a.npy"):
        with refused("PERMISSION_DENIED"):
            bob.InspectFiles(pattern=path)
        load.shards[0].path = path
        for step in ({"load_npy": load}, {"save_npy": {"a": {"id": bobs}, "path": path}}):
            with refused("PERMISSION_DENIED"):
                bob.run(step)
    np.testing.assert_array_equal(np.load(shared.data / "ada/a.npy"), A)


def test_sighup_replaces_the_tokens_but_not_with_a_bad_file(tmp_path):
    new = "new-0123456789abcdef"
    with Gateway(f"--token-file={write_tokens(tmp_path)}") as gateway:
        old, renewed = Client(gateway.address, TOKENS["ada"]), Client(gateway.address, new)
        old.upload(A, name="x")
        for text, logged in [("# nobody", "stay as they were"), (f"ada {new}", "of 1 users")]:
            old.GetPool()
            with refused("UNAUTHENTICATED"):
                gateway.client.GetPool()
            write_tokens(tmp_path, text)
            gateway.process.send_signal(signal.SIGHUP)
            eventually(lambda logged=logged: logged in gateway.log())
        with refused("UNAUTHENTICATED"):
            old.GetPool()
        np.testing.assert_array_equal(renewed.download("x"), A)


@pytest.mark.parametrize(
    ("text", "fragment"),
    [
        ("# nobody", "holds no line"),
        ("SECRET-0123456789ab", "tokens:1: write USER TOKEN"),
        ("\nada SECRET", "tokens:2: a token has 16 to"),
        ("../ada SECRET-0123456789ab", "a user's name"),
        ("ada SECRET-0123456789ab SECRET", "the quota is not a size"),
        ("ada SECRET-0123456789ab\nbob SECRET-0123456789ab", "the same token"),
        ("ada SECRET-0123456789ab 1GB\nada SECRET-0123456789cd 2GB", "another quota"),
    ],
)
def test_a_bad_token_file_is_explained_without_its_secrets(tmp_path, text, fragment):
    message = failure(f"--token-file={write_tokens(tmp_path, text)}")
    assert fragment in message
    assert "SECRET" not in message


@pytest.mark.parametrize(
    ("flags", "fragment"),
    [
        (["--listen=0.0.0.0:0", *TLS], "--insecure"),
        (["--listen=0.0.0.0:0", "--token-file=tokens"], "--insecure"),
        # With both, the address is allowed, and the next check is reached before it is bound.
        (["--listen=0.0.0.0:0", *TLS, "--token-file=tokens", "--state-dir=tokens/x"], "tokens/x"),
        (["--token-file", ""], "--token-file"),
        (["--tls-cert=server.crt"], "--tls-key"),
        (["--tls-client-ca=ca.crt"], "--tls-cert"),
        (["--tls-cert=tokens", "--tls-key=server.key"], "tokens holds no PEM certificate"),
        (["--tls-cert=server.crt", "--tls-key=client.key"], "client.key is not the key"),
        ([*TLS, "--tls-client-ca=ca.key"], "ca.key holds no PEM certificate"),
    ],
)
def test_bad_security_flags(pem, flags, fragment):
    assert fragment in failure(*flags, cwd=pem)


def cli(*arguments, **variables):
    environment = os.environ | {f"TILEWISE_{k.upper()}": str(v) for k, v in variables.items()}
    return subprocess.run(
        ["tilewise", *arguments], env=environment, capture_output=True, text=True, timeout=TIMEOUT
    )


def test_tls_with_tokens(pem, monkeypatch):
    monkeypatch.chdir(pem)
    big = integers(1200, 1200)
    with Gateway(*TLS, "--token-file=tokens") as gateway:
        address = gateway.address
        with tw.connect(address, tls_ca="ca.crt", token_file="token") as session:
            np.testing.assert_array_equal(session.upload(big, "big").numpy(), big)
        listed = cli("ls", "--json", server=address, tls_ca="ca.crt", token=TOKENS["ada"])
        assert [matrix["name"] for matrix in json.loads(listed.stdout)["matrices"]] == ["big"]
        flags = [f"--server=tls://{address}", "--tls-ca=ca.crt"]
        assert cli("get", "big", "-o", "big.npy", *flags, "--token-file=token").returncode == 0
        np.testing.assert_array_equal(np.load("big.npy"), big)
        assert "needs a token" in cli("ls", *flags).stderr
        with pytest.raises(tw.PermissionDeniedError):
            tw.connect(address, tls_ca="ca.crt")
        for target, trust in [
            (address, {}),
            (f"tls://{address}", {}),
            (address, {"tls_ca": "stranger.crt"}),
        ]:
            with pytest.raises(tw.UnavailableError):
                tw.connect(target, TOKENS["ada"], **trust)
            assert cli("ls", server=target, token=TOKENS["ada"], **trust).returncode == 75

        monkeypatch.setenv("TILEWISE_TLS_CA", "ca.crt")
        monkeypatch.setenv("TILEWISE_TOKEN", TOKENS["bob"])
        with tw.connect(address) as session, tw.local() as private:
            assert session.matrices() == private.matrices() == {}


def test_pythons_own_sockets_keep_to_tls_and_tokens(pem, monkeypatch):
    monkeypatch.chdir(pem)
    monkeypatch.setenv("TILEWISE_SHARED_MEMORY", "0")
    monkeypatch.delattr(routes._GrpcioRoute, "upload")
    big, token = integers(1500, 1500), "x" * 4096
    (pem / "long-tokens").write_text(f"ada {token}\n")
    identity = {"tls_cert": "client.crt", "tls_key": "client.key"}
    with Gateway(*TLS, "--token-file=long-tokens", "--tls-client-ca=ca.crt") as gateway:
        with tw.connect(gateway.address, token, tls_ca="ca.crt", **identity) as session:
            np.testing.assert_array_equal(session.upload(big).numpy(), big)
        by_name = gateway.address.replace("127.0.0.1", "localhost")
        for address, trusted in (gateway.address, "stranger.crt"), (by_name, "ca.crt"):
            with pytest.raises(ssl.SSLCertVerificationError):
                Endpoint(address, token, Tls(trusted, *identity.values())).open_socket(TIMEOUT)


def test_tls_alone_serves_the_account_that_started_it(pem):
    with Gateway(*TLS, cwd=pem) as gateway:
        assert cli("ls", server=gateway.address, tls_ca=pem / "ca.crt").returncode == 0


def test_client_certificates(pem, monkeypatch):
    monkeypatch.chdir(pem)
    with Gateway(*TLS, "--tls-client-ca=ca.crt") as gateway:
        for name in ("client", "stranger", None):
            files = {"tls_ca": "ca.crt"}
            if name:
                files |= {"tls_cert": f"{name}.crt", "tls_key": f"{name}.key"}
            code = cli("ls", server=gateway.address, **files).returncode
            assert code == (0 if name == "client" else 75)
            if name == "client":
                tw.connect(gateway.address, **files).close()
            else:
                with pytest.raises(tw.UnavailableError):
                    tw.connect(gateway.address, **files)


def test_a_token_goes_in_clear_only_to_loopback_unless_asked(shared):
    # The test's own gateway, by a spelling that the clients do not know for loopback.
    address, token = f"ipv4:{shared.address}", TOKENS["ada"]
    with pytest.raises(tw.InvalidArgumentError, match="in clear"):
        tw.connect(address, token)
    assert "in clear" in cli("ls", server=address, token=token).stderr
    tw.connect(address, token, insecure=True).close()
    assert cli("ls", "--insecure", server=address, token=token).returncode == 0
