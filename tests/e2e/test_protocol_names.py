"""Only a rename removes a name, and a reader keeps the version that it found."""

import numpy as np
from state_dir import recover

from service import copy, endless_steps, eventually, integers, output_of, ref, refused

A = integers(40, 50)
equal = np.testing.assert_array_equal


def test_a_second_name_goes_to_a_copy(client):
    best = client.upload(A, "LAYOUT_WIDE", name="best")
    latest = client.PersistMatrix(matrix=ref(best), name="latest")
    assert latest.id != best
    assert (latest.name, latest.spec) == ("latest", client.GetMatrix(matrix=ref(best)).spec)
    equal(client.download("latest"), A)
    client.upload(A + 1, name="latest")
    client.PersistMatrix(matrix=ref("best"), name="brief", ttl={"nanos": 1000})
    eventually(lambda: [m.name for m in client.ListMatrices().matrices] == ["best", "latest"])
    assert client.PersistMatrix(matrix=ref("best"), name="best").id == best
    equal(client.download("best"), A)


def test_a_pending_name_stays_too(client):
    blocker = client.submit(*endless_steps(client.upload(np.eye(600))))
    pending = output_of(client.submit(copy(A, name="first")))
    second = client.PersistMatrix(matrix=ref(pending), name="second")
    client.CancelJob(job_id=blocker.id)
    equal(client.download(second.id), A)
    assert [m.name for m in client.ListMatrices().matrices] == ["first", "second"]


def test_a_copys_session_keeps_it(client):
    session = client.OpenSession().id
    client.upload(A, name="a")
    copied = client.PersistMatrix(matrix=ref("a"), name="b", session_id=session).id
    client.upload(-A, name="b")
    equal(client.download(copied), A)
    client.CloseSession(session_id=session)
    with refused("NOT_FOUND"):
        client.download(copied)


def test_a_hold_keeps_a_replaced_version_through_a_restart(service):
    client = service.start(ranks=1)
    one, other = (client.OpenSession().id for _ in range(2))
    old = client.upload(A, name="a")
    first = client.GetMatrix(matrix=ref("a"), session_id=one).hold_id
    (second,) = (m.hold_id for m in client.ListMatrices(session_id=one).matrices)
    client.GetMatrix(matrix=ref("a"), session_id=other)
    assert client.GetMatrix(matrix=ref("a")).hold_id == 0
    new = client.upload(-A, name="a")

    client = service.start(ranks=1)
    assert not client.GetMatrix(matrix=ref(old)).HasField("expire_time")
    client.RenewSession(session_id=other, release=[second, old])  # neither is its own
    client.CloseSession(session_id=other)
    client.RenewSession(session_id=one, release=[first, first])
    equal(client.download(old), A)
    client.RenewSession(session_id=one, release=[second])
    with refused("NOT_FOUND"):
        client.download(old)
    eventually(lambda: service.files() == {new})


def test_ending_a_hold_leaves_a_named_matrix(client):
    session = client.OpenSession().id
    client.upload(A, name="a")
    client.GetMatrix(matrix=ref("a"), session_id=session)
    client.CloseSession(session_id=session)
    equal(client.download("a"), A)
    with refused("NOT_FOUND", "no session"):
        client.GetMatrix(matrix=ref("a"), session_id=session)


def test_a_rename_keeps_the_matrix_and_its_expiry_through_a_kill_and_a_recovery(service):
    def named():
        return {m.name: (m.id, m.expire_time) for m in client.ListMatrices().matrices}

    client = service.start(ranks=1)
    moved = client.upload(A, name="draft", ttl={"seconds": 3600})
    replaced = client.upload(-A, name="final")
    client.GetMatrix(matrix=ref("final"), session_id=client.OpenSession().id)
    expected = {"final": named()["draft"]}
    client.PersistMatrix(matrix=ref("draft"), name="final", rename=True)
    assert named() == expected
    assert service.files() == {moved, replaced}
    client = service.start(ranks=1)
    assert named() == expected
    equal(client.download(replaced), -A)  # Its reader still holds it.
    with refused("NOT_FOUND", "draft"):
        client.PersistMatrix(matrix=ref("draft"), name="final", rename=True)
    service.kill()
    (service.state / "catalogue.db").unlink()
    recover(service.state)
    client = service.start(ranks=1)
    assert named()["final"] == expected["final"]
    equal(client.download("final"), A)


def test_a_renamed_matrix_expires_when_it_would_have(client):
    client.upload(A, name="brief", ttl={"nanos": 500_000_000})
    client.PersistMatrix(matrix=ref("brief"), name="moved", rename=True)
    eventually(lambda: not client.ListMatrices().matrices)
