"""Times ELPA2 through peers/elpa.cc.

conda-forge's ELPA needs another build of OpenBLAS than the toolchain's, so the first use installs
it in an environment of its own beside that.
"""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness import Timer, run_program
from scalapack import Setting

VERSION = "2026.02.002"
# How many reflectors each of its AVX2 kernels applies at once.
KERNEL_WIDTHS = (2, 4, 6)

_ROOT = Path(__file__).parents[1]


def _installer() -> str | None:
    return next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)


def can_install() -> bool:
    return "TILEWISE_PREFIX" in os.environ and _installer() is not None


@functools.cache
def _prefix() -> Path:
    """Installs ELPA if need be, and builds the program."""
    prefix = Path(os.environ["TILEWISE_PREFIX"]).with_name(f"elpa-{VERSION}")
    program = prefix / "bin/elpa-peer"
    if not program.exists():
        print(f"Installing ELPA into {prefix}", file=sys.stderr)
        shutil.rmtree(prefix, ignore_errors=True)
        install = [_installer(), "create", "--quiet", "--yes", "--prefix", prefix]
        install += ["--override-channels", "--channel=conda-forge", f"elpa={VERSION}=*openmpi*"]
        subprocess.run(list(map(str, install)), check=True, stdout=subprocess.DEVNULL)
    build = ["g++", "-std=c++20", "-O2", f"-I{_ROOT}", f"{_ROOT}/bench/peers/elpa.cc"]
    build += [f"-I{prefix}/include", f"-I{prefix}/include/elpa", f"-L{prefix}/lib"]
    build.append(f"-Wl,-rpath,{prefix}/lib")
    subprocess.run([*build, "-lelpa", "-lmpi", "-o", str(program)], check=True)
    return prefix


def timer(kernel_width: int, n: int, setting: Setting) -> Timer:
    prefix = _prefix()
    command = ("elpa-peer", setting.rows, setting.cols, setting.block, kernel_width, n)
    environment = {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "OMP_NUM_THREADS": "1"}
    ranks = setting.rows * setting.cols
    return lambda: float(run_program(*command, ranks=ranks, **environment)[0]["seconds"])


def fastest_kernel(ranks: int, n: int) -> int:
    return min(KERNEL_WIDTHS, key=lambda width: timer(width, n, Setting(1, ranks, 64))())
