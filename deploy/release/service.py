"""The programs, Open MPI's runtime and the libraries of both."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from release import PREFIX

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
# Transports that would bring in UCX, libfabric or CUDA. Open MPI runs without them.
OPTIONAL_COMPONENTS = re.compile("ucx|ucc|uct|ofi|cuda|gpusm")


def copy(source: Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(0o755 if os.access(source, os.X_OK) else 0o644)
    return target


def place(binary: Path, target: Path) -> None:
    """Copies one of the project's binaries, and points it at the release's libraries."""
    copy(binary, target).chmod(0o755)
    subprocess.run(["x86_64-conda-linux-gnu-strip", target], check=True)
    run_path = "$ORIGIN/../lib:/usr/local/cuda/lib64"
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", run_path, target], check=True)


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
    for name, path in needed.items():
        copy(path, tree / "lib" / name)
    for program in programs:
        place(program, tree / "bin" / program.name)
    return [*launcher, *components, *needed.values()]
