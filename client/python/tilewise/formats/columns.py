"""Chooses the columns of a table, and turns Arrow's columns into numbers.

In each function, `source` is what errors call the table, such as the path of its file.
"""

import importlib
import operator
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from tilewise.errors import FileFormatError, InvalidArgumentError
from tilewise.formats.base import Array, Block, MatrixSource

#: A name, or a position from 0. A negative position counts from the end.
type Column = str | int
type Columns = Column | Iterable[Column]
type Missing = Literal["error", "nan"]

MAX_COLUMNS = 1 << 22
_MAX_LISTED = 40


@dataclass(frozen=True)
class TableOptions:
    """Which columns of a table are read, and what its missing cells become."""

    #: In the order that they are to have. None is all of them.
    columns: tuple[Column, ...] | None = None
    exclude: tuple[Column, ...] = ()
    missing: Missing = "error"

    @classmethod
    def checked(
        cls, columns: Columns | None, exclude: Columns | None, missing: Missing = "error"
    ) -> Self:
        """The options that a caller's keyword arguments mean."""
        if missing not in ("error", "nan"):
            raise InvalidArgumentError(f'missing is {missing!r}; it must be "error" or "nan"')
        chosen = None if columns is None else _as_columns("columns", columns)
        if chosen == ():
            raise InvalidArgumentError("columns is empty; leave it out to read every column")
        return cls(chosen, () if exclude is None else _as_columns("exclude", exclude), missing)

    @property
    def selects(self) -> bool:
        return self.columns is not None or bool(self.exclude)

    def resolve(
        self, names: Sequence[str] | int, source: str, index: Collection[str] = ()
    ) -> list[int]:
        """The positions of the columns to read, given their names or, without names, their count.

        The columns named in `index` are read only if asked for by name, and positions skip them.
        """
        count, known = (names, ()) if isinstance(names, int) else (len(names), names)
        counted = [at for at in range(count) if not known or known[at] not in index]
        by_name: dict[str, list[int]] = {}
        for at, name in enumerate(known):
            by_name.setdefault(name, []).append(at)

        def find(column: Column) -> list[int]:
            if isinstance(column, int):
                if not -len(counted) <= column < len(counted):
                    raise FileFormatError(
                        f"{source}: has no column at position {column}; it has "
                        f"{len(counted)} columns, and positions count from 0"
                    )
                return [counted[column]]
            if column not in by_name:
                raise FileFormatError(f"{source}: has no column named {column!r}; {_list(known)}")
            return by_name[column]

        chosen = dict.fromkeys(counted if self.columns is None else ())
        for column in self.columns or ():
            if len(found := find(column)) > 1:
                raise FileFormatError(
                    f"{source}: {len(found)} columns are named {column!r}; choose by position"
                )
            if found[0] in chosen:
                raise FileFormatError(f"{source}: columns= has the column {column!r} twice")
            chosen[found[0]] = None
        excluded = {at for column in self.exclude for at in find(column)}
        if self.exclude and excluded.issuperset(chosen):
            raise FileFormatError(f"{source}: exclude= leaves no column")
        return [at for at in chosen if at not in excluded]

    def select(self, matrix: MatrixSource, source: str) -> MatrixSource:
        """The chosen columns of a matrix whose format can only be read whole."""
        if not self.selects:
            return matrix
        if matrix.shape[1] > MAX_COLUMNS:
            raise FileFormatError(
                f"{source}: has {matrix.shape[1]} columns, and they can be chosen from at most "
                f"{MAX_COLUMNS}; load it whole, and index the matrix"
            )
        chosen = np.array(self.resolve(matrix.columns or matrix.shape[1], source), np.int64)

        def read(max_elements: int) -> Iterator[Block]:
            for row, col, block in matrix.read(max_elements):
                places = np.flatnonzero((chosen >= col) & (chosen < col + block.shape[1]))
                apart = np.flatnonzero(np.diff(places) > 1) + 1
                for run in np.split(places, apart) if len(places) else ():
                    yield row, int(run[0]), block[:, chosen[run] - col]

        names = tuple(matrix.columns[at] for at in chosen) if matrix.columns else ()
        return replace(matrix, shape=(matrix.shape[0], len(chosen)), read=read, columns=names)


EVERY_COLUMN = TableOptions()


def _as_columns(option: str, given: Any) -> tuple[Column, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, (str, bytes))
    columns: list[Column] = []
    for column in given if several else [given]:
        if isinstance(column, str):
            columns.append(str(column))
        elif isinstance(column, (int, np.integer)) and not isinstance(column, bool):
            if abs(position := operator.index(column)) >= 1 << 63:
                raise InvalidArgumentError(f"{option} has {position}, which is no table's column")
            columns.append(position)
        else:
            raise InvalidArgumentError(f"{option} takes names and positions, not {column!r}")
    return tuple(columns)


