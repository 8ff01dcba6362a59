import shutil
import sys

import pytest
from deployment import ROOT, SLOW, run

PROGRAMS = ("tilewise", "tilewise-gateway", "tilewise-launch", "tilewise-rank", "libtilewise.so")


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    """What `./dev dist` writes. Only a slow run has the archive and the wheels."""
    folder = tmp_path_factory.mktemp("dist")
    programs = [ROOT / "build/bin" / name for name in PROGRAMS]
    programs += ROOT.glob("build/bin/libtilewise_cuda.so")
    packing = "--level=0" if SLOW else "--no-archive"
    script = ROOT / "deploy/dist.py"
    run(sys.executable, script, "--output", folder, packing, "--programs", *programs)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def release(dist, tmp_path_factory):
    """The release, in another folder than it was made in."""
    home = tmp_path_factory.mktemp("elsewhere")
    (tree,) = dist.glob("tilewise-*-linux-x86_64")
    if SLOW:
        run("tar", "-xf", f"{tree}.tar.xz", "--strip-components=1", "-C", home)
        shutil.rmtree(tree)
    else:
        tree.replace(home)
    yield home
    shutil.rmtree(home)
