"""What the live page is told, and the fields of a job that it and `tilewise jobs` show."""

import re
from pathlib import Path

import numpy as np
import pytest
from credentials import TOKENS, write_tokens
from monitor import WATCHED, data, get

from service import Client, Gateway, copy, endless_steps, eventually, integers, multiply

PAGE = Path(__file__).parents[2] / "server/monitor/page"
A = integers(4, 4)


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    tokens = write_tokens(tmp_path_factory.mktemp("page"))
    with Gateway(*WATCHED, "--ranks=2", f"--token-file={tokens}") as gateway:
        gateway.users = {user: Client(gateway.address, token) for user, token in TOKENS.items()}
        yield gateway


def test_the_page_is_read_only_and_loads_only_its_own_files(watched):
    for file in PAGE.iterdir():
        answer = get(watched, f"/{file.name}")
        assert answer.text == file.read_text()
        assert answer.headers["Content-Security-Policy"].startswith("default-src 'none';")
        assert "unsafe" not in answer.headers["Content-Security-Policy"]
        assert not re.findall(r"https?://(?!www\.w3\.org/2000/svg)\w", answer.text)
    assert get(watched, "/").headers.get_content_type() == "text/html"
    assert get(watched, "/main.js").headers.get_content_type() == "text/javascript"
    assert get(watched, "/../BUILD").status == 404
    for method in ("POST", "DELETE", "OPTIONS"):
        assert get(watched, "/api/overview", token=TOKENS["ada"], method=method).status == 405


def test_each_user_sees_only_their_own_work(watched):
    ada, name = watched.users["ada"], '<b>"secret"</b> \\ é'
    matrix = ada.upload(integers(300, 300), name=name)
    steps = [multiply(matrix, matrix), copy((0, 0)), multiply((1, 0), matrix)]
    job = ada.wait(ada.submit(*steps, request_id="secret"))

    own = data(watched, "overview", token=TOKENS["ada"])
    assert [(m["id"], m["name"]) for m in own["named"]["matrices"]] == [(str(matrix), name)]
    (listed,) = own["jobs"]
    assert (listed["id"], listed["operations"]) == (str(job.id), ["multiply", "copy"])
    assert data(watched, f"job?id={job.id}", token=TOKENS["ada"])["step_count"] == 3
    spans = data(watched, f"trace?id={job.id}", token=TOKENS["ada"])["spans"]
    assert {(s["step"], s["rank"]) for s in spans} == {(s, r) for s in range(3) for r in range(2)}

    others = [get(watched, path).text for path in ("/api/totals", "/metrics")]
    others.append(get(watched, "/api/overview", token=TOKENS["bob"]).text)
    assert not re.search(f"secret|ada|{job.id}|{matrix}", "".join(others))
    assert data(watched, "totals")["flops"] >= 4 * 300**3
    for path in ("job", "trace"):
        foreign, unknown = (
            get(watched, f"/api/{path}?id={id}", token=TOKENS["bob"]) for id in (job.id, 7)
        )
        assert (foreign.status, foreign.text.replace(str(job.id), "7")) == (404, unknown.text)
    assert get(watched, f"/api/overview?token={TOKENS['ada']}").status == 401
    assert get(watched, f"/api/job?id={2**64}", token=TOKENS["ada"]).status == 400


def test_answers_stay_small_however_much_there_is(watched):
    cy, token = watched.users["cy"], TOKENS["cy"]
    names = [f"m{i}" for i in range(60)]
    cy.wait(cy.submit(*(copy(A, name=name) for name in names)))
    first = data(watched, "overview", token=token)["named"]
    rest = data(watched, f"overview?matrices_after={first['next_page_token']}", token=token)
    assert len(first["matrices"]) == 50
    assert [m["name"] for m in first["matrices"] + rest["named"]["matrices"]] == names

    long = cy.submit(*endless_steps(cy.upload(np.eye(600))))
    waiting = [cy.submit(copy(A)) for _ in range(30)]
    now = data(watched, "overview", token=token)
    unfinished = [(j["id"], j["queue_position"]) for j in now["jobs"] if not j["done"]]
    assert unfinished == [(str(j.id), str(place)) for place, j in enumerate([long, *waiting[:20]])]
    assert now["jobs_queued"] == data(watched, "totals")["jobs_queued"] == 30
    assert not any(job["steps"] for job in now["jobs"])
    described = data(watched, f"job?id={long.id}", token=token)
    assert (len(described["steps"]), described["step_count"]) == (200, 10_000)
    cy.CancelJob(job_id=long.id)
    cy.wait(waiting[-1])
    ended = [job["id"] for job in data(watched, "overview", token=token)["jobs"]]
    assert ended == [str(job.id) for job in waiting[:-21:-1]]

    many = cy.wait(cy.submit(*(copy((i - 1, 0) if i else A) for i in range(4000))))
    trace = data(watched, f"trace?id={many.id}", token=token)
    assert len(cy.GetTrace(job_id=many.id).spans) > 10_000 >= len(trace["spans"])
    assert trace["truncated"]
    assert {span["step"] for span in trace["spans"]} == set(range(4000))


def test_watching_is_not_a_call(watched):
    def calls():
        return re.findall(r"^tilewise_calls_total.*", get(watched, "/metrics").text, re.MULTILINE)

    before = calls()
    data(watched, "overview", token=TOKENS["bob"])
    assert get(watched, "/api/overview").status == 401
    assert calls() == before != []


def times(job):
    return [time.ToNanoseconds() for time in (job.create_time, job.start_time, job.end_time)]


def test_a_job_starts_when_the_ranks_reach_it(client):
    matrix = client.upload(integers(1000, 1000))
    jobs = [client.submit(multiply(matrix, matrix)) for _ in range(3)]
    jobs = [client.wait(job) for job in jobs]
    assert all(times(job) == sorted(times(job)) for job in jobs)
    # The ranks hold the next job while they run one, and that wait is no part of its time.
    assert times(jobs[0])[2] <= times(jobs[1])[1] <= times(jobs[1])[2] <= times(jobs[2])[1]


def test_start_times_and_operations_outlast_a_restart(service):
    client = service.start(ranks=1)
    ended = client.wait(client.submit(copy(A), multiply((0, 0), A)))
    long = client.submit(*endless_steps(client.upload(np.eye(600)))[:2000])
    waiting = client.submit(copy(A))
    eventually(lambda: client.ListJobs().jobs[1].progress > 0)
    before = client.ListJobs().jobs
    assert [job.HasField("start_time") for job in before] == [True, True, False]
    assert [job.operations for job in before] == [["copy", "multiply"], ["multiply"], ["copy"]]
    assert before[0].start_time == ended.start_time

    client = service.start(ranks=1)
    after = client.ListJobs().jobs
    assert [(j.start_time, j.operations) for j in after] == [
        (j.start_time, j.operations) for j in before
    ]
    client.CancelJob(job_id=long.id)
    assert client.wait(waiting).HasField("start_time")
