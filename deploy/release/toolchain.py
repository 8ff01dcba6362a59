"""The conda environment that the release takes its libraries from, and its tools for binaries."""

import os
import re
import subprocess
from pathlib import Path

PREFIX = Path(os.environ["TILEWISE_PREFIX"]).resolve()


def binutils(tool: str, *arguments: str | Path) -> str:
    return _output(f"x86_64-conda-linux-gnu-{tool}", *arguments)


def patchelf(*arguments: str | Path) -> str:
    return _output("patchelf", *arguments)


def vendor_folders(binary: Path) -> list[str]:
    """Where a binary's build found the libraries that `./dev` did not install, such as CUDA's."""
    linked = re.findall(r"(?:^|:)(/[^:\n]*)", patchelf("--print-rpath", binary))
    return [path for path in linked if not Path(path).resolve().is_relative_to(PREFIX.parent)]


def _output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
