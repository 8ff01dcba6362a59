"""Files that appear whole or not at all."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from tilewise.errors import FileAccessError
from tilewise.formats.base import not_regular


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


@contextmanager
def pending_file(path: str, expected_bytes: int) -> Iterator[BinaryIO]:
    """Give a file that replaces `path` if the block ends without an exception."""
    # A link keeps pointing at the file, which is replaced where it is.
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    mode = _mode_for(path, target)
    _check_room(path, folder, expected_bytes)
    temporary = os.path.join(folder, f".tilewise-{secrets.token_hex(8)}.part")
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
