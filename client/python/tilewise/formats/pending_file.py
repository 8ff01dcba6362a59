"""Files and folders that appear whole or not at all."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tilewise.errors import FileAccessError
from tilewise.formats.base import not_regular, version_of


def _mode_for(path: str, target: str) -> int:
    """Replacing a private file must not publish it."""
    try:
        mode = os.stat(target).st_mode
    except FileNotFoundError:
        return 0o666
    if not stat.S_ISREG(mode):
        raise not_regular(path)
    return mode & 0o777 | stat.S_IWUSR


def _check_room(path: str, folder: str, size: int) -> None:
    disk = os.statvfs(folder)
    room = disk.f_bavail * disk.f_frsize
    # File systems that do not know their size report no blocks.
    if disk.f_blocks and size > room:
        raise FileAccessError(f"{path}: needs {size} bytes, but its disk has {room} free")


def _temporary_in(folder: str | Path) -> str:
    return os.path.join(folder, f".tilewise-{secrets.token_hex(8)}.part")


def _check_version(path: str, target: str | Path, version: object) -> None:
    if version_of(target) != version:
        raise FileAccessError(f"{path}: something else wrote to it during the save; save again")


@contextmanager
def pending_file(
    path: str, expected_bytes: int, keeps_contents: bool = False
) -> Iterator[BinaryIO]:
    """Give a file that replaces `path` if the block ends without an exception.

    If the new file `keeps_contents` of the old one, it needs room for them, and they must stay.
    """
    # A link keeps pointing at the file, which is replaced where it is.
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    mode = _mode_for(path, target)
    version = version_of(target)
    kept_bytes = os.path.getsize(target) if keeps_contents and version else 0
    _check_room(path, folder, expected_bytes + kept_bytes)
    temporary = _temporary_in(folder)
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if keeps_contents:
            _check_version(path, target, version)
        os.replace(temporary, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)


@contextmanager
def pending_folder(path: str, target: Path) -> Iterator[Path]:
    """Give a folder that replaces `target` if the block ends without an exception."""
    version = version_of(target)
    temporary, old = Path(_temporary_in(target.parent)), Path(_temporary_in(target.parent))
    try:
        temporary.mkdir(target.stat().st_mode & 0o777 | stat.S_IRWXU if version else 0o777)
        yield temporary
        for written in temporary.rglob("*"):
            if written.is_file():
                with written.open("rb") as file:
                    os.fsync(file.fileno())
        _check_version(path, target, version)
        try:
            if version:
                target.rename(old)  # No folder can be renamed onto a full one.
            temporary.rename(target)
        except BaseException:
            if old.exists() and temporary.exists():
                old.rename(target)
            raise
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
