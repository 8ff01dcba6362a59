"""Finds and checks a variable of a MATLAB 5 to 7 file, before SciPy decodes it.

SciPy crashes on a damaged type tag, and cannot list a file that holds one of MATLAB's objects.
"""

import io
import math
import os
import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

HEADER_BYTES = 128

# The types of elements.
_MATRIX, _COMPRESSED = 14, 15
_PLAIN = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
# The classes of matrices, and the flag of a complex one.
_SPARSE, _OBJECT, _COMPLEX = 5, 17, 0x800
_NESTING = {1, 2, 3, 16, _OBJECT}
# Holds a variable's flags, sizes and name, compressed or not.
_START_BYTES = 4096


class Variables:
    """Raises `ValueError`, or an error of `struct` or `zlib`, for a damaged file."""

    def __init__(self, file: BinaryIO, header: bytes) -> None:
        self._file, self._header = file, header
        self._order = "<" if header.endswith(b"IM") else ">"
        #: Where each variable starts, by its name.
        self.offsets: dict[str, int] = {}
        offset, end = HEADER_BYTES, os.fstat(file.fileno()).st_size
        while offset < end:
            start, size = self._read(offset, _START_BYTES)
            if offset + size > end:
                raise ValueError(f"it is truncated: it has {end} bytes of at least {offset + size}")
            parts = (data for _, data in self._elements(start[8:]))
            if self._flags(next(parts)) & 0xFF != _OBJECT:
                next(parts)  # Its sizes.
            if name := bytes(next(parts)).decode("latin-1"):
                self.offsets[name] = offset
            offset += size

    def file_of(self, name: str) -> io.BytesIO:
        """A file with that variable alone."""
        variable, _ = self._read(self.offsets[name])
        self._check(variable[8:])
        return io.BytesIO(self._header + variable)

    def _read(self, offset: int, limit: int | None = None) -> tuple[memoryview, int]:
        """A variable with its tag, or the start of it, and its size in the file."""
        self._file.seek(offset)
        kind, size = struct.unpack(f"{self._order}II", tag := self._file.read(8))
        data = self._file.read(min(size, limit or size))
        if kind != _COMPRESSED:
            return memoryview(tag + data), 8 + size
        data = zlib.decompressobj().decompress(data, limit) if limit else zlib.decompress(data)
        return memoryview(data), 8 + size

    def _elements(self, data: memoryview) -> Iterator[tuple[int, memoryview]]:
        while data:
            kind, size = struct.unpack_from(f"{self._order}II", data)
            if kind >> 16:  # A small element has its size, its type and its data in 8 bytes.
                yield kind & 0xFFFF, data[4:8][: kind >> 16]
                data = data[8:]
            else:
                yield kind, data[8 : 8 + size]
                data = data[8 + size + -size % 8 :]

    def _flags(self, data: memoryview) -> int:
        return int(struct.unpack(f"{self._order}II", data)[0])

    def _check(self, matrix: memoryview) -> None:
        if not (elements := list(self._elements(matrix))):
            return
        flags = self._flags(elements[0][1])
        nests = flags & 0xFF in _NESTING
        count = (6 if flags & 0xFF == _SPARSE else 4) + bool(flags & _COMPLEX)
        if not nests and len(elements) != count:
            raise ValueError(f"an array has {len(elements)} parts in place of {count}")
        if nests and flags & 0xFF != _OBJECT:  # SciPy makes room for all cells before it reads one.
            sizes = struct.iter_unpack(f"{self._order}I", elements[1][1])
            if (cells := math.prod(size for (size,) in sizes)) > len(matrix):
                raise ValueError(f"an array of {len(matrix)} bytes claims {cells} cells")
        for kind, data in elements:
            if nests and kind == _MATRIX:
                self._check(data)
            elif kind not in _PLAIN:
                raise ValueError(f"a part of an array has the unknown type {kind}")
