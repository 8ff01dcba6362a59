"""Matrix files, read and written in bounded memory.

source = open_matrix("x-*.csv", separator=None, decimal=None, skip_rows=None)
source.dtype, source.shape, source.vector, source.notes    # shape is always (rows, cols)
for row, col, block in source.blocks(): ...    # disjoint 2-D arrays, C or F order, <= 2 MiB

with create_matrix("y.npy", dtype, shape) as out:    # shape may be (n,), for a 1-D array
    for row, col, rows, cols in out.bands():         # each <= 32 MiB; out.order is "C" or "F"
        out.write(array_of_that_band)                # 2-D, any layout; out.order avoids a copy
"""

from tilewise.formats.base import MatrixSource
from tilewise.formats.reading import open_matrix
from tilewise.formats.writing import MatrixSink, create_matrix

__all__ = ["MatrixSink", "MatrixSource", "create_matrix", "open_matrix"]
