"""Reads and writes Parquet through pyarrow: a table of numeric columns is a matrix."""

import importlib
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from tilewise.errors import (
    ElementTypeError,
    Error,
    FileFormatError,
    InvalidArgumentError,
    PreconditionError,
)
from tilewise.formats.base import (
    Array,
    Block,
    FileBytes,
    MatrixSource,
    Shape,
    bands,
    changed,
    check_dense_size,
    open_regular,
)

MAGIC = b"PAR1"
_BATCH_ELEMENTS = 1 << 21
# Arrow holds a page or two of each column that it is reading, at about 1 MiB a page.
_COLUMNS_AT_ONCE = 32
_MAX_WRITTEN_COLUMNS = 1 << 16


def _import_arrow(path: str) -> Any:
    try:
        importlib.import_module("pyarrow.parquet")
    except ImportError as error:
        raise PreconditionError(f"{path}: Parquet needs pyarrow; pip install pyarrow") from error
    return importlib.import_module("pyarrow")


@contextmanager
def _open(path: str) -> Iterator[Any]:
    arrow = _import_arrow(path)
    with open_regular(path) as file:
        try:
            yield arrow.parquet.ParquetFile(
                file, buffer_size=1 << 18, pre_buffer=False, page_checksum_verification=True
            )
        except Error:
            raise
        except (arrow.ArrowException, OSError, ValueError) as error:
            raise FileFormatError(f"{path}: is not a sound Parquet file: {error}") from error


def _check_columns(path: str, fields: list[Any]) -> np.dtype[Any]:
    types = _import_arrow(path).types
    for field in fields:
        if not any(
            is_a(field.type) for is_a in (types.is_floating, types.is_integer, types.is_boolean)
        ):
            raise FileFormatError(f"{path}: column {field.name!r} holds {field.type}, not numbers")
    if len({field.name for field in fields}) < len(fields):
        raise FileFormatError(f"{path}: two columns have the same name")
    single = fields and all(types.is_float32(field.type) for field in fields)
    return np.dtype(np.float32 if single else np.float64)


def _to_array(path: str, batch: Any, dtype: np.dtype[Any], row: int) -> Array:
    values = np.empty((batch.num_rows, batch.num_columns), dtype, order="F")
    for index, column in enumerate(batch.columns):
        if column.null_count:
            first = row + column.to_pylist().index(None)
            name = batch.schema.names[index]
            raise FileFormatError(f"{path}: row {first + 1}, column {name!r}: the value is missing")
        values[:, index] = column.to_numpy(zero_copy_only=False)
    return values


def open_parquet(
    path: str, order: tuple[str, ...] = (), columns_at_once: int = _COLUMNS_AT_ONCE
) -> MatrixSource:
    """`order` lists the file's columns in the order that they are to have."""
    with _open(path) as table:
        schema, rows = table.schema_arrow, table.metadata.num_rows
        index = (schema.pandas_metadata or {}).get("index_columns", [])
    # Tools that drop pandas' metadata keep its name for an index.
    index = [*index, *(name for name in schema.names if re.fullmatch(r"__index_level_\d+__", name))]
    fields = [field for field in schema if field.name not in index]
    notes = [f"{path}: skipped the index column {name!r}" for name in schema.names if name in index]
    dtype = _check_columns(path, fields)
    check_dense_size(path, dtype, (rows, len(fields)))
    columns = tuple(field.name for field in fields)
    if order and sorted(order) != sorted(columns):
        raise changed(path)
    columns = order or columns

    def read(max_elements: int) -> Iterator[Block]:
        with _open(path) as table:
            if (table.schema_arrow, table.metadata.num_rows) != (schema, rows):
                raise changed(path)
            for col in range(0, len(columns), columns_at_once):
                names = list(columns[col : col + columns_at_once])
                row = 0
                for batch in table.iter_batches(_BATCH_ELEMENTS // len(names), columns=names):
                    values = _to_array(path, batch.select(names), dtype, row)
                    for i, j, height, width in bands((len(values), len(names)), "F", max_elements):
                        yield row + i, col + j, values[i : i + height, j : j + width]
                    row += len(values)
                if row != rows:
                    raise FileFormatError(f"{path}: promises {rows} rows, but has {row}")

    return MatrixSource(dtype, (rows, len(fields)), read, notes=tuple(notes), columns=columns)


def as_npy(path: str) -> FileBytes:
    """The table as a .npy file in Fortran order, which one column after another makes."""
    source = open_parquet(path, columns_at_once=1)
    header = io.BytesIO()
    fields = {"descr": source.dtype.str, "fortran_order": True, "shape": source.shape}
    np.lib.format.write_array_header_1_0(header, fields)

    def chunks() -> Iterator[bytes]:
        # One chunk behind, because the file is known to be sound only once it has ended.
        chunk = header.getvalue()
        for _, _, block in source.blocks():
            yield chunk
            chunk = block.tobytes()
        yield chunk

    size = header.tell() + source.shape[0] * source.shape[1] * source.dtype.itemsize
    return FileBytes(path, size, chunks, source.notes, source.columns)


@contextmanager
def write_parquet(
    path: str, file: BinaryIO, dtype: np.dtype[Any], shape: Shape
) -> Iterator[Callable[[Array], None]]:
    """Give a function that takes bands of whole rows. The columns are named 0, 1, 2, ..."""
    arrow = _import_arrow(path)
    if dtype.kind == "c":
        raise ElementTypeError(f"{path}: Parquet has no complex numbers; use .npy or .mtx")
    if shape != (0, 0) and not 1 <= shape[1] <= _MAX_WRITTEN_COLUMNS:
        raise InvalidArgumentError(
            f"{path}: Parquet takes 1 to {_MAX_WRITTEN_COLUMNS} columns, not {shape[1]}; use .npy"
        )
    schema = arrow.schema([(str(col), arrow.from_numpy_dtype(dtype)) for col in range(shape[1])])
    with arrow.parquet.ParquetWriter(
        file, schema, use_dictionary=False, write_page_checksum=True
    ) as writer:
        yield lambda band: writer.write_table(
            arrow.table(list(np.ascontiguousarray(band.T)), schema=schema)
        )
