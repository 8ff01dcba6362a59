"""The banner and size line of a Matrix Market file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewise.errors import FileFormatError
from tilewise.formats.base import Shape, check_dense_size, quoted
from tilewise.formats.text_file import TextError, read_lines

_PARTS = {"real": 1, "double": 1, "integer": 1, "unsigned-integer": 1, "complex": 2, "pattern": 0}
_BANNER_WORDS = (
    ("matrix",),
    ("array", "coordinate"),
    tuple(_PARTS),
    ("general", "symmetric", "skew-symmetric", "hermitian"),
)


@dataclass(frozen=True)
class MarketHeader:
    coordinate: bool
    #: The numbers in a value: 0 for a pattern, 1 for a real or an integer, 2 for a complex number.
    parts: int
    symmetry: str
    shape: Shape
    #: How many the file must list.
    entries: int
    #: The lines that the header takes.
    lines: int

    @property
    def dtype(self) -> np.dtype[Any]:
        return _dtype(self.parts)


def _dtype(parts: int) -> np.dtype[Any]:
    return np.dtype(np.complex128 if parts == 2 else np.float64)


def is_banner(line: bytes) -> bool:
    return re.match(rb"\s*%%?matrixmarket", line, re.IGNORECASE) is not None


def _parse_banner(number: int, line: bytes) -> tuple[bool, int, str]:
    if not is_banner(line):
        raise TextError(number, 1, f"expected the %%MatrixMarket banner, but found {quoted(line)}")
    words = line[:1024].split() + [b""] * 4
    chosen = [word.lower().decode("latin-1") for word in words]
    for index, choices in enumerate(_BANNER_WORDS, 1):
        if chosen[index] not in choices:
            cause = f"the banner has {quoted(words[index])} in place of one of: "
            raise TextError(number, index + 1, cause + ", ".join(choices))
    if chosen[2:4] == ["array", "pattern"]:
        raise TextError(number, 4, "only a coordinate file can hold a pattern")
    return chosen[2] == "coordinate", _PARTS[chosen[3]], chosen[4]


def _parse_sizes(number: int, line: bytes, wanted: int) -> list[int]:
    words = line[:1024].split()
    if len(words) != wanted:
        names = "rows, columns, entries" if wanted == 3 else "rows, columns"
        cause = f"expected the sizes ({names}), but found {quoted(line)}"
        raise TextError(number, min(len(words), wanted) + 1, cause)
    for column, word in enumerate(words, 1):
        if not word.removeprefix(b"+").isdigit() or int(word) >= 1 << 63:
            raise TextError(number, column, f"{quoted(word)} is not a size")
    return [int(word) for word in words]


def _parse_header(path: str, content: Iterator[tuple[int, bytes]]) -> MarketHeader:
    coordinate, parts, symmetry = _parse_banner(*next(content))
    number, line = next(entry for entry in content if not entry[1].startswith(b"%"))
    rows, cols, *listed = _parse_sizes(number, line, 3 if coordinate else 2)
    check_dense_size(path, _dtype(parts), (rows, cols))
    if symmetry != "general" and rows != cols:
        cause = f"a matrix with symmetry must be square, but this one is {rows}×{cols}"
        raise TextError(number, 2, cause)
    if coordinate:
        entries = listed[0]
    elif symmetry == "general":
        entries = rows * cols
    else:
        entries = rows * (rows - 1 if symmetry == "skew-symmetric" else rows + 1) // 2
    return MarketHeader(coordinate, parts, symmetry, (rows, cols), entries, number)


def read_header(path: str) -> MarketHeader:
    content = ((number, text) for number, line in read_lines(path) if (text := line.strip()))
    try:
        return _parse_header(path, content)
    except TextError as error:
        raise error.within(path) from None
    except StopIteration:
        raise FileFormatError(
            f"{path}: is truncated: it ends before its Matrix Market sizes"
        ) from None
