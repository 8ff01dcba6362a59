"""The client's wheel, and the platform wheel that also carries the service."""

import base64
import contextlib
import hashlib
import re
import shutil
import stat
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

from release import CLIENT, ROOT

ENTRY_POINTS = b"[console_scripts]\ntilewise = tilewise._local:run_bundled_command\n"


@contextlib.contextmanager
def client_source() -> Iterator[Path]:
    """A copy to build from, because setuptools leaves files behind and packs them the next time."""
    generated = shutil.ignore_patterns("*_pb2*", "*.egg-info", "__pycache__", "build")
    with tempfile.TemporaryDirectory() as folder:
        for part in (CLIENT, "proto"):
            shutil.copytree(ROOT / part, Path(folder, part), ignore=generated)
        yield Path(folder, CLIENT)


def build_client(output: Path) -> Path:
    with client_source() as source:
        pip = [sys.executable, "-I", "-m", "pip", "wheel", "--quiet", "--no-deps"]
        subprocess.run([*pip, "--wheel-dir", source, source], check=True)
        (wheel,) = source.glob("*.whl")
        return Path(shutil.copy(wheel, output))


def _platform_tag(contents: list[bytes]) -> str:
    """Names the newest glibc that any of the binaries asks for."""
    minors = (minor for data in contents for minor in re.findall(rb"\0GLIBC_2\.(\d+)", data))
    return f"py3-none-manylinux_2_{max(map(int, minors))}_x86_64"


def _record(name: str, data: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
    return f'"{name}",sha256={digest},{len(data)}\n'


def add_service(client: Path, tree: Path, files: list[Path], level: int) -> Path:
    """Writes, beside the client's wheel, one that has the tree's `files` in tilewise/_service."""
    service = {f"tilewise/_service/{file.relative_to(tree)}": file for file in files}
    members = {name: file.read_bytes() for name, file in service.items()}
    tag = _platform_tag(list(members.values()))
    with zipfile.ZipFile(client) as wheel:
        members |= {name: wheel.read(name) for name in wheel.namelist()}
    stem = client.name.removesuffix("-py3-none-any.whl")
    info = f"{stem}.dist-info"
    members[f"{info}/entry_points.txt"] = ENTRY_POINTS
    members[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    del members[f"{info}/RECORD"]
    record = "".join(_record(name, data) for name, data in members.items())
    members[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    path = client.with_name(f"{stem}-{tag}.whl")
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in members.items():
            entry = zipfile.ZipInfo(name)
            mode = service[name].stat().st_mode if name in service else stat.S_IFREG | 0o644
            entry.external_attr = mode << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED, level)
    return path
