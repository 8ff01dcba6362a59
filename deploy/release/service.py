"""The programs, Open MPI's runtime and the libraries of both."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from release import fabrics
from release.toolchain import PREFIX, binutils, patchelf, vendor_folders

LAUNCHER_PROGRAMS = ("mpirun", "prte", "prted", "prterun")
# The two that are started from outside, here and on other hosts, and must be told where they live.
ENTRY_POINTS = ("mpirun", "prted")
LAUNCHER_DATA = (
    "share/openmpi/*.txt",
    "share/pmix/*.txt",
    "share/prte/**/*.txt",
    "etc/p*.conf",
    "etc/prte-default-hostfile",
)
MPI_SETTINGS = "openmpi-mca-params.conf"
# Transports that would bring in UCX, libfabric or CUDA. Open MPI runs without them.
OPTIONAL_COMPONENTS = re.compile("ucx|ucc|uct|ofi|cuda|gpusm")
OWN_LIBRARIES = "$ORIGIN/../lib"
USUAL_CUDA = "/usr/local/cuda/lib64"


def copy(source: Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(0o755 if os.access(source, os.X_OK) else 0o644)
    return target


def place(binary: Path, target: Path) -> None:
    """Copies one of the project's binaries, and points it at the release's libraries."""
    copy(binary, target).chmod(0o755)
    binutils("strip", target)
    if vendors := vendor_folders(binary):
        # Without --force-rpath, LD_LIBRARY_PATH comes first, so a site can choose its own NCCL.
        folders = dict.fromkeys([OWN_LIBRARIES, *vendors, USUAL_CUDA])
        patchelf("--set-rpath", ":".join(folders), target)
    else:
        patchelf("--force-rpath", "--set-rpath", OWN_LIBRARIES, target)


def libraries(binaries: Iterable[Path]) -> dict[str, Path]:
    """The environment's shared libraries that the binaries load, by the names that they use."""
    listing = subprocess.run(["ldd", *binaries], check=True, capture_output=True, text=True).stdout
    found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (/\S+)", listing)}
    return {name: path for name, path in found.items() if path.is_relative_to(PREFIX)}


def assemble(tree: Path, programs: list[Path]) -> list[Path]:
    """Fills the tree, and returns the files that it took from the environment."""
    launcher = [PREFIX / "bin" / name for name in LAUNCHER_PROGRAMS]
    components = [
        path
        for folder in ("openmpi", "pmix")
        for path in (PREFIX / "lib" / folder).glob("*.so")
        if not OPTIONAL_COMPONENTS.search(path.name)
    ]
    data = [path for pattern in LAUNCHER_DATA for path in PREFIX.glob(pattern)]
    for path in (*launcher, *components, *data):
        copy(path, tree / path.relative_to(PREFIX))
    for name in ENTRY_POINTS:
        (tree / "bin" / name).rename(tree / "bin" / f"{name}.real")
        copy(Path(__file__).with_name("relocate.sh"), tree / "bin" / name)
    needed = libraries([*programs, *launcher, *components])
    binaries = [copy(path, tree / "lib" / name) for name, path in needed.items()]
    binaries += [tree / path.relative_to(PREFIX) for path in components]
    fabrics.make_private(tree / "lib", binaries)
    copy(Path(__file__).with_name(MPI_SETTINGS), tree / "etc" / MPI_SETTINGS)
    for program in programs:
        place(program, tree / "bin" / program.name)
    return [*launcher, *components, *needed.values()]
