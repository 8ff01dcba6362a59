"""Reads the entries of a Matrix Market file."""

import io
import re
from array import array
from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from tilewise.errors import FileFormatError
from tilewise.formats.base import Array, Block, MatrixSource, changed, count, dense_blocks, quoted
from tilewise.formats.entry_sum import sum_entries
from tilewise.formats.market_header import MarketHeader, read_header
from tilewise.formats.numbers import parse_real
from tilewise.formats.tables import parse_table
from tilewise.formats.text_file import TextError, parse_chunks

#: The columns of row and column indices, from 1 and absent in an array file; and the values.
type _Entries = tuple[list[Array], Array]

_WORD = re.compile(rb"[^ \t]+")
_INDEX = re.compile(rb"\+?0*(\d{1,19})")


def _parse_entry(header: MarketHeader, number: int, line: bytes) -> tuple[list[int], list[float]]:
    limits = header.shape if header.coordinate else ()
    wanted = len(limits) + header.parts
    words = [match[0] for match in islice(_WORD.finditer(line), wanted + 1)]
    indices: list[int] = []
    parts: list[float] = []
    for column, (word, limit) in enumerate(zip(words, limits, strict=False), 1):
        digits = _INDEX.fullmatch(word)
        if not digits or not 1 <= int(digits[1]) <= limit:
            axis = "row" if column == 1 else "column"
            cause = f"{quoted(word)} is not a {axis} index in the range 1 to {limit}"
            raise TextError(number, column, cause)
        indices.append(int(digits[1]))
    for column, word in enumerate(words[len(limits) : wanted], len(limits) + 1):
        if (part := parse_real(word)) is None:
            raise TextError(number, column, f"{quoted(word)} is not a number")
        parts.append(part)
    if len(words) != wanted:
        cause = f"an entry of this file has {count(wanted, 'number')}, but the line has "
        cause += "fewer" if len(words) < wanted else "more"
        raise TextError(number, min(len(words), wanted) + 1, cause)
    on_diagonal = header.coordinate and indices[0] == indices[1]
    if on_diagonal and header.symmetry == "skew-symmetric" and any(parts or [1]):
        raise TextError(number, 1, "the diagonal of a skew-symmetric matrix must be zero")
    return indices, parts


def _parse_line_by_line(header: MarketHeader, chunk: bytes) -> _Entries:
    indices, parts = array("q"), array("d")
    entries = 0
    for number, line in enumerate(io.BytesIO(chunk), 1):
        if line.lstrip(b" \t")[:1] not in b"\n%":
            entry_indices, entry_parts = _parse_entry(header, number, line[:-1])
            indices.extend(entry_indices)
            parts.extend(entry_parts)
            entries += 1
    return (
        list(np.array(indices).reshape(entries, 2 if header.coordinate else 0).T),
        np.array(parts).reshape(entries, header.parts),
    )


def _are_sound(header: MarketHeader, indices: list[Array], parts: Array) -> bool:
    if not header.coordinate or len(parts) == 0:
        return True
    for column, limit in zip(indices, header.shape, strict=True):
        if column.min() < 1 or column.max() > limit:
            return False
    if header.symmetry != "skew-symmetric":
        return True
    diagonal = parts[indices[0] == indices[1]]
    return not (diagonal.any() if header.parts else len(diagonal))


def _parse_chunk(header: MarketHeader, chunk: bytes) -> _Entries:
    table = parse_table(
        chunk.replace(b"D", b"E"), b" ", 2 if header.coordinate else 0, header.parts
    )
    if table is None or not _are_sound(header, *table):
        table = _parse_line_by_line(header, chunk)
    indices, parts = table
    return indices, parts.reshape(-1).view(header.dtype) if header.parts else np.ones(len(parts))


def _read_entries(path: str, header: MarketHeader) -> Iterator[_Entries]:
    found = 0
    for indices, values in parse_chunks(path, header.lines, partial(_parse_chunk, header)):
        found += len(values)
        if found <= header.entries:
            yield indices, values
    if found != header.entries:
        raise FileFormatError(
            f"{path}: the header promises {header.entries} entries, but the file has {found}"
        )


def _down_the_triangle(header: MarketHeader, entries: Iterator[_Entries]) -> Iterator[_Entries]:
    """Give indices to an array file's values, which go down the columns of the lower triangle."""
    n = header.shape[0]
    below = 1 if header.symmetry == "skew-symmetric" else 0
    col, done_in_col = 0, 0
    for _, values in entries:
        if len(values) == 0:
            continue
        cols = np.arange(col, min(n - below, col + 1 + len(values)))
        starts = np.concatenate([[0], np.cumsum(n - below - cols[:-1])])
        steps = np.arange(done_in_col, done_in_col + len(values))
        which = np.searchsorted(starts, steps, side="right") - 1
        down = steps - starts[which]
        yield [cols[which] + below + down + 1, cols[which] + 1], values
        col, done_in_col = int(cols[which[-1]]), int(down[-1]) + 1


def _place(header: MarketHeader, entries: _Entries) -> tuple[Array, Array]:
    """Each value's place in column-major order, followed by its mirror image's."""
    (rows, cols), values = entries
    n = header.shape[0]
    places = rows + cols * n - (n + 1)
    if header.symmetry == "general":
        return places, values
    mirrored = {"skew-symmetric": np.negative, "hermitian": np.conjugate}.get(
        header.symmetry, np.positive
    )(values)
    kept = np.stack([np.ones(len(rows), bool), rows != cols], axis=1)
    return (
        np.stack([places, cols + rows * n - (n + 1)], axis=1)[kept],
        np.stack([values, mirrored], axis=1)[kept],
    )


def open_matrix_market(path: str) -> MatrixSource:
    header = read_header(path)

    def read(max_elements: int) -> Iterator[Block]:
        if read_header(path) != header:
            raise changed(path)
        entries = _read_entries(path, header)
        pieces: Iterator[Array]
        if not header.coordinate and header.symmetry == "general":
            pieces = (values for _, values in entries)
        else:
            if not header.coordinate:
                entries = _down_the_triangle(header, entries)
            size = header.shape[0] * header.shape[1]
            placed = map(partial(_place, header), entries)
            pieces = sum_entries(placed, header.dtype, size, max_elements)
        yield from dense_blocks(pieces, header.shape, "F", max_elements)

    return MatrixSource(header.dtype, header.shape, read)
