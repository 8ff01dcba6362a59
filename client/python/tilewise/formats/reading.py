"""Finds the files that a pattern names, tells their formats, and stacks them."""

import glob
import os
import re
from collections.abc import Iterator

import numpy as np

from tilewise.errors import FileFormatError, InvalidArgumentError, MissingFileError
from tilewise.formats import npy, parquet
from tilewise.formats.base import Block, MatrixSource, check_dense_size, open_regular, plain_name
from tilewise.formats.csv_layout import CsvOptions
from tilewise.formats.csv_reader import open_csv
from tilewise.formats.market import open_matrix_market
from tilewise.formats.market_header import is_banner
from tilewise.formats.text_file import read_lines


def _check_options(separator: str | None, decimal: str | None, skip_rows: int | None) -> CsvOptions:
    if separator not in (None, *",;\t |:"):
        raise InvalidArgumentError(
            f"separator is {separator!r}; it must be a comma, semicolon, tab, space, bar or colon"
        )
    if decimal not in (None, ".", ","):
        raise InvalidArgumentError(f"decimal is {decimal!r}; it must be '.' or ','")
    if skip_rows is not None and skip_rows < 0:
        raise InvalidArgumentError(f"skip_rows is {skip_rows}; it cannot be negative")
    return CsvOptions(
        separator.encode() if separator else None, decimal.encode() if decimal else None, skip_rows
    )


def _match(pattern: str) -> list[str]:
    if not re.search(r"[*?[]", pattern) or os.path.exists(pattern):
        return [pattern]
    paths = glob.glob(pattern)
    if not paths:
        raise MissingFileError(f"{pattern}: no file matches")
    return sorted(paths, key=lambda path: (re.sub("[0-9]+", lambda m: m[0].zfill(32), path), path))


def _open_file(path: str, options: CsvOptions) -> MatrixSource:
    with open_regular(path) as file:
        magic = file.read(len(npy.MAGIC))
    name = plain_name(path)
    if not magic:
        raise FileFormatError(f"{path}: is empty")
    if magic == npy.MAGIC or name.endswith(".npy"):
        return npy.open_npy(path)
    # A CSV header may start with PAR1 as well, but not with a control character after it.
    if name.endswith(".parquet") or magic.startswith(parquet.MAGIC + b"\x15"):
        return parquet.open_parquet(path)
    first_line = next((line for _, line in read_lines(path) if line.strip()), b"")
    if is_banner(first_line) or name.endswith(".mtx"):
        return open_matrix_market(path)
    return open_csv(path, options)


def _stack(paths: list[str], shards: list[MatrixSource]) -> MatrixSource:
    cols = shards[0].shape[1]
    for path, shard in zip(paths, shards, strict=True):
        if shard.shape[1] != cols:
            raise FileFormatError(
                f"{path}: has {shard.shape[1]} columns, but {paths[0]} has {cols}; "
                "shards stack by rows"
            )
    dtype = np.result_type(*{shard.dtype for shard in shards})
    shape = (sum(shard.shape[0] for shard in shards), cols)
    check_dense_size(paths[-1], dtype, shape)

    def read(max_elements: int) -> Iterator[Block]:
        first_row = 0
        for shard in shards:
            for row, col, block in shard.read(max_elements):
                yield first_row + row, col, block.astype(dtype, copy=False)
            first_row += shard.shape[0]

    notes = tuple(note for shard in shards for note in shard.notes)
    return MatrixSource(dtype, shape, read, all(shard.vector for shard in shards), notes)


def open_matrix(
    pattern: str | os.PathLike[str],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    skip_rows: int | None = None,
) -> MatrixSource:
    """Open a file, or a glob whose files are stacked by rows in natural order (2 before 10).

    Nothing the size of the matrix is allocated, so the caller can refuse a shape before reading on.
    The options settle what a CSV or TSV file leaves open: the `separator` between cells (a space
    for any run of blanks), the `decimal` mark, and `skip_rows`, the lines above the numbers.
    """
    options = _check_options(separator, decimal, skip_rows)
    paths = _match(os.fspath(pattern))
    shards = [_open_file(path, options) for path in paths]
    return shards[0] if len(shards) == 1 else _stack(paths, shards)
