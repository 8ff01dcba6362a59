"""The build finds CUDA and NCCL where they are usually installed, and says why it does without."""

import os
import shutil
import subprocess

import pytest
from deployment import ROOT, TOOLCHAIN, run, slow

TOOLKIT = "usr/local/cuda"


def touch(root, *files):
    for file in files:
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).touch()


def install_toolkit(root, release="13.0"):
    touch(root / TOOLKIT, "bin/nvcc", "include/cublas_v2.h", "include/cusolverDn.h")
    nvcc = root / TOOLKIT / "bin/nvcc"
    nvcc.write_text(f"#!/bin/sh\necho 'Cuda compilation tools, release {release}, V{release}.1'\n")
    nvcc.chmod(0o755)


def find(root, **variables):
    variables = {"PATH": f"{root / TOOLKIT}/bin:{os.defpath}"} | variables
    command = [ROOT / "tools/find_cuda.sh", root]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("home", "libraries"),
    [
        (TOOLKIT, "lib64"),
        ("usr", "lib/x86_64-linux-gnu"),
        ("usr", "lib64"),
        ("usr/local", "lib"),
        ("site", "lib"),
    ],
)
def test_nccl_is_found(tmp_path, home, libraries):
    install_toolkit(tmp_path)
    files = [f"{home}/include/nccl.h", f"{home}/{libraries}/libnccl.so"]
    touch(tmp_path, *files)
    found = find(tmp_path, NCCL_HOME=str(tmp_path / home) if home == "site" else "")
    assert found.stdout.split() == [str(tmp_path / path) for path in (TOOLKIT, *files)]
    assert found.stderr == ""


@pytest.mark.parametrize(
    ("release", "removed", "cause"),
    [
        ("13.0", "bin/nvcc", "bin/nvcc; set CUDA_HOME"),
        ("13.0", "include/cusolverDn.h", "cusolverDn.h; set CUDA_HOME"),
        ("13.0", "include/nccl.h", "install NCCL's development package"),
        ("13.0", "lib64/libnccl.so", "install NCCL's development package"),
        ("12.8", "nothing", "has CUDA 12"),
    ],
)
def test_it_says_why_cuda_is_left_out(tmp_path, release, removed, cause):
    install_toolkit(tmp_path, release)
    touch(tmp_path / TOOLKIT, "include/nccl.h", "lib64/libnccl.so")
    (tmp_path / TOOLKIT / removed).unlink(missing_ok=True)
    home = str(tmp_path / TOOLKIT)
    left_out, required = (find(tmp_path, CUDA_HOME=home, TILEWISE_CUDA=want) for want in ("", "1"))
    assert (left_out.returncode, left_out.stdout, required.returncode) == (0, "", 1)
    assert left_out.stderr.startswith("Building without CUDA: ")
    assert cause in left_out.stderr
    assert cause in required.stderr


def test_cuda_can_be_turned_off(tmp_path):
    found = find(tmp_path, TILEWISE_CUDA="0")
    assert (found.stdout, found.stderr) == ("", "Building without CUDA: TILEWISE_CUDA is 0.\n")


@slow
def test_bazel_links_an_nccl_from_outside_the_toolkit(tmp_path):
    """An NCCL of one function lies beside a header that must not be read, as in /usr/include."""
    variables = os.environ | {"TILEWISE_CUDA": ""}
    if not run(ROOT / "tools/find_cuda.sh", env=variables):
        pytest.skip("there is no CUDA toolkit")
    nccl, workspace = tmp_path / "usr", tmp_path / "workspace"
    touch(nccl, "include/nccl.h", "lib/nccl.c")
    (nccl / "include/nccl.h").write_text('extern "C" int ncclFromOutside();\n')
    (nccl / "include/stdio.h").write_text("#error the system's C library\n")
    (nccl / "lib/nccl.c").write_text("int ncclFromOutside(void) { return 0; }\n")
    link = ["-shared", "-fPIC", "-Wl,-soname,libnccl.so", "-o", "libnccl.so", "nccl.c"]
    run(TOOLCHAIN / "bin/gcc", *link, cwd=nccl / "lib")
    shutil.copytree(ROOT / "tools", workspace / "tools")
    for name in ("dev", "environment.yml", "WORKSPACE", ".bazelrc", ".bazelignore"):
        shutil.copy(ROOT / name, workspace)
    (workspace / "BUILD").write_text(
        'cc_binary(name = "a", srcs = ["a.cc"], deps = ["@cuda//:nccl"])'
    )
    includes = "".join(f"#include <{name}.h>\n" for name in ("stdio", "cuda_runtime_api", "nccl"))
    (workspace / "a.cc").write_text(includes + "int main() { return ncclFromOutside(); }\n")
    bazel = [workspace / "dev", "bazel"]
    variables["NCCL_HOME"] = str(nccl)
    try:
        run(*bazel, "build", "//:a", env=variables)
        run(workspace / "bazel-bin/a", env={"LD_LIBRARY_PATH": nccl / "lib"})
    finally:
        run(*bazel, "clean", "--expunge", env=variables)
