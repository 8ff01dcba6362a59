"""BatchService, with nothing but the generated messages."""

import contextlib
import queue
import signal
import time

import grpc
import numpy as np
import psutil
import pytest
from state_dir import SWAP, A

from service import (
    TIMEOUT,
    Gateway,
    copy,
    endless_steps,
    eventually,
    integers,
    multiply,
    operand,
    refused,
)
from tilewise.v1 import batch_pb2, job_pb2

SMALL, TURN = integers(4, 4), np.roll(np.eye(4), 1, axis=0)
equal = np.testing.assert_array_equal


class Batches:
    """One stream, in a session of its own unless it is given one."""

    def __init__(self, client, session=None, token=None):
        self.session = client.OpenSession().id if session is None else session
        self._requests = queue.SimpleQueue()
        method = client.channel.stream_stream(
            "/tilewise.v1.BatchService/RunBatches",
            batch_pb2.RunBatchesRequest.SerializeToString,
            batch_pb2.RunBatchesResponse.FromString,
        )
        metadata = [("authorization", f"Bearer {token}")] if token else []
        self.answers = method(iter(self._requests.get, None), TIMEOUT, metadata)

    def send(self, *steps, fetch=None, request_id="", release=(), **fields):
        if isinstance(fetch, tuple):
            fields["fetch_output"] = {"step": fetch[0], "output": fetch[1]}
        elif fetch:
            fields["fetch_id"] = fetch
        batch = {"steps": steps, "request_id": request_id, "release": release}
        request = batch_pb2.RunBatchesRequest(session_id=self.session, batch=batch, **fields)
        self._requests.put(request)

    def __call__(self, *steps, **fields):
        self.send(*steps, **fields)
        return next(self.answers)

    def close(self):
        self.answers.cancel()
        self._requests.put(None)


@pytest.fixture
def connect():
    with contextlib.ExitStack() as streams:
        yield lambda *a, **k: streams.enter_context(contextlib.closing(Batches(*a, **k)))


def fetched(answer, like):
    assert answer.HasField("fetched"), answer
    return np.frombuffer(answer.fetched, like.dtype).reshape(like.shape)


def code(error):
    return next(each.name for each in grpc.StatusCode if each.value[0] == error.code)


def at(origin, step):
    step.origin = origin
    return step


def turns(first, count, **last):
    steps = [multiply(TURN, first if i == 0 else (i - 1, 0)) for i in range(count - 1)]
    return [*steps, multiply(TURN, (count - 2, 0), **last)]


def test_only_marked_outputs_stay_and_releases_follow_the_steps(client, connect):
    batches = connect(client)
    source = client.upload(SMALL, session_id=batches.session)
    steps = [*turns(source, 3001, keep=True), copy((3000, 0)), copy((5, 0), name="sixth")]
    answer = batches(*steps, release=[source], fetch=(3001, 0))
    equal(fetched(answer, SMALL), TURN @ SMALL)
    job = client.WaitJob(job_id=answer.job_id)
    assert all(step.report.seconds > 0 for step in job.steps)
    listed = client.ListMatrices(include_unnamed=True).matrices
    assert [matrix.id for matrix in listed] == answer.output_ids
    equal(fetched(batches(fetch=answer.output_ids[0]), SMALL), TURN @ SMALL)
    equal(client.download("sixth"), TURN @ TURN @ SMALL)


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("shape", [(300, 400), (3, 5), (1, 7), (0, 3)])
def test_a_fetch_is_row_after_row_in_any_layout(client, connect, shape, keep):
    array = integers(*shape)
    answer = connect(client)(copy(client.upload(array), keep=keep), fetch=(0, 0))
    equal(fetched(answer, array), array)


def test_a_bad_fetch_leaves_the_batch_alone(client, connect):
    batches = connect(client)
    large = client.upload(integers(400, 400))
    for fetch, cause in [((0, 0), "download it"), (large, "download it"), ((0, 1), "no output 1")]:
        answer = batches(copy(large, keep=True), fetch=fetch)
        assert cause in answer.fetch_error.message
        equal(client.download(answer.output_ids[0]), integers(400, 400))
    assert code(batches(fetch=12345).fetch_error) == "NOT_FOUND"
    assert code(connect(client, session=12345)(copy(SMALL)).error) == "NOT_FOUND"


def test_a_step_takes_only_its_dependants_with_it(client, connect):
    batches = connect(client)
    singular = {"a": operand(np.zeros((4, 4))), "b": operand(SMALL)}
    huge = {"type": "ELEMENT_TYPE_FLOAT64", "rows": 100_000, "cols": 100_000}
    answer = batches(
        at("fit.py:3", multiply(SMALL, integers(3, 3), keep=True)),
        copy((0, 0), keep=True),
        at("fit.py:5", job_pb2.Step(solve=singular)),
        copy((2, 0), keep=True),
        job_pb2.Step(fill=huge),
        copy(SMALL, keep=True),
        fetch=(5, 0),
    )
    equal(fetched(answer, SMALL), SMALL)
    first, second, third = answer.refused
    assert (first.step, second.step, third.step) == (0, 1, 4)
    assert first.error == second.error
    assert first.error.message.startswith("fit.py:3: step 0 (multiply): ")
    assert code(third.error) == "RESOURCE_EXHAUSTED"
    failed, _ = answer.output_ids
    error = batches(fetch=failed).fetch_error
    assert error.message.startswith("fit.py:5: step 2 (solve): ")
    job = client.WaitJob(job_id=answer.job_id)
    assert job.error == job.steps[2].error == job.steps[3].error == error
    again = batches(copy(failed, keep=True))
    assert (again.job_id, again.refused[0].error) == (0, error)


