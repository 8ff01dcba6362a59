"""The cells of one line of delimited text."""

import re
from itertools import islice

from tilewise.formats.numbers import parse_complex, parse_real
from tilewise.formats.text_file import BLANKS

MAX_COLUMNS = 1 << 20
#: Starts the one line that stands for a matrix with no cells: "# empty matrix: 0 x 4".
EMPTY_PREFIX = "# empty matrix: "

_THOUSANDS = {
    b",": re.compile(rb"[+-]?[1-9]\d{0,2}(,\d{3})+(\.[^,]*)?"),
    b".": re.compile(rb"[+-]?[1-9]\d{0,2}(\.\d{3})+(,[^.]*)?"),
}


def _unquote(cell: bytes) -> bytes:
    cell = cell.strip(BLANKS)
    in_quotes = len(cell) >= 2 and cell.startswith(b'"') and cell.endswith(b'"')
    return cell[1:-1].strip(BLANKS) if in_quotes else cell


def split_cells(line: bytes, separator: bytes) -> list[bytes]:
    """The cells without their blanks and quotes. A space stands for any run of blanks."""
    if separator == b" ":
        pattern = rb'((?:[^ \t"]++|"[^"]*+"?)++)'
    elif b'"' in line:
        mark = re.escape(separator)
        pattern = rb'%s((?:[^%s"]++|"[^"]*+"?)*+)' % (mark, mark)
        # Led by a separator, an empty first cell is matched like any other.
        line = separator + line
    else:
        return [cell.strip(BLANKS) for cell in line.split(separator, MAX_COLUMNS)]
    return [_unquote(match[1]) for match in islice(re.finditer(pattern, line), MAX_COLUMNS + 1)]


def filled_width(cells: list[bytes]) -> int:
    """How many cells there are up to the last that is not empty."""
    width = len(cells)
    while width > 0 and not cells[width - 1]:
        width -= 1
    return width


def is_blank_row(line: bytes, separator: bytes) -> bool:
    return not line.lstrip(BLANKS + b'"' + separator)


def has_thousands(cell: bytes, mark: bytes) -> bool:
    return _THOUSANDS[mark].fullmatch(cell) is not None


def parse_cell(cell: bytes, decimal: bytes, thousands: bool) -> complex | None:
    """With `thousands`, the mark that is not `decimal` may split the whole part into thousands."""
    # Typeset tables have a true minus sign.
    cell = cell.replace(b"\xe2\x88\x92", b"-")
    value = parse_complex(cell, decimal)
    if value is None and thousands and has_thousands(cell, mark := b".,".replace(decimal, b"")):
        return parse_real(cell.replace(mark, b""), decimal)
    return value


def is_number(cell: bytes) -> bool:
    """Whether a cell is a number with either decimal mark."""
    return parse_cell(cell, b".", True) is not None or parse_cell(cell, b",", True) is not None
