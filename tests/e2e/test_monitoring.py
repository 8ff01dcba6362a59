"""Metrics, logs, health and traces."""

import json
import re
import socket
import subprocess

import numpy as np
import pytest
from monitor import entries, get

from service import TIMEOUT, Gateway, copy, eventually, health, integers, multiply, refused


def metrics(gateway):
    samples = re.findall(r"^tilewise_(\S+) (\S+)$", get(gateway, "/metrics")[1], re.MULTILINE)
    return {name: float(value) for name, value in samples}


@pytest.fixture
def watched():
    flags = ["--metrics-listen=127.0.0.1:0", "--log-format=json", "--ranks=2", "--threads=1"]
    with Gateway(*flags) as gateway:
        yield gateway


def test_metrics_and_the_log_follow_the_work(watched):
    client, a = watched.client, integers(300, 300)
    matrix = client.upload(a)
    _, job = client.run(multiply(matrix, matrix), request_id='"odd"\n')
    late = client.wait(client.submit(copy(matrix), timeout={}))
    host, port = entries(watched, "metrics")[0]["address"].split(":")
    with socket.create_connection((host, port)) as silent:
        silent.send(b"GET /met")
        now = metrics(watched)
    expected = {
        "pool_ready": 1,
        "pool_ranks": 2,
        'jobs{state="queued"}': 0,
        'jobs_ended_total{state="succeeded"}': 1,
        'jobs_ended_total{state="failed"}': 1,
        "flops_total": 2 * 300**3,
        'moved_bytes_total{path="upload"}': a.nbytes,
        'moved_bytes_total{path="download"}': a.nbytes,
        'moved_bytes_total{path="between_ranks"}': job.steps[0].report.bytes_moved,
    }
    assert {name: now[name] for name in expected} == expected
    assert 0 < now['rank_memory_used_bytes{rank="1"}'] < now['rank_memory_limit_bytes{rank="1"}']
    assert get(watched, "/other")[0] == 404

    eventually(lambda: len(entries(watched, "job_ended")) == 2)
    assert [(e["job"], e["code"], e.get("request_id")) for e in entries(watched, "job_ended")] == [
        (str(job.id), "OK", '"odd"\n'),
        (str(late.id), "DEADLINE_EXCEEDED", None),
    ]


def test_a_restart_is_counted_and_its_output_stays_json(watched):
    watched.ranks()[1].kill()
    eventually(lambda: entries(watched, "pool_ready"))
    assert metrics(watched)["pool_restarts_total"] == 1
    assert len(entries(watched, "pool_lost")) == 1


def test_a_gateway_without_a_pool_is_live_but_not_ready(external):
    gateway, start_ranks = external("--metrics-listen=127.0.0.1:0")

    def state():
        over_grpc = [health(gateway.client, name) for name in ("liveness", "readiness")]
        return [*over_grpc, get(gateway, "/livez")[0], get(gateway, "/readyz")[0]]

    for _ in range(2):
        eventually(lambda: state() == ["SERVING", "NOT_SERVING", 200, 503])
        start_ranks()
        eventually(lambda: state() == ["SERVING", "SERVING", 200, 200])
        gateway.ranks()[0].kill()


def test_a_trace_has_each_ranks_steps_and_phases(gateway, client):
    matrix = client.upload(integers(300, 300))
    job = client.wait(client.submit(multiply(matrix, matrix), copy((0, 0))))
    command = ["tilewise", "trace", str(job.id), f"--server={gateway.address}"]
    trace = json.loads(subprocess.check_output(command, timeout=TIMEOUT))
    assert trace["otherData"] == {"job": str(job.id), "truncated": False}
    ranks = {e["args"]["name"]: e["pid"] for e in trace["traceEvents"] if e["ph"] == "M"}
    assert sorted(ranks) == [f"rank {rank}" for rank in range(4)]
    longest = 0
    for pid in ranks.values():
        spans = [e for e in trace["traceEvents"] if e["ph"] == "X" and e["pid"] == pid]
        steps = [span for span in spans if span["name"] in ("multiply", "copy")]
        assert [(s["name"], s["args"]["step"]) for s in steps] == [("multiply", 0), ("copy", 1)]
        assert 0 <= steps[0]["ts"] <= steps[0]["ts"] + steps[0]["dur"] <= steps[1]["ts"]
        assert {"compute", "communication"} <= {span["name"] for span in spans}
        for span in spans:
            step = steps[span["args"]["step"]]
            assert step["ts"] <= span["ts"] <= span["ts"] + span["dur"] <= step["ts"] + step["dur"]
        longest = max(longest, steps[0]["dur"])
    assert longest == pytest.approx(job.steps[0].report.seconds * 1e6, abs=1)
    with refused("NOT_FOUND"):
        client.GetTrace(job_id=1)


def test_a_long_trace_is_cut_but_keeps_its_steps(client):
    steps = [copy(np.eye(1) if i == 0 else (i - 1, 0)) for i in range(4000)]
    trace = client.GetTrace(job_id=client.wait(client.submit(*steps)).id)
    assert trace.truncated
    assert {span.name for span in trace.spans if span.step == 3999} == {"copy"}