def test_a_loop_uses_the_space_of_the_matrix_that_it_releases(connect):
    with Gateway("--ranks=1", "--memory-limit=20MB") as gateway:
        batches, array = connect(gateway.client), integers(1000, 1000)
        last = gateway.client.upload(array, session_id=batches.session)
        for _ in range(3):
            steps = copy(last), copy((0, 0)), copy((1, 0), keep=True)
            (last,) = batches(*steps, release=[last]).output_ids
        equal(gateway.client.download(last), array)
        (refusal,) = batches(copy(last), copy((0, 0))).refused
        assert code(refusal.error) == "RESOURCE_EXHAUSTED"


def test_unwanted_steps_are_dropped(client, connect):
    batches = connect(client)
    endless = endless_steps(client.upload(np.eye(600)))
    endless[-1].outputs[0].keep = True
    slow = batches(*endless)
    later = batches(
        copy(SMALL), copy((0, 0), keep=True), copy(SMALL), fetch=(1, 0), fetch_seconds=0.05
    )
    assert not later.HasField("fetched")
    assert not later.HasField("fetch_error")
    batches(drop_unwanted=True)
    assert not client.GetJob(job_id=slow.job_id).done
    answer = batches(release=slow.output_ids, drop_unwanted=True, fetch=later.output_ids[0])
    equal(fetched(answer, SMALL), SMALL)
    assert client.WaitJob(job_id=slow.job_id).state == job_pb2.JOB_STATE_CANCELLED
    steps = client.WaitJob(job_id=later.job_id).steps
    assert [code(step.error) for step in steps] == ["OK", "OK", "CANCELLED"]


def test_a_batch_runs_once_through_every_fault(service, connect):
    client = service.start()
    batches = connect(client)
    source = client.upload(SMALL, session_id=batches.session)
    large = client.upload(A, session_id=batches.session)
    steps = [
        *turns(source, 5, keep=True),
        multiply(client.upload(SWAP), large),
        copy((4, 0), name="n"),
    ]
    request = {"request_id": "once", "release": [source, large], "fetch": (5, 0)}
    service.gateway.ranks()[0].suspend()
    batches.send(*steps, **request)
    eventually(lambda: client.GetPool().active_jobs)
    service.gateway.ranks()[0].kill()
    answers = []
    for ranks in (1, 2):  # while it is queued, and when it has ended
        client = service.start(ranks=ranks)
        batches = connect(client, batches.session)
        answers.append(batches(*[at(f"a.py:{ranks}", step) for step in steps], **request))
        assert client.WaitJob(job_id=answers[-1].job_id).state == job_pb2.JOB_STATE_SUCCEEDED
    assert answers[0] == answers[1]
    assert len(client.ListJobs().jobs) == 1
    equal(fetched(answers[1], A), SWAP @ A)
    equal(fetched(batches(fetch=answers[1].output_ids[0]), SMALL), TURN @ SMALL)
    assert code(batches(copy(SMALL), request_id="once").error) == "ALREADY_EXISTS"


def test_a_long_loop_is_cut_and_restored(service, connect):
    client = service.start(ranks=1)
    batches = connect(client)
    first = last = client.upload(SMALL, session_id=batches.session)
    for _ in range(301):
        (last,) = batches(*turns(last, 5, keep=True), release=[last]).output_ids
    eventually(lambda: first not in service.files())
    service.lose_pool()
    equal(fetched(batches(fetch=last), SMALL), TURN @ SMALL)


def test_tokens_count_for_each_request_and_a_stop_ends_a_fetch(tmp_path, connect):
    tokens = tmp_path / "tokens"
    ann, bob = "a" * 32, "b" * 32
    tokens.write_text(f"ann {ann}\nbob {bob} 1000\n")
    tokens.chmod(0o600)
    with Gateway("--ranks=1", f"--token-file={tokens}") as gateway:
        with refused("UNAUTHENTICATED"):
            connect(gateway.client, session=0)(copy(SMALL))
        anns, bobs = (connect(gateway.client, session=0, token=token) for token in (ann, bob))
        (hers,) = anns(copy(SMALL, keep=True)).output_ids
        answer = bobs(copy(hers), copy(integers(20, 20)), copy(SMALL), fetch=(2, 0))
        assert [code(step.error) for step in answer.refused] == ["NOT_FOUND", "RESOURCE_EXHAUSTED"]
        equal(fetched(answer, SMALL), SMALL)

        tokens.write_text(f"ann {ann}\n")
        gateway.process.send_signal(signal.SIGHUP)
        with refused("UNAUTHENTICATED"):
            eventually(lambda: not bobs())

        (rank,) = (each for each in gateway.processes() if each.name() == "tilewise-rank")
        rank.suspend()
        eventually(lambda: rank.status() == psutil.STATUS_STOPPED)
        anns.send(copy(SMALL), fetch=(0, 0))
        time.sleep(0.1)
        gateway.process.terminate()
        with refused("UNAVAILABLE"):
            next(anns.answers)
        rank.kill()
