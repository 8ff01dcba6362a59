"""Writes .npy and text files, and passes the other formats to their writers."""

import functools
import gzip
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike

from tilewise.errors import ElementTypeError, InvalidArgumentError, PreconditionError
from tilewise.formats.base import Array, Order, Shape, bands, file_errors, plain_name
from tilewise.formats.containers import WRITERS, suffix_of
from tilewise.formats.containers.common import Output, checked_key
from tilewise.formats.parquet import write_parquet
from tilewise.formats.pending_file import pending_file

_BAND_BYTES = 32 << 20
_ELEMENTS_PER_WRITE = 1 << 16
_BEST_COMPRESSION = 1032
# The widest table that the service reads.
_MAX_CSV_COLUMNS = 1 << 20


class MatrixSink:
    """Takes a matrix band by band."""

    def __init__(self, output: Output, order: Order, put: Callable[[Array], Any]) -> None:
        #: The order in which a band needs no copy.
        self.order: Order = order
        self._path, self._dtype, self._put = output.path, output.dtype, put
        self._bands = output.bands
        self._unwritten = self.bands()
        self._next = next(self._unwritten, None)

    def bands(self) -> Iterator[tuple[int, int, int, int]]:
        """Yield the `(row, col, rows, cols)` rectangles to write, of at most 32 MiB each."""
        return self._bands()

    def write(self, band: Array) -> None:
        """Take the first band that has not been written yet, as a 2-D array."""
        if self._next is None or band.shape != self._next[2:]:
            raise InvalidArgumentError(
                f"{self._path}: the next band is {self._next}, not one of shape {band.shape}"
            )
        with file_errors(self._path):
            self._put(band.astype(self._dtype, order=self.order, casting="safe", copy=False))
        self._next = next(self._unwritten, None)

    @property
    def complete(self) -> bool:
        return self._next is None


def _spell_reals(values: Array) -> list[str]:
    """The fewest digits that read back as the same float64, which also holds every float32."""
    words = list(map(repr, values.tolist()))
    for index in np.flatnonzero(np.isnan(values) & np.signbit(values)):
        words[index] = "-nan"
    return words


def _spell(values: Array, market: bool) -> list[str]:
    if values.dtype.kind != "c":
        return _spell_reals(values)
    pairs = zip(_spell_reals(values.real), _spell_reals(values.imag), strict=True)
    if market:
        return [f"{real} {imag}" for real, imag in pairs]
    return [f"{real}{'' if imag[0] == '-' else '+'}{imag}j" for real, imag in pairs]


def _start_text(
    file: BinaryIO | gzip.GzipFile, suffix: str, dtype: np.dtype[Any], shape: Shape
) -> Callable[[Array], None]:
    rows, cols = shape
    market = suffix == ".mtx"
    if market:
        field = "complex" if dtype.kind == "c" else "real"
        file.write(f"%%MatrixMarket matrix array {field} general\n{rows} {cols}\n".encode())
    elif rows * cols == 0:
        file.write(f"# empty matrix: {rows} x {cols}\n".encode())
    separator = "\t" if suffix == ".tsv" else ","
    width = 1 if market else cols

    def put(band: Array) -> None:
        # A band holds whole lines, as no row of a CSV file can be longer than one.
        values = band.ravel("F" if market else "C")
        step = max(1, _ELEMENTS_PER_WRITE // width) * width
        for first in range(0, len(values), step):
            lines = words = _spell(values[first : first + step], market)
            if width > 1:
                lines = [separator.join(words[i : i + width]) for i in range(0, len(words), width)]
            file.write("\n".join([*lines, ""]).encode())

    return put


def _start_npy(
    file: BinaryIO, dtype: np.dtype[Any], shape: tuple[int, ...]
) -> Callable[[Array], int]:
    header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return lambda band: file.write(band.data)


def _check_output(path: str, shape: Shape) -> tuple[str, bool]:
    """The format's suffix, and whether to compress."""
    suffix = "." + plain_name(path).rpartition(".")[2]
    compressed = path.lower().endswith(".gz")
    if suffix not in (".mtx", ".csv", ".tsv") and (
        compressed or suffix not in (".npy", ".parquet")
    ):
        raise InvalidArgumentError(
            f"{path}: the name must end in .npy, .parquet, {', '.join(WRITERS)}, "
            "or in .mtx, .csv or .tsv with an optional .gz"
        )
    if suffix in (".csv", ".tsv") and shape[1] > _MAX_CSV_COLUMNS:
        raise InvalidArgumentError(
            f"{path}: a row can have at most {_MAX_CSV_COLUMNS} cells, not {shape[1]}; "
            "use .npy or .mtx"
        )
    return suffix, compressed


@contextmanager
def _write_unnamed(output: Output) -> Iterator[Callable[[Array], Any]]:
    """The formats in which a file is one matrix."""
    path, dtype = output.path, output.dtype
    rows, cols = (*output.shape, 1)[:2]
    suffix, compressed = _check_output(path, (rows, cols))
    if output.key is not None:
        raise InvalidArgumentError(f"{path}: key= is only for {', '.join(WRITERS)}")
    # Text takes at least a digit and a separator for each element.
    least_bytes = rows * cols * (dtype.itemsize if suffix == ".npy" else 2)
    if compressed or suffix == ".parquet":
        least_bytes //= _BEST_COMPRESSION
    with pending_file(path, least_bytes) as file:
        if suffix == ".npy":
            yield _start_npy(file, dtype, output.shape)
        elif suffix == ".parquet":
            with write_parquet(path, file, dtype, (rows, cols)) as put:
                yield put
        elif compressed:
            # Digits gain little from slower compression.
            with gzip.GzipFile("", "wb", 1, file, mtime=0) as packed:
                yield _start_text(packed, suffix, dtype, (rows, cols))
        else:
            yield _start_text(file, suffix, dtype, (rows, cols))


@contextmanager
def create_matrix(
    path: str | os.PathLike[str], dtype: DTypeLike, shape: tuple[int, ...], key: str | None = None
) -> Iterator[MatrixSink]:
    """Write a file in the format that its name tells. It appears when the `with` block ends.

    A `shape` of `(n,)` is written as one column, and is a 1-D array where the format has those.
    `key` names the array in a format that holds several.
    """
    path, dtype, shape = os.fspath(path), np.dtype(dtype), tuple(map(int, shape))
    if len(shape) not in (1, 2) or min(shape) < 0:
        raise InvalidArgumentError(f"{path}: {shape} is not the shape of a matrix or a vector")
    if dtype.char not in "fdFD":
        raise ElementTypeError(f"{path}: a matrix cannot be of type {dtype}")
    rows, cols = (*shape, 1)[:2]
    order: Order = "F" if plain_name(path).endswith(".mtx") else "C"
    places = functools.partial(bands, (rows, cols), order, _BAND_BYTES // dtype.itemsize)
    output = Output(path, checked_key(key), dtype, shape, places)
    with ExitStack() as stack:
        with file_errors(path):
            put = stack.enter_context(WRITERS.get(suffix_of(path), _write_unnamed)(output))
        sink = MatrixSink(output, order, put)
        yield sink
        if not sink.complete:
            raise PreconditionError(f"{path}: not all of its bands were written")
        with file_errors(path):
            stack.close()
