"""Works out from its first lines how a CSV or TSV file is laid out."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from tilewise.errors import FileFormatError
from tilewise.formats.base import count, plain_name, quoted
from tilewise.formats.csv_cells import (
    MAX_COLUMNS,
    filled_width,
    has_thousands,
    is_number,
    split_cells,
)
from tilewise.formats.text_file import TextError, read_lines

# The comma comes after the marks that leave it free to be a decimal comma.
_SEPARATORS = (b";", b"\t", b"|", b",", b" ")
_SAMPLE_LINES = 1000
_SAMPLE_BYTES = 1 << 18
_FEWEST_SAMPLE_LINES = 4
_DAMAGED_OR_MISSING = re.compile(rb'(?is)[-+.,($"\xe2\x88\x92]*\d.*|na|#?n/a|null|none|#.*!')


@dataclass(frozen=True)
class CsvOptions:
    separator: bytes | None
    decimal: bytes | None
    skip_rows: int | None


@dataclass(frozen=True)
class CsvLayout:
    separator: bytes
    decimal: bytes
    #: The user named the decimal mark, so the other mark may split thousands.
    thousands: bool
    #: The number of the first line of numbers.
    first_line: int
    cols: int
    #: The first line could be a header after all, so an error in it says how to skip it.
    doubtful_first_line: bool
    notes: tuple[str, ...]


class _Line(NamedTuple):
    number: int
    text: bytes


def _read_sample(path: str, skip: int) -> list[_Line]:
    sample: list[_Line] = []
    size = 0
    for number, text in read_lines(path):
        if number <= skip or not text.lstrip(b' \t",;|'):
            continue
        sample.append(_Line(number, text))
        size += len(text)
        if len(sample) >= (_SAMPLE_LINES if size < _SAMPLE_BYTES else _FEWEST_SAMPLE_LINES):
            break
    return sample


def _is_meant_as_number(cell: bytes) -> bool:
    """A number, a damaged number, or what programs write for a missing one: not a column's name."""
    return is_number(cell) or _DAMAGED_OR_MISSING.fullmatch(cell) is not None


def _all_numbers(cells: list[bytes]) -> bool:
    return any(cells) and all(is_number(cell) for cell in cells if cell)


def _find_separator(sample: list[_Line], named_tsv: bool) -> bytes:
    """The first separator that splits a line into numbers. Failing that, the likeliest one."""
    for line in sample:
        for separator in _SEPARATORS:
            by_name = named_tsv and separator == b"\t"
            if separator not in line.text and not by_name:
                continue
            cells = split_cells(line.text, separator)
            # Blanks around a line do not separate anything.
            splits = filled_width(cells) > 1 or not separator.isspace() or by_name
            if splits and _all_numbers(cells):
                return separator
    last = sample[-1].text.strip()
    return next((separator for separator in _SEPARATORS if separator in last), b",")


def _count_preamble(sample: list[_Line], separator: bytes) -> int:
    """Count titles and headers, but not a row of numbers with a flaw: that must be reported."""
    above = []
    cells: list[bytes] = []
    for line in sample:
        cells = split_cells(line.text, separator)
        if _all_numbers(cells):
            break
        above.append((line.text, cells))
    width = filled_width(cells)

    def is_row(cells: list[bytes]) -> bool:
        # Words that blanks separate are a title unless they start like a row.
        if filled_width(cells) != width:
            damaged = len(cells) > 1 and all(map(_is_meant_as_number, cells))
            return damaged or (is_number(cells[0]) and separator != b" ")
        telling = [cells[0], cells[-1]] if separator == b" " else cells
        return any(map(_is_meant_as_number, telling))

    rows = (i for i, (text, cells) in enumerate(above) if text[:2] != b"# " and is_row(cells))
    return next(rows, len(above))


def _find_decimal(rows: list[_Line], separator: bytes) -> bytes:
    doubt = None
    for line in rows:
        for column, cell in enumerate(split_cells(line.text, separator), 1):
            if cell.rfind(b".") > cell.rfind(b","):
                return b"."
            if b"," not in cell:
                continue
            if not has_thousands(cell, b","):
                return b","
            doubt = doubt or TextError(
                line.number,
                column,
                f"the comma in {quoted(cell)} may mark decimals or thousands; "
                "name the decimal mark with decimal=",
            )
    # Spreadsheets write semicolons where the comma is the decimal mark.
    if doubt and separator != b";":
        raise doubt
    return b"," if doubt else b"."


def _find_width(header_and_rows: list[_Line], first_row: list[bytes], separator: bytes) -> int:
    """Separators at the end of a row add no column, unless the header or another row fills it."""
    width = filled_width(first_row)
    for line in header_and_rows:
        if width == len(first_row):
            break
        width = min(max(width, filled_width(split_cells(line.text, separator))), len(first_row))
    return width


def _caution(
    options: CsvOptions, separator: bytes, cols: int, header: list[_Line], rows: list[_Line]
) -> str | None:
    """Point out a reading that is the usual one, but may not be what the file's writer meant."""
    if not header:
        cells = split_cells(rows[0].text, separator)
        counts = all(cell == b"%d" % index for index, cell in enumerate(cells))
        if options.skip_rows is not None or cols < 3 or not counts:
            return None
        return (
            f"read line {rows[0].number} (0, 1, 2, ...) as numbers; "
            f"if it is a header, pass skip_rows={rows[0].number}"
        )
    names = split_cells(header[0].text, separator)
    if filled_width(names) == cols and not names[0]:
        return "read the first column as numbers, although it has no name and may be a row index"
    whole_numbers = not any(line.text.strip(b"-0123456789,") for line in rows)
    if (options.separator, separator, cols, len(names)) == (None, b",", 2, 1) and whole_numbers:
        return "read two columns; for one column with decimal commas, pass separator=';'"
    return None


def find_layout(path: str, options: CsvOptions) -> CsvLayout:
    """Raises `TextError` for a fault at one place."""
    sample = _read_sample(path, options.skip_rows or 0)
    if not sample:
        raise FileFormatError(f"{path}: holds no numbers")
    separator = options.separator or _find_separator(sample, plain_name(path).endswith(".tsv"))
    preamble = _count_preamble(sample, separator) if options.skip_rows is None else 0
    header, rows = sample[:preamble][-1:], sample[preamble:]
    if not rows:
        raise FileFormatError(
            f"{path}: holds no numbers in its first {count(sample[-1].number, 'line')}; "
            "if they start later, pass skip_rows="
        )
    decimal = options.decimal or _find_decimal(rows, separator)
    first_line, first_row = rows[0].number, split_cells(rows[0].text, separator)
    if len(first_row) > MAX_COLUMNS:
        raise TextError(first_line, MAX_COLUMNS + 1, f"a row can have at most {MAX_COLUMNS} cells")
    cols = _find_width(header + rows, first_row, separator)
    if cols == 0:
        raise TextError(first_line, 1, "the cell is empty")
    notes = (
        first_line > 1 and f"skipped {count(first_line - 1, 'row')} above the numbers",
        _caution(options, separator, cols, header, rows),
    )
    full_header = any(
        filled_width(split_cells(line.text, separator)) >= filled_width(first_row)
        for line in header
    )
    return CsvLayout(
        separator,
        decimal,
        thousands=options.decimal is not None,
        first_line=first_line,
        cols=cols,
        doubtful_first_line=options.skip_rows is None and not full_header,
        notes=tuple(f"{path}: {note}" for note in notes if note),
    )
