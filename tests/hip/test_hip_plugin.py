"""What can be known of the HIP plug-in without an AMD card. `./dev test hip` builds it first."""

import os
import re
import struct
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PLUGIN = ROOT / "build/bin/libtilewise_hip.so"
TOOLCHAIN = Path(os.environ["TILEWISE_PREFIX"]).with_name("hip")
STUBS = ["librocblas.so.4", "librocsolver.so.0", "librccl.so.1", "libroctx64.so.4"]

pytestmark = pytest.mark.skipif(not PLUGIN.exists(), reason="needs `./dev build hip`")
without_rocm = pytest.mark.skipif(
    not (TOOLCHAIN / "rocm").exists() or Path("/dev/kfd").exists(),
    reason="needs `./dev build hip` on a host without ROCm",
)


def bundles():
    """For each file of kernels, its code objects by architecture."""
    data = PLUGIN.read_bytes()
    for magic in re.finditer(b"__CLANG_OFFLOAD_BUNDLE__", data):
        (count,) = struct.unpack_from("<Q", data, magic.end())
        at, objects = magic.end() + 8, {}
        for _ in range(count):
            offset, size, length = struct.unpack_from("<3Q", data, at)
            target = data[at + 24 : at + 24 + length].decode()
            at += 24 + length
            if "amdgcn" in target:
                objects[target.rpartition("-")[2]] = data[magic.start() + offset :][:size]
        yield objects


def kernels(code):
    return set(re.findall(rb"\0(_Z\w+)\.kd(?=\0)", code))


def test_every_kernel_is_there_for_both_architectures_with_wavefronts_of_64():
    names = set()
    for objects in bundles():
        assert set(objects) == {"gfx90a", "gfx942"}
        assert kernels(objects["gfx90a"]) == kernels(objects["gfx942"])
        for code in objects.values():
            # In MessagePack, a small number is one byte.
            assert set(re.findall(rb"\.wavefront_size(.)", code, re.DOTALL)) == {bytes([64])}
        names |= kernels(objects["gfx90a"])
    sources = [p for p in ROOT.glob("worker/device/cuda/*.cu*") if "residues" not in p.name]
    text = "".join(path.read_text() for path in sources)
    written = re.findall(r"__global__ [^;{]*?(\w+Kernel)\(", text)
    assert len(written) == text.count("__global__") > 0
    built = b" ".join(names).decode()
    assert [name for name in written if f"{len(name)}{name}" not in built] == []


def environment(folder, stubs=STUBS, runtime=True):
    """Finds these stubs of the libraries, and the toolchain's real runtime."""
    for name in stubs:
        (folder / name).symlink_to(TOOLCHAIN / "rocm/lib" / name)
    folders = [folder, TOOLCHAIN / "lib"] if runtime else [folder]
    return os.environ | {"LD_LIBRARY_PATH": ":".join(map(str, folders))}


def refusal(folder, **present):
    command = ["tilewise", "serve", "--device", "hip", "--ranks", "1", "--listen", "127.0.0.1:0"]
    command += ["--state-dir", str(folder / "state")]
    env = environment(folder, **present)
    ended = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert ended.returncode != 0
    assert "HIP is not available" in ended.stderr
    return ended.stderr


@without_rocm
def test_no_symbol_is_undefined(tmp_path):
    command = ["ldd", "-r", PLUGIN]
    env = environment(tmp_path)
    found = subprocess.check_output(command, env=env, stderr=subprocess.STDOUT, text=True)
    assert all(name in found for name in [*STUBS, "libamdhip64.so.6"])
    assert "not found" not in found
    assert "undefined symbol" not in found


@without_rocm
@pytest.mark.parametrize("missing", STUBS)
def test_a_missing_library_is_named(tmp_path, missing):
    assert missing in refusal(tmp_path, stubs=set(STUBS) - {missing})


@without_rocm
def test_a_missing_runtime_is_named(tmp_path):
    assert "libamdhip64.so.6" in refusal(tmp_path, runtime=False)


@without_rocm
def test_a_missing_driver_is_named(tmp_path):
    assert "the amdgpu driver is missing" in refusal(tmp_path)
