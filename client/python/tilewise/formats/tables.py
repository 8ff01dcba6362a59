"""Parses a chunk of plain numbers in compiled code.

This is only a shortcut. It takes no text that the parsers in Python refuse, and leaves to them
whatever is unusual or wrong.
"""

import importlib.util
import io
from contextlib import suppress

import numpy as np

from tilewise.formats.base import Array

_PLAIN = b"0123456789+-.eE \t\nnNaAiIfF"
_HAS_ARROW = importlib.util.find_spec("pyarrow") is not None
# Below this, importing Arrow costs more than it saves.
_ARROW_MIN_BYTES = 1 << 19
# Arrow's cost for each column outweighs its faster numbers in a wide table.
_ARROW_MAX_COLUMNS = 256


def _with_arrow(chunk: bytes, separator: bytes, indices: int, reals: int) -> list[Array]:
    import pyarrow
    from pyarrow import csv

    # Arrow also reads hexadecimal integers, and C's nan(...).
    if any(mark in chunk for mark in (b"x", b"X", b"(")):
        raise ValueError("not plain numbers")
    kinds = [np.int64] * indices + [np.float64] * reals
    types = {str(column): pyarrow.from_numpy_dtype(kind) for column, kind in enumerate(kinds)}
    table = csv.read_csv(
        # The line feed keeps a byte order mark, which Arrow skips at the start, an error.
        pyarrow.py_buffer(chunk if chunk[0] < 128 else b"\n" + chunk),
        csv.ReadOptions(column_names=list(types), use_threads=False, block_size=len(chunk) + 1),
        csv.ParseOptions(delimiter=separator.decode(), quote_char=False),
        csv.ConvertOptions(column_types=types, null_values=[]),
    )
    return [column.to_numpy() for column in table.columns]


def _with_numpy(chunk: bytes, separator: bytes, indices: int, reals: int) -> tuple[Array, Array]:
    if chunk.isspace() or chunk.translate(None, _PLAIN + separator):
        raise ValueError("not plain numbers")
    table = np.loadtxt(
        io.BytesIO(chunk),
        dtype=[("indices", np.int64, (indices,)), ("reals", np.float64, (reals,))],
        delimiter=None if separator == b" " else separator.decode(),
        comments=None,
        ndmin=1,
    )
    return table["indices"].T, np.ascontiguousarray(table["reals"])


def _stack(columns: list[Array], rows: int) -> Array:
    if len(columns) == 1:
        return columns[0][:, None]
    return np.stack(columns, axis=1) if columns else np.empty((rows, 0))


def parse_table(
    chunk: bytes, separator: bytes, indices: int, reals: int
) -> tuple[list[Array], Array] | None:
    """Parse lines of `indices` integers and then `reals` numbers.

    Returns the integer columns, and the numbers as a C-ordered 2-D array.
    """
    if _HAS_ARROW and len(chunk) >= _ARROW_MIN_BYTES and reals <= _ARROW_MAX_COLUMNS:
        with suppress(ValueError):
            columns = _with_arrow(chunk, separator, indices, reals)
            return columns[:indices], _stack(columns[indices:], len(columns[0]))
    with suppress(ValueError):
        integers, numbers = _with_numpy(chunk, separator, indices, reals)
        return list(integers), numbers
    return None
