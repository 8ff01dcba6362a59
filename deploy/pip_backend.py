"""What pip calls to install the repository's root: the Python SDK with the service built in.

Any Python on any system can import this module, and be told what it lacks. So the modules that
need more are imported once the prerequisites are known to be there.
"""

from __future__ import annotations

import contextlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from release import CLIENT, ROOT

OLDEST_PYTHON = (3, 12)
OLDEST_GLIBC = (2, 34)
INSTALLERS = ("micromamba", "mamba", "conda")
COMMANDS = ("bash", "cmp", "flock", "ldd")
# The wheel is unpacked at once, so time matters more than size.
COMPRESSION = 1


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    _check_prerequisites()
    import tomllib

    return tomllib.loads((ROOT / CLIENT / "pyproject.toml").read_text())["build-system"]["requires"]


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: object = None
) -> str:
    """Lets pip settle the dependencies before the long build."""
    return _run_on_client("prepare_metadata_for_build_wheel", metadata_directory)


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    _check_prerequisites()
    from release import wheels

    with tempfile.TemporaryDirectory() as folder:
        client = Path(folder, _run_on_client("build_wheel", folder))
        # These lead to pip's build environment, which the toolchain's Python must not use.
        variables = {name: os.environ[name] for name in os.environ if not name.startswith("PYTHON")}
        if subprocess.run([ROOT / "dev", "service", folder], env=variables).returncode != 0:
            sys.exit(f"The service could not be built; see above.\n{_client_alone()}")
        (tree,) = Path(folder).glob("tilewise-*-linux-x86_64")
        files = sorted(path for path in tree.rglob("*") if path.is_file())
        wheel = wheels.add_service(client, tree, files, COMPRESSION)
        shutil.move(wheel, Path(wheel_directory, wheel.name))
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    sys.exit("Tilewise has no source distribution. `./dev dist` makes its wheels.")


def _run_on_client(hook: str, output: str) -> str:
    from release import wheels
    from setuptools import build_meta

    output = os.path.abspath(output)
    with wheels.client_source() as source, contextlib.chdir(source):
        return getattr(build_meta, hook)(output)


def _check_prerequisites() -> None:
    if sys.version_info < OLDEST_PYTHON:
        wanted = _dotted(OLDEST_PYTHON)
        sys.exit(f"Tilewise needs Python {wanted} or later, not {platform.python_version()}.")
    missing = _missing_platform() or _missing_programs()
    if missing:
        sys.exit(f"Building the Tilewise service needs {missing}.\n{_client_alone()}")


def _missing_platform() -> str | None:
    system, machine = platform.system(), platform.machine()
    if (system, machine) != ("Linux", "x86_64"):
        return f"x86-64 Linux, and this is {system} on {machine}"
    library, version = platform.libc_ver()
    if library != "glibc" or tuple(map(int, version.split(".")[:2])) < OLDEST_GLIBC:
        found = f"{library} {version}" if library else "another C library"
        return f"glibc {_dotted(OLDEST_GLIBC)} or later, and this system has {found}"
    return None


def _missing_programs() -> str | None:
    missing = [command for command in COMMANDS if not shutil.which(command)]
    if not any(map(shutil.which, INSTALLERS)):
        missing.append("micromamba, mamba or conda (https://mamba.readthedocs.io)")
    return " and ".join(missing) + " on PATH" if missing else None


def _client_alone() -> str:
    """The command for the thin client, from the repository that pip has cloned."""
    origin = ""
    if shutil.which("git"):
        command = ["git", "-C", str(ROOT), "remote", "get-url", "origin"]
        origin = subprocess.run(command, capture_output=True, text=True).stdout.strip()
    origin = re.sub(r"^(https?://)[^/]*@", r"\1", origin)  # it may hold a token
    source = f"git+{origin}#subdirectory={CLIENT.as_posix()}" if "://" in origin else ROOT / CLIENT
    return f'For a service that runs elsewhere, the client is enough:\n  pip install "{source}"'


def _dotted(version: tuple[int, int]) -> str:
    return ".".join(map(str, version))
