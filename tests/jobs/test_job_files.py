"""Job files and their commands, as a workflow engine uses them."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import scipy.io
import yaml

import tilewise as tw
from tilewise.v1 import job_pb2

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))
from service import Gateway, eventually

EXAMPLES = Path(__file__).parents[2] / "deploy" / "workflows"
SCHEMA = EXAMPLES / "job.schema.json"
FAILED, WRONG_INPUT, TRY_AGAIN = 1, 2, 75
A = np.random.default_rng(0).standard_normal((40, 6))
B = np.random.default_rng(1).standard_normal((40, 1))
GRAM = """
inputs: {a: A.npy}
steps: [{multiply: {a: a.T, b: a}, as: g}]
outputs: {g: g.npy}
"""
STEP = "multiply: {a: a.T, b: a}, as: g"


@pytest.fixture(scope="module")
def gateway():
    with Gateway("--ranks=2", "--threads=1", "--block-size=16", "--device=cpu") as shared:
        yield shared


@pytest.fixture(autouse=True)
def _workplace(gateway, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TILEWISE_SERVER", gateway.address)
    np.save("A.npy", A)
    np.save("b.npy", B)
    Path("job.yaml").write_text(GRAM)


def cli(command, code=0):
    done = subprocess.run(["tilewise", *command.split()], capture_output=True, text=True)
    assert done.returncode == code, done.stderr
    return done


def result(command, code=0):
    return json.loads(cli(command + " --json", code).stdout)


def write(text, path="job.yaml"):
    """Writes a job file that the published schema accepts."""
    jsonschema.validate(yaml.safe_load(text), json.loads(SCHEMA.read_text()))
    Path(path).write_text(text)


def close(path, expected):
    np.testing.assert_allclose(np.load(path), expected, atol=1e-10, strict=True)


def uploaded(gateway):
    return gateway.client.GetPool().bytes_uploaded


@contextlib.contextmanager
def stalled_job(gateway, command):
    """Runs a command whose job cannot end, because the ranks are stopped. Yields it and its job."""
    cli("put A.npy stalled")
    write(GRAM.replace("A.npy", '"@stalled"'))
    known = len(gateway.client.ListJobs().jobs)
    ranks = gateway.ranks()
    for rank in ranks:
        rank.suspend()
    try:
        with subprocess.Popen(["tilewise", *command.split()]) as process:
            try:
                yield process, eventually(lambda: gateway.client.ListJobs().jobs[known:])[0].id
            finally:
                process.kill()
    finally:
        for rank in ranks:
            rank.resume()


def test_rows_are_sorted_by_a_key():
    write("""
inputs: {a: A.npy, key: b.npy}
steps:
  - sort: {a: key, descending: true, positions: true}
    as: order
  - take: {a: a, rows: {indices: order}, cols: {slice: {start: 5, step: -2, count: 3}}}
    as: ranked
  - scan: {a: ranked, axis: 0}
    as: running
