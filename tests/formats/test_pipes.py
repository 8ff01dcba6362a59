"""The CLI between other programs."""

import gzip
import io
import json
import os
import signal
import subprocess

import numpy as np
import pytest

TABLE = b"id,a,b\nx,1.5,2\ny,3,4\n"
A = np.array([[1.5, 2], [3, 4]])


@pytest.fixture(autouse=True)
def _workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_bytes(TABLE)


def shell(script, code=0):
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", script], capture_output=True, timeout=120, check=False
    )
    assert done.returncode == code, done.stderr
    return done


@pytest.mark.parametrize(
    "script",
    [
        "cat t.csv | {} -",
        "{} - <t.csv",
        "gzip <t.csv | {} /dev/stdin",
        "{} <(cat t.csv)",
        "mkfifo fifo; (sleep 0.2; cat t.csv >fifo) & {} fifo",
    ],
)
def test_reads_a_pipe(script):
    assert shell(script.format("tilewise convert --exclude id -o -")).stdout == b"1.5,2\n3,4\n"


def test_the_prefix_chooses_the_format():
    command = "tilewise convert t.csv --exclude id -o"
    np.testing.assert_array_equal(np.load(io.BytesIO(shell(f"{command} npy:-").stdout)), A)
    assert gzip.decompress(shell(f"{command} tsv.gz:-").stdout) == b"1.5\t2\n3\t4\n"
    assert shell(f"{command} mtx:- | tilewise convert - -o -").stdout == b"1.5,2\n3,4\n"
    assert b"the format must be" in shell(f"{command} xls:-", 2).stderr
    assert os.listdir() == ["t.csv"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("true", b"is empty"),
        ("printf '1,2\\n3'", b"line 2"),
        ("gzip <t.csv | head -c 20", b"the gzip"),
    ],
)
def test_a_bad_pipe_gives_no_output(source, cause):
    done = shell(f"{source} | tilewise convert - -o npy:-", 2)
    assert b"standard input: " + cause in done.stderr
    assert done.stdout == b""


def test_a_computation_prints_only_its_matrix():
    done = shell(
        "cat t.csv | tilewise multiply - - --op-a t --exclude A=id --columns B=b -o - "
        "--type float32 --json --ranks 1 --device cpu"
    )
    assert done.stdout == b"15\n20\n"
    assert json.loads(done.stderr.splitlines()[-1])["outputs"][0]["type"] == "float32"


def test_two_outputs_cannot_share_it():
    assert b"another output" in shell("tilewise qr t.csv --q - --r npy:-", 2).stderr


@pytest.mark.parametrize(
    "command", ["convert x.npy", "multiply x.npy x.npy --ranks 1 --device cpu"]
)
def test_a_closed_pipe_ends_it_quietly(command):
    np.save("x.npy", np.random.default_rng(13).standard_normal((300, 300)))
    done = shell(f"tilewise {command} -o - | head -c 1", 128 + signal.SIGPIPE)
    assert done.stderr == b""
