"""Histories over the raw protocol, and the `cyclic` and `lbfgs` commands."""

import json
import subprocess

import numpy as np
import pytest

from service import TIMEOUT, copy, operand, output_of, refused
from tilewise.v1 import job_pb2, matrix_pb2

FLOAT64 = matrix_pb2.ELEMENT_TYPE_FLOAT64
ONES = np.ones((40, 1))


def create(**output):
    fields = {"type": FLOAT64, "rows": 40, "cols": 1, "slots": 3}
    return job_pb2.Step(lbfgs_create=fields, outputs=[output])


def push(history, s, y, version):
    pair = {"step": operand(s), "gradient_change": operand(y)}
    return job_pb2.Step(
        lbfgs_push={"history": operand(history), **pair, "expected_version": version}
    )


def solve(history, vector):
    return job_pb2.Step(lbfgs_apply={"history": operand(history), "vector": operand(vector)})


def version_of(client, history):
    results, _ = client.run(job_pb2.Step(lbfgs_inspect={"history": operand(history)}))
    return int(results[0, 0][0, 0])


def test_one_job_makes_fills_and_applies_a_history(client):
    results, _ = client.run(create(), push((0, 0), ONES, 4 * ONES, 0), solve((0, 0), 8 * ONES))
    np.testing.assert_allclose(results[2, 0], 2 * ONES, rtol=1e-14)


def test_a_history_is_not_a_matrix(client):
    results, _ = client.run(create(name="h"))
    assert not results
    assert client.GetMatrix(matrix={"name": "h"}).spec.history_slots == 3
    for call in (
        lambda: client.download("h"),
        lambda: client.run(copy("h")),
        lambda: client.run(create(download=True)),
        lambda: client.CreateMatrix(spec={"type": FLOAT64, "rows": 1, "history_slots": 2}),
    ):
        with refused("INVALID_ARGUMENT", "history"):
            call()


def test_a_push_after_a_failed_step_does_not_run(client):
    client.run(create(name="h"))
    singular = {"routine": "CYCLIC_ROUTINE_DSV", "a": operand(0 * ONES), "x": operand(ONES)}
    with refused("INVALID_ARGUMENT", "logical index 0"):
        client.run(job_pb2.Step(cyclic={**singular, "next": 1}), push("h", ONES, ONES, 0))
    assert version_of(client, "h") == 0


def test_a_push_counts_exactly_when_its_job_succeeds(client):
    history = output_of(client.submit(create()))
    version = 0
    for turn in range(40):
        vector = output_of(client.submit(copy((turn + 1) * ONES))) if turn % 2 else ONES
        job = client.submit(push(history, vector, ONES, version))
        client.CancelJob(job_id=job.id)
        version += client.wait(job).state == job_pb2.JOB_STATE_SUCCEEDED
        assert version_of(client, history) == version


@pytest.fixture
def tilewise(gateway, client, tmp_path, monkeypatch):
    """Runs a command with --json. Returns what it printed, or its error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TILEWISE_SERVER", gateway.address)

    def run(command, code=0):
        words = ["tilewise", *command.split(), "--json"]
        done = subprocess.run(words, capture_output=True, text=True, timeout=TIMEOUT)
        assert done.returncode == code, done.stderr
        return done.stderr if code else json.loads(done.stdout)

    return run


def test_cyclic_commands(tilewise):
    np.save("a.npy", [[4, 0, 3], [0, 0, 0], [1, 0, 2.0]])
    np.save("d.npy", [4, 0, 2.0])
    np.save("x.npy", [8, np.nan, 6])
    np.save("y.npy", [1, 7, 1.0])
    for command, expected in {
        "axpby x.npy --alpha 2 --beta 1j": [16 + 1j, 7, 12 + 1j],
        "dmv d.npy x.npy": [32, 7, 12],
        "dsv d.npy x.npy": [2, 7, 3],
        "trsv a.npy x.npy --adjoint": [1.25, 7, 3],
        "gemv a.npy x.npy": [50, 7, 20],
        "hemv a.npy x.npy": [38, 7, 20],
    }.items():
        tilewise(f"cyclic {command} --y y.npy --oldest 2 --next 4 -o out.npy")
        assert np.load("out.npy").tolist() == expected
    whole = "cyclic trsv a.npy x.npy --oldest 3 --next 6"
    assert tilewise(f"plan {whole}")["steps"][0]["operation"] == "cyclic"
    assert "logical index 4" in tilewise(f"{whole} -o out.npy", code=2)


def test_lbfgs_commands(tilewise):
    s, y = np.arange(1.0, 41), np.arange(1.0, 41) ** 2
    for name, vector in {"s": s, "y": y, "minus": -y, "short": s[1:]}.items():
        np.save(name, vector)
    assert tilewise("lbfgs create fit 40 --history 5")["history_slots"] == 5
    tilewise("put y.npy y")
    for _ in range(2):
        assert tilewise("lbfgs push fit s.npy @y --expected-version 0")["accepted"] is True
    assert tilewise("lbfgs push fit s.npy minus.npy")["accepted"] is False
    state = tilewise("lbfgs show fit")
    assert (state["version"], state["pairs"]) == (2, 1)

    tilewise("lbfgs solve fit @y -o out.npy")
    np.testing.assert_allclose(np.load("out.npy"), s, rtol=1e-12, strict=True)
    tilewise("lbfgs multiply fit s.npy --gamma 0.5 -o @back")
    tilewise("get back -o out.npy")
    np.testing.assert_allclose(np.load("out.npy"), y, rtol=1e-12, strict=True)

    assert {m["name"]: m["history_slots"] for m in tilewise("ls")["matrices"]}["fit"] == 5
    assert "39×1" in tilewise("lbfgs solve fit short.npy -o out.npy", code=2)
    assert "L-BFGS history" in tilewise("get fit -o out.npy", code=2)
    assert "is a matrix" in tilewise("lbfgs show y", code=2)
    assert tilewise("rm fit")["deleted"] == ["fit"]
