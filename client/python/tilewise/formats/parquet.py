"""Reads and writes Parquet through pyarrow: a table of numeric columns is a matrix."""

import importlib
import io
import itertools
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
    Order,
    Shape,
    bands,
    changed,
    check_dense_size,
    open_regular,
)
from tilewise.formats.columns import (
    EVERY_COLUMN,
    MAX_COLUMNS,
    TableOptions,
    arrow_dtype,
    arrow_to_array,
    column_width,
    is_list,
)

MAGIC = b"PAR1"
_BATCH_ELEMENTS = 1 << 21
# Arrow holds a page or two of each column that it is reading, at about 1 MiB a page.
_COLUMNS_AT_ONCE = 32
_SAMPLE_ROWS = 64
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


def _width(path: str, file: Any, field: Any) -> int:
    if not is_list(field.type):
        return 1
    widths = (
        column_width(batch.column(field.name))
        for batch in file.iter_batches(_SAMPLE_ROWS, columns=[field.name])
    )
    width = next((width for width in widths if width is not None), 1)
    if width > MAX_COLUMNS:
        raise FileFormatError(
            f"{path}: column {field.name!r} has lists of {width} values; the limit is {MAX_COLUMNS}"
        )
    return width


def index_names(schema: Any) -> list[str]:
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    # Tools that drop pandas' metadata keep its name for an index.
    return [n for n in schema.names if n in index or re.fullmatch(r"__index_level_\d+__", n)]


def _matrix_names(field: Any, width: int) -> list[str]:
    return [f"{field.name}[{at}]" for at in range(width)] if is_list(field.type) else [field.name]


def open_parquet(
    path: str,
    table: TableOptions = EVERY_COLUMN,
    order: tuple[str, ...] = (),
    packed: Order | None = None,
) -> MatrixSource:
    """`order` lists the matrix's column names in the order that they are to have.

    With `packed`, the blocks follow one another as in a .npy file of that order.
    """
    with _open(path) as file:
        schema, rows = file.schema_arrow, file.metadata.num_rows
        index = index_names(schema)
        fields = [schema.field(at) for at in table.resolve(schema.names, path, index)]
        dtype = arrow_dtype(fields, path)
        if any(len(schema.get_all_field_indices(field.name)) > 1 for field in fields):
            raise FileFormatError(f"{path}: two columns have the same name")
        widths = {field.name: _width(path, file, field) for field in fields}
    shape = (rows, sum(widths[field.name] for field in fields))
    check_dense_size(path, dtype, shape)
    if order:
        place = {name: at for at, name in enumerate(order)}
        fields.sort(key=lambda f: place.get(f.name, place.get(f"{f.name}[0]", 0)))
    columns = tuple(name for f in fields for name in _matrix_names(f, widths[f.name]))
    if order and order != columns:
        raise changed(path)
    skipped = [name for name in index if table.columns is None and name not in table.exclude]
    notes = tuple(f"{path}: skipped the index column {name!r}" for name in skipped)

    def read(max_elements: int) -> Iterator[Block]:
        with _open(path) as file:
            if (file.schema_arrow, file.metadata.num_rows) != (schema, rows):
                raise changed(path)
            col = 0
            at_once = {None: _COLUMNS_AT_ONCE, "C": len(fields) or 1, "F": 1}[packed]
            for group in itertools.batched(fields, at_once):
                names = [field.name for field in group]
                sizes = [widths[name] for name in names]
                batch_rows = max(1, _BATCH_ELEMENTS // max(1, sum(sizes)))
                row = 0
                for batch in file.iter_batches(batch_rows, columns=names):
                    part = batch.select(names)
                    values = arrow_to_array(part, path, dtype, table.missing, row, sizes)
                    for i, j, height, width in bands(values.shape, packed or "F", max_elements):
                        yield row + i, col + j, values[i : i + height, j : j + width]
                    row += len(values)
                if row != rows:
                    raise FileFormatError(f"{path}: promises {rows} rows, but has {row}")
                col += sum(sizes)

    return MatrixSource(dtype, shape, read, notes=notes, columns=columns)


def as_npy(path: str, table: TableOptions) -> FileBytes:
    """The table as a .npy file. One column after another takes least memory, but lists are rows."""
    with _open(path) as file:
        by_rows = any(is_list(field.type) for field in file.schema_arrow)
    source = open_parquet(path, table, packed="C" if by_rows else "F")
    header = io.BytesIO()
    fields = {"descr": source.dtype.str, "fortran_order": not by_rows, "shape": source.shape}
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
