"""The release carries the licence of all that it holds code from."""

import json
import os
import subprocess
import sys

import pytest
from deployment import ROOT, TOOLCHAIN

HEADER_ONLY = ("cli11", "cpp-httplib", "fast_float", "nlohmann_json")


def texts(release, part):
    files = (release / "share/licenses" / part).rglob("*")
    return "".join(path.read_text(errors="replace") for path in files if path.is_file())


@pytest.fixture(scope="module")
def packages():
    return [json.loads(record.read_text()) for record in TOOLCHAIN.glob("conda-meta/*.json")]


def test_every_library_and_program_has_its_text(release, packages):
    owners = {file: package["name"] for package in packages for file in package["files"]}
    files = [*release.glob("lib/**/*.so*"), *release.glob("bin/*")]
    parts = set(HEADER_ONLY)
    for file in files:
        if file.name.startswith(("tilewise", "libtilewise.")) or file.match("bin/*.so"):
            continue
        name = str(file.relative_to(release)).replace("tilewise_", "").removesuffix(".real")
        parts.add(owners[str((TOOLCHAIN / name).resolve().relative_to(TOOLCHAIN))])
    assert {"libsqlite", "openmpi", "rdma-core"} < parts
    listing = (release / "share/licenses/README").read_text()
    assert [part for part in parts if f"\n{part} " not in listing] == []
    assert [part for part in parts if len(texts(release, part)) < 200] == []


@pytest.mark.parametrize(
    ("part", "words"),
    [
        ("libsqlite", "disclaims copyright"),
        ("libstdcxx", "RUNTIME LIBRARY EXCEPTION"),
        ("libstdcxx", "GNU GENERAL PUBLIC LICENSE"),
        ("libgfortran5", "GNU GENERAL PUBLIC LICENSE"),
        ("libgcc", "GNU LESSER GENERAL PUBLIC LICENSE"),
    ],
)
def test_texts_that_their_packages_leave_out_are_added(release, part, words):
    assert words in texts(release, part)


def test_what_the_cuda_plugin_has_compiled_in_has_its_text(release):
    if not (release / "bin/libtilewise_cuda.so").exists():
        pytest.skip("built without CUDA")
    for part in ("cuda-runtime", "cuda-cccl", "cuda-nvtx"):
        assert "License" in texts(release, part)


def test_a_missing_text_stops_the_release(packages, tmp_path):
    """As after conda's cache has been cleaned."""
    (tmp_path / "conda-meta").mkdir()
    for package in packages:
        if package["name"] == "cli11":
            package = package | {"extracted_package_dir": str(tmp_path / "cleaned")}
            (tmp_path / "conda-meta/cli11.json").write_text(json.dumps(package))
    script = "import dist; dist.service.assemble = lambda *_: []; dist.main()"
    command = [sys.executable, "-c", script, "--output", tmp_path, "--programs", "tilewise"]
    variables = os.environ | {"TILEWISE_PREFIX": str(tmp_path)}
    done = subprocess.run(
        command, cwd=ROOT / "deploy", env=variables, capture_output=True, text=True
    )
    assert "There is no licence text for cli11." in done.stderr
    assert done.stderr.endswith("A release must carry every licence.\n")
    assert done.returncode == 1
