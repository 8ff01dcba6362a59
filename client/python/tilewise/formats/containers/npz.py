"""Reads NumPy's .npz format: a zip archive of .npy files, compressed or not."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from tilewise.formats.base import MatrixSource, open_regular
from tilewise.formats.containers.common import Format, choose_key, label_of
from tilewise.formats.npy import open_npy_stream

_NPZ = Format(".npz")


@contextmanager
def _open(path: str) -> Iterator[zipfile.ZipFile]:
    with open_regular(path) as file, _NPZ.errors(path), zipfile.ZipFile(file) as archive:
        yield archive


def open_npz(path: str, key: str | None) -> MatrixSource:
    with _open(path) as archive:
        members = {name.removesuffix(".npy"): name for name in archive.namelist()}
    key = choose_key(path, key, members)
    member = members[key]

    @contextmanager
    def open_member() -> Iterator[tuple[IO[bytes], int]]:
        # `zipfile` checks the member's CRC when it reads the last byte.
        with _open(path) as archive, archive.open(member) as file:
            yield file, archive.getinfo(member).file_size

    return open_npy_stream(label_of(path, key), open_member)
