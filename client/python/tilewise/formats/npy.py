"""Reads NumPy's .npy format, versions 1 to 3."""

import ast
import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from tilewise.errors import FileFormatError
from tilewise.formats.base import (
    Block,
    MatrixSource,
    Order,
    Shape,
    bands,
    changed,
    check_dense_size,
    open_regular,
    quoted,
)
from tilewise.formats.sliced import SLAB_BYTES, cut_slabs

MAGIC = b"\x93NUMPY"
_MAX_HEADER_BYTES = 1 << 16


@dataclass(frozen=True)
class _Header:
    stored: np.dtype[Any]
    shape: Shape
    order: Order
    vector: bool

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.stored.char if self.stored.char in "fFD" else "d")


def _parse_element_type(path: str, descr: str) -> np.dtype[Any]:
    if descr.lstrip("<>|=").startswith("O"):
        raise FileFormatError(
            f"{path}: holds an object array; convert it with astype(float) before saving it"
        )
    if not re.fullmatch(r"[<>|=]?(b1|[iu][1248]|f[248]|c8|c16)", descr):
        raise FileFormatError(
            f"{path}: holds elements of type {quoted(descr.encode(errors='replace'))}; only "
            "booleans, integers, and real and complex numbers up to double precision can be read"
        )
    return np.dtype(descr)


def _parse_dictionary(path: str, text: bytes) -> _Header:
    try:
        # Python 2 marked its long integers with an L.
        fields = ast.literal_eval(re.sub(r"(?<=\d)L", "", text.decode("latin-1")).strip())
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        fields = None
    match fields:
        case {"descr": list()}:
            raise FileFormatError(f"{path}: holds a structured array, not a matrix of numbers")
        case {"descr": str(descr), "fortran_order": bool(fortran), "shape": tuple(sizes)} if len(
            fields
        ) == 3 and all(type(size) is int and 0 <= size < 1 << 63 for size in sizes):
            stored = _parse_element_type(path, descr)
        case _:
            raise FileFormatError(f"{path}: the .npy header is malformed: {quoted(text)}")
    if len(sizes) > 2:
        raise FileFormatError(
            f"{path}: holds a {len(sizes)}-D array; a matrix has at most 2 dimensions"
        )
    rows, cols = (*sizes, 1, 1)[:2]
    return _Header(stored, (rows, cols), "F" if fortran else "C", vector=len(sizes) == 1)


def _read_header(path: str, file: IO[bytes], size: int) -> _Header:
    """Leaves `file` at the first element."""
    start = file.read(8)
    if not start.startswith(MAGIC):
        raise FileFormatError(f"{path}: is not a .npy file: it starts with {quoted(start)}")
    if size < 12:
        raise FileFormatError(f"{path}: is truncated inside its header")
    if not 1 <= start[6] <= 3:
        raise FileFormatError(f"{path}: has .npy version {start[6]}; versions 1 to 3 can be read")
    length = int.from_bytes(file.read(2 if start[6] == 1 else 4), "little")
    offset = file.tell() + length
    if offset > size:
        raise FileFormatError(f"{path}: is truncated inside its header")
    if offset > _MAX_HEADER_BYTES:
        raise FileFormatError(
            f"{path}: has a header of {offset} bytes; the limit is {_MAX_HEADER_BYTES}"
        )
    header = _parse_dictionary(path, file.read(length))
    check_dense_size(path, header.dtype, header.shape)
    rows, cols = header.shape
    needed, held = rows * cols * header.stored.itemsize, size - offset
    if held != needed:
        raise FileFormatError(
            f"{path}: {'is truncated' if held < needed else 'goes on after its array'}: the "
            f"header's {rows}×{cols} elements take {needed} bytes, but the file holds {held}"
        )
    return header


def open_npy(path: str) -> MatrixSource:
    @contextmanager
    def open_file() -> Iterator[tuple[IO[bytes], int]]:
        with open_regular(path) as file:
            yield file, os.fstat(file.fileno()).st_size

    return open_npy_stream(path, open_file)


def open_npy_stream(
    path: str, open_file: Callable[[], AbstractContextManager[tuple[IO[bytes], int]]]
) -> MatrixSource:
    """`open_file` gives the bytes and their number. `path` is only what errors call them."""
    with open_file() as (file, size):
        header = _read_header(path, file, size)

    def slabs() -> Iterator[Block]:
        # Plain reads: the pages of a memory map would count towards the process's size.
        with open_file() as (file, size):
            if _read_header(path, file, size) != header:
                raise changed(path)
            elements = SLAB_BYTES // header.dtype.itemsize
            for row, col, rows, cols in bands(header.shape, header.order, elements):
                data = file.read(size := rows * cols * header.stored.itemsize)
                if len(data) != size:
                    raise changed(path)
                values = np.frombuffer(data, header.stored).astype(header.dtype, copy=False)
                yield row, col, values.reshape((rows, cols), order=header.order)

    def read(max_elements: int) -> Iterator[Block]:
        return cut_slabs(slabs(), max_elements)

    return MatrixSource(header.dtype, header.shape, read, header.vector)
