"""The standard's linear algebra outside of its `linalg` extension."""

from typing import Any

from tilewise._matrix.matrix import Matrix
from tilewise._numpy import products


def matmul(x1: Matrix, x2: Matrix, /) -> Matrix:
    return products.matmul(x1, x2)


def matrix_transpose(x: Matrix, /) -> Matrix:
    return x.mT


def tensordot(x1: Matrix, x2: Matrix, /, *, axes: Any = 2) -> Matrix:
    return products.tensordot(x1, x2, axes)


def vecdot(x1: Matrix, x2: Matrix, /, *, axis: int = -1) -> Matrix:
    return products.vecdot(x1, x2, axis=axis)
