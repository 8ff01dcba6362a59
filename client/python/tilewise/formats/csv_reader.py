"""Reads CSV and TSV in two passes: one for the shape and type, and one for the numbers."""

import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from tilewise.formats.base import (
    Array,
    Block,
    MatrixSource,
    Shape,
    changed,
    check_dense_size,
    count,
    dense_blocks,
    quoted,
)
from tilewise.formats.csv_cells import (
    EMPTY_PREFIX,
    filled_width,
    is_blank_row,
    is_number,
    parse_cell,
    split_cells,
)
from tilewise.formats.csv_layout import CsvLayout, CsvOptions, find_layout
from tilewise.formats.tables import parse_table
from tilewise.formats.text_file import (
    BLANKS,
    TextError,
    count_lines,
    parse_chunks,
    read_chunks,
    read_lines,
)

_EMPTY = re.compile(EMPTY_PREFIX.encode() + rb"\s*(\d{1,18})\s*x\s*(\d{1,18})\s*")
# An i that is not one of the letters of "infinity".
_IMAGINARY_I = re.compile(rb"i(?![nNtT])")


def _explain_cell(cell: bytes, layout: CsvLayout) -> str:
    if not cell:
        return "the cell is empty"
    if not is_number(cell):
        return f"{quoted(cell)} is not a number"
    return (
        f"{quoted(cell)} is not a number as this file writes them, with "
        f"'{layout.decimal.decode()}' before decimals; name the mark with decimal=, "
        "which also allows thousands separators"
    )


def _parse_row(layout: CsvLayout, number: int, line: bytes) -> list[complex | None]:
    cells = split_cells(line, layout.separator)
    row = [parse_cell(cell, layout.decimal, layout.thousands) for cell in cells[: layout.cols]]
    if None in row:
        index = row.index(None)
        raise TextError(number, index + 1, _explain_cell(cells[index], layout))
    if (width := filled_width(cells)) != layout.cols:
        cause = f"the row has {count(width, 'cell')}, but line {layout.first_line} has "
        raise TextError(number, len(row) + 1, f"{cause}{layout.cols}")
    return row


def _parse_plain(layout: CsvLayout, chunk: bytes) -> Array | None:
    if layout.decimal == b",":
        if layout.separator == b"," or b"." in chunk or re.search(rb",(?!\d)", chunk):
            return None
        chunk = chunk.replace(b",", b".")
    table = parse_table(chunk, layout.separator, 0, layout.cols)
    return None if table is None else table[1]


def _parse_chunk(layout: CsvLayout, dtype: np.dtype[Any], chunk: bytes) -> Array:
    values = _parse_plain(layout, chunk)
    if values is None:
        lines = enumerate((line[:-1] for line in io.BytesIO(chunk)), 1)
        rows = (
            _parse_row(layout, number, line)
            for number, line in lines
            if not is_blank_row(line, layout.separator)
        )
        values = np.fromiter(chain.from_iterable(rows), dtype)
    return values.astype(dtype, copy=False).reshape(-1)


def _check_first_row(layout: CsvLayout, chunk: bytes) -> None:
    try:
        _parse_row(layout, layout.first_line, chunk[: chunk.index(b"\n")])
    except TextError as error:
        if layout.doubtful_first_line:
            error.cause += f"; if the line is a header, pass skip_rows={layout.first_line}"
        raise


def _measure(path: str, layout: CsvLayout) -> tuple[int, int, bool]:
    """The rows, the blank rows among them, and whether any number is complex."""
    filler = BLANKS + b'"' + layout.separator
    blank_row = re.compile(rb"\n[%s]*+(?=\n)" % re.escape(filler))
    rows = lines = lines_to_last_row = 0
    imaginary = False
    for chunk in read_chunks(path, layout.first_line - 1):
        if lines == 0:
            _check_first_row(layout, chunk)
        chunk_lines = count_lines(chunk)
        rows += chunk_lines - len(blank_row.findall(b"\n" + chunk))
        lines += chunk_lines
        if filled := len(chunk.rstrip(filler + b"\n")):
            lines_to_last_row = lines - chunk.count(b"\n", filled) + 1
        imaginary |= b"j" in chunk or (b"i" in chunk and bool(_IMAGINARY_I.search(chunk)))
    return rows, lines_to_last_row - rows, imaginary


def _read_empty_shape(path: str) -> Shape | None:
    """The shape, if the file is the one line that stands for an empty matrix."""
    lines = [line for _, line in islice(read_lines(path), 2)]
    sizes = _EMPTY.fullmatch(lines[0]) if len(lines) == 1 else None
    shape = (int(sizes[1]), int(sizes[2])) if sizes else None
    return shape if shape and 0 in shape else None


def open_csv(path: str, options: CsvOptions) -> MatrixSource:
    if empty := _read_empty_shape(path):
        check_dense_size(path, np.dtype(np.float64), empty)
        return MatrixSource(np.dtype(np.float64), empty, lambda _: iter(()))
    try:
        layout = find_layout(path, options)
        rows, blank_rows, imaginary = _measure(path, layout)
    except TextError as error:
        raise error.within(path) from None
    dtype = np.dtype(np.complex128 if imaginary else np.float64)
    notes = layout.notes
    if blank_rows:
        notes += (f"{path}: skipped {count(blank_rows, 'blank row')}",)

    def pieces() -> Iterator[Array]:
        seen = 0
        for piece in parse_chunks(
            path, layout.first_line - 1, partial(_parse_chunk, layout, dtype)
        ):
            seen += len(piece)
            yield piece
        if seen != rows * layout.cols:
            raise changed(path)

    def read(max_elements: int) -> Iterator[Block]:
        return dense_blocks(pieces(), (rows, layout.cols), "C", max_elements)

    return MatrixSource(dtype, (rows, layout.cols), read, notes=notes)
