"""A handle as text, from the few elements that NumPy would print."""

import itertools

import numpy as np

from tilewise import errors
from tilewise._graph.transfer import download
from tilewise._matrix.subscripts import Subscripts
from tilewise._transport.elements import Array


def values(matrix: Subscripts, separator: str = " ") -> str:
    """As `str` of the array, under NumPy's print options."""
    options = np.get_printoptions()
    if matrix.size <= options["threshold"] or not matrix.size:
        array = download(matrix._node)
        return np.array2string(array, separator=separator) if array.ndim else str(array[()])
    corners = Corners(matrix, options["edgeitems"]).download()
    return np.array2string(corners, separator=separator, threshold=0)


class Corners:
    """The first and last `edge` places of each long axis, and one place between them for dots."""

    def __init__(self, matrix: Subscripts, edge: int) -> None:
        self._shape = [min(size, 2 * edge + 1) for size in matrix.shape]
        self._dtype, self._edge = matrix.dtype, edge
        edges = [
            [slice(edge + 1), slice(size - edge, None)] if size > 2 * edge else [slice(None)]
            for size in matrix.shape
        ]
        self._keys = list(itertools.product(*edges))
        self.nodes = [matrix[key]._node for key in self._keys]

    def download(self) -> Array:
        corners = np.empty(self._shape, self._dtype)
        for key, node in zip(self._keys, self.nodes, strict=True):
            place = tuple(slice(self._edge + 1, None) if part.start else part for part in key)
            download(node, corners[place])
        return corners


def heading(matrix: Subscripts) -> str:
    return matrix._buffer.node.describe(matrix.shape, matrix.dtype, matrix._region is not None)


def failure(error: errors.Error) -> str:
    return f"({type(error).__name__}: {error})"


def description(matrix: Subscripts) -> str:
    """It never raises an error of the pool, since a debugger or a log may be asking."""
    try:
        text = values(matrix, ", ")
        if not matrix.shape:
            return text
    except errors.Error as error:
        text = failure(error)
    return f"{heading(matrix)}\n{text}"
