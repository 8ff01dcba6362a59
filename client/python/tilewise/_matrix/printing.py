"""A handle as text, from the few elements that NumPy would print."""

import itertools

import numpy as np

from tilewise import errors
from tilewise._graph.transfer import download
from tilewise._matrix.subscripts import Subscripts


def values(matrix: Subscripts, separator: str = " ") -> str:
    """As `str` of the array, under NumPy's print options."""
    options = np.get_printoptions()
    if matrix.size <= options["threshold"] or not matrix.size:
        array = download(matrix._node)
        return np.array2string(array, separator=separator) if array.ndim else str(array[()])
    # One element between the edges of a long axis makes NumPy print its dots there.
    edge = options["edgeitems"]
    edges = [
        [slice(edge + 1), slice(size - edge, None)] if size > 2 * edge else [slice(None)]
        for size in matrix.shape
    ]
    corners = np.empty([min(size, 2 * edge + 1) for size in matrix.shape], matrix.dtype)
    for key in itertools.product(*edges):
        place = tuple(slice(edge + 1, None) if part.start else part for part in key)
        download(matrix[key]._node, corners[place])
    return np.array2string(corners, separator=separator, threshold=0)


def description(matrix: Subscripts) -> str:
    """It never raises an error of the pool, since a debugger or a log may be asking."""
    try:
        text = values(matrix, ", ")
        if not matrix.shape:
            return text
    except errors.Error as error:
        text = f"({type(error).__name__}: {error})"
    is_view = matrix._region is not None
    return f"{matrix._buffer.node.describe(matrix.shape, matrix.dtype, is_view)}\n{text}"