outputs: {running: running.npy}
""")
    cli("run job.yaml")
    close("running.npy", A[np.argsort(-B[:, 0]), ::-2].cumsum(axis=0))


def test_the_published_schema_is_current():
    schema = cli("schema").stdout
    assert schema == SCHEMA.read_text(), f"run `tilewise schema > {SCHEMA}`"
    jsonschema.Draft202012Validator.check_schema(json.loads(schema))
    operations = {
        field.name for field in job_pb2.Step.DESCRIPTOR.oneofs_by_name["operation"].fields
    }
    assert set(json.loads(schema)["$defs"]["step"]["properties"]) == operations | {
        "as",
        "precision",
    }


def test_the_example_runs_on_a_private_pool(monkeypatch):
    monkeypatch.delenv("TILEWISE_SERVER")
    write((EXAMPLES / "fit.yaml").read_text())
    job = result("run job.yaml --ranks 1 --device cpu --request-id private")
    assert [step["operation"] for step in job["steps"]] == ["least_squares", "multiply"]
    x = np.linalg.lstsq(A, B)[0]
    close("x.npy", x)
    close("residual.npy", B - A @ x)


def test_every_form_of_input_field_and_output():
    folder = Path("odd [1]")
    folder.mkdir()
    np.save(folder / "a-2.npy", A[:15])
    np.save(folder / "a-10.npy", A[15:])
    (folder / "c.csv").write_text("title\n1,5;2\n3;4\n")
    cli("put b.npy rhs")
    text = """
      inputs:
        a: a-*.npy
        b: "@rhs"
        c: {from: c.csv, type: complex128, separator: ";", decimal: ",", skip_rows: 1}
      steps:
        - qr: {a: a}
          as: [r, v, tau, _]
        - apply_q: {q: {vectors: v, tau: tau}, c: b, side: left, adjoint: true}
          as: y
        - triangular_solve:
            a: {matrix: r}
            b: {name: y, window: {rows: 6, cols: 1}}
          as: x
        - multiply: {a: c, b: c.T, alpha: 1+2j}
          as: p
        - copy: {a: p.H}
          as: h
      outputs:
        x: {to: x.npy, vector: true}
        h: {to: "@kept", ttl: 1h}
    """
    write(json.dumps(yaml.safe_load(text)), folder / "job.json")
    subprocess.run(["tilewise", "run", folder / "job.json"], check=True)
    close(folder / "x.npy", np.linalg.lstsq(A, B[:, 0])[0])
    cli("get kept -o h.npy")
    c = np.array([[1.5, 2], [3, 4]])
    close("h.npy", (1 - 2j) * c @ c.T)
    assert next(m for m in result("ls")["matrices"] if m["name"] == "kept")["expire_time"]


def test_results_are_taken_by_name():
    text = """
      inputs: {a: A.npy}
      steps:
        - {svd: {a: a}, as: {u: left, s: values, vh: right}}
        - {qr: {a: a}, as: {r: r, vectors: v, tau: tau}}
        - {form_q: {q: {vectors: v, tau: tau}}, as: q}
        - {least_squares: {a: a, b: a}, as: {residual_norms: norms}}
      outputs: {left: u.npy, values: s.npy, right: vh.npy, q: q.npy, r: r.npy, norms: n.npy}
    """
    write(text)
    cli("run job.yaml")
    close("A.npy", np.load("u.npy") * np.load("s.npy").T @ np.load("vh.npy"))
    close("A.npy", np.load("q.npy") @ np.load("r.npy"))
    close("n.npy", np.zeros((6, 1)))
    with pytest.raises(jsonschema.ValidationError):
        write(text.replace("{r: r,", "{q: r,"))


def test_evaluate_gives_bool_and_int64_that_every_command_takes():
    write("""
      inputs: {a: A.npy, b: b.npy}
      steps:
        - evaluate:
            operands: [a, b]
            terms: [{operand: 0}, {operand: 1}, {function: greater, arguments: [0, 1]}]
          as: mask
        - evaluate:
            operands: [mask.T]
            terms: [{operand: 0}, {integer: 9007199254740993}, {function: add, arguments: [0, 1]}]
            reduction: sum
            axis: 1
          as: sums
      outputs: {mask: "@mask", sums: sums.npy}
    """)
    assert [output["type"] for output in result("run job.yaml")["outputs"]] == ["int64", "bool"]
    mask = A > B
    sums = (mask.T + (2**53 + 1)).sum(axis=1, keepdims=True)
    np.testing.assert_array_equal(np.load("sums.npy"), sums, strict=True)
    (listed,) = (each for each in result("ls")["matrices"] if each["name"] == "mask")
    assert (listed["type"], listed["bytes"]) == ("bool", mask.size)
    for name in ("mask.npy", "mask.csv", "mask.mtx"):
        cli(f"get mask -o {name}")
    np.testing.assert_array_equal(np.load("mask.npy"), mask, strict=True)
    np.testing.assert_array_equal(np.loadtxt("mask.csv", delimiter=","), mask)
    np.testing.assert_array_equal(scipy.io.mmread("mask.mtx"), mask)
    cli("multiply @mask @mask --op-a t -o counts.npy")
    close("counts.npy", mask.T @ mask.astype(float))


def test_triangles_are_found_or_stated():
    np.save("A.npy", [[1.0, 1], [7, 2]])
    np.save("b.npy", [[1.0], [1]])
    write("""
      inputs: {a: A.npy, b: b.npy}
      steps:
        - {cholesky: {a: a, triangle: upper}, as: l}
        - {triangular_solve: {a: {matrix: l}, b: b}, as: x}
        - {triangular_solve: {a: {matrix: l, lower: false}, b: b}, as: y}
      outputs: {x: x.npy, y: y.npy}
    """)
    cli("run job.yaml")
    close("x.npy", [[1.0], [0]])
    close("y.npy", [[1.0], [1]])


def test_lu_factors_are_used_again():
    np.save("A.npy", [[1.0, 1], [7, 2]])
    write("""
      inputs: {a: A.npy}
      steps:
        - {lu: {a: a}, as: {factors: f, permutation: p}}
        - {lu_solve: {lu: {factors: f, permutation: p, a: a}, b: a}, as: x}
        - {determinant: {a: a}, as: {logarithm: log}}
      outputs: {x: x.npy, log: log.npy}
    """)
    cli("run job.yaml")
    close("x.npy", np.eye(2))
    close("log.npy", [[np.log(5)]])


def test_the_command_line_replaces_paths():
    assert result("plan run job.yaml --input a=b.npy")["steps"][0]["outputs"][0]["shape"] == [1, 1]
    cli("run job.yaml --input a=b.npy --output g=other.npy")
    close("other.npy", B.T @ B)
    assert "one of the inputs" in cli("run job.yaml --input z=b.npy", WRONG_INPUT).stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("b: a}", "b: z}", "job.yaml:3: step 0 (multiply): b: 'z' is neither an input nor"),
        ("b: a}", "b: a, alfa: 2}", "step 0 (multiply): alfa: unknown field; the fields are a, b"),
        ("b: a}", "b: a, alpha: two}", "step 0 (multiply): alpha: the value is 'two' but"),
        ("b: a}", "b: a, b: a}", "step 0 (multiply): b: is given twice"),
        ("b: a}", "b: {name: a, op: flip}}", "b.op: the value is 'flip' but must be one of none"),
        ("b: a}", "b: {id: 1}}", "step 0 (multiply): b.id: unknown field"),
        ("b: a}", "b: }", "step 0 (multiply): b: the value is missing"),
        (", b: a}", "}", "step 0 (multiply): "),
        ("a: a.T", "a: a", "step 0 (multiply): op(A) is 40×6 but op(B) is 40×6"),
        ("multiply", "multipy", "step 0: multipy: unknown field; the fields are multiply, copy"),
        ("as: g", "as: g, copy: {a: a}", "step 0: has 2 operations"),
        ("as: g", "as: a", "step 0: as: 'a' already names"),
        ("as: g", "as: [g, more]", "step 0 (multiply): there are options for 2 outputs"),
        ("b: a}", "b: a, c: a}", "step 0 (multiply): `c` is given without `beta`"),
        ("as: g", "as: {x: g}", "multiply has at most one result"),
        (STEP, "svd: {a: a}, as: [u, s, vh]", "'u' would name the result s, because svd gives s,"),
        (STEP, "svd: {a: a}, as: [s1, VT1, U1]", "as in `as: {vh: VT1}`"),
        (STEP, "truncated_svd: {a: a, rank: 2}, as: u", "as in `as: {u: u}`"),
        (STEP, "svd: {a: a}, as: {v: g}", "as.v: unknown field; the fields are s, u, vh"),
        (STEP, "qr: {a: a}, as: [q, r]", "for Q add the step `form_q"),
        (STEP, "qr: {a: a}, as: {q: g}", "for Q add the step `form_q"),
        (STEP, "least_squares: {a: a, b: a}, as: [x, cond]", "as in `as: {condition: cond}`"),
        ("{g: g.npy}", "{h: g.npy}", "outputs.h: no step has `as: h`"),
        ("g.npy", "nowhere/g.npy", "outputs.g: "),
        ("g.npy", "{to: g.npy, ttl: 1h}", "outputs.g.ttl: applies to an @name"),
        ("A.npy", "missing.npy", "inputs.a: "),
        ("A.npy", '"@missing"', "inputs.a: "),
        ("A.npy", "@x", "needs quotes"),
        ("outputs: {g: g.npy}", "", "`outputs` is missing"),
        (GRAM, "", "must be a mapping of inputs, steps, outputs"),
        (GRAM, "[" * 5000, "not YAML or JSON"),
    ],
    ids=lambda text: text[:20],
)
def test_a_wrong_file_is_explained_before_any_upload(gateway, old, new, message):
    Path("job.yaml").write_text(GRAM.replace(old, new))
    before = uploaded(gateway)
    assert message in cli("run job.yaml", WRONG_INPUT).stderr
    assert uploaded(gateway) == before


@pytest.mark.parametrize(
    "new", ["b: a, alfa: 2}", "b: {name: a, op: flip}}", "b: a}, qr: {}", "b: a, c: a}"]
)
def test_the_schema_refuses_wrong_files(new):
    with pytest.raises(jsonschema.ValidationError):
        write(GRAM.replace("b: a}", new))


def test_a_retry_attaches_and_writes_its_outputs(gateway):
    first = result("run job.yaml --request-id again")
    before = uploaded(gateway)
    Path("A.npy").unlink()
    Path("g.npy").unlink()
    second = result("run job.yaml --request-id again")
    assert (first["attached"], second["attached"], second["id"]) == (False, True, first["id"])
    assert uploaded(gateway) == before
    close("g.npy", A.T @ A)

    write(GRAM.replace("b: a}", "b: a, alpha: 2}"))
    assert "request id of its own" in cli("run job.yaml --request-id again", WRONG_INPUT).stderr
    cli(f"wait {first['id']} --job-file job.yaml", WRONG_INPUT)


def test_a_retry_is_refused_once_an_input_file_has_changed():
    write(GRAM.replace("A.npy", "a-*.npy, b: b.npy"))
    np.save("a-1.npy", A)
    np.save("a-2.npy", A)
    run = f"run job.yaml --request-id {'f' * 200}"
    cli(run)
    np.save("a-2.npy", A)
    assert result(run)["attached"]

    before = os.stat("a-2.npy")
    np.save("a-2.npy", -A)
    os.utime("a-2.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "a-*.npy or b.npy has changed" in cli(run, WRONG_INPUT).stderr
    np.save("a-2.npy", A)
    np.save("a-3.npy", A)
    cli(run, WRONG_INPUT)
    Path("a-3.npy").unlink()
    Path("b.npy").unlink()
    cli(run, WRONG_INPUT)


TABLE_JOB = """
inputs: {t: {from: "-", columns: [x, "2020"], missing: nan}}
steps: [{copy: {a: t}, as: c}]
outputs: {c: "-"}
"""


def test_a_table_goes_through_pipes_and_its_options_tell_jobs_apart():
    def run(text, table="id,2020,x\nann,1.5,\n"):
        write(text)
        command = ["tilewise", "run", "job.yaml", "--request-id", "table"]
        return subprocess.run(command, input=table, capture_output=True, text=True)

    assert "pass missing: nan" in run(TABLE_JOB.replace("nan", "error")).stderr
    assert "add exclude: ['id']" in run(TABLE_JOB.replace("columns", "exclude")).stderr
    assert run(TABLE_JOB).stdout == "nan,1.5\n"
    assert "attached" in run(TABLE_JOB).stderr
    assert "has changed" in run(TABLE_JOB, "id,2020,x\nann,2.5,\n").stderr
    for old, new in [("[x, ", "["), ('"2020"', "2020"), ("columns", "exclude"), ("nan", "error")]:
        assert "has other inputs" in run(TABLE_JOB.replace(old, new)).stderr


def test_a_retry_is_refused_once_a_named_input_has_changed():
    cli("put b.npy source")
    cli("lbfgs create curvature 40 1")
    write("""
      inputs: {h: "@curvature", v: "@source"}
      steps: [{lbfgs_apply: {history: h, vector: v}, as: g}]
      outputs: {g: g.npy}
    """)
    for number, change in enumerate(["put b.npy source", "lbfgs push curvature b.npy b.npy"]):
        run = f"run job.yaml --request-id named-{number}"
        assert [result(run)["attached"] for _ in range(2)] == [False, True]
        cli(change)
        assert "@source has changed" in cli(run, WRONG_INPUT).stderr


def test_a_retry_notices_the_files_that_the_ranks_read(tmp_path, monkeypatch):
    write("""
      steps: [{load_npy: {shards: [{path: A.npy, rows: 40}], cols: 6, type: float64}, as: a}]
      outputs: {a: out.npy}
    """)
    with Gateway("--ranks=1", "--threads=1", "--device=cpu", f"--data-root={tmp_path}") as rooted:
        monkeypatch.setenv("TILEWISE_SERVER", rooted.address)
        run = "run job.yaml --request-id rooted"
        assert [result(run)["attached"] for _ in range(2)] == [False, True]
        np.save("A.npy", -A)
        assert "A.npy has changed" in cli(run, WRONG_INPUT).stderr


def test_an_attempt_that_recorded_no_digest_is_not_trusted(gateway):
    job = result("run job.yaml")
    fingerprint = gateway.client.GetJob(job_id=job["id"]).request_id.split("#")[1]
    fill = {"fill": {"type": "ELEMENT_TYPE_FLOAT64"}, "outputs": [{"name": "old"}]}
    old = gateway.client.Submit(steps=[fill], request_id=f"old#{fingerprint}#1")
    gateway.client.WaitJob(job_id=old.id)
    assert "no telling" in cli("run job.yaml --request-id old", WRONG_INPUT).stderr


def test_only_a_chosen_request_id_outlasts_other_jobs(monkeypatch):
    write("""
      inputs: {total: "@total"}
      steps: [{combine: {a: total, gamma: 1}, as: more}]
      outputs: {more: "@total"}
    """)
    np.save("zero.npy", [[0.0]])
    with Gateway("--ranks=1", "--threads=1", "--device=cpu") as busy:
        monkeypatch.setenv("TILEWISE_SERVER", busy.address)
        cli("put zero.npy total")
        cli("run job.yaml")
        cli("multiply @total @total -o square.npy")
        with tw.connect(busy.address) as s:
            s.ones(1).wait()
        chosen = result("run job.yaml --request-id add")["id"]
        # Long jobs that fail at once are the quickest to push others out of the recent ones.
        steps = [job_pb2.Step(fill={"type": "ELEMENT_TYPE_FLOAT64", "rows": 1, "cols": 1})]
        steps += [job_pb2.Step(cholesky={"a": {"step_output": {"step": i}}}) for i in range(9_999)]
        first = busy.client.Submit(steps=steps[:1]).id
        while first in (oldest := [job.id for job in busy.client.ListJobs(page_size=5).jobs]):
            busy.client.Submit(steps=steps)
        assert [job for job in oldest if job < first] == [chosen]
        assert result("run job.yaml --request-id add")["attached"]
        cli("get total -o total.npy")
    close("total.npy", [[2.0]])


def test_a_request_id_is_not_taken_for_a_longer_one():
    cli("run job.yaml --request-id day-10")
    assert not result("run job.yaml --request-id day-1")["attached"]
    assert len(result("jobs --request-id day-1")["jobs"]) == 1


def test_a_job_whose_outputs_have_expired_runs_again():
    cli("submit job.yaml --request-id brief --keep 1ms")
    cli("wait --request-id brief")
    wait = ["tilewise", "wait", "--request-id=brief", "--job-file=job.yaml"]
    eventually(lambda: subprocess.run(wait, capture_output=True).returncode == TRY_AGAIN)
    assert result("run job.yaml --request-id brief")["attempt"] == 2
    close("g.npy", A.T @ A)


def test_an_update_in_place_happens_once():
    cli("put A.npy state")
    text = """
      inputs: {a: "@state"}
      steps: [{multiply: {a: a.T, b: a}, as: g}]
      outputs: {g: "@state"}
    """
    write(text)
    for _ in range(2):
        cli("run job.yaml --request-id once")
    cli("get state -o g.npy")
    close("g.npy", A.T @ A)
    cli("put A.npy state")
    assert "cannot run again" in cli("run job.yaml --request-id once", WRONG_INPUT).stderr
    write(text.replace("as: g}", "as: g}, {copy: {a: g}}"))
    assert "only the last step" in cli("run job.yaml", WRONG_INPUT).stderr


def test_a_submitted_job_with_no_outputs_runs_to_its_end():
    write("""
      steps: [{lbfgs_create: {type: float64, rows: 40, cols: 1, slots: 3}, as: h}]
      outputs: {h: "@history"}
    """)
    cli("run job.yaml")
    write("""
      inputs: {h: "@history", s: b.npy}
      steps: [{lbfgs_push: {history: h, step: s, gradient_change: s}}]
      outputs: {}
    """)
    cli("wait " + cli("submit job.yaml").stdout)
    assert result("lbfgs show history")["pairs"] == 1


def test_submit_outlives_its_process_and_a_wait(gateway):
    with stalled_job(gateway, "submit job.yaml") as (submit, job):
        assert submit.wait() == 0
        assert result(f"wait {job} --timeout 10ms", TRY_AGAIN)["end_time"] is None
    assert result(f"wait {job} --job-file job.yaml")["state"] == "succeeded"
    close("g.npy", A.T @ A)
    assert result(f"cancel {job}")["state"] == "succeeded"


def test_a_killed_run_cancels_its_job_and_a_retry_starts_again(gateway):
    with stalled_job(gateway, "run job.yaml --request-id killed") as (run, job):
        assert result("submit job.yaml --request-id killed")["id"] == job
        run.terminate()
        assert run.wait() == -signal.SIGTERM
    cli("run job.yaml --request-id killed")
    attempts = result("jobs --request-id killed")["jobs"]
    assert [(j["attempt"], j["state"]) for j in attempts] == [(1, "cancelled"), (2, "succeeded")]
    close("g.npy", A.T @ A)


def test_a_retry_after_sigkill_attaches(gateway):
    with stalled_job(gateway, "run job.yaml --request-id crashed") as (run, job):
        run.kill()
    assert result("run job.yaml --request-id crashed")["id"] == job
    close("g.npy", A.T @ A)


def test_a_job_that_passes_its_timeout_can_be_retried(gateway):
    with stalled_job(gateway, "run job.yaml --job-timeout 10ms") as (run, _):
        assert run.wait() == TRY_AGAIN


def test_cancel(gateway):
    with stalled_job(gateway, "run job.yaml --request-id unwanted") as (run, job):
        assert result("cancel --request-id unwanted")["state"] == "cancelled"
        assert run.wait() == FAILED
    assert "cancelled" in result(f"wait {job}", FAILED)["error"]
    assert "unwanted" in cli("jobs").stdout
    cli("cancel --request-id unknown", WRONG_INPUT)
    cli("cancel", WRONG_INPUT)


def test_exit_codes_tell_retry_from_wrong(tmp_path):
    cli(f"submit job.yaml --server unix:{tmp_path}/absent", TRY_AGAIN)
    np.save("A.npy", np.zeros((40, 6)))
    write((EXAMPLES / "fit.yaml").read_text())
    assert result("run job.yaml", WRONG_INPUT)["state"] == "failed"
    assert not Path("x.npy").exists()


def test_an_idle_server_stops_once_its_last_session_has_ended():
    with Gateway("--threads=1", "--device=cpu", "--idle-exit=2s") as brief:
        session = brief.client.OpenSession()
        with pytest.raises(subprocess.TimeoutExpired):
            brief.process.wait(3)
        brief.client.CloseSession(session_id=session.id)
        assert brief.process.wait(60) == 0
    assert "not a time" in cli("serve --idle-exit soon", WRONG_INPUT).stderr


def test_a_private_pool_can_be_forbidden(monkeypatch):
    monkeypatch.setenv("TILEWISE_REQUIRE_SERVER", "1")
    cli("run job.yaml")
    monkeypatch.delenv("TILEWISE_SERVER")
    for command in ["run job.yaml", "multiply A.npy A.npy --op-a t -o g.npy"]:
        assert "TILEWISE_REQUIRE_SERVER" in cli(command, WRONG_INPUT).stderr
    with pytest.raises(tw.PreconditionError, match="TILEWISE_REQUIRE_SERVER"):
        tw.local()
