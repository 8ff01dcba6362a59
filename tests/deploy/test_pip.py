"""Each way to install the Python package works in a fresh virtual environment."""

import os
import shutil
import subprocess
import sys

import pytest
from deployment import ROOT, check_multiply, run, slow

pytestmark = slow

MULTIPLY = """
import numpy as np, tilewise as tw
assert "site-packages" in tw.__file__
a = np.arange(600.0 * 500).reshape(600, 500) % 7
with tw.local(ranks=2) as s:
    x = s.upload(a)
    assert (x.T @ x).numpy().tolist() == (a.T @ a).tolist()
"""


@pytest.fixture
def install(tmp_path):
    """Makes the environment, and returns its bin/."""

    def make(*requirements):
        run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
        pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python"]
        run(*pip, "install", "--no-compile", *requirements, env=os.environ | {"PYTHONPATH": ""})
        return tmp_path / "venv/bin"

    yield make
    shutil.rmtree(tmp_path / "venv")


def test_the_platform_wheel_needs_nothing_else(dist, install, tmp_path):
    scripts = install(*dist.glob("*manylinux*.whl"))
    run(scripts / "python", "-c", MULTIPLY, cwd=tmp_path, env={})
    check_multiply([scripts / "tilewise"], tmp_path, "--ranks=2", env={})


def test_the_client_wheel_works_with_the_oldest_dependencies(dist, release, install, tmp_path):
    oldest = ["protobuf==6.33.0", "grpcio==1.78.0", "numpy==2.0.0", "crc32c==2.7.*", "tqdm==4.66.0"]
    scripts = install(*dist.glob("*-any.whl"), *oldest)
    assert not (scripts / "tilewise").exists()
    command = [scripts / "python", "-c", MULTIPLY]
    alone = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True)
    assert "install the manylinux wheel" in alone.stderr
    run(*command, cwd=tmp_path, env={"TILEWISE_HOME": str(release)})


def test_the_last_commit_installs_from_git(release, install, tmp_path):
    scripts = install(f"git+{ROOT.as_uri()}")
    command = [scripts / "python", "-W", "error", "-c", MULTIPLY]
    run(*command, cwd=tmp_path, env={"PATH": f"{release}/bin"})
