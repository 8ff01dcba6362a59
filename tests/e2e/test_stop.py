"""`tilewise stop`, and who may use it."""

import os
import subprocess

import numpy as np

from service import TIMEOUT, Client, Gateway, copy, failure, integers, is_running, refused

A = integers(4, 4)
TOKENS = {user: f"{user}-0123456789abcdef" for user in ("ada", "bob")}
WRONG_INPUT, TRY_AGAIN = 2, 75


def stop(address, token="", code=0):
    done = subprocess.run(
        ["tilewise", "stop", f"--server={address}"],
        env=os.environ | {"TILEWISE_TOKEN": token},
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
    )
    assert done.returncode == code, done.stderr
    return done.stdout + done.stderr


def test_stop_returns_when_the_service_has_gone_and_loses_nothing(service):
    service.start().submit(copy(A, name="a"))
    processes = service.gateway.processes()
    assert stop(service.address) == f"the server at {service.address} has stopped\n"
    assert not any(map(is_running, processes))
    assert service.gateway.process.wait() == 0
    assert "no Tilewise server answers" in stop(service.address, code=TRY_AGAIN)
    np.testing.assert_array_equal(service.start(ranks=1).download("a"), A)


def test_with_tokens_only_an_operator_stops_it(tmp_path):
    (tmp_path / "tokens").write_text("".join(f"{u} {token}\n" for u, token in TOKENS.items()))
    with Gateway("--device=cpu", f"--token-file={tmp_path}/tokens", "--operator=ada") as gateway:
        assert "needs a token" in stop(gateway.address, code=WRONG_INPUT)
        assert "bob is not named by --operator" in stop(gateway.address, TOKENS["bob"], WRONG_INPUT)
        bob = Client(gateway.address, TOKENS["bob"])
        with bob.channel:
            bob.run(copy(A))
        stop(gateway.address, TOKENS["ada"])
        assert gateway.process.wait(TIMEOUT) == 0
    assert "--token-file" in failure("--operator=ada")


def test_nobody_stops_a_service_that_lets_everyone_in():
    with Gateway("--device=cpu", "--insecure") as gateway:
        with refused("PERMISSION_DENIED", "SIGTERM"):
            gateway.client.StopService()
        gateway.client.run(copy(A))