def _list(names: Sequence[str]) -> str:
    if not names:
        return "its columns have no names, so choose them by position"
    more = f" and {len(names) - _MAX_LISTED} more" if len(names) > _MAX_LISTED else ""
    return f"its columns are {', '.join(map(repr, names[:_MAX_LISTED]))}{more}"


def _arrow() -> Any:
    importlib.import_module("pyarrow.compute")
    return importlib.import_module("pyarrow")


def is_list(kind: Any) -> bool:
    """Whether a column of this Arrow type has a list in each row."""
    types = _arrow().types
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def arrow_dtype(fields: Iterable[Any], source: str) -> np.dtype[Any]:
    """float32 if all of these Arrow fields are, and otherwise float64. Each must hold numbers."""
    types = _arrow().types
    numeric = types.is_floating, types.is_integer, types.is_boolean, types.is_decimal, types.is_null
    kinds = [(f, f.type.value_type if is_list(f.type) else f.type) for f in fields]
    if others := [field for field, kind in kinds if not any(is_a(kind) for is_a in numeric)]:
        raise FileFormatError(
            f"{source}: column {others[0].name!r} holds {others[0].type}, not numbers; "
            f"to leave out {'that column' if len(others) == 1 else 'all such columns'}, pass "
            f"exclude={[field.name for field in others[:_MAX_LISTED]]}"
        )
    single = kinds and all(types.is_float32(kind) for _, kind in kinds)
    return np.dtype(np.float32 if single else np.float64)


def column_width(column: Any) -> int | None:
    """How many columns of a matrix an Arrow column fills. None if no list in it tells."""
    if not is_list(column.type):
        return 1
    if _arrow().types.is_fixed_size_list(column.type):
        return int(column.type.list_size)
    lengths = _arrow().compute.list_value_length(column).drop_null()
    return int(lengths[0].as_py()) if len(lengths) else None


def arrow_to_array(
    table: Any,
    source: str,
    dtype: np.dtype[Any],
    missing: Missing,
    first_row: int = 0,
    widths: Sequence[int] | None = None,
) -> Array:
    """All columns of a table that `arrow_dtype` has passed, side by side.

    For a batch of a longer table, `first_row` is where it starts, and `widths` has the
    `column_width` of each of the whole table's columns.
    """
    if widths is None:
        widths = [1 if (width := column_width(c)) is None else width for c in table.columns]
    values = np.empty((table.num_rows, sum(widths)), dtype, order="F")
    col = 0
    for name, column, width in zip(table.schema.names, table.columns, widths, strict=True):
        try:
            _fill(values[:, col : col + width], column, missing)
        except _CellError as error:
            row, problem = error.args
            raise FileFormatError(
                f"{source}: row {first_row + row + 1}, column {name!r}: {problem}"
            ) from None
        col += width
    return values


class _CellError(Exception):
    """Has a row, and what is wrong in it."""


def _fill(out: Array, column: Any, missing: Missing) -> None:
    _check_present(column, missing, 1)
    if not is_list(column.type):
        out[:, 0] = _numbers(column)
        return
    compute, width = _arrow().compute, out.shape[1]
    lengths = compute.list_value_length(column).fill_null(width).to_numpy(zero_copy_only=False)
    if len(odd := np.flatnonzero(lengths != width)):
        problem = f"the list has {lengths[odd[0]]} values, but the first has {width}"
        raise _CellError(int(odd[0]), problem)
    items = compute.list_flatten(column)
    _check_present(items, missing, width)
    present: slice | Array = slice(None)
    if column.null_count:
        out[:] = np.nan
        present = column.is_valid().to_numpy(zero_copy_only=False)
    out[present] = _numbers(items).reshape(len(column) - column.null_count, width)


def _check_present(values: Any, missing: Missing, per_row: int) -> None:
    if values.null_count and missing != "nan":
        first = int(np.argmax(values.is_null().to_numpy(zero_copy_only=False)))
        problem = "the value is missing; to read missing cells as NaN, pass missing='nan'"
        raise _CellError(first // per_row, problem)


def _numbers(values: Any) -> Array:
    arrow = _arrow()
    if arrow.types.is_decimal(values.type):
        # Arrow's direct cast does not always give the nearest float.
        values = values.cast(arrow.string()).cast(arrow.float64())
    elif values.null_count and not arrow.types.is_floating(values.type):
        values = values.cast(arrow.float64(), safe=False)
    return np.asarray(values.to_numpy(zero_copy_only=False))
