"""The standard's `linalg` extension. Unlike `numpy.linalg`, its factorizations keep float32."""

from typing import Literal, NoReturn

from numpy.typing import DTypeLike

from tilewise._functions.eigenpairs import EighResult
from tilewise._matrix.dispatch import unsupported
from tilewise._matrix.matrix import Matrix
from tilewise._numpy import contractions, linalg, norms
from tilewise._numpy.linalg import QRResult, SlogdetResult, SVDResult
from tilewise.array_api.products import matmul, matrix_transpose, tensordot, vecdot

__all__ = [
    "cholesky",
    "cross",
    "det",
    "diagonal",
    "eigh",
    "eigvalsh",
    "inv",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]


def cholesky(x: Matrix, /, *, upper: bool = False) -> Matrix:
    return linalg.cholesky(x, upper=upper)


def cross(x1: Matrix, x2: Matrix, /, *, axis: int = -1) -> Matrix:
    return contractions.cross(x1, x2, axis=axis)


def det(x: Matrix, /) -> Matrix:
    return linalg.det(x)


def diagonal(x: Matrix, /, *, offset: int = 0) -> Matrix:
    return contractions.diagonal(x, offset=offset)


def eig(x: Matrix, /) -> NoReturn:
    raise unsupported("linalg.eig")


def eigh(x: Matrix, /) -> EighResult:
    return linalg.eigh(x)


def eigvals(x: Matrix, /) -> NoReturn:
    raise unsupported("linalg.eigvals")


def eigvalsh(x: Matrix, /) -> Matrix:
    return linalg.eigvalsh(x)


def inv(x: Matrix, /) -> Matrix:
    return linalg.inv(x)


def matrix_norm(x: Matrix, /, *, keepdims: bool = False, ord: norms.Order = "fro") -> Matrix:
    return norms.matrix_norm(x, keepdims=keepdims, ord=ord)


def matrix_power(x: Matrix, n: int, /) -> Matrix:
    return linalg.matrix_power(x._lazy_copy(), n)


def matrix_rank(x: Matrix, /, *, rtol: float | Matrix | None = None) -> Matrix:
    linalg.check_matrix("matrix_rank", x)
    return linalg.matrix_rank(x, rtol=rtol)


def outer(x1: Matrix, x2: Matrix, /) -> Matrix:
    return contractions.outer_of_vectors(x1, x2)


def pinv(x: Matrix, /, *, rtol: float | Matrix | None = None) -> Matrix:
    return linalg.pinv(x, rtol=rtol)


def qr(x: Matrix, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    result: QRResult = linalg.qr(x, mode)
    return result


def slogdet(x: Matrix, /) -> SlogdetResult:
    return linalg.slogdet(x)


def solve(x1: Matrix, x2: Matrix, /) -> Matrix:
    return linalg.solve(x1, x2)


def svd(x: Matrix, /, *, full_matrices: bool = True) -> SVDResult:
    result: SVDResult = linalg.svd(x, full_matrices)
    return result


def svdvals(x: Matrix, /) -> Matrix:
    return linalg.svdvals(x)


def trace(x: Matrix, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Matrix:
    return contractions.trace(x, offset=offset, dtype=dtype)


def vector_norm(
    x: Matrix,
    /,
    *,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
    ord: float = 2,
) -> Matrix:
    return norms.vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)
