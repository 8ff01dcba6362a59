"""The release runs, and can be built against, wherever it is unpacked."""

import os
import re
import shutil
from pathlib import Path

import pytest
from deployment import ROOT, check_multiply, run, slow

import tilewise as tw

TOOLCHAIN = Path(os.environ["TILEWISE_PREFIX"]).resolve()
GRAM = "35 44\n44 56\n"
C_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread|util|resolv|mvec)\.so")


def test_it_multiplies_with_no_environment(release, tmp_path):
    check_multiply([release / "bin/tilewise"], tmp_path, "--ranks=2", env={})


def test_it_multiplies_through_a_link_with_nothing_else_on_the_path(release, tmp_path):
    (tmp_path / "tilewise").symlink_to(release / "bin/tilewise")
    check_multiply(["tilewise"], tmp_path, "--ranks=2", env={"PATH": str(tmp_path)})


def test_it_multiplies_from_a_folder_with_a_space_in_its_name(release, tmp_path):
    home = shutil.copytree(release, tmp_path / "my programs", copy_function=os.link)
    check_multiply([home / "bin/tilewise"], tmp_path, "--ranks=2", env={})


def test_it_loads_only_the_c_library_and_cuda_from_the_host(release):
    binaries = [path for path in release.glob("bin/*") if path.read_bytes().startswith(b"\x7fELF")]
    listing = run("ldd", *binaries, release / "lib/libtilewise.so.0", env={"PATH": os.defpath})
    loaded = dict(re.findall(r"(\S+) => (\S+)", listing))
    outside = {name for name, path in loaded.items() if not path.startswith(str(release))}
    assert "libc.so.6" in outside
    cuda = re.compile("lib(cu|nccl|nvJitLink)")
    assert [n for n in outside if not C_LIBRARY.match(n) and not cuda.match(n)] == []


def test_it_names_the_licences_of_what_it_carries(release):
    listing = (release / "share/licenses/README").read_text()
    for package in ("libgrpc", "libabseil", "openmpi", "libopenblas", "libstdcxx", "cli11"):
        assert f"\n{package} " in listing


@pytest.mark.parametrize("variable", ["TILEWISE_HOME", "PATH"])
def test_python_finds_it(release, monkeypatch, variable):
    monkeypatch.setenv("PATH", os.defpath)
    monkeypatch.setenv(variable, str(release / "bin" if variable == "PATH" else release))
    with tw.local(ranks=1, device="cpu") as session:
        (rank,) = session.status().ranks
        assert Path(f"/proc/{rank.pid}/exe").resolve() == release / "bin/tilewise-rank"


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(ROOT / "examples/cmake", tmp_path / "project")


@pytest.fixture
def compiler():
    """The host's, because the toolchain's would find the toolchain's Abseil."""
    return shutil.which("g++", path=os.defpath) or pytest.skip("the host has no g++")


def test_a_cmake_project_links_the_sdk(release, project, compiler):
    cmake, options = TOOLCHAIN / "bin/cmake", {"cwd": project, "env": {"PATH": os.defpath}}
    settings = [f"-DCMAKE_PREFIX_PATH={release}", f"-DCMAKE_CXX_COMPILER={compiler}"]
    run(cmake, "-B", "build", f"-DCMAKE_MAKE_PROGRAM={TOOLCHAIN}/bin/make", *settings, **options)
    run(cmake, "--build", "build", **options)
    assert run(project / "build/gram", env={"PATH": f"{release}/bin"}) == GRAM


@slow
def test_pkg_config_links_the_sdk(release, project, compiler):
    search = os.environ | {"PKG_CONFIG_PATH": f"{release}/lib/pkgconfig"}
    flags = run("pkg-config", "--cflags", "--libs", "tilewise", env=search).split()
    run(compiler, "-std=c++20", "gram.cc", *flags, cwd=project, env={"PATH": os.defpath})
    assert run(project / "a.out", env={"PATH": f"{release}/bin"}) == GRAM
