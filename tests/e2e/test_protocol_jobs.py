"""Jobs, through the raw protocol."""

import grpc
import numpy as np
import pytest

from service import (
    Gateway,
    copy,
    endless_steps,
    eventually,
    integers,
    multiply,
    operand,
    output_of,
    ref,
    refused,
)
from tilewise.v1 import job_pb2, service_pb2

A, B = integers(70, 50, seed=1), integers(50, 90, seed=2)
SMALL = integers(8, 8)
# A step that is accepted, and fails on the ranks.
LOAD_ABSENT = {"load_npy": {"shards": [{"path": "absent.npy", "rows": 8}], "cols": 8, "type": 2}}


@pytest.fixture
def busy(client):
    """A session, and a job of its that runs until it is cancelled."""
    session = client.OpenSession().id
    job = client.submit(*endless_steps(client.upload(np.eye(600))), session_id=session)
    yield session, job
    client.CancelJob(job_id=job.id)


@pytest.mark.parametrize("order", "CF")
def test_run_with_inline_operands_keeps_nothing(client, order):
    results, job = client.run(multiply(A, B), order=order)
    np.testing.assert_array_equal(results[0, 0], A @ B)
    assert (job.state, job.progress, output_of(job)) == (job_pb2.JOB_STATE_SUCCEEDED, 1, 0)
    assert job.steps[0].report.operation == "multiply"
    assert job.steps[0].report.flops_per_second > 0
    assert client.is_empty()


@pytest.mark.parametrize("layout", ["LAYOUT_GRID", "LAYOUT_TALL", "LAYOUT_REPLICATED"])
def test_run_streams_marked_outputs_and_keeps_named_ones(client, layout):
    client.upload(A, layout, name="a")
    results, job = client.run(
        multiply("a", client.upload(B, layout), download=True, layout=layout),
        multiply((0, 0), B.T, name="c"),
        multiply((1, 0), np.zeros((50, 0)), download=True),
    )
    assert results.keys() == {(0, 0), (2, 0)}
    np.testing.assert_array_equal(results[0, 0], A @ B)
    assert results[2, 0].shape == (70, 0)
    np.testing.assert_array_equal(client.download("c"), A @ B @ B.T)
    assert [bool(output_of(job, step)) for step in range(3)] == [False, True, False]


def test_results_beyond_one_message(client):
    column = integers(250, 1)
    steps = [multiply(column, column.T * i, download=True) for i in range(12)]
    results, _ = client.run(*steps)
    for i in range(12):
        np.testing.assert_array_equal(results[i, 0], column @ column.T * i)


def test_plan_runs_nothing(client):
    plans = client.Plan(steps=[multiply(A, B), copy((0, 0))]).steps
    assert [(p.operation, p.outputs[0].cols) for p in plans] == [("multiply", 90), ("copy", 90)]
    assert client.is_empty()


@pytest.mark.parametrize(
    ("step", "code", "fragments"),
    [
        (multiply((0, 0), A), "INVALID_ARGUMENT", ["step 1 (multiply): ", "70×50"]),
        (
            {"vdot": {"a": operand(A), "b": operand(A.astype("float32"))}},
            "INVALID_ARGUMENT",
            ["float64", "float32"],
        ),
        (multiply(12, B), "NOT_FOUND", ["step 1 (multiply): ", "matrix 12"]),
        (copy("nope"), "NOT_FOUND", ["step 1 (copy): ", '"nope"']),
        (copy((1, 0)), "INVALID_ARGUMENT", ["not an earlier step"]),
        (copy((0, 1)), "INVALID_ARGUMENT", ["output 1 of step 0"]),
        (copy(A, name="\x1b"), "INVALID_ARGUMENT", ["control character"]),
        ({}, "INVALID_ARGUMENT", ["step 1 (empty): "]),
        (multiply(np.ones((2**40, 0)), np.ones((0, 2**40))), "INVALID_ARGUMENT", ["overflows"]),
        (multiply(np.ones((10**5, 1)), np.ones((1, 10**5))), "RESOURCE_EXHAUSTED", ["are free"]),
    ],
)
def test_a_bad_job_is_refused_before_any_step_runs(client, step, code, fragments):
    client.upload(A, name="a")
    for call in (client.submit, client.run):
        with refused(code, *fragments):
            call(copy(-A, name="a"), step)
    assert client.GetPool().matrices == 1
    np.testing.assert_array_equal(client.download("a"), A)


