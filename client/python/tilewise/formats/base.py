"""What the readers and writers of all formats share."""

import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray

from tilewise.errors import Error, FileAccessError, FileFormatError, MissingFileError

type Array = NDArray[Any]
type Block = tuple[int, int, Array]
type Order = Literal["C", "F"]
type Shape = tuple[int, int]

BLOCK_BYTES = 2 << 20
# Ranks keep columns together, so a piece of a few long rows would scatter over all their memory.
MIN_TILE_LINES = 256


@dataclass(frozen=True)
class MatrixSource:
    """A matrix in one or more files. It holds no file open until its blocks are read."""

    dtype: np.dtype[Any]
    shape: Shape
    #: Yields the blocks, given the most elements that each may have.
    read: Callable[[int], Iterator[Block]] = field(repr=False)
    #: The file holds a 1-D array, which reads as one column.
    vector: bool = False
    #: What the user should be told, such as a column that was skipped.
    notes: tuple[str, ...] = ()
    #: The names of the columns, if they have any.
    columns: tuple[str, ...] = ()

    @property
    def array_shape(self) -> tuple[int, ...]:
        return (self.shape[0] * self.shape[1],) if self.vector else self.shape

    def blocks(self) -> Iterator[Block]:
        """Yield disjoint `(row, col, array)` blocks of at most 2 MiB that cover the matrix.

        A block may be of another type that converts to `dtype`.
        The file is known to be sound only once the iteration has ended.
        """
        return self.read(BLOCK_BYTES // self.dtype.itemsize)


@dataclass(frozen=True)
class FileBytes:
    """A file as it is sent to the service."""

    path: str
    size: int
    #: Yields `size` bytes, at most 2 MiB at a time. A fault is raised before the last of them.
    chunks: Callable[[], Iterator[bytes]] = field(repr=False)
    notes: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()


def check_conversion(path: str, stored: np.dtype[Any], dtype: np.dtype[Any]) -> None:
    if stored.kind == "c" and dtype.kind != "c":
        raise FileFormatError(f"{path}: holds {stored}, which does not convert to {dtype}")


def converted(source: MatrixSource, dtype: np.dtype[Any], path: str) -> MatrixSource:
    """The matrix in another floating or complex type, if that can hold its values."""
    check_conversion(path, source.dtype, dtype)

    def read(max_elements: int) -> Iterator[Block]:
        for row, col, block in source.read(max_elements):
            try:
                with np.errstate(over="raise"):
                    values = block.astype(dtype, copy=False)
            except FloatingPointError:
                raise FileFormatError(f"{path}: holds a number too large for {dtype}") from None
            yield row, col, values

    return replace(source, dtype=dtype, read=read)


def bands(shape: Shape, order: Order, max_elements: int) -> Iterator[tuple[int, int, int, int]]:
    """Yield `(row, col, rows, cols)` rectangles that follow one another in packed storage."""
    line_count, line_length = shape if order == "C" else shape[::-1]
    if line_length == 0:
        return
    length = min(line_length, max_elements)
    step = max_elements // length
    for line in range(0, line_count, step):
        for first in range(0, line_length, length):
            lines, part = min(step, line_count - line), min(length, line_length - first)
            yield (line, first, lines, part) if order == "C" else (first, line, part, lines)


def tiles(
    shape: tuple[int, ...], max_elements: int, column_major: bool
) -> Iterator[tuple[int, int, int, int]]:
    """Cover a matrix with `(row, col, rows, cols)` rectangles that are long in its own order."""
    rows, cols = shape
    if column_major:
        for col, row, width, height in tiles((cols, rows), max_elements, False):
            yield row, col, height, width
    elif rows and cols:
        width = min(cols, max_elements // min(rows, MIN_TILE_LINES))
        height = max_elements // width
        if height > MIN_TILE_LINES and width > 1:
            height -= height % MIN_TILE_LINES  # Whole blocks go to fewer ranks.
        for row in range(0, rows, height):
            for col in range(0, cols, width):
                yield row, col, min(height, rows - row), min(width, cols - col)


def is_column_major(array: Array) -> bool:
    """Whether a 2-D array's elements lie closer together down a column than along a row."""
    return min(array.shape) > 1 and abs(array.strides[0]) < abs(array.strides[1])


def is_from(value: object, module: str, *classes: str) -> bool:
    """Whether the value is of one of a library's classes. It does not import the library."""
    library = sys.modules.get(module)
    return any(isinstance(value, getattr(library, name, ())) for name in classes)


@contextmanager
def file_errors(path: str) -> Iterator[None]:
    """Turn the operating system's errors into Tilewise's."""
    try:
        yield
    except Error:
        raise
    except OSError as error:
        kind = MissingFileError if isinstance(error, FileNotFoundError) else FileAccessError
        raise kind(f"{path}: {error.strerror or error}") from error


@contextmanager
def open_regular(path: str) -> Iterator[BinaryIO]:
    """Open a file for reading. A pipe or a device is refused without waiting for it."""
    with file_errors(path):
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise not_regular(path)
        with open(path, "rb") as file:
            yield file


def not_regular(path: str) -> FileAccessError:
    return FileAccessError(f"{path}: is a folder, pipe or device, not a regular file")


def version_of(path: str | os.PathLike[str]) -> tuple[int, int, int] | None:
    """What differs once a file has been written or replaced. None if there is no file."""
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def changed(path: str) -> FileFormatError:
    return FileFormatError(f"{path}: changed while it was being read")


def check_dense_size(path: str, dtype: np.dtype[Any], shape: Shape) -> None:
    size = shape[0] * shape[1] * dtype.itemsize
    if size > 1 << 56 or max(shape) > 1 << 48:
        raise FileFormatError(
            f"{path}: a dense {shape[0]}×{shape[1]} {dtype} matrix takes {size:.3g} bytes; "
            "that is too large for any pool"
        )


def plain_name(path: str) -> str:
    return path.lower().removesuffix(".gz")


def quoted(text: bytes) -> str:
    """The start of a file's text, safe to show in a terminal."""
    escaped = text[:40].decode("latin-1").encode("unicode_escape").decode()
    escaped = escaped.replace("'", "\\'").replace('"', '\\"')
    return f"'{escaped}{'...' if len(text) > 40 else ''}'"
