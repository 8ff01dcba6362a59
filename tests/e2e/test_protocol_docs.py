"""Runs the examples of docs/api.md as they are printed."""

import base64
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

from service import TIMEOUT, Gateway

ROOT = Path(__file__).parents[2]


def example(start):
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)
    return next(block for block in blocks if block.startswith(start))


def output(command, **variables):
    environment = {**os.environ, "PYTHONPATH": "", **variables}
    return subprocess.check_output(command, cwd=ROOT, env=environment, text=True, timeout=TIMEOUT)


def test_a_stock_client_moves_100_mb(tmp_path):
    output(["sh", "-ec", example("protoc")], OUT=str(tmp_path))
    (tmp_path / "client.py").write_text(example("import os"))
    with Gateway("--ranks=2") as gateway:
        printed = output([sys.executable, tmp_path / "client.py"], TILEWISE_SERVER=gateway.address)
        assert printed == "correct: True\n"
        pool = gateway.client.GetPool()
        assert (pool.bytes_uploaded, pool.bytes_downloaded) == (100_080_000, 100_000_000)


def test_grpcurl(gateway):
    printed = output(["sh", "-ec", example("grpcurl")], TILEWISE_SERVER=gateway.address)
    assert '"status": "SERVING"' in printed
    assert "POOL_STATE_READY" in printed
    assert base64.b64encode(struct.pack("<d", 11)).decode() in printed