def test_limits_on_a_request(client):
    with refused("INVALID_ARGUMENT", "0 steps"):
        client.submit()
    with refused("INVALID_ARGUMENT", "10001 steps"):
        client.submit(*[{}] * 10_001)
    with refused("INVALID_ARGUMENT", "257 bytes"):
        client.submit(copy(A), request_id="x" * 257)
    with refused("NOT_FOUND", "job 3"):
        client.WaitJob(job_id=3)
    with refused("FAILED_PRECONDITION", "commit"):
        client.submit(copy(client.create(A)))


def test_a_pipeline_that_drops_its_intermediates(client):
    session = client.OpenSession().id
    shift = np.roll(np.eye(40), 1, axis=0)
    a, start = client.upload(shift, "LAYOUT_GRID"), integers(40, 3)
    x, dropped = client.upload(start, session_id=session), []
    for _ in range(500):
        job = client.submit(multiply(a, x), session_id=session, release=dropped)
        x, dropped = output_of(job), [x]
    np.testing.assert_array_equal(client.download(x), np.roll(start, 500, axis=0))
    assert client.GetPool().matrices == 3


def test_a_failure_reaches_its_dependants_and_no_further(client, busy):
    session, blocker = busy
    failing = client.submit(copy(A, name="first"), LOAD_ABSENT, session_id=session)
    child = client.submit(copy(output_of(failing)), session_id=session)
    grandchild = client.submit(copy(output_of(child), name="never"))
    unrelated = client.submit(copy(B), session_id=session)
    assert client.state(output_of(child)) == "PENDING"
    client.CancelJob(job_id=blocker.id)

    error = client.wait(failing).error
    assert error.message.startswith("step 1 (load_npy): ")
    for job in map(client.wait, (child, grandchild)):
        assert (job.state, job.error.code) == (job_pb2.JOB_STATE_FAILED, error.code)
        assert job.error.message == f"job {failing.id} failed: {error.message}"
    with pytest.raises(grpc.RpcError, match="load_npy"):
        client.download(output_of(grandchild))
    assert [matrix.name for matrix in client.ListMatrices().matrices] == ["first"]
    np.testing.assert_array_equal(client.download(output_of(unrelated)), B)


def test_sessions_take_turns_and_keep_their_own_order(client, busy):
    session, blocker = busy
    queued = client.submit(copy(A), session_id=session)
    np.testing.assert_array_equal(client.run(multiply(A, B))[0][0, 0], A @ B)
    waited = client.WaitJob(job_id=queued.id, timeout={"nanos": 50_000_000})
    assert waited.state == job_pb2.JOB_STATE_QUEUED
    assert client.CancelJob(job_id=blocker.id).state == job_pb2.JOB_STATE_CANCELLED
    assert client.wait(queued).state == job_pb2.JOB_STATE_SUCCEEDED
    assert client.CancelJob(job_id=queued.id).state == job_pb2.JOB_STATE_SUCCEEDED
    with refused("CANCELLED", f"job {blocker.id} was cancelled"):
        client.download(output_of(blocker))


def test_submit_waits_behind_256_unfinished_jobs(client, busy):
    session, blocker = busy
    for _ in range(255):
        client.submit(copy(SMALL), session_id=session)
    request = service_pb2.SubmitRequest(steps=[copy(SMALL)], session_id=session)
    with refused("DEADLINE_EXCEEDED"):
        client.stubs["Submit"](request, timeout=0.3)
    waiting = client.stubs["Submit"].future(request)
    client.CancelJob(job_id=blocker.id)
    assert client.wait(waiting.result()).state == job_pb2.JOB_STATE_SUCCEEDED


