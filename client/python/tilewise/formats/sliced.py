"""Reads an array that a library can slice, a few whole chunks at a time, ahead of its upload."""

import collections
import functools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from tilewise.errors import FileFormatError
from tilewise.formats.base import (
    MIN_TILE_LINES,
    Array,
    Block,
    MatrixSource,
    Shape,
    check_dense_size,
    is_column_major,
    tiles,
)

#: One slice for each of the array's dimensions.
type Slices = tuple[slice, ...]
type Slicer = Callable[[Slices], Any]

SLAB_BYTES = 16 << 20
_MAX_BYTES_AHEAD = 64 << 20


def matrix_dtype(label: str, stored: np.dtype[Any]) -> np.dtype[Any]:
    """The floating type in which such elements go on the pool."""
    if is_narrow(stored) or stored.char == "e":
        return np.dtype(np.float32)
    if stored.kind in "biu":
        return np.dtype(np.float64)
    if stored.char not in "fdFD":
        raise FileFormatError(
            f"{label}: holds elements of type {stored}; only booleans, integers, and real and "
            "complex numbers up to double precision can be read"
        )
    return np.dtype(stored.char)


def is_narrow(dtype: np.dtype[Any]) -> bool:
    """Whether it is bfloat16 or another real type that ml_dtypes adds. float32 holds each."""
    return dtype.type.__module__ == "ml_dtypes" and "complex" not in dtype.name


def matrix_shape(label: str, dtype: np.dtype[Any], sizes: tuple[int, ...]) -> Shape:
    """A vector is one column."""
    if len(sizes) > 2:
        raise FileFormatError(
            f"{label}: holds a {len(sizes)}-D array of shape {sizes}; a matrix has at most 2 "
            "dimensions"
        )
    rows, cols, *_ = *sizes, 1, 1
    check_dense_size(label, dtype, (rows, cols))
    return rows, cols


def sliced_source(
    label: str,
    dtype: np.dtype[Any],
    sizes: tuple[int, ...],
    chunk: tuple[int, ...] | None,
    open_slicer: Callable[[], AbstractContextManager[Slicer]],
    threads: int = 1,
) -> MatrixSource:
    """The array of shape `sizes`, whose slicer up to `threads` threads may call at once."""
    rows, cols = shape = matrix_shape(label, dtype, sizes)

    def read(max_elements: int) -> Iterator[Block]:
        if not rows or not cols:
            return
        chunk_rows, chunk_cols, *_ = *(chunk or ()), 1, 1
        height, width = _slab_shape(shape, (chunk_rows, chunk_cols), SLAB_BYTES // dtype.itemsize)
        ahead = min(threads, max(1, _MAX_BYTES_AHEAD // (height * width * dtype.itemsize)))
        with open_slicer() as slicer:

            def read_slab(row: int, col: int) -> Block:
                end_row, end_col = min(row + height, rows), min(col + width, cols)
                values = slicer((slice(row, end_row), slice(col, end_col))[: len(sizes)])
                return row, col, np.reshape(values, (end_row - row, end_col - col))

            corners = (
                (row, col) for row in range(0, rows, height) for col in range(0, cols, width)
            )
            yield from cut_slabs(_read_ahead(read_slab, corners, ahead), max_elements)

    return MatrixSource(dtype, shape, read, vector=len(sizes) == 1)


def cut_slabs(slabs: Iterable[Block], max_elements: int) -> Iterator[Block]:
    """Views, in the slabs' own type: the upload converts them as it copies, on all its threads."""
    for row, col, slab in slabs:
        for i, j, rows, cols in tiles(slab.shape, max_elements, is_column_major(slab)):
            yield row + i, col + j, slab[i : i + rows, j : j + cols]


def array_source(label: str, array: Array) -> MatrixSource:
    """An array that is in memory already."""
    dtype = matrix_dtype(label, array.dtype)
    shape = matrix_shape(label, dtype, array.shape)
    whole = [(0, 0, array.reshape(shape))]
    return MatrixSource(dtype, shape, functools.partial(cut_slabs, whole), array.ndim == 1)


def transposed(source: MatrixSource) -> MatrixSource:
    def read(max_elements: int) -> Iterator[Block]:
        return ((col, row, block.T) for row, col, block in source.read(max_elements))

    return MatrixSource(source.dtype, source.shape[::-1], read)


def _slab_shape(shape: Shape, chunk: Shape, elements: int) -> Shape:
    """Whole chunks, so that none is decoded twice: at least one, and about `elements` in all."""

    def whole_chunks(axis: int, other_extent: int) -> int:
        count = max(1, elements // other_extent // chunk[axis])
        return min(shape[axis], count * chunk[axis])

    least_height = min(shape[0], -(-MIN_TILE_LINES // chunk[0]) * chunk[0])
    width = whole_chunks(1, least_height)
    return whole_chunks(0, width), width


def _read_ahead(
    read_slab: Callable[[int, int], Block], corners: Iterable[tuple[int, int]], ahead: int
) -> Iterator[Block]:
    """Yields each slab while the next `ahead` are being read."""
    started: collections.deque[Future[Block]] = collections.deque()
    readers = ThreadPoolExecutor(ahead, "tilewise-read")
    try:
        for corner in corners:
            started.append(readers.submit(read_slab, *corner))
            if len(started) > ahead:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        readers.shutdown(cancel_futures=True)
