"""An eigenproblem as a job: its stages, its cancellation and its faults, on any device."""

import contextlib
import os

import numpy as np
import pytest
from state_dir import Durable

import tilewise as tw
from service import eventually, operand
from tilewise._transport import progress
from tilewise.v1 import job_pb2

DEVICE = os.environ.get("TILEWISE_TEST_DEVICE", "cpu")
# Its solution outlasts a heartbeat, which tells the stage.
LONG_ORDER = 12_000 if DEVICE == "cuda" else 3500
# Two eigenvalues, 150 times each, so rounding decides which vectors a pool finds.
Q = np.linalg.qr(np.random.default_rng(0).standard_normal((300, 300)))[0]
DEGENERATE = Q * np.repeat([-1.0, 2.0], 150) @ Q.T


@pytest.fixture(scope="module")
def durable(tmp_path_factory):
    with contextlib.closing(Durable(tmp_path_factory.mktemp("d"))) as service:
        start(service)
        yield service


def start(service):
    return service.start(f"--device={DEVICE}", block=64)


def test_a_job_shows_its_stage_and_can_be_cancelled_in_it(durable):
    client = durable.gateway.client
    epoch = client.GetPool().epoch
    with tw.connect(durable.address, scratch=True) as s:
        a = s.random((LONG_ORDER, LONG_ORDER), seed=1).persist("long")
        eigh = {"a": operand("long"), "triangle": "HERMITIAN_PART_LOWER"}
        step = job_pb2.Step(eigh=eigh | {"method": "EIGH_METHOD_TWO_STAGE"})
        job = client.submit(*[step] * 20, scratch=True)
        # A heartbeat can tell the first stage before any of it is done.
        eventually(lambda: client.GetJob(job_id=job.id).progress > 0)
        stage = eventually(lambda: client.GetJob(job_id=job.id).stage)
        client.CancelJob(job_id=job.id)
        ended = client.wait(job)
        assert (ended.state, ended.stage) == (job_pb2.JOB_STATE_CANCELLED, "")
        assert 0 < ended.progress < 1
        w, _ = s.eigh(a[:300, :300], triangle="lower", method="two-stage", verify=True)
        assert stage in [each.name for each in w.report.stages]
        s.delete("long")
    assert client.GetPool().epoch == epoch


def test_the_progress_bar_names_the_stage(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(progress, "_is_watched", lambda: True)
    with progress.Progress("job 1") as bar:
        bar.show(0.25, "dense to band")
    assert "dense to band" in capsys.readouterr().err


@pytest.mark.parametrize("method", [None, "two-stage"])
def test_the_vectors_are_the_same_after_a_rank_is_killed(durable, method):
    with tw.connect(durable.address) as s:
        w, v = s.eigh(DEGENERATE, method=method)
        left = v[:, :100].numpy()
        durable.lose_pool()
        vectors = np.hstack([left, v[:, 100:].numpy()])
        np.testing.assert_allclose(vectors * w.numpy() @ vectors.T, DEGENERATE, rtol=0, atol=1e-11)


def test_a_failure_keeps_its_cause_through_a_restart(durable):
    client = durable.gateway.client
    step = job_pb2.Step(eigh={"a": operand(np.full((3, 3), np.nan))}, outputs=[{"keep": True}])
    with tw.connect(durable.address) as s:
        failed = s.eigvalsh(np.full((3, 3), np.nan))
        job = client.wait(client.submit(step, request_id="failing"))
        with pytest.raises(np.linalg.LinAlgError):
            failed.wait()
        durable.close()
        client = start(durable)
        assert client.GetJob(job_id=job.id).error.cause == job_pb2.ERROR_CAUSE_LINEAR_ALGEBRA
        with pytest.raises(np.linalg.LinAlgError, match="NaN"):
            (failed + 1).numpy()
