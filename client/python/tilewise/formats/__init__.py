"""Matrix files in bounded memory. Reads the binary formats, and writes most of those and text.

The service reads Matrix Market, CSV and TSV.

source = open_matrix(find_files("x-*.npy"))
for row, col, block in source.blocks():
    ...

with create_matrix("y.npy", dtype, shape) as sink:
    for row, col, rows, cols in sink.bands():
        sink.write(y[row : row + rows, col : col + cols])
"""

from tilewise.formats.base import FileBytes, MatrixSource
from tilewise.formats.finding import find_files
from tilewise.formats.reading import file_bytes, is_text, open_matrix
from tilewise.formats.writing import MatrixSink, create_matrix

__all__ = [
    "FileBytes",
    "MatrixSink",
    "MatrixSource",
    "create_matrix",
    "file_bytes",
    "find_files",
    "is_text",
    "open_matrix",
]
