"""A quota counts all of a user's jobs and matrices together."""

import concurrent.futures

import numpy as np
import pytest

from service import Client, Gateway, endless_steps, eventually, multiply, output_of, refused

EYE = np.eye(600)


@pytest.fixture(params=["scratch", "durable"])
def ada(request, tmp_path):
    """Her quota holds five and a half matrices."""
    (tmp_path / "tokens").write_text(f"ada {'ada' * 8} {EYE.nbytes * 11 // 2}")
    state = [f"--state-dir={tmp_path}/state"] * (request.param == "durable")
    with Gateway(
        f"--token-file={tmp_path}/tokens", "--threads=1", "--device=cpu", *state
    ) as gateway:
        client = Client(gateway.address, "ada" * 8)
        yield client
        for job in client.ListJobs().jobs:
            client.CancelJob(job_id=job.id)


def test_other_sessions_jobs_and_deleted_operands_count(ada):
    eye = ada.upload(EYE)
    # It takes two matrices: its result, and the step before.
    endless = ada.submit(*endless_steps(eye), session_id=ada.OpenSession().id)
    ada.DeleteMatrix(matrix={"id": eye})
    assert ada.GetPool().reserved_bytes_per_rank == 3 * EYE.nbytes
    other, _ = ada.upload(EYE), ada.upload(EYE)
    session = ada.OpenSession().id
    with concurrent.futures.ThreadPoolExecutor() as pool:
        calls = [
            pool.submit(ada.create, EYE),
            pool.submit(ada.submit, multiply(other, other), session_id=session),
        ]
        for call in calls:
            with refused("RESOURCE_EXHAUSTED", f"{2 * EYE.nbytes} of them in unfinished jobs"):
                call.result()
    ada.CancelJob(job_id=endless.id)
    ada.upload(EYE)
    eventually(lambda: ada.GetPool().reserved_bytes_per_rank == 3 * EYE.nbytes)


def test_a_loop_that_runs_ahead_is_held_back(ada):
    session = ada.OpenSession().id
    eye, x, dropped = ada.upload(EYE), ada.upload(EYE, session_id=session), []
    for _ in range(20):
        job = ada.submit(multiply(eye, x), session_id=session, release=dropped)
        x, dropped = output_of(job), [x]
        assert ada.GetPool().reserved_bytes_per_rank <= 5.5 * EYE.nbytes
    np.testing.assert_array_equal(ada.download(x), EYE)
