"""The release runs, and can be built against, wherever it is unpacked."""

import os
import re
import shutil
from pathlib import Path

import pytest
from deployment import ROOT, TOOLCHAIN, check_multiply, run, serving, slow, without_toolchain

import tilewise as tw

GRAM = "35 44\n44 56\n"
# What NCCL and its network plug-ins load, and a function of each.
FABRICS = {
    "libnl-3.so.200": "nl_socket_alloc",
    "libnl-route-3.so.200": "rtnl_link_get",
    "libibverbs.so.1": "ibv_get_device_list",
    "librdmacm.so.1": "rdma_create_id",
    "libefa.so.1": "efadv_query_device",
    "libfabric.so.1": "fi_getinfo",
    "libucs.so.0": "ucs_status_string",
    "libucm.so.0": "ucm_set_event_handler",
    "libuct.so.0": "uct_query_components",
    "libucp.so.0": "ucp_init_version",
    "libucc.so.1": "ucc_init_version",
}
C_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread|util|resolv|mvec)\.so")


def test_it_multiplies_with_no_environment(release, tmp_path):
    check_multiply([release / "bin/tilewise"], tmp_path, "--ranks=2", env={})


@pytest.mark.parametrize("flags", [[], ["--launcher=mpirun"]])
def test_it_serves_once_the_toolchain_is_gone(release, tmp_path, flags):
    command = [release / "bin/tilewise", "serve", "--scratch", "--ranks=2", "--device=cpu", *flags]
    with serving(without_toolchain(*command), tmp_path) as address:
        check_multiply([release / "bin/tilewise"], tmp_path, f"--server={address}", env={})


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


def test_nccl_gets_the_hosts_fabric_libraries(release, compiler, tmp_path):
    """The toolchain's copies stand in for the host's, and a preloaded library for NCCL."""
    for name in FABRICS:
        (tmp_path / name).symlink_to(TOOLCHAIN / "lib" / name)
    loads = "".join(f'load("{name}", "{symbol}");' for name, symbol in FABRICS.items())
    probe = ["-shared", "-fPIC", f"-DLOADS={loads}", "-o", "nccl.so"]
    source = Path(__file__).with_name("load_like_nccl.c")
    run(compiler, "-x", "c", *probe, source, cwd=tmp_path, env={"PATH": os.defpath})
    variables = {"LD_PRELOAD": tmp_path / "nccl.so", "LD_LIBRARY_PATH": tmp_path}
    answers = run(release / "bin/tilewise-rank", "--version", env=variables).splitlines()
    assert list(map(Path, answers[: len(FABRICS)])) == [tmp_path / name for name in FABRICS]


def test_the_fabric_libraries_look_for_no_drivers_in_the_toolchain(release):
    private = list(release.glob("lib/libtilewise_*"))
    assert len(private) == len(FABRICS)
    assert [path.name for path in private if bytes(TOOLCHAIN) in path.read_bytes()] == []


def test_the_library_path_chooses_nccl(release, tmp_path):
    plugin = release / "bin/libtilewise_cuda.so"
    if not plugin.exists():
        pytest.skip("built without CUDA")
    (tmp_path / "libnccl.so.2").symlink_to(release / "lib/libz.so.1")
    listing = run("ldd", plugin, env={"PATH": os.defpath, "LD_LIBRARY_PATH": tmp_path})
    assert f"libnccl.so.2 => {tmp_path}/" in listing
    assert "not found" not in listing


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
