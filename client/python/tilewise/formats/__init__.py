"""Matrix files, read and written in bounded memory: .npy, Matrix Market, CSV, TSV and Parquet.

source = open_matrix("x-*.csv")
for row, col, block in source.blocks():
    ...

with create_matrix("y.npy", dtype, shape) as sink:
    for row, col, rows, cols in sink.bands():
        sink.write(y[row : row + rows, col : col + cols])
"""

from tilewise.formats.base import MatrixSource
from tilewise.formats.reading import open_matrix
from tilewise.formats.writing import MatrixSink, create_matrix

__all__ = ["MatrixSink", "MatrixSource", "create_matrix", "open_matrix"]
