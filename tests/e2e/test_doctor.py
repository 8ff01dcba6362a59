"""`tilewise doctor`, and the self-test that keeps a wrong device from serving."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from service import Gateway, failure

TYPES = ["float32", "float64", "complex64", "complex128"]


def doctor(*flags, code=0):
    done = subprocess.run(["tilewise", "doctor", *flags], capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout) if "--json" in flags else done.stdout


def test_every_rank_and_link_is_measured(gateway, client):
    report = doctor("--server", gateway.address, "--json")
    assert [each["rank"] for each in report["diagnoses"]] == [0, 1, 2, 3]
    for each in report["diagnoses"]:
        assert 1e7 < each["flops_per_second"] < 1e15
        assert 1e7 < each["memory_bytes_per_second"] < 1e14
        assert {link["from_rank"] for link in each["links"]} == {0, 1, 2, 3} - {each["rank"]}
        assert all(1e6 < link["bytes_per_second"] < 1e14 for link in each["links"])
    (result,) = report["results"]
    assert (result["operation"], result["order"], result["failure"]) == ("multiply", 35, "")
    assert 0 < result["residual"] < 30
    assert report["faults"] == []


def test_the_full_report_has_every_solver_in_every_type(gateway, client):
    lines = doctor("--server", gateway.address, "--full").splitlines()
    assert "transport  mpi" in lines
    assert sum("MPI" in line and str(os.uname().nodename) in line for line in lines) == 4
    for operation in "multiply", "qr", "lstsq", "cholesky", "lu", "eigh,", "svd":
        rows = [line.split() for line in lines if line.startswith(operation + " ")]
        assert [(row[-4], row[-1]) for row in rows] == [(name, "ok") for name in TYPES]


def test_a_pool_that_is_not_ready_is_a_fault(external):
    gateway, _ = external()
    assert "fault: the pool is not ready" in doctor("--server", gateway.address, code=1)


def test_a_pool_without_room_is_still_described():
    flags = ["--ranks=1", "--device=cpu", "--block-size=16", "--memory-limit=1MiB"]
    with Gateway(*flags) as gateway:
        assert "too little memory is free" in doctor("--server", gateway.address)


class TestAWrongDevice:
    @pytest.fixture(autouse=True)
    def _plugin(self, monkeypatch, tmp_path):
        plugin = Path(__file__).parents[2] / "build/tests/libstand_in.so"
        if not plugin.exists():
            pytest.skip("`./dev test` builds the plug-in")
        monkeypatch.setenv("TILEWISE_SYCL_PLUGIN", str(plugin))
        monkeypatch.setenv("STAND_IN_FAULT", "none")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def test_does_not_serve(self, monkeypatch):
        monkeypatch.setenv("STAND_IN_FAULT", "wrong products")
        message = failure("--device=sycl", "--ranks=2")
        assert "self-test" in message
        assert "Gemm on float64" in message

    def test_is_found_after_it_has_passed_once(self, monkeypatch):
        flags = ["--device=sycl", "--ranks=1", "--block-size=16"]
        with Gateway(*flags) as gateway:
            assert doctor("--server", gateway.address, "--json")["faults"] == []
        monkeypatch.setenv("STAND_IN_FAULT", "wrong products")
        with Gateway(*flags) as gateway:
            report = doctor("--server", gateway.address, "--full", code=1)
        assert "fault: rank 0, Gemm on float64: with m " in report
        assert "fault: multiply on float64" in report
        assert "on float32" not in report
