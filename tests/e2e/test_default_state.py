"""The state directory of a service that was given none."""

import os
import re
import subprocess

import numpy as np
import pytest

import tilewise as tw
from service import TIMEOUT, Gateway, failure, integers

A = integers(3, 3)
ENVIRONMENT = {k: v for k, v in os.environ.items() if k not in ("HOME", "XDG_STATE_HOME")}


def serve(folder, **options):
    variables = options.pop("variables", {"HOME": str(folder)})
    return Gateway("--device=cpu", scratch=False, env=ENVIRONMENT | variables, **options)


def state_of(gateway):
    return re.search("keeping state in (.*)", gateway.log())[1]


def names(gateway):
    return [matrix.name for matrix in gateway.client.ListMatrices().matrices]


def test_each_address_keeps_its_matrices_through_a_kill(tmp_path_factory):
    home = tmp_path_factory.mktemp("h")
    one, two = f"unix:{home}/one", f"unix:{home}/two"
    with serve(home, listen=one) as first, serve(home, listen=two) as second:
        assert state_of(first).startswith(f"{home}/.local/state/tilewise/unix-")
        first.client.upload(A, name="a")
        assert names(second) == []
        refusal = failure(f"--listen={one}", scratch=False, env=ENVIRONMENT | {"HOME": str(home)})
        assert f"cannot listen on {one}: the state directory {state_of(first)} is in use" in refusal
        first.process.kill()
    with serve(home, listen=one) as again:
        np.testing.assert_array_equal(again.client.download("a"), A)


def test_services_on_port_0_are_told_apart_by_their_address_files(tmp_path):
    variables = {"XDG_STATE_HOME": str(tmp_path), "HOME": "/proc/absent"}

    def start(name):
        (tmp_path / name).unlink(missing_ok=True)
        return serve(tmp_path, variables=variables, address_file=tmp_path / name)

    with start("one") as first, start("two") as second, start("two") as twin:
        assert state_of(first).startswith(f"{tmp_path}/tilewise/127.0.0.1:0-")
        assert state_of(twin) == state_of(second) + ".2"
        first.client.upload(A, name="a")
        second.client.upload(-A, name="a")
    with start("two") as second:
        np.testing.assert_array_equal(second.client.download("a"), -A)


@pytest.mark.parametrize(
    ("variables", "fragment"),
    [
        ({}, "neither XDG_STATE_HOME nor HOME"),
        ({"XDG_STATE_HOME": "relative"}, "neither XDG_STATE_HOME nor HOME"),
        ({"HOME": "/dev/null"}, "cannot keep a state directory in /dev/null/.local/state/tilewise"),
    ],
)
def test_without_a_home_the_error_names_both_ways_on(tmp_path, variables, fragment):
    message = failure(scratch=False, env=ENVIRONMENT | variables, cwd=tmp_path)
    assert fragment in message
    assert "give --state-dir DIR, or --scratch" in message


def test_a_private_pool_keeps_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    with tw.local(device="cpu") as session:
        session.upload(A, "a")
    np.save(tmp_path / "a.npy", A)
    command = ["tilewise", "multiply", "a.npy", "a.npy", "-o", "c.npy", "--device=cpu"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=TIMEOUT)
    assert not (tmp_path / "state").exists()


def test_recover_takes_only_a_folder_that_exists_and_is_not_in_use(tmp_path):
    def recover(*arguments):
        command = ["tilewise-gateway", "recover", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)
        return done.returncode, done.stdout + done.stderr

    with Gateway("--device=cpu", f"--state-dir={tmp_path}") as gateway:
        gateway.client.upload(A, name="a")
        assert recover(tmp_path) == (
            1,
            f"tilewise recover: the state directory {tmp_path} is in use by another service\n",
        )
    assert recover(tmp_path)[0] == 0
    assert recover(tmp_path / "absent")[0] == recover()[0] == 2
    assert not (tmp_path / "absent").exists()
    status, text = recover("--help")
    assert status == 0
    assert "tilewise recover" in text
