"""Each engine runs its example from deploy/workflows on a live service, through one retry."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))
from service import Gateway

EXAMPLES = Path(__file__).parents[2] / "deploy" / "workflows"
ENGINES = os.environ.get("TILEWISE_TEST_ENGINES")
pytestmark = [
    pytest.mark.skipif(not ENGINES, reason="run by `./dev test integrations`"),
    pytest.mark.timeout(900),
]

# The first call that writes x.npy loses it and asks for a retry, as if its host had failed.
FLAKY = """#!/bin/sh
echo "$1" >> {folder}/calls
{program} "$@" || exit
for x in x.npy {folder}/x.npy; do
  if [ -e "$x" ] && mkdir {folder}/failed 2>/dev/null; then rm "$x"; exit 75; fi
done
"""


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    np.save("A.npy", random.standard_normal((60, 5)))
    np.save("b.npy", random.standard_normal((60, 1)))
    flaky = tmp_path / "bin" / "tilewise"
    flaky.parent.mkdir()
    program = shlex.quote(shutil.which("tilewise"))
    flaky.write_text(FLAKY.format(folder=shlex.quote(str(tmp_path)), program=program))
    flaky.chmod(0o755)
    with Gateway("--ranks=2", "--threads=1", "--device=cpu") as gateway:
        monkeypatch.setenv("PATH", f"{flaky.parent}:{os.environ['PATH']}")
        monkeypatch.setenv("TILEWISE_SERVER", gateway.address)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path / "airflow"))
        monkeypatch.setenv("DO_NOT_TRACK", "1")
        monkeypatch.setenv("SCARF_ANALYTICS", "false")
        yield gateway


def engine(name, *arguments, succeeds=True):
    command = [Path(ENGINES, name, "bin", name), *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert (done.returncode == 0) == succeeds, done.stdout
    return done.stdout


def calls():
    return Path("calls").read_text().split()


def check_fit(server, jobs=1):
    """The answer is right, and the retry neither uploaded nor computed again."""
    a, b = np.load("A.npy"), np.load("b.npy")
    x = np.linalg.lstsq(a, b)[0]
    np.testing.assert_allclose(np.load("x.npy"), x, atol=1e-12)
    np.testing.assert_allclose(np.load("residual.npy"), b - a @ x, atol=1e-12)
    assert len(server.client.ListJobs().jobs) == jobs
    assert server.client.GetPool().bytes_uploaded == jobs * (a.nbytes + b.nbytes)


def test_airflow(server, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW__CORE__DAGS_FOLDER", str(EXAMPLES / "airflow"))
    monkeypatch.setenv("AIRFLOW__CORE__LOAD_EXAMPLES", "false")
    engine("airflow", "db", "migrate")
    run = ["dags", "test", "tilewise_fit", "--conf", json.dumps({"folder": str(tmp_path)})]
    engine("airflow", *run)
    # Each try submits, waits in the trigger, and writes the outputs.
    assert calls() == ["submit", "wait", "wait"] * 2
    check_fit(server)

    Path("calls").unlink()
    np.save("b.npy", np.ones((7, 1)))
    assert "step 0 (least_squares)" in engine("airflow", *run, succeeds=False)
    assert calls() == ["submit"], "a wrong job is not retried"


def test_a_killed_airflow_trigger_cancels_its_job(server):
    for name in "Ab":
        subprocess.run(["tilewise", "put", f"{name}.npy", name], check=True)
    kill = (
        "import asyncio, tilewise.airflow as a; input('imported\\n');"
        "asyncio.run(a.TilewiseJobTrigger('r').on_kill())"
    )
    python = [Path(ENGINES, "airflow/bin/python"), "-c", kill]
    with subprocess.Popen(python, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as trigger:
        # Airflow is slow to import, and the gateway gives up on ranks that stay stopped.
        assert b"imported\n" in trigger.stdout
        ranks = server.ranks()
        for rank in ranks:
            rank.suspend()
        try:
            submit = ["tilewise", "submit", EXAMPLES / "fit.yaml", "--request-id=r"]
            subprocess.run([*submit, "--input", "a=@A", "b=@b"], check=True)
            trigger.communicate(b"\n")
        finally:
            for rank in ranks:
                rank.resume()
    assert "cancelled" in server.client.ListJobs().jobs[0].error.message


def test_snakemake(server):
    run = ["--cores=1", "--snakefile", EXAMPLES / "snakemake" / "Snakefile"]
    engine("snakemake", *run)
    assert calls() == ["run", "run"]
    check_fit(server)

    np.save("b.npy", 2 * np.load("b.npy"))
    engine("snakemake", *run)
    check_fit(server, jobs=2)


def test_cwltool(server):
    run = ["--no-container", EXAMPLES / "cwl" / "tilewise-run.cwl", "--job", EXAMPLES / "fit.yaml"]
    run += ["--data=A.npy", "--data=b.npy", "--results=x.npy", "--results=residual.npy"]
    run += [f"--server={server.address}", "--request_id=cwl-1"]
    # cwltool reports a temporary failure and leaves the retry to its caller.
    assert "temporaryFail" in engine("cwltool", *run, succeeds=False)
    engine("cwltool", *run)
    assert json.loads(Path("tilewise-report.json").read_text())["attached"]
    check_fit(server)


def test_the_command_of_the_argo_template(server):
    """Argo itself needs a cluster, and does not run here."""
    text = (EXAMPLES / "argo" / "tilewise-run.yaml").read_text()
    shutil.copy(EXAMPLES / "fit.yaml", ".")
    values = {
        "inputs.parameters.job": "fit.yaml",
        "inputs.parameters.server": server.address,
        "workflow.uid": "1",
    }
    for name, value in values.items():
        text = text.replace("{{" + name + "}}", value)
    container = yaml.safe_load(text)["spec"]["templates"][0]["container"]
    environment = os.environ | {each["name"]: each["value"] for each in container["env"]}
    command = container["command"] + container["args"]
    assert [subprocess.run(command, env=environment).returncode for _ in range(2)] == [75, 0]
    check_fit(server)
