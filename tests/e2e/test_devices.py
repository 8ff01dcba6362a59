"""What a pool says about its devices, and about those that it cannot use."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import psutil
import pytest

import tilewise as tw
from service import TIMEOUT, Gateway, failure

ON_CUDA = os.environ.get("TILEWISE_TEST_DEVICE") == "cuda"
# Any library that needs only the C library will do as a stand-in for a driver or a plug-in.
SOME_LIBRARY = next(
    Path(each.path) for each in psutil.Process().memory_maps() if "/libm." in each.path
)


def without(library, needed, folder):
    """A copy of `library` that needs one that does not exist, whose name ends in an X."""
    copy = folder / "plugin.so"
    copy.write_bytes(library.read_bytes().replace(b"%s.so" % needed, b"%sX.so" % needed[:-1]))
    return str(copy)


@pytest.fixture
def unusable_gpu(tmp_path, monkeypatch):
    """The host seems to have NVIDIA's driver, and the build has no plug-in."""
    shutil.copy(SOME_LIBRARY, tmp_path / "libcuda.so.1")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("TILEWISE_CUDA_PLUGIN", str(tmp_path / "absent.so"))
    return "a GPU goes unused: rank 0: CUDA is not available: there is no plug-in"


def test_ranks_describe_themselves(gateway):
    for rank in gateway.client.GetPool().ranks:
        assert rank.cores == len(os.sched_getaffinity(0))
        assert rank.device_id
        libraries = "\n".join(rank.libraries)
        assert re.search(r"^OpenBLAS [\d.]+ \(\w+ kernels\)\nOpen MPI v[\d.]+$", libraries, re.M)


def test_auto_says_why_it_takes_the_cpu(unusable_gpu):
    with Gateway("--ranks=2") as gateway:
        pool = gateway.client.GetPool()
        (warning,) = pool.warnings
        assert warning.startswith(unusable_gpu)
        assert gateway.log().count(warning) == 1
        assert pool.ranks[0].device == "cpu"


def test_the_user_of_a_private_pool_is_told_too(unusable_gpu, tmp_path):
    with pytest.warns(RuntimeWarning, match=unusable_gpu):
        tw.local().close()
    np.save(tmp_path / "a.npy", np.eye(2))
    command = ["tilewise", "multiply", "a.npy", "a.npy", "-o", "b.npy"]
    options = {"cwd": tmp_path, "capture_output": True, "text": True, "timeout": TIMEOUT}
    assert f"warning: {unusable_gpu}" in subprocess.run(command, check=True, **options).stderr
    assert "warning" not in subprocess.run([*command, "--device=cpu"], check=True, **options).stderr


def test_a_missing_plugin_or_library_is_named(tmp_path):
    absent = os.environ | {"TILEWISE_SYCL_PLUGIN": str(tmp_path / "absent.so")}
    assert "absent.so; `./dev build sycl` makes it" in failure("--device=sycl", env=absent)
    broken = os.environ | {"TILEWISE_HIP_PLUGIN": without(SOME_LIBRARY, b"libc", tmp_path)}
    assert "libX.so.6: cannot open" in failure("--device=hip", "--communicator=rccl", env=broken)


@pytest.mark.skipif(not ON_CUDA, reason="set TILEWISE_TEST_DEVICE=cuda")
def test_auto_on_a_gpu_with_and_without_cusolver(tmp_path):
    with Gateway() as gateway:
        pool = gateway.client.GetPool()
        assert (pool.ranks[0].device, list(pool.warnings)) == ("cuda:0", [])
    plugin = Path(shutil.which("tilewise-rank")).with_name("libtilewise_cuda.so")
    broken = os.environ | {"TILEWISE_CUDA_PLUGIN": without(plugin, b"libcusolver", tmp_path)}
    with Gateway(env=broken) as gateway:
        pool = gateway.client.GetPool()
        assert pool.ranks[0].device == "cpu"
        assert "libcusolveX.so" in pool.warnings[0]
