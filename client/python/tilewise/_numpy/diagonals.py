"""Diagonal matrices, and the positions of diagonals and triangles."""

from typing import Any

import numpy as np

from tilewise import errors
from tilewise._functions import arrays
from tilewise._matrix.dispatch import implements
from tilewise._matrix.matrix import Matrix
from tilewise._numpy import creation, linalg, manipulation, selection
from tilewise._transport.options import integer


@implements(np.diag)
def diag(v: Matrix, k: int = 0) -> Matrix:
    if not v.ndim:
        raise errors.InvalidArgumentError("diag takes a vector or a matrix, not a single number")
    return manipulation.diagonal(v, k) if v.ndim == 2 else diagflat(v, k)


@implements(np.diagflat)
def diagflat(v: Matrix, k: int = 0) -> Matrix:
    values, offset = manipulation.ravel(v), integer("k", k)
    if offset == 0 and v.dtype.kind in "fc":
        return arrays.diag(v.device, values)
    result = creation.full_like(v, 0, shape=(v.size + abs(offset),) * 2)
    result._view(result._strides.diagonal(offset))[...] = values
    return result


@implements(np.fill_diagonal)
def fill_diagonal(a: Matrix, val: Any, wrap: bool = False) -> None:
    rows, cols = a._2d("fill_diagonal").shape
    if wrap and rows > cols + 1:
        a.flat[:: cols + 1] = val
    else:
        a._view(a._strides.diagonal(0)).flat[:] = val


@implements(np.diag_indices_from)
def diag_indices_from(arr: Matrix) -> tuple[Matrix, Matrix]:
    linalg.check_square("diag_indices_from", arr)
    positions = creation.count_to(arr.device, len(arr))
    return positions, positions


@implements(np.tril_indices_from)
def tril_indices_from(arr: Matrix, k: int = 0) -> tuple[Matrix, ...]:
    return selection.nonzero(creation.tril(creation.ones_like(arr._2d("a triangle"), bool), k))


@implements(np.triu_indices_from)
def triu_indices_from(arr: Matrix, k: int = 0) -> tuple[Matrix, ...]:
    return selection.nonzero(creation.triu(creation.ones_like(arr._2d("a triangle"), bool), k))