def test_ending_a_run_cancels_its_job(client):
    call = client.Run(job={"steps": endless_steps(client.upload(np.eye(600)))})
    job = next(call).job
    assert not job.done
    call.cancel()
    assert client.wait(job).state == job_pb2.JOB_STATE_CANCELLED


def test_closing_a_session_spares_what_a_name_waits_for(client, busy):
    session, blocker = busy
    feeder = client.submit(multiply(A, B), session_id=session)
    unwanted = client.submit(copy(output_of(feeder)), session_id=session)
    wanted = client.submit(copy(output_of(feeder)), session_id=session)
    client.PersistMatrix(matrix=ref(output_of(wanted)), name="result")
    client.CloseSession(session_id=session)
    assert {client.wait(job).state for job in (blocker, unwanted)} == {job_pb2.JOB_STATE_CANCELLED}
    client.wait(wanted)
    np.testing.assert_array_equal(client.download("result"), A @ B)


def test_a_request_id_runs_once(client):
    job = client.submit(multiply(A, B), request_id="once")
    assert client.submit(multiply(A, B), request_id="once").id == job.id
    results, again = client.run(multiply(A, B), request_id="once")
    np.testing.assert_array_equal(results[0, 0], A @ B)
    assert (again.id, client.GetPool().matrices) == (job.id, 1)
    client.run(copy(A), request_id="unkept")
    with refused("ALREADY_EXISTS", "did not keep"):
        client.run(copy(A), request_id="unkept")


def test_jobs_are_listed_in_order_without_steps(client):
    ids = [client.submit(copy(SMALL)).id for _ in range(4)]
    page = client.ListJobs(page_size=2, page_token=str(ids[0]))
    rest = client.ListJobs(page_token=page.next_page_token)
    assert [job.id for job in (*page.jobs, *rest.jobs)] == ids[1:]
    assert not page.jobs[0].steps
    assert not rest.next_page_token


def test_work_that_fits_only_in_turn_is_queued():
    a = integers(1024, 1024)  # 8 MiB
    with Gateway("--memory-limit=28MiB") as gateway:
        client = gateway.client
        source = client.upload(a)
        # Each chain needs two intermediates at a time, so the two cannot overlap.
        chain = [copy(source if i == 0 else (i - 1, 0)) for i in range(20)]
        corner = operand((19, 0))
        corner.window.rows = corner.window.cols = 4
        jobs = [
            client.submit(*chain, {"copy": {"a": corner}}, session_id=client.OpenSession().id)
            for _ in range(2)
        ]
        client.DeleteMatrix(matrix=ref(source))
        later = [client.upload(a) for _ in range(3)]
        for job in jobs:
            np.testing.assert_array_equal(client.download(output_of(job)), a[:4, :4])
        with refused("RESOURCE_EXHAUSTED", f"needs {a.nbytes} bytes", f"of {28 << 20} are free"):
            client.create(a)
        np.testing.assert_array_equal(client.download(later[0]), a)


def test_files_under_the_data_root(tmp_path):
    np.save(tmp_path / "a-2.npy", A[:30])
    np.save(tmp_path / "a-10.npy", A[30:])
    with Gateway("--ranks=2", f"--data-root={tmp_path}") as gateway:
        load = gateway.client.InspectFiles(pattern="a-*.npy")
        save = {"save_npy": {"a": operand((0, 0)), "path": "whole.npy"}}
        results, job = gateway.client.run({"load_npy": load}, save)
        assert (results, job.state) == ({}, job_pb2.JOB_STATE_SUCCEEDED)
        eventually(gateway.client.is_empty)
    np.testing.assert_array_equal(np.load(tmp_path / "whole.npy"), A)


def test_a_jobs_precision_holds_for_the_steps_that_state_none(client):
    own = multiply(A, B)
    own.precision.mode = 1
    coarse = {"mode": "PRECISION_MODE_EMULATED", "bits": 30}
    job = client.wait(client.Submit(steps=[multiply(A, B), own], precision=coarse))
    assert [step.report.precision for step in job.steps] == ["emulated", "native"]
    with refused("INVALID_ARGUMENT", "129 bits"):
        client.Plan(steps=[multiply(A, B)], precision=coarse | {"bits": 129})
