"""The limits past which a result that is kept as a step is saved after all."""

import contextlib
import sqlite3
import time

import numpy as np
from fastcrc.crc32 import iscsi as crc32c
from state_dir import A, result

from service import copy, eventually, multiply

equal = np.testing.assert_array_equal


def saved_results(service):
    """The files, once every save that is queued has ended."""
    client = service.gateway.client
    last = result(client, copy(A[:1], name="last"))  # saves go in order
    return service.files() - {last}


def checksum(*columns):
    """Of a row of the catalogue, as docs/durability.md gives it."""

    def encode(value):
        return value.to_bytes(8, "little") if isinstance(value, int) else encode(len(value)) + value

    return crc32c(b"".join(map(encode, columns)))


def test_thirty_seconds_of_replay(service):
    client = service.start(ranks=1)
    jobs = [client.wait(client.submit(copy(A))) for _ in range(2)]
    service.kill()
    # The journal has each step's time, so the steps need not really take that long.
    with contextlib.closing(sqlite3.connect(service.state / "catalogue.db")) as database, database:
        for job, seconds in zip(jobs, (20, 30), strict=True):
            measured = int(job.steps[0].report.seconds * 1e6)
            change = "UPDATE steps SET microseconds = ? WHERE job = ? AND microseconds = ?"
            assert database.execute(change, (seconds * 10**6, job.id, measured)).rowcount == 1
        for *row, _ in database.execute("SELECT * FROM steps").fetchall():
            database.execute("UPDATE steps SET crc = ? WHERE id = ?", (checksum(*row), row[0]))
    client = service.start(ranks=1)
    _, past = (result(client, copy(job.steps[0].outputs[0].id)) for job in jobs)
    assert saved_results(service) == {past}


def test_64_mib_of_kept_steps(service):
    client = service.start(ranks=1)
    # Each carries A. A step counts from when it has ended.
    results = [result(client, copy(A)) for _ in range((64 << 20) // A.nbytes + 2)]
    assert saved_results(service) == {results[-1]}


def test_one_gib_of_deleted_files(service):
    client = service.start("--memory-limit=2GiB", ranks=1, block=1024)
    ones = np.ones((1 << 14, 1), np.float32)
    large, small = result(client, multiply(ones, ones.T, name="large")), client.upload(A)
    kept = [result(client, multiply(large, ones)), result(client, copy(small))]
    client.DeleteMatrix(matrix={"id": large})
    time.sleep(0.6)  # the gateway looks a few times a second
    assert service.files() == {large, small}
    client.DeleteMatrix(matrix={"id": small})
    eventually(lambda: service.files() == set(kept))
    service.lose_pool()
    equal(client.download(kept[0]), ones * len(ones))
    equal(client.download(kept[1]), A)
