"""Each way to install the Python package works in a fresh virtual environment."""

import os
import shutil
import subprocess
import sys

import pytest
import tutorial
from deployment import ROOT, TOOLCHAIN, check_multiply, run, slow, without_toolchain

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


def check_whole_product(scripts, folder):
    run(scripts / "python", "-c", MULTIPLY, cwd=folder, env={})
    (program,) = scripts.parent.glob("lib/*/site-packages/tilewise/_service/bin/tilewise")
    check_multiply(without_toolchain(program), folder, "--ranks=2", env={"PATH": os.defpath})
    tutorial.follow(folder, {"PATH": f"{scripts}:{os.defpath}"})


def test_the_platform_wheel_runs_the_tutorial(dist, install, tmp_path):
    check_whole_product(install(*dist.glob("*manylinux*.whl"), "scikit-learn"), tmp_path)


@pytest.mark.timeout(5400)
def test_the_git_url_runs_the_tutorial(install, tmp_path):
    """It builds the last commit, from Bazel's disk cache where that has the parts."""
    check_whole_product(install(f"git+{ROOT.as_uri()}", "scikit-learn"), tmp_path)
    assert list(TOOLCHAIN.parent.glob("build.*")) == []


def test_the_client_wheel_works_with_the_oldest_dependencies(dist, release, install, tmp_path):
    oldest = [
        "protobuf==6.33.0",
        "grpcio==1.78.0",
        "numpy==2.0.0",
        "fastcrc==0.5",
        "tqdm==4.66.0",
    ]
    scripts = install(*dist.glob("*-any.whl"), *oldest)
    assert not (scripts / "tilewise").exists()
    command = [scripts / "python", "-c", MULTIPLY]
    alone = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True)
    assert "Install the repository's root with pip" in alone.stderr
    run(*command, cwd=tmp_path, env={"TILEWISE_HOME": str(release)})


def test_the_client_alone_installs_from_git(release, install, tmp_path):
    scripts = install(f"git+{ROOT.as_uri()}#subdirectory=client/python")
    assert not (scripts / "tilewise").exists()
    command = [scripts / "python", "-W", "error", "-c", MULTIPLY]
    run(*command, cwd=tmp_path, env={"PATH": f"{release}/bin"})


def test_pip_names_a_missing_prerequisite_before_it_builds(tmp_path):
    pip = [sys.executable, "-m", "pip", "wheel", "--no-index", f"git+{ROOT.as_uri()}"]
    variables = {"PATH": os.defpath, "TILEWISE_CACHE": str(tmp_path / "cache")}
    if any(shutil.which(name, path=os.defpath) for name in ("micromamba", "mamba", "conda")):
        pytest.skip("the system has conda")
    done = subprocess.run(pip, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert "needs micromamba, mamba or conda" in done.stderr
    assert f'pip install "git+{ROOT.as_uri()}#subdirectory=client/python"' in done.stderr
    assert list(tmp_path.iterdir()) == []
