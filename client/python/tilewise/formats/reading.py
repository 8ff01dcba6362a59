"""Tells the formats of files, and stacks them."""

import os
from collections.abc import Iterator
from typing import Literal

import numpy as np

from tilewise.errors import FileFormatError
from tilewise.formats import containers, npy, parquet
from tilewise.formats.base import (
    BLOCK_BYTES,
    Block,
    FileBytes,
    MatrixSource,
    changed,
    check_dense_size,
    open_regular,
    plain_name,
)
from tilewise.formats.columns import EVERY_COLUMN, TableOptions
from tilewise.formats.containers.common import checked_key


def _format_of(path: str) -> Literal["npy", "parquet", "text"]:
    with open_regular(path) as file:
        magic = file.read(len(npy.MAGIC))
    name = plain_name(path)
    if not magic:
        raise FileFormatError(f"{path}: is empty")
    if magic == npy.MAGIC or name.endswith(".npy"):
        return "npy"
    # A CSV header may start with PAR1 as well, but not with a control character after it.
    if name.endswith(".parquet") or magic.startswith(parquet.MAGIC + b"\x15"):
        return "parquet"
    return "text"


def is_text(path: str) -> bool:
    return containers.opener_for(path) is None and _format_of(path) == "text"


def file_bytes(path: str, table: TableOptions = EVERY_COLUMN) -> FileBytes:
    """A file in a form that the service reads: as it is, or for Parquet, as .npy."""
    if containers.opener_for(path) is not None:
        raise FileFormatError(f"{path}: cannot be stacked with text files; load them apart")
    if _format_of(path) == "parquet":
        return parquet.as_npy(path, table)
    with open_regular(path) as file:
        before = os.fstat(file.fileno())

    def chunks() -> Iterator[bytes]:
        with open_regular(path) as file:
            for offset in range(0, before.st_size, BLOCK_BYTES):
                chunk = file.read(size := min(BLOCK_BYTES, before.st_size - offset))
                now = os.fstat(file.fileno())
                if (len(chunk), now.st_size, now.st_mtime_ns) != (
                    size,
                    before.st_size,
                    before.st_mtime_ns,
                ):
                    raise changed(path)
                yield chunk

    return FileBytes(path, before.st_size, chunks)


def _match_columns(shards: dict[str, MatrixSource], table: TableOptions) -> dict[str, MatrixSource]:
    """Gives the shards that name their columns the order of the first of them."""
    named = {path: shard.columns for path, shard in shards.items() if shard.columns}
    first, order = next(iter(named.items()), ("", ()))
    matched = dict(shards)
    for path, columns in named.items():
        if columns == order:
            continue
        if extra := set(columns) - set(order):
            raise FileFormatError(
                f"{path}: has a column named {min(extra)!r} where {first} has "
                f"{min(set(order) - set(columns))!r}; shards are matched by their column names. "
                "If these are the same columns, give them the same names"
            )
        matched[path] = parquet.open_parquet(path, table, order)
    unnamed = [path for path, shard in shards.items() if not shard.columns and all(shard.shape)]
    if unnamed and len(set(named.values())) > 1:
        raise FileFormatError(
            f"{unnamed[0]}: the order of its columns is unknown: it does not name them as {first} "
            "does, and the files that do have them in different orders"
        )
    return matched


def _stack(by_path: dict[str, MatrixSource], table: TableOptions) -> MatrixSource:
    # A part without rows cannot tell how long its lists would be.
    by_path = {p: s for p, s in by_path.items() if s.shape[0] or not s.columns} or by_path
    paths = list(by_path)
    cols = by_path[paths[0]].shape[1]
    for path, shard in by_path.items():
        if shard.shape[1] != cols:
            raise FileFormatError(
                f"{path}: has {shard.shape[1]} columns, but {paths[0]} has {cols}; "
                "shards stack by rows"
            )
    shards = list(_match_columns(by_path, table).values())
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


def _open(path: str, table: TableOptions, key: str | None) -> MatrixSource:
    if (open_array := containers.opener_for(path)) is not None:
        return table.select(open_array(path, key), path)
    kind = _format_of(path)
    if key is not None:
        raise FileFormatError(f"{path}: is one matrix with no name; leave out key=")
    if kind == "parquet":
        return parquet.open_parquet(path, table)
    return table.select(npy.open_npy(path), path)


def open_matrix(
    paths: list[str], table: TableOptions = EVERY_COLUMN, key: str | None = None
) -> MatrixSource:
    """Open files that are not text as one matrix, stacked by rows. `key` names the array in each.

    Nothing the size of the matrix is allocated, so the caller can refuse a shape before reading on.
    """
    shards = {path: _open(path, table, checked_key(key)) for path in paths}
    return shards[paths[0]] if len(shards) == 1 else _stack(shards, table)
