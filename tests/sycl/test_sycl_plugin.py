"""How the SYCL plug-in starts and refuses. `./dev test sycl` runs this beside the other suites."""

import os
import subprocess
from pathlib import Path

import pytest

import tilewise as tw

PLUGIN = Path(__file__).parents[2] / "build/bin/libtilewise_sycl.so"

pytestmark = pytest.mark.skipif(
    os.environ.get("TILEWISE_TEST_DEVICE") != "sycl", reason="needs `./dev test sycl`"
)


def test_it_holds_nothing_of_the_cpu_back_end():
    symbols = subprocess.check_output(["nm", "--demangle", PLUGIN], text=True)
    assert "SyclStream" in symbols
    assert "CpuStream" not in symbols
    assert "openblas" not in subprocess.check_output(["ldd", PLUGIN], text=True)


def test_a_missing_driver_is_named(monkeypatch):
    monkeypatch.setenv("ONEAPI_DEVICE_SELECTOR", "cuda:*")
    with pytest.raises(tw.Error, match=r"SYCL is not available: .*driver"):
        tw.local(ranks=1, device="sycl")


@pytest.mark.parametrize("library", ["libsycl.so.8", "libmkl_sycl_lapack.so.5"])
def test_a_missing_library_is_named(monkeypatch, tmp_path, library):
    changed = tmp_path / PLUGIN.name
    absent = f"absent-{library}"
    subprocess.check_call(
        ["patchelf", "--replace-needed", library, absent, "--output", changed, PLUGIN]
    )
    monkeypatch.setenv("TILEWISE_SYCL_PLUGIN", str(changed))
    with pytest.raises(tw.Error, match=f"SYCL is not available: .*{absent}"):
        tw.local(ranks=1, device="sycl")


def test_compiled_kernels_outlast_a_pool(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with tw.local(ranks=1, device="sycl"):
        pass
    assert list(tmp_path.glob("libsycl_cache/**/*.bin"))


def test_the_doctor_finds_no_fault():
    command = ["tilewise", "doctor", "--device", "sycl", "--ranks", "1", "--full", "--json"]
    report = subprocess.check_output(command, text=True)
    assert "sycl:0" in report
    assert "oneMKL 2025.3" in report
