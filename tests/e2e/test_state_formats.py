"""The state directories of every format open whole. make_state_format.py writes a new one."""

import contextlib
import shutil
import sqlite3
import stat
from pathlib import Path

import numpy as np
import pytest
from state_dir import recover

from service import TIMEOUT, copy, multiply, operand, output_of, refused
from tilewise.v1 import batch_pb2, job_pb2, matrix_pb2

FORMATS = sorted(Path(__file__).parent.glob("state_format_*"))
VALUES = np.arange(6.0).reshape(2, 3)
equal = np.testing.assert_array_equal


def job_of(client, request_id):
    (job,) = client.ListJobs(request_id_prefix=request_id).jobs
    return client.wait(job)


def result_of(client, request_id):
    return client.download(output_of(job_of(client, request_id)))


def run_batch(client, request_id, session=0, fetch=True):
    """One group of steps, with an intermediate, a kept output, a failure and a fetched output."""
    terms = [{"operand": 0}, {"integer": 2}, {"function": "add", "arguments": [0, 1]}]
    steps = [
        {"evaluate": {"operands": [operand("uploaded")], "terms": terms}},
        multiply((0, 0), 2 * np.eye(3), keep=True),
        {"cholesky": {"a": operand(-np.eye(2))}, "outputs": [{"keep": True}]},
        copy((0, 0)),
    ]
    request = batch_pb2.RunBatchesRequest(
        session_id=session,
        batch={"steps": steps, "request_id": request_id},
        fetch_output={"step": 3} if fetch else None,
    )
    call = client.channel.stream_stream("/tilewise.v1.BatchService/RunBatches")
    (answer,) = call(iter([request.SerializeToString()]), TIMEOUT)
    return batch_pb2.RunBatchesResponse.FromString(answer)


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


def test_format_3_keeps_batches_and_eigenvectors(service):
    shutil.copytree(FORMATS[2], service.state)
    client = service.start("--device=cpu")
    assert len(service.files()) == 2  # All but the named matrices must be computed again.
    for request_id in ("batch", "unfinished batch"):
        job = job_of(client, request_id)
        equal(client.download(output_of(job, 1)), 2 * (VALUES + 2))
        with refused("INVALID_ARGUMENT", "positive definite"):
            client.download(output_of(job, 2))
    retry = run_batch(client, "batch")
    assert (retry.job_id, retry.fetched) == (job_of(client, "batch").id, (VALUES + 2).tobytes())
    w, v = (client.download(output.id) for output in job_of(client, "eigh").steps[0].outputs)
    np.testing.assert_allclose(v * w.ravel() @ v.T, VALUES @ VALUES.T, rtol=1e-14)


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
