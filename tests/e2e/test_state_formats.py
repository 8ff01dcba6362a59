"""The state directories of every release open whole."""

import contextlib
import shutil
import sqlite3
import stat
from pathlib import Path

import numpy as np
import pytest
from state_dir import recover

from service import operand, output_of
from tilewise.v1 import job_pb2, matrix_pb2

FORMATS = sorted(Path(__file__).parent.glob("state_format_*"))
VALUES = np.arange(6.0).reshape(2, 3)
equal = np.testing.assert_array_equal


def result_of(client, request_id):
    (job,) = client.ListJobs(request_id_prefix=request_id).jobs
    return client.download(output_of(client.wait(job)))


@contextlib.contextmanager
def first_format(service):
    """Copies the folder of format 1, and opens its catalogue for changes."""
    shutil.copytree(FORMATS[0], service.state)
    with contextlib.closing(sqlite3.connect(service.state / "catalogue.db")) as database, database:
        yield database


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_each_format_is_read(service, folder):
    shutil.copytree(folder, service.state)
    for _ in range(2):  # as it was stored, and as it was migrated
        client = service.start()
        equal(client.download("uploaded"), VALUES)
        equal(client.download("computed"), VALUES @ VALUES.T)
        equal(result_of(client, "replayed"), VALUES)
        equal(result_of(client, "queued"), VALUES)
    assert stat.S_IMODE((service.state / "catalogue.db").stat().st_mode) == 0o600
    service.kill()
    (service.state / "catalogue.db").unlink()
    assert "recovered 2 named matrices" in recover(service.state)
    equal(service.start().download("uploaded"), VALUES)


LOWER, SKEWED, B = np.array([[2.0, 0], [5, 4]]), np.array([[1.0, 9], [0, 4]]), operand(VALUES)
OLD_STEPS = {
    "upper-triangle": (
        {"triangular_solve": {"a": {"matrix": operand(LOWER)}, "b": B}},
        VALUES / [[2], [4]],
    ),
    "lower-triangle": (
        {"solve": {"a": operand(SKEWED), "b": B, "positive_definite": True}},
        VALUES / [[1], [4]],
    ),
    "beta-without-b": ({"combine": {"a": B, "beta": {"real": 2}}}, VALUES),
    "nearly-singular": (
        {"solve": {"a": operand(1 + np.diag([0, 2.0**-48])), "b": operand(np.ones((2, 3)))}},
        [[1, 1, 1], [0, 0, 0]],
    ),
    "c-without-beta": ({"multiply": {"a": operand(LOWER), "b": B, "c": B}}, LOWER @ VALUES),
}


@pytest.mark.parametrize("kind", OLD_STEPS)
def test_a_step_of_format_1_keeps_its_meaning(service, kind):
    step, expected = OLD_STEPS[kind]
    with first_format(service) as database:
        database.execute("UPDATE steps SET step = ?", [job_pb2.Step(**step).SerializeToString()])
    client = service.start(ranks=1)
    for request_id in ("replayed", "queued"):
        np.testing.assert_allclose(result_of(client, request_id), expected, atol=1e-14)


def test_a_file_that_format_1_gave_up_on_is_used_again(service):
    with first_format(service) as database:
        matrix, stored = database.execute("SELECT id, description FROM matrices").fetchone()
        description = matrix_pb2.Matrix.FromString(stored)
        description.state = matrix_pb2.MATRIX_STATE_FAILED
        database.execute(
            "UPDATE matrices SET description=?, saved=0, error_code=15, error=? WHERE id = ?",
            [description.SerializeToString(), b"the stored file of matrix %d is" % matrix, matrix],
        )
    equal(service.start(ranks=1).download("uploaded"), VALUES)


def test_format_1_without_its_log_removes_nothing(service):
    with first_format(service) as database:
        (first,) = database.execute("SELECT min(id) FROM matrices").fetchone()
        database.executescript(f"DELETE FROM matrices WHERE id > {first}; DELETE FROM steps")
    files = service.files()
    assert "catalogue.db-wal" in service.refusal()
    recover(service.state)
    client = service.start(ranks=1)
    equal(client.download("uploaded"), VALUES)
    equal(client.download(f"recovered/{max(files)}"), VALUES @ VALUES.T)
    assert service.files() == files
