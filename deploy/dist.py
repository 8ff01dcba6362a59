"""Makes the relocatable release: the programs, Open MPI's runtime and the libraries of both.

CUDA's libraries and the C library come from the host that runs it.
"""

import argparse
import os
import re
import shutil
import subprocess
import tomllib
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PREFIX = Path(os.environ["TILEWISE_PREFIX"]).resolve()
PROGRAMS = ROOT / "bazel-bin/programs.staged"
LAUNCHER_PROGRAMS = ("mpirun", "prte", "prted", "prterun")
LAUNCHER_DATA = ("share/openmpi/*.txt", "share/pmix/*.txt", "share/prte/**/*.txt", "etc/p*.conf")
# Transports that would bring in UCX, libfabric or CUDA. Open MPI runs without them.
OPTIONAL_COMPONENTS = re.compile("ucx|ucc|uct|ofi|cuda")
RUN_PATH = "$ORIGIN/../lib:/usr/local/cuda/lib64"


def copy(source: Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(0o755 if os.access(source, os.X_OK) else 0o644)
    return target


def libraries(binaries: Iterable[Path]) -> dict[str, Path]:
    """The environment's shared libraries that the binaries load, by the names that they use."""
    listing = subprocess.run(["ldd", *binaries], check=True, capture_output=True, text=True).stdout
    found = {name: Path(path).resolve() for name, path in re.findall(r"(\S+) => (/\S+)", listing)}
    return {name: path for name, path in found.items() if path.is_relative_to(PREFIX)}


def assemble(tree: Path, programs: list[Path]) -> None:
    shutil.rmtree(tree, ignore_errors=True)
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
    # Open MPI's own `mpirun` must be told where it now lives; the script in its place does that.
    (tree / "bin/mpirun").rename(tree / "bin/mpirun.real")
    copy(ROOT / "deploy/mpirun", tree / "bin/mpirun")
    for name, path in libraries([*programs, *launcher, *components]).items():
        copy(path, tree / "lib" / name)
    for program in programs:
        placed = copy(program, tree / "bin" / program.name)
        subprocess.run(["x86_64-conda-linux-gnu-strip", placed], check=True)
        subprocess.run(["patchelf", "--force-rpath", "--set-rpath", RUN_PATH, placed], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev dist", description=__doc__)
    parser.add_argument("--also", nargs="+", type=Path, default=[], help="more programs for bin/")
    parser.add_argument("--output", type=Path, default=ROOT / "dist", help="the folder to fill")
    parser.add_argument("--no-archive", action="store_true", help="stop before compressing")
    args = parser.parse_args()
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    tree = args.output / f"tilewise-{version}-linux-x86_64"
    assemble(tree, [*PROGRAMS.iterdir(), *args.also])
    print(tree)
    if not args.no_archive:
        archive = f"{tree}.tar.xz"
        subprocess.run(
            ["tar", "-I", "xz -T0", "-cf", archive, "-C", tree.parent, tree.name], check=True
        )
        print(archive)


if __name__ == "__main__":
    main()
