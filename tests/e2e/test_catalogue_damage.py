"""A catalogue that has lost anything is noticed, left alone, and recovered from the files."""

import contextlib
import shutil
import sqlite3
import stat

import numpy as np
import pytest
from fastcrc.crc32 import iscsi as crc32c
from state_dir import Durable, contents, flip_bit, recover, result

import tilewise as tw
from service import copy, eventually, integers, output_of, refused

VALUES = {f"m{i}": integers(20, 30, seed=i) for i in range(10)}
equal = np.testing.assert_array_equal


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    """The state directory of a killed gateway. The log alone has its later commits."""
    with contextlib.closing(Durable(tmp_path_factory.mktemp("k"))) as service:
        client = service.start(ranks=1)
        for name in ("m0", "deleted"):
            client.upload(-VALUES["m0"], name=name)
        result(client, copy(VALUES["m1"], name="m1"), request_id="early")
        service.close()
        shutil.copytree(service.state, service.folder / "backup")
        client = service.start(ranks=1)
        for name, values in VALUES.items():
            client.upload(values, name=name)
        client.upload(VALUES["m0"][:1], name="row", vector=True, ttl={"seconds": 9000})
        client.DeleteMatrix(matrix={"name": "deleted"})
        eventually(lambda: len(service.files()) == 11)
        service.kill()
        return service.state


def damage_row(state):
    """SQLite itself does not notice this."""
    with contextlib.closing(sqlite3.connect(state / "catalogue.db")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    flip_bit(path := state / "catalogue.db", path.read_bytes().index(b"\x12\x02m7") + 3)


def restore_old_catalogue(state, backup):
    (state / "catalogue.db-wal").unlink()
    for name in ("catalogue.db", "commit-mark"):
        shutil.copy(backup / name, state)


DAMAGE = {
    "log-bit": (lambda s, _: flip_bit(s / "catalogue.db-wal", 5000), "catalogue.db-wal"),
    "log-last-bit": (lambda s, _: flip_bit(s / "catalogue.db-wal", -1), "catalogue.db-wal"),
    "log-missing": (lambda s, _: (s / "catalogue.db-wal").unlink(), "catalogue.db-wal"),
    "catalogue-missing": (lambda s, _: (s / "catalogue.db").unlink(), "catalogue.db is missing"),
    "row": (lambda s, _: damage_row(s), "fails its checksum"),
    "mark-bit": (lambda s, _: flip_bit(s / "commit-mark", 9), "commit-mark is damaged"),
    "mark-missing": (lambda s, _: (s / "commit-mark").unlink(), "commit-mark is missing"),
    "old-copy": (restore_old_catalogue, "older copy"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_is_refused_and_then_recovered(service, killed, kind):
    shutil.copytree(killed, service.state)
    damage, cause = DAMAGE[kind]
    damage(service.state, killed.parent / "backup")
    before = contents(service.state)
    refusal = service.refusal()
    assert cause in refusal
    assert f"tilewise recover {service.state}" in refusal
    assert contents(service.state) == before

    assert "recovered 11 named matrices" in recover(service.state)
    assert set(before.values()) <= set(contents(service.state).values())
    client = service.start(ranks=2)
    listed = {matrix.name: matrix for matrix in client.ListMatrices().matrices}
    assert set(listed) == {*VALUES, "row"}
    for name, values in VALUES.items():
        equal(client.download(name), values)
    assert listed["row"].vector
    assert 8000 < listed["row"].expire_time.seconds - listed["row"].create_time.seconds <= 9001
    assert len(client.ListJobs(request_id_prefix="early").jobs) == (kind != "catalogue-missing")


def test_a_log_that_is_put_back_is_used(service, killed):
    shutil.copytree(killed, service.state)
    flip_bit(service.state / "catalogue.db-wal", 5000)
    service.refusal()
    flip_bit(service.state / "catalogue.db-wal", 5000)
    assert "nothing was changed" in recover(service.state)
    equal(service.start(ranks=1).download("m9"), VALUES["m9"])


def test_after_a_restart_of_the_host_only_synced_commits_must_be_there(service):
    client = service.start(ranks=1)
    client.upload(VALUES["m0"], name="m0")
    synced = (log := service.state / "catalogue.db-wal").read_bytes()
    client.OpenSession()
    service.kill()
    mark = (service.state / "commit-mark").read_bytes()[:24] + b"another boot".ljust(36)
    (service.state / "commit-mark").write_bytes(mark + crc32c(mark).to_bytes(4, "little"))
    log.write_bytes(synced[:-1])
    assert "catalogue.db-wal" in service.refusal()
    log.write_bytes(synced)
    equal(service.start(ranks=1).download("m0"), VALUES["m0"])


def test_recovery_runs_no_job_again_and_keeps_nameless_files(service):
    client = service.start(ranks=1)
    values = VALUES["m0"]
    nameless, lost_name = client.upload(values), client.upload(-values, name="a")
    with tw.connect(service.address) as session:
        history = session.lbfgs(5, name="h")
        history.push(np.ones(5), 2 * np.ones(5))
    torn = client.upload(values)
    (rank,) = service.gateway.ranks()
    rank.suspend()
    queued = client.submit(copy(values, name="b"))
    service.gateway.process.kill()
    rank.kill()
    service.kill()
    (service.state / "commit-mark").unlink()
    flip_bit(service.state / f"names/{lost_name}.name", 20)
    flip_bit(service.file(torn), 100)

    assert f"job {queued.id} may or may not have run" in recover(service.state)
    client = service.start(ranks=1)
    assert "may or may not" in client.wait(queued).error.message
    with refused("DATA_LOSS"):
        client.download(output_of(queued))
    equal(client.download(f"recovered/{nameless}"), values)
    equal(client.download("a"), -values)
    flip_bit(service.file(torn), 100)
    equal(client.download(torn), values)
    with tw.connect(service.address) as session:
        np.testing.assert_allclose(session.open_lbfgs("h").solve(np.ones(5)).numpy(), 0.5)


def test_what_cannot_be_recovered_is_refused(service, killed):
    assert "not a state directory" in recover(service.folder, status=1)
    shutil.copytree(killed, service.state)
    with contextlib.closing(sqlite3.connect(service.state / "catalogue.db")) as database:
        database.execute("PRAGMA user_version = 4")
    assert "has format 4" in service.refusal()
    assert "has format 4" in recover(service.state, status=1)


def test_everything_is_private(killed):
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (killed, *killed.rglob("*"))}
    assert modes == {0o600, 0o700}
