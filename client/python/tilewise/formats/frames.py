"""The tables and series of pandas, Polars and Arrow, read a piece at a time."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from tilewise.errors import ElementTypeError, FileFormatError, InvalidArgumentError
from tilewise.formats.base import Array, MatrixSource, is_from
from tilewise.formats.columns import TableOptions, arrow_dtype, arrow_to_array, column_width
from tilewise.formats.parquet import index_names
from tilewise.formats.sliced import Slicer, Slices, matrix_dtype, sliced_source

# A table keeps each column together, so a piece has long parts of few columns.
_COLUMN_PART = (1 << 16, 1)


def open_frame(label: str, value: Any, table: TableOptions) -> MatrixSource | None:
    """None if the value is neither a table nor a series."""
    if is_from(value, "pandas", "DataFrame"):
        return _from_pandas(label, value, table)
    if is_from(value, "pandas", "Series"):
        return _as_vector(_from_pandas(label, value.to_frame(), table))
    if is_from(value, "polars", "DataFrame"):
        return _from_polars(label, value, table)
    if is_from(value, "polars", "Series"):
        return _as_vector(_from_polars(label, value.to_frame(), table), value.dtype.is_nested())
    if is_from(value, "pyarrow", "Table", "RecordBatch"):
        return _from_arrow(label, value, table)
    if is_from(value, "pyarrow", "Array", "ChunkedArray"):
        column = sys.modules["pyarrow"].table({"0": value})
        return _as_vector(_from_arrow(label, column, table), value.type.num_fields > 0)
    return None


def _as_vector(source: MatrixSource, has_lists: bool = False) -> MatrixSource:
    return replace(source, vector=source.shape[1] == 1 and not has_lists)


def _source(label: str, dtype: np.dtype[Any], shape: tuple[int, int], read: Slicer) -> MatrixSource:
    return sliced_source(label, dtype, shape, _COLUMN_PART, lambda: nullcontext(read))


def _not_numbers(label: str, name: str, kind: object) -> ElementTypeError:
    return ElementTypeError(
        f"{label}: column {name!r} holds {kind}, not numbers; convert it, or leave it out with "
        f"upload's exclude=[{name!r}]"
    )


def _missing(label: str, name: str, row: int) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"{label}: row {row + 1}, column {name!r}: the value is missing; "
        "to read missing cells as NaN, pass missing='nan' to upload"
    )


def _check_positions(label: str, labels: Sequence[object], table: TableOptions) -> None:
    """pandas would take a number for a column's label."""
    for column in (*(table.columns or ()), *table.exclude):
        if isinstance(column, int) and column in labels and labels.index(column) != column:
            raise InvalidArgumentError(
                f"{label}: {column} could be a column's label or a position; write '{column}' for "
                "the label, or choose by position with .iloc"
            )


def _from_pandas(label: str, frame: Any, table: TableOptions) -> MatrixSource:
    """A NaN among NumPy's floats is a number. Only the other types have missing cells."""
    _check_positions(label, list(frame.columns), table)
    names, kinds = list(map(str, frame.columns)), list(frame.dtypes)
    chosen, dtypes = table.resolve(names, label), set()
    for at in chosen:
        kind = kinds[at].categories.dtype if kinds[at].name == "category" else kinds[at]
        if kind.kind not in "biufc":
            raise _not_numbers(label, names[at], kinds[at])
        dtypes.add(getattr(kind, "numpy_dtype", getattr(kind, "subtype", kind)))
        nullable = not isinstance(kinds[at], np.dtype) and not hasattr(kind, "subtype")
        if nullable and table.missing != "nan" and (absent := frame.iloc[:, at].isna()).any():
            raise _missing(label, names[at], int(absent.argmax()))
    dtype = matrix_dtype(label, np.result_type(*dtypes or [float]))
    plain = all(isinstance(kinds[at], np.dtype) for at in chosen)

    def read(slices: Slices) -> Any:
        rows, cols = slices
        part = frame.iloc[rows].iloc[:, chosen[cols] if table.selects else cols]
        return part.to_numpy(dtype) if plain else part.astype(dtype).to_numpy()

    return _source(label, dtype, (len(frame), len(chosen)), read)


def _from_polars(label: str, frame: Any, table: TableOptions) -> MatrixSource:
    polars = sys.modules["polars"]
    columns = []
    for series in map(frame.to_series, table.resolve(frame.columns, label)):
        has_lists = isinstance(series.dtype, polars.List | polars.Array)
        kind = series.dtype.inner if has_lists else series.dtype
        if not kind.is_numeric() and kind not in (polars.Boolean, polars.Null):
            raise _not_numbers(label, series.name, series.dtype)
        for column in _spread(label, series) if has_lists else [series]:
            if table.missing != "nan" and column.has_nulls():
                raise _missing(label, series.name, column.is_null().arg_max())
            # Text gives the float that is nearest to a decimal.
            columns.append(column.cast(polars.String) if kind.is_decimal() else column)
    single = columns and all(c.dtype.is_float() and c.dtype != polars.Float64 for c in columns)
    target = polars.Float32 if single else polars.Float64

    def read(slices: Slices) -> Array:
        rows, cols = slices
        return np.stack([column[rows].cast(target).to_numpy() for column in columns[cols]]).T

    return _source(label, np.dtype("f" if single else "d"), (len(frame), len(columns)), read)


def _spread(label: str, series: Any) -> list[Any]:
    """A column for each place in the lists of a Polars series."""
    if hasattr(series.dtype, "size"):
        return [series.arr.get(at) for at in range(series.dtype.size)]
    lengths = series.list.len()
    if lengths.min() != lengths.max():
        raise InvalidArgumentError(
            f"{label}: the lists of column {series.name!r} have from {lengths.min()} to "
            f"{lengths.max()} values"
        )
    return [series.list.get(at) for at in range(1 if lengths.max() is None else lengths.max())]


def _from_arrow(label: str, frame: Any, table: TableOptions) -> MatrixSource:
    chosen = frame.select(table.resolve(frame.schema.names, label, index_names(frame.schema)))
    try:
        dtype = arrow_dtype(chosen.schema, label)
    except FileFormatError as error:
        raise ElementTypeError(str(error)) from None
    widths = [1 if (width := column_width(column)) is None else width for column in chosen.columns]
    shape = chosen.num_rows, sum(widths)

    def read(slices: Slices) -> Array:
        rows = slices[0]
        return arrow_to_array(chosen[rows], label, dtype, table.missing, rows.start, widths)

    whole_rows = (1, shape[1])
    return sliced_source(label, dtype, shape, whole_rows, lambda: nullcontext(read))
